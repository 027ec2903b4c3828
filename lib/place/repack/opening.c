#include "place/repack/opening.h"

#include <string.h>

#include "base/heap.h"
#include "ledger/life.h"
#include "ledger/outage.h"
#include "place/walk.h"

enum { ORDERS = 32 };

/* The closed nodes in the order to open them for one kind of unit. They keep it while closed. */
struct order {
	const struct cl_size *size;
	const struct cl_node_set *allowed;
	bool single;
	cl_id_vec first; /* taken from rest so far, less some that have opened */
	cl_heap rest;
};

struct opener {
	const struct cl_repack *repack;
	cl_ledger *ledger;
	enum cl_thrift thrift;
	uint64_t *open, *usable, *nodes; /* nodes is for the attempt at hand */
	int64_t *pooled, *trial_pooled;
	struct order orders[ORDERS];
	size_t orders_made;
	/* The unit at hand: a waiting job's, or one of a layout. */
	cl_id job;
	const struct cl_layout *layout;
	size_t berth;
};

static void
mark_open(struct opener *opener, cl_id node)
{
	if (cl_bit(opener->open, node) || !cl_bit(opener->usable, node))
		return;
	cl_bit_set(opener->open, node);
	if (opener->repack->nodes[node].pool != CL_NONE)
		opener->pooled[opener->repack->nodes[node].pool]++;
}

static struct opener
opener_of(const struct cl_repack *repack, enum cl_thrift thrift)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	struct opener opener = { .repack = repack,
		                 .ledger = ledger,
		                 .thrift = thrift,
		                 .open = cl_no_nodes(ledger),
		                 .usable = cl_no_nodes(ledger),
		                 .nodes = cl_no_nodes(ledger),
		                 .pooled = cl_alloc(2 * repack->pools.count + 1, sizeof(int64_t)) };

	opener.trial_pooled = opener.pooled + repack->pools.count;
	for (cl_id node = 0; node < ledger->node_count; node++) {
		const struct cl_bin *bin = &repack->nodes[node];

		if (bin->cost == CL_UNSET)
			continue;
		cl_bit_set(opener.usable, node);
		if ((!bin->cost && bin->pool == CL_NONE) || cl_node_is_used(ledger, node))
			mark_open(&opener, node);
	}
	return opener;
}

static void
close_opener(struct opener *opener)
{
	free(opener->open);
	free(opener->usable);
	free(opener->nodes);
	free(opener->pooled);
	for (size_t i = 0; i < ORDERS; i++) {
		free(opener->orders[i].first.at);
		free(opener->orders[i].rest.at);
	}
}

static int64_t
unit_tasks(const struct opener *opener, bool held)
{
	cl_ids unit = cl_unit_of(opener->ledger, &opener->job);
	int64_t tasks = 0;

	CL_EACH (id, unit) {
		const struct cl_job *job = cl_job_at(opener->ledger, *id);

		if (job->state <= CL_ASSIGNED)
			tasks += held ? cl_held_tasks(opener->ledger, *id, false) : job->tasks;
	}
	return tasks;
}

/* Places the unit on opener->nodes if at least wanted tasks fit. Returns how many do. */
static int64_t
attempt(struct opener *opener, int64_t wanted)
{
	const struct cl_repack *repack = opener->repack;
	cl_ledger *ledger = opener->ledger;
	struct cl_how how = { .scorer = &cl_best_fit_scorer, .nodes = opener->nodes };
	cl_ids unit = cl_unit_of(ledger, &opener->job);
	cl_mark mark = cl_trial(ledger);

	if (repack->late && cl_bit(repack->prompt, opener->job))
		cl_bits_remove(opener->nodes, repack->late, ledger->words);
	bool placed = opener->layout ? cl_place_as_before(repack->placer, opener->layout,
	                                                  opener->berth, opener->nodes)
	                             : cl_place(repack->placer, opener->job, &how) == CL_YES;
	int64_t tasks = placed ? unit_tasks(opener, true) : 0;

	repack->effort->spent += 1500 + 4 * (int64_t)ledger->node_count;
	(tasks >= wanted ? cl_keep : cl_rollback)(ledger, mark);
	if (tasks >= wanted)
		CL_EACH (member, unit)
			CL_EACH_JOB_HOLD (hold, ledger, *member)
				if (!hold->planned && hold->node != CL_NONE)
					mark_open(opener, hold->node);
	return tasks;
}

