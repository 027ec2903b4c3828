#include "stages/quota/admit.h"

#include "base/json.h"
#include "ledger/life.h"
#include "place/explain.h"
#include "place/slurm_reason.h"

bool
cl_awaits_admission(const struct cl_run *run, cl_id id)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);
	const struct cl_plan *plan = job->rare->plan;

	/* Such a plan already keeps its share of every quota and limit. */
	if (plan && (plan->promised || plan->victims.count))
		return false;
	return job->state == CL_QUEUED && !job->removed && cl_is_entered(run->ledger, id) &&
	       cl_is_asked(run, id);
}

static const struct cl_gang *
gang_of(const cl_ledger *ledger, cl_id job)
{
	return cl_gang_of(ledger->model, cl_job_at(ledger, job));
}

static void
gather_members(struct cl_admitter *admitter, cl_id job)
{
	cl_ledger *ledger = admitter->run->ledger;
	const struct cl_gang *gang = gang_of(ledger, job);

	admitter->members.count = admitter->rulings.count = 0;
	if (!gang) {
		CL_PUSH(admitter->members, job);
		return;
	}
	CL_EACH (member, gang->members)
		if (cl_awaits_admission(admitter->run, *member))
			CL_PUSH(admitter->members, *member);
	cl_sort_in_queue_order(ledger->model, &admitter->members);
}

/* A job's own plan does not stand in its way. Only inside a trial. */
static bool
judge(struct cl_admitter *admitter, cl_id job)
{
	cl_drop_plan(admitter->run->ledger, job);
	cl_judge(&admitter->judgement, admitter->run->ledger, job, admitter->borrow_last);
	return admitter->judgement.causes.count == 0;
}

static struct cl_ruling
rule_on(const struct cl_admitter *admitter, bool rejected)
{
	const struct cl_judgement *judgement = &admitter->judgement;
	struct cl_ruling ruling = { .job = judgement->ask.id, .borrows = judgement->borrows };

	if (!judgement->causes.count || !(admitter->run->explain || rejected))
		return ruling;
	ruling.reason = cl_judged_reason(judgement, &ruling.blockers);
	if (rejected)
		ruling.reason = CL_LIMIT;
	if (admitter->run->notes && admitter->run->ledger->like == CL_LIKE_SLURM)
		ruling.slurm_reason = cl_slurm_verdict(&judgement->ask, &judgement->causes).reason;
	return ruling;
}

static void
announce(const struct cl_run *run, const struct cl_ruling *ruling)
{
	const struct cl_gang *gang = gang_of(run->ledger, ruling->job);

	if (cl_job_at(run->ledger, ruling->job)->state == CL_ADMITTED) {
		if (run->notes)
			cl_json_bool(cl_note(run->notes, CL_NOTED_JOB, ruling->job), "borrows",
			             ruling->borrows);
	} else if (ruling->reason) {
		cl_set_reason(run->ledger, ruling->job, ruling->reason, ruling->blockers);
	} else if (gang) {
		cl_block(run->ledger, ruling->job, CL_GANG, "gang",
		         "fits, but too little of gang %s can be admitted", cl_name(gang->name));
	}
	if (ruling->slurm_reason && run->notes)
		cl_json_string(cl_note(run->notes, CL_NOTED_JOB, ruling->job), "slurm_reason",
		               ruling->slurm_reason);
}

/* sbatch refuses what no node could ever hold. A job from before now has already got past it. */
static bool
is_impossible_in_slurm(const struct cl_run *run, cl_id id, struct cl_ruling *ruling)
{
	cl_time submit = cl_job_at(run->ledger, id)->submit;
	const struct cl_diagnosis *diagnosis;

	if (run->ledger->like != CL_LIKE_SLURM || !run->ledger->node_count ||
	    (submit != CL_UNSET && submit != run->ledger->now))
		return false;
	diagnosis = cl_diagnose(run->placer, id);
	*ruling = (struct cl_ruling){ id, CL_HARDWARE, diagnosis->blockers,
		                      "Requested node configuration is not available", false };
	CL_EACH (blocker, diagnosis->blockers)
		if (blocker->code == CL_HARDWARE)
			return true;
	return false;
}

