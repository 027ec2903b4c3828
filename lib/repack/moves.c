#include "repack/moves.h"

#include "base/json.h"
#include "ledger/life.h"
#include "rules/verify.h"

enum { STEPS_A_MOVE = 1500 };

static const struct {
	const char *name, *words;
} obstacles[CL_OBSTACLES] = {
	[CL_NOT_RUNNING] = { "in_transit", "is about to start or to stop" },
	[CL_IS_DAEMON] = { "daemon", "is a daemon" },
	[CL_UNINTERRUPTIBLE] = { "interrupt", "cannot be interrupted and restarted" },
	[CL_NO_CONTROLLER] = { "no_controller", "has no controller to start it again" },
	[CL_MARKED_TO_STAY] = { "marked", "is marked not to be disrupted" },
	[CL_NOT_ASKED] = { "not_selected", "is not selected" },
	[CL_COUNTED_ON] = { "plan", "has a plan there, or is part of another job's" },
	[CL_HAS_MOVED] = { "needed", "moves there from another node" },
	[CL_OVER_BUDGET] = { "budget", "cannot be spared by the budget" },
	[CL_NO_ROOM] = { "no_room", "has no other node that takes it" },
	[CL_WANTED] = { "wanted", "is waiting, and moves that involve this node would start it" },
	[CL_PROMISED] = { "reserved", "is in a reservation that has not ended" },
	[CL_BOOTING] = { "booting", "is not ready yet" },
	[CL_NOT_EMPTY] = { "not_empty", "runs there" },
	[CL_GAVE_UP] = { "undecided", "was not tried before the search ran out of steps" },
};

const char *
cl_obstacle_name(enum cl_obstacle obstacle)
{
	return obstacles[obstacle].name;
}

void
cl_note_move_blocker(struct cl_text *out, const cl_ledger *ledger, struct cl_move_blocker blocker)
{
	const char *who = blocker.job == CL_NONE ? "the node" : cl_job_name(ledger, blocker.job);
	bool budgeted = blocker.obstacle == CL_OVER_BUDGET;

	cl_json_string(out, "code", obstacles[blocker.obstacle].name);
	if (blocker.job != CL_NONE)
		cl_json_string(out, "job", who);
	cl_json_printf(out, "message", "%s %s%s%s", who, obstacles[blocker.obstacle].words,
	               budgeted ? " " : "",
	               budgeted ? cl_name(ledger->model->budgets.at[blocker.budget].name) : "");
}

static bool
has_label(cl_labels labels, const char *key, const char *value)
{
	cl_sym known = cl_sym_find(key);

	return known && !strcmp(cl_name(cl_label_value(labels, known)), value);
}

bool
cl_is_marked_to_stay(cl_labels labels)
{
	return has_label(labels, CL_SCALE_DOWN_DISABLED, "true") ||
	       has_label(labels, CL_DO_NOT_DISRUPT, "true");
}

/* The affinity terms of planned jobs, which are met only while others stay put. */
typedef CL_VEC(const struct cl_selector *) selector_vec;

static void
add_needed_selectors(selector_vec *selectors, struct cl_map *seen,
                     const struct cl_constraints *constraints)
{
	CL_EACH (term, constraints->near)
		if (!term->weight && !(*cl_map_put(seen, (uintptr_t)term->match))++)
			CL_PUSH(*selectors, term->match);
	CL_EACH (term, constraints->spread)
		if (!term->soft && !(*cl_map_put(seen, (uintptr_t)term->match))++)
			CL_PUSH(*selectors, term->match);
}

static enum cl_obstacle
own_obstacle(const cl_ledger *ledger, cl_id id, const struct cl_selector *jobs,
             const selector_vec *selectors)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_subject subject = cl_job_subject(job);

	if (job->constraints->daemon)
		return CL_IS_DAEMON;
	if (job->state != CL_RUNNING || !cl_is_entered(ledger, id) ||
	    !cl_held_tasks(ledger, id, false))
		return CL_NOT_RUNNING;
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (alloc->leaving)
			return CL_NOT_RUNNING;
	if (job->lifecycle->interrupt == CL_NEVER || job->lifecycle->interrupt == CL_CANCEL)
		return CL_UNINTERRUPTIBLE;
	if (job->constraints->kube && !job->lifecycle->kube_owner &&
	    !has_label(job->owner->labels, CL_SAFE_TO_EVICT, "true"))
		return CL_NO_CONTROLLER;
	if (CL_ANY(match, *selectors, cl_selects_running(*match, job)))
		return CL_COUNTED_ON;
	return cl_selects(jobs, &subject) ? CL_NO_OBSTACLE : CL_NOT_ASKED;
}

