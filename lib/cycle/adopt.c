/*
 * Decisions are taken in the answer's queue order, so that a plan binds the jobs ranked below it.
 * Each turn is all or nothing: a job or a gang, with the victims that its plans wait for.
 */
#include "cycle/adoption.h"
#include "ledger/accounts.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "rules/verify.h"

struct turn {
	size_t first, count; /* in the members */
};

typedef CL_VEC(struct turn) turn_vec;

enum { MOST_ORDERS = 8 };

struct work {
	struct cl_adoption adoption;
	cl_id_vec members; /* twins */
	turn_vec turns;
	bool *claimed;   /* by twin: a victim of some turn's plan */
	bool *inherited; /* by twin: the ledger had this very plan already */
	size_t changes;
};

static const struct cl_job *
twin_at(const struct work *work, cl_id twin)
{
	return &work->adoption.answer->jobs.at[twin];
}

/* A plan that commit would drop decides nothing, but it binds the rest of a current answer. */
static const struct cl_plan *
plan_of(const struct work *work, cl_id twin)
{
	const struct cl_job *job = twin_at(work, twin);
	const struct cl_plan *plan = job->rare->plan;

	if (!plan || !plan->placement || !cl_is_waiting(job))
		return NULL;
	return !work->adoption.race || plan->promised || plan->victims.count ? plan : NULL;
}

/* A command may also start a job outright, as clbind does. */
static bool
is_started(const struct work *work, cl_id twin)
{
	enum cl_state state = twin_at(work, twin)->state;

	return state == CL_ASSIGNED ||
	       (state == CL_RUNNING && !work->adoption.race &&
	        cl_is_waiting(
			cl_job_at(work->adoption.ledger, cl_adopted_job(&work->adoption, twin))));
}

static int
lose(struct work *work, cl_ids twins, struct cl_error *err)
{
	struct cl_adoption *adoption = &work->adoption;
	const char *name = cl_name(twin_at(work, adoption->refused)->name);
	struct cl_error other;

	if (!adoption->race)
		return cl_error_set(err, "job %s: %s", name, cl_text_string(&adoption->why));
	cl_error_set(&other, "it goes with %s: %s", name, cl_text_string(&adoption->why));
	CL_EACH (twin, twins) {
		const char *why =
			*twin == adoption->refused ? cl_text_string(&adoption->why) : other.text;

		CL_PUSH(adoption->race->conflicts,
		        (struct cl_conflict){ *twin, cl_name(cl_intern(why)) });
	}
	return 0;
}

static bool
is_same_plan(struct work *work, cl_id twin, cl_id id)
{
	const struct cl_plan *theirs = plan_of(work, twin), *ours;

	cl_export_job(work->adoption.ledger, id);
	ours = cl_job_at(work->adoption.ledger, id)->rare->plan;
	return theirs && ours && theirs->when.start == ours->when.start &&
	       cl_same_nodes(ours->placement,
	                     cl_adopted_placement(&work->adoption, twin, theirs->placement));
}

/* Whether a stale answer that lacks the job's plan dropped it, as opposed to never seeing it. */
static bool
saw_plan(const struct work *work, const struct cl_plan *plan)
{
	CL_EACH (victim, plan->victims) {
		cl_id twin =
			*victim == CL_NONE
				? CL_NONE
				: cl_model_find(work->adoption.answer, CL_KIND_JOB,
		                                cl_job_at(work->adoption.ledger, *victim)->name);

		if (twin == CL_NONE || !cl_twin_is_victim(twin_at(work, twin)))
			return false;
	}
	return plan->victims.count > 0;
}

/* Whether a current answer leaves a job that is no longer waiting where it was. */
static bool
keeps_place(struct work *work, cl_id twin, cl_id id)
{
	struct cl_adoption *adoption = &work->adoption;
	const struct cl_job *theirs = twin_at(work, twin), *job = cl_job_at(adoption->ledger, id);

	if (theirs->state != job->state &&
	    !(job->state == CL_RUNNING && theirs->state == CL_EVICTING))
		return cl_adoption_refuse(
			adoption, twin, "state: a job that is %s cannot be made %s",
			cl_state_names[job->state], cl_state_names[theirs->state]);
	cl_export_job(adoption->ledger, id);
	if (cl_is_placed(job) &&
	    !cl_same_nodes(job->placement, cl_adopted_placement(adoption, twin, theirs->placement)))
		return cl_adoption_refuse(adoption, twin, "placement: a running job cannot move");
	return true;
}

