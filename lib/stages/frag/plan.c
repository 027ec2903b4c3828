/* Moves, and the proof that they gain something: the queue is walked with and without them. */
#include "base/json.h"
#include "place/pass.h"
#include "repack/retire.h"
#include "stages/frag/parts.h"

enum { MOST_BOUNDED = 16 };

struct search {
	const struct cl_run *run;
	struct cl_move_planner planner;
	struct cl_packing moves;
	cl_id_vec waiting;      /* in queue order */
	cl_id_vec purposes;     /* by job: for whom it moves */
	struct cl_map hopeless; /* shapes for which no moves were found */
	uint64_t *undecided;    /* jobs */
};

static uint64_t
shape_of(const struct cl_job *job)
{
	const uint64_t parts[] = { cl_pair(job->request->id, job->constraints->id),
		                   cl_pair(job->owner->id, job->gang),
		                   cl_pair((uint32_t)job->tasks, (uint32_t)job->min),
		                   (uint64_t)job->time_limit };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static bool
place_or_clear(struct cl_pass *pass, cl_id job)
{
	struct search *search = pass->context;
	struct cl_move_planner *planner = &search->planner;
	size_t before = planner->moves.assignments.count;

	if (cl_place(pass->placer, job, &(struct cl_how){ 0 }) == CL_YES ||
	    !cl_holds_its_place(pass->placer, job) || !cl_is_enough_free(planner->ledger, job))
		return true;
	uint64_t *failed = cl_map_put(&search->hopeless, shape_of(cl_job_at(planner->ledger, job)));

	if (!*failed && cl_can_go_on(planner->search_budget) && !cl_clear_for(planner, job))
		*failed = cl_can_go_on(planner->search_budget);
	if (!*failed && planner->moves.assignments.count == before)
		cl_bit_set(search->undecided, job);
	for (size_t i = before; i < planner->moves.assignments.count; i++)
		search->purposes.at[planner->moves.assignments.at[i].job] = job;
	return true;
}

static void
find_moves(struct search *search)
{
	struct cl_move_trial trial = cl_begin_moves(&search->planner);

	cl_run_pass(&(struct cl_pass){ .placer = search->run->placer,
	                               .jobs = search->run->jobs,
	                               .try_job = place_or_clear,
	                               .context = search });
	cl_moves_since(&search->planner, trial, &search->moves);
	cl_end_moves(&search->planner, trial, false);
}

/*
 * The jobs that clpack would start after the moves, as a bitset to free. Moves that cannot be made
 * are taken off the list, and the rest are put in order.
 */
static uint64_t *
started_after(struct search *search, struct cl_packing *moves)
{
	struct cl_move_planner *planner = &search->planner;
	uint64_t *started = cl_calloc(cl_words(search->purposes.count) + 1, sizeof(*started));
	struct cl_move_trial trial = cl_begin_moves(planner);

	cl_carry_out(planner, moves);
	cl_moves_since(planner, trial, moves);
	cl_place_waiting(planner->placer, search->run->jobs, false);
	CL_EACH (job, search->waiting)
		if (!cl_is_waiting(cl_job_at(planner->ledger, *job)))
			cl_bit_set(started, *job);
	cl_end_moves(planner, trial, false);
	planner->search_budget->spent +=
		(int64_t)(search->waiting.count * (1500 + planner->ledger->node_count));
	return started;
}

/* Whether the first job in the queue on which they differ starts under a. */
static bool
is_better(const struct search *search, const uint64_t *a, const uint64_t *b)
{
	CL_EACH (job, search->waiting)
		if (cl_bit(a, *job) != cl_bit(b, *job))
			return cl_bit(a, *job);
	return false;
}

/* Drops the moves for jobs that do not start after all, and returns who starts without them. */
static uint64_t *
drop_failed_moves(struct search *search)
{
	for (;;) {
		uint64_t *started = started_after(search, &search->moves);
		struct cl_packing *moves = &search->moves;
		size_t kept = 0;

		CL_EACH (assignment, moves->assignments)
			if (cl_bit(started, search->purposes.at[assignment->job]))
				moves->assignments.at[kept++] = *assignment;
		if (kept == moves->assignments.count)
			return started;
		moves->assignments.count = kept;
		free(started);
	}
}

static bool
covers(const struct search *search, const uint64_t *a, const uint64_t *b)
{
	return !CL_ANY(job, search->waiting, !cl_bit(a, *job) && cl_bit(b, *job));
}

/* Leaves out each move in turn, and for good if the same jobs start. */
static void
drop_idle_moves(struct search *search, uint64_t **started)
{
	struct cl_packing fewer = { 0 }, *moves = &search->moves;

	for (size_t i = 0;
	     i < moves->assignments.count && cl_can_go_on(search->planner.search_budget);) {
		size_t count = cl_packing_group(moves, search->planner.ledger, i);

		cl_packing_cut(&fewer, 0);
		for (size_t j = 0; j < moves->assignments.count; j++)
			if (j < i || j >= i + count)
				cl_packing_copy(&fewer, moves, &moves->assignments.at[j]);
		uint64_t *without = started_after(search, &fewer);

		if (!covers(search, without, *started)) {
			free(without);
			i += count;
			continue;
		}
		struct cl_packing more = *moves;

		*moves = fewer;
		fewer = more;
		free(*started);
		*started = without;
	}
	cl_packing_free(&fewer);
}

/* Over the first few shapes that gain, the moves that their starting tasks alone would need. */
static int64_t
least_moves(struct search *search, const uint64_t *started, const uint64_t *anyway)
{
	const cl_ledger *ledger = search->planner.ledger;
	struct cl_map tasks = { 0 };
	int64_t bound = search->moves.assignments.count > 0, tried = 0;

	CL_EACH (id, search->waiting) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (cl_bit(started, *id))
			*cl_map_put(&tasks, cl_pair(job->request->id, job->constraints->id)) +=
				(uint64_t)CL_MAX(cl_job_least(ledger->model, job), 1);
	}
	CL_EACH (id, search->waiting) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		uint64_t *count =
			cl_map_get(&tasks, cl_pair(job->request->id, job->constraints->id));

		if (!cl_bit(started, *id) || cl_bit(anyway, *id) || !*count ||
		    tried++ >= MOST_BOUNDED)
			continue;
		int64_t moves = cl_least_moves_for(&search->planner, *id, (int64_t)*count);

		bound = CL_MAX(bound, moves);
		*count = 0;
	}
	cl_map_free(&tasks);
	return bound;
}

