/* A held job does not start, nor does one whose admission has checks to pass. */
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->hold ||
	       (cl_admission_of(query->job) && cl_admission_of(query->job)->checks.count);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_refuse(why, 0, 0, 0, 0);
	return 0;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (query->job->hold)
		cl_text_puts(text, "it is on hold");
	else
		cl_text_printf(text, "it has its quota, and waits for admission check %s",
		               cl_name(query->job->extra->workload->checks.at[0]));
}

const struct cl_rule cl_hold_rule = {
	.name = "hold",
	.code = CL_HELD,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
