/* Starts, now and expected. */
#pragma once

#include "sched/slurm/select.h"

/* Cheap, and false only if that must fail at every instant up to this one. */
bool cl_slurm_might_fit(struct cl_slurm *, const struct cl_slurm_search *, cl_time);
/* When Slurm expects it to succeed, not always the first instant; CL_FOREVER if after latest. */
cl_time cl_slurm_foresee(struct cl_slurm *, const struct cl_slurm_search *, cl_time latest);

enum cl_slurm_outcome { CL_SLURM_STARTED, CL_SLURM_BUSY, CL_SLURM_LIMITED };

/* Starts the job now if it can. A limit that stops it becomes its reason. */
enum cl_slurm_outcome cl_slurm_start(struct cl_slurm *, const struct cl_slurm_search *);
