#include "ledger/commit.h"

#include "ledger/holdings.h"
#include "ledger/life.h"
#include "ledger/outage.h"
#include "ledger/private.h"
#include "ledger/suspend.h"

/* When the last of the job's leaving allocations goes, or CL_UNSET if it has none. */
static cl_time
leaves_at(const cl_ledger *ledger, cl_id job)
{
	cl_time last = CL_UNSET;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->leaving)
			last = CL_MAX(last, alloc->when.end);
	return last;
}

static bool
is_leaving(const cl_ledger *ledger, cl_id job)
{
	return leaves_at(ledger, job) != CL_UNSET;
}

static bool
has_plan(const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->extra->plan;
}

/* A trial may bring a job back, so these lists shrink only outside one. */
static void
prune(cl_ledger *ledger, cl_id_vec *list, enum cl_job_flag flag,
      bool (*stays)(const cl_ledger *, cl_id))
{
	size_t kept = 0;

	if (ledger->trials)
		return;
	CL_EACH (job, *list) {
		if (stays(ledger, *job))
			list->at[kept++] = *job;
		else
			ledger->priv->flags.at[*job] &= (uint8_t)~flag;
	}
	list->count = kept;
}

cl_ids
cl_leaving_jobs(cl_ledger *ledger)
{
	cl_id_vec *list = &ledger->priv->leaving;
	size_t count = 0;

	prune(ledger, list, CL_LEAVING, is_leaving);
	for (size_t i = 0; i < list->count; i++) {
		cl_id job = list->at[i];

		if (!is_leaving(ledger, job))
			continue;
		list->at[i] = list->at[count];
		list->at[count++] = job;
	}
	return (cl_ids){ list->at, count };
}

static void
start_assigned(cl_ledger *ledger, const struct cl_commit *commit)
{
	const cl_id_vec *touched = &ledger->priv->touched;

	for (size_t i = 0; i < touched->count; i++) {
		cl_id id = touched->at[i];
		struct cl_job *job = &ledger->model->jobs.at[id];

		if (job->state != CL_ASSIGNED)
			continue;
		job->state = CL_RUNNING;
		cl_bind_volumes(ledger, id);
		job->start = ledger->now;
		job->rank = 0;
		if (job->extra->bypassed)
			cl_edit_extra(ledger, id)->bypassed = 0;
		cl_queue_changed(ledger, id);
		if (commit->started)
			commit->started(commit->context, id);
	}
}

static bool
release_one_due(cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->leaving && alloc->when.end <= ledger->now) {
			cl_release(ledger, cl_alloc_id(ledger, alloc));
			return true;
		}
	return false;
}

static void
remove_victims(cl_ledger *ledger, const struct cl_commit *commit)
{
	const cl_id_vec *leaving = &ledger->priv->leaving;

	for (size_t i = 0; i < leaving->count; i++) {
		cl_id job = leaving->at[i];

		if (cl_job_at(ledger, job)->state != CL_EVICTING) {
			while (release_one_due(ledger, job))
				continue;
		} else if (leaves_at(ledger, job) <= ledger->now) {
			bool stays = cl_leaving_mode(cl_job_at(ledger, job)) == CL_MODE_SUSPEND;
			void (*tell)(void *, cl_id) = stays ? commit->paused : commit->requeued;

			cl_leave(ledger, job);
			if (tell)
				tell(commit->context, job);
		}
	}
	prune(ledger, &ledger->priv->leaving, CL_LEAVING, is_leaving);
}

bool
cl_awaits_victims(const cl_ledger *ledger, cl_id job)
{
	const struct cl_plan *plan = cl_job_at(ledger, job)->extra->plan;

	if (!plan)
		return false;
	return CL_ANY(victim, plan->victims, *victim != CL_NONE && is_leaving(ledger, *victim));
}

