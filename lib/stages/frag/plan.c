/* Moves, and the proof that they gain something: the queue is walked with and without them. */
#include <string.h>

#include "base/json.h"
#include "ledger/queue.h"
#include "place/repack/clearing.h"
#include "place/repack/retire.h"
#include "place/walk.h"
#include "stages/frag/parts.h"

enum { MOST_BOUNDED = 16 };

struct planner {
	const struct cl_run *run;
	struct cl_mover mover;
	struct cl_layout moves;
	cl_id_vec waiting;      /* in queue order */
	cl_id_vec purposes;     /* by job: for whom it moves */
	struct cl_map hopeless; /* shapes for which no moves were found */
	uint64_t *undecided;    /* jobs */
};

static uint64_t
shape_of(const struct cl_job *job)
{
	const uint64_t parts[] = { cl_pair(job->size->id, job->terms->id),
		                   cl_pair(job->owner->id, job->gang),
		                   cl_pair((uint32_t)job->tasks, (uint32_t)job->min),
		                   (uint64_t)job->time_limit };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static bool
place_or_clear(struct cl_walk *walk, cl_id job)
{
	struct planner *planner = walk->context;
	struct cl_mover *mover = &planner->mover;
	size_t before = mover->moves.berths.count;

	if (cl_place(walk->placer, job, &(struct cl_how){ 0 }) == CL_YES ||
	    !cl_holds_its_place(walk->placer, job) || !cl_is_enough_free(mover->ledger, job))
		return true;
	uint64_t *failed = cl_map_put(&planner->hopeless, shape_of(cl_job_at(mover->ledger, job)));

	if (!*failed && cl_can_go_on(mover->effort) && !cl_clear_for(mover, job))
		*failed = cl_can_go_on(mover->effort);
	if (!*failed && mover->moves.berths.count == before)
		cl_bit_set(planner->undecided, job);
	for (size_t i = before; i < mover->moves.berths.count; i++)
		planner->purposes.at[mover->moves.berths.at[i].job] = job;
	return true;
}

static void
find_moves(struct planner *planner)
{
	struct cl_moment moment = cl_mover_try(&planner->mover);

	cl_walk(&(struct cl_walk){ .placer = planner->run->placer,
	                           .jobs = planner->run->jobs,
	                           .turn = place_or_clear,
	                           .context = planner });
	cl_moves_since(&planner->mover, moment, &planner->moves);
	cl_mover_end(&planner->mover, moment, false);
}

/*
 * The jobs that clpack would start after the moves, as a bitset to free. Moves that cannot be made
 * are taken off the list, and the rest are put in order.
 */
static uint64_t *
started_after(struct planner *planner, struct cl_layout *moves)
{
	struct cl_mover *mover = &planner->mover;
	uint64_t *started = cl_alloc(cl_words(planner->purposes.count) + 1, sizeof(*started));
	struct cl_moment moment = cl_mover_try(mover);

	cl_carry_out(mover, moves);
	cl_moves_since(mover, moment, moves);
	cl_place_waiting(mover->placer, planner->run->jobs, false);
	CL_EACH (job, planner->waiting)
		if (!cl_is_waiting(cl_job_at(mover->ledger, *job)))
			cl_bit_set(started, *job);
	cl_mover_end(mover, moment, false);
	mover->effort->spent +=
		(int64_t)(planner->waiting.count * (1500 + mover->ledger->node_count));
	return started;
}

/* Whether the first job in the queue on which they differ starts under a. */
static bool
is_better(const struct planner *planner, const uint64_t *a, const uint64_t *b)
{
	CL_EACH (job, planner->waiting)
		if (cl_bit(a, *job) != cl_bit(b, *job))
			return cl_bit(a, *job);
	return false;
}

/* Drops the moves for jobs that do not start after all, and returns who starts without them. */
static uint64_t *
drop_failed_moves(struct planner *planner)
{
	for (;;) {
		uint64_t *started = started_after(planner, &planner->moves);
		struct cl_layout *moves = &planner->moves;
		size_t kept = 0;

		CL_EACH (berth, moves->berths)
			if (cl_bit(started, planner->purposes.at[berth->job]))
				moves->berths.at[kept++] = *berth;
		if (kept == moves->berths.count)
			return started;
		moves->berths.count = kept;
		free(started);
	}
}

static bool
covers(const struct planner *planner, const uint64_t *a, const uint64_t *b)
{
	CL_EACH (job, planner->waiting)
		if (!cl_bit(a, *job) && cl_bit(b, *job))
			return false;
	return true;
}

/* Leaves out each move in turn, and for good if the same jobs start. */
static void
drop_idle_moves(struct planner *planner, uint64_t **started)
{
	struct cl_layout fewer = { 0 }, *moves = &planner->moves;

	for (size_t i = 0; i < moves->berths.count && cl_can_go_on(planner->mover.effort);) {
		size_t count = cl_layout_unit(moves, planner->mover.ledger, i);

		cl_layout_cut(&fewer, 0);
		for (size_t j = 0; j < moves->berths.count; j++)
			if (j < i || j >= i + count)
				cl_layout_copy(&fewer, moves, &moves->berths.at[j]);
		uint64_t *without = started_after(planner, &fewer);

		if (!covers(planner, without, *started)) {
			free(without);
			i += count;
			continue;
		}
		struct cl_layout more = *moves;

		*moves = fewer;
		fewer = more;
		free(*started);
		*started = without;
	}
	cl_layout_free(&fewer);
}

/* Over the first few shapes that gain, the moves that their starting tasks alone would need. */
static int64_t
least_moves(struct planner *planner, const uint64_t *started, const uint64_t *anyway)
{
	const cl_ledger *ledger = planner->mover.ledger;
	struct cl_map tasks = { 0 };
	int64_t bound = planner->moves.berths.count > 0, tried = 0;

	CL_EACH (id, planner->waiting) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (cl_bit(started, *id))
			*cl_map_put(&tasks, cl_pair(job->size->id, job->terms->id)) +=
				(uint64_t)CL_MAX(cl_job_least(ledger->model, job), 1);
	}
	CL_EACH (id, planner->waiting) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		uint64_t *count = cl_map_get(&tasks, cl_pair(job->size->id, job->terms->id));

		if (!cl_bit(started, *id) || cl_bit(anyway, *id) || !*count ||
		    tried++ >= MOST_BOUNDED)
			continue;
		int64_t moves = cl_least_moves_for(&planner->mover, *id, (int64_t)*count);

		bound = CL_MAX(bound, moves);
		*count = 0;
	}
	cl_map_free(&tasks);
	return bound;
}

