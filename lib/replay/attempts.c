/* A job's attempts: how each will end, and what a checkpoint or a retry carries to the next. */
#include "ledger/life.h"
#include "replay/simulation.h"

/* A job that is requeued this often at one instant is being passed to and fro. */
enum { THRASHING = 4 };

static const char *const causes[] = {
	[CL_COMPLETES] = NULL,
	[CL_OUT_OF_TIME] = "time_limit",
	[CL_OUT_OF_MEMORY] = "memory_limit",
	[CL_REQUEUED_AS_LOGGED] = "requeue",
};

static struct cl_job_attempt *
attempt_of(const struct cl_attempts *attempts, cl_id job)
{
	return job < attempts->slot_of.count && attempts->slot_of.at[job]
	               ? &attempts->slots.at[attempts->slot_of.at[job] - 1]
	               : NULL;
}

static struct cl_job_attempt *
new_attempt(struct cl_simulation *sim, cl_id job)
{
	struct cl_attempts *attempts = &sim->attempts;

	CL_EXTEND(attempts->slot_of, sim->model->jobs.count);
	if (!attempts->unused.count) {
		CL_EXTEND(attempts->slots, attempts->slots.count + 1);
		CL_PUSH(attempts->unused, (cl_id)attempts->slots.count);
	}
	attempts->slot_of.at[job] = attempts->unused.at[--attempts->unused.count];
	return attempt_of(attempts, job);
}

static void
close_attempt(struct cl_simulation *sim, cl_id job)
{
	struct cl_attempts *attempts = &sim->attempts;

	if (sim->keeps_history)
		cl_charge_history(sim, job, attempt_of(attempts, job));
	CL_PUSH(attempts->unused, attempts->slot_of.at[job]);
	attempts->slot_of.at[job] = 0;
}

static cl_time
work_left(const struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	const uint64_t *saved = job->attempt ? cl_map_get(&sim->attempts.saved, id) : NULL;

	if (cl_earlier_work(sim->model, job) != CL_UNSET)
		return cl_earlier_work(sim->model, job);
	if (job->duration == CL_UNSET)
		return CL_FOREVER;
	return saved ? CL_MAX(0, job->duration - (cl_time)*saved) : job->duration;
}

/* What brings a job back after a failure, besides its own retries. */
enum keeper { NO_KEEPER, BATCH_KEEPER, SERVICE_KEEPER };

/* NULL if the stream has no record of it. */
static const struct cl_controller *
controller_of(const struct cl_model *model, const struct cl_lifecycle *lifecycle)
{
	cl_id id = cl_model_find(model, CL_KIND_CONTROLLER, lifecycle->controller);

	return id == CL_NONE ? NULL : &model->controllers.at[id];
}

static enum keeper
keeper_of(const struct cl_model *model, const struct cl_lifecycle *lifecycle)
{
	const struct cl_controller *controller = controller_of(model, lifecycle);

	if (controller)
		return controller->type == CL_BATCH_JOB ? BATCH_KEEPER : SERVICE_KEEPER;
	if (!lifecycle->kube_owner)
		return NO_KEEPER;
	return cl_starts_with(cl_name(lifecycle->kube_owner), "Job/") ? BATCH_KEEPER
	                                                              : SERVICE_KEEPER;
}

static bool
outgrows_memory(const struct cl_lifecycle *lifecycle)
{
	cl_qty limit = cl_amount_or(lifecycle->limits, CL_MEMORY, 0);

	return limit > 0 && cl_amount_or(lifecycle->usage, CL_MEMORY, 0) > limit;
}

static void
set_end(struct cl_simulation *sim, cl_id id, cl_time end)
{
	attempt_of(&sim->attempts, id)->end = end;
	if (end != CL_FOREVER)
		cl_heap_push(&sim->attempts.ends, (struct cl_heap_item){ .key = end, .id = id });
}

void
cl_attempt_begin(struct cl_simulation *sim, cl_id id)
{
	cl_ledger *ledger = sim->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_job_attempt *attempt = new_attempt(sim, id);
	cl_time ready = cl_ready_time(sim, id), killed = cl_after(job->start, job->time_limit);

	if (ready > job->start && ready != CL_FOREVER)
		cl_job_extra(sim->model, &sim->model->jobs.at[id])->ready = ready;
	if (ready > ledger->now && ready != CL_FOREVER && sim->model->budgets.count)
		cl_heap_push(&sim->ready_times, (struct cl_heap_item){ .key = ready });
	attempt->start = job->start;
	attempt->working = job->attempt ? cl_after(ready, job->lifecycle->restart_cost) : ready;
	attempt->paused = job->extra->suspension ? job->extra->suspension->total : 0;
	attempt->working = cl_after(attempt->working, attempt->paused);
	attempt->stretch = cl_stretch_of(sim, id);
	if (sim->keeps_history)
		cl_measure_attempt(sim, id, attempt);
	attempt->end =
		cl_after(attempt->working, cl_wall_time(attempt->stretch, work_left(sim, id)));
	attempt->outcome =
		cl_earlier_work(sim->model, job) == CL_UNSET ? CL_COMPLETES : CL_REQUEUED_AS_LOGGED;
	/* A service that is killed for its memory restarts in place, and so never frees its node.
	 */
	if (outgrows_memory(job->lifecycle) &&
	    keeper_of(sim->model, job->lifecycle) != SERVICE_KEEPER) {
		attempt->end = ready;
		attempt->outcome = CL_OUT_OF_MEMORY;
	}
	if (attempt->end > killed) {
		attempt->end = killed;
		attempt->outcome = CL_OUT_OF_TIME;
	}
	attempt->due = attempt->end;
	set_end(sim, id, cl_is_suspended(job) ? CL_FOREVER : CL_MAX(attempt->end, ledger->now));
	cl_log_job(sim, "start", id, NULL);
}

