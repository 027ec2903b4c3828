/* A job runs on the nodes of its flavor, or before it has one, of any of its tenant's. */
#include "ledger/quotas.h"
#include "rules/rules.h"

static bool
applies(const struct cl_query *query)
{
	return cl_flavors_of(query->ledger, query->id).count ||
	       (query->job->flavor && cl_possible_flavors(query->ledger, query->id).count);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_flavors flavors = cl_possible_flavors(query->ledger, query->id);
	struct cl_subject subject = cl_node_subject(cl_node_at(query->ledger, node));

	CL_EACH (flavor, flavors)
		if (cl_selects(flavor->nodes, &subject))
			return CL_ANY_TASKS;
	cl_refuse(why, 0, query->job->flavor, want, 0);
	return 0;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (cause->subject)
		cl_text_printf(text, "needs a node of flavor %s", cl_name((cl_sym)cause->subject));
	else
		cl_text_printf(text, "needs a node in one of the flavors of tenant %s",
		               cl_name(query->job->owner->tenant));
}

const struct cl_rule cl_flavor_rule = {
	.name = "flavor",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.in_play = cl_any_quota_or_limit,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
