/* Slurm's main and backfill schedulers. */
#ifndef CL_STAGES_BACKFILL_SLURM_H
#define CL_STAGES_BACKFILL_SLURM_H

#include "stages/stage.h"

/*
 * Starts what Slurm would, and leaves on the other jobs a reason, a "slurm_reason" note and a plan
 * at Slurm's expected start. The caller then calls cl_conclude_placing.
 */
int cl_slurm_backfill(const struct cl_run *, struct cl_error *);

#endif
