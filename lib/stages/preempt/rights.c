/* Who may take from whom: by priority, to reclaim lent quota, or to even out shares. */
#include "base/quantity.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/usage.h"
#include "stages/preempt/bid.h"

bool
cl_has_policy(const cl_ledger *ledger, cl_id job)
{
	cl_id id = cl_tenant_of(ledger, job);
	const struct cl_tenant *tenant = id == CL_NONE ? NULL : cl_tenant_at(ledger, id);

	return tenant && (tenant->fair || tenant->reclaim != CL_PREEMPT_NEVER ||
	                  tenant->within == CL_PREEMPT_ANY);
}

static cl_id
parent_of(const struct cl_bid *bid, cl_id tenant)
{
	return cl_tenant_at(bid->ledger, tenant)->parent;
}

static bool
has_quota(const struct cl_bid *bid, cl_id tenant)
{
	return cl_pools_of(bid->ledger, tenant).count;
}

static void
charge(struct cl_bid *bid, cl_id job, int64_t tasks)
{
	size_t resources = cl_resource_count();

	for (cl_id at = cl_tenant_of(bid->ledger, job); at != CL_NONE; at = parent_of(bid, at))
		CL_EACH (request, cl_job_at(bid->ledger, job)->size->requests)
			bid->held.at[at * resources + request->resource] +=
				(cl_sum)request->value * tasks;
}

/* What each subtree will hold once victims are gone and preemptors, this one too, have started. */
static void
count_held(struct cl_bid *bid)
{
	cl_ledger *ledger = bid->ledger;
	const struct cl_usage *usage = cl_tenant_usage(ledger);
	size_t resources = cl_resource_count();
	cl_ids leaving = cl_leaving_jobs(ledger);

	bid->held.count = 0;
	CL_EXTEND(bid->held, ledger->model->tenants.count * resources);
	for (cl_id tenant = 0; tenant < ledger->model->tenants.count; tenant++)
		for (cl_id at = tenant; at != CL_NONE; at = parent_of(bid, at))
			for (size_t i = 0; i < CL_MIN(resources, usage->resources); i++)
				bid->held.at[at * resources + i] += cl_usage_row(usage, tenant)[i];
	CL_EACH (job, leaving)
		CL_EACH_JOB_HOLD (hold, ledger, *job)
			if (hold->leaving)
				charge(bid, *job, -hold->tasks);
	CL_EACH (job, bid->planners)
		charge(bid, *job, cl_held_tasks(ledger, *job, true));
	CL_EACH (job, bid->members)
		charge(bid, *job, cl_admitted_tasks(cl_job_at(ledger, *job)));
}

static bool
is_under(const struct cl_bid *bid, cl_id tenant, cl_id top)
{
	while (tenant != CL_NONE && tenant != top)
		tenant = parent_of(bid, tenant);
	return tenant == top;
}

/* Where there is no quota, a share is the largest fraction held of a resource of the cluster. */
static struct cl_share_value
dominant_share(struct cl_bid *bid, cl_id tenant)
{
	const cl_ledger *ledger = bid->ledger;
	size_t resources = cl_resource_count();
	struct cl_share_value share = { 0, 1, cl_tenant_at(ledger, tenant)->weight, CL_NONE };

	for (cl_id i = 0; i < CL_MIN(resources, ledger->columns.count); i++) {
		struct cl_share_value part = { bid->held.at[tenant * resources + i],
			                       ledger->columns.at[i].total, share.weight, i };

		if (i == CL_PODS || !part.lendable)
			continue;
		CL_EACH (lost, bid->casualties)
			if (is_under(bid, cl_tenant_of(ledger, lost->job), tenant))
				part.borrowed -=
					(cl_sum)lost->tasks *
					cl_amount_or(cl_job_at(ledger, lost->job)->size->requests,
				                     i, 0);
		if (part.borrowed > 0 && cl_ratio_compare(part.borrowed, part.lendable,
		                                          share.borrowed, share.lendable) > 0)
			share = part;
	}
	return share;
}

static struct cl_share_value
share_of(struct cl_bid *bid, cl_id tenant)
{
	if (has_quota(bid, tenant))
		return cl_share_value(bid->ledger, tenant, CL_AS_SETTLED);
	if (!bid->held.count)
		count_held(bid);
	return dominant_share(bid, tenant);
}

static bool
stays_within_quota(struct cl_bid *bid, cl_id tenant)
{
	CL_EACH (job, bid->members)
		if (cl_tenant_borrows_for(bid->ledger, tenant, *job, bid->flavor, CL_AS_SETTLED))
			return false;
	return has_quota(bid, tenant);
}

void
cl_rights_open(struct cl_bid *bid)
{
	cl_ledger *ledger = bid->ledger;
	const struct cl_tenant *own =
		bid->tenant == CL_NONE ? NULL : cl_tenant_at(ledger, bid->tenant);
	bool within_quota = false;

	bid->turn++;
	bid->lineage.count = bid->held.count = 0;
	bid->by_shares = own && (own->fair || own->reclaim != CL_PREEMPT_NEVER);
	CL_EXTEND(bid->rights, ledger->model->tenants.count + 1);
	if (own && own->fair && !has_quota(bid, bid->tenant))
		count_held(bid);
	cl_mark mark = cl_trial(ledger);

	CL_EACH (job, bid->members)
		if (bid->by_shares)
			cl_admit(ledger, *job, bid->flavor);
	for (cl_id at = bid->tenant; at != CL_NONE; at = parent_of(bid, at)) {
		struct cl_ancestor ancestor = { .tenant = at };

		within_quota |= bid->by_shares && stays_within_quota(bid, at);
		ancestor.within_quota = within_quota;
		if (own && own->fair)
			ancestor.share = share_of(bid, at);
		CL_PUSH(bid->lineage, ancestor);
	}
	cl_rollback(ledger, mark);
}

