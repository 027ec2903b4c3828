/* A job does not start before it is submitted, or while a retry backs off. */
#include "base/clock.h"
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return cl_first_start(query->job) > query->window.span.start;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_refuse(why, 0, 0, cl_first_start(query->job), query->window.span.start);
	return 0;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, cause->need == query->job->submit ? "it is not submitted until "
	                                                     : "it may not start until ");
	cl_text_time(text, (cl_time)cause->need);
}

const struct cl_rule cl_submit_rule = {
	.name = "submit",
	.code = CL_FUTURE,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
