/* The clock. At each instant: ends, events, submits, a cycle; and again if anything ended. */
#include "base/clock.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/queue.h"
#include "place/explain.h"
#include "rules/verify.h"
#include "tools/replay/world.h"

enum { MOST_FRUITLESS = 1000, PROGRESS_INSTANTS = 1024 };

static int
blame_instant(const struct cl_world *world, struct cl_error *err)
{
	struct cl_text now = { 0 };

	cl_text_time(&now, world->ledger->now);
	cl_error_prefix(err, "at time %s", now.at);
	cl_text_free(&now);
	return -1;
}

static void
note_start(void *context, cl_id job)
{
	struct cl_world *world = context;

	CL_PUSH(world->started, job);
}

static void
note_requeue(void *context, cl_id job)
{
	cl_attempt_cut(context, job, false);
}

static void
watch_boots(struct cl_world *world)
{
	world->epoch = world->ledger->epoch;
	CL_EACH (node, world->model->nodes) {
		cl_set_alarm(world, node->ready);
		world->last_boot = CL_MAX(world->last_boot, node->ready);
	}
}

static void
copy_queue(struct cl_world *world)
{
	cl_ids queue = cl_queue(world->ledger);

	world->queued.count = 0;
	CL_EACH (job, queue)
		CL_PUSH(world->queued, *job);
}

/* What the cycle did to the jobs that it did not start. */
static void
note_admissions(struct cl_world *world)
{
	CL_EACH (id, world->queued) {
		const struct cl_job *job = cl_job_at(world->ledger, *id);

		if (cl_is_finished(job)) {
			cl_attempt_over(world, *id, NULL);
			world->again = true;
		} else if (job->state == CL_ADMITTED && job->rare->admitted == CL_UNSET) {
			cl_edit_rare(world->ledger, *id)->admitted = world->ledger->now;
			if (world->config->log)
				cl_log_job(world, "admit", *id, NULL);
		}
	}
}

/* An outside command may have put a job off. The cycle at that time will find the next such. */
static void
watch_delays(struct cl_world *world)
{
	cl_time first = CL_FOREVER;

	CL_EACH (id, world->queued) {
		cl_time time = cl_job_at(world->ledger, *id)->rare->not_before;

		first = time > world->ledger->now ? CL_MIN(first, time) : first;
	}
	cl_set_alarm(world, first);
}

static int
decide(struct cl_world *world, bool explain, struct cl_error *err)
{
	const struct cl_cycle *cycle = world->config->cycle;

	world->again = false;
	world->cycles++;
	if (cycle->needs & CL_ADMITS)
		copy_queue(world);
	if (cl_cycle_run(cycle, world->placer, explain, err) < 0)
		return blame_instant(world, err);
	if (cycle->needs & CL_ADMITS)
		note_admissions(world);
	if (cycle->has_outside)
		watch_delays(world);
	if (world->ledger->epoch != world->epoch)
		watch_boots(world);
	return 0;
}

static int
commit(struct cl_world *world, struct cl_error *err)
{
	int64_t evictions = world->evictions;

	world->started.count = 0;
	cl_commit(world->ledger,
	          &(struct cl_commit){ cl_start_plan, note_start, note_requeue, world });
	if (world->attempts.gang_facts.count)
		cl_map_clear(&world->attempts.gang_facts);
	CL_EACH (job, world->started)
		cl_attempt_begin(world, *job);
	if (world->draining.count)
		cl_continue_drains(world);
	if (world->evictions == evictions || ++world->fruitless <= MOST_FRUITLESS)
		return 0;
	cl_error_set(err,
	             "the cycle does not settle: it evicted jobs %d times, and none made progress",
	             MOST_FRUITLESS);
	return blame_instant(world, err);
}

static bool
is_cycle_time(const struct cl_world *world)
{
	cl_time period = world->config->period;

	return !period || (world->ledger->now - world->start) % period == 0;
}

