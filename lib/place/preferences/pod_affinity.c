/* Near the jobs that it likes or that like it, and away from those that do not. */
#include "place/weighted_score.h"

typedef void visit(struct cl_weighted_score *, const struct cl_domain_counts *, int64_t weight);

/* Another job's required affinity counts as a preference; its anti-affinity is a rule. */
static int64_t
weight_of(const struct cl_query *query, const struct cl_carried *carried)
{
	if (carried->apart)
		return -carried->term.weight;
	return carried->term.weight ? carried->term.weight
	                            : cl_query_profile(query)->hard_affinity_weight;
}

static bool
applies(const struct cl_query *query)
{
	cl_carried_terms aimed = cl_terms_aimed_at(query->ledger, query->id);
	bool any = false;

	CL_EACH (term, query->job->constraints->near)
		any |= term->weight != 0;
	CL_EACH (term, query->job->constraints->apart)
		any |= term->weight != 0;
	if (cl_query_profile(query)->needs_own_affinity)
		return any;
	CL_EACH (carried, aimed)
		any |= weight_of(query, carried) != 0;
	return any;
}

static void
visit_own(struct cl_weighted_score *scoring, cl_affinities terms, int sign, visit *each)
{
	const struct cl_query *query = scoring->query;

	CL_EACH (term, terms)
		if (term->weight)
			each(scoring,
			     cl_domain_counts_matching(
				     query->ledger, term->match,
				     (struct cl_domain_counts_key){ .by = term->by },
				     cl_opening(query->window)),
			     (int64_t)sign * term->weight);
}

static void
visit_counters(struct cl_weighted_score *scoring, visit *each)
{
	const struct cl_query *query = scoring->query;

	visit_own(scoring, query->job->constraints->near, 1, each);
	visit_own(scoring, query->job->constraints->apart, -1, each);
	cl_carried_terms aimed = cl_terms_aimed_at(query->ledger, query->id);

	CL_EACH (carried, aimed)
		if (weight_of(query, carried))
			each(scoring,
			     cl_domain_counts_carriers(query->ledger, carried,
			                               cl_opening(query->window)),
			     weight_of(query, carried));
}

static void
split_by(struct cl_weighted_score *scoring, const struct cl_domain_counts *counts, int64_t weight)
{
	cl_split_by_domain_counts(scoring, counts);
}

static void
split(struct cl_weighted_score *scoring)
{
	visit_counters(scoring, split_by);
}

static void
add_weight(struct cl_weighted_score *scoring, const struct cl_domain_counts *counts, int64_t weight)
{
	CL_EACH (candidate, scoring->candidates)
		candidate->raw += weight * cl_domain_count_at(counts, candidate->node);
}

static void
score(struct cl_weighted_score *scoring)
{
	int64_t least = INT64_MAX, most = INT64_MIN;

	visit_counters(scoring, add_weight);
	CL_EACH (candidate, scoring->candidates) {
		least = CL_MIN(least, candidate->raw);
		most = CL_MAX(most, candidate->raw);
	}
	/* In doubles, as Kubernetes does: 29 of 100 comes out as 28. */
	CL_EACH (candidate, scoring->candidates)
		candidate->raw = most > least ? (int64_t)(100 * ((double)(candidate->raw - least) /
		                                                 (double)(most - least)))
		                              : 0;
}

const struct cl_preference cl_pod_affinity_preference = {
	.plugin = CL_SCORE_POD_AFFINITY, .applies = applies, .split = split, .score = score
};
