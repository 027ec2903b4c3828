/* A held job does not start. */
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->hold;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_refuse(why, 0, 0, 0, 0);
	return 0;
}

const struct cl_rule cl_hold_rule = {
	.name = "hold",
	.code = CL_HELD,
	.applies = applies,
	.max_tasks = max_tasks,
	.words = "it is on hold",
};
