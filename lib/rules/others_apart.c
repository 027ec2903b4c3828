/* A job keeps out of the domains of the jobs that must be apart from it. */
#include "rules/rules.h"

static bool
forbids(const struct cl_carried *carried)
{
	return carried->apart && !carried->term.weight;
}

static bool
applies(const struct cl_query *query)
{
	/* Another member of its gang may bring such a term while this question is open. */
	if (query->job->gang != CL_NONE || !query->ledger->counters->carrying)
		return query->job->gang != CL_NONE;
	cl_carried_terms aimed = cl_terms_aimed_at(query->ledger, query->id);

	return CL_ANY(carried, aimed, forbids(carried));
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_carried_terms aimed = cl_terms_aimed_at(query->ledger, query->id);

	CL_EACH (carried, aimed)
		if (forbids(carried) &&
		    cl_domain_count_at(
			    cl_domain_counts_carriers(query->ledger, carried, query->window), node))
			return cl_refused(why, 0, 0);
	return CL_ANY_TASKS;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_carried_terms aimed = cl_terms_aimed_at(query->ledger, query->id);

	CL_EACH (carried, aimed)
		if (forbids(carried))
			cl_domain_counts_remove_occupied(
				query->ledger,
				cl_domain_counts_carriers(query->ledger, carried, query->window),
				nodes);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_printf(text, "a %s there must be apart from it",
	               query->job->constraints->kube ? "pod" : "job");
}

const struct cl_rule cl_others_apart_rule = {
	.name = "others_apart",
	.code = CL_CONSTRAINT,
	.has_one_cause = true,
	.applies = applies,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.describe = describe,
};
