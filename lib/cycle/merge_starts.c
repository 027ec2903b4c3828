/* The assignments, admissions and plans in a proposal, and the rules that they must keep. */
#include "cycle/merge_private.h"
#include "ledger/accounts.h"
#include "ledger/devices.h"
#include "ledger/life.h"
#include "rules/verify.h"

/* A plan that commit would drop decides nothing, but it binds the rest of a current proposal. */
const struct cl_plan *
cl_remote_job_plan(const struct cl_merge *merge, cl_id remote_job)
{
	const struct cl_job *job = cl_remote_job_at(merge, remote_job);
	const struct cl_plan *plan = job->extra->plan;

	if (!plan || !plan->placement || !cl_is_waiting(job))
		return NULL;
	return !merge->race || plan->promised || plan->victims.count ? plan : NULL;
}

/* A command may also start a job outright, as clbind does. */
bool
cl_remote_job_is_started(const struct cl_merge *merge, cl_id remote_job)
{
	const struct cl_job *theirs = cl_remote_job_at(merge, remote_job), *job;
	cl_id id;

	if (theirs->state != CL_RUNNING || (id = cl_merged_job(merge, remote_job)) == CL_NONE)
		return theirs->state == CL_ASSIGNED;
	job = cl_job_at(merge->ledger, id);
	return cl_is_waiting(job) && job->attempt == theirs->attempt;
}

