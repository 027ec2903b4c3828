/* Edits that submit, change and end jobs, and the clock. */
#include "base/clock.h"
#include "cycle/registry.h"
#include "edit/actions.h"
#include "import/slurm/sbatch.h"
#include "ledger/life.h"
#include "ledger/suspend.h"
#include "model/terms.h"
#include "place/scheduler.h"
#include "rules/quota_or_limit.h"
#include "stream/stream.h"

int
cl_edit_jobs(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_id_vec jobs = { 0 };
	int status = cl_select_records(editor->ledger, CL_KIND_JOB, value, &jobs, err);
	bool any = false;

	editor->outage.by = cl_intern("request");
	cl_watch(editor, CL_KIND_JOB, CL_IDS(jobs));
	CL_EACH (job, jobs)
		any |= !cl_is_finished(cl_job_at(editor->ledger, *job)) &&
		       editor->row->on_job(editor, *job);
	if (status == 0 && !any && editor->notes) {
		cl_warn(editor->notes, "no %s that matches %s is %s",
		        cl_terms_of(editor->ledger->model).job, value, editor->row->word);
		cl_conclude(editor->notes, CL_NO);
	}
	CL_VEC_FREE(jobs);
	return status;
}

bool
cl_edit_finish(struct cl_editor *editor, cl_id job)
{
	cl_finish(editor->ledger, job, CL_COMPLETED, true);
	editor->finished++;
	return true;
}

bool
cl_edit_cancel(struct cl_editor *editor, cl_id job)
{
	cl_finish(editor->ledger, job, CL_CANCELLED, true);
	editor->finished++;
	return true;
}

bool
cl_edit_evict(struct cl_editor *editor, cl_id job)
{
	if (!cl_is_placed(cl_job_at(editor->ledger, job)))
		return false;
	cl_stop_job(editor->ledger, job, &editor->outage);
	return true;
}

static bool
set_hold(struct cl_editor *editor, cl_id id, bool hold)
{
	struct cl_job job = *cl_job_at(editor->ledger, id);

	if (job.state > CL_ASSIGNED)
		return false;
	job.hold = hold;
	cl_replace_job(editor, id, &job);
	return true;
}

bool
cl_edit_hold(struct cl_editor *editor, cl_id job)
{
	return set_hold(editor, job, true);
}

bool
cl_edit_release(struct cl_editor *editor, cl_id job)
{
	return cl_job_at(editor->ledger, job)->hold && set_hold(editor, job, false);
}

static void
write_request(cl_ledger *ledger, cl_id id, const struct cl_job *job)
{
	struct cl_extra extra = *job->extra;

	cl_job_copy_request(cl_edit_job(ledger, id), job);
	if (job->extra != cl_job_at(ledger, id)->extra) {
		cl_edit_extra(ledger, id)->after = extra.after;
		cl_edit_extra(ledger, id)->deadline = extra.deadline;
		cl_edit_extra(ledger, id)->not_before = extra.not_before;
		cl_edit_extra(ledger, id)->bypassed = extra.bypassed;
	}
	cl_accounts_job(ledger, id);
	cl_queue_changed(ledger, id);
}

static bool
has_outgrown(cl_ledger *ledger, cl_id id, const struct cl_request *before)
{
	const struct cl_request *request = cl_job_at(ledger, id)->request;

	CL_EACH (amount, request->requests) {
		if (amount->value <= cl_amount_or(before->requests, amount->resource, 0))
			continue;
		const cl_qty *free = amount->resource < ledger->columns.count
		                             ? ledger->columns.at[amount->resource].free
		                             : NULL;

		CL_EACH_JOB_ALLOC (alloc, ledger, id)
			if (!free || free[alloc->node] < 0)
				return true;
	}
	return false;
}

static bool
change_in_place(cl_ledger *ledger, cl_id id, const struct cl_job *job)
{
	struct cl_job before = *cl_job_at(ledger, id);
	CL_VEC(struct cl_alloc) allocs = { 0 };

	if (job->tasks != before.tasks || job->min > before.min ||
	    cl_device_request(job->request) != cl_device_request(before.request) ||
	    job->request->claims.at != before.request->claims.at ||
	    job->request->volumes.at != before.request->volumes.at ||
	    job->request->device_memory != before.request->device_memory ||
	    job->request->device_profile != before.request->device_profile)
		return false;
	cl_mark mark = cl_trial(ledger);

	cl_drop_plan(ledger, id);
	CL_EACH_JOB_ALLOC (each, ledger, id)
		CL_PUSH(allocs, *each);
	cl_release_job(ledger, id, false);
	write_request(ledger, id, job);
	CL_EACH (each, allocs) {
		if (!each->leaving && job->time_limit != before.time_limit)
			each->when.end = cl_after(each->when.start, job->time_limit);
		cl_take(ledger, each);
	}
	CL_VEC_FREE(allocs);
	bool fits = !has_outgrown(ledger, id, before.request);

	(fits ? cl_keep : cl_rollback)(ledger, mark);
	return fits;
}

