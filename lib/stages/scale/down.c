/* Retiring nodes. One that is empty goes at once; the jobs on any other get plans to move. */
#include "base/json.h"
#include "ledger/outage.h"
#include "place/pass.h"
#include "repack/retire.h"
#include "stages/scale/catalog.h"

enum { SHARED_STAND_INS = 3072 };

struct shrinking {
	const struct cl_run *run;
	struct cl_catalog *catalog;
	struct cl_retirement retirement;
	struct cl_repack costs;
	struct cl_bin *nodes;
	uint64_t *candidates, *present;
	size_t words;
	struct cl_move_blocker *kept; /* by node: why it is no candidate */
	CL_VEC(cl_id_vec) spares;
	cl_qty dearest; /* price of any node, or CL_UNSET */
	int64_t before, bound;
};

/* Maintenance is no reason to keep a node. */
static bool
is_promised(const cl_ledger *ledger, const struct cl_subject *node)
{
	return CL_ANY(reservation, ledger->model->reservations,
	              reservation->users &&
	                      cl_occurrence(reservation, ledger->now).end > ledger->now &&
	                      cl_selects(reservation->nodes, node));
}

static enum cl_obstacle
obstacle_of(const cl_ledger *ledger, cl_id id, const struct cl_selector *nodes, bool only_empty)
{
	const struct cl_node *node = cl_node_at(ledger, id);
	struct cl_subject subject = cl_node_subject(node);

	if (!cl_selects(nodes, &subject))
		return CL_NOT_ASKED;
	if (cl_is_marked_to_stay(node->labels))
		return CL_MARKED_TO_STAY;
	if (is_promised(ledger, &subject))
		return CL_PROMISED;
	if (node->ready > ledger->now)
		return CL_BOOTING;
	return only_empty && cl_node_is_used(ledger, id) ? CL_NOT_EMPTY : CL_NO_OBSTACLE;
}

/* Replacing needs prices to compare, and moves, which a replay does not make. */
static void
add_spares(struct shrinking *shrinking, size_t present)
{
	struct cl_catalog *catalog = shrinking->catalog;

	CL_EACH (type, catalog->types) {
		int64_t count =
			(int64_t)CL_MIN(SHARED_STAND_INS / catalog->types.count + 1, present);

		if (type->node.price == CL_UNSET || shrinking->dearest == CL_UNSET ||
		    !shrinking->run->notes)
			continue;
		cl_stand_in(catalog, type, (size_t)CL_MIN(count, type->left));
		CL_PUSH(shrinking->spares, type->stand_ins);
	}
}

static void
list_candidates(struct shrinking *shrinking, const struct cl_selector *nodes, bool only_empty)
{
	cl_ledger *ledger = shrinking->run->ledger;
	const struct cl_node_set *present = cl_nodes_matching(ledger, NULL);
	size_t words = ledger->words, count = present->count;
	uint64_t *before = cl_no_nodes(ledger);

	cl_bits_or(before, present->bits, words);
	CL_EACH_BIT (node, before, words)
		shrinking->dearest = CL_MAX(shrinking->dearest, cl_node_at(ledger, node)->price);
	if (!only_empty)
		add_spares(shrinking, count);
	shrinking->words = ledger->words;
	shrinking->present = cl_no_nodes(ledger);
	shrinking->candidates = cl_no_nodes(ledger);
	shrinking->kept = cl_calloc(ledger->node_count + 1, sizeof(*shrinking->kept));
	shrinking->nodes = cl_calloc(ledger->node_count + 1, sizeof(*shrinking->nodes));
	cl_bits_or(shrinking->present, before, words);
	for (cl_id node = 0; node < ledger->node_count; node++)
		shrinking->nodes[node] = (struct cl_bin){ .cost = CL_UNSET };
	CL_EACH_BIT (node, before, words) {
		cl_qty price = cl_node_at(ledger, node)->price;

		shrinking->nodes[node].cost = shrinking->dearest == CL_UNSET ? 1
		                              : price == CL_UNSET            ? shrinking->dearest
		                                                             : price;
		shrinking->before += shrinking->nodes[node].cost;
		shrinking->kept[node] =
			(struct cl_move_blocker){ obstacle_of(ledger, node, nodes, only_empty),
			                          CL_NONE, CL_NONE };
		if (!shrinking->kept[node].obstacle)
			cl_bit_set(shrinking->candidates, node);
	}
	cl_price_stand_ins(shrinking->catalog, shrinking->nodes, CL_UNSET);
	shrinking->costs.nodes = shrinking->nodes;
	free(before);
}

/* The nodes that are no candidates are paid for whatever moves. */
static int64_t
least_cost(struct shrinking *shrinking, struct cl_move_planner *planner)
{
	size_t count = planner->ledger->node_count;
	struct cl_bin *nodes = cl_calloc(count + 1, sizeof(*nodes));
	struct cl_repack costs = shrinking->costs;
	int64_t bound = 0;

	for (cl_id node = 0; node < count; node++) {
		nodes[node] = shrinking->nodes[node];
		if (shrinking->kept[node].obstacle) {
			bound += nodes[node].cost;
			nodes[node].cost = 0;
		}
	}
	costs.nodes = nodes;
	bound += cl_least_cost_after_moves(planner, &costs);
	free(nodes);
	return bound;
}

