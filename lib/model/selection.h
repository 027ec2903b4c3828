/* What to say when a selector matches nothing. The kind is CL_KIND_NODE or CL_KIND_JOB. */
#ifndef CL_MODEL_SELECTION_H
#define CL_MODEL_SELECTION_H

#include "model/model.h"

bool cl_selects_any(const struct cl_selector *, const struct cl_model *, enum cl_kind);
/* Sets an error that offers near matches, and returns -1. */
int cl_refuse_selection(const struct cl_selector *, const struct cl_model *, enum cl_kind,
                        struct cl_error *);

#endif