static void
note_starts(struct planner *planner, const uint64_t *started, const uint64_t *anyway)
{
	const struct cl_run *run = planner->run;
	int64_t gained = 0, waiting = 0, undecided = 0;

	CL_EACH (job, planner->waiting) {
		bool starts = cl_bit(started, *job),
		     unsure = !starts && cl_bit(planner->undecided, *job);

		gained += starts && !cl_bit(anyway, *job);
		waiting += !starts;
		undecided += unsure;
		cl_json_string(cl_note(run->notes, CL_NOTED_JOB, *job), "starts",
		               unsure                 ? "undecided"
		               : !starts              ? "no"
		               : cl_bit(anyway, *job) ? "now"
		                                      : "after_moves");
		unsure |= cl_note_unmodelled(run, *job) && starts;
		cl_conclude(run->notes, unsure ? CL_MAYBE : starts ? CL_YES : CL_NO);
	}
	CL_EACH (berth, planner->moves.berths)
		cl_json_string(
			cl_note(run->notes, CL_NOTED_JOB, berth->job), "for",
			cl_name(cl_job_at(run->ledger, planner->purposes.at[berth->job])->name));
	cl_json_string(&run->notes->totals, "objective", "moves");
	cl_json_integer(&run->notes->totals, "started", gained);
	cl_json_integer(&run->notes->totals, "waiting", waiting);
	cl_json_integer(&run->notes->totals, "undecided", undecided);
	cl_note_bound(&run->notes->totals, (int64_t)planner->moves.berths.count,
	              least_moves(planner, started, anyway), false);
}