/* Takes back what the answer no longer has, and applies the decisions that need no room. */
static bool
prepare_job(struct work *work, cl_id twin)
{
	cl_ledger *ledger = work->adoption.ledger;
	const struct cl_job *theirs = twin_at(work, twin);
	cl_id id = cl_adopted_job(&work->adoption, twin);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_job_at(ledger, id);
	bool stale = work->adoption.race;

	if (!job || job->attempt != theirs->attempt)
		return true;
	if (job->state > CL_ASSIGNED)
		return stale || keeps_place(work, twin, id);
	work->inherited[twin] = is_same_plan(work, twin, id);
	if (job->rare->plan && (!stale || (!theirs->rare->plan && saw_plan(work, job->rare->plan))))
		cl_drop_plan(ledger, id);
	if (!stale && job->state != CL_QUEUED &&
	    (theirs->state != CL_ADMITTED || theirs->flavor != job->flavor))
		cl_unassign(ledger, id);
	if (theirs->state == CL_REJECTED || theirs->state == CL_CANCELLED) {
		cl_finish(ledger, id, theirs->state, false);
		if (theirs->state == CL_REJECTED)
			cl_block(ledger, id, theirs->reason ? theirs->reason : CL_LIMIT, "limit",
			         "%s",
			         theirs->rare->blockers.count ? theirs->rare->blockers.at->message
			                                      : "rejected");
		work->changes++;
	} else if (cl_is_finished(theirs) && !stale) {
		return cl_adoption_refuse(&work->adoption, twin,
		                          "state: it has not run, so it cannot be %s",
		                          cl_state_names[theirs->state]);
	}
	return true;
}

static bool
take_checked(struct work *work, cl_id twin, cl_id id, const struct cl_placement *placement,
             struct cl_window window)
{
	struct cl_adoption *adoption = &work->adoption;

	adoption->refused = twin;
	cl_text_clear(&adoption->why);
	return cl_take_checked(adoption->ledger, id, placement, window, &adoption->why);
}

static void
set_flavor(cl_ledger *ledger, cl_id id, cl_sym flavor)
{
	if (cl_job_at(ledger, id)->flavor == flavor)
		return;
	cl_unassign(ledger, id);
	cl_edit_job(ledger, id)->flavor = flavor;
}

static bool
assign(struct work *work, cl_id twin, cl_id id)
{
	cl_ledger *ledger = work->adoption.ledger;
	const struct cl_job *theirs = twin_at(work, twin), *job = cl_job_at(ledger, id);
	const struct cl_placement *placement =
		cl_adopted_placement(&work->adoption, twin, theirs->placement);

	if (!placement)
		return false;
	cl_export_job(ledger, id);
	if (!cl_is_waiting(job))
		return (job->state <= CL_RUNNING && cl_same_nodes(job->placement, placement)) ||
		       cl_adoption_refuse(&work->adoption, twin, "state: it is already %s%s",
		                          cl_state_names[job->state],
		                          cl_is_placed(job) ? " elsewhere" : "");
	set_flavor(ledger, id, theirs->flavor);
	if (!take_checked(work, twin, id, placement, cl_window_now(ledger, id)))
		return false;
	cl_assign(ledger, id);
	work->changes++;
	return true;
}

static bool
admit(struct work *work, cl_id twin, cl_id id)
{
	cl_rule_set checked = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_ledger *ledger = work->adoption.ledger;
	int32_t tasks = cl_admitted_tasks(cl_job_at(ledger, id));
	cl_causes causes = { 0 };
	struct cl_ask ask;
	bool fits;

	set_flavor(ledger, id, twin_at(work, twin)->flavor);
	cl_drop_plan(ledger, id);
	cl_ask_open(&ask, ledger, id, cl_window_now(ledger, id), ~checked);
	if ((fits = cl_job_room(&ask, tasks, &causes) >= tasks)) {
		cl_admit(ledger, id, twin_at(work, twin)->flavor);
		work->changes++;
	} else {
		cl_adoption_refuse(&work->adoption, twin, "%s: ", cl_rules[causes.at->rule]->name);
		cl_rules[causes.at->rule]->describe(&ask, causes.at, &work->adoption.why);
	}
	CL_VEC_FREE(causes);
	return fits;
}

