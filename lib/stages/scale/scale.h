/* clscale. */
#ifndef CL_STAGES_SCALE_SCALE_H
#define CL_STAGES_SCALE_SCALE_H

#include "stages/stage.h"

extern const struct cl_stage cl_scale_stage;

#endif
