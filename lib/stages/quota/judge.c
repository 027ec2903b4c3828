#include "stages/quota/judge.h"

#include "model/slurm.h"
#include "rules/allowance.h"

/* An admission has no end, so it must leave room for every plan. */
static void
open_ask(struct cl_ask *ask, cl_ledger *ledger, cl_id job)
{
	cl_ask_open(ask, ledger, job, (struct cl_window){ .span = { ledger->now, CL_FOREVER } }, 0);
}

static bool
is_known(const cl_causes *causes, size_t count, const struct cl_cause *cause)
{
	for (size_t i = 0; i < count; i++)
		if (causes->at[i].rule == cause->rule && causes->at[i].kind == cause->kind &&
		    causes->at[i].subject == cause->subject)
			return true;
	return false;
}

/* Adds the causes that the flavors before it did not have. */
static bool
fits(struct cl_judgement *judgement)
{
	cl_causes *causes = &judgement->causes;
	int32_t tasks = cl_admitted_tasks(judgement->ask.job);
	size_t before = causes->count, kept = before;
	bool has_room = cl_job_room(&judgement->ask, tasks, causes) >= tasks;

	for (size_t i = before; i < causes->count; i++)
		if (!is_known(causes, before, &causes->at[i]))
			causes->at[kept++] = causes->at[i];
	causes->count = kept;
	return has_room;
}

static bool
borrows(const struct cl_ask *ask, cl_sym flavor)
{
	return cl_would_borrow(ask->ledger, ask->id, flavor, cl_admitted_tasks(ask->job),
	                       CL_AS_HELD);
}

static void
judge_flavors(struct cl_judgement *judgement, cl_flavors flavors, bool borrow_last)
{
	struct cl_ask *ask = &judgement->ask;
	/* With no node at all for the job, as before a cluster grows, no flavor is ruled out. */
	bool has_nodes = ask->allowed->count > 0;
	cl_mark trial = cl_trial(ask->ledger);

	CL_EACH (flavor, flavors) {
		cl_edit_job(ask->ledger, ask->id)->flavor = flavor->name;
		open_ask(ask, ask->ledger, ask->id);
		if ((has_nodes && !ask->allowed->count) || !fits(judgement))
			continue;
		if (!judgement->flavor || !borrows(ask, flavor->name)) {
			judgement->flavor = flavor->name;
			judgement->borrows = borrows(ask, flavor->name);
		}
		if (!borrow_last || !judgement->borrows)
			break;
	}
	cl_rollback(ask->ledger, trial);
	open_ask(ask, ask->ledger, ask->id);
	if (judgement->flavor)
		judgement->causes.count = 0;
}

void
cl_judge(struct cl_judgement *judgement, cl_ledger *ledger, cl_id job, bool borrow_last)
{
	cl_flavors flavors = cl_flavors_of(ledger, job);

	open_ask(&judgement->ask, ledger, job);
	judgement->causes.count = 0;
	judgement->flavor = cl_job_at(ledger, job)->flavor;
	judgement->borrows = false;
	if (flavors.count && !judgement->flavor)
		judge_flavors(judgement, flavors, borrow_last);
	else if (fits(judgement))
		judgement->borrows = borrows(&judgement->ask, judgement->flavor);
}

/* A QoS with DenyOnLimit makes its job's association limits refuse too. */
static bool
limit_rejects(const struct cl_ask *ask, const struct cl_limit *limit)
{
	return limit->rejects ||
	       (ask->ledger->like == CL_LIKE_SLURM &&
	        cl_slurm_job_label(ask->job, "deny_on_limit") &&
	        (cl_slurm_text(limit->slurm, "height") || cl_slurm_text(limit->slurm, "qos")));
}

static bool
is_ground(const struct cl_ask *ask, const struct cl_cause *cause, enum cl_rejection_ground ground)
{
	if (cause->kind == CL_OVER_MAX_SUBMITTED || cause->kind == CL_OVER_MAX_REQUESTED)
		return ground != CL_FOR_ITSELF;
	if (!limit_rejects(ask,
	                   cl_limit_at(ask->ledger, cl_shortfall_of(ask->ledger, cause).limit)))
		return false;
	/* Slurm judges a submission alone, and a job that has run once was accepted long ago. */
	if (ground == CL_FOR_EXCESS && ask->ledger->like != CL_LIKE_SLURM && !ask->job->attempt)
		return true;
	return cl_cause_is_lasting(ask, cause);
}

bool
cl_is_rejected(const struct cl_judgement *judgement, enum cl_rejection_ground ground)
{
	bool rejected = false;

	CL_EACH (cause, judgement->causes) {
		if (cause->rule == CL_RULE_SUBMIT ||
		    (ground == CL_FOR_EXCESS && cause->rule < CL_RULE_LIMIT))
			return false;
		rejected |=
			cause->rule == CL_RULE_LIMIT && is_ground(&judgement->ask, cause, ground);
	}
	return rejected;
}

enum cl_reason
cl_judged_reason(const struct cl_judgement *judgement, cl_blockers *blockers)
{
	size_t count = judgement->causes.count;
	struct cl_blocker *at =
		cl_arena_alloc(&judgement->ask.ledger->model->arena, count * sizeof(*at));
	enum cl_reason reason = CL_REASONS;
	struct cl_text words = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct cl_rule *rule = cl_rules[judgement->causes.at[i].rule];

		cl_text_clear(&words);
		rule->describe(&judgement->ask, &judgement->causes.at[i], &words);
		at[i] = (struct cl_blocker){ rule->code, rule->name,
			                     cl_name(cl_intern(cl_text_string(&words))) };
		reason = CL_MIN(reason, rule->code);
	}
	cl_text_free(&words);
	*blockers = (cl_blockers){ at, count };
	return reason;
}
