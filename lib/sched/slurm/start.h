/* Starting a job. */
#pragma once

#include "sched/slurm/select.h"

enum cl_slurm_outcome { CL_SLURM_STARTED, CL_SLURM_BUSY, CL_SLURM_LIMITED };

/* Starts the job now if it can. A limit that stops it becomes its reason. */
enum cl_slurm_outcome cl_slurm_start(struct cl_slurm *, const struct cl_slurm_search *);
