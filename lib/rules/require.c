/* A node must match one of the job's node selectors. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->job->constraints->require.count;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(query->ledger, node));

	if (CL_ANY(selector, query->job->constraints->require, cl_selects(*selector, &subject)))
		return CL_ANY_TASKS;
	return cl_refused(why, 0, 0);
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_keep_passing(query, &cl_require_rule, CL_SET_REQUIRED,
	                query->job->constraints->require.at, nodes);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const char *before = "the node does not match ";

	CL_EACH (selector, query->job->constraints->require) {
		cl_text_puts(text, before);
		cl_text_selector(text, *selector);
		before = " or ";
	}
}

const struct cl_rule cl_require_rule = {
	.name = "require",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
