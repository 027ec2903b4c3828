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

const struct cl_rule cl_down_rule = {
	.name = "down",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.words = "the node is down",
};
