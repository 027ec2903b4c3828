/* The clock. At each instant: ends, events, submits, a cycle; and again if anything ended. */
#include "base/clock.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "replay/simulation.h"
#include "rules/verify.h"

enum { MOST_STALLED = 1000, PROGRESS_INSTANTS = 1024 };

static int
prefix_time(const struct cl_simulation *sim, struct cl_error *err)
{
	struct cl_text now = { 0 };

	cl_text_time(&now, sim->ledger->now);
	cl_error_prefix(err, "at time %s", now.at);
	cl_text_free(&now);
	return -1;
}

static void
note_start(void *context, cl_id job)
{
	struct cl_simulation *sim = context;

	CL_PUSH(sim->started, job);
}

static void
note_requeue(void *context, cl_id job)
{
	cl_attempt_interrupted(context, job, false);
}

static void
note_pause(void *context, cl_id job)
{
	cl_attempt_paused(context, job);
}

static void
watch_boots(struct cl_simulation *sim)
{
	sim->epoch = sim->ledger->epoch;
	CL_EACH (node, sim->model->nodes) {
		cl_wake_at(sim, node->ready);
		sim->last_boot = CL_MAX(sim->last_boot, node->ready);
	}
}

static void
copy_queue(struct cl_simulation *sim)
{
	cl_ids queue = cl_queue(sim->ledger);

	sim->queued.count = 0;
	CL_APPEND(sim->queued, queue);
}

static void
note_admission(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);

	if (cl_is_finished(job)) {
		cl_attempt_finished(sim, id, NULL);
		sim->again = true;
	} else if (job->state == CL_ADMITTED && job->extra->admitted == CL_UNSET) {
		cl_edit_extra(sim->ledger, id)->admitted = sim->ledger->now;
		cl_log_job(sim, "admit", id, NULL);
	}
}

/* What the cycle did to the jobs that it did not start. */
static void
note_admissions(struct cl_simulation *sim)
{
	CL_EACH (first, sim->queued)
		for (cl_id job = *first; job != CL_NONE; job = cl_former_follower(sim->ledger, job))
			note_admission(sim, job);
}

/* An outside command may have put a job off. The cycle at that time will find the next such. */
static void
watch_delays(struct cl_simulation *sim)
{
	cl_time first = CL_FOREVER;

	CL_EACH (id, sim->queued) {
		cl_time time = cl_job_at(sim->ledger, *id)->extra->not_before;

		first = time > sim->ledger->now ? CL_MIN(first, time) : first;
	}
	cl_wake_at(sim, first);
}

static int
decide(struct cl_simulation *sim, bool explain, struct cl_error *err)
{
	const struct cl_cycle *cycle = sim->config->cycle;

	sim->again = false;
	sim->cycles++;
	if (explain)
		cl_unfold_queue(sim->ledger);
	else if (sim->folds)
		cl_fold_queue(sim->ledger, &sim->folding.folding);
	if (cycle->needs & CL_ADMITS)
		copy_queue(sim);
	if (cl_cycle_run(cycle, sim->placer, explain, err) < 0)
		return prefix_time(sim, err);
	if (cycle->needs & CL_ADMITS)
		note_admissions(sim);
	if (cycle->has_outside)
		watch_delays(sim);
	if (sim->ledger->epoch != sim->epoch)
		watch_boots(sim);
	return 0;
}

static int
commit(struct cl_simulation *sim, struct cl_error *err)
{
	int64_t evictions = sim->evictions;

	sim->started.count = 0;
	cl_commit(sim->ledger,
	          &(struct cl_commit){ cl_start_plan, note_start, note_requeue, sim, note_pause });
	if (sim->attempts.gang_cache.count)
		cl_map_clear(&sim->attempts.gang_cache);
	CL_EACH (job, sim->started)
		cl_attempt_begin(sim, *job);
	if (sim->draining.count)
		cl_continue_drains(sim);
	if (sim->evictions == evictions || ++sim->stalled <= MOST_STALLED)
		return 0;
	cl_error_set(err,
	             "the cycle does not settle: it evicted jobs %d times, and none made progress",
	             MOST_STALLED);
	return prefix_time(sim, err);
}

static bool
is_cycle_time(const struct cl_simulation *sim)
{
	cl_time period = sim->config->period;

	return !period || (sim->ledger->now - sim->start) % period == 0;
}

