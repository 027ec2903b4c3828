/* Builds the pools, and keeps what each has used. */
#include "ledger/tabs.h"

static cl_sum
widen(cl_qty amount)
{
	return amount == CL_UNLIMITED ? CL_PLENTY : amount;
}

/* "*" stands for what jobs request, which their tasks and nodes are not. */
static cl_qty
allowance_of(const struct cl_allowance *allowance, size_t resource)
{
	bool is_count = resource == CL_PODS || resource == CL_NODES;

	return cl_amount_or(allowance->listed, resource, is_count ? CL_UNSET : allowance->rest);
}

static const struct cl_quota *
quota_of(const struct cl_tenant *tenant, cl_sym name)
{
	if (!name)
		return &tenant->quota;
	CL_EACH (flavor, tenant->flavors)
		if (flavor->name == name)
			return &flavor->quota;
	return NULL;
}

struct builder {
	cl_ledger *ledger;
	struct cl_map kinds; /* from a flavor and a resource, to a number from 1 */
	struct cl_map pools; /* from a tenant and that number, to a pool + 1 */
	cl_id_vec path;
};

/* Gives the tenant and its ancestors this pool. A parent's comes before its children's. */
static void
add_pool(struct builder *builder, cl_id tenant, cl_sym flavor, size_t resource)
{
	struct cl_accounts *accounts = builder->ledger->accounts;
	uint64_t *slot = cl_map_put(&builder->kinds, cl_pair(flavor, (uint32_t)resource));
	uint32_t kind = (uint32_t)(*slot = *slot ? *slot : builder->kinds.count);
	cl_id parent = CL_NONE;

	for (; tenant != CL_NONE; tenant = cl_tenant_at(builder->ledger, tenant)->parent) {
		slot = cl_map_get(&builder->pools, cl_pair(tenant, kind));
		if (slot) {
			parent = (cl_id)(*slot - 1);
			break;
		}
		CL_PUSH(builder->path, tenant);
	}
	while (builder->path.count) {
		tenant = builder->path.at[--builder->path.count];
		CL_PUSH(accounts->pools, (struct cl_pool){ .tenant = tenant,
		                                           .parent = parent,
		                                           .flavor = flavor,
		                                           .resource = resource });
		parent = (cl_id)(accounts->pools.count - 1);
		*cl_map_put(&builder->pools, cl_pair(tenant, kind)) = accounts->pools.count;
		CL_PUSH(accounts->tenants.at[tenant].pools, parent);
	}
}

static void
add_pools(struct builder *builder, cl_id tenant, cl_sym flavor, const struct cl_allowance *quota)
{
	CL_EACH (amount, quota->listed)
		add_pool(builder, tenant, flavor, amount->resource);
	if (quota->rest != CL_UNSET)
		for (size_t resource = 0; resource < cl_resource_count(); resource++)
			if (allowance_of(quota, resource) != CL_UNSET)
				add_pool(builder, tenant, flavor, resource);
}

/* Its children have already added what they lend. */
static void
size_pool(cl_ledger *ledger, struct cl_pool *pool)
{
	const struct cl_quota *quota = quota_of(cl_tenant_at(ledger, pool->tenant), pool->flavor);
	cl_qty own = quota ? allowance_of(&quota->quota, pool->resource) : CL_UNSET;
	cl_qty borrow = quota ? allowance_of(&quota->borrow, pool->resource) : CL_UNSET;
	cl_qty lend = quota ? allowance_of(&quota->lend, pool->resource) : CL_UNSET;

	pool->own = own == CL_UNSET ? 0 : widen(own);
	pool->total = CL_MIN(pool->total + pool->own, CL_PLENTY);
	pool->borrow = borrow == CL_UNSET ? CL_PLENTY : widen(borrow);
	if (pool->parent == CL_NONE)
		return;
	pool->kept = lend == CL_UNSET ? 0 : CL_MAX(0, pool->total - widen(lend));
	ledger->accounts->pools.at[pool->parent].total += pool->total - pool->kept;
}

static void
find_root(struct builder *builder, cl_id tenant)
{
	struct cl_tenant_account *accounts = builder->ledger->accounts->tenants.at;
	cl_id root = CL_NONE;

	for (; tenant != CL_NONE && accounts[tenant].root == CL_NONE;
	     tenant = cl_tenant_at(builder->ledger, tenant)->parent) {
		CL_PUSH(builder->path, tenant);
		root = tenant;
	}
	if (tenant != CL_NONE)
		root = accounts[tenant].root;
	while (builder->path.count) {
		tenant = builder->path.at[--builder->path.count];
		accounts[tenant].root = root;
		CL_PUSH(builder->ledger->accounts->downward, tenant);
	}
}

