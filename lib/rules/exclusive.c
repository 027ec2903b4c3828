/* An exclusive job shares its nodes with nothing but daemons and suspended jobs. */
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	const struct cl_constraints *constraints = query->job->constraints;

	/* Another member of its gang may take a whole node while this question is open. */
	return !constraints->daemon &&
	       (constraints->exclusive || query->ledger->exclusive || query->job->gang != CL_NONE);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	bool exclusive = query->job->constraints->exclusive;

	if (!exclusive && !query->ledger->exclusive)
		return CL_ANY_TASKS;
	CL_EACH_NODE_ALLOC (alloc, query->ledger, node) {
		const struct cl_job *other = cl_job_at(query->ledger, alloc->job);

		if (alloc->job != query->id && cl_shuts_out(other->constraints, exclusive) &&
		    !cl_is_suspended(other) && cl_alloc_meets(alloc, query->window))
			return cl_refused(why, 0, 0);
	}
	return CL_ANY_TASKS;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, query->job->constraints->exclusive
	                           ? "it needs the whole node, and another job has part of it"
	                           : "an exclusive job has the whole node");
}

const struct cl_rule cl_exclusive_rule = {
	.name = "exclusive",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
