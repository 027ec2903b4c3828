#include "repack/retire.h"

#include "ledger/outage.h"

enum order { FEWEST_MOVES, LIGHTEST, DEAREST, ORDERS };
enum depth {
	QUICK,    /* jobs move to where there is room */
	THOROUGH, /* then also by chains of moves, and onto spares */
	RENEWING, /* onto spares first */
};
enum { MOST_MERGED = 8 };

struct candidate {
	cl_id node;
	bool stuck;
	double key;
	struct cl_move_cost move_cost;
};

/* One pass over the candidates, in one order. */
struct attempt {
	struct cl_retirement result;
	struct cl_move_planner *planner;
	cl_ledger *ledger;
	CL_VEC(struct candidate) candidates;
	size_t *spares_taken; /* by list */
	int64_t *pooled;
	cl_id_vec jobs;
};

static int64_t
cost_of(const struct attempt *attempt, cl_id node)
{
	return attempt->result.costs->nodes[node].cost;
}

/* Lists the leads of the groups on the node in attempt->jobs, or says what cannot leave. */
static struct cl_move_blocker
list_leavers(struct attempt *attempt, cl_id node)
{
	cl_ledger *ledger = attempt->ledger;
	size_t kept = 0;

	cl_jobs_on_node(ledger, node, &attempt->jobs);
	CL_EACH (job, attempt->jobs) {
		struct cl_move_blocker blocker = cl_move_blocker_of(attempt->planner, *job);

		if (cl_job_at(ledger, *job)->constraints->daemon)
			continue;
		if (cl_alloc_on(ledger, *job, node, true))
			blocker.obstacle = CL_COUNTED_ON;
		if (blocker.obstacle)
			return blocker;
		attempt->jobs.at[kept++] = cl_lead_of(ledger, *job);
	}
	attempt->jobs.count = kept;
	cl_sort_ids(&attempt->jobs);
	return (struct cl_move_blocker){ CL_NO_OBSTACLE, CL_NONE, CL_NONE };
}

/* On success the node is no target any more. On failure nothing has changed. */
static struct cl_move_blocker
evacuate(struct attempt *attempt, cl_id node, bool chains)
{
	struct cl_move_planner *planner = attempt->planner;
	struct cl_move_blocker blocker = list_leavers(attempt, node);
	struct cl_move_trial trial = cl_begin_moves(planner);
	struct cl_packing from = { 0 }, moves = { 0 };
	bool was_target = cl_bit(planner->targets, node);

	cl_bit_clear(planner->targets, node);
	for (size_t i = 0; !blocker.obstacle && i < attempt->jobs.count; i++)
		blocker = cl_lift(planner, attempt->jobs.at[i], &from);
	if (!blocker.obstacle && (blocker.job = cl_relocate(planner, &from, chains)) != CL_NONE)
		blocker.obstacle = CL_NO_ROOM;
	cl_moves_since(planner, trial, &moves);
	cl_end_moves(planner, trial, false);
	trial = cl_begin_moves(planner);
	if (!blocker.obstacle && !cl_carry_out(planner, &moves))
		blocker = (struct cl_move_blocker){ CL_NO_ROOM, attempt->jobs.at[0], CL_NONE };
	cl_end_moves(planner, trial, !blocker.obstacle);
	if (blocker.obstacle && was_target)
		cl_bit_set(planner->targets, node);
	cl_packing_free(&from);
	cl_packing_free(&moves);
	return blocker;
}

static int
compare_candidates(const void *first, const void *second, void *unused)
{
	const struct candidate *a = first, *b = second;

	if (a->stuck != b->stuck)
		return a->stuck - b->stuck;
	return a->key != b->key ? CL_COMPARE(a->key, b->key)
	                        : cl_move_cost_compare(a->move_cost, b->move_cost);
}

static void
rank_candidates(struct attempt *attempt, enum order order)
{
	CL_EACH_BIT (node, attempt->result.candidates, attempt->ledger->words) {
		struct cl_move_blocker blocker = list_leavers(attempt, node);
		struct candidate candidate = { .node = node, .stuck = blocker.obstacle };
		double cost = (double)cost_of(attempt, node);

		for (size_t i = 0; !candidate.stuck && i < attempt->jobs.count; i++)
			candidate.move_cost = cl_move_cost_sum(
				candidate.move_cost,
				cl_move_cost_of_group(attempt->ledger, attempt->jobs.at[i]));
		candidate.key = order == LIGHTEST
		                        ? cl_node_load(attempt->ledger, node) / (cost + 1e-9)
		                : order == DEAREST ? -cost
		                                   : 0;
		attempt->result.stays[node] =
			candidate.stuck ? blocker
					: (struct cl_move_blocker){ CL_GAVE_UP, CL_NONE, CL_NONE };
		CL_PUSH(attempt->candidates, candidate);
	}
	cl_sort(attempt->candidates.at, attempt->candidates.count, sizeof(struct candidate),
	        compare_candidates, NULL);
}

