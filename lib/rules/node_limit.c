/* Limits and quotas where the node matters: those on some nodes only, and those that count nodes.
 */
#include "rules/allowance.h"

/* The job rules take a job to be on the fewest nodes, which is exact for one task. */
static bool
grows_with_nodes(const struct cl_job *job, size_t resource)
{
	return job->tasks > 1 && cl_demand_of(job->size, resource).per_node;
}

static bool
any_grows_with_nodes(const struct cl_job *job, cl_amounts amounts)
{
	CL_EACH (amount, amounts)
		if (grows_with_nodes(job, amount->resource))
			return true;
	return false;
}

static bool
bucket_needs_node(const struct cl_ask *ask, cl_id id)
{
	const struct cl_bucket *bucket = cl_bucket_at(ask->ledger, id);
	const struct cl_limit *limit = cl_limit_at(ask->ledger, bucket->limit);

	if (!cl_bucket_binds(ask->ledger, id, ask->id))
		return false;
	return !cl_bucket_confines(ask->ledger, bucket, ask->id) ||
	       cl_amount_or(limit->max, CL_NODES, CL_UNLIMITED) != CL_UNLIMITED ||
	       (limit->max_per_node.count && ask->job->tasks > 1) ||
	       any_grows_with_nodes(ask->job, limit->max) ||
	       any_grows_with_nodes(ask->job, limit->max_per_job) ||
	       any_grows_with_nodes(ask->job, limit->max_hours);
}

static bool
quota_needs_node(const struct cl_ask *ask)
{
	cl_ids pools;

	if (ask->job->tasks == 1 || !cl_has_quotas(ask->ledger))
		return false;
	pools = cl_pools_of(ask->ledger, cl_tenant_of(ask->ledger, ask->id));
	CL_EACH (pool, pools)
		if (grows_with_nodes(ask->job, cl_pool_at(ask->ledger, *pool)->resource))
			return true;
	return false;
}

static bool
applies(const struct cl_ask *ask)
{
	cl_ids buckets = cl_buckets_of(ask->ledger, ask->id);

	CL_EACH (bucket, buckets)
		if (bucket_needs_node(ask, *bucket))
			return true;
	return quota_needs_node(ask);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	cl_ids buckets = cl_buckets_of(ask->ledger, ask->id);
	bool keeps_quota = (ask->rules & CL_RULE_BIT(CL_RULE_QUOTA)) && quota_needs_node(ask);
	int32_t least = keeps_quota ? cl_quota_room(ask, node, want, why) : CL_ANY_ROOM;

	CL_EACH (id, buckets) {
		const struct cl_node_set *nodes = cl_bucket_at(ask->ledger, *id)->nodes;

		if ((!nodes || cl_bit(nodes->bits, node)) && bucket_needs_node(ask, *id)) {
			int32_t here = cl_bucket_room(ask, *id, node, want, why);

			least = CL_MIN(least, here);
		}
	}
	return least;
}

const struct cl_rule cl_node_limit_rule = {
	.name = "node_limit",
	.code = CL_LIMIT,
	.across_nodes = true,
	.in_play = cl_any_allowance,
	.applies = applies,
	.room = room,
	.describe = cl_describe_allowance,
};
