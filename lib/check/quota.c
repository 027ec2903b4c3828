/*
 * The tenant tree. A tenant has a quota node for each flavor and resource that it or a descendant
 * lists. A quota node's total is its own quota and what its children lend; use above what a quota
 * node keeps for itself is charged to its parent's.
 */
#include "check/quota.h"

#define PLENTY ((cl_sum)1 << 100)

struct quota_node {
	cl_id tenant, parent; /* parent is a quota node */
	cl_sym flavor;
	size_t resource;
	size_t children; /* whose loans are not yet in total */
	cl_sum total, kept, used;
};

struct quotas {
	const struct cl_model *model;
	struct cl_map kinds;   /* a number for each flavor and resource */
	struct cl_map numbers; /* a quota node's, plus 1, by tenant and kind */
	CL_VEC(struct quota_node) quota_nodes;
	cl_id tenant; /* the one being charged or judged, and in which flavor */
	cl_sym flavor;
	struct cl_sweep *sweep;
	const struct cl_interval *interval;
};

static const struct cl_flavor *
flavor_named(const struct cl_tenant *tenant, cl_sym name)
{
	return CL_FIND(flavor, tenant->flavors, flavor->name == name);
}

/* The quota node's entry in one of its tenant's maps, or CL_UNSET. */
static cl_qty
allowance_of(const struct cl_allowance *allowance, size_t resource)
{
	bool counted = resource == CL_PODS || resource == CL_NODES;

	return cl_amount_or(allowance->listed, resource, counted ? CL_UNSET : allowance->rest);
}

/* NULL if the tenant does not list the quota node's flavor. */
static const struct cl_quota *
quota_of(const struct quotas *quotas, const struct quota_node *quota_node)
{
	const struct cl_tenant *tenant =
		cl_model_record(quotas->model, CL_KIND_TENANT, quota_node->tenant);
	const struct cl_flavor *flavor =
		quota_node->flavor ? flavor_named(tenant, quota_node->flavor) : NULL;

	return flavor ? &flavor->quota : quota_node->flavor ? NULL : &tenant->quota;
}

static uint64_t *
slot_of(struct quotas *quotas, cl_id tenant, cl_sym flavor, size_t resource)
{
	cl_id kind = cl_number_key(&quotas->kinds, cl_pair(flavor, (uint32_t)resource));

	return cl_map_put(&quotas->numbers, cl_pair(tenant, kind));
}

/* Gives the tenant and its ancestors a quota node, and adds the tenant's own quota. */
static void
add_quota_nodes(struct quotas *quotas, cl_id tenant, cl_sym flavor, size_t resource, cl_qty own)
{
	cl_id child = CL_NONE;

	for (bool known = false; tenant != CL_NONE && !known;
	     tenant = quotas->model->tenants.at[tenant].parent) {
		uint64_t *slot = slot_of(quotas, tenant, flavor, resource);
		cl_id id = (cl_id)(*slot ? *slot - 1 : quotas->quota_nodes.count);

		known = *slot != 0;
		if (!known)
			CL_PUSH(quotas->quota_nodes, (struct quota_node){ .tenant = tenant,
			                                                  .parent = CL_NONE,
			                                                  .flavor = flavor,
			                                                  .resource = resource });
		*slot = (uint64_t)id + 1;
		if (child == CL_NONE) {
			quotas->quota_nodes.at[id].total = own == CL_UNLIMITED ? PLENTY : own;
		} else {
			quotas->quota_nodes.at[child].parent = id;
			quotas->quota_nodes.at[id].children++;
		}
		child = id;
	}
}

static void
add_quota(struct quotas *quotas, cl_id tenant, cl_sym flavor, const struct cl_allowance *quota)
{
	if (quota->rest == CL_UNSET) {
		CL_EACH (amount, quota->listed)
			add_quota_nodes(quotas, tenant, flavor, amount->resource, amount->value);
		return;
	}
	for (size_t resource = 0; resource < cl_resource_count(); resource++)
		if (allowance_of(quota, resource) != CL_UNSET)
			add_quota_nodes(quotas, tenant, flavor, resource,
			                allowance_of(quota, resource));
}

/* Settles a quota node that has all its children's loans, and each ancestor that then has too. */
static void
lend_upward(struct quotas *quotas, struct quota_node *quota_node)
{
	while (quota_node->children == 0) {
		const struct cl_quota *quota = quota_of(quotas, quota_node);
		cl_qty lend = quota ? allowance_of(&quota->lend, quota_node->resource) : CL_UNSET;

		quota_node->children = SIZE_MAX;
		if (lend != CL_UNSET && lend != CL_UNLIMITED)
			quota_node->kept = CL_MAX(quota_node->total - lend, 0);
		if (quota_node->parent == CL_NONE)
			return;
		struct quota_node *parent = &quotas->quota_nodes.at[quota_node->parent];
		parent->total =
			CL_MIN(parent->total + quota_node->total - quota_node->kept, PLENTY);
		parent->children--;
		quota_node = parent;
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
		any |= tenant->flavors.count || tenant->listed_only || tenant->unmodelled.count;
	}
	CL_EACH (quota_node, quotas->quota_nodes)
		lend_upward(quotas, quota_node);
	return any || quotas->quota_nodes.count;
}

