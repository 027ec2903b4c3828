#include "ledger/life.h"

#include "ledger/accounts.h"
#include "ledger/devices.h"
#include "ledger/private.h"
#include "ledger/suspend.h"

void
cl_set_reason(cl_ledger *ledger, cl_id id, enum cl_reason reason, cl_blockers blockers)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->reason != reason)
		cl_edit_job(ledger, id)->reason = (uint8_t)reason;
	if (job->extra->blockers.at != blockers.at || job->extra->blockers.count != blockers.count)
		cl_edit_extra(ledger, id)->blockers = blockers;
}

void
cl_clear_reason(cl_ledger *ledger, cl_id id)
{
	cl_set_reason(ledger, id, CL_NO_REASON, (cl_blockers){ 0 });
	if (cl_job_at(ledger, id)->extra->scheduler_reason.count)
		cl_edit_extra(ledger, id)->scheduler_reason = (cl_labels){ 0 };
}

void
cl_block(cl_ledger *ledger, cl_id id, enum cl_reason reason, const char *rule, const char *format,
         ...)
{
	struct cl_text words = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&words, format, arguments);
	va_end(arguments);
	struct cl_blocker *blocker = cl_arena_alloc(&ledger->model->arena, sizeof(*blocker));

	*blocker = (struct cl_blocker){ reason, rule, cl_name(cl_intern(cl_text_string(&words))) };
	cl_text_free(&words);
	cl_set_reason(ledger, id, reason, (cl_blockers){ blocker, 1 });
}

/* A workload has one priority in its queue, and its pods have another. */
static struct cl_job *
enter_state(cl_ledger *ledger, cl_id id, enum cl_state state)
{
	struct cl_job *job = cl_edit_job(ledger, id);
	int64_t priority = cl_queue_priority(job);

	job->state = (uint8_t)state;
	if (cl_queue_priority(job) != priority)
		cl_queue_changed(ledger, id);
	return job;
}

void
cl_set_terms(cl_ledger *ledger, cl_id id, struct cl_workload terms)
{
	const struct cl_workload *before = cl_job_at(ledger, id)->extra->workload;

	terms.name = before ? before->name : 0;
	terms.uid = before ? before->uid : 0;
	terms.submit = before ? before->submit : CL_UNSET;
	cl_edit_extra(ledger, id)->workload =
		cl_arena_copy(&ledger->model->arena, &terms, sizeof(terms));
}

void
cl_admit(cl_ledger *ledger, cl_id id, cl_sym flavor)
{
	cl_drop_plan(ledger, id);
	enter_state(ledger, id, CL_ADMITTED)->flavor = flavor;
	cl_take_admission(ledger, id);
	cl_clear_reason(ledger, id);
}

void
cl_release_admission(cl_ledger *ledger, cl_id id)
{
	if (cl_job_at(ledger, id)->state != CL_ADMITTED)
		return;
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (alloc->node == CL_NONE) {
			cl_release(ledger, cl_alloc_id(ledger, alloc));
			return;
		}
}

void
cl_restore_admission(cl_ledger *ledger, cl_id id)
{
	if (cl_job_at(ledger, id)->state == CL_ADMITTED)
		cl_take_admission(ledger, id);
}

void
cl_assign(cl_ledger *ledger, cl_id id)
{
	cl_release_admission(ledger, id);
	cl_drop_plan(ledger, id);
	enter_state(ledger, id, CL_ASSIGNED);
	cl_clear_reason(ledger, id);
}

void
cl_unassign(cl_ledger *ledger, cl_id id)
{
	cl_drop_plan(ledger, id);
	cl_release_job(ledger, id, false);
	struct cl_job *job = enter_state(ledger, id, CL_QUEUED);

	job->placement = NULL;
	job->flavor = 0;
	if (job->extra->workload)
		cl_set_terms(ledger, id, (struct cl_workload)CL_BLANK_WORKLOAD);
}

/* A trial may have to put the old plan back, so only outside one is it overwritten. */
static struct cl_plan *
blank_plan(cl_ledger *ledger, cl_id id)
{
	struct cl_ledger_private *priv = ledger->priv;

	if (ledger->trials)
		return cl_arena_alloc(&ledger->model->arena, sizeof(struct cl_plan));
	CL_EXTEND(priv->plans, (size_t)id + 1);
	if (!priv->plans.at[id])
		priv->plans.at[id] = cl_arena_alloc(&ledger->model->arena, sizeof(struct cl_plan));
	return priv->plans.at[id];
}

void
cl_plan(cl_ledger *ledger, cl_id id, cl_ids victims, bool promised)
{
	struct cl_plan *plan = blank_plan(ledger, id);

	*plan = (struct cl_plan){ .when = cl_planned_span(ledger, id), .promised = promised };
	if (victims.count)
		plan->victims = (cl_ids){ cl_arena_copy(&ledger->model->arena, victims.at,
			                                victims.count * sizeof(cl_id)),
			                  victims.count };
	if (cl_job_at(ledger, id)->extra->plan != plan)
		cl_edit_extra(ledger, id)->plan = plan;
	ledger->priv->flags.at[id] |= CL_NEW_PLAN;
	cl_list_job(ledger->priv, &ledger->priv->planning, CL_PLANNING, id);
}