/* Jobs go first to the nodes that are tried last, since a node that takes one stays. */
static uint64_t *
prefer_the_last(struct attempt *attempt)
{
	size_t words = attempt->ledger->words, count = attempt->candidates.count, tiers = 0;
	uint64_t *sets = cl_calloc(CL_MOST_TIERS * words + 1, sizeof(*sets));

	for (size_t eighths = 7; eighths > 0; eighths = eighths > 4 ? eighths - 1 : eighths / 2) {
		uint64_t *set = sets + tiers * words;

		memcpy(set, attempt->planner->targets, words * sizeof(*set));
		for (size_t i = 0; i < count * eighths / 8; i++)
			if (!attempt->candidates.at[i].stuck)
				cl_bit_clear(set, attempt->candidates.at[i].node);
		attempt->planner->tiers[tiers++] = set;
	}
	return sets;
}

static bool
is_worth_trying(const struct attempt *attempt, cl_id node)
{
	enum cl_obstacle obstacle = attempt->result.stays[node].obstacle;

	return obstacle == CL_GAVE_UP || obstacle == CL_NO_ROOM;
}

static void
record_emptied(struct attempt *attempt, cl_id node, cl_id successor)
{
	cl_bit_set(attempt->result.emptied, node);
	attempt->result.stays[node].obstacle = CL_NO_OBSTACLE;
	attempt->result.successor[node] = successor;
	attempt->result.saving += cost_of(attempt, node);
}

static void
empty_nodes(struct attempt *attempt, bool chains, int64_t until)
{
	struct cl_search_budget *search_budget = attempt->planner->search_budget;

	CL_EACH (candidate, attempt->candidates) {
		cl_id node = candidate->node;

		if (!is_worth_trying(attempt, node) ||
		    (candidate->move_cost.moves &&
		     (search_budget->spent >= until || !cl_can_go_on(search_budget))))
			continue;
		attempt->result.stays[node] = evacuate(attempt, node, chains);
		if (!attempt->result.stays[node].obstacle)
			record_emptied(attempt, node, CL_NONE);
	}
}

static cl_id
next_spare(const struct attempt *attempt, size_t list)
{
	const cl_id_vec *spares = &attempt->result.spares.at[list];

	if (attempt->spares_taken[list] == spares->count)
		return CL_NONE;
	cl_id spare = spares->at[attempt->spares_taken[list]];
	const struct cl_repack *costs = attempt->result.costs;

	return cl_may_draw(attempt->pooled, costs->pools.at, &costs->nodes[spare]) ? spare
	                                                                           : CL_NONE;
}

/* With the spare in use, empties the candidate at first and some after it. Returns the saving. */
static int64_t
replace_with(struct attempt *attempt, size_t first, cl_id spare, bool keep)
{
	struct cl_move_planner *planner = attempt->planner;
	struct cl_move_trial trial = cl_begin_moves(planner);
	int64_t saving = -cost_of(attempt, spare);
	cl_id emptied[MOST_MERGED];
	bool was_target[MOST_MERGED];
	size_t count = 0;

	cl_bit_set(planner->targets, spare);
	for (size_t i = first, tries = 0; i < attempt->candidates.count && tries < MOST_MERGED;
	     i++) {
		cl_id node = attempt->candidates.at[i].node;

		if (!is_worth_trying(attempt, node))
			continue;
		tries++;
		was_target[count] = cl_bit(planner->targets, node);
		if (!evacuate(attempt, node, false).obstacle) {
			saving += cost_of(attempt, node);
			emptied[count++] = node;
		} else if (!count) {
			break;
		}
	}
	cl_end_moves(planner, trial, keep);
	for (size_t i = 0; i < count; i++)
		if (keep)
			record_emptied(attempt, emptied[i], spare);
		else if (was_target[i])
			cl_bit_set(planner->targets, emptied[i]);
	if (!keep)
		cl_bit_clear(planner->targets, spare);
	return saving;
}

static void
replace_node(struct attempt *attempt, size_t index)
{
	size_t best = SIZE_MAX;
	int64_t most = 0;

	for (size_t list = 0;
	     list < attempt->result.spares.count && cl_can_go_on(attempt->planner->search_budget);
	     list++) {
		cl_id spare = next_spare(attempt, list);
		int64_t saving = spare == CL_NONE ? 0 : replace_with(attempt, index, spare, false);

		if (saving > most) {
			most = saving;
			best = list;
		}
	}
	if (best == SIZE_MAX)
		return;
	cl_id spare = next_spare(attempt, best);

	replace_with(attempt, index, spare, true);
	attempt->result.saving -= cost_of(attempt, spare);
	attempt->spares_taken[best]++;
	cl_draw(attempt->pooled, &attempt->result.costs->nodes[spare], 1);
}

static void
replace_nodes(struct attempt *attempt)
{
	for (size_t i = 0; i < attempt->candidates.count; i++)
		if (is_worth_trying(attempt, attempt->candidates.at[i].node))
			replace_node(attempt, i);
}

