/* Passes each allocation on to the quota nodes and limit usages that count it. */
#include "ledger/charges.h"

struct cl_demand
cl_demand_of(const struct cl_request *request, size_t resource)
{
	struct cl_demand demand = {
		.per_task = cl_task_amount(request, resource),
		.per_node = cl_amount_or(request->node_requests, resource, 0),
		.once = cl_amount_or(request->charges, resource, 0),
	};

	if (resource == CL_PODS)
		demand.per_task = CL_MAX(demand.per_task, CL_UNIT);
	if (resource == CL_NODES)
		demand = (struct cl_demand){ .per_node = CL_UNIT };
	return demand;
}

struct cl_demand
cl_quota_demand_of(const struct cl_request *request, size_t resource)
{
	struct cl_demand demand = cl_demand_of(request, resource);

	demand.per_task = cl_amount_or(request->counted, resource, (cl_qty)demand.per_task);
	return demand;
}

int64_t
cl_fewest_nodes(const struct cl_job *job, int64_t tasks)
{
	int64_t most = job->constraints->max_per_node;

	return most ? (tasks + most - 1) / most : tasks > 0;
}

static cl_sum
least_charge(const struct cl_job *job, struct cl_demand demand, int64_t tasks)
{
	return demand.per_task * tasks + demand.per_node * cl_fewest_nodes(job, tasks) +
	       (tasks ? demand.once : 0);
}

cl_sum
cl_least_charge(const struct cl_job *job, size_t resource, int64_t tasks)
{
	return least_charge(job, cl_demand_of(job->request, resource), tasks);
}

cl_sum
cl_least_quota_charge(const struct cl_job *job, size_t resource, int64_t tasks)
{
	return least_charge(job, cl_quota_demand_of(job->request, resource), tasks);
}

static cl_sum
alloc_charge(const struct cl_job *job, const struct cl_alloc *alloc, struct cl_demand demand,
             bool once)
{
	int64_t nodes =
		alloc->node == CL_NONE ? cl_fewest_nodes(job, alloc->tasks) : alloc->pays_node;

	return demand.per_task * alloc->tasks + demand.per_node * nodes + (once ? demand.once : 0);
}

cl_sum
cl_alloc_charge(const cl_ledger *ledger, const struct cl_alloc *alloc, size_t resource, bool once)
{
	const struct cl_job *job = cl_job_at(ledger, alloc->job);

	return alloc_charge(job, alloc, cl_demand_of(job->request, resource), once);
}

struct cl_charges *
cl_charges_of(const cl_ledger *ledger, cl_id job)
{
	const struct cl_accounts *accounts = ledger->accounts;

	if (job >= accounts->charges_of.count || !accounts->charges_of.at[job])
		return NULL;
	return &accounts->job_charges.at[accounts->charges_of.at[job] - 1];
}

struct cl_job_usage *
cl_job_usage_of(const cl_ledger *ledger, cl_id job, cl_id limit_usage)
{
	struct cl_charges *charges = cl_charges_of(ledger, job);

	if (charges)
		CL_EACH (job_usage, charges->job_usages)
			if (job_usage->limit_usage == limit_usage)
				return job_usage;
	return NULL;
}

struct cl_footprint
cl_footprint_of(cl_ledger *ledger, cl_id job, cl_id limit_usage, bool planned)
{
	cl_current_accounts(ledger);
	const struct cl_job_usage *job_usage = cl_job_usage_of(ledger, job, limit_usage);
	return job_usage ? job_usage->footprint[planned] : (struct cl_footprint){ 0 };
}

/* A job that was placed elsewhere may name no flavor. Its first node then tells. */
static cl_sym
flavor_to_charge(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	const struct cl_job *job = cl_job_at(ledger, alloc->job);
	cl_flavors flavors = cl_flavors_of(ledger, alloc->job);
	cl_id node = cl_is_placed(job) && job->placement ? job->placement->at[0].node : alloc->node;

	if (job->flavor)
		return job->flavor;
	CL_EACH (flavor, flavors)
		if (node == CL_NONE || cl_bit(cl_nodes_matching(ledger, flavor->nodes)->bits, node))
			return flavor->name;
	return 0;
}

cl_sym
cl_charged_flavor(cl_ledger *ledger, cl_id job)
{
	cl_current_accounts(ledger);
	const struct cl_charges *charges = cl_charges_of(ledger, job);
	return charges ? charges->flavor : cl_job_at(ledger, job)->flavor;
}

