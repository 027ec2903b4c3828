#include "cycle/fold.h"

#include "ledger/limits.h"
#include "place/pass.h"
#include "rules/quota_or_limit.h"

/* Nothing has happened to it, and it is decided alone. */
static bool
is_plain(const struct cl_job *job)
{
	const struct cl_extra *extra = job->extra;

	return cl_is_waiting(job) && job->gang == CL_NONE && !job->rank && !extra->plan &&
	       !extra->workload && !job->lifecycle->pod_set.name;
}

static bool
may_join(const struct cl_cycle_folding *cycle, cl_id id)
{
	cl_ledger *ledger = cl_placer_ledger(cycle->placer);
	const struct cl_job *job = cl_job_at(ledger, id);

	return is_plain(job) && !job->attempt && !job->extra->evictions.count &&
	       !job->extra->release && cl_is_eligible(ledger, id) &&
	       !(job->state == CL_ADMITTED && cycle->minds & CL_MINDS_HOLDERS);
}

static bool
are_alike(const struct cl_folding *folding, cl_id first, cl_id second)
{
	const struct cl_cycle_folding *cycle = (const struct cl_cycle_folding *)folding;
	const cl_ledger *ledger = cl_placer_ledger(cycle->placer);
	const struct cl_job *a = cl_job_at(ledger, first), *b = cl_job_at(ledger, second);

	return a->request == b->request && a->owner == b->owner && a->time_limit == b->time_limit &&
	       a->constraints == b->constraints && a->lifecycle == b->lifecycle &&
	       a->tasks == b->tasks && a->min == b->min && a->priority == b->priority &&
	       a->estimate == b->estimate && a->state == b->state && a->flavor == b->flavor &&
	       (a->submit == b->submit || !(cycle->minds & CL_MINDS_SUBMIT)) &&
	       a->extra->deadline == b->extra->deadline && !(cycle->minds & CL_MINDS_NAMES) &&
	       may_join(cycle, first) && may_join(cycle, second);
}

static uint64_t
hash(const struct cl_folding *folding, cl_id id)
{
	const struct cl_cycle_folding *cycle = (const struct cl_cycle_folding *)folding;
	const struct cl_job *job = cl_job_at(cl_placer_ledger(cycle->placer), id);
	const int64_t parts[] = { job->request->id,
		                  job->owner->id,
		                  job->constraints->id,
		                  job->lifecycle->id,
		                  job->time_limit,
		                  job->estimate,
		                  job->tasks,
		                  job->priority,
		                  cycle->minds & CL_MINDS_SUBMIT ? job->submit : 0 };

	return cl_hash(parts, sizeof(parts));
}

/* Where a start can let in a job that was refused before it, a later one of a kind may be served.
 */
static size_t
most_served(const struct cl_folding *folding, cl_id id)
{
	const struct cl_cycle_folding *cycle = (const struct cl_cycle_folding *)folding;
	cl_ledger *ledger = cl_placer_ledger(cycle->placer);
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_needs needs = cl_needs_of(ledger, job->request);
	cl_sum tasks = INT32_MAX;

	if (ledger->planned || job->constraints->near.count || job->constraints->spread.count ||
	    cl_has_claims(job->request) ||
	    !CL_ALL(limit, ledger->model->limits, cl_limit_is_plain(limit)))
		return SIZE_MAX;
	CL_EACH (need, needs)
		if (need->per_task && !need->is_claimed)
			tasks = CL_MIN(tasks, ledger->columns.at[need->resource].total_free /
			                              need->per_task);
	return (size_t)tasks / (size_t)CL_MAX(cl_job_least(ledger->model, job), 1) +
	       CL_FEW_PLANS * cycle->steps;
}

/* The last of them, which mostly finishes last too. */
static const struct cl_dependency *
unmet_dependency(const cl_ledger *ledger, const struct cl_job *job)
{
	for (size_t i = job->extra->after.count; i-- > 0;)
		if (!cl_dependency_is_met(ledger, &job->extra->after.at[i]))
			return &job->extra->after.at[i];
	return NULL;
}