/* CL_FOREVER if nothing more will happen. */
static cl_time
next_instant(struct cl_simulation *sim)
{
	cl_id arrival = cl_next_arrival(&sim->arrivals);
	cl_time next = cl_next_end(sim), kept = cl_next_commit(sim->ledger);
	cl_time period = sim->config->period, now = sim->ledger->now;

	if (arrival != CL_NONE)
		next = CL_MIN(next, cl_job_at(sim->ledger, arrival)->submit);
	next = CL_MIN(next, kept);
	next = CL_MIN(next, cl_heap_next(&sim->arrivals.late));
	next = CL_MIN(next, cl_heap_next(&sim->events));
	next = CL_MIN(next, cl_heap_next(&sim->recurring));
	if (sim->wakeups.count && cl_queue_length(sim->ledger))
		next = CL_MIN(next, cl_heap_next(&sim->wakeups));
	if (sim->draining.count)
		next = CL_MIN(next, cl_heap_next(&sim->ready_times));
	sim->last_change = next == CL_FOREVER ? sim->last_change : next;
	if (sim->model->reservations.count && cl_queue_length(sim->ledger))
		next = CL_MIN(next, cl_next_recurrence(&sim->model->reservations, now,
		                                       CL_MAX(sim->last_change, sim->start)));
	if (period && (sim->again || (next != CL_FOREVER && cl_queue_length(sim->ledger))))
		next = CL_MIN(next, cl_after(now - (now - sim->start) % period, period));
	return next;
}

/* Two jobs can displace each other for as long as a third's grace lasts, which only time ends. */
static bool
waits_out_thrashing(struct cl_simulation *sim)
{
	if (sim->thrashing == CL_NONE || next_instant(sim) == CL_FOREVER)
		return false;
	cl_warn(sim->notes,
	        "the cycle starts and evicts job %s again and again; it is left until the next "
	        "event",
	        cl_job_name(sim->ledger, sim->thrashing));
	return true;
}

/* With a period there is one cycle at each tick, and what it leaves waits for the next. */
static int
run_instant(struct cl_simulation *sim, struct cl_error *err)
{
	cl_time now = sim->ledger->now;

	sim->thrashing = CL_NONE;
	if (sim->attempts.requeues.count)
		cl_map_clear(&sim->attempts.requeues);
	cl_end_due(sim);
	if (sim->events.count)
		cl_apply_events(sim);
	cl_submit_due(sim);
	if (sim->recurring.count && cl_recur_due(sim, err) < 0)
		return prefix_time(sim, err);
	while (cl_heap_next(&sim->wakeups) <= now)
		cl_heap_pop(&sim->wakeups);
	while (cl_heap_next(&sim->ready_times) <= now)
		cl_heap_pop(&sim->ready_times);
	sim->again = true;
	if (!is_cycle_time(sim))
		return 0;
	do {
		if (decide(sim, false, err) < 0 || commit(sim, err) < 0)
			return -1;
		if (sim->started.count && cl_next_end(sim) <= now) {
			cl_end_due(sim);
			sim->again = true;
		}
	} while (sim->again && !sim->config->period && !waits_out_thrashing(sim));
	return 0;
}

static void
show_progress(struct cl_simulation *sim)
{
	struct cl_replay_progress progress = { sim->ledger->now, sim->arrivals.next,
		                               sim->arrivals.count, cl_queue_length(sim->ledger) };

	sim->config->progress(sim->config->context, &progress);
}

/* Returns 1 if the clock reached --until, 0 if nothing was left to happen, or -1. */
static int
run_clock(struct cl_simulation *sim, struct cl_error *err)
{
	const struct cl_replay_config *config = sim->config;

	for (size_t instants = 0;; instants++) {
		cl_time next = next_instant(sim);

		if (next == CL_FOREVER)
			return 0;
		if (config->until != CL_UNSET && next > config->until)
			return 1;
		if (config->series)
			cl_series_write(sim, next);
		if (config->progress &&
		    (config->cycle->has_outside || instants % PROGRESS_INSTANTS == 0))
			show_progress(sim);
		cl_advance(sim->ledger, next);
		if (run_instant(sim, err) < 0)
			return -1;
	}
}

struct saved_reason {
	cl_id job;
	enum cl_reason reason;
	cl_blockers blockers;
};

/* One more cycle, with reasons, which have to be carried past its commit. */
static int
explain_waiting(struct cl_simulation *sim, struct cl_error *err)
{
	CL_VEC(struct saved_reason) saved = { 0 };

	if (decide(sim, true, err) < 0)
		return -1;
	cl_ids queue = cl_queue(sim->ledger);
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(sim->ledger, *id);

		CL_PUSH(saved, (struct saved_reason){ *id, job->reason, job->extra->blockers });
	}
	int status = commit(sim, err);
	CL_EACH (each, saved)
		if (cl_is_waiting(cl_job_at(sim->ledger, each->job)))
			cl_set_reason(sim->ledger, each->job, each->reason, each->blockers);
	CL_VEC_FREE(saved);
	return status;
}

