/* clpreempt: the cheapest victims that really make room. */
#ifndef CL_STAGES_PREEMPT_PREEMPT_H
#define CL_STAGES_PREEMPT_PREEMPT_H

#include "stages/stage.h"

extern const struct cl_stage cl_preempt_stage;

#endif
