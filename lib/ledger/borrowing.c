/* Who uses more than their quota, now and once the evictions under way are over. */
#include "base/quantity.h"
#include "ledger/tabs.h"

/* Whether a plan counts is known only later, since its holds are taken before it is recorded. */
void
cl_settle_hold(cl_ledger *ledger, struct cl_line *line, const struct cl_hold *hold, int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id id = cl_hold_id(ledger, hold);

	if (!hold->planned) {
		if (!hold->leaving)
			cl_line_charge(ledger, line, hold, CL_AS_SETTLED, sign);
		return;
	}
	CL_EXTEND(accounts->settled_plans, (size_t)id + 1);
	if (sign > 0)
		CL_PUSH(accounts->unsettled_plans, id);
	else if (accounts->settled_plans.at[id])
		cl_line_charge(ledger, line, hold, CL_AS_SETTLED, -1);
	accounts->settled_plans.at[id] = false;
}

static void
settle_plan(cl_ledger *ledger, cl_id id)
{
	const struct cl_hold *hold = cl_hold_at(ledger, id);
	const struct cl_plan *plan;
	struct cl_line *line;

	if (hold->job == CL_NONE || !hold->planned || ledger->accounts->settled_plans.at[id])
		return;
	plan = cl_job_at(ledger, hold->job)->rare->plan;
	line = cl_line_of(ledger, hold->job, CL_NONE);
	if (!line || line->admission || (plan && !plan->victims.count))
		return;
	ledger->accounts->settled_plans.at[id] = true;
	cl_line_charge(ledger, line, hold, CL_AS_SETTLED, 1);
}

/* Makes used[CL_AS_SETTLED] current, until the next change. */
static void
settle_pools(cl_ledger *ledger)
{
	struct cl_accounts *accounts = cl_current_accounts(ledger);

	if (!accounts->has_settled) {
		accounts->has_settled = true;
		CL_EACH (hold, ledger->holds) {
			struct cl_line *line = cl_line_of(ledger, hold->job, CL_NONE);

			if (line)
				cl_settle_hold(ledger, line, hold, 1);
		}
	}
	CL_EACH (id, accounts->unsettled_plans)
		settle_plan(ledger, *id);
	accounts->unsettled_plans.count = 0;
}

static cl_ids
pools_in(cl_ledger *ledger, cl_id tenant, enum cl_outlook outlook)
{
	if (outlook == CL_AS_SETTLED)
		settle_pools(ledger);
	return cl_pools_of(ledger, tenant);
}

/* A root has nobody to borrow from. */
static cl_sum
borrowed(const struct cl_pool *pool, enum cl_outlook outlook, cl_sum more)
{
	return pool->parent == CL_NONE ? 0 : CL_MAX(0, pool->used[outlook] + more - pool->total);
}

static cl_sum
charge_in(const struct cl_pool *pool, const struct cl_job *job, cl_sym flavor, int32_t tasks)
{
	if (pool->flavor && pool->flavor != flavor)
		return 0;
	return cl_least_charge(job, pool->resource, tasks);
}

bool
cl_tenant_borrows_for(cl_ledger *ledger, cl_id tenant, cl_id job, cl_sym flavor,
                      enum cl_outlook outlook)
{
	cl_ids pools = pools_in(ledger, tenant, outlook);

	CL_EACH (id, pools) {
		const struct cl_pool *pool = cl_pool_at(ledger, *id);

		if (borrowed(pool, outlook, 0) &&
		    charge_in(pool, cl_job_at(ledger, job), flavor, 1))
			return true;
	}
	return false;
}

bool
cl_would_borrow(cl_ledger *ledger, cl_id job, cl_sym flavor, int32_t tasks, enum cl_outlook outlook)
{
	cl_ids pools = pools_in(ledger, cl_tenant_of(ledger, job), outlook);

	CL_EACH (id, pools) {
		const struct cl_pool *pool = cl_pool_at(ledger, *id);
		cl_sum charge = charge_in(pool, cl_job_at(ledger, job), flavor, tasks);

		if (charge && borrowed(pool, outlook, charge))
			return true;
	}
	return false;
}

/* What the parent could make available of a resource, over all its flavors. */
static cl_sum
lendable(cl_ledger *ledger, cl_id parent, size_t resource)
{
	cl_ids pools = cl_pools_of(ledger, parent);
	cl_sum flavored = 0, plain = 0;

	CL_EACH (id, pools)
		if (cl_pool_at(ledger, *id)->resource == resource)
			*(cl_pool_at(ledger, *id)->flavor ? &flavored : &plain) +=
				cl_pool_reach(ledger, *id);
	return CL_MIN(CL_MAX(flavored, plain), CL_UNLIMITED);
}

/* Flavor 0 counts the same jobs as the others, so the two are not added. */
static cl_sum
borrowed_of(const cl_ledger *ledger, cl_ids pools, size_t resource, enum cl_outlook outlook)
{
	cl_sum flavored = 0, plain = 0;

	CL_EACH (id, pools) {
		const struct cl_pool *pool = cl_pool_at(ledger, *id);

		if (pool->resource == resource)
			*(pool->flavor ? &flavored : &plain) += borrowed(pool, outlook, 0);
	}
	return CL_MAX(flavored, plain);
}

struct cl_share_value
cl_share_value(cl_ledger *ledger, cl_id tenant, enum cl_outlook outlook)
{
	struct cl_share_value top = { .lendable = 1, .weight = CL_UNIT, .resource = CL_NONE };
	cl_ids pools = pools_in(ledger, tenant, outlook);

	CL_EACH (id, pools) {
		size_t resource = cl_pool_at(ledger, *id)->resource;
		struct cl_share_value value = { .weight = cl_tenant_at(ledger, tenant)->weight,
			                        .resource = (cl_id)resource };

		if (!borrowed(cl_pool_at(ledger, *id), outlook, 0))
			continue;
		value.borrowed = borrowed_of(ledger, pools, resource, outlook);
		value.lendable = lendable(ledger, cl_tenant_at(ledger, tenant)->parent, resource);
		if (value.lendable && cl_ratio_compare(value.borrowed, value.lendable, top.borrowed,
		                                       top.lendable) > 0)
			top = value;
	}
	return top;
}

int
cl_share_value_compare(struct cl_share_value a, struct cl_share_value b)
{
	if (!a.weight && !b.weight)
		a.weight = b.weight = 1;
	return cl_ratio_compare(a.borrowed, a.lendable * a.weight, b.borrowed,
	                        b.lendable * b.weight);
}

int64_t
cl_share_value_shown(struct cl_share_value value)
{
	cl_sum whole = value.lendable * value.weight, shown;

	if (!whole)
		return INT64_MAX;
	shown = (CL_MIN(value.borrowed, CL_PLENTY) * 1000 * CL_UNIT + whole - 1) / whole;
	return (int64_t)CL_MIN(shown, INT64_MAX);
}