/* Admission asks nothing of the nodes, and a strict queue waits even behind a hopeless job. */
static bool
is_hopeless(const struct cl_cycle_folding *cycle, cl_id id)
{
	cl_ledger *ledger = cl_placer_ledger(cycle->placer);
	bool awaits_admission =
		cycle->minds & CL_MINDS_ADMISSION && cl_job_at(ledger, id)->state == CL_QUEUED;

	if (!awaits_admission && ledger->node_count && !cl_may_ever_fit(cycle->placer, id))
		return true;
	return cl_fifo_tenant(ledger, id) == CL_NONE &&
	       cl_is_over_quota_or_limit_for_good(ledger, id);
}

static bool
may_sleep(const struct cl_folding *folding, cl_id id, struct cl_alarm *alarm)
{
	const struct cl_cycle_folding *cycle = (const struct cl_cycle_folding *)folding;
	cl_ledger *ledger = cl_placer_ledger(cycle->placer);
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_dependency *dependency = unmet_dependency(ledger, job);
	bool may_be_rejected = cycle->minds & CL_MINDS_ADMISSION && ledger->model->limits.count;

	if (cycle->minds & CL_MINDS_SLEEPERS || !is_plain(job) ||
	    (job->state == CL_ADMITTED && cycle->minds & CL_MINDS_HOLDERS))
		return false;
	alarm->epoch = may_be_rejected;
	if (cl_first_start(job) > ledger->now) {
		alarm->time = cl_first_start(job);
		return true;
	}
	if (job->hold)
		return true;
	if (dependency) {
		alarm->job = dependency->job;
		/* A rejection would meet it in the midst of a cycle. */
		return !(dependency->any && may_be_rejected);
	}
	alarm->epoch = true;
	return is_hopeless(cycle, id);
}

static bool
names_jobs(const struct cl_selector *selector)
{
	return selector && CL_ANY(part, selector->all, part->key == cl_intern("@name"));
}

static bool
terms_name_jobs(const struct cl_constraints *constraints)
{
	return CL_ANY(term, constraints->near, names_jobs(term->match)) ||
	       CL_ANY(term, constraints->apart, names_jobs(term->match)) ||
	       CL_ANY(term, constraints->spread, names_jobs(term->match));
}

static bool
rules_name_jobs(const struct cl_model *model)
{
	return CL_ANY(limit, model->limits,
	              names_jobs(limit->match) || names_jobs(limit->binds) ||
	                      cl_syms_have(limit->per, cl_intern("@name"))) ||
	       CL_ANY(each, model->reservations,
	              names_jobs(each->users) || names_jobs(each->open_to) ||
	                      names_jobs(each->binds)) ||
	       CL_ANY(job, model->jobs, terms_name_jobs(job->constraints));
}

/* Such a limit refuses a job for its place in line. */
static bool
counts_submissions(const struct cl_model *model)
{
	return CL_ANY(limit, model->limits,
	              limit->max_submitted != CL_UNLIMITED || limit->max_requested.count);
}

bool
cl_cycle_may_fold(const struct cl_cycle *cycle, cl_placer *placer, struct cl_cycle_folding *out)
{
	const struct cl_model *model = cl_placer_ledger(placer)->model;

	*out = (struct cl_cycle_folding){
		{ are_alike, may_sleep, NULL, hash }, placer, 0, cycle->steps.count
	};
	CL_EACH (step, cycle->steps) {
		const struct cl_scheduler *scheduler = cl_schedulers[step->like];

		if (!step->stage || !step->stage->minds || step->jobs || scheduler->schedule ||
		    scheduler->admit)
			return false;
		out->minds |= step->stage->minds(step->config, model);
	}
	if (rules_name_jobs(model))
		out->minds |= CL_MINDS_NAMES;
	if (out->minds & CL_MINDS_ADMISSION && counts_submissions(model))
		out->minds |= CL_MINDS_EVERY_JOB;
	if (!(out->minds & ~(unsigned)CL_MINDS_SUBMIT))
		out->folding.most_served = most_served;
	return CL_CACHING && !(out->minds & CL_MINDS_EVERY_JOB);
}
