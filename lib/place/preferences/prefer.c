/* More of the weight of the job's preferred selectors, and of its profile's. */
#include "place/weighted_score.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->constraints->prefer.count || cl_query_profile(query)->prefer.count;
}

static void
split_by(struct cl_weighted_score *scoring, cl_affinities terms)
{
	CL_EACH (term, terms) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(scoring->query->ledger, term->match);

		CL_PUSH(scoring->splitters, nodes->bits);
	}
}

static void
split(struct cl_weighted_score *scoring)
{
	split_by(scoring, scoring->query->job->constraints->prefer);
	split_by(scoring, cl_query_profile(scoring->query)->prefer);
}

static void
add_weights(struct cl_weighted_score *scoring, cl_affinities terms)
{
	CL_EACH (term, terms) {
		const struct cl_node_set *nodes =
			cl_nodes_matching(scoring->query->ledger, term->match);

		CL_EACH (candidate, scoring->candidates)
			candidate->raw += cl_bit(nodes->bits, candidate->node) ? term->weight : 0;
	}
}

static void
score(struct cl_weighted_score *scoring)
{
	add_weights(scoring, scoring->query->job->constraints->prefer);
	add_weights(scoring, cl_query_profile(scoring->query)->prefer);
	cl_scale_to_largest(scoring);
}

const struct cl_preference cl_prefer_preference = {
	.plugin = CL_SCORE_NODE_AFFINITY, .applies = applies, .split = split, .score = score
};