/* With spare_due, the plans whose victims have gone stay too, to be started. */
static void
drop_passing_plans(cl_ledger *ledger, bool spare_due)
{
	CL_EACH (job, ledger->priv->planning) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->extra->plan;

		if (plan && !plan->promised &&
		    !(spare_due ? plan->victims.count > 0 : cl_awaits_victims(ledger, *job)))
			cl_drop_plan(ledger, *job);
	}
	prune(ledger, &ledger->priv->planning, CL_PLANNING, has_plan);
}

static bool
is_due(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_plan *plan = job->extra->plan;

	return plan && plan->victims.count && cl_is_waiting(job) && !cl_awaits_victims(ledger, id);
}

static void
start_due_plans(cl_ledger *ledger, const struct cl_commit *commit)
{
	bool any = CL_ANY(job, ledger->priv->planning, is_due(ledger, *job));
	if (!any)
		return;
	drop_passing_plans(ledger, true);
	cl_ids queue = cl_queue(ledger);

	CL_EACH (job, queue)
		if (is_due(ledger, *job))
			commit->start_plan(ledger, *job);
	start_assigned(ledger, commit);
}

static void
resume_jobs(cl_ledger *ledger, const struct cl_commit *commit)
{
	cl_ids jobs = cl_suspended_jobs(ledger);

	CL_EACH (job, jobs)
		if (cl_try_to_resume(ledger, *job) && commit->paused)
			commit->paused(commit->context, *job);
}

void
cl_clear_cycle(cl_ledger *ledger)
{
	struct cl_ledger_private *priv = ledger->priv;
	size_t kept = 0;

	ledger->model->cycle_ended = true;
	cl_unrank(ledger);
	drop_passing_plans(ledger, false);
	CL_EACH (id, priv->touched) {
		struct cl_job *job = &ledger->model->jobs.at[*id];

		job->rank = 0;
		/* The flavor of a plan that has gone would otherwise bind the next cycle. */
		if (job->flavor && job->state == CL_QUEUED && !job->extra->plan)
			job->flavor = 0;
		if (job->state != CL_REJECTED)
			cl_clear_reason(ledger, *id);
		if (job->state == CL_ASSIGNED)
			priv->touched.at[kept++] = *id;
		else
			priv->flags.at[*id] &= (uint8_t)~CL_TOUCHED;
	}
	priv->touched.count = kept;
}

void
cl_commit(cl_ledger *ledger, const struct cl_commit *commit)
{
	start_assigned(ledger, commit);
	if (ledger->priv->leaving.count)
		remove_victims(ledger, commit);
	if (ledger->priv->planning.count)
		start_due_plans(ledger, commit);
	if (ledger->priv->suspended.count)
		resume_jobs(ledger, commit);
	cl_clear_cycle(ledger);
}

static cl_time
next_retry(const cl_ledger *ledger)
{
	return ledger->priv->retry > ledger->now ? ledger->priv->retry : CL_FOREVER;
}

void
cl_retry_at(cl_ledger *ledger, cl_time time)
{
	if (time > ledger->now)
		ledger->priv->retry = CL_MIN(next_retry(ledger), time);
}

cl_time
cl_next_commit(cl_ledger *ledger)
{
	cl_time next = next_retry(ledger);

	CL_EACH (job, ledger->priv->leaving)
		CL_EACH_JOB_ALLOC (alloc, ledger, *job)
			if (alloc->leaving && alloc->when.end > ledger->now)
				next = CL_MIN(next, alloc->when.end);
	CL_EACH (job, ledger->priv->planning) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->extra->plan;

		if (plan && plan->when.start > ledger->now)
			next = CL_MIN(next, plan->when.start);
	}
	return next;
}

void
cl_commit_change(cl_ledger *ledger)
{
	struct cl_model *model = ledger->model;

	CL_EACH (controller, model->controllers)
		controller->released = controller->reapplied = false;
	for (cl_id id = 0; id < model->jobs.count; id++)
		if (model->jobs.at[id].extra->release)
			cl_edit_extra(ledger, id)->release = CL_NOT_RELEASED;
	for (cl_id id = 0; id < ledger->node_count; id++)
		model->nodes.at[id].draining &= !cl_is_emptied(ledger, id);
}
