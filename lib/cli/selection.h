/* What to say when a selector matches no job. */
#ifndef CL_CLI_SELECTION_H
#define CL_CLI_SELECTION_H

#include "model/model.h"

bool cl_selects_any_job(const struct cl_selector *, const struct cl_model *);
/* Sets an error that offers near matches, and returns -1. */
int cl_refuse_selection(const struct cl_selector *, const struct cl_model *, struct cl_error *);

#endif
