/* Capacity and free amounts, in one dense column for each resource. */
#include "ledger/books.h"
#include "ledger/tally.h"

static void
set_free(struct cl_column *column, cl_id node, cl_qty amount)
{
	column->total_free += CL_MAX(amount, 0) - CL_MAX(column->free[node], 0);
	column->free[node] = amount;
}

/* Wraps round rather than overflow, so that a release undoes even an absurd hold. */
static cl_qty
less(cl_qty amount, const struct cl_need *need, const struct cl_hold *hold, int sign)
{
	return (cl_qty)((uint64_t)amount - (uint64_t)(sign * cl_hold_takes(hold, need)));
}

void
cl_columns_apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, hold->job)->size);

	CL_EACH (need, needs) {
		struct cl_column *column = &ledger->columns.at[need->resource];

		if (column->free)
			set_free(column, hold->node,
			         less(column->free[hold->node], need, hold, sign));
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
	*count += i == *count;
	needs[i].resource = added.resource;
	needs[i].per_task += added.per_task;
	needs[i].per_node += added.per_node;
}

cl_needs
cl_work_out_needs(cl_ledger *ledger, const struct cl_size *size)
{
	size_t count = 0, most = size->requests.count + size->node_requests.count + 1;
	struct cl_need *needs = cl_arena_alloc(&ledger->books->arena, most * sizeof(*needs));

	CL_EXTEND(ledger->columns, cl_resource_count());
	CL_EACH (amount, size->requests)
		add_need(ledger, needs, &count,
		         (struct cl_need){ amount->value, 0, amount->resource });
	CL_EACH (amount, size->node_requests)
		add_need(ledger, needs, &count,
		         (struct cl_need){ 0, amount->value, amount->resource });
	if (ledger->columns.at[CL_PODS].free && cl_amount_or(size->requests, CL_PODS, 0) == 0)
		add_need(ledger, needs, &count, (struct cl_need){ CL_UNIT, 0, CL_PODS });
	CL_EXTEND(ledger->needs, (size_t)size->id + 1);
	return ledger->needs.at[size->id] = (cl_needs){ needs, count };
}

static void
set_capacity(struct cl_column *column, cl_id node, cl_qty amount)
{
	column->total += amount - column->capacity[node];
	column->capacity[node] = amount;
	set_free(column, node, amount);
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
	CL_EACH_NODE_HOLD (hold, ledger, id)
		if (!hold->planned)
			cl_columns_apply(ledger, hold, 1);
}

static bool
is_offered(const struct cl_model *model, size_t resource)
{
	CL_EACH (offer, model->offers)
		if (cl_amount_or(offer->node.capacity, resource, CL_UNSET) != CL_UNSET)
			return true;
	return false;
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
	CL_EACH (column, ledger->columns) {
		free(column->capacity);
		free(column->free);
	}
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
		CL_PUSH(ledger->nodes, (struct cl_node_state){ .first_hold = CL_NONE });
}

void
cl_columns_build(cl_ledger *ledger)
{
	cl_columns_free(ledger);
	count_nodes(ledger);
	/* Whole words let scans run in blocks, and the spare makes adding nodes linear. */
	size_t room = ledger->books->node_room = 64 * (ledger->words + ledger->words / 4 + 1);

	CL_EXTEND(ledger->columns, cl_resource_count());
	CL_EACH (node, ledger->model->nodes)
		CL_EACH (amount, node->capacity) {
			struct cl_column *column = &ledger->columns.at[amount->resource];

			if (column->free)
				continue;
			column->capacity = cl_alloc(room, sizeof(cl_qty));
			column->free = cl_alloc(room, sizeof(cl_qty));
		}
	find_cluster_wide(ledger);
	for (cl_id node = 0; node < ledger->node_count; node++)
		fill_node(ledger, node);
}

static void
start_epoch(cl_ledger *ledger)
{
	struct cl_books *books = ledger->books;

	ledger->epoch++;
	ledger->version++;
	ledger->releases++;
	ledger->settled_releases++;
	ledger->rules_in_play.count = 0;
	cl_unstated_drop(ledger);
	books->journal_start += books->journal.count + 1;
	books->journal.count = 0;
	cl_tallies_forget(ledger);
	cl_node_sets_reset(ledger);
}

static bool
columns_suit(const cl_ledger *ledger, cl_id id)
{
	CL_EACH (amount, cl_node_at(ledger, id)->capacity)
		if (amount->resource >= ledger->columns.count ||
		    !ledger->columns.at[amount->resource].free)
			return false;
	return ledger->model->nodes.count <= ledger->books->node_room &&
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
	start_epoch(ledger);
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
