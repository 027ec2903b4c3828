/* A job must tolerate each of a node's NoSchedule and NoExecute taints. */
#include "ledger/flavors.h"
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return query->ledger->node_summary.tainted;
}

static cl_taints
tolerations_of(const struct cl_query *query)
{
	return query->rules & CL_RULE_BIT(CL_RULE_FLAVOR)
	               ? cl_tolerations_of(query->ledger, query->id)
	               : query->job->constraints->tolerate;
}

/* A cause's kind is the taint's effect, and its subject the key and value. */
static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_TASKS;

	CL_EACH (taint, cl_node_at(query->ledger, node)->taints)
		if (taint->effect != CL_PREFER_NO_SCHEDULE &&
		    !cl_tolerates(tolerations_of(query), taint))
			tasks = cl_refused(why, (int)taint->effect,
			                   cl_pair(taint->key, taint->value));
	return tasks;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_keep_passing(query, &cl_taints_rule, CL_SET_TOLERATED, tolerations_of(query).at, nodes);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	struct cl_taint taint = { (cl_sym)(cause->subject >> 32), (cl_sym)cause->subject,
		                  (enum cl_effect)cause->kind };

	cl_text_puts(text, "it does not tolerate the taint ");
	cl_text_taint(text, &taint);
}

const struct cl_rule cl_taints_rule = {
	.name = "taints",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
