/* A node must match one of the job's node selectors. */
#include "rules/rules.h"

static bool
in_play(const struct cl_ask *ask)
{
	return ask->job->terms->require.count;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(ask->ledger, node));

	CL_EACH (selector, ask->job->terms->require)
		if (cl_selects(*selector, &subject))
			return CL_ANY_ROOM;
	return cl_refused(why, 0, 0);
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	cl_keep_passing(ask, &cl_require_rule, CL_SET_REQUIRED, ask->job->terms->require.at, nodes);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const char *before = "the node does not match ";

	CL_EACH (selector, ask->job->terms->require) {
		cl_text_puts(text, before);
		cl_text_selector(text, *selector);
		before = " or ";
	}
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't match Pod's node affinity/selector");
}

const struct cl_rule cl_require_rule = {
	.name = "require",
	.code = CL_CONSTRAINT,
	.in_play = in_play,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
