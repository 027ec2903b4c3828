/* What Slurm's schedulers make of reservations. They see only the coming occurrence of each. */
#pragma once

#include "sched/slurm/state.h"

/* The one that the job names or is being tried in, or NULL. */
const struct cl_reservation *cl_slurm_reservation_of(const struct cl_slurm *, cl_id job);
/* Whether the job is also tried in it, without having named it. */
bool cl_slurm_attracts(const struct cl_slurm *, const struct cl_reservation *, cl_id job);
/* Whether its jobs may run on other nodes too. */
bool cl_slurm_is_loose(const struct cl_reservation *);
const uint64_t *cl_slurm_reserved(const struct cl_slurm *, const struct cl_reservation *);
/* With FLEX, the nodes of the job's reservation: all others are heavier than they. Else NULL. */
const uint64_t *cl_slurm_preferred_nodes(const struct cl_slurm *, cl_id job);
/* Whether a job that starts then would still run when it holds. */
bool cl_slurm_runs_into(const struct cl_slurm *, const struct cl_reservation *, cl_id job,
                        cl_time start);
/* The first end of any, from that instant on; or CL_FOREVER. */
cl_time cl_slurm_next_reservation_end(const struct cl_slurm *, cl_time from);

enum cl_slurm_access {
	CL_SLURM_CLEAR,
	CL_SLURM_SOME_RESERVED,
	CL_SLURM_MAINTENANCE,
	CL_SLURM_CLOSED
};

/*
 * Takes out of nodes what reservations keep from a job that starts at *start. If maintenance has
 * all the partition, that is the answer, unless may_wait lets it move *start past the maintenance.
 * It then also waits for the licenses that reservations have.
 */
enum cl_slurm_access cl_slurm_avoid_reservations(struct cl_slurm *, cl_id job,
                                                 const struct cl_slurm_partition *, bool may_wait,
                                                 cl_time *start, uint64_t *nodes);
