/* A job keeps out of the domains of the jobs that must be apart from it. */
#include "rules/spread.h"

static bool
forbids(const struct cl_carried *carried)
{
	return carried->apart && !carried->term.weight;
}

static bool
applies(const struct cl_ask *ask)
{
	/* Another member of its gang may bring such a term while this question is open. */
	if (ask->job->gang != CL_NONE || !ask->ledger->tallies->carrying)
		return ask->job->gang != CL_NONE;
	cl_carried_terms aimed = cl_terms_aimed_at(ask->ledger, ask->id);

	CL_EACH (carried, aimed)
		if (forbids(carried))
			return true;
	return false;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	cl_carried_terms aimed = cl_terms_aimed_at(ask->ledger, ask->id);

	CL_EACH (carried, aimed)
		if (forbids(carried) &&
		    cl_tally_at(cl_tally_carriers(ask->ledger, carried, ask->window), node))
			return cl_refused(why, 0, 0);
	return CL_ANY_ROOM;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	cl_carried_terms aimed = cl_terms_aimed_at(ask->ledger, ask->id);

	CL_EACH (carried, aimed)
		if (forbids(carried))
			cl_tally_remove_occupied(
				ask->ledger, cl_tally_carriers(ask->ledger, carried, ask->window),
				nodes);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "a job there must be apart from it");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't satisfy existing pods anti-affinity rules");
}

const struct cl_rule cl_others_apart_rule = {
	.name = "others_apart",
	.code = CL_CONSTRAINT,
	.applies = applies,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
