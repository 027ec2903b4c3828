/* The assignments, admissions and plans in an answer, and the rules that they must keep. */
#include "cycle/adoption.h"
#include "ledger/accounts.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "rules/verify.h"

/* A plan that commit would drop decides nothing, but it binds the rest of a current answer. */
const struct cl_plan *
cl_twin_plan(const struct cl_adoption *adoption, cl_id twin)
{
	const struct cl_job *job = cl_twin_at(adoption, twin);
	const struct cl_plan *plan = job->rare->plan;

	if (!plan || !plan->placement || !cl_is_waiting(job))
		return NULL;
	return !adoption->race || plan->promised || plan->victims.count ? plan : NULL;
}

/* A command may also start a job outright, as clbind does. */
bool
cl_twin_is_started(const struct cl_adoption *adoption, cl_id twin)
{
	const struct cl_job *theirs = cl_twin_at(adoption, twin), *job;
	cl_id id;

	if (theirs->state != CL_RUNNING || (id = cl_adopted_job(adoption, twin)) == CL_NONE)
		return theirs->state == CL_ASSIGNED;
	job = cl_job_at(adoption->ledger, id);
	return cl_is_waiting(job) && job->attempt == theirs->attempt;
}

static bool
take_checked(struct cl_adoption *adoption, cl_id twin, cl_id id,
             const struct cl_placement *placement, struct cl_window window)
{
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
assign(struct cl_adoption *adoption, cl_id twin, cl_id id)
{
	cl_ledger *ledger = adoption->ledger;
	const struct cl_job *theirs = cl_twin_at(adoption, twin), *job = cl_job_at(ledger, id);
	const struct cl_placement *placement =
		cl_adopted_placement(adoption, twin, theirs->placement);

	if (!placement)
		return false;
	cl_export_job(ledger, id);
	if (!cl_is_waiting(job))
		return (job->state <= CL_RUNNING && cl_same_nodes(job->placement, placement)) ||
		       cl_adoption_refuse(adoption, twin, "state: it is already %s%s",
		                          cl_state_names[job->state],
		                          cl_is_placed(job) ? " elsewhere" : "");
	set_flavor(ledger, id, theirs->flavor);
	if (!take_checked(adoption, twin, id, placement, cl_window_now(ledger, id)))
		return false;
	cl_assign(ledger, id);
	adoption->changes++;
	return true;
}

static bool
admit(struct cl_adoption *adoption, cl_id twin, cl_id id)
{
	cl_rule_set checked = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_ledger *ledger = adoption->ledger;
	int32_t tasks = cl_admitted_tasks(cl_job_at(ledger, id));
	cl_causes causes = { 0 };
	struct cl_ask ask;
	bool fits;

	set_flavor(ledger, id, cl_twin_at(adoption, twin)->flavor);
	cl_drop_plan(ledger, id);
	cl_ask_open(&ask, ledger, id, cl_window_now(ledger, id), ~checked);
	if ((fits = cl_job_room(&ask, tasks, &causes) >= tasks)) {
		cl_admit(ledger, id, cl_twin_at(adoption, twin)->flavor);
		adoption->changes++;
	} else {
		cl_adoption_refuse(adoption, twin, "%s: ", cl_rules[causes.at->rule]->name);
		cl_rules[causes.at->rule]->describe(&ask, causes.at, &adoption->why);
	}
	CL_VEC_FREE(causes);
	return fits;
}

static void
take_unchecked(cl_ledger *ledger, cl_id id, const struct cl_placement *placement,
               struct cl_window window)
{
	CL_EACH (spot, *placement) {
		struct cl_hold hold = cl_hold_of_spot((struct cl_hold){ .job = id,
		                                                        .planned = window.planned,
		                                                        .when = window.span },
		                                      spot);

		cl_take_with_devices(ledger, &hold);
	}
}

/* An inherited plan is no decision of the answer's, so it is not blamed for one. */
static bool
plan(struct cl_adoption *adoption, cl_id twin, cl_id id, bool last_chance)
{
	cl_ledger *ledger = adoption->ledger;
	const struct cl_plan *theirs = cl_twin_plan(adoption, twin);
	const struct cl_placement *placement =
		cl_adopted_placement(adoption, twin, theirs->placement);
	struct cl_window window = cl_window_at(ledger, id, CL_MAX(theirs->when.start, ledger->now));
	bool admitted = cl_job_at(ledger, id)->state == CL_ADMITTED;
	cl_id_vec victims = { 0 };

	if (adoption->inherited[twin] && cl_job_at(ledger, id)->rare->plan)
		return true;
	if (!placement)
		return false;
	if (!admitted)
		set_flavor(ledger, id, cl_twin_at(adoption, twin)->flavor);
	if (!take_checked(adoption, twin, id, placement, window)) {
		if (!last_chance || !adoption->inherited[twin])
			return false;
		take_unchecked(ledger, id, placement, window);
	}
	CL_EACH (victim, theirs->victims)
		if (*victim != CL_NONE && cl_adopted_job(adoption, *victim) != CL_NONE)
			CL_PUSH(victims, cl_adopted_job(adoption, *victim));
	cl_plan(ledger, id, CL_IDS(victims), theirs->promised);
	CL_VEC_FREE(victims);
	adoption->changes += !adoption->inherited[twin];
	return true;
}

static bool
decide(struct cl_adoption *adoption, cl_id twin, bool last_chance)
{
	cl_id id = cl_adopted_job(adoption, twin);
	const struct cl_job *job = cl_job_at(adoption->ledger, id);

	if (cl_twin_is_started(adoption, twin))
		return assign(adoption, twin, id);
	if (!cl_is_waiting(job))
		return true;
	if (cl_twin_at(adoption, twin)->state == CL_ADMITTED && job->state == CL_QUEUED &&
	    !admit(adoption, twin, id))
		return false;
	return !cl_twin_plan(adoption, twin) || plan(adoption, twin, id, last_chance);
}

/* One member may have to be near a later one. */
static bool
decide_in_rounds(struct cl_adoption *adoption, cl_ids members, bool last_chance)
{
	cl_ledger *ledger = adoption->ledger;
	cl_id_vec left = { 0 };
	size_t before;

	CL_EACH (twin, members)
		CL_PUSH(left, *twin);
	do {
		size_t kept = 0;

		before = left.count;
		CL_EACH (twin, left) {
			size_t changes = adoption->changes;
			cl_mark mark = cl_trial(ledger);

			if (decide(adoption, *twin, last_chance)) {
				cl_keep(ledger, mark);
				continue;
			}
			cl_rollback(ledger, mark);
			adoption->changes = changes;
			left.at[kept++] = *twin;
		}
		left.count = kept;
	} while (left.count && left.count < before);
	free(left.at);
	return !left.count;
}

void
cl_list_victims(const struct cl_adoption *adoption, cl_ids members, cl_id_vec *victims)
{
	CL_EACH (twin, members) {
		const struct cl_plan *theirs = cl_twin_plan(adoption, *twin);

		for (size_t i = 0; theirs && i < theirs->victims.count; i++)
			if (theirs->victims.at[i] != CL_NONE &&
			    cl_twin_is_victim(cl_twin_at(adoption, theirs->victims.at[i])))
				CL_PUSH(*victims, theirs->victims.at[i]);
	}
}

bool
cl_adopt_together(struct cl_adoption *adoption, cl_ids members, bool last_chance)
{
	bool started = false, waiting = false, legal = true;
	cl_id_vec victims = { 0 };
	cl_id gang;

	CL_EACH (twin, members) {
		if (!cl_adoption_is_current(adoption, *twin))
			return false;
		started |= cl_twin_is_started(adoption, *twin);
		waiting |=
			cl_is_waiting(cl_job_at(adoption->ledger, cl_adopted_job(adoption, *twin)));
	}
	if (waiting)
		cl_list_victims(adoption, members, &victims);
	legal = cl_adopt_evictions(adoption, CL_IDS(victims), &adoption->changes);
	CL_VEC_FREE(victims);
	legal = legal && decide_in_rounds(adoption, members, last_chance);
	gang = cl_job_at(adoption->ledger, cl_adopted_job(adoption, members.at[0]))->gang;
	if (legal && started && gang != CL_NONE && !cl_gang_is_whole(adoption->ledger, gang, false))
		return cl_adoption_refuse(adoption, members.at[0],
		                          "gang: %s would start below its minimum",
		                          cl_name(adoption->ledger->model->gangs.at[gang].name));
	return legal;
}

void
cl_presume_started(struct cl_adoption *adoption, cl_ids twins, bool presumed)
{
	cl_ledger *ledger = adoption->ledger;

	CL_EACH (twin, twins) {
		cl_id id = cl_adopted_job(adoption, *twin);
		const struct cl_placement *placement = cl_adopted_placement(
			adoption, *twin, cl_twin_at(adoption, *twin)->placement);

		if (id == CL_NONE || !placement || !cl_is_waiting(cl_job_at(ledger, id)) ||
		    !cl_twin_is_started(adoption, *twin))
			continue;
		cl_release_job(ledger, id, false);
		if (presumed)
			take_unchecked(ledger, id, placement, cl_window_now(ledger, id));
		else
			cl_restore_admission(ledger, id);
	}
}
