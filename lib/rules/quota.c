/* A tenant uses no more than its quota and what it can borrow. */
#include "ledger/peaks.h"
#include "rules/allowance.h"

static void
claim_pool(struct cl_claim *claim, cl_id pool)
{
	const cl_ledger *ledger = claim->ask->ledger;
	struct cl_demand demand =
		cl_demand_of(claim->ask->job->size, cl_pool_at(ledger, pool)->resource);
	cl_id binding;
	cl_sum left;

	if (!demand.per_task && !demand.per_node && !demand.once)
		return;
	left = cl_pool_available(ledger, pool, CL_AS_HELD, &binding);
	if (left < CL_PLENTY)
		cl_claim_spend(claim, demand, left,
		               cl_pool_at(ledger, binding)->parent == CL_NONE ? CL_OVER_QUOTA
		                                                              : CL_OVER_BORROW,
		               binding);
}

static int32_t
room_in_flavor(struct cl_claim claim, cl_sym flavor)
{
	cl_ledger *ledger = claim.ask->ledger;
	cl_id tenant = cl_tenant_of(ledger, claim.ask->id);
	cl_ids pools = cl_pools_of(ledger, tenant);

	if (!pools.count)
		return CL_ANY_ROOM;
	for (struct cl_peaks peaks = cl_tenant_peaks(ledger, tenant, claim.ask->window);
	     cl_next_peak(&peaks);)
		CL_EACH (pool, pools)
			if (!cl_pool_at(ledger, *pool)->flavor ||
			    cl_pool_at(ledger, *pool)->flavor == flavor)
				claim_pool(&claim, *pool);
	return claim.room;
}

/* In the job's own flavor if it has one, and otherwise in the roomiest. */
static int32_t
room_in_flavors(struct cl_claim claim)
{
	cl_flavors flavors = cl_flavors_of(claim.ask->ledger, claim.ask->id);
	cl_sym chosen = cl_charged_flavor(claim.ask->ledger, claim.ask->id);
	int32_t room = -1;

	if (!flavors.count)
		return room_in_flavor(claim, chosen);
	CL_EACH (flavor, flavors)
		if (!chosen || flavor->name == chosen) {
			int32_t here = room_in_flavor(claim, flavor->name);

			room = CL_MAX(room, here);
		}
	if (room < 0)
		cl_refuse(claim.why, CL_NO_SUCH_FLAVOR, chosen, 1, 0);
	return CL_MAX(room, 0);
}

/* The tasks that its admission has paid for, and that it has not yet placed. */
static int32_t
granted(const struct cl_claim *claim)
{
	const struct cl_job *job = claim->ask->job;
	int32_t tasks = cl_admitted_tasks(job);

	if (job->state != CL_ADMITTED)
		return 0;
	if (claim->node != CL_NONE && !claim->on_node &&
	    claim->held.nodes >= cl_fewest_nodes(job, tasks))
		return 0;
	return (int32_t)CL_MAX(0, tasks - claim->held.tasks);
}

int32_t
cl_quota_room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_claim claim = cl_claim_open(ask, CL_NONE, node, want, why);
	int32_t room = room_in_flavors(claim), sure = granted(&claim);

	room = CL_MAX(room, sure);
	if (why && room >= want)
		why->count = claim.first_cause;
	return room;
}

static bool
applies(const struct cl_ask *ask)
{
	return (cl_has_quotas(ask->ledger) &&
	        cl_pools_of(ask->ledger, cl_tenant_of(ask->ledger, ask->id)).count) ||
	       (ask->job->flavor && cl_flavors_of(ask->ledger, ask->id).count);
}

const struct cl_rule cl_quota_rule = {
	.name = "quota",
	.code = CL_QUOTA,
	.in_play = cl_any_allowance,
	.applies = applies,
	.room = cl_quota_room,
	.describe = cl_describe_allowance,
};

bool
cl_any_allowance(const struct cl_ask *ask)
{
	return ask->ledger->model->limits.count || cl_has_quotas(ask->ledger) ||
	       cl_has_flavors(ask->ledger);
}
