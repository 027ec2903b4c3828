/* cldrf: orders the queue by weighted, hierarchical dominant resource fairness. */
#ifndef CL_STAGES_DRF_DRF_H
#define CL_STAGES_DRF_DRF_H

#include "stages/stage.h"

extern const struct cl_stage cl_drf_stage;

#endif
