/*
 * Carrying preemption out. Slurm starts a job moments after its victims have gone, and decides the
 * rest of the queue after that. So the passes run with the victims that have no grace set aside,
 * and at the end those come back as evicting, and the starts that need their room become plans.
 */
#pragma once

#include "sched/slurm/preemptable.h"

/* Before the passes: takes up the evictions that are under way, and the plans that await them. */
void cl_slurm_open_victims(struct cl_slurm *);
/* Preempts the job, with all its components. True if it is out of the way at once. */
bool cl_slurm_preempt(struct cl_slurm *, cl_id job, cl_id preemptor, cl_time grace);
/* The job will start on these nodes after the victims' grace. */
void cl_slurm_await(struct cl_slurm *, cl_id job, cl_ids victims, const uint64_t *nodes);
bool cl_slurm_is_awaiting(const struct cl_slurm *, cl_id job);
/* After the passes. */
void cl_slurm_close_victims(struct cl_slurm *);

/* shields.c: before that, finds words for why each of these jobs that waits preempts nobody. */
void cl_slurm_explain_shields(struct cl_slurm *, cl_ids jobs);
