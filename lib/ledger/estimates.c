#include "ledger/estimates.h"

#include "ledger/private.h"

static void
correct(cl_ledger *ledger, cl_id id)
{
	CL_VEC(struct cl_alloc) outrun = { 0 };

	for (cl_id next = ledger->first_alloc.at[id]; next != CL_NONE;) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, next);

		next = alloc->next_of_job;
		if (alloc->planned || alloc->leaving || alloc->when.end > ledger->now)
			continue;
		CL_PUSH(outrun, *alloc);
		cl_unlink_alloc(ledger, cl_alloc_id(ledger, alloc));
	}
	while (outrun.count) {
		struct cl_alloc *alloc = &outrun.at[--outrun.count];

		alloc->when.end =
			cl_expected_end(cl_job_at(ledger, id), alloc->when.start, ledger->now);
		cl_link_alloc(ledger, alloc);
	}
	CL_VEC_FREE(outrun);
}

void
cl_correct_estimates(cl_ledger *ledger)
{
	cl_heap *ends = &ledger->priv->estimates;

	while (ends->count && ends->at[0].key <= ledger->now)
		correct(ledger, cl_heap_pop(ends).id);
}

static cl_sym
user_of(const struct cl_job *job)
{
	return job->owner->user ? job->owner->user : job->owner->tenant;
}

/* A log says what happened in observed. */
static struct cl_span
run_of(const struct cl_job *job)
{
	const struct cl_observed *observed = job->extra->observed;

	if (job->start == CL_UNSET && observed)
		return (struct cl_span){ observed->start, observed->end };
	return (struct cl_span){ job->start, job->end };
}

static bool
ended_later(const cl_ledger *ledger, cl_id job, cl_id other)
{
	if (other == CL_NONE)
		return true;
	cl_time end = run_of(cl_job_at(ledger, job)).end,
		other_end = run_of(cl_job_at(ledger, other)).end;

	return end != other_end ? end > other_end : job > other;
}

void
cl_note_run(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_span run = run_of(job);

	if (!cl_is_finished(job) || job->removed || run.start == CL_UNSET || run.end < run.start ||
	    run.end > ledger->now)
		return;
	uint64_t *pair = cl_map_put(&ledger->priv->latest_runs, user_of(job));
	cl_id latest = (cl_id)(*pair >> 32) - 1, earlier = (cl_id)*pair - 1;

	if (ended_later(ledger, id, latest))
		*pair = cl_pair(id + 1, latest + 1);
	else if (ended_later(ledger, id, earlier))
		*pair = cl_pair(latest + 1, id + 1);
}

void
cl_latest_runs(cl_ledger *ledger, cl_id job, cl_id runs[CL_LATEST_RUNS])
{
	struct cl_ledger_private *priv = ledger->priv;

	if (!CL_CACHING || !priv->keeps_latest_runs) {
		cl_map_clear(&priv->latest_runs);
		for (cl_id id = 0; id < ledger->model->jobs.count; id++)
			cl_note_run(ledger, id);
		priv->keeps_latest_runs = true;
	}
	uint64_t pair = *cl_map_put(&priv->latest_runs, user_of(cl_job_at(ledger, job)));

	runs[0] = (cl_id)(pair >> 32) - 1;
	runs[1] = (cl_id)pair - 1;
}

cl_time
cl_predict_run(cl_ledger *ledger, cl_id job)
{
	cl_time limit = cl_job_at(ledger, job)->time_limit, total = 0, count = 0;
	cl_id runs[CL_LATEST_RUNS];

	cl_latest_runs(ledger, job, runs);
	for (; count < CL_LATEST_RUNS && runs[count] != CL_NONE; count++) {
		struct cl_span run = run_of(cl_job_at(ledger, runs[count]));

		total += run.end - run.start;
	}
	return count ? CL_MIN(CL_MAX(total / count / CL_SECOND, 1) * CL_SECOND, limit) : limit;
}
