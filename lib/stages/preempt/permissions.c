/* Who may take from whom: by priority, to reclaim lent quota, or to even out shares. */
#include <math.h>

#include "base/quantity.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/usage.h"
#include "stages/preempt/policy.h"

cl_id
cl_ruling_tenant(const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->lifecycle->pod_set.name ? CL_NONE
	                                                       : cl_tenant_of(ledger, job);
}

bool
cl_has_policy(const cl_ledger *ledger, cl_id job)
{
	cl_id id = cl_ruling_tenant(ledger, job);
	const struct cl_tenant *tenant = id == CL_NONE ? NULL : cl_tenant_at(ledger, id);

	return tenant && (tenant->fair || tenant->reclaim != CL_PREEMPT_NEVER ||
	                  tenant->within == CL_PREEMPT_ANY);
}

void
cl_note_evictors(const cl_ledger *ledger, cl_id id, struct cl_map *evictors)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->state != CL_RUNNING)
		return;
	CL_EACH (eviction, job->extra->evictions) {
		cl_id by = cl_model_find(ledger->model, CL_KIND_JOB, eviction->by);

		if (by != CL_NONE && cl_tenant_of(ledger, by) == cl_tenant_of(ledger, id) &&
		    (job->lifecycle->pod_set.name ||
		     cl_job_at(ledger, by)->priority <= job->priority))
			cl_map_put(evictors, by);
	}
}

/*
 * Without this, two jobs under "any" would evict each other for ever. So would one that never
 * starts, because its victims stand ahead of it in the queue and take their room back.
 */
bool
cl_had_turn(const cl_ledger *ledger, cl_ids jobs, const struct cl_map *evictors)
{
	return CL_ANY(job, jobs,
	              cl_job_at(ledger, *job)->extra->evictions.count ||
	                      cl_map_get(evictors, *job));
}

static cl_id
parent_of(const struct cl_preemptor *preemptor, cl_id tenant)
{
	return cl_tenant_at(preemptor->ledger, tenant)->parent;
}

static bool
has_quota(const struct cl_preemptor *preemptor, cl_id tenant)
{
	return cl_quota_nodes_of(preemptor->ledger, tenant).count;
}

static void
charge(struct cl_preemptor *preemptor, cl_id job, int64_t tasks)
{
	const struct cl_request *request = cl_job_at(preemptor->ledger, job)->request;
	cl_amounts parts[] = { request->requests, cl_least_claimed(request->claims) };
	size_t resources = cl_resource_count();

	for (cl_id at = cl_tenant_of(preemptor->ledger, job); at != CL_NONE;
	     at = parent_of(preemptor, at))
		for (size_t i = 0; i < CL_COUNT(parts); i++)
			CL_EACH (amount, parts[i])
				preemptor->held.at[at * resources + amount->resource] +=
					(cl_sum)amount->value * tasks;
}

/* What each subtree will hold once victims are gone and preemptors, this one too, have started. */
static void
count_held(struct cl_preemptor *preemptor)
{
	cl_ledger *ledger = preemptor->ledger;
	const struct cl_usage *usage = cl_tenant_usage(ledger);
	size_t resources = cl_resource_count();

	preemptor->held.count = 0;
	CL_EXTEND(preemptor->held, ledger->model->tenants.count * resources);
	for (cl_id tenant = 0; tenant < ledger->model->tenants.count; tenant++)
		for (cl_id at = tenant; at != CL_NONE; at = parent_of(preemptor, at))
			for (size_t i = 0; i < CL_MIN(resources, usage->resources); i++)
				preemptor->held.at[at * resources + i] +=
					cl_usage_row(usage, tenant)[i] -
					cl_leaving_row(usage, tenant)[i];
	CL_EACH (job, preemptor->planners)
		charge(preemptor, *job, cl_held_tasks(ledger, *job, true));
	CL_EACH (job, preemptor->members)
		charge(preemptor, *job, cl_admitted_tasks(cl_job_at(ledger, *job)));
}

static bool
is_under(const struct cl_preemptor *preemptor, cl_id tenant, cl_id top)
{
	while (tenant != CL_NONE && tenant != top)
		tenant = parent_of(preemptor, tenant);
	return tenant == top;
}

