/* Replaces short names by long ones, wherever a node label or a resource is named. */
#ifndef CL_STREAM_ALIASES_H
#define CL_STREAM_ALIASES_H

#include "model/model.h"

/* Fails if one map gives different amounts under a short name and its long one. */
int cl_apply_aliases(struct cl_model *, struct cl_error *);
/* The same for one record, which need not be in the model. */
int cl_alias_record(struct cl_model *, enum cl_kind, void *record, struct cl_error *);

#endif
