/* What the rules that need no node say of one queued job. */
#include "rules/quota_or_limit.h"
#include "stages/quota/admit.h"

/* An admission has no end, so it must leave room for every plan. */
static void
open_query(struct cl_query *query, cl_ledger *ledger, cl_id job)
{
	cl_query_open(query, ledger, job, (struct cl_window){ .span = { ledger->now, CL_FOREVER } },
	              0);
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
	int32_t tasks = cl_admitted_tasks(judgement->query.job);
	size_t before = causes->count, kept = before;
	bool has_room = cl_job_max_tasks(&judgement->query, tasks, causes) >= tasks;

	for (size_t i = before; i < causes->count; i++)
		if (!is_known(causes, before, &causes->at[i]))
			causes->at[kept++] = causes->at[i];
	causes->count = kept;
	return has_room;
}

static bool
borrows(const struct cl_query *query, cl_sym flavor)
{
	return cl_would_borrow(query->ledger, query->id, flavor, cl_admitted_tasks(query->job),
	                       CL_AS_HELD);
}

static void
judge_flavors(struct cl_judgement *judgement, cl_flavors flavors, bool borrow_last)
{
	struct cl_query *query = &judgement->query;
	/* With no node at all for the job, as before a cluster grows, no flavor is ruled out. */
	bool has_nodes = query->allowed->count > 0;
	cl_mark trial = cl_trial(query->ledger);

	CL_EACH (flavor, flavors) {
		cl_edit_job(query->ledger, query->id)->flavor = flavor->name;
		open_query(query, query->ledger, query->id);
		if ((has_nodes && !query->allowed->count) || !fits(judgement))
			continue;
		if (!judgement->flavor || !borrows(query, flavor->name)) {
			judgement->flavor = flavor->name;
			judgement->borrows = borrows(query, flavor->name);
		}
		if (!borrow_last || !judgement->borrows)
			break;
	}
	cl_rollback(query->ledger, trial);
	open_query(query, query->ledger, query->id);
	if (judgement->flavor)
		judgement->causes.count = 0;
}

void
cl_judge(struct cl_judgement *judgement, cl_ledger *ledger, cl_id job, bool borrow_last)
{
	cl_flavors flavors = cl_flavors_of(ledger, job);

	open_query(&judgement->query, ledger, job);
	judgement->causes.count = 0;
	judgement->flavor = cl_job_at(ledger, job)->flavor;
	judgement->borrows = false;
	if (flavors.count && !judgement->flavor)
		judge_flavors(judgement, flavors,
		              borrow_last ||
		                      cl_tenant_at(ledger, cl_tenant_of(ledger, job))->borrow_last);
	else if (fits(judgement))
		judgement->borrows = borrows(&judgement->query, judgement->flavor);
}

static bool
is_of_kind(cl_placer *placer, const struct cl_query *query, const struct cl_cause *cause,
           enum cl_rejection kind)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(placer);

	if (cause->kind == CL_OVER_MAX_SUBMITTED || cause->kind == CL_OVER_MAX_REQUESTED)
		return kind != CL_FOR_ITSELF;
	if (scheduler->rejects)
		return scheduler->rejects(cl_scheduler_config(placer), query, cause);
	if (!cl_limit_at(query->ledger, cl_shortfall_of(query->ledger, cause).limit)->rejects)
		return false;
	/* A job that has run once was accepted long ago. */
	return (kind == CL_FOR_EXCESS && !query->job->attempt) || cl_cause_is_lasting(query, cause);
}

bool
cl_is_rejected(cl_placer *placer, const struct cl_judgement *judgement, enum cl_rejection kind)
{
	bool rejected = false;

	CL_EACH (cause, judgement->causes) {
		if (cause->rule == CL_RULE_SUBMIT ||
		    (kind == CL_FOR_EXCESS && cause->rule < CL_RULE_LIMIT))
			return false;
		rejected |= cause->rule == CL_RULE_LIMIT &&
		            is_of_kind(placer, &judgement->query, cause, kind);
	}
	return rejected;
}

enum cl_reason
cl_judged_reason(const struct cl_judgement *judgement, cl_blockers *blockers)
{
	size_t count = judgement->causes.count;
	struct cl_blocker *at =
		cl_arena_alloc(&judgement->query.ledger->model->arena, count * sizeof(*at));
	enum cl_reason reason = CL_REASONS;
	struct cl_text words = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct cl_rule *rule = cl_rules[judgement->causes.at[i].rule];

		cl_text_clear(&words);
		cl_describe_cause(&judgement->query, &judgement->causes.at[i], &words);
		at[i] = (struct cl_blocker){ rule->code, rule->name,
			                     cl_name(cl_intern(cl_text_string(&words))) };
		reason = CL_MIN(reason, rule->code);
	}
	cl_text_free(&words);
	*blockers = (cl_blockers){ at, count };
	return reason;
}
