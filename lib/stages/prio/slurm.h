/* Slurm's multifactor priority. */
#ifndef CL_STAGES_PRIO_SLURM_H
#define CL_STAGES_PRIO_SLURM_H

#include "stages/stage.h"

/*
 * Fills priority[i] for jobs.at[i], and notes each job's weighted factors under "factors". The
 * caller notes "priority" and ranks the jobs. Without weights in the cluster's settings, each job
 * keeps its own priority.
 */
int cl_slurm_priority(const struct cl_run *, cl_ids jobs, int64_t *priority, struct cl_error *);

#endif
