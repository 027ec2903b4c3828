/*
 * The runs that a log shows before a job's last. The job's attempts act them out in turn, but for
 * those that were preempted: that was the choice of a policy, which the replay makes anew.
 */
#include "replay/simulation.h"

static bool
has_earlier_runs(const struct cl_job *job)
{
	return job->extra->observed && job->extra->observed->earlier.count > 0;
}

/* The one to act out after that many, or NULL. */
static const struct cl_observed *
earlier_run(const struct cl_job *job, size_t done)
{
	return CL_FIND(run, job->extra->observed->earlier,
	               run->state != cl_intern("PREEMPTED") && run->start != CL_UNSET &&
	                       run->end >= run->start && done-- == 0);
}

static bool
was_preempted(const struct cl_model *model, const struct cl_eviction *eviction)
{
	return cl_model_find(model, CL_KIND_JOB, eviction->by) != CL_NONE;
}

static size_t
runs_done(const struct cl_model *model, const struct cl_job *job)
{
	return CL_SUM(size_t, eviction, job->extra->evictions, !was_preempted(model, eviction));
}

void
cl_submit_first_runs(struct cl_model *model)
{
	CL_EACH (job, model->jobs) {
		if (!has_earlier_runs(job) || job->state != CL_QUEUED || job->attempt)
			continue;

		const struct cl_observed *first = job->extra->observed->earlier.at;
		cl_time submit = first->eligible != CL_UNSET ? first->eligible : first->start;

		if (submit == CL_UNSET)
			continue;
		job->submit = submit;
		cl_job_extra(model, job)->not_before = CL_UNSET;
	}
}

cl_time
cl_earlier_work(const struct cl_model *model, const struct cl_job *job)
{
	const struct cl_observed *run =
		has_earlier_runs(job) ? earlier_run(job, runs_done(model, job)) : NULL;

	return run ? CL_MAX(run->end - run->start - CL_MAX(run->suspended, 0), 0) : CL_UNSET;
}

void
cl_submit_next_run(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);

	/* What preemption costs a job is part of its wait. */
	if (!has_earlier_runs(job) || !job->extra->evictions.count ||
	    was_preempted(sim->model, cl_last_eviction(job)))
		return;

	const struct cl_observed *last = job->extra->observed;
	const struct cl_observed *run = earlier_run(job, runs_done(sim->model, job) - 1);

	if (!run)
		return;
	cl_edit_job(sim->ledger, id)->submit = sim->ledger->now;
	cl_queue_changed(sim->ledger, id);

	cl_time eligible =
		(run + 1 < last->earlier.at + last->earlier.count ? run + 1 : last)->eligible;

	if (eligible > run->end)
		cl_edit_extra(sim->ledger, id)->not_before =
			cl_after(sim->ledger->now, eligible - run->end);
	cl_wake_at(sim, job->extra->not_before);
}
