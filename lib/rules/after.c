/* A job waits for the jobs that it comes after. */
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return query->job->extra->after.count;
}

bool
cl_dependency_is_met(const cl_ledger *ledger, const struct cl_dependency *dependency)
{
	if (dependency->job == CL_NONE)
		return true;
	const struct cl_job *first = cl_job_at(ledger, dependency->job);

	return first->removed ||
	       (dependency->any ? cl_is_finished(first) : first->state == CL_COMPLETED);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_TASKS;

	CL_EACH (dependency, query->job->extra->after) {
		if (cl_dependency_is_met(query->ledger, dependency))
			continue;
		tasks = 0;
		if (!why)
			break;
		cl_refuse(why, 0, dependency->job, 0, 0);
	}
	return tasks;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_job *first = cl_job_at(query->ledger, (cl_id)cause->subject);

	cl_text_printf(text,
	               cl_is_finished(first) ? "it needs %s to succeed, and that ended as %s"
	                                     : "it comes after %s, which is %s",
	               cl_name(first->name), cl_state_names[first->state]);
}

const struct cl_rule cl_after_rule = {
	.name = "after",
	.code = CL_DEPENDENCY,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
