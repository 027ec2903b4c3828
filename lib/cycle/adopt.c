/*
 * Decisions are taken in the answer's queue order, so that a plan binds the jobs ranked below it.
 * Each turn is all or nothing: a job or a gang, with the victims that its plans wait for.
 */
#include "cycle/adoption.h"
#include "ledger/life.h"

struct turn {
	size_t first, count; /* in the members */
};

typedef CL_VEC(struct turn) turn_vec;

enum { MOST_ORDERS = 8 };

struct work {
	struct cl_adoption adoption;
	cl_id_vec members; /* twins */
	turn_vec turns;
	bool *claimed; /* by twin: a victim of some turn's plan */
};

static int
lose(struct work *work, cl_ids twins, struct cl_error *err)
{
	struct cl_adoption *adoption = &work->adoption;
	const char *name = cl_name(cl_twin_at(&work->adoption, adoption->refused)->name);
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
	const struct cl_plan *theirs = cl_twin_plan(&work->adoption, twin), *ours;

	cl_export_job(work->adoption.ledger, id);
	ours = cl_job_at(work->adoption.ledger, id)->rare->plan;
	return theirs && ours && theirs->when.start == ours->when.start &&
	       cl_same_nodes(ours->placement,
	                     cl_adopted_placement(&work->adoption, twin, theirs->placement));
}

/* Two schedulers may each have evicted the job, for preemptors of their own. */
static bool
is_same_eviction(const struct cl_job *twin, const struct cl_job *job)
{
	size_t count = job->rare->evictions.count;

	return count == twin->rare->evictions.count &&
	       (!count ||
	        twin->rare->evictions.at[count - 1].by == job->rare->evictions.at[count - 1].by);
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

		if (twin == CL_NONE || !cl_twin_is_victim(cl_twin_at(&work->adoption, twin)) ||
		    !is_same_eviction(cl_twin_at(&work->adoption, twin),
		                      cl_job_at(work->adoption.ledger, *victim)))
			return false;
	}
	return plan->victims.count > 0;
}

/* Likewise for its admission, which cl_bind_shared dates. */
static bool
saw_admission(const struct cl_job *twin, const struct cl_job *job)
{
	return job->state == CL_ADMITTED && twin->state == CL_QUEUED &&
	       job->rare->admitted != CL_UNSET && twin->rare->admitted == job->rare->admitted;
}

/* Whether a current answer leaves a job that is no longer waiting where it was. */
static bool
keeps_place(struct work *work, cl_id twin, cl_id id)
{
	struct cl_adoption *adoption = &work->adoption;
	const struct cl_job *theirs = cl_twin_at(&work->adoption, twin),
			    *job = cl_job_at(adoption->ledger, id);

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
	const struct cl_job *theirs = cl_twin_at(&work->adoption, twin);
	cl_id id = cl_adopted_job(&work->adoption, twin);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_job_at(ledger, id);
	bool stale = work->adoption.race;

	if (!job || job->attempt != theirs->attempt)
		return true;
	if (job->state > CL_ASSIGNED)
		return stale || keeps_place(work, twin, id);
	work->adoption.inherited[twin] = is_same_plan(work, twin, id);
	if (job->rare->plan && (!stale || (!theirs->rare->plan && saw_plan(work, job->rare->plan))))
		cl_drop_plan(ledger, id);
	if ((!stale || saw_admission(theirs, job)) && job->state != CL_QUEUED &&
	    (theirs->state != CL_ADMITTED || theirs->flavor != job->flavor)) {
		cl_unassign(ledger, id);
		work->adoption.changes++;
	}
	if (theirs->state == CL_REJECTED || theirs->state == CL_CANCELLED) {
		cl_finish(ledger, id, theirs->state, false);
		if (theirs->state == CL_REJECTED)
			cl_block(ledger, id, theirs->reason ? theirs->reason : CL_LIMIT, "limit",
			         "%s",
			         theirs->rare->blockers.count ? theirs->rare->blockers.at->message
			                                      : "rejected");
		work->adoption.changes++;
	} else if (cl_is_finished(theirs) && !stale) {
		return cl_adoption_refuse(&work->adoption, twin,
		                          "state: it has not run, so it cannot be %s",
		                          cl_state_names[theirs->state]);
	}
	return true;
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
	size_t changes = work->adoption.changes;
	cl_mark mark = cl_trial(ledger);

	if (cl_adopt_together(&work->adoption, members_of(work, turn), last_chance)) {
		cl_keep(ledger, mark);
		return true;
	}
	cl_rollback(ledger, mark);
	work->adoption.changes = changes;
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
	size_t changes = work->adoption.changes;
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
		work->adoption.changes = changes;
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
	work->adoption.changes = found ? work->adoption.changes : changes;
	cl_map_free(&moved);
	CL_VEC_FREE(order);
	CL_VEC_FREE(left);
	return found;
}

