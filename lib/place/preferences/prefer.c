/* More of the weight of the job's preferred selectors. */
#include "place/weighted_score.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->constraints->prefer.count;
}

static void
split(struct cl_weighted_score *scoring)
{
	CL_EACH (term, scoring->query->job->constraints->prefer) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(scoring->query->ledger, term->match);

		CL_PUSH(scoring->splitters, nodes->bits);
	}
}

static void
score(struct cl_weighted_score *scoring)
{
	CL_EACH (term, scoring->query->job->constraints->prefer) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(scoring->query->ledger, term->match);

		CL_EACH (candidate, scoring->candidates)
			candidate->raw += cl_bit(nodes->bits, candidate->node) ? term->weight : 0;
	}
	cl_scale_to_largest(scoring);
}

const struct cl_preference cl_prefer_preference = {
	.weight = 2, .applies = applies, .split = split, .score = score
};
