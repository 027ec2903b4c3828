/* Who uses more than their quota, now and once the evictions under way are over. */
#include "base/quantity.h"
#include "ledger/charges.h"

/* Whether a plan counts is known only later, as its allocations are taken before it is recorded. */
void
cl_settle_alloc(cl_ledger *ledger, struct cl_job_usage *job_usage, const struct cl_alloc *alloc,
                int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id id = cl_alloc_id(ledger, alloc);

	if (!alloc->planned) {
		if (!alloc->leaving)
			cl_charge_usage(ledger, job_usage, alloc, CL_AS_SETTLED, sign);
		return;
	}
	CL_EXTEND(accounts->settled_plans, (size_t)id + 1);
	if (sign > 0)
		CL_PUSH(accounts->unsettled_plans, id);
	else if (accounts->settled_plans.at[id])
		cl_charge_usage(ledger, job_usage, alloc, CL_AS_SETTLED, -1);
	accounts->settled_plans.at[id] = false;
}

static void
settle_plan(cl_ledger *ledger, cl_id id)
{
	const struct cl_alloc *alloc = cl_alloc_at(ledger, id);

	if (alloc->job == CL_NONE || !alloc->planned || ledger->accounts->settled_plans.at[id])
		return;
	const struct cl_plan *plan = cl_job_at(ledger, alloc->job)->extra->plan;
	struct cl_job_usage *job_usage = cl_job_usage_of(ledger, alloc->job, CL_NONE);
	if (!job_usage || job_usage->admission || (plan && !plan->victims.count))
		return;
	ledger->accounts->settled_plans.at[id] = true;
	cl_charge_usage(ledger, job_usage, alloc, CL_AS_SETTLED, 1);
}

void
cl_settle_quota_nodes(cl_ledger *ledger)
{
	struct cl_accounts *accounts = cl_current_accounts(ledger);

	if (!accounts->has_settled) {
		accounts->has_settled = true;
		CL_EACH (alloc, ledger->allocs) {
			struct cl_job_usage *job_usage =
				cl_job_usage_of(ledger, alloc->job, CL_NONE);

			if (job_usage)
				cl_settle_alloc(ledger, job_usage, alloc, 1);
		}
	}
	CL_EACH (id, accounts->unsettled_plans)
		settle_plan(ledger, *id);
	accounts->unsettled_plans.count = 0;
}

static cl_ids
quota_nodes_in(cl_ledger *ledger, cl_id tenant, enum cl_usage_view usage_view)
{
	if (usage_view == CL_AS_SETTLED)
		cl_settle_quota_nodes(ledger);
	return cl_quota_nodes_of(ledger, tenant);
}

/* A root has nobody to borrow from. */
static cl_sum
borrowed(const struct cl_quota_node *quota_node, enum cl_usage_view usage_view, cl_sum more)
{
	return quota_node->parent == CL_NONE
	               ? 0
	               : CL_MAX(0, quota_node->used[usage_view] + more - quota_node->total);
}

static cl_sum
charge_in(const struct cl_quota_node *quota_node, const struct cl_job *job, cl_sym flavor,
          int32_t tasks)
{
	if (!cl_quota_node_counts(quota_node, flavor))
		return 0;
	return cl_least_quota_charge(job, quota_node->resource, tasks);
}

bool
cl_tenant_borrows_for(cl_ledger *ledger, cl_id tenant, cl_id job, cl_sym flavor,
                      enum cl_usage_view usage_view)
{
	cl_ids quota_nodes = quota_nodes_in(ledger, tenant, usage_view);

	CL_EACH (id, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *id);

		if (borrowed(quota_node, usage_view, 0) &&
		    charge_in(quota_node, cl_job_at(ledger, job), flavor, 1))
			return true;
	}
	return false;
}

bool
cl_would_borrow(cl_ledger *ledger, cl_id job, cl_sym flavor, int32_t tasks,
                enum cl_usage_view usage_view)
{
	cl_ids quota_nodes = quota_nodes_in(ledger, cl_tenant_of(ledger, job), usage_view);

	CL_EACH (id, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *id);
		cl_sum charge = charge_in(quota_node, cl_job_at(ledger, job), flavor, tasks);

		if (charge && borrowed(quota_node, usage_view, charge))
			return true;
	}
	return false;
}

static cl_sum
lendable_by(cl_ledger *ledger, cl_id tenant, size_t resource)
{
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, cl_root_tenant(ledger, tenant));
	cl_sum flavored = 0, plain = 0;

	CL_EACH (id, quota_nodes) {
		cl_id lowest = CL_NONE;

		if (cl_quota_node_at(ledger, *id)->resource != resource)
			continue;
		for (cl_id at = tenant; lowest == CL_NONE; at = cl_tenant_at(ledger, at)->parent)
			lowest = cl_quota_node_like(ledger, at, *id);
		*(cl_quota_node_at(ledger, *id)->flavor ? &flavored : &plain) +=
			cl_quota_node_ceiling(ledger, lowest);
	}
	return CL_MIN(CL_MAX(flavored, plain), CL_UNLIMITED);
}

cl_sum
cl_lendable(cl_ledger *ledger, cl_id id)
{
	struct cl_quota_node *quota_node = &ledger->accounts->quota_nodes.at[id];

	if (!CL_CACHING || !quota_node->lendable)
		quota_node->lendable =
			lendable_by(ledger, cl_tenant_at(ledger, quota_node->tenant)->parent,
		                    quota_node->resource);
	return quota_node->lendable;
}

/* Flavor 0 counts the same jobs as the others, so the two are not added. */
cl_sum
cl_borrowed_of(const cl_ledger *ledger, cl_ids quota_nodes, size_t resource,
               enum cl_usage_view usage_view)
{
	cl_sum flavored = 0, plain = 0;

	CL_EACH (id, quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *id);

		if (quota_node->resource == resource)
			*(quota_node->flavor ? &flavored : &plain) +=
				borrowed(quota_node, usage_view, 0);
	}
	return CL_MAX(flavored, plain);
}

struct cl_share_value
cl_share_value(cl_ledger *ledger, cl_id tenant, enum cl_usage_view usage_view)
{
	struct cl_share_value top = { .lendable = 1, .weight = CL_UNIT, .resource = CL_NONE };
	cl_ids quota_nodes = quota_nodes_in(ledger, tenant, usage_view);

	CL_EACH (id, quota_nodes) {
		size_t resource = cl_quota_node_at(ledger, *id)->resource;
		struct cl_share_value value = { .weight = cl_tenant_at(ledger, tenant)->weight,
			                        .resource = (cl_id)resource };

		if (!borrowed(cl_quota_node_at(ledger, *id), usage_view, 0))
			continue;
		value.borrowed = cl_borrowed_of(ledger, quota_nodes, resource, usage_view);
		value.lendable = cl_lendable(ledger, *id);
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
