/* The bytes of a file or of memory, decompressed if they start as zstd or gzip does. */
#ifndef CL_STREAM_UNPACK_H
#define CL_STREAM_UNPACK_H

#include "base/error.h"

struct cl_unpacker;

/* Reads the descriptor, or the bytes if it is negative. */
struct cl_unpacker *cl_unpacker_open(int fd, const char *bytes, size_t size);
void cl_unpacker_close(struct cl_unpacker *);
/* Up to room bytes; *size is 0 only at the end. A cut or damaged frame is an error. */
int cl_unpack(struct cl_unpacker *, char *into, size_t room, size_t *size, struct cl_error *);
/* The expanded size that the current frame declares; 0 if none, or once a thread reads ahead. */
uint64_t cl_unpacker_declared(const struct cl_unpacker *);

#endif
