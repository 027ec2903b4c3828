/* Scorers: which of the nodes that fit is best. A scorer is one file and one row below. */
#pragma once

#include "rules/rules.h"

/* ROW(cost) stands for cl_cost_scorer. The first is the default. */
/* clang-format off */
#define CL_SCORER_TABLE(ROW) \
	ROW(most_allocated) \
	ROW(least_allocated) \
	ROW(first_fit) \
	ROW(best_fit) \
	ROW(dot_product) \
	ROW(fgd) \
	ROW(frag) \
	ROW(cost)
/* clang-format on */

struct cl_scorer {
	const char *name;
	bool reads_constraints; /* its score depends on the job's constraints or lifecycle and not
	                           only on its request */
	bool reads_workload; /* its state describes the jobs at hand, so each run opens it afresh */
	bool packs; /* a task never lowers its node's score, so a job's tasks may go on together */
	int32_t point; /* what one of a preference's 100 points is worth; 0 means CL_TOP_SCORE / 100
	                */
	/* Optional, in place of reads_constraints: jobs of one request and one variant are scored
	 * alike. */
	uint64_t (*variant)(const struct cl_job *);
	/* Optional: no less than each node's score, all at once, and -1 where it is clearly short
	 * of CPU or memory; or false, with nothing done. */
	bool (*bound)(void *state, const struct cl_query *, int32_t *scores);
	/* Optional: state that lasts while the placer and the epoch do. */
	void *(*open)(cl_ledger *);
	void (*close)(void *state);
	/*
	 * From 0 to CL_TOP_SCORE, for one more task on a node that has the resources for it. Higher
	 * wins, and ties go to the earlier node. Scores are cached, so one may depend only on the
	 * job's shape and on that node's record and present allocations.
	 */
	int32_t (*score)(void *state, const struct cl_query *, cl_id node);
	/* Optional: the device for a task that shares one, or -1 to leave it to the ledger. */
	int (*device)(void *state, const struct cl_query *, cl_id node);
};

enum { CL_TOP_SCORE = 1000000000 };

/* Ends with NULL. */
extern const struct cl_scorer *const cl_scorers[];

/* For option tables. */
const char *cl_scorer_name(size_t index);

#define CL_DECLARE_SCORER(name) extern const struct cl_scorer cl_##name##_scorer;
CL_SCORER_TABLE(CL_DECLARE_SCORER)
/* As the job's profile scores resources; and the same with another strategy in place of its own. */
extern const struct cl_scorer cl_profile_scorer, cl_profile_least_scorer, cl_profile_most_scorer;

/* For scorers: what a job's first task on a node takes of a resource. */
static inline cl_qty
cl_first_task_takes(const struct cl_query *query, size_t resource)
{
	CL_EACH (need, query->needs)
		if (need->resource == resource)
			return need->per_task + need->per_node;
	return 0;
}

/* For scorers: a share from 0 to 1, rounded so that shares which are equal on paper tie. */
static inline int32_t
cl_score_of_share(double share)
{
	return (int32_t)(uint32_t)(2 * (CL_TOP_SCORE * share) + 1) / 2;
}
