/* A new node takes no job until it is ready. */
#include "base/clock.h"
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->ledger->census.last_ready != CL_UNSET;
}

static bool
applies(const struct cl_ask *ask)
{
	return ask->ledger->census.last_ready > ask->window.span.start;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	cl_time ready = cl_node_at(ask->ledger, node)->ready;

	if (ready <= ask->window.span.start)
		return CL_ANY_ROOM;
	cl_refuse(why, 0, 0, ready, ask->window.span.start);
	return 0;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "the node is not ready until ");
	cl_text_time(text, (cl_time)cause->need);
}

const struct cl_rule cl_boot_rule = {
	.name = "boot",
	.code = CL_NOT_READY,
	.in_play = in_play,
	.applies = applies,
	.room = room,
	.describe = describe,
};