/* Lower is opened sooner. A node that is too small for the unit's first job comes last. */
static int64_t
rank_of(const struct opener *opener, cl_needs needs, cl_id node)
{
	double share = 1e-9, cost = (double)opener->repack->nodes[node].cost;
	int64_t rank;

	CL_EACH (need, needs) {
		const cl_qty *free = opener->ledger->columns.at[need->resource].free;

		if (!free || free[node] < need->per_task + need->per_node)
			return INT64_MAX;
		share = CL_MAX(share,
		               (double)(need->per_task + need->per_node) / (double)free[node]);
	}
	double key = opener->thrift == CL_BEST_VALUE ? cost * share * (1 + share / 1024)
	             : opener->thrift == CL_ROOMIEST ? share * (1 + cost * 1e-12)
	                                             : cost + share / 2;

	/* Doubles that are not negative are in the order of their bits. */
	memcpy(&rank, &key, sizeof(rank));
	return rank;
}

static void
forget_opened(const struct opener *opener, struct order *order)
{
	size_t kept = 0;

	CL_EACH (node, order->first)
		if (!cl_bit(opener->open, *node))
			order->first.at[kept++] = *node;
	order->first.count = kept;
}

static struct order *
order_for(struct opener *opener, const struct cl_ask *ask, bool single)
{
	struct order *order;

	opener->repack->effort->spent += 20 * (int64_t)opener->ledger->node_count;
	for (order = opener->orders; order < opener->orders + ORDERS; order++) {
		if (order->size == ask->job->size && order->allowed == ask->allowed &&
		    order->single == single) {
			forget_opened(opener, order);
			return order;
		}
	}
	order = &opener->orders[opener->orders_made++ % ORDERS];
	order->size = ask->job->size;
	order->allowed = ask->allowed;
	order->single = single;
	order->first.count = order->rest.count = 0;
	CL_EACH_BIT (node, opener->usable, opener->ledger->words) {
		if (cl_bit(opener->open, node))
			continue;
		int64_t rank = cl_bit(ask->allowed->bits, node) ? rank_of(opener, ask->needs, node)
		                                                : INT64_MAX;

		if (rank < INT64_MAX || !single)
			cl_heap_push(&order->rest, (struct cl_heap_item){ rank, node, 0 });
	}
	return order;
}

/* Whether order->first can be made that long. */
static bool
reaches(const struct opener *opener, struct order *order, size_t count)
{
	while (order->first.count < count && order->rest.count) {
		cl_id node = cl_heap_pop(&order->rest).id;

		if (!cl_bit(opener->open, node))
			CL_PUSH(order->first, node);
	}
	return order->first.count >= count;
}

/* Adds up to this many more nodes to the attempt, and returns whether there was any. */
static bool
widen(struct opener *opener, const struct cl_ask *ask, struct order *order, size_t *next,
      size_t count)
{
	const struct cl_repack *repack = opener->repack;
	size_t added = 0;

	while (added < count && reaches(opener, order, *next + 1)) {
		cl_id node = order->first.at[(*next)++], pool = repack->nodes[node].pool;

		if ((order->single && !cl_node_room(ask, node, 1, NULL)) ||
		    (pool != CL_NONE && opener->trial_pooled[pool]++ >= repack->pools.at[pool]))
			continue;
		cl_bit_set(opener->nodes, node);
		added++;
	}
	return added;
}

