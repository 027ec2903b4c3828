/* Best fit and dot product, over amounts measured against the largest node in each resource. */
#include "place/score.h"

struct scale {
	size_t resource;
	double largest;
};

typedef CL_VEC(struct scale) scale_vec;

static void *
open_scales(cl_ledger *ledger)
{
	scale_vec *scales = cl_calloc(1, sizeof(*scales));

	for (size_t resource = 0; resource < ledger->columns.count; resource++) {
		const cl_qty *capacity = ledger->columns.at[resource].capacity;
		cl_qty largest = 0;

		for (size_t node = 0; capacity && resource != CL_PODS && node < ledger->node_count;
		     node++)
			largest = CL_MAX(largest, capacity[node]);
		if (largest)
			CL_PUSH(*scales, (struct scale){ resource, (double)largest });
	}
	return scales;
}

static void
close_scales(void *scales)
{
	CL_FREE_ALL(((scale_vec *)scales)->at, scales);
}

static int32_t
best_fit(void *state, const struct cl_query *query, cl_id node)
{
	const scale_vec *scales = state;
	double sum = 0;

	CL_EACH (scale, *scales) {
		cl_qty left = query->ledger->columns.at[scale->resource].free[node] -
		              cl_first_task_takes(query, scale->resource);

		sum += (double)CL_MAX(left, 0) / scale->largest / (double)scales->count;
	}
	return CL_TOP_SCORE - cl_score_of_share(sum);
}

static int32_t
dot_product(void *state, const struct cl_query *query, cl_id node)
{
	const scale_vec *scales = state;
	double product = 0, asked = 0;

	CL_EACH (scale, *scales) {
		double share = (double)cl_first_task_takes(query, scale->resource) / scale->largest;

		product +=
			share *
			(double)CL_MAX(query->ledger->columns.at[scale->resource].free[node], 0) /
			scale->largest;
		asked += share;
	}
	return cl_score_of_share(asked > 0 ? product / asked : 0);
}

const struct cl_scorer cl_best_fit_scorer = { .name = "best-fit",
	                                      .packs = true,
	                                      .open = open_scales,
	                                      .close = close_scales,
	                                      .score = best_fit };
const struct cl_scorer cl_dot_product_scorer = {
	.name = "dot-product", .open = open_scales, .close = close_scales, .score = dot_product
};