static void
grant(const struct cl_bid *bid, struct cl_right *right, enum cl_preempt_policy policy)
{
	right->granted = policy == CL_PREEMPT_ANY ||
	                 (policy == CL_PREEMPT_LOWER && bid->priority > INT64_MIN);
	if (right->granted)
		right->up_to = policy == CL_PREEMPT_ANY ? INT64_MAX : bid->priority - 1;
}

/* Sets side and level. Returns whether the two tenants have an ancestor in common. */
static bool
find_sides(const struct cl_bid *bid, cl_id tenant, struct cl_right *right)
{
	right->side = CL_NONE;
	for (cl_id at = tenant; at != CL_NONE; at = parent_of(bid, at)) {
		for (size_t i = 0; i < bid->lineage.count; i++) {
			if (bid->lineage.at[i].tenant != at)
				continue;
			if (!i)
				right->side = CL_NONE;
			right->level = i ? i - 1 : 0;
			return true;
		}
		right->side = at;
	}
	right->level = bid->lineage.count - 1;
	return false;
}

static bool
has_guarantee(const struct cl_bid *bid, cl_id tenant, cl_id side)
{
	for (cl_id at = tenant; at != parent_of(bid, side); at = parent_of(bid, at))
		if (has_quota(bid, at))
			return true;
	return false;
}

/* Whether the tenant, and each ancestor up to side, is over its quota of something we need. */
static bool
is_borrower(struct cl_bid *bid, cl_id tenant, cl_id side)
{
	for (cl_id at = tenant; at != parent_of(bid, side); at = parent_of(bid, at)) {
		bool borrows = !has_quota(bid, at);

		for (size_t i = 0; !borrows && i < bid->members.count; i++)
			borrows = cl_tenant_borrows_for(bid->ledger, at, bid->members.at[i],
			                                bid->flavor, CL_AS_SETTLED);
		if (!borrows)
			return false;
	}
	return true;
}

static bool
is_richer(struct cl_bid *bid, const struct cl_right *right)
{
	return cl_share_value_compare(share_of(bid, right->side),
	                              bid->lineage.at[right->level].share) > 0;
}

/* Between tenants that share a pool, or that want fairness, priority alone gives no right. */
static void
grant_between_peers(struct cl_bid *bid, cl_id tenant, struct cl_right *right)
{
	const struct cl_tenant *own = cl_tenant_at(bid->ledger, bid->tenant);
	bool guaranteed = has_guarantee(bid, tenant, right->side);

	if (!bid->by_shares || !is_borrower(bid, tenant, right->side))
		return;
	right->standing = -1;
	if (own->fair)
		right->standing =
			-1 - CL_MIN(cl_share_value_shown(share_of(bid, right->side)), INT32_MAX);
	if (guaranteed && own->reclaim != CL_PREEMPT_NEVER &&
	    bid->lineage.at[right->level].within_quota) {
		right->ground = CL_BY_RECLAIM;
		grant(bid, right, own->reclaim);
	} else if (own->fair && is_richer(bid, right)) {
		right->ground = CL_BY_FAIRNESS;
		grant(bid, right,
		      own->reclaim == CL_PREEMPT_LOWER ? CL_PREEMPT_LOWER : CL_PREEMPT_ANY);
	}
}

static bool
are_peers(struct cl_bid *bid, cl_id tenant, struct cl_right *right)
{
	if (tenant == CL_NONE || bid->tenant == CL_NONE)
		return false;
	bool related = find_sides(bid, tenant, right);

	if (right->side == CL_NONE)
		return false;
	if (has_guarantee(bid, tenant, right->side))
		return related;
	return (cl_tenant_at(bid->ledger, bid->tenant)->fair ||
	        cl_tenant_at(bid->ledger, tenant)->fair) &&
	       !has_quota(bid, bid->lineage.at[right->level].tenant);
}

const struct cl_right *
cl_find_right(struct cl_bid *bid, cl_id tenant)
{
	struct cl_right *right = &bid->rights.at[(cl_id)(tenant + 1)];
	enum cl_preempt_policy within = bid->tenant == CL_NONE
	                                        ? CL_PREEMPT_LOWER
	                                        : cl_tenant_at(bid->ledger, bid->tenant)->within;

	*right = (struct cl_right){ .turn = bid->turn };
	if (are_peers(bid, tenant, right)) {
		grant_between_peers(bid, tenant, right);
		return right;
	}
	/* A victim does not strike back, or two jobs under "any" would evict each other for ever.
	 */
	if (within == CL_PREEMPT_ANY && (tenant != bid->tenant || bid->was_evicted))
		within = CL_PREEMPT_LOWER;
	grant(bid, right, within);
	return right;
}

bool
cl_has_excess(struct cl_bid *bid, cl_id job)
{
	cl_id tenant = cl_tenant_of(bid->ledger, job);
	const struct cl_right *right = cl_right_over(bid, tenant);

	if (right->ground == CL_BY_PRIORITY)
		return true;
	return is_borrower(bid, tenant, right->side) &&
	       (right->ground == CL_BY_RECLAIM || is_richer(bid, right));
}

bool
cl_is_left_enough(struct cl_bid *bid, cl_id job)
{
	const struct cl_right *right = cl_right_over(bid, cl_tenant_of(bid->ledger, job));

	return right->ground != CL_BY_FAIRNESS ||
	       cl_share_value_compare(bid->lineage.at[right->level].share,
	                              share_of(bid, right->side)) <= 0;
}