/* A node that takes a job stays, so while spares are the better buy only they take any. */
static void
renew_nodes(struct attempt *attempt, const uint64_t *targets, int64_t until)
{
	struct cl_move_planner *planner = attempt->planner;
	size_t words = attempt->ledger->words;

	cl_bits_remove(planner->targets, attempt->result.candidates, words);
	for (size_t i = 0; i < attempt->candidates.count && planner->search_budget->spent < until &&
	                   cl_can_go_on(planner->search_budget);
	     i++) {
		cl_id node = attempt->candidates.at[i].node;

		if (!is_worth_trying(attempt, node))
			continue;
		if (evacuate(attempt, node, false).obstacle)
			replace_node(attempt, i);
		else
			record_emptied(attempt, node, CL_NONE);
	}
	cl_bits_or(planner->targets, targets, words);
	cl_bits_remove(planner->targets, attempt->result.emptied, words);
}

static struct cl_retirement
attempt_in(const struct cl_retirement *request, enum order order, enum depth depth)
{
	struct cl_move_planner *planner = request->planner;
	cl_ledger *ledger = planner->ledger;
	struct attempt attempt = { .result = *request, .planner = planner, .ledger = ledger };
	struct cl_move_trial trial = cl_begin_moves(planner);
	uint64_t *targets = cl_no_nodes(ledger);

	cl_bits_or(targets, planner->targets, ledger->words);
	attempt.result.emptied = cl_no_nodes(ledger);
	attempt.result.stays = cl_calloc(ledger->node_count + 1, sizeof(struct cl_move_blocker));
	attempt.result.successor = cl_calloc(ledger->node_count + 1, sizeof(cl_id));
	attempt.spares_taken = cl_calloc(request->spares.count + 1, sizeof(size_t));
	attempt.pooled = cl_calloc(request->costs->pools.count + 1, sizeof(int64_t));
	rank_candidates(&attempt, order);
	if (depth == RENEWING)
		renew_nodes(&attempt, targets,
		            cl_search_budget_part(planner->search_budget, 2, INT64_MAX));
	uint64_t *tiers = prefer_the_last(&attempt);

	empty_nodes(&attempt, false, INT64_MAX);
	memset(planner->tiers, 0, sizeof(planner->tiers));
	if (depth == THOROUGH) {
		empty_nodes(&attempt, true,
		            cl_search_budget_part(planner->search_budget,
		                                  request->spares.count ? 4 : 1, INT64_MAX));
		replace_nodes(&attempt);
	}
	cl_moves_since(planner, trial, &attempt.result.moves);
	cl_end_moves(planner, trial, false);
	free(planner->targets);
	planner->targets = targets;
	CL_FREE_ALL(tiers, attempt.candidates.at, attempt.spares_taken, attempt.pooled,
	            attempt.jobs.at);
	return attempt.result;
}

/* Keeps the better in best and frees the other. Returns whether that was the new one. */
static bool
keep_better(struct cl_retirement *best, struct cl_retirement other)
{
	const cl_ledger *ledger = best->planner->ledger;
	bool better =
		other.saving != best->saving
			? other.saving > best->saving
			: cl_move_cost_compare(cl_move_cost_of_moves(ledger, &other.moves),
	                                       cl_move_cost_of_moves(ledger, &best->moves)) < 0;

	cl_retirement_free(better ? best : &other);
	if (better)
		*best = other;
	return better;
}

void
cl_retire(struct cl_retirement *retirement)
{
	const struct cl_retirement request = *retirement;
	enum order best = FEWEST_MOVES;

	*retirement = attempt_in(&request, best, QUICK);
	for (enum order order = LIGHTEST; order < ORDERS; order++)
		if (keep_better(retirement, attempt_in(&request, order, QUICK)))
			best = order;
	if (request.spares.count)
		keep_better(retirement, attempt_in(&request, DEAREST, RENEWING));
	keep_better(retirement, attempt_in(&request, best, THOROUGH));
}

void
cl_retirement_free(struct cl_retirement *retirement)
{
	cl_packing_free(&retirement->moves);
	CL_FREE_ALL(retirement->emptied, retirement->stays, retirement->successor);
}

int64_t
cl_least_cost_after_moves(struct cl_move_planner *planner, const struct cl_repack *costs)
{
	cl_ledger *ledger = planner->ledger;
	struct cl_packing movable = { 0 };

	for (cl_id job = 0; job < ledger->model->jobs.count; job++)
		if (!cl_move_blocker_of(planner, job).obstacle)
			cl_packing_add(&movable, ledger, job);
	cl_mark mark = cl_trial(ledger);

	CL_EACH (assignment, movable.assignments)
		cl_release_job(ledger, assignment->job, false);
	int64_t bound = cl_repack_bound(costs, &movable);

	cl_rollback(ledger, mark);
	cl_packing_free(&movable);
	return bound;
}
