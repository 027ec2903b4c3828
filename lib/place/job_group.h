/* The jobs that are placed together, and the ways of finding room for them. */
#pragma once

#include "place/placer.h"

struct cl_group_member {
	struct cl_query query;
	int32_t least, most; /* tasks */
	int32_t placed;
};

struct cl_job_group {
	cl_placer *placer;
	const struct cl_how *how;
	struct cl_group_member
		*members; /* the hardest to place first, and alike ones side by side */
	size_t count;
	int64_t least; /* tasks in all */
	cl_sym within, prefer_within;
	int64_t steps; /* left for the search */
};

/* Whether the rules treat the two members' tasks alike. */
static inline bool
cl_members_alike(const struct cl_group_member *a, const struct cl_group_member *b)
{
	const struct cl_job *x = a->query.job, *y = b->query.job;

	return x->request == y->request && x->constraints == y->constraints &&
	       x->owner == y->owner && x->time_limit == y->time_limit && x->estimate == y->estimate;
}

/* fill.c: each of these keeps its allocations only if it says yes. nodes may be NULL, for all. */
enum cl_answer cl_fill(struct cl_job_group *, const uint64_t *nodes);
void cl_member_take(struct cl_job_group *, struct cl_group_member *, struct cl_choice);

/* domains.c: cl_fill in the tightest domain that serves. */
enum cl_answer cl_fill_domain(struct cl_job_group *, const uint64_t *nodes);

/* search.c: the minimums, by trying every way within the group's steps. */
enum cl_answer cl_search(struct cl_job_group *, const uint64_t *nodes);

/* tight.c: nodes for this many tasks, in the fewest domains of each level of the topology. */
void cl_allot_tightly(const struct cl_query *, const uint64_t *nodes, int64_t tasks, cl_choices *);
