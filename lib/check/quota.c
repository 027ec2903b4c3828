/*
 * The tenant tree. A tenant has a pool for each flavor and resource that it or a descendant lists.
 * A pool's total is its own quota and what its children lend; use above what a pool keeps for
 * itself is charged to its parent's.
 */
#include "check/sweep.h"

#define PLENTY ((cl_sum)1 << 100)

struct pool {
	cl_id tenant, parent; /* parent is a pool */
	cl_sym flavor;
	size_t resource;
	size_t children; /* whose loans are not yet in total */
	cl_sum total, kept, used;
};

struct quotas {
	const struct cl_model *model;
	struct cl_map kinds;   /* a number for each flavor and resource */
	struct cl_map numbers; /* a pool's, plus 1, by tenant and kind */
	CL_VEC(struct pool) pools;
	cl_id tenant; /* the one being charged or judged, and in which flavor */
	cl_sym flavor;
	struct cl_sweep *sweep;
	const struct cl_stay *stay;
};

static const struct cl_flavor *
flavor_named(const struct cl_tenant *tenant, cl_sym name)
{
	CL_EACH (flavor, tenant->flavors)
		if (flavor->name == name)
			return flavor;
	return NULL;
}

/* The pool's entry in one of its tenant's maps, or CL_UNSET. */
static cl_qty
allowance_of(const struct cl_allowance *allowance, size_t resource)
{
	bool counted = resource == CL_PODS || resource == CL_NODES;

	return cl_amount_or(allowance->listed, resource, counted ? CL_UNSET : allowance->rest);
}

/* NULL if the tenant does not list the pool's flavor. */
static const struct cl_quota *
terms_of(const struct quotas *quotas, const struct pool *pool)
{
	const struct cl_tenant *tenant =
		cl_model_record(quotas->model, CL_KIND_TENANT, pool->tenant);
	const struct cl_flavor *flavor = pool->flavor ? flavor_named(tenant, pool->flavor) : NULL;

	return flavor ? &flavor->quota : pool->flavor ? NULL : &tenant->quota;
}

static uint64_t *
slot_of(struct quotas *quotas, cl_id tenant, cl_sym flavor, size_t resource)
{
	cl_id kind = cl_number_key(&quotas->kinds, cl_pair(flavor, (uint32_t)resource));

	return cl_map_put(&quotas->numbers, cl_pair(tenant, kind));
}

/* Gives the tenant and its ancestors a pool, and adds the tenant's own quota. */
static void
add_pools(struct quotas *quotas, cl_id tenant, cl_sym flavor, size_t resource, cl_qty own)
{
	cl_id child = CL_NONE;

	for (bool known = false; tenant != CL_NONE && !known;
	     tenant = quotas->model->tenants.at[tenant].parent) {
		uint64_t *slot = slot_of(quotas, tenant, flavor, resource);
		cl_id id = (cl_id)(*slot ? *slot - 1 : quotas->pools.count);

		known = *slot != 0;
		if (!known)
			CL_PUSH(quotas->pools, (struct pool){ .tenant = tenant,
			                                      .parent = CL_NONE,
			                                      .flavor = flavor,
			                                      .resource = resource });
		*slot = (uint64_t)id + 1;
		if (child == CL_NONE) {
			quotas->pools.at[id].total = own == CL_UNLIMITED ? PLENTY : own;
		} else {
			quotas->pools.at[child].parent = id;
			quotas->pools.at[id].children++;
		}
		child = id;
	}
}

static void
add_quota(struct quotas *quotas, cl_id tenant, cl_sym flavor, const struct cl_allowance *quota)
{
	if (quota->rest == CL_UNSET) {
		CL_EACH (amount, quota->listed)
			add_pools(quotas, tenant, flavor, amount->resource, amount->value);
		return;
	}
	for (size_t resource = 0; resource < cl_resource_count(); resource++)
		if (allowance_of(quota, resource) != CL_UNSET)
			add_pools(quotas, tenant, flavor, resource, allowance_of(quota, resource));
}

