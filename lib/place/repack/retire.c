#include "place/repack/retire.h"

#include <string.h>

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
	struct cl_toll toll;
};

/* One pass over the candidates, in one order. */
struct sweep {
	struct cl_retirement result;
	struct cl_mover *mover;
	cl_ledger *ledger;
	CL_VEC(struct candidate) candidates;
	size_t *spares_taken; /* by list */
	int64_t *pooled;
	cl_id_vec jobs;
};

static int64_t
cost_of(const struct sweep *sweep, cl_id node)
{
	return sweep->result.costs->nodes[node].cost;
}

/* Lists the leads of the units on the node in sweep->jobs, or says what cannot leave. */
static struct cl_hindrance
list_leavers(struct sweep *sweep, cl_id node)
{
	cl_ledger *ledger = sweep->ledger;
	size_t kept = 0;

	cl_jobs_on_node(ledger, node, &sweep->jobs);
	CL_EACH (job, sweep->jobs) {
		struct cl_hindrance hindrance = cl_hindrance_of(sweep->mover, *job);

		if (cl_job_at(ledger, *job)->terms->daemon)
			continue;
		if (cl_hold_on(ledger, *job, node, true))
			hindrance.obstacle = CL_COUNTED_ON;
		if (hindrance.obstacle)
			return hindrance;
		sweep->jobs.at[kept++] = cl_lead_of(ledger, *job);
	}
	sweep->jobs.count = kept;
	cl_sort_ids(&sweep->jobs);
	return (struct cl_hindrance){ CL_NO_OBSTACLE, CL_NONE, CL_NONE };
}

/* On success the node is no target any more. On failure nothing has changed. */
static struct cl_hindrance
evacuate(struct sweep *sweep, cl_id node, bool chains)
{
	struct cl_mover *mover = sweep->mover;
	struct cl_hindrance hindrance = list_leavers(sweep, node);
	struct cl_moment moment = cl_mover_try(mover);
	struct cl_layout from = { 0 }, moves = { 0 };
	bool was_target = cl_bit(mover->targets, node);

	cl_bit_clear(mover->targets, node);
	for (size_t i = 0; !hindrance.obstacle && i < sweep->jobs.count; i++)
		hindrance = cl_lift(mover, sweep->jobs.at[i], &from);
	if (!hindrance.obstacle && (hindrance.job = cl_relocate(mover, &from, chains)) != CL_NONE)
		hindrance.obstacle = CL_NO_ROOM;
	cl_moves_since(mover, moment, &moves);
	cl_mover_end(mover, moment, false);
	moment = cl_mover_try(mover);
	if (!hindrance.obstacle && !cl_carry_out(mover, &moves))
		hindrance = (struct cl_hindrance){ CL_NO_ROOM, sweep->jobs.at[0], CL_NONE };
	cl_mover_end(mover, moment, !hindrance.obstacle);
	if (hindrance.obstacle && was_target)
		cl_bit_set(mover->targets, node);
	cl_layout_free(&from);
	cl_layout_free(&moves);
	return hindrance;
}

static int
compare_candidates(const void *first, const void *second, void *unused)
{
	const struct candidate *a = first, *b = second;

	if (a->stuck != b->stuck)
		return a->stuck - b->stuck;
	return a->key != b->key ? CL_COMPARE(a->key, b->key) : cl_toll_compare(a->toll, b->toll);
}

static void
rank_candidates(struct sweep *sweep, enum order order)
{
	CL_EACH_BIT (node, sweep->result.candidates, sweep->ledger->words) {
		struct cl_hindrance hindrance = list_leavers(sweep, node);
		struct candidate candidate = { .node = node, .stuck = hindrance.obstacle };
		double cost = (double)cost_of(sweep, node);

		for (size_t i = 0; !candidate.stuck && i < sweep->jobs.count; i++)
			candidate.toll = cl_toll_sum(
				candidate.toll, cl_toll_of_unit(sweep->ledger, sweep->jobs.at[i]));
		candidate.key = order == LIGHTEST
		                        ? cl_node_load(sweep->ledger, node) / (cost + 1e-9)
		                : order == DEAREST ? -cost
		                                   : 0;
		sweep->result.stays[node] =
			candidate.stuck ? hindrance
					: (struct cl_hindrance){ CL_GAVE_UP, CL_NONE, CL_NONE };
		CL_PUSH(sweep->candidates, candidate);
	}
	cl_sort(sweep->candidates.at, sweep->candidates.count, sizeof(struct candidate),
	        compare_candidates, NULL);
}

