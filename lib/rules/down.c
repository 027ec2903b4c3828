/* A node that has failed takes nothing. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->ledger->census.down;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	return cl_node_is_up(cl_node_at(ask->ledger, node)) ? CL_ANY_ROOM : cl_refused(why, 0, 0);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "the node is down");
}

const struct cl_rule cl_down_rule = {
	.name = "down",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.describe = describe,
};