static void
take_unchecked(cl_ledger *ledger, cl_id id, const struct cl_placement *placement,
               struct cl_span when)
{
	CL_EACH (spot, *placement) {
		struct cl_hold hold = cl_hold_of_spot(
			(struct cl_hold){ .job = id, .planned = true, .when = when }, spot);

		cl_take_with_devices(ledger, &hold);
	}
}

/* An inherited plan is no decision of the answer's, so in the end it stays even if it is broken. */
static bool
plan(struct work *work, cl_id twin, cl_id id, bool last_chance)
{
	cl_ledger *ledger = work->adoption.ledger;
	const struct cl_plan *theirs = plan_of(work, twin);
	const struct cl_placement *placement =
		cl_adopted_placement(&work->adoption, twin, theirs->placement);
	struct cl_window window = cl_window_at(ledger, id, CL_MAX(theirs->when.start, ledger->now));
	bool admitted = cl_job_at(ledger, id)->state == CL_ADMITTED;
	cl_id_vec victims = { 0 };

	if (work->inherited[twin] && cl_job_at(ledger, id)->rare->plan)
		return true;
	if (!placement)
		return false;
	if (!admitted)
		set_flavor(ledger, id, twin_at(work, twin)->flavor);
	if (!take_checked(work, twin, id, placement, window)) {
		if (!last_chance || !work->inherited[twin])
			return false;
		take_unchecked(ledger, id, placement, window.span);
	}
	CL_EACH (victim, theirs->victims)
		if (*victim != CL_NONE && cl_adopted_job(&work->adoption, *victim) != CL_NONE)
			CL_PUSH(victims, cl_adopted_job(&work->adoption, *victim));
	cl_plan(ledger, id, (cl_ids){ victims.at, victims.count }, theirs->promised);
	CL_VEC_FREE(victims);
	work->changes += !work->inherited[twin];
	return true;
}

static bool
decide(struct work *work, cl_id twin, bool last_chance)
{
	cl_id id = cl_adopted_job(&work->adoption, twin);
	const struct cl_job *job = cl_job_at(work->adoption.ledger, id);

	if (is_started(work, twin))
		return assign(work, twin, id);
	if (!cl_is_waiting(job))
		return true;
	if (twin_at(work, twin)->state == CL_ADMITTED && job->state == CL_QUEUED &&
	    !admit(work, twin, id))
		return false;
	return !plan_of(work, twin) || plan(work, twin, id, last_chance);
}

/* One member may have to be near a later one. */
static bool
decide_in_rounds(struct work *work, cl_ids members, bool last_chance)
{
	cl_ledger *ledger = work->adoption.ledger;
	cl_id_vec left = { 0 };
	size_t before;

	CL_EACH (twin, members)
		CL_PUSH(left, *twin);
	do {
		size_t kept = 0;

		before = left.count;
		CL_EACH (twin, left) {
			size_t changes = work->changes;
			cl_mark mark = cl_trial(ledger);

			if (decide(work, *twin, last_chance)) {
				cl_keep(ledger, mark);
				continue;
			}
			cl_rollback(ledger, mark);
			work->changes = changes;
			left.at[kept++] = *twin;
		}
		left.count = kept;
	} while (left.count && left.count < before);
	free(left.at);
	return !left.count;
}

/* The victims of the members' plans. */
static void
list_victims(const struct work *work, cl_ids members, cl_id_vec *victims)
{
	CL_EACH (twin, members) {
		const struct cl_plan *theirs = plan_of(work, *twin);

		for (size_t i = 0; theirs && i < theirs->victims.count; i++)
			if (theirs->victims.at[i] != CL_NONE &&
			    cl_twin_is_victim(twin_at(work, theirs->victims.at[i])))
				CL_PUSH(*victims, theirs->victims.at[i]);
	}
}

