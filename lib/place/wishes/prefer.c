/* More of the weight of the job's preferred selectors. */
#include "place/blend.h"

static bool
applies(const struct cl_ask *ask)
{
	return ask->job->terms->prefer.count;
}

static void
split(struct cl_blend *blend)
{
	CL_EACH (term, blend->ask->job->terms->prefer) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(blend->ask->ledger, term->match);

		CL_PUSH(blend->splitters, nodes->bits);
	}
}

static void
score(struct cl_blend *blend)
{
	CL_EACH (term, blend->ask->job->terms->prefer) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(blend->ask->ledger, term->match);

		CL_EACH (candidate, blend->candidates)
			candidate->raw += cl_bit(nodes->bits, candidate->node) ? term->weight : 0;
	}
	cl_scale_to_largest(blend);
}

const struct cl_wish cl_prefer_wish = {
	.weight = 2, .applies = applies, .split = split, .score = score
};
