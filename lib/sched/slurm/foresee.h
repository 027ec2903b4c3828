/* When select/cons_tres expects a job to be able to start: its will-run test. */
#pragma once

#include "sched/slurm/select.h"

/*
 * The start from `from` on, which is not always the first that is possible, with its nodes in the
 * search. It is CL_FOREVER if it would be after `later`, the next start to be tried.
 */
cl_time cl_slurm_will_run(struct cl_slurm *, const struct cl_slurm_search *, cl_time from,
                          cl_time later);