/* With a period there is one cycle at each tick, and what it leaves waits for the next. */
static int
run_instant(struct cl_world *world, struct cl_error *err)
{
	cl_time now = world->ledger->now;

	cl_end_due(world);
	if (world->events.count)
		cl_apply_events(world);
	cl_submit_due(world);
	if (world->recurring.count && cl_recur_due(world, err) < 0)
		return blame_instant(world, err);
	while (cl_heap_next(&world->alarms) <= now)
		cl_heap_pop(&world->alarms);
	while (cl_heap_next(&world->readying) <= now)
		cl_heap_pop(&world->readying);
	world->again = true;
	if (!is_cycle_time(world))
		return 0;
	do {
		if (decide(world, false, err) < 0 || commit(world, err) < 0)
			return -1;
		if (world->started.count && cl_next_end(world) <= now) {
			cl_end_due(world);
			world->again = true;
		}
	} while (world->again && !world->config->period);
	return 0;
}

/* CL_FOREVER if nothing more will happen. */
static cl_time
next_instant(struct cl_world *world)
{
	cl_id arrival = cl_next_arrival(&world->arrivals);
	cl_time next = cl_next_end(world), kept = cl_next_commit(world->ledger);
	cl_time period = world->config->period, now = world->ledger->now;

	if (arrival != CL_NONE)
		next = CL_MIN(next, cl_job_at(world->ledger, arrival)->submit);
	next = CL_MIN(next, kept);
	next = CL_MIN(next, cl_heap_next(&world->arrivals.late));
	next = CL_MIN(next, cl_heap_next(&world->events));
	next = CL_MIN(next, cl_heap_next(&world->recurring));
	if (world->alarms.count && cl_queue(world->ledger).count)
		next = CL_MIN(next, cl_heap_next(&world->alarms));
	if (world->draining.count)
		next = CL_MIN(next, cl_heap_next(&world->readying));
	if (period && (world->again || (next != CL_FOREVER && cl_queue(world->ledger).count)))
		next = CL_MIN(next, cl_after(now - (now - world->start) % period, period));
	return next;
}

static void
show_progress(struct cl_world *world)
{
	size_t forgotten = (size_t)world->tally.jobs;
	struct cl_replay_progress progress = { world->ledger->now, forgotten + world->arrivals.next,
		                               forgotten + world->arrivals.count +
		                                       cl_backlog_count(world->config->backlog),
		                               cl_queue(world->ledger).count };

	world->config->progress(world->config->context, &progress);
}

/* Returns 1 if the clock reached --until, 0 if nothing was left to happen, or -1. */
static int
run_clock(struct cl_world *world, struct cl_error *err)
{
	const struct cl_replay_config *config = world->config;

	for (size_t instants = 0;; instants++) {
		cl_time next = next_instant(world);

		if (next == CL_FOREVER)
			return 0;
		if (config->until != CL_UNSET && next > config->until)
			return 1;
		if (config->series)
			cl_series_write(world, next);
		if (config->progress &&
		    (config->cycle->has_outside || instants % PROGRESS_INSTANTS == 0))
			show_progress(world);
		cl_advance(world->ledger, next);
		if (run_instant(world, err) < 0)
			return -1;
	}
}

struct verdict {
	cl_id job;
	enum cl_reason reason;
	cl_blockers blockers;
};

/* One more cycle, with reasons, which have to be carried past its commit. */
static int
explain_waiting(struct cl_world *world, struct cl_error *err)
{
	CL_VEC(struct verdict) verdicts = { 0 };
	cl_ids queue;
	int status;

	if (decide(world, true, err) < 0)
		return -1;
	queue = cl_queue(world->ledger);
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(world->ledger, *id);

		CL_PUSH(verdicts, (struct verdict){ *id, job->reason, job->rare->blockers });
	}
	status = commit(world, err);
	CL_EACH (verdict, verdicts)
		if (cl_is_waiting(cl_job_at(world->ledger, verdict->job)))
			cl_set_reason(world->ledger, verdict->job, verdict->reason,
			              verdict->blockers);
	CL_VEC_FREE(verdicts);
	return status;
}

