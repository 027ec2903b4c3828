/* clprio: orders the queue by priority, age, size, deadline and historical fair share. */
#ifndef CL_STAGES_PRIO_PRIO_H
#define CL_STAGES_PRIO_PRIO_H

#include "stages/stage.h"

extern const struct cl_stage cl_prio_stage;

#endif
