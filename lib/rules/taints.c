/* A job must tolerate each of a node's NoSchedule and NoExecute taints. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->ledger->census.tainted;
}

/* A cause's kind is the taint's effect, and its subject the key and value. */
static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_ROOM;

	CL_EACH (taint, cl_node_at(ask->ledger, node)->taints)
		if (taint->effect != CL_PREFER_NO_SCHEDULE &&
		    !cl_tolerates(ask->job->terms->tolerate, taint))
			tasks = cl_refused(why, (int)taint->effect,
			                   cl_pair(taint->key, taint->value));
	return tasks;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	cl_keep_passing(ask, &cl_taints_rule, CL_SET_TOLERATED, ask->job->terms->tolerate.at,
	                nodes);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	struct cl_taint taint = { (cl_sym)(cause->subject >> 32), (cl_sym)cause->subject,
		                  (enum cl_effect)cause->kind };

	cl_text_puts(text, "it does not tolerate the taint ");
	cl_text_taint(text, &taint);
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) had untolerated taint(s)");
}

const struct cl_rule cl_taints_rule = {
	.name = "taints",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
