/* A held job does not start. */
#include "rules/rules.h"

static bool
applies(const struct cl_ask *ask)
{
	return ask->job->hold;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	cl_refuse(why, 0, 0, 0, 0);
	return 0;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "it is on hold");
}

const struct cl_rule cl_hold_rule = {
	.name = "hold",
	.code = CL_HELD,
	.applies = applies,
	.room = room,
	.describe = describe,
};
