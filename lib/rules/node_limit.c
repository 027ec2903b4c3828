/* Limits and quotas where the node matters: those on some nodes only, and those counting nodes. */
#include "rules/quota_or_limit.h"

/* The job rules take a job to be on the fewest nodes, which is exact for one task. */
static bool
grows_with_nodes(const struct cl_job *job, size_t resource)
{
	return job->tasks > 1 && cl_demand_of(job->request, resource).per_node;
}

static bool
any_grows_with_nodes(const struct cl_job *job, cl_amounts amounts)
{
	return CL_ANY(amount, amounts, grows_with_nodes(job, amount->resource));
}

static bool
limit_usage_needs_node(const struct cl_query *query, cl_id id)
{
	const struct cl_limit_usage *limit_usage = cl_limit_usage_at(query->ledger, id);
	const struct cl_limit *limit = cl_limit_at(query->ledger, limit_usage->limit);

	if (!cl_limit_usage_binds(query->ledger, id, query->id))
		return false;
	return !cl_limit_usage_confines(query->ledger, limit_usage, query->id) ||
	       cl_amount_or(limit->max, CL_NODES, CL_UNLIMITED) != CL_UNLIMITED ||
	       (limit->max_per_node.count && query->job->tasks > 1) ||
	       any_grows_with_nodes(query->job, limit->max) ||
	       any_grows_with_nodes(query->job, limit->max_per_job) ||
	       any_grows_with_nodes(query->job, limit->max_hours);
}

static bool
quota_needs_node(const struct cl_query *query)
{
	if (query->job->tasks == 1 || !cl_has_quotas(query->ledger))
		return false;
	cl_ids quota_nodes =
		cl_quota_nodes_of(query->ledger, cl_tenant_of(query->ledger, query->id));
	return CL_ANY(quota_node, quota_nodes,
	              grows_with_nodes(query->job,
	                               cl_quota_node_at(query->ledger, *quota_node)->resource));
}

static bool
applies(const struct cl_query *query)
{
	cl_ids limit_usages = cl_limit_usages_of(query->ledger, query->id);

	return CL_ANY(limit_usage, limit_usages, limit_usage_needs_node(query, *limit_usage)) ||
	       quota_needs_node(query);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	cl_ids limit_usages = cl_limit_usages_of(query->ledger, query->id);
	bool keeps_quota = (query->rules & CL_RULE_BIT(CL_RULE_QUOTA)) && quota_needs_node(query);
	int32_t least = keeps_quota ? cl_quota_max_tasks(query, node, want, why) : CL_ANY_TASKS;

	CL_EACH (id, limit_usages) {
		const struct cl_node_set *nodes = cl_limit_usage_at(query->ledger, *id)->nodes;

		if ((!nodes || cl_bit(nodes->bits, node)) && limit_usage_needs_node(query, *id)) {
			int32_t here = cl_limit_max_tasks(query, *id, node, want, why);

			least = CL_MIN(least, here);
		}
	}
	return least;
}

const struct cl_rule cl_node_limit_rule = {
	.name = "node_limit",
	.code = CL_LIMIT,
	.across_nodes = true,
	.in_play = cl_any_quota_or_limit,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = cl_describe_shortfall,
};
