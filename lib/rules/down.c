/* A node that has failed takes nothing. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->ledger->node_summary.down;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	return cl_node_is_up(cl_node_at(query->ledger, node)) ? CL_ANY_TASKS
	                                                      : cl_refused(why, 0, 0);
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_keep_passing(query, &cl_down_rule, CL_SET_UP, NULL, nodes);
}

const struct cl_rule cl_down_rule = {
	.name = "down",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.words = "the node is down",
};