static bool
decide_together(struct work *work, cl_ids members, bool last_chance)
{
	struct cl_adoption *adoption = &work->adoption;
	bool started = false, waiting = false, legal = true;
	cl_id_vec victims = { 0 };
	cl_id gang;

	CL_EACH (twin, members) {
		if (!cl_adoption_is_current(adoption, *twin))
			return false;
		started |= is_started(work, *twin);
		waiting |=
			cl_is_waiting(cl_job_at(adoption->ledger, cl_adopted_job(adoption, *twin)));
	}
	if (waiting)
		list_victims(work, members, &victims);
	legal = cl_adopt_evictions(adoption, (cl_ids){ victims.at, victims.count }, &work->changes);
	CL_VEC_FREE(victims);
	legal = legal && decide_in_rounds(work, members, last_chance);
	gang = cl_job_at(adoption->ledger, cl_adopted_job(adoption, members.at[0]))->gang;
	if (legal && started && gang != CL_NONE && !cl_gang_is_whole(adoption->ledger, gang, false))
		return cl_adoption_refuse(adoption, members.at[0],
		                          "gang: %s would start below its minimum",
		                          cl_name(adoption->ledger->model->gangs.at[gang].name));
	return legal;
}

static cl_ids
members_of(const struct work *work, struct turn turn)
{
	return (cl_ids){ work->members.at + turn.first, turn.count };
}

static bool
take_turn(struct work *work, struct turn turn, bool last_chance)
{
	cl_ledger *ledger = work->adoption.ledger;
	size_t changes = work->changes;
	cl_mark mark = cl_trial(ledger);

	if (decide_together(work, members_of(work, turn), last_chance)) {
		cl_keep(ledger, mark);
		return true;
	}
	cl_rollback(ledger, mark);
	work->changes = changes;
	/* The member that was refused goes first next time. */
	for (cl_id *members = work->members.at + turn.first, i = 1; i < turn.count; i++)
		if (members[i] == work->adoption.refused) {
			members[i] = members[0];
			members[0] = work->adoption.refused;
		}
	return false;
}

/* Leaves in the list the turns that never succeed. One job can let an earlier one in. */
static void
take_in_rounds(struct work *work, turn_vec *turns)
{
	size_t before;

	do {
		size_t left = 0;

		before = turns->count;
		CL_EACH (turn, *turns)
			if (!take_turn(work, *turn, false))
				turns->at[left++] = *turn;
		turns->count = left;
	} while (turns->count < before);
}

/*
 * Affinity and spread hold for a job at the moment that it is placed, and a stage need not place in
 * queue order. So the turns that fail are moved to the front, until an order serves for them all.
 */
static bool
take_in_some_order(struct work *work)
{
	cl_ledger *ledger = work->adoption.ledger;
	size_t changes = work->changes;
	struct cl_map moved = { 0 };
	turn_vec order = { 0 }, left = { 0 };
	bool found = false;

	CL_EACH (turn, work->turns)
		CL_PUSH(order, *turn);
	for (uint64_t try = 1; try <= MOST_ORDERS && !found; try++) {
		cl_mark mark = cl_trial(ledger);
		size_t end = order.count;

		left.count = 0;
		CL_EACH (turn, order)
			CL_PUSH(left, *turn);
		work->changes = changes;
		take_in_rounds(work, &left);
		((found = !left.count) ? cl_keep : cl_rollback)(ledger, mark);
		CL_EACH (turn, left)
			*cl_map_put(&moved, turn->first) = try;
		for (size_t i = order.count; i--;)
			if (*cl_map_put(&moved, order.at[i].first) != try)
				order.at[--end] = order.at[i];
		while (end--)
			order.at[end] = left.at[end];
	}
	work->changes = found ? work->changes : changes;
	cl_map_free(&moved);
	CL_VEC_FREE(order);
	CL_VEC_FREE(left);
	return found;
}

static int
take_turns(struct work *work, struct cl_error *err)
{
	if (take_in_some_order(work))
		return 0;
	take_in_rounds(work, &work->turns);
	CL_EACH (turn, work->turns)
		if (!take_turn(work, *turn, true) && lose(work, members_of(work, *turn), err) < 0)
			return -1;
	return 0;
}

static int
compare_twins(const void *a, const void *b, void *answer)
{
	return cl_queue_compare(answer, *(const cl_id *)a, *(const cl_id *)b);
}

