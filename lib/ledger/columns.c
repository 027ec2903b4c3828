/* Capacity and free amounts, in one dense column for each resource. */
#include "ledger/charges.h"
#include "ledger/domain_counts.h"
#include "ledger/private.h"

static void
set_free(struct cl_column *column, cl_id node, cl_qty amount)
{
	column->total_free += CL_MAX(amount, 0) - CL_MAX(column->free[node], 0);
	column->free[node] = amount;
}

/* Wraps round rather than overflow, so that a release undoes even an absurd allocation. */
static cl_qty
less(cl_qty amount, const struct cl_need *need, const struct cl_alloc *alloc, int sign)
{
	return (cl_qty)((uint64_t)amount - (uint64_t)(sign * cl_alloc_takes(alloc, need)));
}

static void
add_weight(const cl_ledger *ledger, struct cl_node_weights *weights, const struct cl_alloc *alloc,
           int sign)
{
	CL_EXTEND(weights->sums, (size_t)alloc->node + 1);
	cl_qty *sum = &weights->sums.at[alloc->node];

	*sum = (cl_qty)(*sum +
	                (cl_sum)weights->of(cl_job_at(ledger, alloc->job)) * alloc->tasks * sign);
}

void
cl_weights_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	CL_EACH (weights, ledger->priv->weights)
		add_weight(ledger, weights, alloc, sign);
}

cl_qty
cl_weight_on(cl_ledger *ledger, cl_id node, cl_task_weight *weight)
{
	CL_EACH (each, ledger->priv->weights)
		if (each->of == weight)
			return node < each->sums.count ? each->sums.at[node] : 0;
	struct cl_node_weights weights = { .of = weight };
	cl_sum sum = 0;

	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned)
			sum += (cl_sum)weight(cl_job_at(ledger, alloc->job)) * alloc->tasks;
	if (!CL_CACHING)
		return (cl_qty)sum;
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE && !alloc->planned)
			add_weight(ledger, &weights, alloc, 1);
	CL_PUSH(ledger->priv->weights, weights);
	return (cl_qty)sum;
}

void
cl_columns_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);

	CL_EACH (need, needs) {
		struct cl_column *column = &ledger->columns.at[need->resource];

		if (column->free)
			set_free(column, alloc->node,
			         less(column->free[alloc->node], need, alloc, sign));
	}
}

static void
add_need(const cl_ledger *ledger, struct cl_need *needs, size_t *count, struct cl_need added)
{
	size_t i = 0;

	if ((!added.per_task && !added.per_node) || ledger->columns.at[added.resource].cluster_wide)
		return;
	while (i < *count && needs[i].resource != added.resource)
		i++;
	needs[i].is_claimed = i == *count && added.is_claimed;
	*count += i == *count;
	needs[i].resource = added.resource;
	needs[i].per_task += added.per_task;
	needs[i].per_node += added.per_node;
}

cl_needs
cl_work_out_needs(cl_ledger *ledger, const struct cl_request *request)
{
	cl_amounts claimed = cl_least_claimed(request->claims);
	size_t count = 0,
	       most = request->requests.count + request->node_requests.count + claimed.count + 1;
	struct cl_need *needs = cl_arena_alloc(&ledger->priv->arena, most * sizeof(*needs));

	CL_EXTEND(ledger->columns, cl_resource_count());
	CL_EACH (amount, request->requests)
		add_need(ledger, needs, &count,
		         (struct cl_need){ amount->value, 0, (cl_id)amount->resource, false });
	CL_EACH (amount, request->node_requests)
		add_need(ledger, needs, &count,
		         (struct cl_need){ 0, amount->value, (cl_id)amount->resource, false });
	CL_EACH (amount, claimed)
		add_need(ledger, needs, &count,
		         (struct cl_need){ amount->value, 0, (cl_id)amount->resource, true });
	if (ledger->columns.at[CL_PODS].free && cl_amount_or(request->requests, CL_PODS, 0) == 0)
		add_need(ledger, needs, &count, (struct cl_need){ CL_UNIT, 0, CL_PODS, false });
	CL_EXTEND(ledger->needs, (size_t)request->id + 1);
	return ledger->needs.at[request->id] = (cl_needs){ needs, count };
}

static void
set_capacity(struct cl_column *column, cl_id node, cl_qty amount)
{
	column->total += amount - column->capacity[node];
	column->capacity[node] = amount;
	column->largest = CL_MAX(column->largest, amount);
	set_free(column, node, amount);
	cl_forget_full_plans(column->full_plans, node);
}

