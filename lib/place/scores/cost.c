/* The least expected cost for a unit of work. Among nodes that cost the same, the fullest. */
#include <math.h>

#include "place/score.h"

enum { PACKING_STEPS = 1000, COST_STEPS = CL_TOP_SCORE / PACKING_STEPS };

static double
speed_on(const struct cl_query *query, cl_id node)
{
	CL_EACH (speed, query->job->constraints->speeds)
		if (cl_bit(cl_nodes_matching(query->ledger, speed->match)->bits, node))
			return (double)speed->factor / CL_UNIT;
	return 1;
}

/* The part of the node that a task pays for. */
static double
dominant_share(const struct cl_query *query, cl_id node)
{
	double share = 0;

	CL_EACH (need, query->needs) {
		const cl_qty *capacity = query->ledger->columns.at[need->resource].capacity;

		if (capacity && capacity[node] > 0 && need->resource != CL_PODS)
			share = CL_MAX(share, (double)(need->per_task + need->per_node) /
			                              (double)capacity[node]);
	}
	return share > 0 && !query->job->constraints->exclusive ? share : 1;
}

/*
 * Hours paid for each hour of work. Interruptions come at random, and each loses the stretch since
 * the last checkpoint, or since the start. A job with no limit is taken to run for a day.
 */
static double
repetition(const struct cl_job *job, const struct cl_node *node, double speed)
{
	double rate = (double)node->interruptions / CL_UNIT / CL_HOUR;
	double stretch =
		(double)(job->time_limit == CL_FOREVER ? 24 * CL_HOUR : job->time_limit) / speed;

	if (job->lifecycle->interrupt == CL_CHECKPOINT)
		stretch = CL_MIN(stretch, (double)job->lifecycle->checkpoint);
	double expected = rate * stretch;

	return (expected > 0 ? expm1(expected) / expected : 1) *
	       (1 + rate * (double)job->lifecycle->restart_cost);
}

static int32_t
score(void *state, const struct cl_query *query, cl_id id)
{
	const struct cl_node *node = cl_node_at(query->ledger, id);
	int32_t packing = cl_most_allocated_scorer.score(NULL, query, id) /
	                  (CL_TOP_SCORE / (PACKING_STEPS - 1) + 1);
	double speed = speed_on(query, id);

	if (node->price == CL_UNSET || speed <= 0)
		return packing;
	double cost = (double)node->price / CL_UNIT * dominant_share(query, id) / speed *
	              repetition(query->job, node, speed);
	/* On a log scale, a step is the same small ratio from e to the -20 up to e to the 20. */
	double step = cost > 0 ? round((20 - log(cost)) / 40 * COST_STEPS) : COST_STEPS;

	return (int32_t)CL_MIN(CL_MAX(step, 1), COST_STEPS - 1) * PACKING_STEPS + packing;
}

static uint64_t
variant(const struct cl_job *job)
{
	const uint64_t parts[] = { cl_pair(job->constraints->id, job->lifecycle->id),
		                   (uint64_t)job->time_limit };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

const struct cl_scorer cl_cost_scorer = {
	.name = "cost", .packs = true, .variant = variant, .score = score
};
