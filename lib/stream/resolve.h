/* Names that records use for each other, settled once all the records are in. */
#ifndef CL_STREAM_RESOLVE_H
#define CL_STREAM_RESOLVE_H

#include "stream/keys.h"

/* Settles the decoder's references, and refuses cycles of parents and of dependencies. */
int cl_resolve(struct cl_decoder *);
/* Takes out of the job's plan the victims that cl_resolve did not find. */
void cl_drop_unknown_victims(const struct cl_job *);

#endif