/* Whether the job asks for anything of the flavor's group. */
static bool
is_needed(const struct cl_flavor *flavor, const struct cl_request *request)
{
	return !flavor->group ||
	       CL_ANY(each, flavor->quota.quota.listed,
	              each->resource == CL_PODS ||
	                      cl_amount_or(request->counted, each->resource,
	                                   cl_task_amount(request, each->resource)));
}

static const struct cl_flavor *
flavor_in_group(const struct cl_tenant *tenant, cl_sym joined, int32_t group)
{
	return CL_FIND(flavor, tenant->flavors,
	               flavor->group == group && cl_is_among_flavors(flavor->name, joined));
}

/* A job that names no flavor has the first of each group that its first node is of. */
static cl_sym
flavor_of(const struct cl_model *model, const struct cl_tenant *tenant,
          const struct cl_interval *interval, const struct cl_job *job)
{
	cl_sym joined = interval->earlier ? 0 : job->flavor;

	if (joined || interval->earlier || !interval->placement)
		return joined;
	struct cl_subject node = cl_node_subject(&model->nodes.at[interval->placement->at[0].node]);
	CL_EACH (flavor, tenant->flavors)
		if (is_needed(flavor, job->request) && cl_selects(flavor->nodes, &node) &&
		    !flavor_in_group(tenant, joined, flavor->group))
			joined = cl_flavors_joined(joined, flavor->name);
	return joined;
}

cl_taints
cl_tolerations_in(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	cl_id id = cl_model_find(sweep->model, CL_KIND_TENANT, job->owner->tenant);
	cl_taints all = job->constraints->tolerate;

	if (id == CL_NONE)
		return all;
	const struct cl_tenant *tenant = &sweep->model->tenants.at[id];
	cl_sym joined = flavor_of(sweep->model, tenant, interval, job);

	CL_EACH (flavor, tenant->flavors)
		if (interval->earlier || cl_is_among_flavors(flavor->name, joined))
			all = cl_tolerations_joined(all, flavor->tolerate);
	return all;
}

/* Sets the tenant and flavor that an interval is charged to. Returns false if it has no tenant. */
static bool
choose_account(struct quotas *quotas, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(quotas->sweep, interval);

	quotas->interval = interval;
	quotas->tenant = cl_model_find(quotas->model, CL_KIND_TENANT, job->owner->tenant);
	if (quotas->tenant == CL_NONE)
		return false;
	quotas->flavor =
		flavor_of(quotas->model, &quotas->model->tenants.at[quotas->tenant], interval, job);
	return true;
}

/* Each charge of the job, with what it has counted in place of its requests. */
static void
each_counted(struct cl_endpoint endpoint, cl_charge *charge, struct quotas *quotas)
{
	struct cl_job job = *endpoint.job;
	struct cl_request request = *job.request;

	CL_EACH (each, request.counted)
		request.requests = cl_amounts_with(request.requests, each->resource, each->value);
	job.request = &request;
	endpoint.job = &job;
	cl_each_charge(&endpoint, charge, quotas);
}

static struct quota_node *
quota_node_at(const struct quotas *quotas, cl_id id)
{
	return id == CL_NONE ? NULL : &quotas->quota_nodes.at[id];
}

static struct quota_node *
own_quota_node(struct quotas *quotas, cl_sym flavor, size_t resource)
{
	return quota_node_at(quotas,
	                     (cl_id)(*slot_of(quotas, quotas->tenant, flavor, resource) - 1));
}

static void
charge_quota_node(const struct quotas *quotas, struct quota_node *quota_node, cl_sum change)
{
	for (; quota_node && change; quota_node = quota_node_at(quotas, quota_node->parent)) {
		cl_sum before = CL_MAX(quota_node->used - quota_node->kept, 0);

		quota_node->used += change;
		change = CL_MAX(quota_node->used - quota_node->kept, 0) - before;
	}
}

static void
charge_tenant(void *context, size_t resource, cl_sum change)
{
	struct quotas *quotas = context;

	charge_quota_node(quotas, own_quota_node(quotas, 0, resource), change);
	CL_EACH (flavor, quotas->model->tenants.at[quotas->tenant].flavors)
		if (cl_is_among_flavors(flavor->name, quotas->flavor))
			charge_quota_node(quotas, own_quota_node(quotas, flavor->name, resource),
			                  change);
}

static void
count_quotas(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	if (!choose_account(state, endpoint->interval))
		return;
	each_counted(*endpoint, charge_tenant, state);
	if (endpoint->toggles_node)
		charge_tenant(state, CL_NODES, endpoint->sign * CL_UNIT);
}