void
cl_replace_job(struct cl_editor *editor, cl_id id, const struct cl_job *job)
{
	cl_ledger *ledger = editor->ledger;
	enum cl_state state = cl_job_at(ledger, id)->state;

	editor->changed++;
	editor->outage.by = cl_intern("resize");
	if (state == CL_RUNNING || state == CL_EVICTING) {
		if (change_in_place(ledger, id, job))
			return;
		if (editor->notes)
			cl_tell(editor->notes, "%s cannot change where it runs, and is stopped",
			        cl_name(job->name));
	}
	if (cl_is_placed(cl_job_at(ledger, id)))
		cl_stop_job(ledger, id, &editor->outage);
	if (state == CL_ADMITTED)
		cl_unassign(ledger, id);
	cl_drop_plan(ledger, id);
	write_request(ledger, id, job);
}

static void
tell_if_refused(struct cl_editor *editor, cl_id id)
{
	const struct cl_job *job = cl_job_at(editor->ledger, id);
	const struct cl_submit_refusal *refusal =
		cl_is_waiting(job) ? cl_submit_refusal(editor->ledger, id) : NULL;

	if (refusal && editor->notes)
		cl_tell(editor->notes, "limit %s turns %s away",
		        cl_name(cl_limit_at(editor->ledger, refusal->limit)->name),
		        cl_name(job->name));
	if (refusal || job->state == CL_REJECTED)
		cl_conclude(editor->notes, CL_NO);
}

static int
add_jobs(struct cl_editor *editor, const struct cl_job *jobs, size_t count, struct cl_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (cl_add_job(editor->ledger, &jobs[i]) == CL_NONE)
			return cl_error_set(err, "there is a job named %s already",
			                    cl_name(jobs[i].name));
	for (size_t i = 0; i < count; i++)
		tell_if_refused(editor,
		                cl_model_find(editor->ledger->model, CL_KIND_JOB, jobs[i].name));
	editor->submitted += (int64_t)count;
	return 0;
}

static int
find_pattern(cl_ledger *ledger, const char *value, struct cl_job *job, struct cl_error *err)
{
	*job = cl_job_default(cl_intern("new"));
	job->submit = ledger->now;
	if (value[0] == '{') {
		if (cl_patch(ledger->model, CL_KIND_JOB, job, value, err) < 0)
			return -1;
		job->owns_extra = false;
		return job->state == CL_QUEUED && !job->placement
		               ? 0
		               : cl_error_set(err, "a new job has no state or placement");
	}
	cl_id id = cl_find_named(ledger->model, CL_KIND_JOB, value, err);

	if (id == CL_NONE)
		return -1;
	cl_job_copy_request(job, cl_job_at(ledger, id));
	job->name = cl_job_at(ledger, id)->name;
	/* Unlike a pod that is pending already, it is part of the change that --check judges. */
	if (job->constraints->kube) {
		struct cl_lifecycle lifecycle = *job->lifecycle;

		lifecycle.controller = lifecycle.revision = 0;
		job->lifecycle = cl_lifecycle_share(lifecycle);
		cl_job_extra(ledger->model, job)->release = CL_ADDED;
		job->owns_extra = false;
	}
	job->submit = ledger->now;
	return 0;
}

int
cl_edit_submit(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	CL_VEC(struct cl_job) jobs = { 0 };
	struct cl_job job;
	int64_t number = 0;

	if (editor->idle)
		return cl_error_set(err, "nothing has changed what was chosen before it");
	if (find_pattern(editor->ledger, value, &job, err) < 0)
		return -1;
	cl_sym stem = cl_internf("%s%s", cl_name(job.name), value[0] == '{' ? "" : "-new");

	for (int64_t i = 0; i < CL_MAX(editor->copies, 1); i++) {
		job.name = cl_free_name(editor->ledger, CL_KIND_JOB, stem, editor->copies, &number);
		CL_PUSH(jobs, job);
	}
	int status = add_jobs(editor, jobs.at, jobs.count, err);

	editor->copies = 0;
	editor->flavor = 0;
	editor->kind = CL_KIND_JOB;
	editor->chosen.count = 0;
	CL_EACH (each, jobs)
		CL_PUSH(editor->chosen,
		        cl_model_find(editor->ledger->model, CL_KIND_JOB, each->name));
	CL_VEC_FREE(jobs);
	return status;
}