void
cl_pools_build(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;
	struct builder builder = { .ledger = ledger };

	CL_EXTEND(accounts->tenants, ledger->model->tenants.count);
	CL_EACH (account, accounts->tenants)
		account->root = account->diary.bucket = CL_NONE;
	for (cl_id id = 0; id < accounts->tenants.count; id++) {
		const struct cl_tenant *tenant = cl_tenant_at(ledger, id);

		find_root(&builder, id);
		add_pools(&builder, id, 0, &tenant->quota.quota);
		CL_EACH (flavor, tenant->flavors) {
			add_pools(&builder, id, flavor->name, &flavor->quota.quota);
			accounts->flavored = true;
		}
	}
	for (size_t i = accounts->pools.count; i-- > 0;)
		size_pool(ledger, &accounts->pools.at[i]);
	cl_map_free(&builder.kinds);
	cl_map_free(&builder.pools);
	free(builder.path.at);
}

void
cl_pool_charge(cl_ledger *ledger, cl_id id, enum cl_outlook outlook, cl_sum amount)
{
	while (id != CL_NONE && amount) {
		struct cl_pool *pool = &ledger->accounts->pools.at[id];
		cl_sum before = CL_MAX(0, pool->used[outlook] - pool->kept);

		pool->used[outlook] += amount;
		amount = CL_MAX(0, pool->used[outlook] - pool->kept) - before;
		id = pool->parent;
	}
}

cl_flavors
cl_flavors_of(cl_ledger *ledger, cl_id job)
{
	cl_id id = cl_current_accounts(ledger)->flavored ? cl_tenant_of(ledger, job) : CL_NONE;

	if (id == CL_NONE)
		return (cl_flavors){ 0 };
	return (cl_flavors){ cl_tenant_at(ledger, id)->flavors.at,
		             cl_tenant_at(ledger, id)->flavors.count };
}

size_t
cl_pool_count(cl_ledger *ledger)
{
	return cl_current_accounts(ledger)->pools.count;
}

bool
cl_has_flavors(cl_ledger *ledger)
{
	return cl_current_accounts(ledger)->flavored;
}

bool
cl_has_quotas(cl_ledger *ledger)
{
	return cl_pool_count(ledger) > 0;
}

cl_ids
cl_pools_of(cl_ledger *ledger, cl_id tenant)
{
	const struct cl_accounts *accounts = cl_current_accounts(ledger);

	if (tenant >= accounts->tenants.count)
		return (cl_ids){ 0 };
	return CL_IDS(accounts->tenants.at[tenant].pools);
}

const struct cl_pool *
cl_pool_at(const cl_ledger *ledger, cl_id pool)
{
	return &ledger->accounts->pools.at[pool];
}

cl_ids
cl_tenants_downward(cl_ledger *ledger)
{
	cl_id_vec *tenants = &cl_current_accounts(ledger)->downward;

	/* Any that came since are implied by a job, and so have no parent. */
	while (tenants->count < ledger->model->tenants.count)
		CL_PUSH(*tenants, (cl_id)tenants->count);
	return (cl_ids){ tenants->at, tenants->count };
}

cl_id
cl_root_tenant(cl_ledger *ledger, cl_id tenant)
{
	const struct cl_accounts *accounts = cl_current_accounts(ledger);

	return tenant < accounts->tenants.count ? accounts->tenants.at[tenant].root : tenant;
}

/* With an outlook of CL_OUTLOOKS, nothing is taken to be in use. */
static cl_sum
available(const cl_ledger *ledger, cl_id id, enum cl_outlook outlook, cl_id *binding)
{
	cl_sum least = CL_PLENTY, kept_below = 0;

	*binding = id;
	for (; id != CL_NONE; id = cl_pool_at(ledger, id)->parent) {
		const struct cl_pool *pool = cl_pool_at(ledger, id);
		cl_sum used = outlook == CL_OUTLOOKS ? 0 : pool->used[outlook];
		cl_sum ceiling = pool->total + (pool->parent == CL_NONE ? 0 : pool->borrow);
		cl_sum left = kept_below + CL_MAX(0, ceiling - used);

		if (ceiling < CL_PLENTY && left < least) {
			least = left;
			*binding = id;
		}
		kept_below = CL_MIN(kept_below + CL_MAX(0, pool->kept - used), CL_PLENTY);
	}
	return least;
}

cl_sum
cl_pool_available(const cl_ledger *ledger, cl_id pool, enum cl_outlook outlook, cl_id *binding)
{
	return available(ledger, pool, outlook, binding);
}

cl_sum
cl_pool_reach(const cl_ledger *ledger, cl_id pool)
{
	cl_id binding;

	return available(ledger, pool, CL_OUTLOOKS, &binding);
}
