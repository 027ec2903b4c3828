/* A job may cap its own tasks on a node. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->job->terms->max_per_node > 0;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t left = ask->job->terms->max_per_node;

	if (ask->ledger->first_hold.at[ask->id] != CL_NONE)
		CL_EACH_NODE_HOLD (hold, ask->ledger, node)
			if (hold->job == ask->id && hold->planned == ask->window.planned)
				left -= hold->tasks;
	if (left < want)
		cl_refuse(why, 0, 0, want, left);
	return left;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	int32_t most = ask->job->terms->max_per_node;

	cl_text_printf(text, "it may have only %d task%s on a node", most, cl_plural(most));
}

const struct cl_rule cl_max_per_node_rule = {
	.name = "max_per_node",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.describe = describe,
};
