/* The choice of nodes. */
#pragma once

#include "sched/slurm/state.h"

/* A job to find nodes for. */
struct cl_slurm_search {
	cl_id job;
	const struct cl_slurm_partition *partition;
	const uint64_t *usable;
	uint64_t *chosen; /* set on success */
};

/* Chooses nodes as select/cons_tres does, once the jobs that end by that instant have gone. */
bool cl_slurm_choose(struct cl_slurm *, const struct cl_slurm_search *, cl_time);
/* Assigns the job to the nodes that were just chosen for now, if the rules allow. */
bool cl_slurm_assign(struct cl_slurm *, const struct cl_slurm_search *);
/* The Reason of a job that finds no nodes now: "Resources", or what its topology lacks. */
const char *cl_slurm_busy_reason(struct cl_slurm *, const struct cl_slurm_search *);
/* For a job with --exclusive=topo, adds the rest of each block that has one of the nodes. */
void cl_slurm_whole_topo(const struct cl_slurm *, const struct cl_slurm_search *, uint64_t *nodes);
/* From 25.05 on, backfill also keeps such a job out of each block that has an unusable node. */
void cl_slurm_avoid_kept_topos(const struct cl_slurm *, const struct cl_slurm_search *,
                               const uint64_t *offered, uint64_t *usable);
/* For a job that the rules would let start now: true, with a reason set, if no search finds it
 * nodes. */
bool cl_slurm_explain_topology(struct cl_slurm *, cl_id job);