static void
note_starts(struct search *search, const uint64_t *started, const uint64_t *anyway)
{
	const struct cl_run *run = search->run;
	int64_t gained = 0, waiting = 0, undecided = 0;

	CL_EACH (job, search->waiting) {
		bool starts = cl_bit(started, *job),
		     unsure = !starts && cl_bit(search->undecided, *job);

		gained += starts && !cl_bit(anyway, *job);
		waiting += !starts;
		undecided += unsure;
		cl_json_string(cl_note(run->notes, CL_NOTED_JOB, *job), "starts",
		               unsure                 ? "undecided"
		               : !starts              ? "no"
		               : cl_bit(anyway, *job) ? "now"
		                                      : "after_moves");

		if (!starts)
			cl_conclude_because(run->notes, unsure ? CL_MAYBE : CL_NO,
			                    "no moves were found that start %s",
			                    cl_job_name(run->ledger, *job));
	}
	CL_EACH (assignment, search->moves.assignments)
		cl_json_string(cl_note(run->notes, CL_NOTED_JOB, assignment->job), "for",
		               cl_name(cl_job_at(run->ledger, search->purposes.at[assignment->job])
		                               ->name));
	cl_json_string(&run->notes->totals, "objective", "moves");
	cl_json_integer(&run->notes->totals, "started", gained);
	cl_json_integer(&run->notes->totals, "waiting", waiting);
	cl_json_integer(&run->notes->totals, "undecided", undecided);
	cl_note_bound(&run->notes->totals, (int64_t)search->moves.assignments.count,
	              least_moves(search, started, anyway), false);
}

/* A start rests on the nodes where it would be, which only making the moves shows. */
static void
note_unmodelled(struct search *search)
{
	struct cl_move_trial trial = cl_begin_moves(&search->planner);

	cl_carry_out(&search->planner, &search->moves);
	cl_place_waiting(search->planner.placer, search->run->jobs, false);
	CL_EACH (job, search->waiting)
		cl_note_unmodelled(search->run, *job, (cl_ids){ 0 });
	cl_end_moves(&search->planner, trial, false);
}

