/* A job's attempts: how each will end, and what a checkpoint or a retry carries to the next. */
#include "ledger/life.h"
#include "tools/replay/world.h"

static const char *const causes[] = {
	[CL_COMPLETES] = NULL, [CL_OUT_OF_TIME] = "time_limit", [CL_OUT_OF_MEMORY] = "memory_limit"
};

static struct cl_job_attempt *
attempt_of(const struct cl_attempts *attempts, cl_id job)
{
	return job < attempts->slot_of.count && attempts->slot_of.at[job]
	               ? &attempts->slots.at[attempts->slot_of.at[job] - 1]
	               : NULL;
}

static struct cl_job_attempt *
new_attempt(struct cl_world *world, cl_id job)
{
	struct cl_attempts *attempts = &world->attempts;

	CL_EXTEND(attempts->slot_of, world->model->jobs.count);
	if (!attempts->unused.count) {
		CL_EXTEND(attempts->slots, attempts->slots.count + 1);
		CL_PUSH(attempts->unused, (cl_id)attempts->slots.count);
	}
	attempts->slot_of.at[job] = attempts->unused.at[--attempts->unused.count];
	return attempt_of(attempts, job);
}

static void
close_attempt(struct cl_world *world, cl_id job)
{
	struct cl_attempts *attempts = &world->attempts;

	if (world->keeps_history)
		cl_charge_history(world, job, attempt_of(attempts, job));
	CL_PUSH(attempts->unused, attempts->slot_of.at[job]);
	attempts->slot_of.at[job] = 0;
}

static cl_time
work_left(const struct cl_world *world, cl_id id)
{
	const struct cl_job *job = cl_job_at(world->ledger, id);
	const uint64_t *saved = job->attempt ? cl_map_get(&world->attempts.saved, id) : NULL;

	if (job->duration == CL_UNSET)
		return CL_FOREVER;
	return saved ? CL_MAX(0, job->duration - (cl_time)*saved) : job->duration;
}

static bool
outgrows_memory(const struct cl_traits *traits)
{
	cl_qty limit = cl_amount_or(traits->limits, CL_MEMORY, 0);

	return limit > 0 && cl_amount_or(traits->usage, CL_MEMORY, 0) > limit;
}

void
cl_attempt_begin(struct cl_world *world, cl_id id)
{
	cl_ledger *ledger = world->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_job_attempt *attempt = new_attempt(world, id);
	cl_time ready = cl_ready_time(world, id), killed = cl_after(job->start, job->time_limit);

	if (ready > job->start && ready != CL_FOREVER)
		cl_job_rare(world->model, &world->model->jobs.at[id])->ready = ready;
	if (ready > ledger->now && ready != CL_FOREVER && world->model->budgets.count)
		cl_heap_push(&world->readying, (struct cl_heap_item){ .key = ready });
	attempt->start = job->start;
	attempt->working = job->attempt ? cl_after(ready, job->traits->restart_cost) : ready;
	attempt->stretch = cl_stretch_of(world, id);
	if (world->keeps_history)
		cl_measure_attempt(world, id, attempt);
	attempt->end =
		cl_after(attempt->working, cl_wall_time(attempt->stretch, work_left(world, id)));
	attempt->outcome = CL_COMPLETES;
	if (outgrows_memory(job->traits)) {
		attempt->end = ready;
		attempt->outcome = CL_OUT_OF_MEMORY;
	}
	if (attempt->end > killed) {
		attempt->end = killed;
		attempt->outcome = CL_OUT_OF_TIME;
	}
	attempt->end = CL_MAX(attempt->end, ledger->now);
	if (attempt->end != CL_FOREVER)
		cl_heap_push(&world->attempts.ends,
		             (struct cl_heap_item){ .key = attempt->end, .id = id });
	if (world->config->log)
		cl_log_job(world, "start", id, NULL);
}

cl_time
cl_next_end(struct cl_world *world)
{
	cl_heap *ends = &world->attempts.ends;

	for (; ends->count; cl_heap_pop(ends)) {
		const struct cl_job_attempt *attempt = attempt_of(&world->attempts, ends->at[0].id);

		if (attempt && attempt->end == ends->at[0].key)
			return attempt->end;
	}
	return CL_FOREVER;
}

static const struct cl_eviction *
last_eviction(const struct cl_job *job)
{
	size_t count = job->rare->evictions.count;

	return count ? &job->rare->evictions.at[count - 1] : NULL;
}

static void
correct_loss(struct cl_world *world, cl_id id, cl_time lost)
{
	const struct cl_eviction *last = last_eviction(cl_job_at(world->ledger, id));
	struct cl_eviction *all;
	struct cl_rare *rare;

	if (!last || last->lost == lost)
		return;
	rare = cl_edit_rare(world->ledger, id);
	all = cl_arena_copy(&world->model->arena, rare->evictions.at,
	                    rare->evictions.count * sizeof(*all));
	all[rare->evictions.count - 1].lost = lost;
	rare->evictions.at = all;
}