struct cl_span
cl_planned_span(const cl_ledger *ledger, cl_id id)
{
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (alloc->planned)
			return alloc->when;
	return (struct cl_span){ CL_FOREVER, CL_FOREVER };
}

void
cl_drop_plan(cl_ledger *ledger, cl_id id)
{
	if (ledger->planned)
		cl_release_job(ledger, id, true);
	if (cl_job_at(ledger, id)->extra->plan)
		cl_edit_extra(ledger, id)->plan = NULL;
}

cl_time
cl_work_at_risk(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_lifecycle *lifecycle = job->lifecycle;

	if (job->start == CL_UNSET)
		return 0;
	cl_time since = job->extra->ready >= job->start ? job->extra->ready : job->start;
	cl_time run = ledger->now - since - cl_time_suspended(job, ledger->now);

	if (lifecycle->interrupt != CL_CHECKPOINT)
		return CL_MAX(run, 0);
	if (job->attempt > 0)
		run -= lifecycle->restart_cost;
	return lifecycle->checkpoint > 0 && run > 0 ? run % lifecycle->checkpoint : 0;
}

static void
record_eviction(cl_ledger *ledger, cl_id id, cl_sym by, const struct cl_placement *placement)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time start = cl_is_suspended(job) ? ledger->now : cl_held_since(job);
	struct cl_extra *extra = cl_edit_extra(ledger, id);
	size_t count = extra->evictions.count;
	struct cl_eviction *all = cl_arena_alloc(&ledger->model->arena, (count + 1) * sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = extra->evictions.at[i];
	all[count] = (struct cl_eviction){ .time = ledger->now,
		                           .by = by,
		                           .placement = placement,
		                           .lost = cl_work_at_risk(ledger, id),
		                           .start = start };
	extra->evictions.at = all;
	extra->evictions.count = count + 1;
}

void
cl_evict(cl_ledger *ledger, cl_id id, cl_sym by, cl_time end)
{
	CL_VEC(struct cl_alloc) allocs = { 0 };
	CL_VEC(struct cl_placement_entry) rest = { 0 }; /* what no earlier eviction has recorded */

	cl_drop_plan(ledger, id);
	cl_export_job(ledger, id);
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		CL_PUSH(allocs, *alloc);
	uint8_t flags = ledger->priv->flags.at[id];
	struct cl_job *job = cl_edit_job(ledger, id);
	bool some_were_leaving = false;

	cl_release_job(ledger, id, false);
	job->state = CL_EVICTING;
	job->end = end;
	CL_EACH (alloc, allocs) {
		some_were_leaving |= alloc->leaving;
		if (!alloc->leaving)
			CL_PUSH(rest, cl_entry_of_alloc(alloc, CL_UNSET));
		alloc->leaving = true;
		alloc->when.end = end;
		cl_take(ledger, alloc);
	}
	/* The tasks are where they were, so the record's own spelling of that still stands. */
	if (!some_were_leaving && !(flags & CL_NEW_PLACEMENT))
		ledger->priv->flags.at[id] &= (uint8_t)~CL_NEW_PLACEMENT;
	record_eviction(ledger, id, by,
	                some_were_leaving && rest.count
	                        ? cl_placement_new(ledger->model, rest.at, rest.count)
	                        : cl_held_placement(ledger, id, false, job->placement));
	CL_VEC_FREE(allocs);
	CL_VEC_FREE(rest);
}

void
cl_evict_tasks(cl_ledger *ledger, cl_id id, int32_t tasks, cl_sym by, cl_time end)
{
	struct cl_alloc going = *cl_alloc_at(ledger, id);
	const struct cl_request *request = cl_job_at(ledger, going.job)->request;

	cl_release_tasks(ledger, id, tasks);
	if (tasks < going.tasks && cl_device_use(request) == CL_WHOLE_DEVICES)
		going.devices &= ~cl_devices_kept(request, going.devices, going.tasks - tasks);
	going.tasks = CL_MIN(tasks, going.tasks);
	going.leaving = true;
	going.when.end = end;
	cl_take(ledger, &going);
	struct cl_placement_entry entry = cl_entry_of_alloc(&going, CL_UNSET);

	record_eviction(ledger, going.job, by, cl_placement_new(ledger->model, &entry, 1));
}

void
cl_set_eviction_mode(cl_ledger *ledger, cl_id id, const struct cl_eviction *like)
{
	struct cl_extra *extra = cl_edit_extra(ledger, id);
	size_t count = extra->evictions.count;
	struct cl_eviction *all =
		cl_arena_copy(&ledger->model->arena, extra->evictions.at, count * sizeof(*all));

	all[count - 1].mode = like->mode;
	all[count - 1].delay = like->delay;
	if (like->mode == CL_MODE_SUSPEND)
		all[count - 1].lost = 0;
	extra->evictions.at = all;
}

