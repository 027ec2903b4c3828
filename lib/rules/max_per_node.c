/* A job may cap its own tasks on a node. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->job->constraints->max_per_node > 0;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t left = query->job->constraints->max_per_node;

	if (query->ledger->first_alloc.at[query->id] != CL_NONE)
		CL_EACH_NODE_ALLOC (alloc, query->ledger, node)
			if (alloc->job == query->id && alloc->planned == query->window.planned)
				left -= alloc->tasks;
	if (left < want)
		cl_refuse(why, 0, 0, want, left);
	return left;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	int32_t most = query->job->constraints->max_per_node;

	cl_text_printf(text, "it may have only %d task%s on a node", most, cl_plural(most));
}

const struct cl_rule cl_max_per_node_rule = {
	.name = "max_per_node",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.describe = describe,
};