/* The node's columns must be at zero. */
static void
fill_node(cl_ledger *ledger, cl_id id)
{
	const struct cl_node *node = cl_node_at(ledger, id);

	if (cl_node_is_up(node)) {
		if (ledger->columns.at[CL_PODS].free)
			set_capacity(&ledger->columns.at[CL_PODS], id, CL_ANY_PODS);
		CL_EACH (amount, node->capacity)
			set_capacity(&ledger->columns.at[amount->resource], id, amount->value);
	}
	CL_EACH_NODE_ALLOC (alloc, ledger, id)
		if (!alloc->planned)
			cl_columns_apply(ledger, alloc, 1);
}

static bool
is_offered(const struct cl_model *model, size_t resource)
{
	return CL_ANY(offer, model->offers,
	              cl_amount_or(offer->node.capacity, resource, CL_UNSET) != CL_UNSET);
}

/* Slurm's limits are left out: its importer puts licences in charges. */
static void
find_cluster_wide(cl_ledger *ledger)
{
	CL_EACH (limit, ledger->model->limits)
		CL_EACH (amount, limit->max)
			if (!limit->slurm.count && amount->resource > CL_NODES &&
			    !ledger->columns.at[amount->resource].free &&
			    !cl_resource_is_device(amount->resource) &&
			    !is_offered(ledger->model, amount->resource))
				ledger->columns.at[amount->resource].cluster_wide = true;
}

void
cl_columns_free(cl_ledger *ledger)
{
	for (cl_id node = 0; node < ledger->nodes.count; node++)
		cl_timeline_drop(ledger, node);
	CL_EACH (column, ledger->columns)
		CL_FREE_ALL(column->capacity, column->free, column->full_plans);
	ledger->columns.count = 0;
	ledger->needs.count = 0;
}

static void
count_nodes(cl_ledger *ledger)
{
	ledger->node_count = ledger->model->nodes.count;
	ledger->words = cl_words(ledger->node_count);
	CL_EXTEND(ledger->planned_nodes, ledger->words + 1);
	while (ledger->nodes.count < ledger->node_count)
		CL_PUSH(ledger->nodes, (struct cl_node_state){ .first_alloc = CL_NONE });
}

void
cl_columns_build(cl_ledger *ledger)
{
	cl_columns_free(ledger);
	count_nodes(ledger);
	/* Whole words let scans run in blocks, and the spare makes adding nodes linear. */
	size_t length = ledger->priv->column_length = 64 * (ledger->words + ledger->words / 4 + 1);

	CL_EXTEND(ledger->columns, cl_resource_count());
	CL_EACH (node, ledger->model->nodes)
		CL_EACH (amount, node->capacity) {
			struct cl_column *column = &ledger->columns.at[amount->resource];

			if (column->free)
				continue;
			column->capacity = cl_calloc(length, sizeof(cl_qty));
			column->free = cl_calloc(length, sizeof(cl_qty));
		}
	find_cluster_wide(ledger);
	for (cl_id node = 0; node < ledger->node_count; node++)
		fill_node(ledger, node);
}

static void
start_epoch(cl_ledger *ledger)
{
	struct cl_ledger_private *priv = ledger->priv;

	ledger->epoch++;
	ledger->version++;
	cl_forget_changes(priv);
	ledger->rules_in_play.count = 0;
	priv->journal_start += priv->journal.count + 1;
	priv->journal.count = 0;
	cl_counters_forget(ledger);
	cl_node_sets_reset(ledger);
}

static bool
columns_suit(const cl_ledger *ledger, cl_id id)
{
	CL_EACH (amount, cl_node_at(ledger, id)->capacity)
		if (amount->resource >= ledger->columns.count ||
		    !ledger->columns.at[amount->resource].free)
			return false;
	return ledger->model->nodes.count <= ledger->priv->column_length &&
	       ledger->model->nodes.count <= ledger->node_count + (id == ledger->node_count);
}

void
cl_node_changed(cl_ledger *ledger, cl_id id)
{
	if (columns_suit(ledger, id)) {
		count_nodes(ledger);
		cl_timeline_drop(ledger, id);
		CL_EACH (column, ledger->columns)
			if (column->free)
				set_capacity(column, id, 0);
		fill_node(ledger, id);
	} else {
		cl_columns_build(ledger);
	}
	bool keeps_accounts = cl_accounts_lift_node(ledger, id);

	start_epoch(ledger);
	if (keeps_accounts)
		cl_accounts_return_node(ledger, id);
}

void
cl_policy_changed(cl_ledger *ledger)
{
	CL_EXTEND(ledger->columns, cl_resource_count());
	CL_EACH (column, ledger->columns)
		column->cluster_wide = false;
	find_cluster_wide(ledger);
	ledger->needs.count = 0;
	start_epoch(ledger);
}