void
cl_attempt_paused(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	struct cl_job_attempt *attempt = attempt_of(&sim->attempts, id);
	cl_time pause = job->extra->suspension->total - attempt->paused;

	attempt->paused += pause;
	attempt->working = cl_after(attempt->working, pause);
	attempt->due = cl_after(attempt->due, pause);
	if (cl_is_suspended(job)) {
		set_end(sim, id, CL_FOREVER);
		sim->evictions++;
		cl_log_job(sim, "suspend", id, cl_name(cl_last_eviction(job)->by));
	} else {
		set_end(sim, id, CL_MAX(attempt->due, sim->ledger->now));
		cl_log_job(sim, "resume", id, NULL);
	}
}

cl_time
cl_next_end(struct cl_simulation *sim)
{
	cl_heap *ends = &sim->attempts.ends;

	for (; ends->count; cl_heap_pop(ends)) {
		const struct cl_job_attempt *attempt = attempt_of(&sim->attempts, ends->at[0].id);

		if (attempt && attempt->end == ends->at[0].key)
			return attempt->end;
	}
	return CL_FOREVER;
}

const struct cl_eviction *
cl_last_eviction(const struct cl_job *job)
{
	size_t count = job->extra->evictions.count;

	return count ? &job->extra->evictions.at[count - 1] : NULL;
}

static void
correct_loss(struct cl_simulation *sim, cl_id id, cl_time lost)
{
	const struct cl_eviction *last = cl_last_eviction(cl_job_at(sim->ledger, id));
	struct cl_eviction *all;

	if (!last || last->lost == lost)
		return;
	struct cl_extra *extra = cl_edit_extra(sim->ledger, id);
	all = cl_arena_copy(&sim->model->arena, extra->evictions.at,
	                    extra->evictions.count * sizeof(*all));
	all[extra->evictions.count - 1].lost = lost;
	extra->evictions.at = all;
}

/* With no interval a job saves its work when it is told to go, which a failure never does. */
static void
save_work(struct cl_simulation *sim, cl_id id, const struct cl_job_attempt *attempt, bool failure)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	const struct cl_eviction *eviction = cl_last_eviction(job);
	cl_time stopped = eviction ? eviction->time : sim->ledger->now,
		interval = job->lifecycle->checkpoint;
	cl_time worked = stopped > attempt->working ? stopped - attempt->working : 0, kept = 0;

	if (job->lifecycle->interrupt == CL_CHECKPOINT)
		kept = interval > 0 ? worked - worked % interval : failure ? 0 : worked;
	if (kept && job->duration != CL_UNSET && cl_work_done(attempt->stretch, kept)) {
		*cl_map_put(&sim->attempts.saved, id) +=
			(uint64_t)cl_work_done(attempt->stretch, kept);
		sim->stalled = 0;
	}
	correct_loss(sim, id, worked - kept);
	sim->lost += worked - kept;
}

static bool
was_failure(const struct cl_model *model, const struct cl_eviction *eviction)
{
	cl_id event = cl_model_find(model, CL_KIND_EVENT, eviction->by);

	return event != CL_NONE ? model->events.at[event].action == CL_FAIL_NODES
	                        : eviction->by == cl_intern(causes[CL_OUT_OF_TIME]) ||
	                                  eviction->by == cl_intern(causes[CL_OUT_OF_MEMORY]);
}

static cl_time
work_saved_by(const struct cl_simulation *sim, const struct cl_job *job,
              const struct cl_eviction *eviction)
{
	const struct cl_lifecycle *lifecycle = job->lifecycle;
	cl_time working = cl_after(eviction->start, lifecycle->startup), kept;

	if (eviction->start != job->extra->evictions.at[0].start)
		working = cl_after(working, lifecycle->restart_cost);
	if (eviction->time <= working)
		return 0;
	kept = CL_MAX(0, eviction->time - working - CL_MAX(eviction->lost, 0));
	kept -= lifecycle->checkpoint > 0 ? kept % lifecycle->checkpoint : 0;
	return cl_work_done(cl_past_stretch(sim, job, eviction->placement), kept);
}