/* For the jobs that no stage gave a reason. */
static void
explain_the_rest(struct cl_simulation *sim)
{
	cl_ledger *ledger = sim->ledger;

	cl_unfold_queue(ledger);
	copy_queue(sim);
	CL_EACH (job, sim->queued) {
		const struct cl_diagnosis *diagnosis;

		if (cl_job_at(ledger, *job)->reason || !cl_is_waiting(cl_job_at(ledger, *job)))
			continue;
		if ((diagnosis = cl_diagnose(sim->placer, *job))->reason)
			cl_set_reason(ledger, *job, diagnosis->reason, diagnosis->blockers);
		else
			cl_block(ledger, *job, CL_BLOCKED, "cycle",
			         "fits, but the cycle has not started it");
	}
	for (cl_id job; (job = cl_next_arrival(&sim->arrivals)) != CL_NONE; sim->arrivals.next++)
		sim->model->jobs.at[job].reason = CL_FUTURE;
	CL_EACH (deferred, sim->arrivals.late) {
		struct cl_job *job = &sim->model->jobs.at[deferred->id];

		if (cl_is_waiting(job))
			job->reason = job->submit > ledger->now ? CL_FUTURE
			              : job->extra->after.count ? CL_DEPENDENCY
			                                        : CL_GANG;
	}
}

/* The explaining cycle may start something that the last did not, and then time goes on. */
static int
simulate(struct cl_simulation *sim, struct cl_error *err)
{
	int stopped;

	if (run_instant(sim, err) < 0)
		return -1;
	do {
		if ((stopped = run_clock(sim, err)) < 0)
			return -1;
		if (!stopped && cl_queue_length(sim->ledger) && explain_waiting(sim, err) < 0)
			return -1;
	} while (!stopped && next_instant(sim) != CL_FOREVER);
	if (sim->config->series)
		cl_series_write(sim, (stopped ? sim->config->until : sim->ledger->now) + 1);
	if (stopped)
		cl_advance(sim->ledger, sim->config->until);
	explain_the_rest(sim);
	return 0;
}

static void
close_simulation(struct cl_simulation *sim)
{
	void *blocks[] = {
		sim->arrivals.order.at,  sim->arrivals.late.at,    sim->attempts.slots.at,
		sim->attempts.unused.at, sim->attempts.slot_of.at, sim->attempts.ends.at,
		sim->events.at,          sim->wakeups.at,          sim->recurring.at,
		sim->recurrences.at,     sim->draining.at,         sim->started.at,
		sim->queued.at,          sim->series_resources.at, sim->ready_times.at,
	};

	for (size_t i = 0; i < CL_COUNT(blocks); i++)
		free(blocks[i]);
	cl_map_free(&sim->attempts.saved);
	cl_map_free(&sim->attempts.failures);
	cl_map_free(&sim->attempts.requeues);
	cl_map_free(&sim->attempts.gang_cache);
	cl_text_free(&sim->line);
	cl_history_close(sim);
	cl_ledger_export(sim->ledger);
	cl_placer_close(sim->placer);
	cl_ledger_close(sim->ledger);
}

/* Finished jobs name them, and their hours were paid for. */
static void
keep_retired_nodes(struct cl_model *model)
{
	CL_EACH (node, model->nodes)
		if (node->removed && node->retired != CL_UNSET) {
			node->removed = false;
			node->down = true;
		}
}

int
cl_replay(struct cl_model *model, const struct cl_replay_config *config, struct cl_notes *notes,
          struct cl_error *err)
{
	cl_submit_first_runs(model);

	cl_time start = cl_replay_start(model);
	struct cl_simulation sim = {
		.config = config,
		.model = model,
		.notes = notes,
		.start = start,
		.last_boot = CL_UNSET,
		.keeps_history = model->tenants.count &&
		                 (!config->lean || config->cycle->needs & CL_READS_HISTORY),
	};
	int status;

	if (config->until != CL_UNSET && config->until < start)
		return cl_error_set(err, "--until is before the start of the trace");
	sim.ledger = cl_ledger_open(model, start);
	sim.placer = cl_placer_open(sim.ledger);
	sim.folds = cl_cycle_may_fold(config->cycle, sim.placer, &sim.folding);
	watch_boots(&sim);
	CL_EACH (reservation, sim.model->reservations) {
		cl_wake_at(&sim, reservation->when.start);
		cl_wake_at(&sim, reservation->when.end);
	}
	if (config->series)
		cl_series_open(&sim);
	cl_arrivals_open(&sim);
	cl_events_open(&sim);
	cl_recur_open(&sim);
	if ((status = simulate(&sim, err)) == 0) {
		sim.model->cluster.now = sim.ledger->now;
		cl_replay_totals(&sim);
	}
	close_simulation(&sim);
	keep_retired_nodes(model);
	return status;
}
