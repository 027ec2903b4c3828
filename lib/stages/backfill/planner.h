/*
 * Making plans in queue order. When nobody will read them, a plan matters only if it could keep a
 * job from starting now. So one that cannot start before the horizon, by which the next such job
 * ends, is put off until something reaches past the horizon.
 */
#pragma once

#include "stages/stage.h"

struct cl_deferred {
	cl_id job;    /* with its followers */
	cl_time from; /* it cannot start before this; CL_FOREVER once it is settled */
};

struct cl_planner {
	cl_placer *placer;
	cl_time before; /* the first instant that is too late for a plan to start */
	bool promise;
	bool lazy;
	cl_id_vec *made; /* if not NULL, gets each job that is planned */
	size_t asked;
	cl_time horizon;
	CL_VEC(struct cl_deferred) deferred; /* in queue order */
	cl_time clear;                       /* none of them starts before this */
};

/* Whether putting plans off gives the same starts: no rule may allow more because of a plan. */
bool cl_planner_may_be_lazy(const cl_ledger *);
/* Plans a job with its gang. Returns whether it has a plan now; a lazy planner may not know. */
bool cl_planner_add(struct cl_planner *, cl_id job);
/* Makes every plan that could keep this job from starting now. */
void cl_planner_cover(struct cl_planner *, cl_id job);
/* Makes every plan that was put off. */
void cl_planner_catch_up(struct cl_planner *);
/* Drops the plans of a job and of its gang. */
void cl_drop_group_plans(cl_ledger *, cl_id job);

/* The ends of each node's allocations, sorted on first use. The ledger must not change meanwhile.
 */
struct cl_node_ends {
	const cl_ledger *ledger;
	cl_heap *by_node; /* or NULL */
};

typedef CL_LIST(struct cl_heap_item) cl_ends;

/* Those up to that time, the earliest first, each with its job's id inverted. */
cl_ends cl_ends_until(struct cl_node_ends *, cl_id node, cl_time);
void cl_node_ends_free(struct cl_node_ends *);

/* The wait of each job, which has planned allocations, and the jobs that it waits for. */
void cl_note_plans(const struct cl_run *, cl_ids jobs);
/* For each job left with no plan, the earliest start before this that the plans leave it. */
void cl_note_unplanned(const struct cl_run *, cl_time before);