/* The ledger's gang, which an answer cannot talk a job out of. */
static cl_id
gang_of(const struct work *work, cl_id twin)
{
	cl_id id = cl_adopted_job(&work->adoption, twin);

	return id == CL_NONE ? CL_NONE : cl_job_at(work->adoption.ledger, id)->gang;
}

/* A gang has its turn at its first member. */
static void
list_turns(struct work *work)
{
	const struct cl_model *answer = work->adoption.answer;
	struct cl_map turn_of_gang = { 0 };
	cl_id_vec order = { 0 }, turn_of = { 0 };
	size_t first = 0;

	for (cl_id twin = 0; twin < answer->jobs.count; twin++)
		if (is_started(work, twin) || twin_at(work, twin)->state == CL_ADMITTED ||
		    plan_of(work, twin))
			CL_PUSH(order, twin);
	cl_sort(order.at, order.count, sizeof(cl_id), compare_twins, (void *)answer);
	CL_EACH (twin, order) {
		uint64_t alone = 0,
			 *turn = gang_of(work, *twin) == CL_NONE
		                         ? &alone
		                         : cl_map_put(&turn_of_gang, gang_of(work, *twin));

		if (!*turn) {
			CL_PUSH(work->turns, (struct turn){ 0 });
			*turn = work->turns.count;
		}
		work->turns.at[*turn - 1].count++;
		CL_PUSH(turn_of, (cl_id)(*turn - 1));
	}
	CL_EACH (turn, work->turns) {
		turn->first = first;
		first += turn->count;
		turn->count = 0;
	}
	CL_EXTEND(work->members, order.count);
	for (size_t i = 0; i < order.count; i++) {
		struct turn *turn = &work->turns.at[turn_of.at[i]];

		work->members.at[turn->first + turn->count++] = order.at[i];
	}
	cl_map_free(&turn_of_gang);
	CL_VEC_FREE(order);
	CL_VEC_FREE(turn_of);
}

/* In a race a victim goes only if its preemptor's plan holds, so it waits for that turn. */
static int
evict_unclaimed(struct work *work, struct cl_error *err)
{
	cl_ledger *ledger = work->adoption.ledger;
	cl_id_vec victims = { 0 };
	size_t evicted = 0;
	cl_mark mark;
	int status = 0;

	if (work->adoption.race)
		list_victims(work, (cl_ids){ work->members.at, work->members.count }, &victims);
	CL_EACH (victim, victims)
		work->claimed[*victim] = true;
	victims.count = 0;
	for (cl_id twin = 0; twin < work->adoption.answer->jobs.count; twin++)
		if (cl_twin_is_victim(twin_at(work, twin)) && !work->claimed[twin])
			CL_PUSH(victims, twin);
	mark = cl_trial(ledger);
	if (cl_adopt_evictions(&work->adoption, (cl_ids){ victims.at, victims.count }, &evicted)) {
		cl_keep(ledger, mark);
		work->changes += evicted;
	} else {
		cl_rollback(ledger, mark);
		status = lose(work, (cl_ids){ victims.at, victims.count }, err);
	}
	CL_VEC_FREE(victims);
	return status;
}

int
cl_adopt_decisions(cl_ledger *ledger, const struct cl_model *answer, struct cl_race *race,
                   struct cl_error *err)
{
	struct work work = { .adoption = { .ledger = ledger, .answer = answer, .race = race },
		             .claimed = cl_alloc(answer->jobs.count + 1, sizeof(bool)),
		             .inherited = cl_alloc(answer->jobs.count + 1, sizeof(bool)) };
	int status = cl_adopt_nodes(&work.adoption, err);

	for (cl_id twin = 0; status == 0 && twin < answer->jobs.count; twin++)
		if (!prepare_job(&work, twin))
			status = lose(&work, (cl_ids){ &twin, 1 }, err);
	if (status == 0) {
		list_turns(&work);
		status = evict_unclaimed(&work, err);
	}
	if (status == 0)
		status = take_turns(&work, err);
	if (race)
		race->changes += work.changes;
	free(work.claimed);
	free(work.inherited);
	CL_VEC_FREE(work.members);
	CL_VEC_FREE(work.turns);
	cl_text_free(&work.adoption.why);
	cl_arena_free(&work.adoption.arena);
	return status;
}
