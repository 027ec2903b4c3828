/* clfeas: where each waiting job fits now, and why not elsewhere. */
#ifndef CL_STAGES_FEAS_H
#define CL_STAGES_FEAS_H

#include "stages/stage.h"

extern const struct cl_stage cl_feas_stage;

#endif
