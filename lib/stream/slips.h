/* Input that is legal, but probably not what was meant. */
#ifndef CL_STREAM_SLIPS_H
#define CL_STREAM_SLIPS_H

#include "base/notes.h"
#include "model/model.h"

/* In a quantity, m is a thousandth and M is a million: one is often typed for the other. */
bool cl_is_suffix_slip(size_t resource, const char *quantity, struct cl_error *advice);
/* Warns when jobs request "CPU" or "mem", say, and the nodes have only "cpu" and "memory". */
void cl_warn_of_misnamed_resources(const struct cl_model *, struct cl_notes *);
/* Warns when device.within names a label that no device has. */
void cl_warn_of_unknown_device_groups(const struct cl_model *, struct cl_notes *);

#endif
