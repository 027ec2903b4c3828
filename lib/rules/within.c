/* All the tasks of a job, or of a gang, are in one domain of a label, or in those granted. */
#include "rules/rules.h"

enum { NO_LABEL, ELSEWHERE, NOT_GRANTED };

static const struct cl_gang *
gang_of(const struct cl_query *query)
{
	return cl_gang_of(query->ledger->model, query->job);
}

static bool
has_grants(const struct cl_job *job)
{
	return cl_admission_of(job) && cl_admission_of(job)->domains.count;
}

static bool
applies(const struct cl_query *query)
{
	return has_grants(query->job) || query->job->constraints->within ||
	       (gang_of(query) && gang_of(query)->within);
}

/* A node of the first of these jobs that has one in the window, or CL_NONE. */
static cl_id
anchor_of(const struct cl_query *query, cl_ids jobs)
{
	CL_EACH (job, jobs)
		CL_EACH_JOB_ALLOC (alloc, query->ledger, *job)
			if (alloc->node != CL_NONE && !alloc->leaving &&
			    cl_alloc_meets(alloc, query->window) &&
			    (alloc->planned == query->window.planned ||
			     cl_job_at(query->ledger, *job)->state > CL_ADMITTED))
				return alloc->node;
	return CL_NONE;
}

static bool
keeps_together(const struct cl_query *query, cl_id node, cl_sym key, cl_ids jobs, cl_causes *why)
{
	if (!key)
		return true;
	const cl_id *domain = cl_domains_of(query->ledger, key)->of;

	if (domain[node] == CL_NONE)
		return cl_refused(why, NO_LABEL, key);
	cl_id anchor = anchor_of(query, jobs);

	return anchor == CL_NONE || domain[anchor] == domain[node] ||
	       cl_refused(why, ELSEWHERE, key);
}

static int32_t
left_of_grant(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(query->ledger, node));
	const struct cl_grant *grant = CL_FIND(each, cl_admission_of(query->job)->domains,
	                                       cl_selects(each->nodes, &subject));
	int64_t left = grant ? grant->tasks : 0;

	if (grant) {
		const uint64_t *nodes = cl_nodes_matching(query->ledger, grant->nodes)->bits;

		CL_EACH_JOB_ALLOC (alloc, query->ledger, query->id)
			if (alloc->node != CL_NONE && alloc->planned == query->window.planned &&
			    cl_bit(nodes, alloc->node))
				left -= alloc->tasks;
	}
	if (left < want)
		cl_refused(why, NOT_GRANTED, 0);
	return (int32_t)CL_MAX(left, 0);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	const struct cl_gang *gang = gang_of(query);

	if (has_grants(query->job))
		return left_of_grant(query, node, want, why);
	if (!keeps_together(query, node, query->job->constraints->within, (cl_ids){ &query->id, 1 },
	                    why))
		return 0;
	if (gang && !keeps_together(query, node, gang->within, CL_IDS(gang->members), why))
		return 0;
	return CL_ANY_TASKS;
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (cause->kind == NOT_GRANTED)
		cl_text_puts(text, "its admission put its tasks on other nodes");
	else
		cl_text_printf(text, "its tasks must be within one %s, and the node %s",
		               cl_name((cl_sym)cause->subject),
		               cause->kind == NO_LABEL ? "has no such label" : "is in another");
}

const struct cl_rule cl_within_rule = {
	.name = "within",
	.code = CL_CONSTRAINT,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
