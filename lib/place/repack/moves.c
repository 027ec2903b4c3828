#include "place/repack/moves.h"

#include <string.h>

#include "base/json.h"
#include "ledger/life.h"
#include "ledger/tally.h"
#include "model/autoscalers.h"
#include "place/repack/clearing.h"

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
cl_note_hindrance(struct cl_text *out, const cl_ledger *ledger, struct cl_hindrance hindrance)
{
	const char *who = hindrance.job == CL_NONE
	                          ? "the node"
	                          : cl_name(cl_job_at(ledger, hindrance.job)->name);
	bool budgeted = hindrance.obstacle == CL_OVER_BUDGET;

	cl_json_string(out, "code", obstacles[hindrance.obstacle].name);
	if (hindrance.job != CL_NONE)
		cl_json_string(out, "job", who);
	cl_json_printf(out, "message", "%s %s%s%s", who, obstacles[hindrance.obstacle].words,
	               budgeted ? " " : "",
	               budgeted ? cl_name(ledger->model->budgets.at[hindrance.budget].name) : "");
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

/* The terms of jobs that are planned, which hold only while others stay put. */
typedef CL_VEC(const struct cl_selector *) selector_vec;

static void
add_reliances(selector_vec *reliances, struct cl_map *seen, const struct cl_terms *terms)
{
	CL_EACH (term, terms->near)
		if (!term->weight && !(*cl_map_put(seen, (uintptr_t)term->match))++)
			CL_PUSH(*reliances, term->match);
	CL_EACH (term, terms->spread)
		if (!term->soft && !(*cl_map_put(seen, (uintptr_t)term->match))++)
			CL_PUSH(*reliances, term->match);
}

static enum cl_obstacle
own_obstacle(const cl_ledger *ledger, cl_id id, const struct cl_selector *jobs,
             const selector_vec *reliances)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_subject subject = cl_job_subject(job);

	if (job->terms->daemon)
		return CL_IS_DAEMON;
	if (job->state != CL_RUNNING || !cl_is_entered(ledger, id) ||
	    !cl_held_tasks(ledger, id, false))
		return CL_NOT_RUNNING;
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (hold->leaving)
			return CL_NOT_RUNNING;
	if (job->traits->interrupt == CL_NEVER || job->traits->interrupt == CL_CANCEL)
		return CL_UNINTERRUPTIBLE;
	if (job->terms->kube && !job->traits->controller &&
	    !has_label(job->owner->labels, CL_SAFE_TO_EVICT, "true"))
		return CL_NO_CONTROLLER;
	CL_EACH (match, *reliances)
		if (cl_selects_running(*match, job))
			return CL_COUNTED_ON;
	return cl_selects(jobs, &subject) ? CL_NO_OBSTACLE : CL_NOT_ASKED;
}

/* This and the count below go by holds, so as not to cost what a replay has left behind. */
void
cl_drop_moves(cl_ledger *ledger)
{
	cl_id_vec jobs = { 0 };

	for (size_t i = 0; ledger->planned && i < ledger->holds.count; i++) {
		const struct cl_hold *hold = &ledger->holds.at[i];

		if (hold->job != CL_NONE && hold->planned &&
		    cl_job_at(ledger, hold->job)->state == CL_RUNNING)
			CL_PUSH(jobs, hold->job);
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

	for (cl_id id = 0; id < ledger->holds.count; id++) {
		cl_id job = ledger->holds.at[id].job;

		count += job != CL_NONE && ledger->first_hold.at[job] == id &&
		         cl_job_at(ledger, job)->state == CL_RUNNING;
	}
	return count;
}

void
cl_mover_open(struct cl_mover *mover, cl_placer *placer, const struct cl_selector *jobs,
              struct cl_effort *effort)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	size_t count = ledger->model->jobs.count;
	selector_vec reliances = { 0 };
	struct cl_map seen = { 0 };

	*mover = (struct cl_mover){ .placer = placer,
		                    .ledger = ledger,
		                    .effort = effort,
		                    .last_step = (cl_time)cl_count_running(ledger),
		                    .budgets = cl_budgets_open(ledger),
		                    .obstacles = cl_alloc(count + 1, sizeof(uint8_t)),
		                    .targets = cl_no_nodes(ledger),
		                    .scratch = cl_no_nodes(ledger) };
	for (cl_id id = 0; id < count; id++) {
		const struct cl_job *job = cl_job_at(ledger, id);

		if (job->rare->plan)
			add_reliances(&reliances, &seen, job->terms);
	}
	for (cl_id id = 0; id < count; id++)
		mover->obstacles[id] = (uint8_t)own_obstacle(ledger, id, jobs, &reliances);
	cl_take_census(ledger);
	cl_bits_or(mover->targets, ledger->census.present->bits, ledger->words);
	cl_map_free(&seen);
	free(reliances.at);
}

void
cl_mover_close(struct cl_mover *mover)
{
	cl_budgets_close(mover->budgets);
	cl_layout_free(&mover->moves);
	free(mover->obstacles);
	free(mover->lifted.at);
	free(mover->targets);
	free(mover->scratch);
}

