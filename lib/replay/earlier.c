/* The runs that a log shows before a job's last. The job's attempts act them out in turn. */
#include "replay/simulation.h"

static const struct cl_observed *
earlier_run(const struct cl_job *job, size_t attempt)
{
	const struct cl_observed *observed = job->extra->observed;
	const struct cl_observed *run = observed && attempt < observed->earlier.count
	                                        ? &observed->earlier.at[attempt]
	                                        : NULL;

	return run && run->start != CL_UNSET && run->end >= run->start ? run : NULL;
}

void
cl_submit_first_runs(struct cl_model *model)
{
	CL_EACH (job, model->jobs) {
		const struct cl_observed *run = earlier_run(job, 0);

		if (!run || job->state != CL_QUEUED || job->attempt)
			continue;
		job->submit = run->eligible != CL_UNSET ? run->eligible : run->start;
		cl_job_extra(model, job)->not_before = CL_UNSET;
	}
}

cl_time
cl_earlier_work(const struct cl_job *job)
{
	const struct cl_observed *run = earlier_run(job, job->attempt);

	return run ? CL_MAX(run->end - run->start - CL_MAX(run->suspended, 0), 0) : CL_UNSET;
}

void
cl_submit_next_run(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	const struct cl_observed *run = earlier_run(job, job->attempt - 1);
	const struct cl_observed *next = earlier_run(job, job->attempt);

	if (!run)
		return;

	cl_time eligible = next ? next->eligible : job->extra->observed->eligible;

	cl_edit_job(sim->ledger, id)->submit = sim->ledger->now;
	if (eligible > run->end)
		cl_edit_extra(sim->ledger, id)->not_before =
			cl_after(sim->ledger->now, eligible - run->end);
	cl_queue_changed(sim->ledger, id);
	cl_wake_at(sim, job->extra->not_before);
}