/* This and the count below go by allocations, so as not to cost what a replay has left behind. */
void
cl_drop_moves(cl_ledger *ledger)
{
	cl_id_vec jobs = { 0 };

	for (size_t i = 0; ledger->planned && i < ledger->allocs.count; i++) {
		const struct cl_alloc *alloc = &ledger->allocs.at[i];

		if (alloc->job != CL_NONE && alloc->planned &&
		    cl_job_at(ledger, alloc->job)->state == CL_RUNNING)
			CL_PUSH(jobs, alloc->job);
	}
	cl_sort_ids(&jobs);
	CL_EACH (job, jobs)
		cl_drop_plan(ledger, *job);
	free(jobs.at);
}

size_t
cl_count_running(const cl_ledger *ledger)
{
	size_t count = 0;

	for (cl_id id = 0; id < ledger->allocs.count; id++) {
		cl_id job = ledger->allocs.at[id].job;

		count += job != CL_NONE && ledger->first_alloc.at[job] == id &&
		         cl_job_at(ledger, job)->state == CL_RUNNING;
	}
	return count;
}

void
cl_move_planner_open(struct cl_move_planner *planner, cl_placer *placer,
                     const struct cl_selector *jobs, struct cl_search_budget *search_budget)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	size_t count = ledger->model->jobs.count;
	selector_vec selectors = { 0 };
	struct cl_map seen = { 0 };

	*planner = (struct cl_move_planner){ .placer = placer,
		                             .ledger = ledger,
		                             .search_budget = search_budget,
		                             .last_step = (cl_time)cl_count_running(ledger),
		                             .budgets = cl_budgets_open(ledger),
		                             .obstacles = cl_calloc(count + 1, sizeof(uint8_t)),
		                             .targets = cl_no_nodes(ledger),
		                             .scratch = cl_no_nodes(ledger) };
	for (cl_id id = 0; id < count; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);

		if (job->extra->plan)
			add_needed_selectors(&selectors, &seen, job->constraints);
	}
	for (cl_id id = 0; id < count; id++)
		planner->obstacles[id] = (uint8_t)own_obstacle(ledger, id, jobs, &selectors);
	cl_summarise_nodes(ledger);
	cl_bits_or(planner->targets, ledger->node_summary.present->bits, ledger->words);
	cl_map_free(&seen);
	free(selectors.at);
}

void
cl_move_planner_close(struct cl_move_planner *planner)
{
	cl_budgets_close(planner->budgets);
	cl_packing_free(&planner->moves);
	CL_FREE_ALL(planner->obstacles, planner->lifted.at, planner->targets, planner->scratch);
}

struct cl_move_trial
cl_begin_moves(struct cl_move_planner *planner)
{
	return (struct cl_move_trial){ cl_trial(planner->ledger), planner->lifted.count,
		                       planner->moves.assignments.count };
}

void
cl_end_moves(struct cl_move_planner *planner, struct cl_move_trial trial, bool keep)
{
	(keep ? cl_keep : cl_rollback)(planner->ledger, trial.mark);
	if (keep)
		return;
	while (planner->lifted.count > trial.lifted) {
		planner->obstacles[planner->lifted.at[--planner->lifted.count].job] =
			CL_NO_OBSTACLE;
	}
	cl_packing_cut(&planner->moves, trial.moves);
}

struct cl_move_blocker
cl_move_blocker_of(const struct cl_move_planner *planner, cl_id job)
{
	cl_ids group = cl_group_of(planner->ledger, &job);

	if (planner->obstacles[job])
		return (struct cl_move_blocker){ planner->obstacles[job], job, CL_NONE };
	planner->search_budget->spent += 20 * (int64_t)group.count;
	/* To restart it would start the gang again without a member that it needs. */
	if (cl_job_at(planner->ledger, job)->gang != CL_NONE &&
	    !cl_gang_is_whole(planner->ledger, cl_job_at(planner->ledger, job)->gang, false))
		return (struct cl_move_blocker){ CL_UNINTERRUPTIBLE, job, CL_NONE };
	CL_EACH (member, group) {
		if (!cl_is_placed(cl_job_at(planner->ledger, *member)) &&
		    !cl_job_at(planner->ledger, *member)->extra->plan)
			continue;
		if (planner->obstacles[*member])
			return (struct cl_move_blocker){ planner->obstacles[*member], *member,
				                         CL_NONE };
		cl_id budget = cl_budget_refusing(planner->budgets, planner->ledger, *member,
		                                  cl_held_tasks(planner->ledger, *member, false));

		if (budget != CL_NONE)
			return (struct cl_move_blocker){ CL_OVER_BUDGET, *member, budget };
	}
	return (struct cl_move_blocker){ CL_NO_OBSTACLE, CL_NONE, CL_NONE };
}