/* For the jobs that no stage gave a reason. */
static void
explain_the_rest(struct cl_world *world)
{
	cl_ledger *ledger = world->ledger;

	copy_queue(world);
	CL_EACH (job, world->queued) {
		const struct cl_diagnosis *diagnosis;

		if (cl_job_at(ledger, *job)->reason || !cl_is_waiting(cl_job_at(ledger, *job)))
			continue;
		if ((diagnosis = cl_diagnose(world->placer, *job))->reason)
			cl_set_reason(ledger, *job, diagnosis->reason, diagnosis->blockers);
		else
			cl_block(ledger, *job, CL_BLOCKED, "cycle",
			         "fits, but the cycle has not started it");
	}
	for (cl_id job; (job = cl_next_arrival(&world->arrivals)) != CL_NONE;
	     world->arrivals.next++)
		world->model->jobs.at[job].reason = CL_FUTURE;
	CL_EACH (withheld, world->arrivals.late) {
		struct cl_job *job = &world->model->jobs.at[withheld->id];

		if (cl_is_waiting(job))
			job->reason = job->submit > ledger->now ? CL_FUTURE
			              : job->rare->after.count  ? CL_DEPENDENCY
			                                        : CL_GANG;
	}
}

/* The explaining cycle could start something that the one before it did not, and then time goes on.
 */
static int
run_world(struct cl_world *world, struct cl_error *err)
{
	int stopped;

	if (run_instant(world, err) < 0)
		return -1;
	do {
		if ((stopped = run_clock(world, err)) < 0)
			return -1;
		if (!stopped && cl_queue(world->ledger).count && explain_waiting(world, err) < 0)
			return -1;
	} while (!stopped && next_instant(world) != CL_FOREVER);
	if (world->config->series)
		cl_series_write(world, (stopped ? world->config->until : world->ledger->now) + 1);
	if (stopped)
		cl_advance(world->ledger, world->config->until);
	explain_the_rest(world);
	return 0;
}

static void
close_world(struct cl_world *world)
{
	void *blocks[] = {
		world->arrivals.order.at,  world->arrivals.late.at,    world->attempts.slots.at,
		world->attempts.unused.at, world->attempts.slot_of.at, world->attempts.ends.at,
		world->events.at,          world->alarms.at,           world->recurring.at,
		world->recurrences.at,     world->draining.at,         world->started.at,
		world->queued.at,          world->series_resources.at, world->readying.at,
	};

	for (size_t i = 0; i < CL_COUNT(blocks); i++)
		free(blocks[i]);
	cl_map_free(&world->attempts.saved);
	cl_map_free(&world->attempts.failures);
	cl_map_free(&world->attempts.gang_facts);
	cl_text_free(&world->line);
	cl_history_close(world);
	cl_world_close_ledger(world);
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
	cl_time start = cl_replay_start(model);
	struct cl_world world = {
		.config = config,
		.model = model,
		.notes = notes,
		.start = start,
		.tally.last_end = start,
		.last_boot = CL_UNSET,
		.keeps_history = model->tenants.count &&
		                 (!config->lean || config->cycle->needs & CL_READS_HISTORY),
	};
	int status;

	if (config->until != CL_UNSET && config->until < start)
		return cl_error_set(err, "--until is before the start of the trace");
	cl_world_open_ledger(&world, start);
	watch_boots(&world);
	CL_EACH (reservation, world.model->reservations) {
		cl_set_alarm(&world, reservation->when.start);
		cl_set_alarm(&world, reservation->when.end);
	}
	if (config->series)
		cl_series_open(&world);
	cl_arrivals_open(&world);
	cl_events_open(&world);
	cl_recur_open(&world);
	if ((status = run_world(&world, err)) == 0) {
		world.model->cluster.now = world.ledger->now;
		cl_replay_totals(&world);
	}
	close_world(&world);
	keep_retired_nodes(model);
	return status;
}