/*
 * The job that first let these in may have lost its assignment since, and then no order serves.
 * They are legal all the same if each one fits with the others in place.
 */
static bool
take_at_once(struct work *work)
{
	struct cl_adoption *adoption = &work->adoption;
	size_t changes = adoption->changes;
	cl_mark mark = cl_trial(adoption->ledger);
	bool legal = true;

	CL_EACH (turn, work->turns)
		cl_presume_started(adoption, members_of(work, *turn), true);
	for (size_t i = 0; legal && i < work->turns.count; i++) {
		cl_presume_started(adoption, members_of(work, work->turns.at[i]), false);
		legal = take_turn(work, work->turns.at[i], false);
	}
	(legal ? cl_keep : cl_rollback)(adoption->ledger, mark);
	adoption->changes = legal ? adoption->changes : changes;
	return legal;
}

static int
take_turns(struct work *work, struct cl_error *err)
{
	if (take_in_some_order(work))
		return 0;
	take_in_rounds(work, &work->turns);
	if (take_at_once(work))
		return 0;
	CL_EACH (turn, work->turns)
		if (!take_turn(work, *turn, true) && lose(work, members_of(work, *turn), err) < 0)
			return -1;
	return 0;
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
		if (cl_twin_is_started(&work->adoption, twin) ||
		    cl_twin_at(&work->adoption, twin)->state == CL_ADMITTED ||
		    cl_twin_plan(&work->adoption, twin))
			CL_PUSH(order, twin);
	cl_sort_in_queue_order(answer, &order);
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
	for (size_t i = 0; i < turn_of.count; i++) {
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
		cl_list_victims(&work->adoption, CL_IDS(work->members), &victims);
	CL_EACH (victim, victims)
		work->claimed[*victim] = true;
	victims.count = 0;
	for (cl_id twin = 0; twin < work->adoption.answer->jobs.count; twin++)
		if (cl_twin_is_victim(cl_twin_at(&work->adoption, twin)) && !work->claimed[twin])
			CL_PUSH(victims, twin);
	mark = cl_trial(ledger);
	if (cl_adopt_evictions(&work->adoption, CL_IDS(victims), &evicted)) {
		cl_keep(ledger, mark);
		work->adoption.changes += evicted;
	} else {
		cl_rollback(ledger, mark);
		status = lose(work, CL_IDS(victims), err);
	}
	CL_VEC_FREE(victims);
	return status;
}

int
cl_adopt_decisions(cl_ledger *ledger, const struct cl_model *answer, struct cl_race *race,
                   struct cl_error *err)
{
	struct work work = { .adoption = { .ledger = ledger,
		                           .answer = answer,
		                           .race = race,
		                           .inherited =
		                                   cl_alloc(answer->jobs.count + 1, sizeof(bool)) },
		             .claimed = cl_alloc(answer->jobs.count + 1, sizeof(bool)) };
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
		race->changes += work.adoption.changes;
	free(work.claimed);
	free(work.adoption.inherited);
	CL_VEC_FREE(work.members);
	CL_VEC_FREE(work.turns);
	cl_text_free(&work.adoption.why);
	cl_arena_free(&work.adoption.arena);
	return status;
}
