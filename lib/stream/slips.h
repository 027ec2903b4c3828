/* Input that is legal, and shows only as a whole that it is probably not what was meant. */
#ifndef CL_STREAM_SLIPS_H
#define CL_STREAM_SLIPS_H

#include "base/notes.h"
#include "model/model.h"

/* Warns when jobs request "CPU" or "mem", say, and the nodes have only "cpu" and "memory". */
void cl_warn_of_misnamed_resources(const struct cl_model *, struct cl_notes *);

#endif