void
cl_put_limit(cl_ledger *ledger, const struct cl_limit *limit)
{
	cl_id id = cl_model_find(ledger->model, CL_KIND_LIMIT, limit->name);

	if (id == CL_NONE)
		id = cl_model_add(ledger->model, CL_KIND_LIMIT, limit);
	cl_set_limit(ledger, id, limit);
}

/* The priority that the cluster's scheduler gives on submission, unless the job names its own. */
static void
prioritize(cl_ledger *ledger, const struct cl_submission *submission)
{
	const struct cl_scheduler *scheduler = cl_recognise_scheduler(ledger->model);
	cl_id_vec ids = { 0 };

	if (!scheduler->prioritize)
		return;
	CL_EACH (job, submission->jobs)
		if (job->priority == 0 && job->state == CL_QUEUED)
			CL_PUSH(ids, cl_model_find(ledger->model, CL_KIND_JOB, job->name));
	int64_t *priorities = cl_calloc(ids.count + 1, sizeof(*priorities));
	void *config = scheduler->open(ledger->model);

	scheduler->prioritize(config, &(struct cl_run){ .ledger = ledger }, CL_IDS(ids),
	                      priorities);
	scheduler->close(config);
	for (size_t i = 0; i < ids.count; i++) {
		struct cl_job job = *cl_job_at(ledger, ids.at[i]);

		job.priority = priorities[i];
		write_request(ledger, ids.at[i], &job);
	}
	CL_FREE_ALL(priorities, ids.at);
}

int
cl_edit_sbatch(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	struct cl_text name = { 0 }, script = { 0 };
	struct cl_submission submission = { 0 };
	int status = cl_sbatch_script(value, &name, err);

	if (status == 0 && name.count)
		status = editor->read_file(name.at, &script, err);
	if (status == 0)
		status =
			cl_sbatch(ledger->model, value, name.count ? cl_text_string(&script) : NULL,
		                  ledger->now, editor->zone, &submission, editor->notes, err);
	if (status == 0 && submission.throttle.name)
		cl_put_limit(ledger, &submission.throttle);
	if (status == 0)
		status = add_jobs(editor, submission.jobs.at, submission.jobs.count, err);
	if (status == 0)
		prioritize(ledger, &submission);
	CL_VEC_FREE(submission.jobs);
	cl_text_free(&name);
	cl_text_free(&script);
	return status;
}

/* A job that gives no duration is taken to use its whole time limit, and to succeed. */
static void
end_if_due(struct cl_editor *editor, cl_id id, cl_time then)
{
	const struct cl_job *job = cl_job_at(editor->ledger, id);
	cl_time duration = job->duration == CL_UNSET
	                           ? job->time_limit
	                           : cl_after(job->duration, cl_time_suspended(job, then));
	cl_time length = CL_MIN(duration, job->time_limit);
	cl_time end = cl_after(job->start == CL_UNSET ? then : job->start, length);

	if (job->state != CL_RUNNING || job->removed || cl_is_suspended(job) ||
	    end > editor->ledger->now)
		return;
	cl_finish(editor->ledger, id, duration > job->time_limit ? CL_FAILED : CL_COMPLETED, true);
	cl_edit_job(editor->ledger, id)->end = CL_MAX(end, then);
	editor->finished++;
}

static bool
is_gone(const cl_ledger *ledger, const struct cl_alloc *each)
{
	return each->job != CL_NONE && each->leaving && each->when.end <= ledger->now;
}

int
cl_edit_advance(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_ledger *ledger = editor->ledger;
	cl_time then = ledger->now, length;

	if (cl_duration_parse(value, &length, err) < 0)
		return -1;
	if (length < 0 || length > CL_LONGEST - CL_MAX(then, 0))
		return cl_error_set(err, "the clock cannot move by %s", value);
	if (!length)
		cl_warn(editor->notes, "--advance %s does not move the clock", value);
	cl_advance(ledger, then + length);
	ledger->model->cluster.now = ledger->now;
	for (cl_id id = 0; id < ledger->model->jobs.count; id++)
		end_if_due(editor, id, then);
	for (cl_id id = 0; id < ledger->allocs.count; id++) {
		const struct cl_alloc *each = cl_alloc_at(ledger, id);

		if (is_gone(ledger, each) && cl_job_at(ledger, each->job)->state == CL_EVICTING)
			cl_leave(ledger, each->job);
		else if (is_gone(ledger, each))
			cl_release(ledger, id);
	}
	return 0;
}
