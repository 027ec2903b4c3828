/* Fewer peers in the node's domains, by the arithmetic of Kubernetes' PodTopologySpread. */
#include "rules/spread.h"

#include <math.h>
#include <string.h>

#include "place/blend.h"

static bool
applies(const struct cl_ask *ask)
{
	CL_EACH (term, ask->job->terms->spread)
		if (term->soft)
			return true;
	return false;
}

static bool
is_by_node(const struct cl_spread *term)
{
	return !term->by || strcmp(cl_name(term->by), "kubernetes.io/hostname") == 0;
}

/* By node, peers count whatever the term says about which nodes do. */
static const struct cl_tally *
tally_of(const struct cl_ask *ask, const struct cl_spread *term)
{
	if (!is_by_node(term))
		return cl_spread_tally(ask, term);
	return cl_tally_matching(ask->ledger, term->match,
	                         (struct cl_tally_key){ .skip_leaving = true },
	                         cl_opening(ask->window));
}

static void
split(struct cl_blend *blend)
{
	cl_ledger *ledger = blend->ask->ledger;

	CL_EACH (term, blend->ask->job->terms->spread) {
		if (!term->soft)
			continue;
		const struct cl_node_set *labelled = cl_domains_of(ledger, term->by)->labelled;

		if (labelled != ledger->census.present)
			CL_PUSH(blend->splitters, labelled->bits);
		cl_split_by_tally(blend, tally_of(blend->ask, term));
	}
}

/* The more domains there are to choose from, the more a peer in one weighs. */
static double
weight_of(const cl_ledger *ledger, const struct cl_spread *term, const struct cl_domains *domains,
          const uint64_t *scored)
{
	size_t nodes = cl_bits_common(scored, scored, ledger->words);

	if (is_by_node(term))
		return log((double)nodes + 2);
	bool some_unlabelled =
		cl_bits_common(scored, domains->labelled->bits, ledger->words) < nodes;

	return log((double)(cl_domains_among(ledger, domains, scored) + some_unlabelled) + 2);
}

static void
add_crowding(struct cl_blend *blend, const struct cl_spread *term, const uint64_t *scored)
{
	const struct cl_domains *domains = cl_domains_of(blend->ask->ledger, term->by);
	const struct cl_tally *tally = tally_of(blend->ask, term);
	double weight = weight_of(blend->ask->ledger, term, domains, scored);

	CL_EACH (candidate, blend->candidates)
		if (domains->of[candidate->node] != CL_NONE)
			candidate->sum += (double)cl_tally_at(tally, candidate->node) * weight +
			                  (term->max_skew - 1);
}

static void
score(struct cl_blend *blend)
{
	uint64_t *scored = blend->cells.at;
	int64_t least = INT64_MAX, most = 0;

	memcpy(scored, blend->feasible, blend->ask->ledger->words * sizeof(*scored));
	cl_spread_keep_labelled(blend->ask, true, scored);
	CL_EACH (term, blend->ask->job->terms->spread)
		if (term->soft)
			add_crowding(blend, term, scored);
	CL_EACH (candidate, blend->candidates) {
		if (!cl_bit(scored, candidate->node))
			continue;
		candidate->raw = llround(candidate->sum);
		least = CL_MIN(least, candidate->raw);
		most = CL_MAX(most, candidate->raw);
	}
	CL_EACH (candidate, blend->candidates)
		if (cl_bit(scored, candidate->node))
			candidate->raw = most ? 100 * (most + least - candidate->raw) / most : 100;
}

const struct cl_wish cl_spread_wish = {
	.weight = 2, .applies = applies, .split = split, .score = score
};