/* Where there is no quota, a share is the largest fraction held of a resource of the cluster. */
static struct cl_share_value
dominant_share(struct cl_preemptor *preemptor, cl_id tenant)
{
	const cl_ledger *ledger = preemptor->ledger;
	size_t resources = cl_resource_count();
	struct cl_share_value share = { 0, 1, cl_tenant_at(ledger, tenant)->weight, CL_NONE };

	for (cl_id i = 0; i < CL_MIN(resources, ledger->columns.count); i++) {
		struct cl_share_value part = { preemptor->held.at[tenant * resources + i],
			                       ledger->columns.at[i].total, share.weight, i };

		if (i == CL_PODS || !part.lendable)
			continue;
		CL_EACH (lost, preemptor->evictions)
			if (is_under(preemptor, cl_tenant_of(ledger, lost->job), tenant))
				part.borrowed -=
					(cl_sum)lost->tasks *
					cl_task_amount(cl_job_at(ledger, lost->job)->request, i);
		if (part.borrowed > 0 && cl_ratio_compare(part.borrowed, part.lendable,
		                                          share.borrowed, share.lendable) > 0)
			share = part;
	}
	return share;
}

static struct cl_share_value
share_of(struct cl_preemptor *preemptor, cl_id tenant)
{
	if (has_quota(preemptor, tenant))
		return cl_share_value(preemptor->ledger, tenant, CL_AS_SETTLED);
	if (!preemptor->held.count)
		count_held(preemptor);
	return dominant_share(preemptor, tenant);
}

static bool
stays_within_quota(struct cl_preemptor *preemptor, cl_id tenant)
{
	CL_EACH (job, preemptor->members)
		if (cl_tenant_borrows_for(preemptor->ledger, tenant, *job, preemptor->flavor,
		                          CL_AS_SETTLED))
			return false;
	return has_quota(preemptor, tenant);
}

void
cl_permissions_open(struct cl_preemptor *preemptor)
{
	cl_ledger *ledger = preemptor->ledger;
	const struct cl_tenant *own =
		preemptor->tenant == CL_NONE ? NULL : cl_tenant_at(ledger, preemptor->tenant);
	bool within_quota = false;

	preemptor->round++;
	preemptor->lineage.count = preemptor->held.count = 0;
	preemptor->by_shares = own && (own->fair || own->reclaim != CL_PREEMPT_NEVER);
	CL_EXTEND(preemptor->permissions, ledger->model->tenants.count + 1);
	if (own && own->fair && !has_quota(preemptor, preemptor->tenant))
		count_held(preemptor);
	cl_mark mark = cl_trial(ledger);

	CL_EACH (job, preemptor->members)
		if (preemptor->by_shares)
			cl_admit(ledger, *job, preemptor->flavor);
	for (cl_id at = preemptor->tenant; at != CL_NONE; at = parent_of(preemptor, at)) {
		struct cl_ancestor ancestor = { .tenant = at };

		within_quota |= preemptor->by_shares && stays_within_quota(preemptor, at);
		ancestor.within_quota = within_quota;
		if (own && own->fair)
			ancestor.share = share_of(preemptor, at);
		CL_PUSH(preemptor->lineage, ancestor);
	}
	cl_rollback(ledger, mark);
}

static void
grant(const struct cl_preemptor *preemptor, struct cl_permission *permission,
      enum cl_preempt_policy policy)
{
	permission->granted = policy == CL_PREEMPT_ANY ||
	                      (policy != CL_PREEMPT_NEVER && preemptor->priority > INT64_MIN);
	if (permission->granted)
		permission->up_to = policy == CL_PREEMPT_ANY ? INT64_MAX : preemptor->priority - 1;
}

/* Sets side and level. Returns whether the two tenants have an ancestor in common. */
static bool
find_sides(const struct cl_preemptor *preemptor, cl_id tenant, struct cl_permission *permission)
{
	permission->side = CL_NONE;
	for (cl_id at = tenant; at != CL_NONE; at = parent_of(preemptor, at)) {
		for (size_t i = 0; i < preemptor->lineage.count; i++) {
			if (preemptor->lineage.at[i].tenant != at)
				continue;
			if (!i)
				permission->side = CL_NONE;
			permission->level = i ? i - 1 : 0;
			return true;
		}
		permission->side = at;
	}
	permission->level = preemptor->lineage.count - 1;
	return false;
}

