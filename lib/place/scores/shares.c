/* The classic scores, over the share of each of a node's resources that would be left. */
#include "place/score.h"

/* Sums over the resources that the node has. */
struct shares {
	double count;
	double left, left_squared; /* after the task */
	double alignment;          /* the task's share times the share free before it */
};

static struct shares
shares_of(const struct cl_ask *ask, cl_id node)
{
	struct shares sums = { 0 };

	CL_EACH (amount, cl_node_at(ask->ledger, node)->capacity) {
		cl_qty asked = 0,
		       before = CL_MAX(ask->ledger->columns.at[amount->resource].free[node], 0);

		if (amount->value == 0)
			continue;
		CL_EACH (need, ask->needs)
			asked = need->resource == amount->resource ? need->per_task + need->per_node
			                                           : asked;
		double left = (double)CL_MAX(before - asked, 0) / (double)amount->value;

		sums.count++;
		sums.left += left;
		sums.left_squared += left * left;
		if (asked)
			sums.alignment += ((double)CL_MIN(asked, before) / (double)amount->value) *
			                  ((double)before / (double)amount->value);
	}
	return sums;
}

/* Rounded, so that means which are equal on paper tie. */
static int32_t
mean(double sum, double count)
{
	return count > 0 ? (int32_t)(CL_TOP_SCORE * sum / count + 0.5) : 0;
}

static int32_t
least_allocated(void *state, const struct cl_ask *ask, cl_id node)
{
	struct shares sums = shares_of(ask, node);

	return mean(sums.left, sums.count);
}

static int32_t
most_allocated(void *state, const struct cl_ask *ask, cl_id node)
{
	return CL_TOP_SCORE - least_allocated(state, ask, node);
}

static int32_t
best_fit(void *state, const struct cl_ask *ask, cl_id node)
{
	struct shares sums = shares_of(ask, node);

	return CL_TOP_SCORE - mean(sums.left_squared, sums.count);
}

static int32_t
dot_product(void *state, const struct cl_ask *ask, cl_id node)
{
	struct shares sums = shares_of(ask, node);

	return mean(sums.alignment, sums.count);
}

static int32_t
first_fit(void *state, const struct cl_ask *ask, cl_id node)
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
const struct cl_scorer cl_best_fit_scorer = { .name = "best-fit",
	                                      .packs = true,
	                                      .score = best_fit };
const struct cl_scorer cl_dot_product_scorer = { .name = "dot-product", .score = dot_product };
