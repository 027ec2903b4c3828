/* A second thread that makes blocks of bytes while the first is busy with earlier ones. */
#ifndef CL_STREAM_AHEAD_H
#define CL_STREAM_AHEAD_H

#include "base/error.h"

struct cl_ahead;

/* Makes up to room bytes; *size is 0 only at the end. It must not wait for long. */
typedef int cl_producer(void *context, char *into, size_t room, size_t *size, struct cl_error *);

/* Until it is closed, the context is the thread's. NULL if no thread can be started. */
struct cl_ahead *cl_ahead_open(cl_producer *, void *context, size_t block_size);
void cl_ahead_close(struct cl_ahead *);
/* What the producer gave, in order: its bytes, and then its end or its error. */
int cl_ahead_read(struct cl_ahead *, char *into, size_t room, size_t *size, struct cl_error *);

#endif