/* Settles a pool that has all its children's loans, and each ancestor that then has too. */
static void
lend_upward(struct quotas *quotas, struct pool *pool)
{
	while (pool->children == 0) {
		const struct cl_quota *terms = terms_of(quotas, pool);
		cl_qty lend = terms ? allowance_of(&terms->lend, pool->resource) : CL_UNSET;
		struct pool *parent;

		pool->children = SIZE_MAX;
		if (lend != CL_UNSET && lend != CL_UNLIMITED)
			pool->kept = CL_MAX(pool->total - lend, 0);
		if (pool->parent == CL_NONE)
			return;
		parent = &quotas->pools.at[pool->parent];
		parent->total = CL_MIN(parent->total + pool->total - pool->kept, PLENTY);
		parent->children--;
		pool = parent;
	}
}

static bool
open_quotas(struct cl_sweep *sweep, void *state)
{
	struct quotas *quotas = state;
	bool any = false;

	quotas->model = sweep->model;
	quotas->sweep = sweep;
	for (cl_id id = 0; id < sweep->model->tenants.count; id++) {
		const struct cl_tenant *tenant = &sweep->model->tenants.at[id];

		add_quota(quotas, id, 0, &tenant->quota.quota);
		CL_EACH (flavor, tenant->flavors)
			add_quota(quotas, id, flavor->name, &flavor->quota.quota);
		any |= tenant->flavors.count || tenant->unmodelled.count;
	}
	CL_EACH (pool, quotas->pools)
		lend_upward(quotas, pool);
	return any || quotas->pools.count;
}

/* Sets the tenant and flavor that a stay is charged to. Returns false if it has no tenant. */
static bool
choose_account(struct quotas *quotas, const struct cl_stay *stay)
{
	const struct cl_job *job = cl_stay_job(quotas->sweep, stay);
	struct cl_subject node;

	quotas->stay = stay;
	quotas->tenant = cl_model_find(quotas->model, CL_KIND_TENANT, job->owner->tenant);
	quotas->flavor = stay->earlier ? 0 : job->flavor;
	if (quotas->tenant == CL_NONE || job->flavor || stay->earlier || !stay->placement)
		return quotas->tenant != CL_NONE;
	node = cl_node_subject(&quotas->model->nodes.at[stay->placement->at[0].node]);
	CL_EACH (flavor, quotas->model->tenants.at[quotas->tenant].flavors)
		if (!quotas->flavor && cl_selects(flavor->nodes, &node))
			quotas->flavor = flavor->name;
	return true;
}

static struct pool *
pool_at(const struct quotas *quotas, cl_id id)
{
	return id == CL_NONE ? NULL : &quotas->pools.at[id];
}

static struct pool *
own_pool(struct quotas *quotas, cl_sym flavor, size_t resource)
{
	return pool_at(quotas, (cl_id)(*slot_of(quotas, quotas->tenant, flavor, resource) - 1));
}

static void
charge_pool(const struct quotas *quotas, struct pool *pool, cl_sum change)
{
	for (; pool && change; pool = pool_at(quotas, pool->parent)) {
		cl_sum before = CL_MAX(pool->used - pool->kept, 0);

		pool->used += change;
		change = CL_MAX(pool->used - pool->kept, 0) - before;
	}
}

static void
charge_tenant(void *context, size_t resource, cl_sum change)
{
	struct quotas *quotas = context;

	charge_pool(quotas, own_pool(quotas, 0, resource), change);
	if (quotas->flavor)
		charge_pool(quotas, own_pool(quotas, quotas->flavor, resource), change);
}

static void
count_quotas(struct cl_sweep *sweep, void *state, const struct cl_turn *turn)
{
	(void)sweep;
	if (!choose_account(state, turn->stay))
		return;
	cl_each_charge(turn, charge_tenant, state);
	if (turn->turns_node)
		charge_tenant(state, CL_NODES, turn->sign * CL_UNIT);
}

