/* Greedy packings under all the rules, which open a node only when those in use will not do. */
#include "ledger/life.h"
#include "ledger/outage.h"
#include "place/pass.h"
#include "repack/repack.h"

enum { ORDERS = 32 };

/* The closed nodes in the order to open them for one kind of group. They keep it while closed. */
struct order {
	const struct cl_request *request;
	const struct cl_node_set *allowed;
	bool single;
	cl_id_vec first; /* taken from rest so far, less some that have opened */
	cl_heap rest;
};

struct opener {
	const struct cl_repack *repack;
	cl_ledger *ledger;
	enum cl_node_order node_order;
	uint64_t *open, *usable, *nodes; /* nodes is for the attempt at hand */
	int64_t *pooled, *trial_pooled;
	struct order orders[ORDERS];
	size_t orders_made;
	/* The group at hand: a waiting job's, or one of a packing. */
	cl_id job;
	const struct cl_packing *packing;
	size_t assignment;
};

static void
mark_open(struct opener *opener, cl_id node)
{
	if (cl_bit(opener->open, node) || !cl_bit(opener->usable, node))
		return;
	cl_bit_set(opener->open, node);
	cl_draw(opener->pooled, &opener->repack->nodes[node], 1);
}

static struct opener
opener_of(const struct cl_repack *repack, enum cl_node_order node_order)
{
	cl_ledger *ledger = cl_placer_ledger(repack->placer);
	struct opener opener = { .repack = repack,
		                 .ledger = ledger,
		                 .node_order = node_order,
		                 .open = cl_no_nodes(ledger),
		                 .usable = cl_no_nodes(ledger),
		                 .nodes = cl_no_nodes(ledger),
		                 .pooled =
		                         cl_calloc(2 * repack->pools.count + 1, sizeof(int64_t)) };

	opener.trial_pooled = opener.pooled + repack->pools.count;
	for (cl_id node = 0; node < ledger->node_count; node++) {
		const struct cl_bin *bin = &repack->nodes[node];

		if (bin->cost == CL_UNSET)
			continue;
		cl_bit_set(opener.usable, node);
		if ((!bin->cost && !bin->draws.count) || cl_node_is_used(ledger, node))
			mark_open(&opener, node);
	}
	return opener;
}

static void
close_opener(struct opener *opener)
{
	CL_FREE_ALL(opener->open, opener->usable, opener->nodes, opener->pooled);
	for (size_t i = 0; i < ORDERS; i++)
		CL_FREE_ALL(opener->orders[i].first.at, opener->orders[i].rest.at);
}

static int64_t
group_tasks(const struct opener *opener, bool held)
{
	cl_ids group = cl_group_of(opener->ledger, &opener->job);
	int64_t tasks = 0;

	CL_EACH (id, group) {
		const struct cl_job *job = cl_job_at(opener->ledger, *id);

		if (job->state <= CL_ASSIGNED)
			tasks += held ? cl_held_tasks(opener->ledger, *id, false) : job->tasks;
	}
	return tasks;
}

/* Places the group on opener->nodes if at least wanted tasks fit. Returns how many do. */
static int64_t
attempt(struct opener *opener, int64_t wanted)
{
	const struct cl_repack *repack = opener->repack;
	cl_ledger *ledger = opener->ledger;
	struct cl_how how = { .scorer = &cl_best_fit_scorer, .nodes = opener->nodes };
	cl_ids group = cl_group_of(ledger, &opener->job);
	cl_mark mark = cl_trial(ledger);

	if (repack->late && cl_bit(repack->prompt, opener->job))
		cl_bits_remove(opener->nodes, repack->late, ledger->words);
	bool placed = opener->packing ? cl_place_as_before(repack->placer, opener->packing,
	                                                   opener->assignment, opener->nodes)
	                              : cl_place(repack->placer, opener->job, &how) == CL_YES;
	int64_t tasks = placed ? group_tasks(opener, true) : 0;

	repack->search_budget->spent += 1500 + 4 * (int64_t)ledger->node_count;
	(tasks >= wanted ? cl_keep : cl_rollback)(ledger, mark);
	if (tasks >= wanted)
		CL_EACH (member, group)
			CL_EACH_JOB_ALLOC (alloc, ledger, *member)
				if (!alloc->planned && alloc->node != CL_NONE)
					mark_open(opener, alloc->node);
	return tasks;
}

/* Lower is opened sooner. A node that is too small for the group's first job comes last. */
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
	double key = opener->node_order == CL_BEST_VALUE ? cost * share * (1 + share / 1024)
	             : opener->node_order == CL_LARGEST  ? share * (1 + cost * 1e-12)
	                                                 : cost + share / 2;

	/* Doubles that are not negative are in the order of their bits. */
	memcpy(&rank, &key, sizeof(rank));
	return rank;
}

static void
forget_opened(const struct opener *opener, struct order *order)
{
	CL_KEEP_IF(node, order->first, !cl_bit(opener->open, *node));
}