void
cl_plan_starts(const struct cl_run *run, struct cl_search_budget *search_budget)
{
	size_t jobs = run->ledger->model->jobs.count;
	struct search search = { .run = run,
		                 .undecided = cl_calloc(cl_words(jobs) + 1, sizeof(uint64_t)) };
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue)
		if (cl_is_waiting(cl_job_at(run->ledger, *job)) && cl_is_asked(run, *job))
			CL_PUSH(search.waiting, *job);
	CL_EXTEND(search.purposes, jobs);
	cl_move_planner_open(&search.planner, run->placer, NULL, search_budget);
	uint64_t *anyway = started_after(&search, &search.moves);

	find_moves(&search);
	uint64_t *started = drop_failed_moves(&search);

	drop_idle_moves(&search, &started);
	if (!is_better(&search, started, anyway)) {
		cl_packing_cut(&search.moves, 0);
		memcpy(started, anyway, cl_words(jobs) * sizeof(*started));
	}
	if (run->notes) {
		note_starts(&search, started, anyway);
		note_unmodelled(&search);
	}
	cl_plan_moves(run->ledger, &search.moves, run->ledger->now, run->notes);
	cl_move_planner_close(&search.planner);
	cl_packing_free(&search.moves);
	cl_map_free(&search.hopeless);
	CL_FREE_ALL(search.waiting.at, search.purposes.at, search.undecided, started, anyway);
}

static void
note_emptied(const struct cl_run *run, const struct cl_retirement *retirement)
{
	int64_t before = cl_repack_cost(retirement->costs), after = before - retirement->saving;
	int64_t bound = cl_least_cost_after_moves(retirement->planner, retirement->costs);

	CL_EACH_BIT (node, retirement->candidates, run->ledger->words) {
		struct cl_text *detail = cl_note(run->notes, CL_NOTED_NODE, node);

		if (!cl_bit(retirement->emptied, node)) {
			cl_note_move_blocker(detail, run->ledger, retirement->stays[node]);
			continue;
		}
		cl_json_bool(detail, "emptied", true);
		if (run->emptied)
			CL_PUSH(*run->emptied, node);
	}
	cl_json_string(&run->notes->totals, "objective", "nodes");
	cl_json_integer(&run->notes->totals, "emptied", retirement->saving);
	cl_json_integer(&run->notes->totals, "nodes_used", after);
	cl_note_bound(&run->notes->totals, after, CL_MIN(bound, after), false);
}

void
cl_plan_emptying(const struct cl_run *run, struct cl_search_budget *search_budget)
{
	cl_ledger *ledger = run->ledger;
	struct cl_bin *nodes = cl_calloc(ledger->node_count + 1, sizeof(*nodes));
	struct cl_repack costs = { .placer = run->placer,
		                   .search_budget = search_budget,
		                   .nodes = nodes };
	uint64_t *used = cl_no_nodes(ledger);
	struct cl_move_planner planner;
	struct cl_retirement retirement = { .planner = &planner,
		                            .costs = &costs,
		                            .candidates = used };

	cl_move_planner_open(&planner, run->placer, run->jobs, search_budget);
	for (cl_id node = 0; node < ledger->node_count; node++) {
		bool present = !cl_node_at(ledger, node)->removed;

		nodes[node] = (struct cl_bin){ .cost = present ? 1 : CL_UNSET };
		if (present && cl_node_is_used(ledger, node))
			cl_bit_set(used, node);
	}
	cl_bits_and(planner.targets, used, ledger->words);
	cl_retire(&retirement);
	if (run->notes)
		note_emptied(run, &retirement);
	if (!retirement.moves.assignments.count)
		cl_conclude_because(run->notes, cl_can_go_on(search_budget) ? CL_NO : CL_MAYBE,
		                    "no moves were found that empty a node");
	cl_plan_moves(ledger, &retirement.moves, ledger->now, run->notes);
	cl_retirement_free(&retirement);
	cl_move_planner_close(&planner);
	CL_FREE_ALL(nodes, used);
}
