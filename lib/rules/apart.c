/* A job keeps out of the domains of the jobs that it must be apart from. */
#include "rules/rules.h"

static bool
in_play(const struct cl_query *query)
{
	return cl_any_required(query->job->constraints->apart);
}

static const struct cl_domain_counts *
domain_counts_of(const struct cl_query *query, const struct cl_affinity *term)
{
	return cl_domain_counts_matching(query->ledger, term->match,
	                                 (struct cl_domain_counts_key){ .by = term->by },
	                                 query->window);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_TASKS;

	CL_EACH (term, query->job->constraints->apart) {
		const struct cl_domain_counts *counts =
			term->weight ? NULL : domain_counts_of(query, term);

		if (!counts || counts->domains->of[node] == CL_NONE)
			continue;
		int32_t tasks = cl_domain_count_at(counts, node)              ? 0
		                : cl_selects_running(term->match, query->job) ? 1
		                                                              : CL_ANY_TASKS;

		if (tasks < want)
			cl_refuse(why, 0, (uint64_t)(term - query->job->constraints->apart.at),
			          want, tasks);
		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	CL_EACH (term, query->job->constraints->apart)
		if (!term->weight)
			cl_domain_counts_remove_occupied(query->ledger,
			                                 domain_counts_of(query, term), nodes);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_affinity *term = &query->job->constraints->apart.at[cause->subject];

	cl_text_puts(text, "it must be apart from ");
	cl_text_selector(text, term->match);
	cl_text_by(text, term->by);
	cl_text_puts(text, cause->have                     ? ", its own tasks included"
	                   : query->job->constraints->kube ? ", and such a pod is there"
	                                                   : ", and such a job is there");
}

const struct cl_rule cl_apart_rule = {
	.name = "apart",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
