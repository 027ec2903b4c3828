/* A cordoned node takes only jobs that tolerate Kubernetes' taint for a cordon. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	if (!query->ledger->node_summary.cordoned || !query->job->constraints->tolerate.count)
		return query->ledger->node_summary.cordoned;
	struct cl_taint cordon = { cl_intern("node.kubernetes.io/unschedulable"), cl_intern(""),
		                   CL_NO_SCHEDULE };

	return !cl_tolerates(query->job->constraints->tolerate, &cordon);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	return cl_node_at(query->ledger, node)->unschedulable ? cl_refused(why, 0, 0)
	                                                      : CL_ANY_TASKS;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_keep_passing(query, &cl_cordon_rule, CL_SET_UNCORDONED, NULL, nodes);
}

const struct cl_rule cl_cordon_rule = {
	.name = "cordon",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.words = "the node is cordoned",
};