/* Jobs go first to the nodes whose own turn comes last, since a node that takes one stays. */
static uint64_t *
prefer_the_last(struct sweep *sweep)
{
	size_t words = sweep->ledger->words, count = sweep->candidates.count, tiers = 0;
	uint64_t *sets = cl_alloc(CL_MOST_TIERS * words + 1, sizeof(*sets));

	for (size_t eighths = 7; eighths > 0; eighths = eighths > 4 ? eighths - 1 : eighths / 2) {
		uint64_t *set = sets + tiers * words;

		memcpy(set, sweep->mover->targets, words * sizeof(*set));
		for (size_t i = 0; i < count * eighths / 8; i++)
			if (!sweep->candidates.at[i].stuck)
				cl_bit_clear(set, sweep->candidates.at[i].node);
		sweep->mover->tiers[tiers++] = set;
	}
	return sets;
}

static bool
is_worth_trying(const struct sweep *sweep, cl_id node)
{
	enum cl_obstacle obstacle = sweep->result.stays[node].obstacle;

	return obstacle == CL_GAVE_UP || obstacle == CL_NO_ROOM;
}

static void
record_emptied(struct sweep *sweep, cl_id node, cl_id successor)
{
	cl_bit_set(sweep->result.emptied, node);
	sweep->result.stays[node].obstacle = CL_NO_OBSTACLE;
	sweep->result.successor[node] = successor;
	sweep->result.saving += cost_of(sweep, node);
}

static void
empty_nodes(struct sweep *sweep, bool chains, int64_t until)
{
	struct cl_effort *effort = sweep->mover->effort;

	CL_EACH (candidate, sweep->candidates) {
		cl_id node = candidate->node;

		if (!is_worth_trying(sweep, node) ||
		    (candidate->toll.moves && (effort->spent >= until || !cl_can_go_on(effort))))
			continue;
		sweep->result.stays[node] = evacuate(sweep, node, chains);
		if (!sweep->result.stays[node].obstacle)
			record_emptied(sweep, node, CL_NONE);
	}
}

static cl_id
next_spare(const struct sweep *sweep, size_t list)
{
	const cl_id_vec *spares = &sweep->result.spares.at[list];

	if (sweep->spares_taken[list] == spares->count)
		return CL_NONE;
	cl_id spare = spares->at[sweep->spares_taken[list]];
	cl_id pool = sweep->result.costs->nodes[spare].pool;

	return pool == CL_NONE || sweep->pooled[pool] < sweep->result.costs->pools.at[pool]
	               ? spare
	               : CL_NONE;
}

/* With the spare in use, empties the candidate at first and some after it. Returns the saving. */
static int64_t
replace_with(struct sweep *sweep, size_t first, cl_id spare, bool keep)
{
	struct cl_mover *mover = sweep->mover;
	struct cl_moment moment = cl_mover_try(mover);
	int64_t saving = -cost_of(sweep, spare);
	cl_id emptied[MOST_MERGED];
	bool was_target[MOST_MERGED];
	size_t count = 0;

	cl_bit_set(mover->targets, spare);
	for (size_t i = first, tries = 0; i < sweep->candidates.count && tries < MOST_MERGED; i++) {
		cl_id node = sweep->candidates.at[i].node;

		if (!is_worth_trying(sweep, node))
			continue;
		tries++;
		was_target[count] = cl_bit(mover->targets, node);
		if (!evacuate(sweep, node, false).obstacle) {
			saving += cost_of(sweep, node);
			emptied[count++] = node;
		} else if (!count) {
			break;
		}
	}
	cl_mover_end(mover, moment, keep);
	for (size_t i = 0; i < count; i++)
		if (keep)
			record_emptied(sweep, emptied[i], spare);
		else if (was_target[i])
			cl_bit_set(mover->targets, emptied[i]);
	if (!keep)
		cl_bit_clear(mover->targets, spare);
	return saving;
}

static void
replace_node(struct sweep *sweep, size_t index)
{
	size_t best = SIZE_MAX;
	int64_t most = 0;

	for (size_t list = 0;
	     list < sweep->result.spares.count && cl_can_go_on(sweep->mover->effort); list++) {
		cl_id spare = next_spare(sweep, list);
		int64_t saving = spare == CL_NONE ? 0 : replace_with(sweep, index, spare, false);

		if (saving > most) {
			most = saving;
			best = list;
		}
	}
	if (best == SIZE_MAX)
		return;
	cl_id spare = next_spare(sweep, best), pool = sweep->result.costs->nodes[spare].pool;

	replace_with(sweep, index, spare, true);
	sweep->result.saving -= cost_of(sweep, spare);
	sweep->spares_taken[best]++;
	if (pool != CL_NONE)
		sweep->pooled[pool]++;
}