void
cl_screen(struct cl_admitter *admitter, cl_id job, enum cl_rejection_ground ground)
{
	const struct cl_run *run = admitter->run;
	cl_mark trial = cl_trial(run->ledger);
	bool rejected = !judge(admitter, job) && cl_is_rejected(&admitter->judgement, ground);
	struct cl_ruling ruling;

	if (rejected)
		ruling = rule_on(admitter, true);
	cl_rollback(run->ledger, trial);
	if (rejected || (ground == CL_FOR_ITSELF && is_impossible_in_slurm(run, job, &ruling))) {
		announce(run, &ruling);
		CL_PUSH(admitter->doomed, job);
	}
}

/* Whether the members that are admitted, placed or done could make up its minimums. */
static bool
is_enough(const cl_ledger *ledger, const struct cl_gang *gang)
{
	int64_t tasks = 0;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = cl_job_at(ledger, *member);

		if (job->removed)
			continue;
		if (job->state != CL_QUEUED && job->state <= CL_COMPLETED)
			tasks += job->tasks;
		else if (cl_job_least(ledger->model, job) > 0)
			return false;
	}
	return tasks >= gang->min;
}

/* The members that the gang cannot do without go first. */
static enum cl_admission_outcome
admit_members(struct cl_admitter *admitter, bool may_borrow)
{
	cl_ledger *ledger = admitter->run->ledger;
	const struct cl_gang *gang = gang_of(ledger, admitter->members.at[0]);
	bool rejected = false, borrows = false, any = false;

	for (int needed = 1; needed >= 0; needed--)
		CL_EACH (job, admitter->members) {
			bool fits, refused;

			if ((cl_job_least(ledger->model, cl_job_at(ledger, *job)) > 0) != needed)
				continue;
			fits = judge(admitter, *job);
			refused = !fits && cl_is_rejected(&admitter->judgement, CL_FOR_EXCESS);
			CL_PUSH(admitter->rulings, rule_on(admitter, refused));
			if (fits)
				cl_admit(ledger, *job, admitter->judgement.flavor);
			any |= fits;
			rejected |= refused;
			borrows |= admitter->judgement.borrows;
		}
	if (!any || (gang && !is_enough(ledger, gang)))
		return rejected ? CL_TURNED_OUT : CL_KEPT_WAITING;
	return borrows && !may_borrow ? CL_MUST_BORROW : CL_LET_IN;
}

enum cl_admission_outcome
cl_try_admission(struct cl_admitter *admitter, cl_id job, bool may_borrow)
{
	const struct cl_run *run = admitter->run;
	enum cl_admission_outcome outcome;
	cl_mark trial;

	gather_members(admitter, job);
	trial = cl_trial(run->ledger);
	outcome = admit_members(admitter, may_borrow);
	(outcome == CL_LET_IN ? cl_keep : cl_rollback)(run->ledger, trial);
	if (outcome == CL_MUST_BORROW)
		return outcome;
	CL_EACH (ruling, admitter->rulings) {
		if (run->explain || outcome == CL_TURNED_OUT)
			announce(run, ruling);
		if (outcome == CL_TURNED_OUT)
			CL_PUSH(admitter->doomed, ruling->job);
		admitter->admitted += cl_job_at(run->ledger, ruling->job)->state == CL_ADMITTED;
	}
	return outcome;
}

void
cl_hold_behind(struct cl_admitter *admitter, cl_id job, cl_id first)
{
	const struct cl_run *run = admitter->run;

	if (!run->explain)
		return;
	gather_members(admitter, job);
	CL_EACH (member, admitter->members) {
		cl_mark trial = cl_trial(run->ledger);
		bool fits = judge(admitter, *member);
		struct cl_ruling ruling = rule_on(admitter, false);

		cl_rollback(run->ledger, trial);
		if (fits)
			cl_block(run->ledger, *member, CL_BLOCKED, "fifo",
			         "is behind %s in the strict queue of tenant %s",
			         cl_name(cl_job_at(run->ledger, first)->name),
			         cl_name(cl_job_at(run->ledger, first)->owner->tenant));
		else
			announce(run, &ruling);
	}
}

void
cl_reject_doomed(struct cl_admitter *admitter)
{
	CL_EACH (job, admitter->doomed)
		cl_finish(admitter->run->ledger, *job, CL_REJECTED, false);
	admitter->rejected += (int64_t)admitter->doomed.count;
	admitter->doomed.count = 0;
}

void
cl_admitter_close(struct cl_admitter *admitter)
{
	free(admitter->judgement.causes.at);
	free(admitter->rulings.at);
	free(admitter->members.at);
	free(admitter->doomed.at);
}
