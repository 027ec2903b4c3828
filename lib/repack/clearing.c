/* Making room for a job by moving others: the fewest, and then those that lose the least work. */
#include "ledger/life.h"
#include "repack/moves.h"
#include "rules/resources.h"
#include "rules/verify.h"

enum { MOVE_SETS_PER_SIZE = 2048, MOST_CHAINS = 24, MOST_LINKS = 32, MOST_FAILURES = 3000 };
enum { PARTS_FOR_DOMAINS = 256 };

/* The search for room for one task. */
struct search {
	struct cl_move_planner *planner;
	struct cl_query query;
	CL_VEC(struct cl_source_node) source_nodes;
	size_t largest; /* number of movables */
	struct cl_move_sets move_sets;
	struct cl_packing best, tried;
	struct cl_move_cost move_cost; /* of best */
	cl_id node;                    /* of best, or CL_NONE */
	size_t failures;
};

static void
ask_about(struct cl_query *query, cl_ledger *ledger, cl_id job)
{
	cl_query_open(query, ledger, job, cl_window_now(ledger, job), 0);
}

static void
open_search(struct search *search, struct cl_move_planner *planner, cl_id job,
            const uint64_t *nodes)
{
	struct cl_source_node source_node;

	*search = (struct search){ .planner = planner,
		                   .node = CL_NONE,
		                   .move_cost = { INT64_MAX, 0 } };
	ask_about(&search->query, planner->ledger, job);
	CL_EACH_BIT (node, nodes, planner->ledger->words)
		if (cl_examine_source_node(&source_node, planner, &search->query, node)) {
			CL_PUSH(search->source_nodes, source_node);
			search->largest = CL_MAX(search->largest, source_node.movables.count);
		}
}

static void
close_search(struct search *search)
{
	CL_EACH (source_node, search->source_nodes)
		free(source_node->movables.at);
	CL_FREE_ALL(search->source_nodes.at, search->move_sets.all.at,
	            search->move_sets.victims.at);
	cl_packing_free(&search->best);
	cl_packing_free(&search->tried);
}

static int
by_move_cost(const void *a, const void *b, void *unused)
{
	return cl_move_cost_compare(((const struct cl_move_set *)a)->move_cost,
	                            ((const struct cl_move_set *)b)->move_cost);
}

static void
list_move_sets(struct search *search, size_t size)
{
	size_t each = CL_MAX(MOVE_SETS_PER_SIZE / (search->source_nodes.count + 1), 2);

	/* In a large cluster, a few source nodes mean one domain of many yet to be tried. */
	each = CL_MIN(each, CL_MAX(MOVE_SETS_PER_SIZE / search->planner->ledger->node_count, 4));
	search->move_sets.all.count = search->move_sets.victims.count = 0;
	CL_EACH (source_node, search->source_nodes)
		if (source_node->least <= (int64_t)size && size <= source_node->movables.count &&
		    cl_can_go_on(search->planner->search_budget))
			cl_list_move_sets(source_node, search->planner, &search->query, size, each,
			                  &search->move_sets);
	cl_sort(search->move_sets.all.at, search->move_sets.all.count, sizeof(struct cl_move_set),
	        by_move_cost, NULL);
}

static bool
take_task(cl_ledger *ledger, cl_id job, cl_id node)
{
	struct cl_query query;

	ask_about(&query, ledger, job);
	if (cl_node_max_tasks(&query, node, 1, NULL) < 1)
		return false;
	cl_take_with_devices(ledger, &(struct cl_alloc){ .job = job,
	                                                 .node = node,
	                                                 .tasks = 1,
	                                                 .slot = -1,
	                                                 .when = query.window.span });
	return true;
}

/* Lifts the victims, takes the room, and finds them new places. The caller undoes a failure. */
static bool
use_move_set(struct search *search, const struct cl_move_set *move_set, bool chains)
{
	struct cl_packing from = { 0 };
	bool done = true;

	for (size_t i = 0; done && i < move_set->count; i++)
		done = !cl_lift(search->planner, search->move_sets.victims.at[move_set->first + i],
		                &from)
		                .obstacle;
	done = done && take_task(search->planner->ledger, search->query.id, move_set->node) &&
	       cl_relocate(search->planner, &from, chains) == CL_NONE;
	cl_packing_free(&from);
	return done;
}

bool
cl_displace_for(struct cl_move_planner *planner, cl_id job)
{
	struct search search;
	bool done = false;

	open_search(&search, planner, job, planner->targets);
	for (size_t size = 1; !done && size <= search.largest && search.failures < MOST_LINKS;
	     size++) {
		list_move_sets(&search, size);
		for (size_t i = 0; !done && i < CL_MIN(search.move_sets.all.count, 8 * MOST_LINKS);
		     i++) {
			struct cl_move_trial trial = cl_begin_moves(planner);

			done = use_move_set(&search, &search.move_sets.all.at[i], false);
			cl_end_moves(planner, trial, done);
			search.failures++;
		}
	}
	close_search(&search);
	return done;
}

