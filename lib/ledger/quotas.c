/* Builds the quota nodes, and keeps what each has used. */
#include "ledger/charges.h"

static cl_sum
widen(cl_qty amount)
{
	return amount == CL_UNLIMITED ? CL_PLENTY : amount;
}

/* "*" stands for what jobs request, which their tasks and nodes are not. */
static cl_qty
quota_or_limit_of(const struct cl_allowance *quota_or_limit, size_t resource)
{
	bool is_count = resource == CL_PODS || resource == CL_NODES;

	return cl_amount_or(quota_or_limit->listed, resource,
	                    is_count ? CL_UNSET : quota_or_limit->rest);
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
	struct cl_map kinds;       /* from a flavor and a resource, to a number from 1 */
	struct cl_map quota_nodes; /* from a tenant and that number, to a quota node + 1 */
	cl_id_vec path;
};

/* Gives the tenant and its ancestors this quota node. A parent's comes before its children's. */
static void
add_quota_node(struct builder *builder, cl_id tenant, cl_sym flavor, size_t resource)
{
	struct cl_accounts *accounts = builder->ledger->accounts;
	uint64_t *slot = cl_map_put(&builder->kinds, cl_pair(flavor, (uint32_t)resource));
	uint32_t kind = (uint32_t)(*slot = *slot ? *slot : builder->kinds.count);
	cl_id parent = CL_NONE;

	for (; tenant != CL_NONE; tenant = cl_tenant_at(builder->ledger, tenant)->parent) {
		slot = cl_map_get(&builder->quota_nodes, cl_pair(tenant, kind));
		if (slot) {
			parent = (cl_id)(*slot - 1);
			break;
		}
		CL_PUSH(builder->path, tenant);
	}
	while (builder->path.count) {
		tenant = builder->path.at[--builder->path.count];
		CL_PUSH(accounts->quota_nodes, (struct cl_quota_node){ .tenant = tenant,
		                                                       .parent = parent,
		                                                       .flavor = flavor,
		                                                       .resource = resource });
		parent = (cl_id)(accounts->quota_nodes.count - 1);
		*cl_map_put(&builder->quota_nodes, cl_pair(tenant, kind)) =
			accounts->quota_nodes.count;
		CL_PUSH(accounts->tenants.at[tenant].quota_nodes, parent);
	}
}

static void
add_quota_nodes(struct builder *builder, cl_id tenant, cl_sym flavor,
                const struct cl_allowance *quota)
{
	CL_EACH (amount, quota->listed)
		add_quota_node(builder, tenant, flavor, amount->resource);
	if (quota->rest != CL_UNSET)
		for (size_t resource = 0; resource < cl_resource_count(); resource++)
			if (quota_or_limit_of(quota, resource) != CL_UNSET)
				add_quota_node(builder, tenant, flavor, resource);
}

