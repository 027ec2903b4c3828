#include "ledger/suspend.h"

#include "ledger/private.h"

static void
set_suspension(cl_ledger *ledger, cl_id id, struct cl_suspension suspension)
{
	cl_edit_extra(ledger, id)->suspension =
		cl_arena_copy(&ledger->model->arena, &suspension, sizeof(suspension));
}

/* A job past its limit is planned to end a second from now. */
static cl_time
end_of(const cl_ledger *ledger, const struct cl_job *job)
{
	cl_time start =
		job->state == CL_ASSIGNED || job->start == CL_UNSET ? ledger->now : job->start;

	return CL_MAX(cl_after(start, job->time_limit), ledger->now + CL_SECOND);
}

void
cl_hold_cpu(cl_ledger *ledger, cl_id id, cl_qty cpu, bool exclusive, cl_time end)
{
	CL_VEC(struct cl_alloc) allocs = { 0 };

	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!alloc->planned)
			CL_PUSH(allocs, *alloc);
	cl_release_job(ledger, id, false);
	cl_job_set_cpu(cl_edit_job(ledger, id), cpu, exclusive);
	CL_EACH (alloc, allocs) {
		alloc->leaving = false;
		alloc->when.end = end;
		cl_take(ledger, alloc);
	}
	CL_VEC_FREE(allocs);
}

void
cl_suspend(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);

	if (!cl_is_suspended(job))
		set_suspension(ledger, id,
		               (struct cl_suspension){
				       .since = ledger->now,
				       .resumed = CL_UNSET,
				       .total = cl_time_suspended(job, ledger->now),
				       .cpu = cl_amount_or(job->request->requests, CL_CPU, 0),
				       .exclusive = job->constraints->exclusive,
			       });
	if (job->state == CL_EVICTING) {
		job->state = CL_RUNNING;
		job->end = CL_UNSET;
	}
	cl_hold_cpu(ledger, id, 0, false, end_of(ledger, job));
}

cl_time
cl_time_suspended(const struct cl_job *job, cl_time now)
{
	const struct cl_suspension *suspension = job->extra->suspension;

	if (!suspension)
		return 0;
	return suspension->total + (cl_is_suspended(job) ? CL_MAX(now - suspension->since, 0) : 0);
}

static void
restart_clock(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);
	cl_time total = cl_time_suspended(job, ledger->now);

	job->time_limit = cl_after(job->time_limit, total - job->extra->suspension->total);
	set_suspension(ledger, id,
	               (struct cl_suspension){
			       .since = CL_UNSET, .resumed = ledger->now, .total = total });
}

void
cl_end_suspension(cl_ledger *ledger, cl_id id)
{
	const struct cl_suspension *suspension = cl_job_at(ledger, id)->extra->suspension;

	cl_job_set_cpu(cl_edit_job(ledger, id), suspension->cpu, suspension->exclusive);
	restart_clock(ledger, id);
}

void
cl_forget_suspension(cl_ledger *ledger, cl_id id)
{
	if (!cl_job_at(ledger, id)->extra->suspension)
		return;
	struct cl_job *job = cl_edit_job(ledger, id);

	if (cl_is_suspended(job))
		cl_end_suspension(ledger, id);
	if (job->time_limit != CL_FOREVER)
		job->time_limit -= CL_MIN(job->extra->suspension->total, job->time_limit);
	cl_edit_extra(ledger, id)->suspension = NULL;
}

/* Whether the job that suspended it is still in the run that did. */
static bool
is_overshadowed(const cl_ledger *ledger, const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;
	const struct cl_eviction *last = count ? &job->extra->evictions.at[count - 1] : NULL;
	cl_id by = last ? cl_model_find(ledger->model, CL_KIND_JOB, last->by) : CL_NONE;

	return by != CL_NONE && cl_is_placed(cl_job_at(ledger, by)) &&
	       cl_job_at(ledger, by)->start <= job->extra->suspension->since;
}

static bool
has_room(cl_ledger *ledger, cl_id id, cl_id node)
{
	const struct cl_suspension *suspension = cl_job_at(ledger, id)->extra->suspension;
	const cl_qty *free = ledger->columns.at[CL_CPU].free;
	cl_sum wanted = 0;

	CL_EACH_NODE_ALLOC (alloc, ledger, node) {
		const struct cl_job *other = cl_job_at(ledger, alloc->job);

		if (alloc->job == id)
			wanted += (cl_sum)alloc->tasks * suspension->cpu;
		else if (!alloc->planned && !cl_is_suspended(other) &&
		         !other->constraints->daemon &&
		         (suspension->exclusive || other->constraints->exclusive))
			return false;
	}
	return !free || wanted <= free[node];
}

bool
cl_try_to_resume(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_suspension *suspension = job->extra->suspension;

	if (job->state != CL_RUNNING || job->hold || is_overshadowed(ledger, job))
		return false;
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!has_room(ledger, id, alloc->node))
			return false;
	restart_clock(ledger, id);
	cl_hold_cpu(ledger, id, suspension->cpu, suspension->exclusive, end_of(ledger, job));
	return true;
}

static int
latest_first(const void *first, const void *second, void *ledger)
{
	const struct cl_job *a = cl_job_at(ledger, *(const cl_id *)first),
			    *b = cl_job_at(ledger, *(const cl_id *)second);

	CL_ORDER_BY(cl_is_suspended(b), cl_is_suspended(a));
	return cl_is_suspended(a)
	               ? CL_COMPARE(b->extra->suspension->since, a->extra->suspension->since)
	               : 0;
}

/* A trial may bring a job back, so the list shrinks only outside one. */
cl_ids
cl_suspended_jobs(cl_ledger *ledger)
{
	cl_id_vec *list = &ledger->priv->suspended;

	cl_sort_ids(list);
	cl_sort(list->at, list->count, sizeof(cl_id), latest_first, ledger);

	size_t count = CL_SUM(size_t, job, *list, cl_is_suspended(cl_job_at(ledger, *job)));

	if (!ledger->trials)
		list->count = count;
	return (cl_ids){ list->at, count };
}