static bool
has_guarantee(const struct cl_preemptor *preemptor, cl_id tenant, cl_id side)
{
	for (cl_id at = tenant; at != parent_of(preemptor, side); at = parent_of(preemptor, at))
		if (has_quota(preemptor, at))
			return true;
	return false;
}

/* Whether the tenant, and each ancestor up to side, is over its quota of something we need. */
static bool
is_borrower(struct cl_preemptor *preemptor, cl_id tenant, cl_id side)
{
	for (cl_id at = tenant; at != parent_of(preemptor, side); at = parent_of(preemptor, at)) {
		bool borrows = !has_quota(preemptor, at);

		for (size_t i = 0; !borrows && i < preemptor->members.count; i++)
			borrows = cl_tenant_borrows_for(preemptor->ledger, at,
			                                preemptor->members.at[i], preemptor->flavor,
			                                CL_AS_SETTLED);
		if (!borrows)
			return false;
	}
	return true;
}

static bool
exceeds_ours(const struct cl_preemptor *preemptor, const struct cl_permission *permission,
             struct cl_share_value share)
{
	return cl_share_value_compare(share, preemptor->lineage.at[permission->level].share) > 0;
}

/* Between tenants that share quota, or that want fairness, priority alone gives no
 * permission. */
static void
grant_between_peers(struct cl_preemptor *preemptor, cl_id tenant, struct cl_permission *permission)
{
	const struct cl_tenant *own = cl_tenant_at(preemptor->ledger, preemptor->tenant);
	bool guaranteed = has_guarantee(preemptor, tenant, permission->side);

	if (!preemptor->by_shares || cl_tenant_at(preemptor->ledger, tenant)->unreclaimable ||
	    !is_borrower(preemptor, tenant, permission->side))
		return;
	struct cl_share_value share =
		own->fair ? share_of(preemptor, permission->side) : (struct cl_share_value){ 0 };

	permission->tenant_rank =
		-1 - (own->fair ? CL_MIN(cl_share_value_shown(share), INT32_MAX) : 0);
	if (guaranteed && own->reclaim != CL_PREEMPT_NEVER &&
	    preemptor->lineage.at[permission->level].within_quota) {
		permission->reason = CL_BY_RECLAIM;
		grant(preemptor, permission, own->reclaim);
	} else if (own->fair && exceeds_ours(preemptor, permission, share)) {
		struct cl_share_value ours = preemptor->lineage.at[permission->level].share;

		permission->reason = CL_BY_FAIRNESS;
		if (ours.weight && (permission->side == tenant || !guaranteed))
			permission->due = (double)ours.borrowed / (double)ours.lendable *
			                  (double)share.weight / (double)ours.weight;
		grant(preemptor, permission,
		      own->reclaim == CL_PREEMPT_LOWER ? CL_PREEMPT_LOWER : CL_PREEMPT_ANY);
	}
}

static bool
are_peers(struct cl_preemptor *preemptor, cl_id tenant, struct cl_permission *permission)
{
	if (tenant == CL_NONE || preemptor->tenant == CL_NONE)
		return false;
	bool related = find_sides(preemptor, tenant, permission);

	if (permission->side == CL_NONE)
		return false;
	if (has_guarantee(preemptor, tenant, permission->side))
		return related;
	return (cl_tenant_at(preemptor->ledger, preemptor->tenant)->fair ||
	        cl_tenant_at(preemptor->ledger, tenant)->fair) &&
	       !has_quota(preemptor, preemptor->lineage.at[permission->level].tenant);
}

const struct cl_permission *
cl_find_permission(struct cl_preemptor *preemptor, cl_id tenant)
{
	struct cl_permission *permission = &preemptor->permissions.at[(cl_id)(tenant + 1)];
	enum cl_preempt_policy within =
		preemptor->tenant == CL_NONE
			? CL_PREEMPT_LOWER
			: cl_tenant_at(preemptor->ledger, preemptor->tenant)->within;

	*permission = (struct cl_permission){ .round = preemptor->round };
	if (are_peers(preemptor, tenant, permission)) {
		grant_between_peers(preemptor, tenant, permission);
		return permission;
	}
	if (tenant != preemptor->tenant && preemptor->tenant != CL_NONE &&
	    cl_tenant_at(preemptor->ledger, preemptor->tenant)->confined)
		return permission;
	if (within == CL_PREEMPT_ANY && (tenant != preemptor->tenant || preemptor->had_turn))
		within = CL_PREEMPT_LOWER;
	grant(preemptor, permission, within);
	return permission;
}