static void
fault_quota_node(struct quotas *quotas, const struct quota_node *quota_node, cl_sum most)
{
	const struct cl_tenant *tenant =
		cl_model_record(quotas->model, CL_KIND_TENANT, quota_node->tenant);
	struct cl_fault fault = { "tenant", tenant->name, "quota",
		                  cl_pair(quota_node->flavor, (uint32_t)quota_node->resource),
		                  false };
	struct cl_text lead = { 0 };

	if (quota_node->flavor)
		cl_text_printf(&lead, "in flavor %s ", cl_name(quota_node->flavor));
	cl_text_puts(&lead, "it holds");
	cl_fault_amount(quotas->sweep, quotas->interval, fault, quota_node->resource, lead.at,
	                quota_node->used,
	                quota_node->parent == CL_NONE ? "its quota"
	                                              : "its quota and borrowing limit",
	                most);
	cl_text_free(&lead);
}

/* Use within what a quota node keeps is its own affair, whatever the state of the quota nodes
 * above. */
static void
judge_quota_node(struct quotas *quotas, const struct quota_node *quota_node)
{
	for (; quota_node; quota_node = quota_node->used > quota_node->kept
	                                        ? quota_node_at(quotas, quota_node->parent)
	                                        : NULL) {
		const struct cl_quota *quota = quota_of(quotas, quota_node);
		cl_qty borrow =
			quota ? allowance_of(&quota->borrow, quota_node->resource) : CL_UNSET;

		if (quota_node->parent == CL_NONE)
			borrow = 0;
		if (borrow != CL_UNSET && borrow != CL_UNLIMITED &&
		    quota_node->used > quota_node->total + borrow)
			fault_quota_node(quotas, quota_node, quota_node->total + borrow);
	}
}

static void
judge_resource(void *context, size_t resource, cl_sum change)
{
	struct quotas *quotas = context;

	judge_quota_node(quotas, own_quota_node(quotas, 0, resource));
	CL_EACH (flavor, quotas->model->tenants.at[quotas->tenant].flavors)
		if (cl_is_among_flavors(flavor->name, quotas->flavor))
			judge_quota_node(quotas, own_quota_node(quotas, flavor->name, resource));
}

static void
judge_flavor(struct quotas *quotas, const struct cl_tenant *tenant, const struct cl_job *job)
{
	const struct cl_node *node = cl_interval_node(quotas->sweep, quotas->interval);
	struct cl_fault fault = cl_job_fault(job, "flavor", 0);

	if (!node || quotas->interval->earlier || !cl_is_starting(quotas->sweep, quotas->interval))
		return;
	struct cl_subject subject = cl_node_subject(node);

	CL_EACH (flavor, tenant->flavors) {
		const struct cl_flavor *own =
			flavor_in_group(tenant, quotas->flavor, flavor->group);

		if (!own && is_needed(flavor, job->request))
			cl_fault(quotas->sweep, quotas->interval, fault,
			         "it is on node %s in no flavor of tenant %s", cl_name(node->name),
			         cl_name(tenant->name));
		else if (own == flavor && !cl_selects(flavor->nodes, &subject))
			cl_fault(quotas->sweep, quotas->interval, fault,
			         "node %s is not of its flavor, %s", cl_name(node->name),
			         cl_name(flavor->name));
	}
}

static void
judge_listing(struct quotas *quotas, const struct cl_tenant *tenant, const struct cl_job *job)
{
	CL_EACH (each, job->request->requests)
		if (cl_amount_or(job->request->counted, each->resource, each->value) &&
		    !cl_tenant_lists(tenant, each->resource))
			cl_fault(quotas->sweep, quotas->interval,
			         cl_job_fault(job, "quota", each->resource),
			         "it holds %s, of which tenant %s has no quota",
			         cl_resource_name(each->resource), cl_name(tenant->name));
}

static void
judge_quotas(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	struct cl_endpoint whole = { interval, cl_interval_job(sweep, interval), 1, true, true };
	struct quotas *quotas = state;

	if (!choose_account(quotas, interval))
		return;
	const struct cl_tenant *tenant =
		cl_model_record(sweep->model, CL_KIND_TENANT, quotas->tenant);
	cl_doubt_unmodelled(sweep, "tenant", tenant->name, tenant->unmodelled);
	judge_flavor(quotas, tenant, whole.job);
	if (tenant->listed_only)
		judge_listing(quotas, tenant, whole.job);
	/* A share shrinks as others ask for more, and what runs may then be over it. */
	if (tenant->sized_for && !cl_is_starting(sweep, interval))
		return;
	each_counted(whole, judge_resource, quotas);
	if (interval->placement)
		judge_resource(quotas, CL_NODES, CL_UNIT);
}

static void
close_quotas(void *state)
{
	struct quotas *quotas = state;

	cl_map_free(&quotas->kinds);
	cl_map_free(&quotas->numbers);
	CL_VEC_FREE(quotas->quota_nodes);
}

const struct cl_part cl_quota_part = {
	.state_size = sizeof(struct quotas),
	.open = open_quotas,
	.count = count_quotas,
	.judge = judge_quotas,
	.close = close_quotas,
};
