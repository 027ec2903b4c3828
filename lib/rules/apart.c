/* A job keeps out of the domains of the jobs that it must be apart from. */
#include "rules/spread.h"

static bool
in_play(const struct cl_ask *ask)
{
	return cl_any_required(ask->job->terms->apart);
}

static const struct cl_tally *
tally_of(const struct cl_ask *ask, const struct cl_affinity *term)
{
	return cl_tally_matching(ask->ledger, term->match, (struct cl_tally_key){ .by = term->by },
	                         ask->window);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_ROOM;

	CL_EACH (term, ask->job->terms->apart) {
		const struct cl_tally *tally = term->weight ? NULL : tally_of(ask, term);

		if (!tally || tally->domains->of[node] == CL_NONE)
			continue;
		int32_t tasks = cl_tally_at(tally, node)                    ? 0
		                : cl_selects_running(term->match, ask->job) ? 1
		                                                            : CL_ANY_ROOM;

		if (tasks < want)
			cl_refuse(why, 0, (uint64_t)(term - ask->job->terms->apart.at), want,
			          tasks);
		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	CL_EACH (term, ask->job->terms->apart)
		if (!term->weight)
			cl_tally_remove_occupied(ask->ledger, tally_of(ask, term), nodes);
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_affinity *term = &ask->job->terms->apart.at[cause->subject];

	cl_text_puts(text, "it must be apart from ");
	cl_text_selector(text, term->match);
	cl_text_by(text, term->by);
	cl_text_puts(text, cause->have ? ", its own tasks included" : ", and such a job is there");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't match pod anti-affinity rules");
}

const struct cl_rule cl_apart_rule = {
	.name = "apart",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
