/* Near the jobs that it likes or that like it, and away from those that do not. */
#include "place/blend.h"

typedef void visit(struct cl_blend *, const struct cl_tally *, int64_t weight);

/* Another job's required affinity counts as the least of wishes; its anti-affinity is a rule. */
static int64_t
weight_of(const struct cl_carried *carried)
{
	return carried->apart ? -carried->term.weight : CL_MAX(carried->term.weight, 1);
}

static bool
applies(const struct cl_ask *ask)
{
	cl_carried_terms aimed = cl_terms_aimed_at(ask->ledger, ask->id);
	bool any = false;

	CL_EACH (term, ask->job->terms->near)
		any |= term->weight != 0;
	CL_EACH (term, ask->job->terms->apart)
		any |= term->weight != 0;
	CL_EACH (carried, aimed)
		any |= weight_of(carried) != 0;
	return any;
}

static void
visit_own(struct cl_blend *blend, cl_affinities terms, int sign, visit *each)
{
	const struct cl_ask *ask = blend->ask;

	CL_EACH (term, terms)
		if (term->weight)
			each(blend,
			     cl_tally_matching(ask->ledger, term->match,
			                       (struct cl_tally_key){ .by = term->by },
			                       cl_opening(ask->window)),
			     (int64_t)sign * term->weight);
}

static void
visit_tallies(struct cl_blend *blend, visit *each)
{
	const struct cl_ask *ask = blend->ask;

	visit_own(blend, ask->job->terms->near, 1, each);
	visit_own(blend, ask->job->terms->apart, -1, each);
	cl_carried_terms aimed = cl_terms_aimed_at(ask->ledger, ask->id);

	CL_EACH (carried, aimed)
		if (weight_of(carried))
			each(blend,
			     cl_tally_carriers(ask->ledger, carried, cl_opening(ask->window)),
			     weight_of(carried));
}

static void
split_by(struct cl_blend *blend, const struct cl_tally *tally, int64_t weight)
{
	cl_split_by_tally(blend, tally);
}

static void
split(struct cl_blend *blend)
{
	visit_tallies(blend, split_by);
}

static void
add_weight(struct cl_blend *blend, const struct cl_tally *tally, int64_t weight)
{
	CL_EACH (candidate, blend->candidates)
		candidate->raw += weight * cl_tally_at(tally, candidate->node);
}

static void
score(struct cl_blend *blend)
{
	int64_t least = INT64_MAX, most = INT64_MIN;

	visit_tallies(blend, add_weight);
	CL_EACH (candidate, blend->candidates) {
		least = CL_MIN(least, candidate->raw);
		most = CL_MAX(most, candidate->raw);
	}
	/* In doubles, as Kubernetes does: 29 of 100 comes out as 28. */
	CL_EACH (candidate, blend->candidates)
		candidate->raw = most > least ? (int64_t)(100 * ((double)(candidate->raw - least) /
		                                                 (double)(most - least)))
		                              : 0;
}

const struct cl_wish cl_company_wish = {
	.weight = 2, .applies = applies, .split = split, .score = score
};
