/* clquota: admits jobs against quotas and limits, and shows who borrows from whom. */
#ifndef CL_STAGES_QUOTA_QUOTA_H
#define CL_STAGES_QUOTA_QUOTA_H

#include "stages/stage.h"

extern const struct cl_stage cl_quota_stage;

#endif
