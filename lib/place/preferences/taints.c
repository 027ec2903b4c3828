/* Fewer PreferNoSchedule taints that the job does not tolerate. */
#include "place/weighted_score.h"

static bool
applies(const struct cl_query *query)
{
	return query->ledger->node_summary.softly_tainted;
}

static int64_t
untolerated(const struct cl_query *query, cl_id node)
{
	int64_t count = 0;

	CL_EACH (taint, cl_node_at(query->ledger, node)->taints)
		count += taint->effect == CL_PREFER_NO_SCHEDULE &&
		         !cl_tolerates(query->job->constraints->tolerate, taint);
	return count;
}

/* The nodes with at least this many, which is 1 or 2. */
static const struct cl_node_set *
nodes_with(const struct cl_query *query, int64_t least)
{
	uint64_t key = (uintptr_t)query->job->constraints->tolerate.at + (uint64_t)least;
	const struct cl_node_set *known =
		cl_node_set_recall(query->ledger, CL_SET_SOFT_TAINTS, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(query->ledger);

	for (cl_id node = 0; node < query->ledger->node_count; node++)
		if (untolerated(query, node) >= least)
			cl_bit_set(nodes, node);
	return cl_node_set_remember(query->ledger, CL_SET_SOFT_TAINTS, key, nodes);
}

static void
split(struct cl_weighted_score *scoring)
{
	const struct cl_node_set *tainted = nodes_with(scoring->query, 1);

	CL_PUSH(scoring->splitters, tainted->bits);
	cl_bits_or(scoring->singles, nodes_with(scoring->query, 2)->bits,
	           scoring->query->ledger->words);
}

static void
score(struct cl_weighted_score *scoring)
{
	CL_EACH (candidate, scoring->candidates)
		candidate->raw = untolerated(scoring->query, candidate->node);
	cl_scale_to_largest(scoring);
	CL_EACH (candidate, scoring->candidates)
		candidate->raw = 100 - candidate->raw;
}

const struct cl_preference cl_taints_preference = {
	.plugin = CL_SCORE_TAINTS, .applies = applies, .split = split, .score = score
};
