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
