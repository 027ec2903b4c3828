/* Finding nodes for a job. A plain job is a gang of one. */
#pragma once

#include "base/random.h"
#include "place/score.h"

/* The caches behind every search. One serves all the stages that run on a ledger. */
typedef struct cl_placer cl_placer;

cl_placer *cl_placer_open(cl_ledger *);
void cl_placer_close(cl_placer *);
/* Ties between nodes then fall by chance; with NULL they go to the earlier node again. */
void cl_placer_break_ties(cl_placer *, struct cl_random *);
/* A number under the bound that stays with the job until the next such call; 0 with no chance. */
int64_t cl_tie_break(const cl_placer *, cl_id job, int64_t bound);
cl_ledger *cl_placer_ledger(const cl_placer *);
/* Before a pass that uses the scorer, which may be NULL. */
void cl_placer_prepare(cl_placer *, const struct cl_scorer *);

/* How to place. Zeroed, it starts the job now on any nodes, by the default score. */
struct cl_how {
	const struct cl_scorer *scorer;
	bool tight;   /* the tightest domain and the fewest nodes in it, whatever the score */
	bool alone;   /* as if it had no gang */
	bool least;   /* no task beyond the minimum */
	bool planned; /* take planned allocations from start, and leave the job waiting */
	cl_time start;
	cl_time linger; /* keep the room free for this long beyond its time limit */
	cl_rule_set waived;
	const uint64_t *nodes;   /* only these, unless NULL */
	int64_t steps;           /* the bound on a gang's search; 0 is the default */
	struct cl_notes *scores; /* if not NULL, gets each node's score for the first task */
	bool ignore_plans;
};

/*
 * Places a waiting job together with the waiting members of its gang: all their minimums or
 * nothing, then as many further tasks as fit. It tries the tenant's flavors in order. On CL_YES
 * the jobs are assigned, or if how->planned, they have planned allocations for cl_plan to record.
 * Otherwise nothing has changed, and CL_MAYBE means that the search gave up.
 */
enum cl_answer cl_place(cl_placer *, cl_id job, const struct cl_how *);
/* The same answer, with nothing changed. */
enum cl_answer cl_would_place(cl_placer *, cl_id job, const struct cl_how *);
/* Cheap, and false only if cl_place would fail now for want of resources. */
bool cl_may_fit(cl_placer *, cl_id job);
/* Likewise for want of resources, in one domain or beside maintenance, or under a cap. */
bool cl_may_be_placed(cl_placer *, cl_id job);
/* Likewise, or if the plans and reservations leave it too little. */
bool cl_may_start(cl_placer *, cl_id job);
/* How many of these jobs, from the first on, do not wait or fail the one test or the other. */
size_t cl_count_unfit(cl_placer *, cl_ids jobs, bool beside_plans);
/* False only if the nodes that the job may use could not hold it even when empty. */
bool cl_may_ever_fit(cl_placer *, cl_id job);

/*
 * The first instant from `from`, and before `before`, at which cl_place can plan the job, whose
 * planned allocations are then taken; else CL_FOREVER, with nothing changed.
 */
cl_time cl_place_earliest(cl_placer *, cl_id job, const struct cl_how *, cl_time from,
                          cl_time before);
/* Clears the nodes that cannot have the resources for a task when the query's window opens. */
void cl_earliest_fit_narrow(cl_placer *, const struct cl_query *, uint64_t *nodes);
/* A cheap bound: cl_place_earliest would give no sooner start. It takes nothing. */
cl_time cl_soonest_start(cl_ledger *, cl_id job, cl_time from, cl_time before);

/* The members of the job's gang in any state, or else the job alone. */
static inline cl_ids
cl_group_of(const cl_ledger *ledger, const cl_id *job)
{
	cl_id gang = cl_job_at(ledger, *job)->gang;

	if (gang == CL_NONE)
		return (cl_ids){ job, 1 };
	return CL_IDS(ledger->model->gangs.at[gang].members);
}
