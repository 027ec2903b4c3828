/* Fewer PreferNoSchedule taints that the job does not tolerate. */
#include "place/blend.h"

static bool
applies(const struct cl_ask *ask)
{
	return ask->ledger->census.softly_tainted;
}

static int64_t
untolerated(const struct cl_ask *ask, cl_id node)
{
	int64_t count = 0;

	CL_EACH (taint, cl_node_at(ask->ledger, node)->taints)
		count += taint->effect == CL_PREFER_NO_SCHEDULE &&
		         !cl_tolerates(ask->job->terms->tolerate, taint);
	return count;
}

/* The nodes with at least this many, which is 1 or 2. */
static const struct cl_node_set *
nodes_with(const struct cl_ask *ask, int64_t least)
{
	uint64_t key = (uintptr_t)ask->job->terms->tolerate.at + (uint64_t)least;
	const struct cl_node_set *known = cl_node_set_recall(ask->ledger, CL_SET_SOFT_TAINTS, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ask->ledger);

	for (cl_id node = 0; node < ask->ledger->node_count; node++)
		if (untolerated(ask, node) >= least)
			cl_bit_set(nodes, node);
	return cl_node_set_remember(ask->ledger, CL_SET_SOFT_TAINTS, key, nodes);
}

static void
split(struct cl_blend *blend)
{
	const struct cl_node_set *tainted = nodes_with(blend->ask, 1);

	CL_PUSH(blend->splitters, tainted->bits);
	cl_bits_or(blend->singles, nodes_with(blend->ask, 2)->bits, blend->ask->ledger->words);
}

static void
score(struct cl_blend *blend)
{
	CL_EACH (candidate, blend->candidates)
		candidate->raw = untolerated(blend->ask, candidate->node);
	cl_scale_to_largest(blend);
	CL_EACH (candidate, blend->candidates)
		candidate->raw = 100 - candidate->raw;
}

const struct cl_wish cl_taints_wish = {
	.weight = 3, .applies = applies, .split = split, .score = score
};
