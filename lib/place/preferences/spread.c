/* Fewer peers in the node's domains, by the arithmetic of Kubernetes' PodTopologySpread. */
#include <math.h>

#include "place/weighted_score.h"

static bool
applies(const struct cl_query *query)
{
	return CL_ANY(term, query->job->constraints->spread, term->soft);
}

static bool
is_by_node(const struct cl_spread *term)
{
	return !term->by || strcmp(cl_name(term->by), "kubernetes.io/hostname") == 0;
}

/* By node, peers count whatever the term says about which nodes do. */
static const struct cl_domain_counts *
domain_counts_of(const struct cl_query *query, const struct cl_spread *term)
{
	if (!is_by_node(term))
		return cl_spread_domain_counts(query, term);
	return cl_domain_counts_matching(query->ledger, term->match,
	                                 (struct cl_domain_counts_key){ .skip_leaving = true },
	                                 cl_opening(query->window));
}

static void
split(struct cl_weighted_score *scoring)
{
	cl_ledger *ledger = scoring->query->ledger;

	CL_EACH (term, scoring->query->job->constraints->spread) {
		if (!term->soft)
			continue;
		const struct cl_node_set *labelled = cl_domains_of(ledger, term->by)->labelled;

		if (labelled != ledger->node_summary.present)
			CL_PUSH(scoring->splitters, labelled->bits);
		cl_split_by_domain_counts(scoring, domain_counts_of(scoring->query, term));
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
add_crowding(struct cl_weighted_score *scoring, const struct cl_spread *term,
             const uint64_t *scored)
{
	const struct cl_domains *domains = cl_domains_of(scoring->query->ledger, term->by);
	const struct cl_domain_counts *counts = domain_counts_of(scoring->query, term);
	double weight = weight_of(scoring->query->ledger, term, domains, scored);

	CL_EACH (candidate, scoring->candidates)
		if (domains->of[candidate->node] != CL_NONE)
			candidate->sum +=
				(double)cl_domain_count_at(counts, candidate->node) * weight +
				(term->max_skew - 1);
}

static void
score(struct cl_weighted_score *scoring)
{
	uint64_t *scored = scoring->cells.at;
	int64_t least = INT64_MAX, most = 0;

	memcpy(scored, scoring->feasible, scoring->query->ledger->words * sizeof(*scored));
	cl_spread_keep_labelled(scoring->query, true, scored);
	CL_EACH (term, scoring->query->job->constraints->spread)
		if (term->soft)
			add_crowding(scoring, term, scored);
	CL_EACH (candidate, scoring->candidates) {
		if (!cl_bit(scored, candidate->node))
			continue;
		candidate->raw = llround(candidate->sum);
		least = CL_MIN(least, candidate->raw);
		most = CL_MAX(most, candidate->raw);
	}
	CL_EACH (candidate, scoring->candidates)
		if (cl_bit(scored, candidate->node))
			candidate->raw = most ? 100 * (most + least - candidate->raw) / most : 100;
}

const struct cl_preference cl_spread_preference = {
	.plugin = CL_SCORE_SPREAD, .applies = applies, .split = split, .score = score
};