static void
keep_for(struct shrinking *shrinking, cl_id node, cl_id job)
{
	if (node != CL_NONE && !shrinking->kept[node].obstacle)
		shrinking->kept[node] = (struct cl_move_blocker){ CL_WANTED, job, CL_NONE };
}

/* The job has just been placed by the moves from this one on. */
static void
keep_nodes_of(struct shrinking *shrinking, const struct cl_move_planner *planner, cl_id job,
              size_t first)
{
	cl_ids group = cl_group_of(planner->ledger, &job);

	CL_EACH (member, group)
		CL_EACH_JOB_ALLOC (alloc, planner->ledger, *member)
			keep_for(shrinking, alloc->node, job);
	for (size_t i = first; i < planner->moves.assignments.count; i++)
		CL_EACH_ENTRY (entry, &planner->moves, &planner->moves.assignments.at[i])
			keep_for(shrinking, entry->node, job);
}

/* Free room is not spare while moves could start a waiting job in it: those nodes are let be. */
static void
keep_wanted_nodes(struct shrinking *shrinking, struct cl_move_planner *planner)
{
	cl_ledger *ledger = planner->ledger;
	int64_t until = cl_search_budget_part(planner->search_budget, 3, INT64_MAX);
	struct cl_move_trial trial = cl_begin_moves(planner);
	cl_ids queue = cl_queue(ledger);
	cl_id_vec waiting = { 0 };

	CL_APPEND(waiting, queue);
	CL_EACH (job, waiting) {
		size_t first = planner->moves.assignments.count;

		if (planner->search_budget->spent < until &&
		    cl_is_waiting(cl_job_at(ledger, *job)) &&
		    cl_holds_its_place(planner->placer, *job) && cl_is_enough_free(ledger, *job) &&
		    cl_clear_for(planner, *job))
			keep_nodes_of(shrinking, planner, *job, first);
	}
	cl_end_moves(planner, trial, false);
	CL_EACH_BIT (node, shrinking->present, shrinking->words)
		if (shrinking->kept[node].obstacle == CL_WANTED) {
			cl_bit_clear(shrinking->candidates, node);
			cl_bit_clear(planner->targets, node);
		}
	free(waiting.at);
}

static void
search(struct shrinking *shrinking, bool only_empty)
{
	const struct cl_run *run = shrinking->run;
	struct cl_move_planner planner;

	cl_move_planner_open(&planner, run->placer, run->jobs, shrinking->costs.search_budget);
	cl_bits_and(planner.targets, shrinking->present, shrinking->words);
	if (!only_empty)
		keep_wanted_nodes(shrinking, &planner);
	CL_EACH (type, shrinking->catalog->types)
		if (type->stand_ins.count)
			planner.delay = CL_MAX(planner.delay, type->boot);
	shrinking->retirement = (struct cl_retirement){ .planner = &planner,
		                                        .costs = &shrinking->costs,
		                                        .candidates = shrinking->candidates,
		                                        .spares = { shrinking->spares.at,
		                                                    shrinking->spares.count } };
	cl_retire(&shrinking->retirement);
	if (run->notes)
		shrinking->bound = least_cost(shrinking, &planner);
	shrinking->retirement.planner = NULL;
	cl_move_planner_close(&planner);
}

static struct cl_move_blocker
blocker_of(const struct shrinking *shrinking, cl_id node)
{
	const cl_ledger *ledger = shrinking->run->ledger;
	struct cl_move_blocker blocker = shrinking->kept[node];

	if (blocker.obstacle == CL_NOT_EMPTY)
		CL_EACH_NODE_ALLOC (alloc, ledger, node)
			if (!alloc->planned && !cl_job_at(ledger, alloc->job)->constraints->daemon)
				blocker.job = CL_MIN(blocker.job, alloc->job);
	return blocker.obstacle ? blocker : shrinking->retirement.stays[node];
}

static void
note_nodes(const struct shrinking *shrinking, const cl_id *real)
{
	const struct cl_run *run = shrinking->run;
	const struct cl_retirement *retirement = &shrinking->retirement;
	struct cl_text *totals = &run->notes->totals;
	int64_t stays[CL_OBSTACLES] = { 0 };

	cl_json_array(totals, "retire");
	CL_EACH_BIT (node, shrinking->present, shrinking->words) {
		struct cl_text *detail = cl_note(run->notes, CL_NOTED_NODE, node);
		bool goes = cl_bit(retirement->emptied, node);

		cl_json_bool(detail, "retire", goes);
		if (goes && run->emptied)
			CL_PUSH(*run->emptied, node);
		stays[blocker_of(shrinking, node).obstacle]++;
		if (goes)
			cl_json_string(totals, NULL, cl_node_name(run->ledger, node));
		else
			cl_note_move_blocker(detail, run->ledger, blocker_of(shrinking, node));
		if (goes && retirement->successor[node] != CL_NONE)
			cl_json_string(
				detail, "replaced_by",
				cl_name(cl_node_at(run->ledger, real[retirement->successor[node]])
			                        ->name));
	}
	cl_json_array_end(totals);
	cl_json_integer(totals, "removed", stays[CL_NO_OBSTACLE]);
	cl_json_object(totals, "stays");
	for (enum cl_obstacle obstacle = CL_NO_OBSTACLE + 1; obstacle < CL_OBSTACLES; obstacle++)
		if (stays[obstacle])
			cl_json_integer(totals, cl_obstacle_name(obstacle), stays[obstacle]);
	cl_json_object_end(totals);
	if (!stays[CL_NO_OBSTACLE])
		cl_conclude_because(run->notes, stays[CL_GAVE_UP] ? CL_MAYBE : CL_NO,
		                    "no node was found that can go");
}

