/* The one pass down the queue, which every placing stage takes. */
#pragma once

#include "place/place.h"

struct cl_pass {
	cl_placer *placer;
	const struct cl_selector *jobs; /* decide only these */
	bool explain;                   /* set reasons on the jobs left waiting */
	bool keep_plans;                /* let every plan bind every job, whatever their ranks */
	bool only_if_room; /* unless explaining, skip the jobs that cl_may_be_placed rules out */
	/*
	 * Tries a waiting job; a gang is tried once, at its first member. The plans of
	 * better-ranked jobs are in the ledger, and its own planned allocations are not. If the job
	 * is still waiting afterwards and has no new planned allocations, the pass puts its old
	 * plan back, or drops it if it no longer holds. Returning false ends the tries.
	 */
	bool (*try_job)(struct cl_pass *, cl_id job);
	/* Optional, in place of only_if_room: how many jobs of rest are not worth trying. */
	size_t (*skip)(struct cl_pass *);
	void *context;
	bool after_admission; /* leave alone the jobs that the scheduler's queue withholds */
	bool any_order;       /* let no fifo tenant block a job */
	bool retry;           /* try again the jobs whose affinity or spread later ones may meet */
	bool goes_on;         /* set by try_job: try the job's followers, though it got nothing */
	cl_ids rest;          /* set for each job: the queue from that job on */
};

/* Jobs behind a waiting job of a fifo tenant are blocked, and are not tried. */
void cl_run_pass(struct cl_pass *);
/* The usual try_job: places the job now, or explains why not if the pass explains. */
enum cl_answer cl_pass_place(struct cl_pass *, cl_id job, const struct cl_how *);

/*
 * For ordering stages, since assigned is tentative. cl_lift_assignments takes back the assignments
 * of the matching jobs and remembers them. cl_place_again places one job, on its previous nodes if
 * they still serve. cl_forget_assignments ends that. Lifting returns how many there were.
 */
size_t cl_lift_assignments(cl_placer *, const struct cl_selector *jobs);
enum cl_answer cl_place_again(cl_placer *, cl_id job, const struct cl_how *);
void cl_forget_assignments(cl_placer *);

/* The job's tenant, if that keeps it in strict order; else CL_NONE. Admission ends the order. */
cl_id cl_fifo_tenant(const cl_ledger *, cl_id job);
/* Whether the job waits only for room, so that in a strict order others wait behind it. */
bool cl_holds_its_place(cl_placer *, cl_id job);
/* Whether the job, which has been tried, keeps back the later jobs of its tenant. */
bool cl_blocks_its_tenant(cl_placer *, cl_id job);
