#include "stages/backfill/short_jobs.h"

#include "ledger/accounts.h"
#include "ledger/commit.h"
#include "ledger/fold.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "rules/verify.h"

/* The spare is for jobs of at most this length, and for any that has waited this long. */
#define SHORT CL_HOUR
#define PATIENCE (4 * CL_HOUR)

/* NULL if the cluster has none of it. */
static const struct cl_column *
column_of(const cl_ledger *ledger, size_t resource)
{
	return resource < ledger->columns.count && ledger->columns.at[resource].total
	               ? &ledger->columns.at[resource]
	               : NULL;
}

/* Whether the job would leave at least this share free of each resource that is in use. */
static bool
leaves_free(const cl_ledger *ledger, const struct cl_job *job, cl_qty share)
{
	CL_EACH (amount, job->request->requests) {
		const struct cl_column *column = column_of(ledger, amount->resource);
		cl_sum need = (cl_sum)amount->value * cl_job_least(ledger->model, job);

		if (column && need &&
		    column->total_free - need < (column->total_free < column->total
		                                         ? column->total * share / CL_UNIT
		                                         : 0))
			return false;
	}
	return true;
}

bool
cl_must_leave_spare(const struct cl_run *run, cl_id id, cl_qty share)
{
	cl_ledger *ledger = run->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!share || cl_expected_run(job) <= SHORT || job->submit <= ledger->now - PATIENCE ||
	    job->gang != CL_NONE || job->extra->plan || leaves_free(ledger, job, share) ||
	    !leaves_free(ledger, job, 0) || !cl_is_eligible(ledger, id))
		return false;
	if (run->explain)
		cl_block(ledger, id, CL_RESERVED, "spare",
		         "it would take room that is kept for short jobs");
	return true;
}

/* It has never run, and can start again by itself. */
static bool
may_be_tested(const struct cl_job *job, cl_time length)
{
	const struct cl_lifecycle *lifecycle = job->lifecycle;

	return !job->attempt && job->time_limit > length && job->gang == CL_NONE &&
	       !job->constraints->daemon &&
	       (lifecycle->interrupt == CL_RESTART || lifecycle->interrupt == CL_CHECKPOINT) &&
	       !lifecycle->qos_class;
}

void
cl_end_test_runs(const struct cl_run *run, cl_time length)
{
	cl_ledger *ledger = run->ledger;
	cl_id_vec over = { 0 };

	CL_EACH (alloc, ledger->allocs) {
		const struct cl_job *job =
			alloc->job == CL_NONE ? NULL : cl_job_at(ledger, alloc->job);

		if (!job || job->estimate != length || job->state != CL_RUNNING ||
		    job->start == CL_UNSET || !may_be_tested(job, length) ||
		    !cl_is_asked(run, alloc->job))
			continue;
		if (job->start + length <= ledger->now)
			CL_PUSH(over, alloc->job);
		cl_retry_at(ledger, job->start + length);
	}
	cl_sort_ids(&over);
	CL_EACH (id, over) {
		cl_evict(ledger, *id, cl_intern("test-run"),
		         cl_after(ledger->now, cl_job_at(ledger, *id)->lifecycle->grace));
		cl_edit_job(ledger, *id)->estimate = CL_FOREVER;
	}
	CL_VEC_FREE(over);
}

static bool
begins(const struct cl_run *run, cl_id id, cl_time length)
{
	cl_ledger *ledger = run->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!cl_is_waiting(job) || job->estimate != CL_FOREVER || job->extra->plan ||
	    !leaves_free(ledger, job, 0) || !may_be_tested(job, length) || !cl_is_asked(run, id) ||
	    cl_fifo_tenant(ledger, id) != CL_NONE)
		return false;
	cl_mark mark = cl_trial(ledger);

	cl_edit_job(ledger, id)->estimate = length;
	bool placed = cl_place(run->placer, id, &(struct cl_how){ 0 }) == CL_YES;

	(placed ? cl_keep : cl_rollback)(ledger, mark);
	if (placed)
		cl_retry_at(ledger, ledger->now + length);
	return placed;
}

void
cl_begin_test_runs(const struct cl_run *run, cl_time length)
{
	cl_ids queue = cl_queue(run->ledger);
	cl_id_vec firsts = { 0 };

	CL_APPEND(firsts, queue);
	CL_EACH (first, firsts)
		for (cl_id job = *first; job != CL_NONE && begins(run, job, length);)
			job = cl_next_alike(run->ledger, job);
	CL_VEC_FREE(firsts);
}
