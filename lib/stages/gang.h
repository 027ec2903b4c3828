/* clgang: gangs, all or nothing, in the tightest topology domain. */
#ifndef CL_STAGES_GANG_H
#define CL_STAGES_GANG_H

#include "stages/stage.h"

extern const struct cl_stage cl_gang_stage;

#endif
