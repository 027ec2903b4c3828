/* A cordoned node takes only jobs that tolerate Kubernetes' taint for a cordon. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	if (!ask->ledger->census.cordoned || !ask->job->terms->tolerate.count)
		return ask->ledger->census.cordoned;
	struct cl_taint cordon = { cl_intern("node.kubernetes.io/unschedulable"), cl_intern(""),
		                   CL_NO_SCHEDULE };

	return !cl_tolerates(ask->job->terms->tolerate, &cordon);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	return cl_node_at(ask->ledger, node)->unschedulable ? cl_refused(why, 0, 0) : CL_ANY_ROOM;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "the node is cordoned");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) were unschedulable");
}

const struct cl_rule cl_cordon_rule = {
	.name = "cordon",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
