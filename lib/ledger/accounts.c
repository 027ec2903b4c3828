/* Passes each hold on to the pools and buckets that count it. */
#include "ledger/tabs.h"

struct cl_demand
cl_demand_of(const struct cl_size *size, size_t resource)
{
	struct cl_demand demand = {
		.per_task = cl_amount_or(size->requests, resource, 0),
		.per_node = cl_amount_or(size->node_requests, resource, 0),
		.once = cl_amount_or(size->charges, resource, 0),
	};

	if (resource == CL_PODS)
		demand.per_task = CL_MAX(demand.per_task, CL_UNIT);
	if (resource == CL_NODES)
		demand = (struct cl_demand){ .per_node = CL_UNIT };
	return demand;
}

int64_t
cl_fewest_nodes(const struct cl_job *job, int64_t tasks)
{
	int64_t most = job->terms->max_per_node;

	return most ? (tasks + most - 1) / most : tasks > 0;
}

cl_sum
cl_least_charge(const struct cl_job *job, size_t resource, int64_t tasks)
{
	struct cl_demand demand = cl_demand_of(job->size, resource);

	return demand.per_task * tasks + demand.per_node * cl_fewest_nodes(job, tasks) +
	       (tasks ? demand.once : 0);
}

cl_sum
cl_hold_charge(const cl_ledger *ledger, const struct cl_hold *hold, size_t resource, bool once)
{
	const struct cl_job *job = cl_job_at(ledger, hold->job);
	struct cl_demand demand = cl_demand_of(job->size, resource);
	int64_t nodes = hold->node == CL_NONE ? cl_fewest_nodes(job, hold->tasks) : hold->pays_node;

	return demand.per_task * hold->tasks + demand.per_node * nodes + (once ? demand.once : 0);
}

struct cl_tab *
cl_tab_of(const cl_ledger *ledger, cl_id job)
{
	const struct cl_accounts *accounts = ledger->accounts;

	if (job >= accounts->tab_of.count || !accounts->tab_of.at[job])
		return NULL;
	return &accounts->tabs.at[accounts->tab_of.at[job] - 1];
}

struct cl_line *
cl_line_of(const cl_ledger *ledger, cl_id job, cl_id bucket)
{
	struct cl_tab *tab = cl_tab_of(ledger, job);

	if (tab)
		CL_EACH (line, tab->lines)
			if (line->bucket == bucket)
				return line;
	return NULL;
}

struct cl_stake
cl_stake_of(cl_ledger *ledger, cl_id job, cl_id bucket, bool planned)
{
	const struct cl_line *line;

	cl_current_accounts(ledger);
	line = cl_line_of(ledger, job, bucket);
	return line ? line->stake[planned] : (struct cl_stake){ 0 };
}

/* A job that was placed elsewhere may name no flavor. Its first node then tells. */
static cl_sym
flavor_to_charge(cl_ledger *ledger, const struct cl_hold *hold)
{
	const struct cl_job *job = cl_job_at(ledger, hold->job);
	cl_flavors flavors = cl_flavors_of(ledger, hold->job);
	cl_id node = cl_is_placed(job) && job->placement ? job->placement->at[0].node : hold->node;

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
	const struct cl_tab *tab;

	cl_current_accounts(ledger);
	tab = cl_tab_of(ledger, job);
	return tab ? tab->flavor : cl_job_at(ledger, job)->flavor;
}

static struct cl_tab *
open_tab(cl_ledger *ledger, const struct cl_hold *hold)
{
	struct cl_accounts *accounts = ledger->accounts;
	cl_id tenant = cl_tenant_of(ledger, hold->job);
	cl_ids buckets = cl_buckets_of(ledger, hold->job);
	bool has_pools = cl_pools_of(ledger, tenant).count > 0;
	struct cl_tab *tab;

	if (!has_pools && !buckets.count)
		return NULL;
	if (!accounts->spare_tabs.count) {
		CL_PUSH(accounts->tabs, (struct cl_tab){ 0 });
		CL_PUSH(accounts->spare_tabs, (cl_id)accounts->tabs.count);
	}
	CL_EXTEND(accounts->tab_of, (size_t)hold->job + 1);
	accounts->tab_of.at[hold->job] = accounts->spare_tabs.at[--accounts->spare_tabs.count];
	tab = &accounts->tabs.at[accounts->tab_of.at[hold->job] - 1];
	tab->tenant = tenant;
	tab->flavor = flavor_to_charge(ledger, hold);
	tab->lines.count = 0;
	if (has_pools)
		CL_PUSH(tab->lines, (struct cl_line){ .bucket = CL_NONE });
	CL_EACH (bucket, buckets)
		CL_PUSH(tab->lines, (struct cl_line){ .bucket = *bucket });
	return tab;
}

bool
cl_line_covers(cl_ledger *ledger, const struct cl_line *line, const struct cl_hold *hold)
{
	const struct cl_bucket *bucket;

	if (line->bucket == CL_NONE)
		return true;
	bucket = cl_bucket_at(ledger, line->bucket);
	if (hold->node == CL_NONE)
		return cl_bucket_confines(ledger, bucket, hold->job);
	return !bucket->nodes || cl_bit(bucket->nodes->bits, hold->node);
}