struct cl_moment
cl_mover_try(struct cl_mover *mover)
{
	return (struct cl_moment){ cl_trial(mover->ledger), mover->lifted.count,
		                   mover->moves.berths.count };
}

void
cl_mover_end(struct cl_mover *mover, struct cl_moment moment, bool keep)
{
	(keep ? cl_keep : cl_rollback)(mover->ledger, moment.mark);
	if (keep)
		return;
	while (mover->lifted.count > moment.lifted) {
		struct cl_lifted lifted = mover->lifted.at[--mover->lifted.count];

		cl_budgets_spend(mover->budgets, lifted.job, -lifted.tasks);
		mover->obstacles[lifted.job] = CL_NO_OBSTACLE;
	}
	cl_layout_cut(&mover->moves, moment.moves);
}

struct cl_hindrance
cl_hindrance_of(const struct cl_mover *mover, cl_id job)
{
	cl_ids unit = cl_unit_of(mover->ledger, &job);

	if (mover->obstacles[job])
		return (struct cl_hindrance){ mover->obstacles[job], job, CL_NONE };
	mover->effort->spent += 20 * (int64_t)unit.count;
	CL_EACH (member, unit) {
		if (!cl_is_placed(cl_job_at(mover->ledger, *member)) &&
		    !cl_job_at(mover->ledger, *member)->rare->plan)
			continue;
		if (mover->obstacles[*member])
			return (struct cl_hindrance){ mover->obstacles[*member], *member, CL_NONE };
		cl_id budget = cl_budget_in_the_way(mover->budgets, *member,
		                                    cl_held_tasks(mover->ledger, *member, false));

		if (budget != CL_NONE)
			return (struct cl_hindrance){ CL_OVER_BUDGET, *member, budget };
	}
	return (struct cl_hindrance){ CL_NO_OBSTACLE, CL_NONE, CL_NONE };
}

cl_id
cl_lead_of(const cl_ledger *ledger, cl_id job)
{
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING)
			return *member;
	return job;
}

static struct cl_toll
toll_of_job(const cl_ledger *ledger, cl_id job, int64_t tasks)
{
	cl_sum each =
		(cl_sum)cl_work_at_risk(ledger, job) + cl_job_at(ledger, job)->traits->restart_cost;

	return (struct cl_toll){ 1, each * tasks };
}

struct cl_toll
cl_toll_of_unit(const cl_ledger *ledger, cl_id job)
{
	cl_ids unit = cl_unit_of(ledger, &job);
	struct cl_toll toll = { 0 };

	CL_EACH (member, unit)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING)
			toll = cl_toll_sum(toll,
			                   toll_of_job(ledger, *member,
			                               cl_held_tasks(ledger, *member, false)));
	return toll;
}

struct cl_toll
cl_toll_of_moves(const cl_ledger *ledger, const struct cl_layout *moves)
{
	struct cl_toll toll = { 0 };

	CL_EACH (berth, moves->berths)
		toll = cl_toll_sum(toll,
		                   toll_of_job(ledger, berth->job, cl_berth_tasks(moves, berth)));
	return toll;
}

struct cl_hindrance
cl_lift(struct cl_mover *mover, cl_id job, struct cl_layout *from)
{
	struct cl_hindrance hindrance = cl_hindrance_of(mover, job);
	cl_ledger *ledger = mover->ledger;
	cl_ids unit = cl_unit_of(ledger, &job);

	if (hindrance.obstacle)
		return hindrance;
	CL_EACH (member, unit) {
		if (cl_job_at(ledger, *member)->state != CL_RUNNING)
			continue;
		int64_t tasks = cl_held_tasks(ledger, *member, false);
		cl_id budget = cl_budget_in_the_way(mover->budgets, *member, tasks);

		if (budget != CL_NONE)
			return (struct cl_hindrance){ CL_OVER_BUDGET, *member, budget };
		cl_budgets_spend(mover->budgets, *member, tasks);
		CL_PUSH(mover->lifted, (struct cl_lifted){ *member, tasks });
		mover->obstacles[*member] = CL_HAS_MOVED;
		mover->effort->spent += 300;
		if (from)
			cl_layout_add(from, ledger, *member);
		cl_release_job(ledger, *member, false);
		cl_edit_job(ledger, *member)->state = CL_QUEUED;
	}
	return hindrance;
}

/* Records the move of a lifted job that has its new holds. */
static void
land(struct cl_mover *mover, cl_id job)
{
	cl_edit_job(mover->ledger, job)->state = CL_RUNNING;
	cl_layout_add(&mover->moves, mover->ledger, job);
}

static bool
place_on_targets(struct cl_mover *mover, const struct cl_layout *from, size_t first,
                 const uint64_t *tier)
{
	memcpy(mover->scratch, mover->targets, mover->ledger->words * sizeof(uint64_t));
	if (tier)
		cl_bits_and(mover->scratch, tier, mover->ledger->words);
	mover->effort->spent += STEPS_A_MOVE + 4 * (int64_t)mover->ledger->node_count;
	return cl_place_as_before(mover->placer, from, first, mover->scratch);
}