cl_id
cl_lead_of(const cl_ledger *ledger, cl_id job)
{
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (member, group)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING)
			return *member;
	return job;
}

static struct cl_move_cost
move_cost_of_job(const cl_ledger *ledger, cl_id job, int64_t tasks)
{
	cl_sum each = (cl_sum)cl_work_at_risk(ledger, job) +
	              cl_job_at(ledger, job)->lifecycle->restart_cost;

	return (struct cl_move_cost){ 1, each * tasks };
}

struct cl_move_cost
cl_move_cost_of_group(const cl_ledger *ledger, cl_id job)
{
	cl_ids group = cl_group_of(ledger, &job);
	struct cl_move_cost move_cost = { 0 };

	CL_EACH (member, group)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING)
			move_cost = cl_move_cost_sum(
				move_cost, move_cost_of_job(ledger, *member,
			                                    cl_held_tasks(ledger, *member, false)));
	return move_cost;
}

struct cl_move_cost
cl_move_cost_of_moves(const cl_ledger *ledger, const struct cl_packing *moves)
{
	struct cl_move_cost move_cost = { 0 };

	CL_EACH (assignment, moves->assignments)
		move_cost = cl_move_cost_sum(
			move_cost, move_cost_of_job(ledger, assignment->job,
		                                    cl_assignment_tasks(moves, assignment)));
	return move_cost;
}

/* A move waits until the one before it is ready, so only a gang's members share a budget. */
struct cl_move_blocker
cl_lift(struct cl_move_planner *planner, cl_id job, struct cl_packing *from)
{
	struct cl_move_blocker blocker = cl_move_blocker_of(planner, job);
	cl_ledger *ledger = planner->ledger;
	cl_ids group = cl_group_of(ledger, &job);
	size_t first = planner->lifted.count;

	if (blocker.obstacle)
		return blocker;
	CL_EACH (member, group) {
		if (cl_job_at(ledger, *member)->state != CL_RUNNING)
			continue;
		int64_t tasks = cl_held_tasks(ledger, *member, false);
		cl_id budget =
			cl_budget_refusing(planner->budgets, planner->ledger, *member, tasks);

		if (budget != CL_NONE) {
			blocker = (struct cl_move_blocker){ CL_OVER_BUDGET, *member, budget };
			break;
		}
		cl_budgets_spend(planner->budgets, *member, tasks);
		CL_PUSH(planner->lifted, (struct cl_lifted){ *member, tasks });
		planner->obstacles[*member] = CL_HAS_MOVED;
		planner->search_budget->spent += 300;
		if (from)
			cl_packing_add(from, ledger, *member);
		cl_release_job(ledger, *member, false);
		cl_edit_job(ledger, *member)->state = CL_QUEUED;
	}
	for (size_t i = first; i < planner->lifted.count; i++)
		cl_budgets_spend(planner->budgets, planner->lifted.at[i].job,
		                 -planner->lifted.at[i].tasks);
	return blocker;
}

/* Records the move of a lifted job that has its new allocations. */
static void
land(struct cl_move_planner *planner, cl_id job)
{
	cl_edit_job(planner->ledger, job)->state = CL_RUNNING;
	cl_packing_add(&planner->moves, planner->ledger, job);
}

static bool
place_on_targets(struct cl_move_planner *planner, const struct cl_packing *from, size_t first,
                 const uint64_t *tier)
{
	memcpy(planner->scratch, planner->targets, planner->ledger->words * sizeof(uint64_t));
	if (tier)
		cl_bits_and(planner->scratch, tier, planner->ledger->words);
	planner->search_budget->spent += STEPS_A_MOVE + 4 * (int64_t)planner->ledger->node_count;
	return cl_place_as_before(planner->placer, from, first, planner->scratch);
}

static bool
relocate_group(struct cl_move_planner *planner, const struct cl_packing *from, size_t first,
               bool chains)
{
	size_t count = cl_packing_group(from, planner->ledger, first);
	const struct cl_assignment *group = &from->assignments.at[first];
	bool placed = false;

	for (size_t tier = 0; !placed && tier < CL_MOST_TIERS && planner->tiers[tier]; tier++)
		placed = place_on_targets(planner, from, first, planner->tiers[tier]);
	placed = placed || place_on_targets(planner, from, first, NULL) ||
	         (chains && count == 1 && cl_assignment_tasks(from, group) == 1 &&
	          cl_displace_for(planner, group->job));
	for (size_t i = 0; placed && i < count; i++)
		land(planner, group[i].job);
	return placed;
}