static struct order *
order_for(struct opener *opener, const struct cl_query *query, bool single)
{
	struct order *order;

	opener->repack->search_budget->spent += 20 * (int64_t)opener->ledger->node_count;
	for (order = opener->orders; order < opener->orders + ORDERS; order++) {
		if (order->request == query->job->request && order->allowed == query->allowed &&
		    order->single == single) {
			forget_opened(opener, order);
			return order;
		}
	}
	order = &opener->orders[opener->orders_made++ % ORDERS];
	order->request = query->job->request;
	order->allowed = query->allowed;
	order->single = single;
	order->first.count = order->rest.count = 0;
	CL_EACH_BIT (node, opener->usable, opener->ledger->words) {
		if (cl_bit(opener->open, node))
			continue;
		int64_t rank = cl_bit(query->allowed->bits, node)
		                       ? rank_of(opener, query->needs, node)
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
widen(struct opener *opener, const struct cl_query *query, struct order *order, size_t *next,
      size_t count)
{
	const struct cl_repack *repack = opener->repack;
	size_t added = 0;

	while (added < count && reaches(opener, order, *next + 1)) {
		cl_id node = order->first.at[(*next)++];

		if ((order->single && !cl_node_max_tasks(query, node, 1, NULL)) ||
		    !cl_may_draw(opener->trial_pooled, repack->pools.at, &repack->nodes[node]))
			continue;
		cl_draw(opener->trial_pooled, &repack->nodes[node], 1);
		cl_bit_set(opener->nodes, node);
		added++;
	}
	return added;
}

static bool
place_on_more(struct opener *opener, int64_t wanted)
{
	cl_ledger *ledger = opener->ledger;
	bool single = group_tasks(opener, false) == 1;
	struct cl_query query;

	cl_query_open(&query, ledger, opener->job,
	              cl_without_plans(cl_window_now(ledger, opener->job)),
	              CL_RULE_BIT(CL_RULE_FLAVOR) | CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	struct order *order = order_for(opener, &query, single);
	size_t next = 0;

	memcpy(opener->nodes, opener->open, ledger->words * sizeof(uint64_t));
	memcpy(opener->trial_pooled, opener->pooled, opener->repack->pools.count * sizeof(int64_t));
	for (size_t round = 0, count = 1; widen(opener, &query, order, &next, count); round++) {
		if (attempt(opener, wanted) >= wanted)
			return true;
		count = round < 3 ? 1 : 2 * count;
	}
	/* The pools may allow an elastic job only some of its tasks. */
	return wanted > 1 && !opener->packing && attempt(opener, 1);
}

/* It gets as many tasks as all the nodes together would give it. */
static bool
place_group(struct opener *opener)
{
	size_t bytes = opener->ledger->words * sizeof(uint64_t);
	int64_t wanted = opener->packing ? 1 : group_tasks(opener, false);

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
try_job(struct cl_pass *pass, cl_id job)
{
	struct opener *opener = pass->context;

	opener->job = job;
	if (!cl_job_at(opener->ledger, job)->constraints->daemon)
		place_group(opener);
	return true;
}

void
cl_open_for_queue(const struct cl_repack *repack, enum cl_node_order node_order)
{
	struct opener opener = opener_of(repack, node_order);

	cl_run_pass(&(struct cl_pass){ .placer = repack->placer,
	                               .jobs = repack->jobs,
	                               .only_if_room = true,
	                               .retry = true,
	                               .try_job = try_job,
	                               .context = &opener });
	close_opener(&opener);
}

/* Places the groups of a packing afresh, the largest first, until one fails. */
static bool
place_packing(struct opener *opener, const struct cl_packing *packing, bool may_open)
{
	if (!packing->assignments.at)
		return true;
	cl_id_vec groups = cl_packing_largest_first(packing, opener->ledger);
	bool placed = true;

	opener->packing = packing;
	for (size_t i = 0; placed && i < groups.count; i++) {
		opener->assignment = groups.at[i];
		opener->job = packing->assignments.at[opener->assignment].job;
		memcpy(opener->nodes, opener->open, opener->ledger->words * sizeof(uint64_t));
		placed = cl_can_go_on(opener->repack->search_budget) &&
		         (may_open ? place_group(opener) : attempt(opener, 1) > 0);
	}
	opener->packing = NULL;
	free(groups.at);
	return placed;
}

bool
cl_open_for_packing(const struct cl_repack *repack, const struct cl_packing *packing,
                    enum cl_node_order node_order)
{
	struct opener opener = opener_of(repack, node_order);
	bool placed = place_packing(&opener, packing, true);

	close_opener(&opener);
	return placed;
}

static void
try_to_close(struct opener *opener, const struct cl_map *ours, cl_id node)
{
	cl_ledger *ledger = opener->ledger;
	cl_mark mark = cl_trial(ledger);
	struct cl_packing lifted = { 0 };
	cl_id_vec jobs = { 0 };

	cl_jobs_on_node(ledger, node, &jobs);
	CL_EACH (job, jobs) {
		cl_ids group = cl_group_of(ledger, job);

		CL_EACH (member, group)
			if (cl_map_get(ours, *member) &&
			    cl_job_at(ledger, *member)->state == CL_ASSIGNED) {
				cl_packing_add(&lifted, ledger, *member);
				cl_unassign(ledger, *member);
			}
	}
	cl_bit_clear(opener->open, node);
	bool closed = !cl_node_is_used(ledger, node) && place_packing(opener, &lifted, false);

	if (!closed)
		cl_bit_set(opener->open, node);
	(closed ? cl_keep : cl_rollback)(ledger, mark);
	cl_packing_free(&lifted);
	free(jobs.at);
}

void
cl_close_light_nodes(const struct cl_repack *repack, const struct cl_packing *packing)
{
	struct opener opener = opener_of(repack, CL_BEST_VALUE);
	struct cl_map ours = { 0 };
	cl_heap lightest = { 0 };

	CL_EACH (assignment, packing->assignments)
		cl_map_put(&ours, assignment->job);
	CL_EACH_BIT (node, opener.open, opener.ledger->words)
		if (repack->nodes[node].cost)
			cl_heap_push(&lightest, (struct cl_heap_item){
							(int64_t)cl_node_load(opener.ledger, node) /
								repack->nodes[node].cost,
							node, 0 });
	while (lightest.count && cl_can_go_on(repack->search_budget))
		try_to_close(&opener, &ours, cl_heap_pop(&lightest).id);
	free(lightest.at);
	cl_map_free(&ours);
	close_opener(&opener);
}
