#include "stages/quota/admit.h"

#include "base/json.h"
#include "ledger/life.h"

bool
cl_awaits_admission(const struct cl_run *run, cl_id id)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);
	const struct cl_plan *plan = job->extra->plan;

	/* Such a plan already keeps its share of every quota and limit. */
	if (plan && (plan->promised || plan->victims.count))
		return false;
	return job->state == CL_QUEUED && !job->removed && cl_is_entered(run->ledger, id) &&
	       cl_is_asked(run, id) && !cl_is_withheld(run->placer, id);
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

	admitter->members.count = admitter->decisions.count = 0;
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

static struct cl_decision
decide(const struct cl_admitter *admitter, bool rejected)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(admitter->run->placer);
	const struct cl_judgement *judgement = &admitter->judgement;
	struct cl_decision decision = { .job = judgement->query.id, .borrows = judgement->borrows };

	if (!judgement->causes.count || !(admitter->run->explain || rejected))
		return decision;
	decision.reason = cl_judged_reason(judgement, &decision.blockers);
	if (rejected)
		decision.reason = CL_LIMIT;
	if (admitter->run->notes && scheduler->explain_job)
		decision.words = scheduler->explain_job(cl_scheduler_config(admitter->run->placer),
		                                        &judgement->query, &judgement->causes);
	return decision;
}

static void
announce(const struct cl_run *run, const struct cl_decision *decision)
{
	const struct cl_gang *gang = gang_of(run->ledger, decision->job);

	if (cl_job_at(run->ledger, decision->job)->state == CL_ADMITTED) {
		if (run->notes)
			cl_json_bool(cl_note(run->notes, CL_NOTED_JOB, decision->job), "borrows",
			             decision->borrows);
	} else if (decision->reason) {
		cl_set_reason(run->ledger, decision->job, decision->reason, decision->blockers);
	} else if (gang) {
		cl_block(run->ledger, decision->job, CL_GANG, "gang",
		         "fits, but too little of gang %s can be admitted", cl_name(gang->name));
	}
	if (run->notes)
		cl_note_scheduler_reason(run, decision->job, decision->words);
}

/* Some schedulers refuse what no nodes could hold. A job from before now has got past that. */
static bool
is_impossible(const struct cl_run *run, cl_id id, struct cl_decision *decision)
{
	cl_time submit = cl_job_at(run->ledger, id)->submit;
	const char *refusal = cl_scheduler_of(run->placer)->impossible;

	if (!refusal || !CL_ANY(node, run->ledger->model->nodes, !node->removed) ||
	    (submit != CL_UNSET && submit != run->ledger->now))
		return false;
	const struct cl_diagnosis *diagnosis = cl_diagnose(run->placer, id);
	*decision = (struct cl_decision){ id, CL_HARDWARE, diagnosis->blockers, refusal, false };
	return CL_ANY(blocker, diagnosis->blockers, blocker->code == CL_HARDWARE);
}

bool
cl_screen(struct cl_admitter *admitter, cl_id job, enum cl_rejection kind)
{
	const struct cl_run *run = admitter->run;
	cl_mark trial = cl_trial(run->ledger);
	bool rejected = !judge(admitter, job) &&
	                cl_is_rejected(admitter->run->placer, &admitter->judgement, kind);
	struct cl_decision decision;

	if (rejected)
		decision = decide(admitter, true);
	cl_rollback(run->ledger, trial);
	if (!rejected && (kind != CL_FOR_ITSELF || !is_impossible(run, job, &decision)))
		return false;
	announce(run, &decision);
	CL_PUSH(admitter->to_reject, job);
	return true;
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
			refused = !fits && cl_is_rejected(admitter->run->placer,
			                                  &admitter->judgement, CL_FOR_EXCESS);
			CL_PUSH(admitter->decisions, decide(admitter, refused));
			if (fits)
				cl_admit(ledger, *job, admitter->judgement.flavor);
			any |= fits;
			rejected |= refused;
			borrows |= admitter->judgement.borrows;
		}
	if (!any || (gang && !is_enough(ledger, gang)))
		return rejected ? CL_WAS_REJECTED : CL_KEPT_WAITING;
	return borrows && !may_borrow ? CL_MUST_BORROW : CL_WAS_ADMITTED;
}

enum cl_admission_outcome
cl_try_admission(struct cl_admitter *admitter, cl_id job, bool may_borrow)
{
	const struct cl_run *run = admitter->run;

	gather_members(admitter, job);
	cl_mark trial = cl_trial(run->ledger);
	enum cl_admission_outcome outcome = admit_members(admitter, may_borrow);
	(outcome == CL_WAS_ADMITTED ? cl_keep : cl_rollback)(run->ledger, trial);
	if (outcome == CL_MUST_BORROW)
		return outcome;
	CL_EACH (decision, admitter->decisions) {
		if (run->explain || outcome == CL_WAS_REJECTED)
			announce(run, decision);
		if (outcome == CL_WAS_REJECTED)
			CL_PUSH(admitter->to_reject, decision->job);
		admitter->admitted += cl_job_at(run->ledger, decision->job)->state == CL_ADMITTED;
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
		struct cl_decision decision = decide(admitter, false);

		cl_rollback(run->ledger, trial);
		if (fits)
			cl_block(run->ledger, *member, CL_BLOCKED, "fifo",
			         "is behind %s in the strict queue of tenant %s",
			         cl_job_name(run->ledger, first),
			         cl_name(cl_job_at(run->ledger, first)->owner->tenant));
		else
			announce(run, &decision);
	}
}

void
cl_reject_marked(struct cl_admitter *admitter)
{
	CL_EACH (id, admitter->to_reject) {
		const struct cl_job *job = cl_job_at(admitter->run->ledger, *id);

		cl_finish(admitter->run->ledger, *id, CL_REJECTED, false);
		cl_conclude_waiting(admitter->run->notes, job, job->reason, job->extra->blockers);
	}
	admitter->rejected += (int64_t)admitter->to_reject.count;
	admitter->to_reject.count = 0;
}

void
cl_admitter_close(struct cl_admitter *admitter)
{
	CL_FREE_ALL(admitter->judgement.causes.at, admitter->decisions.at, admitter->members.at,
	            admitter->to_reject.at);
}