/* The pods of a Job that have no retries of their own share one count. */
static uint64_t
failure_key(const struct cl_job *job, cl_id id)
{
	const struct cl_lifecycle *lifecycle = job->lifecycle;

	if (lifecycle->retries || (!lifecycle->controller && !lifecycle->kube_owner))
		return id;
	return lifecycle->controller ? cl_pair(lifecycle->controller, 0)
	                             : cl_pair(lifecycle->kube_owner, job->owner->namespace);
}

void
cl_recall_attempts(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);

	CL_EACH (eviction, job->extra->evictions) {
		cl_time next_start =
			eviction == cl_last_eviction(job) ? job->start : eviction[1].start;

		if (was_failure(sim->model, eviction))
			++*cl_map_put(&sim->attempts.failures, failure_key(job, id));
		/* A run goes on after single tasks are evicted, and during its grace. */
		if (job->lifecycle->interrupt == CL_CHECKPOINT && eviction->start != CL_UNSET &&
		    eviction->start != next_start) {
			uint64_t *saved = cl_map_put(&sim->attempts.saved, id);

			*saved = (uint64_t)cl_after((cl_time)*saved,
			                            work_saved_by(sim, job, eviction));
		}
	}
}

/* A controller gives no more time to a job that has had all of it. */
static bool
may_retry(const struct cl_simulation *sim, cl_id id, bool is_out_of_time)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	const struct cl_controller *controller = controller_of(sim->model, job->lifecycle);
	const uint64_t *failures = cl_map_get(&sim->attempts.failures, failure_key(job, id));
	enum keeper keeper = is_out_of_time ? NO_KEEPER : keeper_of(sim->model, job->lifecycle);
	int64_t retries = job->lifecycle->retries;

	if (keeper == SERVICE_KEEPER)
		retries = INT64_MAX;
	else if (keeper == BATCH_KEEPER && !retries)
		retries = controller ? controller->retries : CL_BACKOFF_LIMIT;
	return job->lifecycle->interrupt != CL_CANCEL &&
	       (int64_t)(failures ? *failures : 0) < retries;
}

/* Turns a requeue into the job's end, so that the record shows its last attempt. */
static void
give_up(struct cl_simulation *sim, cl_id id, const struct cl_job_attempt *attempt)
{
	struct cl_job *job = cl_edit_job(sim->ledger, id);

	if (cl_is_waiting(job)) {
		job->start = attempt->start;
		cl_finish(sim->ledger, id, CL_FAILED, false);
		job->attempt--;
		job->placement = cl_last_eviction(job)->placement;
	}
	job->state = CL_FAILED;
}

void
cl_attempt_interrupted(struct cl_simulation *sim, cl_id id, bool failure)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	const struct cl_job_attempt *attempt = attempt_of(&sim->attempts, id);
	const char *cause = cl_last_eviction(job) ? cl_name(cl_last_eviction(job)->by) : NULL;

	save_work(sim, id, attempt, failure);
	sim->evictions++;
	sim->again = true;
	if (!failure && ++*cl_map_put(&sim->attempts.requeues, id) >= THRASHING)
		sim->thrashing = id;
	if (failure && !may_retry(sim, id, false)) {
		give_up(sim, id, attempt);
	} else if (failure) {
		++*cl_map_put(&sim->attempts.failures, failure_key(job, id));
		if (job->lifecycle->backoff)
			cl_edit_extra(sim->ledger, id)->not_before =
				CL_MIN(cl_after(sim->ledger->now, job->lifecycle->backoff),
			               CL_FOREVER - 1);
	}
	cl_wake_at(sim, job->extra->not_before);
	if (cl_is_finished(job)) {
		cl_attempt_finished(sim, id, cause);
		return;
	}
	close_attempt(sim, id);
	cl_submit_next_run(sim, id);
	cl_log_job(sim, "requeue", id, cause);
}

void
cl_attempt_finished(struct cl_simulation *sim, cl_id id, const char *why)
{
	if (attempt_of(&sim->attempts, id))
		close_attempt(sim, id);
	sim->stalled = 0;
	cl_log_job(sim, "end", id, why);
}

static void
end_attempt(struct cl_simulation *sim, cl_id id)
{
	enum cl_outcome outcome = attempt_of(&sim->attempts, id)->outcome;
	const char *why = causes[outcome];
	bool evicting = cl_job_at(sim->ledger, id)->state == CL_EVICTING;
	bool is_failure = why && outcome != CL_REQUEUED_AS_LOGGED;

	if (is_failure ? may_retry(sim, id, outcome == CL_OUT_OF_TIME) : why != NULL) {
		if (!evicting)
			cl_evict(sim->ledger, id, cl_intern(why), sim->ledger->now);
		cl_requeue(sim->ledger, id);
		cl_attempt_interrupted(sim, id, is_failure);
		return;
	}
	if (evicting && !why)
		correct_loss(sim, id, 0);
	cl_finish(sim->ledger, id, why ? CL_FAILED : CL_COMPLETED, !sim->config->lean);
	cl_attempt_finished(sim, id, why);
}

void
cl_end_due(struct cl_simulation *sim)
{
	while (cl_next_end(sim) <= sim->ledger->now)
		end_attempt(sim, cl_heap_pop(&sim->attempts.ends).id);
}
