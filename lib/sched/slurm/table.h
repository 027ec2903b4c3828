/* Backfill's table: the whole nodes that are kept for waiting jobs, in slots of time. */
#pragma once

#include "sched/slurm/state.h"

struct cl_slurm_slot {
	struct cl_span when;
	uint64_t *nodes;  /* not kept for any job */
	cl_amounts stock; /* of licenses likewise; empty without bf_licenses */
};

struct cl_slurm_table {
	struct cl_slurm *slurm;
	CL_VEC(struct cl_slurm_slot) slots; /* in order, up to the end of the window */
	int64_t records;                    /* ever made, which bf_node_space_size limits */
	size_t last; /* the slot last looked up, since a job's tries go forward from there */
};

struct cl_slurm_table cl_slurm_table_open(struct cl_slurm *, cl_time window);
void cl_slurm_table_close(struct cl_slurm_table *);
/* The span that the table gives a job, in steps of bf_resolution. */
struct cl_span cl_slurm_slot_time(const struct cl_slurm *, cl_time start, cl_time length);
void cl_slurm_keep(struct cl_slurm_table *, cl_id job, const uint64_t *nodes, struct cl_span);
bool cl_slurm_any_kept(struct cl_slurm_table *, cl_id job, const uint64_t *nodes, struct cl_span);
/* Clears the nodes that are kept during the span. */
void cl_slurm_drop_kept(struct cl_slurm_table *, struct cl_span, uint64_t *nodes);
/* After a try for that span, the next start that is worth trying, or CL_FOREVER. */
cl_time cl_slurm_next_try(struct cl_slurm_table *, const uint64_t *offered, struct cl_span);
/* The end of the first slot in the span that lacks the job's licenses, or CL_UNSET. */
cl_time cl_slurm_out_of_stock(const struct cl_slurm_table *, cl_id job, struct cl_span);
/* A second past the next end of any reservation, rounded up; CL_FOREVER if beyond the window. */
cl_time cl_slurm_after_reservation(const struct cl_slurm_table *, cl_time from);
