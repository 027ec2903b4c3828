/* What a replay writes besides its records: the event log, the time series and the totals. */
#include <string.h>

#include "base/json.h"
#include "base/quantity.h"
#include "ledger/queue.h"
#include "tools/replay/world.h"

static struct cl_text *
begin_entry(struct cl_world *world, const char *event)
{
	cl_text_clear(&world->line);
	cl_json_object(&world->line, NULL);
	cl_json_thousandths(&world->line, "time", world->ledger->now);
	cl_json_string(&world->line, "event", event);
	return &world->line;
}

static void
end_entry(struct cl_world *world)
{
	cl_text_puts(&world->line, "}\n");
	cl_sink_write(world->config->log, world->line.at, world->line.count);
}

void
cl_log_job(struct cl_world *world, const char *event, cl_id id, const char *why)
{
	const struct cl_job *job = cl_job_at(world->ledger, id);
	struct cl_text *line = begin_entry(world, event);

	cl_json_string(line, "job", cl_name(job->name));
	if (cl_is_finished(job))
		cl_json_string(line, "state", cl_state_names[job->state]);
	if (why)
		cl_json_string(line, "cause", why);
	if (strcmp(event, "start") == 0) {
		cl_export_job(world->ledger, id);
		cl_json_thousandths(line, "ready", CL_MAX(job->start, job->rare->ready));
		cl_json_array(line, "nodes");
		for (size_t i = 0; job->placement && i < job->placement->count; i++)
			if (!i || job->placement->at[i].node != job->placement->at[i - 1].node)
				cl_json_string(line, NULL,
				               cl_name(cl_node_at(world->ledger,
				                                  job->placement->at[i].node)
				                               ->name));
		cl_json_array_end(line);
	}
	end_entry(world);
}

void
cl_log_event(struct cl_world *world, const struct cl_event *event)
{
	static const char *const actions[] = { [CL_FAIL_NODES] = "fail",
		                               [CL_RESTORE_NODES] = "restore",
		                               [CL_DRAIN_NODES] = "drain",
		                               [CL_CANCEL_JOBS] = "cancel" };

	cl_json_string(begin_entry(world, actions[event->action]), "name", cl_name(event->name));
	end_entry(world);
}