/* With no interval a job saves its work when it is told to go, which a failure never does. */
static void
save_work(struct cl_world *world, cl_id id, const struct cl_job_attempt *attempt, bool failure)
{
	const struct cl_job *job = cl_job_at(world->ledger, id);
	const struct cl_eviction *eviction = last_eviction(job);
	cl_time stopped = eviction ? eviction->time : world->ledger->now,
		interval = job->traits->checkpoint;
	cl_time worked = stopped > attempt->working ? stopped - attempt->working : 0, kept = 0;

	if (job->traits->interrupt == CL_CHECKPOINT)
		kept = interval > 0 ? worked - worked % interval : failure ? 0 : worked;
	if (kept && job->duration != CL_UNSET && cl_work_done(attempt->stretch, kept)) {
		*cl_map_put(&world->attempts.saved, id) +=
			(uint64_t)cl_work_done(attempt->stretch, kept);
		world->fruitless = 0;
	}
	correct_loss(world, id, worked - kept);
	world->lost += worked - kept;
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
work_saved_by(const struct cl_world *world, const struct cl_job *job,
              const struct cl_eviction *eviction)
{
	const struct cl_traits *traits = job->traits;
	cl_time working = cl_after(eviction->start, traits->startup), kept;

	if (eviction->start != job->rare->evictions.at[0].start)
		working = cl_after(working, traits->restart_cost);
	if (eviction->time <= working)
		return 0;
	kept = CL_MAX(0, eviction->time - working - CL_MAX(eviction->lost, 0));
	kept -= traits->checkpoint > 0 ? kept % traits->checkpoint : 0;
	return cl_work_done(cl_past_stretch(world, job, eviction->placement), kept);
}

void
cl_recall_attempts(struct cl_world *world, cl_id id)
{
	const struct cl_job *job = cl_job_at(world->ledger, id);

	CL_EACH (eviction, job->rare->evictions) {
		cl_time next_start =
			eviction == last_eviction(job) ? job->start : eviction[1].start;

		if (was_failure(world->model, eviction))
			++*cl_map_put(&world->attempts.failures, id);
		/* A run goes on after single tasks are evicted, and during its grace. */
		if (job->traits->interrupt == CL_CHECKPOINT && eviction->start != CL_UNSET &&
		    eviction->start != next_start) {
			uint64_t *saved = cl_map_put(&world->attempts.saved, id);

			*saved = (uint64_t)cl_after((cl_time)*saved,
			                            work_saved_by(world, job, eviction));
		}
	}
}

static bool
may_retry(const struct cl_world *world, cl_id id)
{
	const struct cl_traits *traits = cl_job_at(world->ledger, id)->traits;
	const uint64_t *failures = cl_map_get(&world->attempts.failures, id);

	return traits->interrupt != CL_CANCEL &&
	       (int64_t)(failures ? *failures : 0) < traits->retries;
}

/* Turns a requeue into the job's end, so that the record shows its last attempt. */
static void
give_up(struct cl_world *world, cl_id id, const struct cl_job_attempt *attempt)
{
	struct cl_job *job = cl_edit_job(world->ledger, id);

	if (cl_is_waiting(job)) {
		cl_finish(world->ledger, id, CL_FAILED, false);
		job->attempt--;
		job->start = attempt->start;
		job->placement = last_eviction(job)->placement;
	}
	job->state = CL_FAILED;
}

void
cl_attempt_cut(struct cl_world *world, cl_id id, bool failure)
{
	const struct cl_job *job = cl_job_at(world->ledger, id);
	const struct cl_job_attempt *attempt = attempt_of(&world->attempts, id);
	const char *cause = last_eviction(job) ? cl_name(last_eviction(job)->by) : NULL;

	save_work(world, id, attempt, failure);
	world->evictions++;
	world->again = true;
	if (failure && !may_retry(world, id)) {
		give_up(world, id, attempt);
	} else if (failure) {
		++*cl_map_put(&world->attempts.failures, id);
		if (job->traits->backoff)
			cl_edit_rare(world->ledger, id)->not_before = CL_MIN(
				cl_after(world->ledger->now, job->traits->backoff), CL_FOREVER - 1);
		cl_set_alarm(world, job->rare->not_before);
	}
	if (cl_is_finished(job)) {
		cl_attempt_over(world, id, cause);
		return;
	}
	close_attempt(world, id);
	if (world->config->log)
		cl_log_job(world, "requeue", id, cause);
}

void
cl_attempt_over(struct cl_world *world, cl_id id, const char *why)
{
	if (attempt_of(&world->attempts, id))
		close_attempt(world, id);
	world->fruitless = 0;
	if (world->config->log)
		cl_log_job(world, "end", id, why);
}

static void
end_attempt(struct cl_world *world, cl_id id)
{
	enum cl_outcome outcome = attempt_of(&world->attempts, id)->outcome;
	const char *why = causes[outcome];
	bool evicting = cl_job_at(world->ledger, id)->state == CL_EVICTING;

	if (why && may_retry(world, id)) {
		if (!evicting)
			cl_evict(world->ledger, id, cl_intern(why), world->ledger->now);
		cl_requeue(world->ledger, id);
		cl_attempt_cut(world, id, true);
		return;
	}
	if (evicting && !why)
		correct_loss(world, id, 0);
	cl_finish(world->ledger, id, why ? CL_FAILED : CL_COMPLETED, !world->config->lean);
	cl_attempt_over(world, id, why);
}

void
cl_end_due(struct cl_world *world)
{
	while (cl_next_end(world) <= world->ledger->now)
		end_attempt(world, cl_heap_pop(&world->attempts.ends).id);
}