static void
fault_pool(struct quotas *quotas, const struct pool *pool, cl_sum most)
{
	const struct cl_tenant *tenant =
		cl_model_record(quotas->model, CL_KIND_TENANT, pool->tenant);
	struct cl_fault fault = { "tenant", tenant->name, "quota",
		                  cl_pair(pool->flavor, (uint32_t)pool->resource), false };
	struct cl_text lead = { 0 };

	if (pool->flavor)
		cl_text_printf(&lead, "in flavor %s ", cl_name(pool->flavor));
	cl_text_puts(&lead, "it holds");
	cl_fault_amount(quotas->sweep, quotas->stay, fault, pool->resource, lead.at, pool->used,
	                pool->parent == CL_NONE ? "its quota" : "its quota and borrowing limit",
	                most);
	cl_text_free(&lead);
}

/* Use within what a pool keeps is its own affair, whatever the state of the pools above. */
static void
judge_pool(struct quotas *quotas, const struct pool *pool)
{
	for (; pool; pool = pool->used > pool->kept ? pool_at(quotas, pool->parent) : NULL) {
		const struct cl_quota *terms = terms_of(quotas, pool);
		cl_qty borrow = terms ? allowance_of(&terms->borrow, pool->resource) : CL_UNSET;

		if (pool->parent == CL_NONE)
			borrow = 0;
		if (borrow != CL_UNSET && borrow != CL_UNLIMITED &&
		    pool->used > pool->total + borrow)
			fault_pool(quotas, pool, pool->total + borrow);
	}
}

static void
judge_resource(void *context, size_t resource, cl_sum change)
{
	struct quotas *quotas = context;

	(void)change;
	judge_pool(quotas, own_pool(quotas, 0, resource));
	if (quotas->flavor)
		judge_pool(quotas, own_pool(quotas, quotas->flavor, resource));
}

static void
judge_flavor(struct quotas *quotas, const struct cl_tenant *tenant, const struct cl_job *job)
{
	const struct cl_node *node = cl_stay_node(quotas->sweep, quotas->stay);
	const struct cl_flavor *flavor = flavor_named(tenant, quotas->flavor);
	struct cl_fault fault = cl_job_fault(job, "flavor", 0);
	struct cl_subject subject;

	if (!node || quotas->stay->earlier || !tenant->flavors.count ||
	    !cl_is_starting(quotas->sweep, quotas->stay))
		return;
	subject = cl_node_subject(node);
	if (!flavor)
		cl_fault(quotas->sweep, quotas->stay, fault,
		         "it is on node %s in no flavor of tenant %s", cl_name(node->name),
		         cl_name(tenant->name));
	else if (!cl_selects(flavor->nodes, &subject))
		cl_fault(quotas->sweep, quotas->stay, fault, "node %s is not of its flavor, %s",
		         cl_name(node->name), cl_name(flavor->name));
}

static void
judge_quotas(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	struct cl_turn whole = { stay, cl_stay_job(sweep, stay), 1, true, true };
	struct quotas *quotas = state;
	const struct cl_tenant *tenant;

	if (!choose_account(quotas, stay))
		return;
	tenant = cl_model_record(sweep->model, CL_KIND_TENANT, quotas->tenant);
	cl_doubt_unmodelled(sweep, "tenant", tenant->name, tenant->unmodelled);
	judge_flavor(quotas, tenant, whole.job);
	cl_each_charge(&whole, judge_resource, quotas);
	if (stay->placement)
		judge_resource(quotas, CL_NODES, CL_UNIT);
}

static void
close_quotas(void *state)
{
	struct quotas *quotas = state;

	cl_map_free(&quotas->kinds);
	cl_map_free(&quotas->numbers);
	CL_VEC_FREE(quotas->pools);
}

const struct cl_part cl_quota_part = {
	.state_size = sizeof(struct quotas),
	.open = open_quotas,
	.count = count_quotas,
	.judge = judge_quotas,
	.close = close_quotas,
};