static bool
make_moves(struct search *search, const struct cl_packing *moves, cl_id node, bool keep)
{
	struct cl_move_trial trial = cl_begin_moves(search->planner);
	bool made = cl_carry_out(search->planner, moves) &&
	            take_task(search->planner->ledger, search->query.id, node);

	cl_end_moves(search->planner, trial, made && keep);
	return made;
}

static void
try_move_set(struct search *search, const struct cl_move_set *move_set, bool chains)
{
	struct cl_move_trial trial = cl_begin_moves(search->planner);
	bool done = use_move_set(search, move_set, chains);

	cl_moves_since(search->planner, trial, &search->tried);
	cl_end_moves(search->planner, trial, false);
	struct cl_move_cost move_cost =
		cl_move_cost_of_moves(search->planner->ledger, &search->tried);

	if (!done || cl_move_cost_compare(move_cost, search->move_cost) >= 0 ||
	    !make_moves(search, &search->tried, move_set->node, false)) {
		search->failures++;
		return;
	}
	struct cl_packing worse = search->best;

	search->best = search->tried;
	search->tried = worse;
	search->move_cost = move_cost;
	search->node = move_set->node;
}

/* A chain has at least one more move than the move set that it starts from. */
static void
try_move_sets(struct search *search, bool chains, int64_t until)
{
	struct cl_search_budget *search_budget = search->planner->search_budget;
	size_t most = chains ? MOST_CHAINS : MOST_FAILURES;

	search->failures = 0;
	for (size_t size = 1;
	     size <= search->largest && (int64_t)size + chains <= search->move_cost.moves &&
	     search->failures < most && search_budget->spent < until;
	     size++) {
		list_move_sets(search, size);
		CL_EACH (move_set, search->move_sets.all) {
			struct cl_move_cost least = { move_set->move_cost.moves + chains,
				                      move_set->move_cost.lost };

			if (cl_move_cost_compare(least, search->move_cost) >= 0 ||
			    search->failures >= most || search_budget->spent >= until ||
			    !cl_can_go_on(search_budget))
				break;
			try_move_set(search, move_set, chains);
		}
	}
}

/* Takes an allocation for one more task, where there is room or it is cheapest to make some. */
static bool
place_task(struct cl_move_planner *planner, cl_id job, const uint64_t *nodes)
{
	struct cl_query query;
	struct search search;

	ask_about(&query, planner->ledger, job);
	if (!cl_can_go_on(planner->search_budget) || cl_job_max_tasks(&query, 1, NULL) < 1)
		return false;
	CL_EACH_BIT (node, nodes, planner->ledger->words) {
		planner->search_budget->spent += 30;
		if (cl_node_max_tasks(&query, node, 1, NULL) > 0)
			return take_task(planner->ledger, job, node);
	}
	open_search(&search, planner, job, nodes);
	try_move_sets(&search, false, cl_search_budget_part(planner->search_budget, 2, 100000000));
	try_move_sets(&search, true,
	              cl_search_budget_part(planner->search_budget, 4,
	                                    search.node == CL_NONE ? 30000000 : 1000000));
	bool placed =
		search.node != CL_NONE && make_moves(&search, &search.best, search.node, true);

	close_search(&search);
	return placed;
}

/* Places each waiting member's minimum, and then what the gang's own still lacks. */
static bool
place_group(struct cl_move_planner *planner, cl_id job, const uint64_t *nodes)
{
	cl_ledger *ledger = planner->ledger;
	cl_id gang = cl_job_at(ledger, job)->gang;
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (id, group) {
		const struct cl_job *member = cl_job_at(ledger, *id);
		int32_t least = CL_MAX(cl_job_least(ledger->model, member), *id == job);

		cl_release_admission(ledger, *id);
		for (int32_t task = 0; cl_is_waiting(member) && task < least; task++)
			if (!place_task(planner, *id, nodes))
				return false;
	}
	CL_EACH (id, group)
		while (gang != CL_NONE && cl_is_waiting(cl_job_at(ledger, *id)) &&
		       cl_held_tasks(ledger, *id, false) < cl_job_at(ledger, *id)->tasks &&
		       !cl_gang_is_whole(ledger, gang, false) && place_task(planner, *id, nodes))
			continue;
	return true;
}

static bool
move_and_place(struct cl_move_planner *planner, const struct cl_packing *moves, cl_id job,
               bool keep)
{
	struct cl_move_trial trial = cl_begin_moves(planner);
	bool placed = cl_carry_out(planner, moves) &&
	              cl_place(planner->placer, job, &(struct cl_how){ 0 }) == CL_YES;

	cl_end_moves(planner, trial, placed && keep);
	return placed;
}

