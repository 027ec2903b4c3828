/* Least and most allocated: the mean share of a node's resources that would be left. First fit. */
#include "place/score.h"

static int32_t
least_allocated(void *state, const struct cl_query *query, cl_id node)
{
	double sum = 0, count = 0;

	CL_EACH (amount, cl_node_at(query->ledger, node)->capacity) {
		if (amount->value == 0)
			continue;
		cl_qty left = query->ledger->columns.at[amount->resource].free[node] -
		              cl_first_task_takes(query, amount->resource);

		sum += (double)CL_MAX(left, 0) / (double)amount->value;
		count++;
	}
	return cl_score_of_share(count > 0 ? sum / count : 0);
}

static int32_t
most_allocated(void *state, const struct cl_query *query, cl_id node)
{
	return CL_TOP_SCORE - least_allocated(state, query, node);
}

static int32_t
first_fit(void *state, const struct cl_query *query, cl_id node)
{
	return CL_TOP_SCORE;
}

const struct cl_scorer cl_most_allocated_scorer = { .name = "most-allocated",
	                                            .packs = true,
	                                            .score = most_allocated };
const struct cl_scorer cl_least_allocated_scorer = { .name = "least-allocated",
	                                             .score = least_allocated };
const struct cl_scorer cl_first_fit_scorer = { .name = "first-fit",
	                                       .packs = true,
	                                       .score = first_fit };