static void
note_costs(const struct shrinking *shrinking)
{
	struct cl_text *totals = &shrinking->run->notes->totals;
	int64_t after = shrinking->before - shrinking->retirement.saving;
	bool priced = shrinking->dearest != CL_UNSET;
	cl_sum bought = cl_note_added(totals, shrinking->catalog);

	cl_json_string(totals, "objective", priced ? "price" : "nodes");
	cl_json_thousandths(totals, "remaining", (cl_sum)after * (priced ? 1 : CL_UNIT));
	if (priced) {
		cl_json_thousandths(totals, "price", bought);
		cl_json_thousandths(totals, "saving", shrinking->retirement.saving);
	}
	cl_note_bound(totals, after, CL_MIN(shrinking->bound, after), priced);
	cl_json_string(totals, "assumes", "a node counts for spread until its jobs have moved");
}

/* The moves wait for the last of the new nodes. */
static cl_time
start_of_moves(const struct shrinking *shrinking)
{
	const cl_ledger *ledger = shrinking->run->ledger;
	cl_time start = ledger->now;

	CL_EACH (entry, shrinking->retirement.moves.entries)
		start = CL_MAX(start, cl_node_at(ledger, entry->node)->ready);
	return start;
}

static void
remove_empty_nodes(const struct shrinking *shrinking)
{
	cl_ledger *ledger = shrinking->run->ledger;
	struct cl_outage outage = { 0 };
	cl_id_vec empty = { 0 };

	CL_EACH_BIT (node, shrinking->retirement.emptied, shrinking->words)
		if (!cl_node_is_used(ledger, node))
			CL_PUSH(empty, node);
	cl_remove_nodes(ledger, CL_IDS(empty), &outage);
	cl_outage_free(&outage);
	free(empty.at);
}

static bool
holds_only_daemons(const cl_ledger *ledger, cl_id node)
{
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!cl_job_at(ledger, alloc->job)->constraints->daemon)
			return false;
	return true;
}

/* What --empty comes to, where nobody reads why the other nodes stay. */
static void
retire_without_search(cl_ledger *ledger, const struct cl_selector *nodes)
{
	struct cl_outage outage = { 0 };
	cl_id_vec empty = { 0 };

	for (cl_id node = 0; node < ledger->node_count; node++)
		if (!cl_node_at(ledger, node)->removed && holds_only_daemons(ledger, node) &&
		    !obstacle_of(ledger, node, nodes, true))
			CL_PUSH(empty, node);
	if (empty.count)
		cl_remove_nodes(ledger, CL_IDS(empty), &outage);
	cl_outage_free(&outage);
	free(empty.at);
}

void
cl_scale_down(const struct cl_run *run, struct cl_catalog *catalog,
              struct cl_search_budget *search_budget, const struct cl_selector *nodes,
              bool only_empty)
{
	struct shrinking shrinking = { .run = run,
		                       .catalog = catalog,
		                       .costs = { .placer = run->placer,
		                                  .search_budget = search_budget,
		                                  .pools = { catalog->pools.at,
		                                             catalog->pools.count } },
		                       .dearest = CL_UNSET };

	cl_drop_moves(run->ledger);
	cl_place_waiting(run->placer, NULL, run->explain);
	if (only_empty && !run->notes) {
		retire_without_search(run->ledger, nodes);
		return;
	}
	cl_mark mark = cl_trial(run->ledger);

	list_candidates(&shrinking, nodes, only_empty);
	search(&shrinking, only_empty);
	cl_rollback(run->ledger, mark);
	cl_id *real = cl_buy_stand_ins(catalog, &shrinking.retirement.moves);

	if (run->notes) {
		note_nodes(&shrinking, real);
		note_costs(&shrinking);
	}
	cl_plan_moves(run->ledger, &shrinking.retirement.moves, start_of_moves(&shrinking),
	              run->notes);
	cl_doubt_full_nodes(run);
	remove_empty_nodes(&shrinking);
	cl_retirement_free(&shrinking.retirement);
	CL_FREE_ALL(shrinking.nodes, shrinking.candidates, shrinking.present, shrinking.kept,
	            shrinking.spares.at, real);
}
