/* The queue as both schedulers walk it: a job is in it once for each partition and QoS. */
#pragma once

#include "sched/slurm/state.h"

/* Lists the entries of the jobs that have several, and those of heterogeneous jobs. */
void cl_slurm_list_entries(struct cl_slurm *);

/* False ends the walk. */
typedef bool cl_slurm_try(void *context, const struct cl_slurm_entry *);

/*
 * Tries the entries of the waiting jobs in order. Meanwhile the job is in the entry's partition and
 * QoS, and it stays there if it starts or preempts.
 */
void cl_slurm_walk(struct cl_slurm *, cl_slurm_try *, void *context);
/* Whether they are tasks of one array, in one partition and QoS. A job may be CL_NONE. */
bool cl_slurm_same_array(const struct cl_slurm *, const struct cl_slurm_entry *,
                         const struct cl_slurm_entry *);

/* uneven.c */

/* How many of Slurm's tasks each of a waiting job's stands for, if they may part; else 1. */
int64_t cl_slurm_tasks_in_share(struct cl_slurm *, cl_id job);
/* Tries the entry with its job as single tasks, which it stays if it starts. */
bool cl_slurm_try_by_task(struct cl_slurm *, cl_slurm_try *, void *context,
                          const struct cl_slurm_entry *);