void
cl_line_charge(cl_ledger *ledger, struct cl_line *line, const struct cl_hold *hold,
               enum cl_outlook outlook, int sign)
{
	const struct cl_tab *tab = cl_tab_of(ledger, hold->job);
	bool once = line->charged[outlook] == (sign < 0);

	line->charged[outlook] += sign;
	if (line->bucket != CL_NONE) {
		cl_bucket_charge(ledger, line, hold, once, sign);
		return;
	}
	CL_EACH (id, ledger->accounts->tenants.at[tab->tenant].pools) {
		const struct cl_pool *pool = cl_pool_at(ledger, *id);

		if (!pool->flavor || pool->flavor == tab->flavor)
			cl_pool_charge(ledger, *id, outlook,
			               sign * cl_hold_charge(ledger, hold, pool->resource, once));
	}
}

static void
apply_to_line(cl_ledger *ledger, struct cl_line *line, const struct cl_hold *hold, int sign)
{
	if (hold->node == CL_NONE) {
		line->admission = sign > 0 ? cl_hold_id(ledger, hold) + 1 : 0;
	} else {
		line->stake[hold->planned].tasks += (int64_t)sign * hold->tasks;
		line->stake[hold->planned].nodes += (int64_t)sign * hold->pays_node;
	}
	if (!hold->planned)
		cl_line_charge(ledger, line, hold, CL_AS_HELD, sign);
	if (ledger->accounts->has_diaries)
		cl_diary_note(ledger, line, hold, sign);
	if (ledger->accounts->has_settled && line->bucket == CL_NONE)
		cl_settle_hold(ledger, line, hold, sign);
}

static void
apply_to_tab(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	struct cl_accounts *accounts = ledger->accounts;
	struct cl_tab *tab = cl_tab_of(ledger, hold->job);

	if (!tab && sign > 0)
		tab = open_tab(ledger, hold);
	if (!tab)
		return;
	CL_EACH (line, tab->lines)
		if (cl_line_covers(ledger, line, hold))
			apply_to_line(ledger, line, hold, sign);
	tab->holds += sign;
	if (tab->holds == 0) {
		CL_PUSH(accounts->spare_tabs, accounts->tab_of.at[hold->job]);
		accounts->tab_of.at[hold->job] = 0;
	}
}

void
cl_accounts_apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	const struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built || accounts->epoch != ledger->epoch)
		return;
	if (accounts->usage.at)
		cl_usage_charge(ledger, hold, sign);
	if (accounts->pools.count || ledger->model->limits.count)
		apply_to_tab(ledger, hold, sign);
}

void
cl_accounts_job(cl_ledger *ledger, cl_id job)
{
	struct cl_accounts *accounts = ledger->accounts;

	if (!accounts->built)
		return;
	/* "*" may now stand for one resource more. */
	if (accounts->pools.count && accounts->resources != cl_resource_count())
		accounts->built = false;
	accounts->submissions.current = false;
	if (accounts->submissions.listed)
		CL_PUSH(accounts->submissions.jobs, job);
}

static void
clear(struct cl_accounts *accounts)
{
	CL_EACH (tenant, accounts->tenants) {
		free(tenant->pools.at);
		cl_diary_free(&tenant->diary);
	}
	CL_EACH (tab, accounts->tabs)
		free(tab->lines.at);
	cl_buckets_free(&accounts->limits);
	cl_map_free(&accounts->submissions.refused);
	cl_arena_free(&accounts->arena);
	free(accounts->submissions.jobs.at);
	free(accounts->submissions.refusals.at);
	free(accounts->tenants.at);
	free(accounts->downward.at);
	free(accounts->pools.at);
	free(accounts->tab_of.at);
	free(accounts->tabs.at);
	free(accounts->spare_tabs.at);
	free(accounts->usage.at);
	free(accounts->starts);
	free(accounts->settled_plans.at);
	free(accounts->unsettled_plans.at);
	*accounts = (struct cl_accounts){ 0 };
}

void
cl_accounts_rebuild(cl_ledger *ledger)
{
	struct cl_accounts *accounts = ledger->accounts;

	clear(accounts);
	accounts->built = true;
	accounts->epoch = ledger->epoch;
	accounts->resources = cl_resource_count();
	cl_pools_build(ledger);
	cl_buckets_build(ledger);
	if (accounts->pools.count || ledger->model->limits.count)
		CL_EACH (hold, ledger->holds)
			if (hold->job != CL_NONE)
				apply_to_tab(ledger, hold, 1);
}

void
cl_accounts_open(cl_ledger *ledger)
{
	ledger->accounts = cl_alloc(1, sizeof(*ledger->accounts));
}

void
cl_accounts_close(cl_ledger *ledger)
{
	clear(ledger->accounts);
	free(ledger->accounts);
	ledger->accounts = NULL;
}
