/* A tenant uses no more than its quota and what it can borrow. */
#include "ledger/peaks.h"
#include "rules/quota_or_limit.h"

static void
check_quota_node(struct cl_quota_check *check, cl_id quota_node)
{
	const cl_ledger *ledger = check->query->ledger;
	struct cl_demand demand = cl_quota_demand_of(
		check->query->job->request, cl_quota_node_at(ledger, quota_node)->resource);
	cl_id binding;

	if (!demand.per_task && !demand.per_node && !demand.once)
		return;
	cl_sum left = cl_quota_node_available(ledger, quota_node, CL_AS_HELD, &binding);
	if (left < CL_PLENTY)
		cl_cap_by_amount(check, demand, left,
		                 cl_quota_node_at(ledger, binding)->parent == CL_NONE
		                         ? CL_OVER_QUOTA
		                         : CL_OVER_BORROW,
		                 binding);
}

static int32_t
max_tasks_in_flavor(struct cl_quota_check check, cl_sym flavor)
{
	cl_ledger *ledger = check.query->ledger;
	cl_id tenant = cl_tenant_of(ledger, check.query->id);
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, tenant);

	if (!quota_nodes.count)
		return CL_ANY_TASKS;
	for (struct cl_peaks peaks = cl_tenant_peaks(ledger, tenant, check.query->window);
	     cl_next_peak(&peaks);) {
		CL_EACH (quota_node, quota_nodes)
			if (cl_quota_node_counts(cl_quota_node_at(ledger, *quota_node), flavor))
				check_quota_node(&check, *quota_node);
		if (check.max_tasks <= 0 && !check.why)
			cl_skip_peaks(&peaks);
	}
	return check.max_tasks;
}

/* In the job's own flavor if it has one, and otherwise in the roomiest. */
static int32_t
max_tasks_in_flavors(struct cl_quota_check check)
{
	cl_ledger *ledger = check.query->ledger;
	cl_id id = check.query->id;
	cl_flavors flavors = cl_flavors_of(ledger, id);
	cl_sym chosen = cl_charged_flavor(ledger, id);
	bool is_queued = check.query->job->state == CL_QUEUED;
	int32_t max_tasks = -1;

	if (is_queued && cl_lacks_flavor(ledger, id))
		return cl_refused(check.why, CL_NO_SUCH_FLAVOR, 0);
	/* What it has been admitted to stands, though that might not suit it today. */
	if (!flavors.count || (!is_queued && chosen && cl_possible_flavors(ledger, id).count))
		return max_tasks_in_flavor(check, chosen);
	CL_EACH (flavor, flavors)
		if (!chosen || flavor->name == chosen) {
			int32_t here = max_tasks_in_flavor(check, flavor->name);

			max_tasks = CL_MAX(max_tasks, here);
		}
	if (max_tasks < 0)
		cl_refuse(check.why, CL_NO_SUCH_FLAVOR, chosen, 1, 0);
	return CL_MAX(max_tasks, 0);
}

/* The tasks that its admission has paid for, and that it has not yet placed. */
static int32_t
granted(const struct cl_quota_check *check)
{
	const struct cl_job *job = check->query->job;
	int32_t tasks = cl_admitted_tasks(job);

	if (job->state != CL_ADMITTED)
		return 0;
	if (check->node != CL_NONE && !check->on_node &&
	    check->held.nodes >= cl_fewest_nodes(job, tasks))
		return 0;
	return (int32_t)CL_MAX(0, tasks - check->held.tasks);
}

int32_t
cl_quota_max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_quota_check check = cl_quota_check_open(query, CL_NONE, node, want, why);
	int32_t max_tasks = max_tasks_in_flavors(check), sure = granted(&check);

	max_tasks = CL_MAX(max_tasks, sure);
	if (why && max_tasks >= want)
		why->count = check.first_cause;
	return max_tasks;
}

static bool
applies(const struct cl_query *query)
{
	return (cl_has_quotas(query->ledger) &&
	        cl_quota_nodes_of(query->ledger, cl_tenant_of(query->ledger, query->id)).count) ||
	       (query->job->flavor && cl_flavors_of(query->ledger, query->id).count) ||
	       cl_lacks_flavor(query->ledger, query->id);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (cause->kind == CL_NO_SUCH_FLAVOR && !cause->subject)
		cl_text_lack_of_flavor(text, query->ledger, query->id);
	else
		cl_describe_shortfall(query, cause, text);
}

const struct cl_rule cl_quota_rule = {
	.name = "quota",
	.code = CL_QUOTA,
	.in_play = cl_any_quota_or_limit,
	.applies = applies,
	.max_tasks = cl_quota_max_tasks,
	.describe = describe,
};

bool
cl_any_quota_or_limit(const struct cl_query *query)
{
	return query->ledger->model->limits.count || cl_has_quotas(query->ledger) ||
	       cl_has_flavors(query->ledger);
}