static struct cl_charges *
open_charges(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id tenant = cl_tenant_of(ledger, alloc->job);
	cl_ids limit_usages = cl_limit_usages_of(ledger, alloc->job);
	bool has_quota_nodes = cl_quota_nodes_of(ledger, tenant).count > 0;

	if (!has_quota_nodes && !limit_usages.count)
		return NULL;
	if (!accounts->spare_job_charges.count) {
		CL_PUSH(accounts->job_charges, (struct cl_charges){ 0 });
		CL_PUSH(accounts->spare_job_charges, (cl_id)accounts->job_charges.count);
	}
	CL_EXTEND(accounts->charges_of, (size_t)alloc->job + 1);
	accounts->charges_of.at[alloc->job] =
		accounts->spare_job_charges.at[--accounts->spare_job_charges.count];
	struct cl_charges *charges =
		&accounts->job_charges.at[accounts->charges_of.at[alloc->job] - 1];
	charges->tenant = tenant;
	charges->flavor = flavor_to_charge(ledger, alloc);
	charges->job_usages.count = 0;
	if (has_quota_nodes)
		CL_PUSH(charges->job_usages, (struct cl_job_usage){ .limit_usage = CL_NONE });
	CL_EACH (limit_usage, limit_usages)
		CL_PUSH(charges->job_usages, (struct cl_job_usage){ .limit_usage = *limit_usage });
	return charges;
}

bool
cl_usage_covers(cl_ledger *ledger, const struct cl_job_usage *job_usage,
                const struct cl_alloc *alloc)
{
	if (job_usage->limit_usage == CL_NONE)
		return true;
	const struct cl_limit_usage *limit_usage =
		cl_limit_usage_at(ledger, job_usage->limit_usage);
	/* A workload's admission is for its queue alone: limits count its pods. */
	if (alloc->node == CL_NONE)
		return !cl_job_at(ledger, alloc->job)->lifecycle->pod_set.name &&
		       cl_limit_usage_confines(ledger, limit_usage, alloc->job);
	return !limit_usage->nodes || cl_bit(limit_usage->nodes->bits, alloc->node);
}

void
cl_charge_usage(cl_ledger *ledger, struct cl_job_usage *job_usage, const struct cl_alloc *alloc,
                enum cl_usage_view usage_view, int sign)
{
	const struct cl_charges *charges = cl_charges_of(ledger, alloc->job);
	const struct cl_job *job = cl_job_at(ledger, alloc->job);
	bool once = job_usage->charged[usage_view] == (sign < 0);

	job_usage->charged[usage_view] += sign;
	if (job_usage->limit_usage != CL_NONE) {
		cl_limit_usage_charge(ledger, job_usage, alloc, once, sign);
		return;
	}
	CL_EACH (id, ledger->accounts->tenants.at[charges->tenant].quota_nodes) {
		const struct cl_quota_node *quota_node = cl_quota_node_at(ledger, *id);

		if (cl_quota_node_counts(quota_node, charges->flavor))
			cl_quota_node_charge(
				ledger, *id, usage_view,
				sign * alloc_charge(job, alloc,
			                            cl_quota_demand_of(job->request,
			                                               quota_node->resource),
			                            once));
	}
}

static void
apply_to_job_usage(cl_ledger *ledger, struct cl_job_usage *job_usage, const struct cl_alloc *alloc,
                   int sign)
{
	if (alloc->node == CL_NONE) {
		job_usage->admission = sign > 0 ? cl_alloc_id(ledger, alloc) + 1 : 0;
	} else {
		job_usage->footprint[alloc->planned].tasks += (int64_t)sign * alloc->tasks;
		job_usage->footprint[alloc->planned].nodes += (int64_t)sign * alloc->pays_node;
	}
	if (!alloc->planned)
		cl_charge_usage(ledger, job_usage, alloc, CL_AS_HELD, sign);
	if (ledger->accounts->has_usage_timelines)
		cl_usage_timeline_note(ledger, job_usage, alloc, sign);
	if (ledger->accounts->has_settled && job_usage->limit_usage == CL_NONE)
		cl_settle_alloc(ledger, job_usage, alloc, sign);
}

