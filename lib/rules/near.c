/*
 * A job goes in a domain that has a job it must be near. The first of a group that only wants
 * each other may go anywhere.
 */
#include "rules/spread.h"

static bool
in_play(const struct cl_ask *ask)
{
	return cl_any_required(ask->job->terms->near);
}

/* In Kubernetes one pod must match all the required terms at once. */
static bool
terms_are_joined(const struct cl_ask *ask)
{
	return ask->job->terms->near.count > 1 &&
	       (ask->job->terms->kube || ask->ledger->like == CL_LIKE_KUBE);
}

static const struct cl_selector *
match_of(const struct cl_ask *ask, const struct cl_affinity *term)
{
	const struct cl_selector *all = NULL;

	if (!terms_are_joined(ask))
		return term->match;
	CL_EACH (other, ask->job->terms->near)
		if (!other->weight)
			all = all ? cl_selector_both(all, other->match) : other->match;
	return all;
}

static const struct cl_tally *
tally_of(const struct cl_ask *ask, const struct cl_affinity *term)
{
	/* A job that is only planned is no company for one that starts now. */
	struct cl_window window =
		ask->window.planned ? cl_opening(ask->window) : cl_without_plans(ask->window);

	return cl_tally_matching(ask->ledger, match_of(ask, term),
	                         (struct cl_tally_key){ .by = term->by }, window);
}

static bool
is_first_of_its_kind(const struct cl_ask *ask, const struct cl_affinity *term)
{
	CL_EACH (other, ask->job->terms->near)
		if (!other->weight && (other == term || terms_are_joined(ask)) &&
		    tally_of(ask, other)->occupied)
			return false;
	return cl_selects_running(match_of(ask, term), ask->job);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_ROOM;

	CL_EACH (term, ask->job->terms->near) {
		if (term->weight)
			continue;
		const struct cl_tally *tally = tally_of(ask, term);

		if (tally->domains->of[node] == CL_NONE ||
		    (!cl_tally_at(tally, node) && !is_first_of_its_kind(ask, term)))
			tasks = cl_refused(why, 0, (uint64_t)(term - ask->job->terms->near.at));
	}
	return tasks;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	CL_EACH (term, ask->job->terms->near) {
		if (term->weight)
			continue;
		bool anywhere = is_first_of_its_kind(ask, term);
		const struct cl_tally *tally = tally_of(ask, term);
		uint64_t *company = cl_no_nodes(ask->ledger);

		CL_EACH (entry, tally->entries)
			if (entry->tasks)
				cl_domain_add(ask->ledger, tally->domains, entry->domain, company);
		cl_bits_and(nodes, anywhere ? tally->domains->labelled->bits : company,
		            ask->ledger->words);
		free(company);
	}
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_affinity *term = &ask->job->terms->near.at[cause->subject];

	cl_text_puts(text, "it must be near ");
	cl_text_selector(text, match_of(ask, term));
	cl_text_by(text, term->by);
	cl_text_puts(text, ", and no such job is there");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't match pod affinity rules");
}

const struct cl_rule cl_near_rule = {
	.name = "near",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
