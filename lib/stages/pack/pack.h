/* clpack: jobs in queue order, each on its best nodes. */
#ifndef CL_STAGES_PACK_PACK_H
#define CL_STAGES_PACK_PACK_H

#include "stages/stage.h"

extern const struct cl_stage cl_pack_stage;

#endif