static void
apply_to_charges(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	struct cl_charges *charges = cl_charges_of(ledger, alloc->job);

	if (!charges && sign > 0)
		charges = open_charges(ledger, alloc);
	if (!charges)
		return;
	CL_EACH (job_usage, charges->job_usages)
		if (cl_usage_covers(ledger, job_usage, alloc))
			apply_to_job_usage(ledger, job_usage, alloc, sign);
	charges->allocs += sign;
	accounts->admissions += alloc->node == CL_NONE ? sign : 0;
	if (charges->allocs == 0) {
		CL_PUSH(accounts->spare_job_charges, accounts->charges_of.at[alloc->job]);
		accounts->charges_of.at[alloc->job] = 0;
	}
}

void
cl_accounts_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	const struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built || accounts->epoch != ledger->epoch)
		return;
	if (accounts->usage.at)
		cl_usage_charge(ledger, alloc, sign);
	if (accounts->quota_nodes.count || ledger->model->limits.count)
		apply_to_charges(ledger, alloc, sign);
}

bool
cl_accounts_lift_node(cl_ledger *ledger, cl_id node)
{
	const struct cl_accounts *accounts = ledger->accounts;

	/* Whether a limit counts an admission depends on all the nodes that its job may use. */
	if (!CL_CACHING || !accounts->built || accounts->epoch != ledger->epoch ||
	    accounts->resources != cl_resource_count() ||
	    accounts->tenants.count != ledger->model->tenants.count ||
	    (accounts->limits.by_node && accounts->admissions))
		return false;
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (accounts->flavored && !cl_job_at(ledger, alloc->job)->flavor)
			return false;
	if (accounts->limits.by_node)
		CL_EACH_NODE_ALLOC (alloc, ledger, node)
			apply_to_charges(ledger, alloc, -1);
	return true;
}

void
cl_accounts_return_node(cl_ledger *ledger, cl_id node)
{
	struct cl_accounts *accounts = ledger->accounts;

	accounts->epoch = ledger->epoch;
	accounts->submissions.current = false;
	ledger->skip_hints.count = 0;
	if (!accounts->limits.by_node)
		return;
	cl_limit_usages_match_nodes(ledger);
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		apply_to_charges(ledger, alloc, 1);
}

void
cl_accounts_job(cl_ledger *ledger, cl_id job)
{
	struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built)
		return;
	/* "*" may now stand for one resource more. */
	if (accounts->quota_nodes.count && accounts->resources != cl_resource_count())
		accounts->built = false;
	accounts->submissions.current = false;
	if (accounts->submissions.listed)
		CL_PUSH(accounts->submissions.jobs, job);
}

static void
clear(struct cl_accounts *accounts)
{
	CL_EACH (tenant, accounts->tenants) {
		free(tenant->quota_nodes.at);
		cl_usage_timeline_free(&tenant->usage_timeline);
	}
	CL_EACH (charges, accounts->job_charges)
		free(charges->job_usages.at);
	cl_limit_usages_free(&accounts->limits);
	cl_map_free(&accounts->submissions.refused);
	cl_map_free(&accounts->suitable_index);
	cl_arena_free(&accounts->arena);
	CL_FREE_ALL(accounts->submissions.jobs.at, accounts->submissions.refusals.at,
	            accounts->tenants.at, accounts->downward.at, accounts->quota_nodes.at,
	            accounts->charges_of.at, accounts->job_charges.at,
	            accounts->spare_job_charges.at, accounts->usage.at, accounts->starts,
	            accounts->suitable.at, accounts->settled_plans.at,
	            accounts->unsettled_plans.at);
	*accounts = (struct cl_accounts){ 0 };
}

void
cl_accounts_rebuild(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	clear(accounts);
	ledger->skip_hints.count = 0;
	accounts->built = true;
	accounts->epoch = ledger->epoch;
	accounts->resources = cl_resource_count();
	cl_quota_nodes_build(ledger);
	cl_limit_usages_build(ledger);
	if (accounts->quota_nodes.count || ledger->model->limits.count)
		CL_EACH (alloc, ledger->allocs)
			if (alloc->job != CL_NONE)
				apply_to_charges(ledger, alloc, 1);
}

void
cl_accounts_forget(cl_ledger *ledger)
{
	ledger->accounts->built = false;
}

void
cl_accounts_open(cl_ledger *ledger)
{
	ledger->accounts = cl_calloc(1, sizeof(*ledger->accounts));
}

void
cl_accounts_close(cl_ledger *ledger)
{
	clear(ledger->accounts);
	free(ledger->accounts);
	ledger->accounts = NULL;
}