void
cl_plan_starts(const struct cl_run *run, struct cl_effort *effort)
{
	size_t jobs = run->ledger->model->jobs.count;
	struct planner planner = { .run = run,
		                   .undecided = cl_alloc(cl_words(jobs) + 1, sizeof(uint64_t)) };
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue)
		if (cl_is_waiting(cl_job_at(run->ledger, *job)) && cl_is_asked(run, *job))
			CL_PUSH(planner.waiting, *job);
	CL_EXTEND(planner.purposes, jobs);
	cl_mover_open(&planner.mover, run->placer, NULL, effort);
	uint64_t *anyway = started_after(&planner, &planner.moves);

	find_moves(&planner);
	uint64_t *started = drop_failed_moves(&planner);

	drop_idle_moves(&planner, &started);
	if (!is_better(&planner, started, anyway)) {
		cl_layout_cut(&planner.moves, 0);
		memcpy(started, anyway, cl_words(jobs) * sizeof(*started));
	}
	if (run->notes)
		note_starts(&planner, started, anyway);
	cl_plan_moves(run->ledger, &planner.moves, run->ledger->now, run->notes);
	cl_mover_close(&planner.mover);
	cl_layout_free(&planner.moves);
	cl_map_free(&planner.hopeless);
	free(planner.waiting.at);
	free(planner.purposes.at);
	free(planner.undecided);
	free(started);
	free(anyway);
}

static void
note_emptied(const struct cl_run *run, const struct cl_retirement *retirement)
{
	int64_t before = cl_repack_cost(retirement->costs), after = before - retirement->saving;
	int64_t bound = cl_least_cost_after_moves(retirement->mover, retirement->costs);

	CL_EACH_BIT (node, retirement->candidates, run->ledger->words) {
		struct cl_text *detail = cl_note(run->notes, CL_NOTED_NODE, node);

		if (cl_bit(retirement->emptied, node))
			cl_json_bool(detail, "emptied", true);
		else
			cl_note_hindrance(detail, run->ledger, retirement->stays[node]);
	}
	cl_json_string(&run->notes->totals, "objective", "nodes");
	cl_json_integer(&run->notes->totals, "emptied", retirement->saving);
	cl_json_integer(&run->notes->totals, "nodes_used", after);
	cl_note_bound(&run->notes->totals, after, CL_MIN(bound, after), false);
}

void
cl_plan_emptying(const struct cl_run *run, struct cl_effort *effort)
{
	cl_ledger *ledger = run->ledger;
	struct cl_bin *nodes = cl_alloc(ledger->node_count + 1, sizeof(*nodes));
	struct cl_repack costs = { .placer = run->placer, .effort = effort, .nodes = nodes };
	uint64_t *used = cl_no_nodes(ledger);
	struct cl_mover mover;
	struct cl_retirement retirement = { .mover = &mover, .costs = &costs, .candidates = used };

	cl_mover_open(&mover, run->placer, run->jobs, effort);
	for (cl_id node = 0; node < ledger->node_count; node++) {
		bool present = !cl_node_at(ledger, node)->removed;

		nodes[node] = (struct cl_bin){ present ? 1 : CL_UNSET, 0, CL_NONE };
		if (present && cl_node_is_used(ledger, node))
			cl_bit_set(used, node);
	}
	cl_bits_and(mover.targets, used, ledger->words);
	cl_retire(&retirement);
	if (run->notes)
		note_emptied(run, &retirement);
	cl_plan_moves(ledger, &retirement.moves, ledger->now, run->notes);
	cl_retirement_free(&retirement);
	cl_mover_close(&mover);
	free(nodes);
	free(used);
}
