/* Where output goes: a descriptor, plain or as zstd with a checksum, or memory. */
#ifndef CL_STREAM_SINK_H
#define CL_STREAM_SINK_H

#include "base/error.h"
#include "base/text.h"

struct cl_sink;

/* The name is for messages. The descriptor stays the caller's. */
struct cl_sink *cl_sink_open(int fd, const char *name, bool zstd);
/* Appends to the text. */
struct cl_sink *cl_sink_open_memory(struct cl_text *);
/* After a failure, writes do nothing and return false; cl_sink_close reports it. */
bool cl_sink_write(struct cl_sink *, const char *bytes, size_t size);
/* Flushes and frees. On failure errno is that of the write, so that EPIPE can be told apart. */
int cl_sink_close(struct cl_sink *, struct cl_error *);

#endif