static const struct cl_eviction *
eviction_under_way(const struct cl_job *job)
{
	static const struct cl_eviction none;
	size_t count = job->extra->evictions.count;

	return job->state == CL_EVICTING && count ? &job->extra->evictions.at[count - 1] : &none;
}

enum cl_eviction_mode
cl_leaving_mode(const struct cl_job *job)
{
	return eviction_under_way(job)->mode;
}

void
cl_leave(cl_ledger *ledger, cl_id id)
{
	if (cl_leaving_mode(cl_job_at(ledger, id)) != CL_MODE_SUSPEND) {
		cl_requeue(ledger, id);
		return;
	}
	cl_suspend(ledger, id);
	CL_PUSH(ledger->priv->suspended, id);
}

/* Whether the cause lies in the pod's template, so that its successor will not be ready either. */
static bool
recurs(cl_sym unready)
{
	static const char *const causes[] = { "BackOff", "ErrImage", "InvalidImageName",
		                              "CreateContainerConfigError" };

	for (size_t i = 0; i < CL_COUNT(causes); i++)
		if (strstr(cl_name(unready), causes[i]))
			return true;
	return false;
}

static void
forget_readiness(cl_ledger *ledger, cl_id id)
{
	const struct cl_extra *before = cl_job_at(ledger, id)->extra;

	if (before->ready == CL_UNSET && !before->unready)
		return;
	struct cl_extra *extra = cl_edit_extra(ledger, id);

	extra->ready = CL_UNSET;
	if (!recurs(extra->unready))
		extra->unready = 0;
}

void
cl_requeue(cl_ledger *ledger, cl_id id)
{
	const struct cl_lifecycle *lifecycle = cl_job_at(ledger, id)->lifecycle;
	const struct cl_eviction *eviction = eviction_under_way(cl_job_at(ledger, id));

	/* Only a controller makes a pod again. */
	if (lifecycle->interrupt == CL_CANCEL || eviction->mode == CL_MODE_CANCEL ||
	    (lifecycle->qos_class && !lifecycle->kube_owner)) {
		cl_finish(ledger, id, CL_CANCELLED, true);
		return;
	}
	if (eviction->delay)
		cl_edit_extra(ledger, id)->not_before =
			CL_MIN(cl_after(CL_MAX(eviction->time,
		                               CL_MIN(cl_job_at(ledger, id)->end, ledger->now)),
		                        eviction->delay),
		               CL_FOREVER - 1);
	cl_unassign(ledger, id);
	cl_forget_suspension(ledger, id);
	struct cl_job *job = cl_edit_job(ledger, id);

	job->attempt++;
	job->start = job->end = CL_UNSET;
	job->rank = 0;
	forget_readiness(ledger, id);
	cl_queue_changed(ledger, id);
}

void
cl_revive(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);

	job->attempt += job->extra->evictions.count > 0;
	job->placement = NULL;
	job->start = CL_UNSET;
	job->submit = ledger->now;
	cl_forget_suspension(ledger, id);
	forget_readiness(ledger, id);
	cl_resume(ledger, id);
}

void
cl_resume(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);

	job->state = job->placement ? CL_RUNNING : CL_QUEUED;
	job->end = CL_UNSET;
	cl_accounts_job(ledger, id);
	if (job->placement)
		cl_enter_allocs(ledger, id);
	else
		cl_queue_changed(ledger, id);
}

void
cl_release_leaving(cl_ledger *ledger, cl_id id)
{
	for (cl_id next = ledger->first_alloc.at[id]; next != CL_NONE;) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, next);

		next = alloc->next_of_job;
		if (alloc->leaving)
			cl_release(ledger, cl_alloc_id(ledger, alloc));
	}
}

void
cl_finish(cl_ledger *ledger, cl_id id, enum cl_state state, bool keep_placement)
{
	struct cl_job *job = cl_edit_job(ledger, id);
	bool was_queued = job->state <= CL_ASSIGNED;

	cl_drop_plan(ledger, id);
	if (keep_placement && !was_queued)
		cl_export_job(ledger, id);
	else
		job->placement = NULL;
	cl_release_job(ledger, id, false);
	if (cl_is_suspended(job))
		cl_end_suspension(ledger, id);
	job->state = (uint8_t)state;
	if (was_queued)
		cl_queue_changed(ledger, id);
	job->rank = 0;
	if (state != CL_REJECTED)
		job->end = ledger->now;
	if (id < ledger->priv->queue.first_dependant.count)
		cl_stir_dependants(ledger, id);
	if (ledger->priv->keeps_latest_runs && !ledger->trials)
		cl_note_run(ledger, id);
	cl_accounts_job(ledger, id);
}