static void
replace_nodes(struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->candidates.count; i++)
		if (is_worth_trying(sweep, sweep->candidates.at[i].node))
			replace_node(sweep, i);
}

/* A node that takes a job stays, so while spares are the better buy only they take any. */
static void
renew_nodes(struct sweep *sweep, const uint64_t *targets, int64_t until)
{
	struct cl_mover *mover = sweep->mover;
	size_t words = sweep->ledger->words;

	cl_bits_remove(mover->targets, sweep->result.candidates, words);
	for (size_t i = 0; i < sweep->candidates.count && mover->effort->spent < until &&
	                   cl_can_go_on(mover->effort);
	     i++) {
		cl_id node = sweep->candidates.at[i].node;

		if (!is_worth_trying(sweep, node))
			continue;
		if (evacuate(sweep, node, false).obstacle)
			replace_node(sweep, i);
		else
			record_emptied(sweep, node, CL_NONE);
	}
	cl_bits_or(mover->targets, targets, words);
	cl_bits_remove(mover->targets, sweep->result.emptied, words);
}

static struct cl_retirement
sweep_in(const struct cl_retirement *request, enum order order, enum depth depth)
{
	struct cl_mover *mover = request->mover;
	cl_ledger *ledger = mover->ledger;
	struct sweep sweep = { .result = *request, .mover = mover, .ledger = ledger };
	struct cl_moment moment = cl_mover_try(mover);
	uint64_t *targets = cl_no_nodes(ledger);

	cl_bits_or(targets, mover->targets, ledger->words);
	sweep.result.emptied = cl_no_nodes(ledger);
	sweep.result.stays = cl_alloc(ledger->node_count + 1, sizeof(struct cl_hindrance));
	sweep.result.successor = cl_alloc(ledger->node_count + 1, sizeof(cl_id));
	sweep.spares_taken = cl_alloc(request->spares.count + 1, sizeof(size_t));
	sweep.pooled = cl_alloc(request->costs->pools.count + 1, sizeof(int64_t));
	rank_candidates(&sweep, order);
	if (depth == RENEWING)
		renew_nodes(&sweep, targets, cl_effort_part(mover->effort, 2, INT64_MAX));
	uint64_t *tiers = prefer_the_last(&sweep);

	empty_nodes(&sweep, false, INT64_MAX);
	memset(mover->tiers, 0, sizeof(mover->tiers));
	if (depth == THOROUGH) {
		empty_nodes(
			&sweep, true,
			cl_effort_part(mover->effort, request->spares.count ? 4 : 1, INT64_MAX));
		replace_nodes(&sweep);
	}
	cl_moves_since(mover, moment, &sweep.result.moves);
	cl_mover_end(mover, moment, false);
	free(mover->targets);
	mover->targets = targets;
	free(tiers);
	free(sweep.candidates.at);
	free(sweep.spares_taken);
	free(sweep.pooled);
	free(sweep.jobs.at);
	return sweep.result;
}

/* Keeps the better in best and frees the other. Returns whether that was the new one. */
static bool
keep_better(struct cl_retirement *best, struct cl_retirement other)
{
	const cl_ledger *ledger = best->mover->ledger;
	bool better = other.saving != best->saving
	                      ? other.saving > best->saving
	                      : cl_toll_compare(cl_toll_of_moves(ledger, &other.moves),
	                                        cl_toll_of_moves(ledger, &best->moves)) < 0;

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

	*retirement = sweep_in(&request, best, QUICK);
	for (enum order order = LIGHTEST; order < ORDERS; order++)
		if (keep_better(retirement, sweep_in(&request, order, QUICK)))
			best = order;
	if (request.spares.count)
		keep_better(retirement, sweep_in(&request, DEAREST, RENEWING));
	keep_better(retirement, sweep_in(&request, best, THOROUGH));
}

void
cl_retirement_free(struct cl_retirement *retirement)
{
	cl_layout_free(&retirement->moves);
	free(retirement->emptied);
	free(retirement->stays);
	free(retirement->successor);
}

int64_t
cl_least_cost_after_moves(struct cl_mover *mover, const struct cl_repack *costs)
{
	cl_ledger *ledger = mover->ledger;
	struct cl_layout movable = { 0 };

	for (cl_id job = 0; job < ledger->model->jobs.count; job++)
		if (!cl_hindrance_of(mover, job).obstacle)
			cl_layout_add(&movable, ledger, job);
	cl_mark mark = cl_trial(ledger);

	CL_EACH (berth, movable.berths)
		cl_release_job(ledger, berth->job, false);
	int64_t bound = cl_repack_bound(costs, &movable);

	cl_rollback(ledger, mark);
	cl_layout_free(&movable);
	return bound;
}