cl_id
cl_relocate(struct cl_move_planner *planner, const struct cl_packing *from, bool chains)
{
	cl_id_vec groups = cl_packing_largest_first(from, planner->ledger);
	cl_id unplaced = CL_NONE;

	for (size_t i = 0; unplaced == CL_NONE && i < groups.count; i++)
		if (!relocate_group(planner, from, groups.at[i], chains))
			unplaced = from->assignments.at[groups.at[i]].job;
	free(groups.at);
	return unplaced;
}

static int
in_queue_order(const void *first, const void *second, void *model)
{
	return cl_queue_compare(model, ((const struct cl_assignment *)first)->job,
	                        ((const struct cl_assignment *)second)->job);
}

/* As cledit does it: a gang's members all leave, and then arrive in queue order. */
static bool
make_move(void *context, const struct cl_packing *moves, size_t first)
{
	struct cl_move_planner *planner = context;
	cl_ledger *ledger = planner->ledger;
	size_t count = cl_packing_group(moves, ledger, first);
	struct cl_assignment *group = cl_calloc(count, sizeof(*group));
	struct cl_move_trial trial = cl_begin_moves(planner);
	bool made = !cl_lift(planner, moves->assignments.at[first].job, NULL).obstacle;

	memcpy(group, &moves->assignments.at[first], count * sizeof(*group));
	cl_sort(group, count, sizeof(*group), in_queue_order, ledger->model);
	for (size_t i = 0; made && i < count; i++) {
		struct cl_window window = cl_window_now(ledger, group[i].job);

		/* The room must last even if this is the last of all moves. */
		window.span.end =
			cl_after(cl_after(window.span.end, planner->delay), planner->last_step);
		planner->search_budget->spent += STEPS_A_MOVE;
		made = cl_take_assignment(ledger, moves, &group[i], window);
		if (made)
			land(planner, group[i].job);
	}
	cl_end_moves(planner, trial, made);
	free(group);
	return made;
}

bool
cl_carry_out(struct cl_move_planner *planner, const struct cl_packing *moves)
{
	return cl_packing_in_any_order(moves, planner->ledger, make_move, planner);
}

void
cl_moves_since(const struct cl_move_planner *planner, struct cl_move_trial trial,
               struct cl_packing *moves)
{
	cl_packing_cut(moves, 0);
	for (size_t i = trial.moves; i < planner->moves.assignments.count; i++)
		cl_packing_copy(moves, &planner->moves, &planner->moves.assignments.at[i]);
}

static void
plan_move(cl_ledger *ledger, const struct cl_packing *moves, const struct cl_assignment *assignment,
          cl_time start)
{
	struct cl_alloc alloc = { .job = assignment->job,
		                  .planned = true,
		                  .when = cl_window_at(ledger, assignment->job, start).span };

	CL_EACH_ENTRY (entry, moves, assignment) {
		alloc = cl_alloc_of_entry(alloc, entry);
		cl_take(ledger, &alloc);
	}
	cl_plan(ledger, assignment->job, (cl_ids){ 0 }, false);
}

void
cl_plan_moves(cl_ledger *ledger, const struct cl_packing *moves, cl_time start,
              struct cl_notes *notes)
{
	struct cl_move_cost move_cost = cl_move_cost_of_moves(ledger, moves);
	int64_t step = 0;

	for (size_t i = 0, group_end = 0; i < moves->assignments.count; i++) {
		const struct cl_assignment *assignment = &moves->assignments.at[i];

		if (i == group_end) {
			group_end += cl_packing_group(moves, ledger, i);
			step++;
		}
		plan_move(ledger, moves, assignment, start + step);
		if (!notes)
			continue;
		struct cl_text *detail = cl_note(notes, CL_NOTED_JOB, assignment->job);

		cl_json_integer(detail, "move", step);
		cl_json_thousandths(detail, "lost",
		                    move_cost_of_job(ledger, assignment->job,
		                                     cl_assignment_tasks(moves, assignment))
		                            .lost);
	}
	if (!notes)
		return;
	cl_json_integer(&notes->totals, "moves", move_cost.moves);
	cl_json_thousandths(&notes->totals, "lost", move_cost.lost);
}