/* The prefix keeps a spreadsheet from reading a name as a formula. */
static void
add_heading(struct cl_text *line, const char *prefix, const char *name)
{
	const char *quote = strpbrk(name, ",\"\r\n") ? "\"" : "";

	cl_text_printf(line, ",%s%s", quote, prefix);
	for (; *name; name++)
		cl_text_add(line, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
	cl_text_puts(line, quote);
}

static bool
is_offered(const struct cl_model *model, size_t resource)
{
	CL_EACH (node, model->nodes)
		if (cl_amount_or(node->capacity, resource, 0))
			return true;
	CL_EACH (offer, model->offers)
		if (cl_amount_or(offer->node.capacity, resource, 0))
			return true;
	return false;
}

void
cl_series_open(struct cl_world *world)
{
	for (cl_id resource = 0; resource < cl_resource_count(); resource++)
		if (resource != CL_PODS && is_offered(world->model, resource))
			CL_PUSH(world->series_resources, resource);
	CL_SORT(world->series_resources, cl_resource_name_compare);
	cl_text_clear(&world->line);
	cl_text_puts(&world->line, "time,waiting,running");
	CL_EACH (resource, world->series_resources) {
		add_heading(&world->line, "used_", cl_resource_name(*resource));
		add_heading(&world->line, "capacity_", cl_resource_name(*resource));
	}
	cl_text_putc(&world->line, '\n');
	cl_sink_write(world->config->series, world->line.at, world->line.count);
	world->next_row = world->start;
}

static bool
write_row(struct cl_world *world, cl_time time)
{
	struct cl_text *line = &world->line;

	cl_text_clear(line);
	cl_text_thousandths(line, time);
	cl_text_printf(line, ",%zu,%zu", cl_queue(world->ledger).count,
	               world->attempts.slots.count - world->attempts.unused.count);
	CL_EACH (resource, world->series_resources) {
		struct cl_column column = { 0 };

		if (*resource < world->ledger->columns.count)
			column = world->ledger->columns.at[*resource];
		cl_text_putc(line, ',');
		cl_text_thousandths(line, column.total - column.total_free);
		cl_text_putc(line, ',');
		cl_text_thousandths(line, column.total);
	}
	cl_text_putc(line, '\n');
	return cl_sink_write(world->config->series, line->at, line->count);
}

void
cl_series_write(struct cl_world *world, cl_time next)
{
	if (!world->config->every)
		write_row(world, world->ledger->now);
	while (world->config->every && world->next_row < next && write_row(world, world->next_row))
		world->next_row = cl_after(world->next_row, world->config->every);
}

/* Slowdowns are summed as integers, so that their order does not matter. */
#define SLOWDOWN_UNIT 1e9

void
cl_tally_job(struct cl_replay_totals *tally, const struct cl_job *job)
{
	cl_time wait, run;

	tally->jobs++;
	tally->unmodelled |= job->traits->unmodelled.count > 0;
	tally->states[job->state]++;
	if (cl_is_waiting(job))
		tally->reasons[job->reason]++;
	if (cl_is_finished(job))
		tally->last_end = CL_MAX(tally->last_end, job->end);
	if (job->state < CL_RUNNING || job->start == CL_UNSET || job->submit == CL_UNSET)
		return;
	wait = job->start - job->submit;
	tally->started++;
	tally->waits += wait;
	tally->longest_wait = CL_MAX(tally->longest_wait, wait);
	if (!cl_is_finished(job) || job->end == CL_UNSET)
		return;
	run = job->end - job->start;
	tally->ended++;
	tally->slowdowns += (int64_t)(SLOWDOWN_UNIT *
	                              CL_MIN(CL_MAX(1, ((double)wait + (double)run) /
	                                                       (double)CL_MAX(run, 10 * CL_SECOND)),
	                                     1e9));
}

static void
tell_waiting(const struct cl_world *world, const struct cl_replay_totals *tally, int64_t waiting)
{
	struct cl_text *totals = &world->notes->totals, words = { 0 };

	cl_json_object(totals, "reasons");
	for (int reason = CL_NO_REASON + 1; reason < CL_REASONS; reason++) {
		if (!tally->reasons[reason])
			continue;
		cl_json_integer(totals, cl_reason_names[reason], tally->reasons[reason]);
		cl_text_printf(&words, "%s%s %lld", words.count ? ", " : ": ",
		               cl_reason_names[reason], (long long)tally->reasons[reason]);
	}
	cl_json_object_end(totals);
	if (waiting) {
		cl_tell(world->notes, "%lld job%s left waiting%s", (long long)waiting,
		        cl_plural(waiting), cl_text_string(&words));
		cl_conclude(world->notes, CL_NO);
	}
	cl_text_free(&words);
}

void
cl_replay_totals(const struct cl_world *world)
{
	struct cl_text *totals = &world->notes->totals;
	struct cl_replay_totals tally = world->tally;
	int64_t waiting;

	CL_EACH (job, world->model->jobs)
		if (!job->removed && !cl_is_left_out(world, job))
			cl_tally_job(&tally, job);
	if (tally.unmodelled)
		cl_conclude(world->notes, CL_MAYBE);
	waiting = tally.states[CL_QUEUED] + tally.states[CL_ADMITTED];
	cl_json_integer(totals, "jobs", tally.jobs);
	for (int state = CL_COMPLETED; state < CL_STATES; state++)
		cl_json_integer(totals, cl_state_names[state], tally.states[state]);
	cl_json_integer(totals, "running", tally.states[CL_RUNNING] + tally.states[CL_EVICTING]);
	cl_json_integer(totals, "waiting", waiting);
	tell_waiting(world, &tally, waiting);
	if (tally.states[CL_REJECTED])
		cl_conclude(world->notes, CL_NO);
	if (tally.started) {
		cl_json_thousandths(totals, "mean_wait",
		                    (tally.waits + tally.started / 2) / tally.started);
		cl_json_thousandths(totals, "max_wait", tally.longest_wait);
	}
	if (tally.ended)
		cl_json_real(totals, "mean_bounded_slowdown",
		             (double)tally.slowdowns / SLOWDOWN_UNIT / (double)tally.ended);
	cl_json_thousandths(totals, "start", world->start);
	cl_json_thousandths(totals, "makespan", (cl_sum)tally.last_end - world->start);
	cl_json_integer(totals, "evictions", world->evictions);
	cl_json_thousandths(totals, "lost", world->lost);
	if (world->recurrences.count)
		cl_json_integer(totals, "skipped", world->skipped);
	cl_json_integer(totals, "cycles", world->cycles);
}