/* Replaces best if moves on these nodes do the job for less. */
static void
try_among(struct cl_move_planner *planner, cl_id job, const uint64_t *nodes,
          struct cl_packing *best)
{
	struct cl_move_trial trial = cl_begin_moves(planner);
	struct cl_packing moves = { 0 };

	if (place_group(planner, job, nodes))
		cl_moves_since(planner, trial, &moves);
	cl_end_moves(planner, trial, false);
	if (moves.assignments.count &&
	    (!best->assignments.count ||
	     cl_move_cost_compare(cl_move_cost_of_moves(planner->ledger, &moves),
	                          cl_move_cost_of_moves(planner->ledger, best)) < 0) &&
	    move_and_place(planner, &moves, job, false)) {
		cl_packing_free(best);
		*best = moves;
	} else {
		cl_packing_free(&moves);
	}
}

bool
cl_is_enough_free(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_needs needs = cl_needs_of(ledger, job->request);

	CL_EACH (need, needs)
		if (ledger->columns.at[need->resource].total_free <
		    (cl_sum)need->per_task * cl_job_least(ledger->model, job))
			return false;
	return true;
}

/* The label whose domains must be tried one by one, or 0. */
static cl_sym
confinement_of(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->gang != CL_NONE && ledger->model->gangs.at[job->gang].within)
		return ledger->model->gangs.at[job->gang].within;
	return job->tasks > 1 ? job->constraints->within : 0;
}

/* The roomiest first. Once one has done the job, the rest get a small part of the search budget. */
static void
try_domains(struct cl_move_planner *planner, cl_id job, cl_sym key, struct cl_packing *best)
{
	cl_ledger *ledger = planner->ledger;
	int64_t until = cl_search_budget_part(planner->search_budget, PARTS_FOR_DOMAINS, INT64_MAX);
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->request);
	const struct cl_domains *domains = cl_domains_of(ledger, key);
	cl_heap order = { 0 };

	for (cl_id domain = 0; domain < domains->count; domain++) {
		int64_t max_tasks = 0;

		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			max_tasks += cl_column_max_tasks(ledger, needs, domains->nodes[i], false);
		cl_heap_push(&order, (struct cl_heap_item){ -max_tasks, domain, 0 });
	}
	planner->search_budget->spent += 20 * (int64_t)ledger->node_count;
	while (order.count && (!best->assignments.count || planner->search_budget->spent < until)) {
		uint64_t *nodes = cl_no_nodes(ledger);

		cl_domain_add(ledger, cl_domains_of(ledger, key), cl_heap_pop(&order).id, nodes);
		try_among(planner, job, nodes, best);
		free(nodes);
	}
	free(order.at);
}

bool
cl_clear_for(struct cl_move_planner *planner, cl_id job)
{
	cl_sym key = confinement_of(planner->ledger, job);
	struct cl_packing best = { 0 };

	if (key)
		try_domains(planner, job, key, &best);
	else
		try_among(planner, job, planner->targets, &best);
	bool cleared = best.assignments.count && move_and_place(planner, &best, job, true);

	cl_packing_free(&best);
	return cleared;
}

static int64_t
nodes_of_group(const cl_ledger *ledger, cl_id job)
{
	cl_ids group = cl_group_of(ledger, &job);
	int64_t nodes = 0;

	CL_EACH (member, group)
		CL_EACH_JOB_ALLOC (alloc, ledger, *member)
			nodes += alloc->pays_node;
	return nodes;
}

/* So many nodes must gain room, each needs so many to leave, and one move leaves so many nodes. */
int64_t
cl_least_moves_for(struct cl_move_planner *planner, cl_id job, int64_t tasks)
{
	cl_ledger *ledger = planner->ledger;
	int64_t least = INT32_MAX, most_tasks = 1, widest = 1;
	struct search search;

	open_search(&search, planner, job, planner->targets);
	CL_EACH_BIT (node, search.query.allowed->bits, ledger->words)
		tasks -= cl_column_max_tasks(ledger, search.query.needs, node, false);
	CL_EACH (source_node, search.source_nodes) {
		int64_t gain =
			cl_column_max_tasks(ledger, search.query.needs, source_node->node, true) -
			cl_column_max_tasks(ledger, search.query.needs, source_node->node, false);

		least = CL_MIN(least, source_node->least);
		most_tasks = CL_MAX(most_tasks, gain);
		CL_EACH (movable, source_node->movables) {
			int64_t nodes = nodes_of_group(ledger, movable->job);

			widest = CL_MAX(widest, nodes);
		}
	}
	close_search(&search);
	if (tasks <= 0 || least == INT32_MAX)
		return 0;
	return CL_MAX(least, ((tasks + most_tasks - 1) / most_tasks * least + widest - 1) / widest);
}
