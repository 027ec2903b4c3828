/* A job waits for the jobs that it comes after. */
#include "rules/rules.h"

static bool
applies(const struct cl_ask *ask)
{
	return ask->job->rare->after.count;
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
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_ROOM;

	CL_EACH (dependency, ask->job->rare->after) {
		if (cl_dependency_is_met(ask->ledger, dependency))
			continue;
		tasks = 0;
		if (!why)
			break;
		cl_refuse(why, 0, dependency->job, 0, 0);
	}
	return tasks;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_job *first = cl_job_at(ask->ledger, (cl_id)cause->subject);

	cl_text_printf(text,
	               cl_is_finished(first) ? "it needs %s to succeed, and that ended as %s"
	                                     : "it comes after %s, which is %s",
	               cl_name(first->name), cl_state_names[first->state]);
}

const struct cl_rule cl_after_rule = {
	.name = "after",
	.code = CL_DEPENDENCY,
	.applies = applies,
	.room = room,
	.describe = describe,
};