bool
cl_has_excess(struct cl_preemptor *preemptor, cl_id job)
{
	cl_id tenant = cl_tenant_of(preemptor->ledger, job);
	const struct cl_permission *permission = cl_permission_over(preemptor, tenant);

	if (permission->reason == CL_BY_PRIORITY)
		return true;
	return is_borrower(preemptor, tenant, permission->side) &&
	       (permission->reason == CL_BY_RECLAIM ||
	        exceeds_ours(preemptor, permission, share_of(preemptor, permission->side)));
}

/* The lesser of a part and the one in another resource, since excess in any one is enough. */
static double
lesser_part(double part, cl_sum charge, cl_sum held, double due)
{
	/* A tenant with nothing due must still borrow something. */
	double excess = (double)held * (1 + 1e-12) - due + (due > 0 ? 0.5 : -0.5);

	return excess > 0 ? CL_MIN(part, (double)charge / excess) : part;
}

static double
part_of_dominant(struct cl_preemptor *preemptor, const struct cl_permission *permission, cl_id job)
{
	const cl_ledger *ledger = preemptor->ledger;
	size_t resources = cl_resource_count();
	double part = HUGE_VAL;

	for (size_t i = 0; i < CL_MIN(resources, ledger->columns.count); i++)
		if (i != CL_PODS && ledger->columns.at[i].total)
			part = lesser_part(part, cl_task_amount(cl_job_at(ledger, job)->request, i),
			                   preemptor->held.at[permission->side * resources + i],
			                   permission->due * (double)ledger->columns.at[i].total);
	return part;
}

double
cl_part_of_excess(struct cl_preemptor *preemptor, cl_id id)
{
	cl_ledger *ledger = preemptor->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id tenant = cl_tenant_of(ledger, id);
	const struct cl_permission *permission = cl_permission_over(preemptor, tenant);
	double part = HUGE_VAL;

	/* A gang is judged by one of its members. */
	if (permission->reason == CL_BY_PRIORITY || job->gang != CL_NONE)
		return 0;
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, tenant);

	if (!quota_nodes.count)
		part = permission->due > 0 ? part_of_dominant(preemptor, permission, id) : 0;
	CL_EACH (each, quota_nodes) {
		const struct cl_quota_node *quota = cl_quota_node_at(ledger, *each);
		cl_sum borrowed = quota->used[CL_AS_SETTLED] - quota->total;

		if (borrowed <= 0)
			continue;
		/* With several flavors, it may lose all that it borrows in one and keep its share.
		 */
		if (quota->flavor && (!cl_quota_node_counts(quota, cl_charged_flavor(ledger, id)) ||
		                      borrowed != cl_borrowed_of(ledger, quota_nodes,
		                                                 quota->resource, CL_AS_SETTLED)))
			return 0;
		part = lesser_part(part, cl_quota_demand_of(job->request, quota->resource).per_task,
		                   borrowed,
		                   permission->due * (double)(cl_qty)cl_lendable(ledger, *each));
	}
	return part == HUGE_VAL ? -1 : part;
}

static bool
keeps_guarantee(struct cl_preemptor *preemptor, cl_id job)
{
	cl_ledger *ledger = preemptor->ledger;
	cl_id tenant = cl_tenant_of(ledger, job);
	cl_ids quota_nodes = cl_quota_nodes_of(ledger, tenant);

	CL_EACH (id, quota_nodes) {
		const struct cl_quota_node *quota = cl_quota_node_at(ledger, *id);

		if (!quota->flavor && quota->used[CL_AS_SETTLED] <
		                              cl_amount_or(cl_tenant_at(ledger, tenant)->guarantee,
		                                           quota->resource, 0))
			return false;
	}
	return true;
}

bool
cl_is_left_enough(struct cl_preemptor *preemptor, cl_id job)
{
	const struct cl_permission *permission =
		cl_permission_over(preemptor, cl_tenant_of(preemptor->ledger, job));

	if (permission->reason == CL_BY_RECLAIM)
		return keeps_guarantee(preemptor, job);
	return permission->reason != CL_BY_FAIRNESS ||
	       cl_share_value_compare(preemptor->lineage.at[permission->level].share,
	                              share_of(preemptor, permission->side)) <= 0;
}
