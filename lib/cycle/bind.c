/* Committing a cycle's decisions: to their own ledger, or to one that others also commit to. */
#include "base/json.h"
#include "cycle/merge_private.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "rules/verify.h"

static void
count_start(void *context, cl_id job)
{
	((struct cl_bound *)context)->started++;
}

static void
count_requeue(void *context, cl_id job)
{
	((struct cl_bound *)context)->requeued++;
}

static void
count_pause(void *context, cl_id job)
{
	((struct cl_bound *)context)->paused++;
}

struct cl_bound
cl_bind(cl_ledger *ledger)
{
	struct cl_bound bound = { 0 };

	cl_commit(ledger, &(struct cl_commit){ cl_start_plan, count_start, count_requeue, &bound,
	                                       count_pause });
	cl_commit_change(ledger);
	return bound;
}

void
cl_bind_only(cl_ledger *ledger, const struct cl_selector *jobs)
{
	const struct cl_model *model = ledger->model;

	for (cl_id id = 0; jobs && id < model->jobs.count; id++) {
		struct cl_subject subject = cl_job_subject(cl_job_at(ledger, id));

		if (cl_job_at(ledger, id)->state == CL_ASSIGNED && !cl_selects(jobs, &subject))
			cl_unassign(ledger, id);
	}
	for (cl_id gang = 0; jobs && gang < model->gangs.count; gang++)
		if (!cl_gang_is_whole(ledger, gang, false))
			CL_EACH (member, model->gangs.at[gang].members)
				if (cl_job_at(ledger, *member)->state == CL_ASSIGNED)
					cl_unassign(ledger, *member);
}

static bool
has_leaving_alloc(const cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->leaving)
			return true;
	return false;
}

/* Takes back the eviction of a job that the shared ledger still runs untouched. */
static void
spare(cl_ledger *deciding, cl_id id, const struct cl_job *shared)
{
	CL_VEC(struct cl_alloc) allocs = { 0 };
	struct cl_job *job = cl_edit_job(deciding, id);
	struct cl_extra *extra = cl_edit_extra(deciding, id);

	CL_EACH_JOB_ALLOC (alloc, deciding, id)
		if (!alloc->planned)
			CL_PUSH(allocs, *alloc);
	cl_release_job(deciding, id, false);
	job->state = CL_RUNNING;
	job->end = CL_UNSET;
	extra->evictions.count = CL_MIN(extra->evictions.count, shared->extra->evictions.count);
	CL_EACH (alloc, allocs) {
		alloc->leaving = false;
		alloc->when.end = cl_expected_end(job, alloc->when.start, deciding->now);
		cl_take(deciding, alloc);
	}
	CL_VEC_FREE(allocs);
}

static void
spare_victims(const cl_ledger *shared, cl_ledger *deciding)
{
	for (cl_id id = 0; id < deciding->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(deciding, id);
		cl_id remote_job = cl_model_find(shared->model, CL_KIND_JOB, job->name);

		if (remote_job != CL_NONE && cl_remote_job_is_victim(job) &&
		    cl_job_at(shared, remote_job)->state == CL_RUNNING &&
		    cl_job_at(shared, remote_job)->attempt == job->attempt &&
		    !has_leaving_alloc(shared, remote_job))
			spare(deciding, id, cl_job_at(shared, remote_job));
	}
}

/* A plan that fell due starts in the deciding ledger only if it did in the shared one. */
static void
drop_failed_plans(const cl_ledger *shared, cl_ledger *deciding)
{
	for (cl_id id = 0; id < deciding->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(deciding, id);
		cl_id remote_job = cl_model_find(shared->model, CL_KIND_JOB, job->name);

		if (job->extra->plan && remote_job != CL_NONE &&
		    cl_is_waiting(cl_job_at(shared, remote_job)) &&
		    !cl_job_at(shared, remote_job)->extra->plan)
			cl_drop_plan(deciding, id);
	}
}

/*
 * The date shows that a scheduler has read an admission, and so may revoke it. Returns whether any
 * lacked one.
 */
static bool
date_admissions(cl_ledger *shared)
{
	bool any = false;

	for (cl_id id = 0; id < shared->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(shared, id);

		if (job->state == CL_QUEUED && job->extra->admitted != CL_UNSET)
			cl_edit_extra(shared, id)->admitted = CL_UNSET;
		if (job->state == CL_ADMITTED && job->extra->admitted == CL_UNSET) {
			cl_edit_extra(shared, id)->admitted = shared->now;
			any = true;
		}
	}
	return any;
}

static size_t
count_plans(const struct cl_model *model)
{
	return CL_SUM(size_t, job, model->jobs, job->extra->plan != NULL);
}

static void
report_conflicts(cl_ledger *deciding, const struct cl_race *race, struct cl_notes *notes)
{
	enum { TOLD = 10 };

	CL_EACH (conflict, race->conflicts) {
		const struct cl_job *job = cl_job_at(deciding, conflict->job);

		if (cl_is_waiting(job))
			cl_block(deciding, conflict->job, CL_CONFLICT, "commit", "%s",
			         conflict->why);
		if (conflict - race->conflicts.at < TOLD)
			cl_tell(notes, "job %s: conflict: %s", cl_name(job->name), conflict->why);
		cl_conclude(notes, CL_NO);
	}
	if (race->conflicts.count > TOLD)
		cl_tell(notes, "and %zu more conflicts", race->conflicts.count - TOLD);
	cl_json_integer(&notes->totals, "conflicts", (int64_t)race->conflicts.count);
}

bool
cl_bind_shared(cl_ledger *shared, cl_ledger *deciding, struct cl_bound *bound,
               struct cl_notes *notes)
{
	size_t plans = count_plans(shared->model), leaving = cl_leaving_jobs(shared).count;
	struct cl_race race = { 0 };
	struct cl_error unused;

	cl_ledger_export(deciding);
	cl_merge_decisions(shared, deciding->model, &race, &unused);
	spare_victims(shared, deciding);
	*bound = cl_bind(shared);
	if (date_admissions(shared) && race.conflicts.count)
		race.changes++;
	CL_EACH (conflict, race.conflicts)
		if (cl_job_at(deciding, conflict->job)->state <= CL_ASSIGNED)
			cl_unassign(deciding, conflict->job);
	drop_failed_plans(shared, deciding);
	cl_bind(deciding);
	report_conflicts(deciding, &race, notes);
	CL_VEC_FREE(race.conflicts);
	return race.changes || bound->started || bound->requeued || bound->paused ||
	       plans != count_plans(shared->model) || leaving != cl_leaving_jobs(shared).count;
}