static bool
place_on_more(struct opener *opener, int64_t wanted)
{
	cl_ledger *ledger = opener->ledger;
	bool single = unit_tasks(opener, false) == 1;
	struct cl_ask ask;

	cl_ask_open(&ask, ledger, opener->job, cl_without_plans(cl_window_now(ledger, opener->job)),
	            CL_RULE_BIT(CL_RULE_FLAVOR) | CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	struct order *order = order_for(opener, &ask, single);
	size_t next = 0;

	memcpy(opener->nodes, opener->open, ledger->words * sizeof(uint64_t));
	memcpy(opener->trial_pooled, opener->pooled, opener->repack->pools.count * sizeof(int64_t));
	for (size_t round = 0, count = 1; widen(opener, &ask, order, &next, count); round++) {
		if (attempt(opener, wanted) >= wanted)
			return true;
		count = round < 3 ? 1 : 2 * count;
	}
	/* The pools may allow an elastic job only some of its tasks. */
	return wanted > 1 && !opener->layout && attempt(opener, 1);
}

/* It gets as many tasks as all the nodes together would give it. */
static bool
place_unit(struct opener *opener)
{
	size_t bytes = opener->ledger->words * sizeof(uint64_t);
	int64_t wanted = opener->layout ? 1 : unit_tasks(opener, false);

	memcpy(opener->nodes, opener->open, bytes);
	if (attempt(opener, wanted) >= wanted)
		return true;
	memcpy(opener->nodes, opener->usable, bytes);
	int64_t most = attempt(opener, INT64_MAX);

	memcpy(opener->nodes, opener->open, bytes);
	return most &&
	       ((most < wanted && attempt(opener, most) >= most) || place_on_more(opener, most));
}

static bool
take_turn(struct cl_walk *walk, cl_id job)
{
	struct opener *opener = walk->context;

	opener->job = job;
	if (!cl_job_at(opener->ledger, job)->terms->daemon)
		place_unit(opener);
	return true;
}

void
cl_open_for_queue(const struct cl_repack *repack, enum cl_thrift thrift)
{
	struct opener opener = opener_of(repack, thrift);

	cl_walk(&(struct cl_walk){ .placer = repack->placer,
	                           .jobs = repack->jobs,
	                           .only_if_room = true,
	                           .retry = true,
	                           .turn = take_turn,
	                           .context = &opener });
	close_opener(&opener);
}

/* Places the units of a layout afresh, the largest first, until one fails. */
static bool
place_layout(struct opener *opener, const struct cl_layout *layout, bool may_open)
{
	if (!layout->berths.at)
		return true;
	cl_id_vec units = cl_layout_largest_first(layout, opener->ledger);
	bool placed = true;

	opener->layout = layout;
	for (size_t i = 0; placed && i < units.count; i++) {
		opener->berth = units.at[i];
		opener->job = layout->berths.at[opener->berth].job;
		memcpy(opener->nodes, opener->open, opener->ledger->words * sizeof(uint64_t));
		placed = cl_can_go_on(opener->repack->effort) &&
		         (may_open ? place_unit(opener) : attempt(opener, 1) > 0);
	}
	opener->layout = NULL;
	free(units.at);
	return placed;
}

bool
cl_open_for_layout(const struct cl_repack *repack, const struct cl_layout *layout,
                   enum cl_thrift thrift)
{
	struct opener opener = opener_of(repack, thrift);
	bool placed = place_layout(&opener, layout, true);

	close_opener(&opener);
	return placed;
}

static void
try_to_close(struct opener *opener, const struct cl_map *ours, cl_id node)
{
	cl_ledger *ledger = opener->ledger;
	cl_mark mark = cl_trial(ledger);
	struct cl_layout lifted = { 0 };
	cl_id_vec jobs = { 0 };

	cl_jobs_on_node(ledger, node, &jobs);
	CL_EACH (job, jobs) {
		cl_ids unit = cl_unit_of(ledger, job);

		CL_EACH (member, unit)
			if (cl_map_get(ours, *member) &&
			    cl_job_at(ledger, *member)->state == CL_ASSIGNED) {
				cl_layout_add(&lifted, ledger, *member);
				cl_unassign(ledger, *member);
			}
	}
	cl_bit_clear(opener->open, node);
	bool closed = !cl_node_is_used(ledger, node) && place_layout(opener, &lifted, false);

	if (!closed)
		cl_bit_set(opener->open, node);
	(closed ? cl_keep : cl_rollback)(ledger, mark);
	cl_layout_free(&lifted);
	free(jobs.at);
}

void
cl_close_light_nodes(const struct cl_repack *repack, const struct cl_layout *layout)
{
	struct opener opener = opener_of(repack, CL_BEST_VALUE);
	struct cl_map ours = { 0 };
	cl_heap lightest = { 0 };

	CL_EACH (berth, layout->berths)
		cl_map_put(&ours, berth->job);
	CL_EACH_BIT (node, opener.open, opener.ledger->words)
		if (repack->nodes[node].cost)
			cl_heap_push(&lightest, (struct cl_heap_item){
							(int64_t)cl_node_load(opener.ledger, node) /
								repack->nodes[node].cost,
							node, 0 });
	while (lightest.count && cl_can_go_on(repack->effort))
		try_to_close(&opener, &ours, cl_heap_pop(&lightest).id);
	free(lightest.at);
	cl_map_free(&ours);
	close_opener(&opener);
}
