/* Heterogeneous jobs, whose components backfill plans one by one and starts together. */
#pragma once

#include "sched/slurm/state.h"

struct cl_slurm_component {
	cl_id job;
	const struct cl_slurm_partition *partition;
	cl_time start; /* the earliest that this pass has found, or CL_FOREVER */
};

typedef CL_VEC(struct cl_slurm_component) cl_slurm_components;

/* Notes the start, unless the component has an earlier one. */
void cl_slurm_note_component(cl_slurm_components *, const struct cl_slurm_entry *, cl_time start);
/* The latest start among the job's other components that were tested; now at the least. */
cl_time cl_slurm_others_start(const struct cl_slurm *, const cl_slurm_components *, cl_id job);
/* Starts the jobs of which every component can start now, and returns how many. */
size_t cl_slurm_start_hetjobs(struct cl_slurm *, const cl_slurm_components *);