static bool
take_checked(struct cl_merge *merge, cl_id remote_job, cl_id id,
             const struct cl_placement *placement, struct cl_window window)
{
	merge->refused = remote_job;
	cl_text_clear(&merge->why);
	return cl_take_checked(merge->ledger, id, placement, window, &merge->why);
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
assign(struct cl_merge *merge, cl_id remote_job, cl_id id)
{
	cl_ledger *ledger = merge->ledger;
	const struct cl_job *theirs = cl_remote_job_at(merge, remote_job),
			    *job = cl_job_at(ledger, id);
	const struct cl_placement *placement =
		cl_merged_placement(merge, remote_job, theirs->placement);

	if (!placement)
		return false;
	cl_export_job(ledger, id);
	if (!cl_is_waiting(job))
		return (job->state <= CL_RUNNING && cl_same_nodes(job->placement, placement)) ||
		       cl_merge_refuse(merge, remote_job, "state: it is already %s%s",
		                       cl_state_names[job->state],
		                       cl_is_placed(job) ? " elsewhere" : "");
	set_flavor(ledger, id, theirs->flavor);
	if (!take_checked(merge, remote_job, id, placement, cl_window_now(ledger, id)))
		return false;
	cl_assign(ledger, id);
	merge->changes++;
	return true;
}

static bool
admit(struct cl_merge *merge, cl_id remote_job, cl_id id)
{
	cl_rule_set checked = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_ledger *ledger = merge->ledger;
	int32_t tasks = cl_admitted_tasks(cl_job_at(ledger, id));
	cl_causes causes = { 0 };
	struct cl_query query;
	bool fits;

	set_flavor(ledger, id, cl_remote_job_at(merge, remote_job)->flavor);
	cl_drop_plan(ledger, id);
	cl_query_open(&query, ledger, id, cl_window_now(ledger, id), ~checked);
	if ((fits = cl_job_max_tasks(&query, tasks, &causes) >= tasks)) {
		if (cl_remote_job_at(merge, remote_job)->extra->workload)
			cl_set_terms(ledger, id,
			             *cl_remote_job_at(merge, remote_job)->extra->workload);
		cl_admit(ledger, id, cl_remote_job_at(merge, remote_job)->flavor);
		merge->changes++;
	} else {
		cl_merge_refuse(merge, remote_job, "%s: ", cl_rules[causes.at->rule]->name);
		cl_describe_cause(&query, causes.at, &merge->why);
	}
	CL_VEC_FREE(causes);
	return fits;
}

static void
take_unchecked(cl_ledger *ledger, cl_id id, const struct cl_placement *placement,
               struct cl_window window)
{
	CL_EACH (entry, *placement) {
		struct cl_alloc alloc = cl_alloc_of_entry(
			(struct cl_alloc){
				.job = id, .planned = window.planned, .when = window.span },
			entry);

		cl_take_with_devices(ledger, &alloc);
	}
}

/* An inherited plan is no decision of the proposal's, so it is not blamed for one. */
static bool
plan(struct cl_merge *merge, cl_id remote_job, cl_id id, bool last_chance)
{
	cl_ledger *ledger = merge->ledger;
	const struct cl_plan *theirs = cl_remote_job_plan(merge, remote_job);
	const struct cl_placement *placement =
		cl_merged_placement(merge, remote_job, theirs->placement);
	struct cl_window window = cl_window_at(ledger, id, CL_MAX(theirs->when.start, ledger->now));
	bool admitted = cl_job_at(ledger, id)->state == CL_ADMITTED;
	cl_id_vec victims = { 0 };

	if (merge->inherited[remote_job] && cl_job_at(ledger, id)->extra->plan)
		return true;
	if (!placement)
		return false;
	if (!admitted)
		set_flavor(ledger, id, cl_remote_job_at(merge, remote_job)->flavor);
	if (!take_checked(merge, remote_job, id, placement, window)) {
		if (!last_chance || !merge->inherited[remote_job])
			return false;
		take_unchecked(ledger, id, placement, window);
	}
	CL_EACH (victim, theirs->victims)
		if (*victim != CL_NONE && cl_merged_job(merge, *victim) != CL_NONE)
			CL_PUSH(victims, cl_merged_job(merge, *victim));
	cl_plan(ledger, id, CL_IDS(victims), theirs->promised);
	CL_VEC_FREE(victims);
	merge->changes += !merge->inherited[remote_job];
	return true;
}

static bool
decide(struct cl_merge *merge, cl_id remote_job, bool last_chance)
{
	cl_id id = cl_merged_job(merge, remote_job);
	const struct cl_job *job = cl_job_at(merge->ledger, id);

	if (cl_remote_job_is_started(merge, remote_job))
		return assign(merge, remote_job, id);
	if (!cl_is_waiting(job))
		return true;
	if (cl_remote_job_at(merge, remote_job)->state == CL_ADMITTED && job->state == CL_QUEUED &&
	    !admit(merge, remote_job, id))
		return false;
	return !cl_remote_job_plan(merge, remote_job) || plan(merge, remote_job, id, last_chance);
}

/* One member may have to be near a later one. */
static bool
decide_in_rounds(struct cl_merge *merge, cl_ids members, bool last_chance)
{
	cl_ledger *ledger = merge->ledger;
	cl_id_vec left = { 0 };
	size_t before;

	CL_APPEND(left, members);
	do {
		size_t kept = 0;

		before = left.count;
		CL_EACH (remote_job, left) {
			size_t changes = merge->changes;
			cl_mark mark = cl_trial(ledger);

			if (decide(merge, *remote_job, last_chance)) {
				cl_keep(ledger, mark);
				continue;
			}
			cl_rollback(ledger, mark);
			merge->changes = changes;
			left.at[kept++] = *remote_job;
		}
		left.count = kept;
	} while (left.count && left.count < before);
	free(left.at);
	return !left.count;
}

void
cl_list_victims(const struct cl_merge *merge, cl_ids members, cl_id_vec *victims)
{
	CL_EACH (remote_job, members) {
		const struct cl_plan *theirs = cl_remote_job_plan(merge, *remote_job);

		for (size_t i = 0; theirs && i < theirs->victims.count; i++)
			if (theirs->victims.at[i] != CL_NONE &&
			    cl_remote_job_is_victim(cl_remote_job_at(merge, theirs->victims.at[i])))
				CL_PUSH(*victims, theirs->victims.at[i]);
	}
}

bool
cl_merge_together(struct cl_merge *merge, cl_ids members, bool last_chance)
{
	bool started = false, waiting = false, legal = true;
	cl_id_vec victims = { 0 };

	CL_EACH (remote_job, members) {
		if (!cl_merge_is_current(merge, *remote_job))
			return false;
		started |= cl_remote_job_is_started(merge, *remote_job);
		waiting |=
			cl_is_waiting(cl_job_at(merge->ledger, cl_merged_job(merge, *remote_job)));
	}
	if (waiting)
		cl_list_victims(merge, members, &victims);
	legal = cl_merge_evictions(merge, CL_IDS(victims), &merge->changes);
	CL_VEC_FREE(victims);
	legal = legal && decide_in_rounds(merge, members, last_chance);
	cl_id gang = cl_job_at(merge->ledger, cl_merged_job(merge, members.at[0]))->gang;
	if (legal && started && gang != CL_NONE && !cl_gang_is_whole(merge->ledger, gang, false))
		return cl_merge_refuse(merge, members.at[0],
		                       "gang: %s would start below its minimum",
		                       cl_name(merge->ledger->model->gangs.at[gang].name));
	return legal;
}

void
cl_presume_started(struct cl_merge *merge, cl_ids remote_jobs, bool presumed)
{
	cl_ledger *ledger = merge->ledger;

	CL_EACH (remote_job, remote_jobs) {
		cl_id id = cl_merged_job(merge, *remote_job);
		const struct cl_placement *placement = cl_merged_placement(
			merge, *remote_job, cl_remote_job_at(merge, *remote_job)->placement);

		if (id == CL_NONE || !placement || !cl_is_waiting(cl_job_at(ledger, id)) ||
		    !cl_remote_job_is_started(merge, *remote_job))
			continue;
		cl_release_job(ledger, id, false);
		if (presumed)
			take_unchecked(ledger, id, placement, cl_window_now(ledger, id));
		else
			cl_restore_admission(ledger, id);
	}
}