static bool
relocate_unit(struct cl_mover *mover, const struct cl_layout *from, size_t first, bool chains)
{
	size_t count = cl_layout_unit(from, mover->ledger, first);
	const struct cl_berth *unit = &from->berths.at[first];
	bool placed = false;

	for (size_t tier = 0; !placed && tier < CL_MOST_TIERS && mover->tiers[tier]; tier++)
		placed = place_on_targets(mover, from, first, mover->tiers[tier]);
	placed = placed || place_on_targets(mover, from, first, NULL) ||
	         (chains && count == 1 && cl_berth_tasks(from, unit) == 1 &&
	          cl_displace_for(mover, unit->job));
	for (size_t i = 0; placed && i < count; i++)
		land(mover, unit[i].job);
	return placed;
}

cl_id
cl_relocate(struct cl_mover *mover, const struct cl_layout *from, bool chains)
{
	cl_id_vec units = cl_layout_largest_first(from, mover->ledger);
	cl_id homeless = CL_NONE;

	for (size_t i = 0; homeless == CL_NONE && i < units.count; i++)
		if (!relocate_unit(mover, from, units.at[i], chains))
			homeless = from->berths.at[units.at[i]].job;
	free(units.at);
	return homeless;
}

static int
in_queue_order(const void *first, const void *second, void *model)
{
	return cl_queue_compare(model, ((const struct cl_berth *)first)->job,
	                        ((const struct cl_berth *)second)->job);
}

/* As cledit does it: a gang's members all leave, and then arrive in queue order. */
static bool
make_move(void *context, const struct cl_layout *moves, size_t first)
{
	struct cl_mover *mover = context;
	cl_ledger *ledger = mover->ledger;
	size_t count = cl_layout_unit(moves, ledger, first);
	struct cl_berth *unit = cl_alloc(count, sizeof(*unit));
	struct cl_moment moment = cl_mover_try(mover);
	bool made = !cl_lift(mover, moves->berths.at[first].job, NULL).obstacle;

	memcpy(unit, &moves->berths.at[first], count * sizeof(*unit));
	cl_sort(unit, count, sizeof(*unit), in_queue_order, ledger->model);
	for (size_t i = 0; made && i < count; i++) {
		struct cl_window window = cl_window_now(ledger, unit[i].job);

		/* The room must last even if this is the last of all moves. */
		window.span.end =
			cl_after(cl_after(window.span.end, mover->delay), mover->last_step);
		mover->effort->spent += STEPS_A_MOVE;
		made = cl_take_berth(ledger, moves, &unit[i], window);
		if (made)
			land(mover, unit[i].job);
	}
	cl_mover_end(mover, moment, made);
	free(unit);
	return made;
}

bool
cl_carry_out(struct cl_mover *mover, const struct cl_layout *moves)
{
	return cl_layout_in_any_order(moves, mover->ledger, make_move, mover);
}

void
cl_moves_since(const struct cl_mover *mover, struct cl_moment moment, struct cl_layout *moves)
{
	cl_layout_cut(moves, 0);
	for (size_t i = moment.moves; i < mover->moves.berths.count; i++)
		cl_layout_copy(moves, &mover->moves, &mover->moves.berths.at[i]);
}

static void
plan_move(cl_ledger *ledger, const struct cl_layout *moves, const struct cl_berth *berth,
          cl_time start)
{
	struct cl_hold hold = { .job = berth->job,
		                .planned = true,
		                .when = cl_window_at(ledger, berth->job, start).span };

	CL_EACH_SPOT (spot, moves, berth) {
		hold = cl_hold_of_spot(hold, spot);
		cl_take(ledger, &hold);
	}
	cl_plan(ledger, berth->job, (cl_ids){ 0 }, false);
}

void
cl_plan_moves(cl_ledger *ledger, const struct cl_layout *moves, cl_time start,
              struct cl_notes *notes)
{
	struct cl_toll toll = cl_toll_of_moves(ledger, moves);
	int64_t step = 0;

	for (size_t i = 0, unit_end = 0; i < moves->berths.count; i++) {
		const struct cl_berth *berth = &moves->berths.at[i];

		if (i == unit_end) {
			unit_end += cl_layout_unit(moves, ledger, i);
			step++;
		}
		plan_move(ledger, moves, berth, start + step);
		if (!notes)
			continue;
		struct cl_text *detail = cl_note(notes, CL_NOTED_JOB, berth->job);

		cl_json_integer(detail, "move", step);
		cl_json_thousandths(
			detail, "lost",
			toll_of_job(ledger, berth->job, cl_berth_tasks(moves, berth)).lost);
	}
	if (!notes)
		return;
	cl_json_integer(&notes->totals, "moves", toll.moves);
	cl_json_thousandths(&notes->totals, "lost", toll.lost);
}
