/* What Slurm's schedulers make of reservations. */
#pragma once

#include "sched/slurm/state.h"

/* The one that the job names, or NULL. */
const struct cl_reservation *cl_slurm_reservation_of(const struct cl_slurm *, cl_id job);

enum cl_slurm_access {
	CL_SLURM_CLEAR,
	CL_SLURM_SOME_RESERVED,
	CL_SLURM_MAINTENANCE,
	CL_SLURM_CLOSED
};

/*
 * Takes out of nodes what reservations keep from a job that starts at *start. If maintenance has
 * all the partition, that is the answer, unless may_wait lets it move *start past the maintenance.
 */
enum cl_slurm_access cl_slurm_avoid_reservations(struct cl_slurm *, cl_id job,
                                                 const struct cl_slurm_partition *, bool may_wait,
                                                 cl_time *start, uint64_t *nodes);