/* Its children have already added what they lend. */
static void
size_quota_node(cl_ledger *ledger, struct cl_quota_node *quota_node)
{
	const struct cl_quota *quota =
		quota_of(cl_tenant_at(ledger, quota_node->tenant), quota_node->flavor);
	cl_qty own = quota ? quota_or_limit_of(&quota->quota, quota_node->resource) : CL_UNSET;
	cl_qty borrow = quota ? quota_or_limit_of(&quota->borrow, quota_node->resource) : CL_UNSET;
	cl_qty lend = quota ? quota_or_limit_of(&quota->lend, quota_node->resource) : CL_UNSET;

	quota_node->own = own == CL_UNSET ? 0 : widen(own);
	quota_node->total = CL_MIN(quota_node->total + quota_node->own, CL_PLENTY);
	quota_node->borrow = borrow == CL_UNSET ? CL_PLENTY : widen(borrow);
	if (quota_node->parent == CL_NONE)
		return;
	quota_node->kept = lend == CL_UNSET ? 0 : CL_MAX(0, quota_node->total - widen(lend));
	ledger->accounts->quota_nodes.at[quota_node->parent].total +=
		quota_node->total - quota_node->kept;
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
cl_quota_nodes_build(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;
	struct builder builder = { .ledger = ledger };

	CL_EXTEND(accounts->tenants, ledger->model->tenants.count);
	CL_EACH (account, accounts->tenants)
		account->root = account->usage_timeline.limit_usage = CL_NONE;
	for (cl_id id = 0; id < accounts->tenants.count; id++) {
		const struct cl_tenant *tenant = cl_tenant_at(ledger, id);

		find_root(&builder, id);
		add_quota_nodes(&builder, id, 0, &tenant->quota.quota);
		CL_EACH (flavor, tenant->flavors)
			add_quota_nodes(&builder, id, flavor->name, &flavor->quota.quota);
		accounts->flavored |= tenant->flavors.count || tenant->listed_only;
		accounts->tenants.at[id].is_selective =
			tenant->listed_only ||
			CL_ANY(flavor, tenant->flavors,
		               flavor->group || flavor->taints.count || flavor->tolerate.count ||
		                       flavor->levels.count);
	}
	for (size_t i = accounts->quota_nodes.count; i-- > 0;)
		size_quota_node(ledger, &accounts->quota_nodes.at[i]);
	cl_map_free(&builder.kinds);
	cl_map_free(&builder.quota_nodes);
	free(builder.path.at);
}

void
cl_quota_node_charge(cl_ledger *ledger, cl_id id, enum cl_usage_view usage_view, cl_sum amount)
{
	while (id != CL_NONE && amount) {
		struct cl_quota_node *quota_node = &ledger->accounts->quota_nodes.at[id];
		cl_sum before = CL_MAX(0, quota_node->used[usage_view] - quota_node->kept);

		quota_node->used[usage_view] += amount;
		amount = CL_MAX(0, quota_node->used[usage_view] - quota_node->kept) - before;
		id = quota_node->parent;
	}
}

size_t
cl_quota_node_count(cl_ledger *ledger)
{
	return cl_current_accounts(ledger)->quota_nodes.count;
}

bool
cl_has_flavors(cl_ledger *ledger)
{
	return cl_current_accounts(ledger)->flavored;
}

bool
cl_has_quotas(cl_ledger *ledger)
{
	return cl_quota_node_count(ledger) > 0;
}

cl_ids
cl_quota_nodes_of(cl_ledger *ledger, cl_id tenant)
{
	const struct cl_accounts *accounts = cl_current_accounts(ledger);

	if (tenant >= accounts->tenants.count)
		return (cl_ids){ 0 };
	return CL_IDS(accounts->tenants.at[tenant].quota_nodes);
}

const struct cl_quota_node *
cl_quota_node_at(const cl_ledger *ledger, cl_id quota_node)
{
	return &ledger->accounts->quota_nodes.at[quota_node];
}

cl_id
cl_quota_node_like(cl_ledger *ledger, cl_id tenant, cl_id id)
{
	cl_ids own = cl_quota_nodes_of(ledger, tenant);
	const struct cl_quota_node *like = cl_quota_node_at(ledger, id);
	const cl_id *found =
		CL_FIND(each, own,
	                cl_quota_node_at(ledger, *each)->flavor == like->flavor &&
	                        cl_quota_node_at(ledger, *each)->resource == like->resource);

	return found ? *found : CL_NONE;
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

/* With a usage view of CL_USAGE_VIEWS, nothing is taken to be in use. */
static cl_sum
available(const cl_ledger *ledger, cl_id id, enum cl_usage_view usage_view, cl_id *binding)
{
	cl_sum least = CL_PLENTY, kept_below = 0;

	*binding = id;
	for (; id != CL_NONE; id = cl_quota_node_at(ledger, id)->parent) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, id);
		cl_sum used = usage_view == CL_USAGE_VIEWS ? 0 : quota_node->used[usage_view];
		cl_sum ceiling = quota_node->total +
		                 (quota_node->parent == CL_NONE ? 0 : quota_node->borrow);
		cl_sum left = kept_below + CL_MAX(0, ceiling - used);

		if (ceiling < CL_PLENTY && left < least) {
			least = left;
			*binding = id;
		}
		kept_below = CL_MIN(kept_below + CL_MAX(0, quota_node->kept - used), CL_PLENTY);
	}
	return least;
}

cl_sum
cl_quota_node_available(const cl_ledger *ledger, cl_id quota_node, enum cl_usage_view usage_view,
                        cl_id *binding)
{
	return available(ledger, quota_node, usage_view, binding);
}

cl_sum
cl_quota_node_ceiling(const cl_ledger *ledger, cl_id quota_node)
{
	cl_id binding;

	return available(ledger, quota_node, CL_USAGE_VIEWS, &binding);
}

struct cl_cached_free *
cl_quota_node_left(cl_ledger *ledger, cl_id quota_node)
{
	return &ledger->accounts->quota_nodes.at[quota_node].left;
}
