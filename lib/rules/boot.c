/* A new node takes no job until it is ready. */
#include "base/clock.h"
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->ledger->node_summary.last_ready != CL_UNSET;
}

static bool
applies(const struct cl_query *query)
{
	return query->ledger->node_summary.last_ready > query->window.span.start;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_time ready = cl_node_at(query->ledger, node)->ready;

	if (ready <= query->window.span.start)
		return CL_ANY_TASKS;
	cl_refuse(why, 0, 0, ready, query->window.span.start);
	return 0;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "the node is not ready until ");
	cl_text_time(text, (cl_time)cause->need);
}

const struct cl_rule cl_boot_rule = {
	.name = "boot",
	.code = CL_NOT_READY,
	.in_play = in_play,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
