/* clbackfill: start times for waiting jobs, and the jobs that delay none of them. */
#ifndef CL_STAGES_BACKFILL_BACKFILL_H
#define CL_STAGES_BACKFILL_BACKFILL_H

#include "stages/stage.h"

extern const struct cl_stage cl_backfill_stage;

#endif
