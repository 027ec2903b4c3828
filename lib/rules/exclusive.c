/* An exclusive job shares its nodes with nothing but daemons. */
#include "rules/rules.h"

static bool
applies(const struct cl_ask *ask)
{
	const struct cl_terms *terms = ask->job->terms;

	/* Another member of its gang may take a whole node while this question is open. */
	return !terms->daemon &&
	       (terms->exclusive || ask->ledger->exclusive || ask->job->gang != CL_NONE);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	bool exclusive = ask->job->terms->exclusive;

	if (!exclusive && !ask->ledger->exclusive)
		return CL_ANY_ROOM;
	CL_EACH_NODE_HOLD (hold, ask->ledger, node) {
		const struct cl_terms *other = cl_job_at(ask->ledger, hold->job)->terms;

		if (hold->job != ask->id && cl_shuts_out(other, exclusive) &&
		    cl_hold_meets(hold, ask->window))
			return cl_refused(why, 0, 0);
	}
	return CL_ANY_ROOM;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, ask->job->terms->exclusive
	                           ? "it needs the whole node, and another job has part of it"
	                           : "an exclusive job has the whole node");
}

const struct cl_rule cl_exclusive_rule = {
	.name = "exclusive",
	.code = CL_CONSTRAINT,
	.applies = applies,
	.room = room,
	.describe = describe,
};
