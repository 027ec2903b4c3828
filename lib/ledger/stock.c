#include "ledger/stock.h"

static uint64_t
counter_key(const struct cl_device_pool *pool, const struct cl_attribute *counter)
{
	return cl_pair(pool->name, counter->name);
}

void
cl_stock_consume(struct cl_stock *stock, const struct cl_stocked *stocked, int sign)
{
	CL_EACH (each, stocked->device->consumes)
		*cl_map_put(&stock->counters, counter_key(stocked->pool, each)) -=
			(uint64_t)(sign * each->value);
}

bool
cl_stock_covers(const struct cl_stock *stock, const struct cl_stocked *stocked, int times)
{
	return CL_ALL(each, stocked->device->consumes,
	              (cl_qty)*cl_map_get(&stock->counters, counter_key(stocked->pool, each)) >=
	                      times * each->value);
}

struct cl_stocked *
cl_stock_find(const struct cl_stock *stock, const struct cl_claim_grant *grant)
{
	return CL_FIND(each, stock->devices,
	               each->device->name == grant->device && each->pool->name == grant->pool);
}

static void
hold(struct cl_stock *stock, struct cl_stocked *stocked, cl_sym holder)
{
	if (!stocked->holder)
		cl_stock_consume(stock, stocked, 1);
	stocked->holder = !stocked->holder || stocked->holder == holder ? holder : CL_NONE;
}

static void
hold_for(struct cl_stock *stock, struct cl_stocked *stocked, const struct cl_request *request,
         const struct cl_claim_grant *grant)
{
	const struct cl_claim_request *asked = cl_request_granted(request->claims, grant);

	if (stocked && !(asked && asked->admin))
		hold(stock, stocked,
		     cl_is_of_shared_claim(request, grant) ? grant->claim : CL_NONE);
}

static void
hold_from_afar(struct cl_stock *stock, const cl_ledger *ledger, struct cl_stocked *stocked,
               struct cl_window window)
{
	cl_ids holders = cl_holders_of(ledger, cl_pair(stocked->pool->name, stocked->device->name));

	CL_EACH (id, holders) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, *id);

		CL_EACH (grant, *alloc->grants)
			if (grant->device == stocked->device->name &&
			    grant->pool == stocked->pool->name && cl_alloc_meets(alloc, window))
				hold_for(stock, stocked, cl_job_at(ledger, alloc->job)->request,
				         grant);
	}
}

/* A device that the node does not reach can still draw on the counters of those that it does. */
static void
add_pool(struct cl_stock *stock, const struct cl_claimant *where, const struct cl_device_pool *pool,
         bool is_own)
{
	struct cl_subject node = cl_node_subject(cl_node_at(where->ledger, where->node));

	CL_EACH (counter, pool->counters)
		*cl_map_put(&stock->counters, counter_key(pool, counter)) =
			(uint64_t)counter->value;
	CL_EACH (device, pool->devices) {
		struct cl_stocked stocked = { pool, device, 0 };

		if (where->window && device->held_by)
			hold(stock, &stocked, CL_NONE);
		if (where->window && !is_own)
			hold_from_afar(stock, where->ledger, &stocked, *where->window);
		if (is_own || cl_reaches(device->nodes, &node))
			CL_PUSH(stock->devices, stocked);
	}
}

void
cl_stock_open(struct cl_stock *stock, cl_ledger *ledger, cl_id id, const struct cl_window *window)
{
	const struct cl_node *node = cl_node_at(ledger, id);
	struct cl_claimant where = { .ledger = ledger, .node = id, .window = window };

	*stock = (struct cl_stock){ 0 };
	if (!cl_node_is_up(node))
		return;
	CL_EACH (pool, node->pools)
		add_pool(stock, &where, pool, true);
	CL_EACH_NODE_ALLOC (alloc, ledger, id)
		if (window && alloc->grants && cl_alloc_meets(alloc, *window))
			CL_EACH (grant, *alloc->grants)
				hold_for(stock, cl_stock_find(stock, grant),
				         cl_job_at(ledger, alloc->job)->request, grant);
	if (!ledger->model->device_pools.count)
		return;
	const struct cl_reach *reach = cl_reach_of(ledger, id);

	/* A node's own pool hides another of its name. */
	CL_EACH (each, reach->pools) {
		const struct cl_device_pool *pool = &ledger->model->device_pools.at[*each];

		if (!CL_ANY(own, node->pools, own->name == pool->name))
			add_pool(stock, &where, pool, false);
	}
}

void
cl_stock_close(struct cl_stock *stock)
{
	free(stock->devices.at);
	cl_map_free(&stock->counters);
}

struct cl_claimable
cl_count_claimable(cl_ledger *ledger, cl_id node, size_t resource)
{
	struct cl_claimable found = { 0 };
	struct cl_stock stock;

	if (!cl_node_at(ledger, node)->pools.count)
		return found;
	cl_stock_open(&stock, ledger, node, &(struct cl_window){ 0 });
	CL_EACH (each, stock.devices) {
		if (each->device->resource != resource)
			continue;
		const struct cl_attribute *memory =
			cl_attribute_of(each->device->capacity, each->pool->driver, "memory");
		bool is_idle = !each->holder && cl_stock_covers(&stock, each, 1);
		cl_qty bytes = memory && is_idle ? memory->value : 0;

		found.count++;
		found.idle += is_idle;
		found.has_memory |= memory != NULL;
		found.memory += bytes;
		found.largest_memory = CL_MAX(found.largest_memory, bytes);
	}
	cl_stock_close(&stock);
	return found;
}

cl_qty
cl_truly_free(cl_ledger *ledger, cl_id node, size_t resource)
{
	struct cl_claimable claimable = cl_count_claimable(ledger, node, resource);
	cl_qty free = ledger->columns.at[resource].free[node];

	return claimable.count ? CL_MIN(free, claimable.idle * CL_UNIT) : free;
}
