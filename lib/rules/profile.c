/* A scheduler's profile may keep its jobs to some nodes, and may spare them other rules. */
#include "rules/rules.h"

const cl_rule_set cl_rules_of_filter[CL_FILTER_PLUGINS] = {
	[CL_FILTER_CORDON] = CL_RULE_BIT(CL_RULE_CORDON),
	[CL_FILTER_TAINTS] = CL_RULE_BIT(CL_RULE_TAINTS),
	[CL_FILTER_NODE_AFFINITY] = CL_RULE_BIT(CL_RULE_PROFILE) | CL_RULE_BIT(CL_RULE_REQUIRE),
	[CL_FILTER_PORTS] = CL_RULE_BIT(CL_RULE_PORTS),
	[CL_FILTER_RESOURCES] = CL_RULE_BIT(CL_RULE_RESOURCES),
	[CL_FILTER_SPREAD] = CL_RULE_BIT(CL_RULE_SPREAD),
	[CL_FILTER_POD_AFFINITY] = CL_RULE_BIT(CL_RULE_NEAR) | CL_RULE_BIT(CL_RULE_APART) |
	                           CL_RULE_BIT(CL_RULE_OTHERS_APART),
};

/* No profile lets a node hold more than it has. */
cl_rule_set
cl_rules_turned_off(const struct cl_scheduler_profile *profile)
{
	cl_rule_set off = 0;

	for (enum cl_filter_plugin filter = 0; filter < CL_FILTER_PLUGINS; filter++)
		if (filter != CL_FILTER_RESOURCES && !cl_profile_runs(profile, filter))
			off |= cl_rules_of_filter[filter];
	return off;
}

static bool
in_play(const struct cl_query *query)
{
	return cl_query_profile(query)->require.count;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(query->ledger, node));
	cl_selectors require = cl_query_profile(query)->require;

	return CL_ANY(selector, require, cl_selects(*selector, &subject)) ? CL_ANY_TASKS
	                                                                  : cl_refused(why, 0, 0);
}

/* The answer is that of a job's own require, if the list is the same. */
static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_keep_passing(query, &cl_profile_rule, CL_SET_REQUIRED,
	                cl_query_profile(query)->require.at, nodes);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_scheduler_profile *profile = cl_query_profile(query);

	cl_text_printf(text, "its scheduler, %s, uses only nodes that match ",
	               cl_name(profile->name));
	CL_EACH (selector, profile->require) {
		cl_text_puts(text, selector == profile->require.at ? "" : " or ");
		cl_text_selector(text, *selector);
	}
}

const struct cl_rule cl_profile_rule = {
	.name = "profile",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
