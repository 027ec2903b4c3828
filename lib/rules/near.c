/*
 * A job goes in a domain that has a job it must be near. The first of a group that only wants
 * each other may go anywhere.
 */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return cl_any_required(query->job->constraints->near);
}

/* In Kubernetes one pod must match all the required terms at once. */
static bool
terms_are_joined(const struct cl_query *query)
{
	return query->job->constraints->near.count > 1 && query->job->constraints->kube;
}

static const struct cl_selector *
match_of(const struct cl_query *query, const struct cl_affinity *term)
{
	const struct cl_selector *all = NULL;

	if (!terms_are_joined(query))
		return term->match;
	CL_EACH (other, query->job->constraints->near)
		if (!other->weight)
			all = all ? cl_selector_both(all, other->match) : other->match;
	return all;
}

static const struct cl_domain_counts *
domain_counts_of(const struct cl_query *query, const struct cl_affinity *term)
{
	/* A job that is only planned is no neighbour for one that starts now. */
	struct cl_window window =
		query->window.planned ? cl_opening(query->window) : cl_without_plans(query->window);

	return cl_domain_counts_matching(query->ledger, match_of(query, term),
	                                 (struct cl_domain_counts_key){ .by = term->by }, window);
}

static bool
is_first_of_its_kind(const struct cl_query *query, const struct cl_affinity *term)
{
	CL_EACH (other, query->job->constraints->near)
		if (!other->weight && (other == term || terms_are_joined(query)) &&
		    domain_counts_of(query, other)->occupied)
			return false;
	return cl_selects_running(match_of(query, term), query->job);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = CL_ANY_TASKS;

	CL_EACH (term, query->job->constraints->near) {
		if (term->weight)
			continue;
		const struct cl_domain_counts *counts = domain_counts_of(query, term);

		if (counts->domains->of[node] == CL_NONE ||
		    (!cl_domain_count_at(counts, node) && !is_first_of_its_kind(query, term)))
			tasks = cl_refused(why, 0,
			                   (uint64_t)(term - query->job->constraints->near.at));
	}
	return tasks;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	CL_EACH (term, query->job->constraints->near) {
		if (term->weight)
			continue;
		bool anywhere = is_first_of_its_kind(query, term);
		const struct cl_domain_counts *counts = domain_counts_of(query, term);
		uint64_t *pod_affinity = cl_no_nodes(query->ledger);

		CL_EACH (entry, counts->entries)
			if (entry->tasks)
				cl_domain_add(query->ledger, counts->domains, entry->domain,
				              pod_affinity);
		cl_bits_and(nodes, anywhere ? counts->domains->labelled->bits : pod_affinity,
		            query->ledger->words);
		free(pod_affinity);
	}
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_affinity *term = &query->job->constraints->near.at[cause->subject];

	cl_text_puts(text, "it must be near ");
	cl_text_selector(text, match_of(query, term));
	cl_text_by(text, term->by);
	cl_text_printf(text, ", and no such %s is there",
	               query->job->constraints->kube ? "pod" : "job");
}

const struct cl_rule cl_near_rule = {
	.name = "near",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
