/* What a replay writes besides its records: the event log, the time series and the totals. */
#include "base/json.h"
#include "base/quantity.h"
#include "ledger/verdict.h"
#include "metrics/metrics.h"
#include "replay/simulation.h"

static struct cl_text *
begin_entry(struct cl_simulation *sim, const char *event)
{
	cl_text_clear(&sim->line);
	cl_json_object(&sim->line, NULL);
	cl_json_thousandths(&sim->line, "time", sim->ledger->now);
	cl_json_string(&sim->line, "event", event);
	return &sim->line;
}

static void
end_entry(struct cl_simulation *sim)
{
	cl_text_puts(&sim->line, "}\n");
	cl_sink_write(sim->config->log, sim->line.at, sim->line.count);
}

void
cl_log_job(struct cl_simulation *sim, const char *event, cl_id id, const char *why)
{
	if (!sim->config->log)
		return;
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	struct cl_text *line = begin_entry(sim, event);

	cl_json_string(line, "job", cl_name(job->name));
	if (cl_is_finished(job))
		cl_json_string(line, "state", cl_state_names[job->state]);
	if (why)
		cl_json_string(line, "cause", why);
	if (strcmp(event, "start") == 0) {
		cl_export_job(sim->ledger, id);
		cl_json_thousandths(line, "ready", CL_MAX(job->start, job->extra->ready));
		cl_json_array(line, "nodes");
		for (size_t i = 0; job->placement && i < job->placement->count; i++)
			if (!i || job->placement->at[i].node != job->placement->at[i - 1].node)
				cl_json_string(
					line, NULL,
					cl_name(cl_node_at(sim->ledger, job->placement->at[i].node)
				                        ->name));
		cl_json_array_end(line);
	}
	end_entry(sim);
}

void
cl_log_event(struct cl_simulation *sim, const struct cl_event *event)
{
	static const char *const actions[] = { "fail", "restore", "drain", "cancel", "cordon" };

	if (!sim->config->log)
		return;
	cl_json_string(begin_entry(sim, actions[event->action]), "name", cl_name(event->name));
	end_entry(sim);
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
	if (CL_ANY(node, model->nodes, cl_amount_or(node->capacity, resource, 0)))
		return true;
	return CL_ANY(offer, model->offers, cl_amount_or(offer->node.capacity, resource, 0));
}

void
cl_series_open(struct cl_simulation *sim)
{
	for (cl_id resource = 0; resource < cl_resource_count(); resource++)
		if (resource != CL_PODS && is_offered(sim->model, resource))
			CL_PUSH(sim->series_resources, resource);
	CL_SORT(sim->series_resources, cl_resource_name_compare);
	cl_text_clear(&sim->line);
	cl_text_puts(&sim->line, "time,waiting,running");
	CL_EACH (resource, sim->series_resources) {
		add_heading(&sim->line, "used_", cl_resource_name(*resource));
		add_heading(&sim->line, "capacity_", cl_resource_name(*resource));
	}
	cl_text_putc(&sim->line, '\n');
	cl_sink_write(sim->config->series, sim->line.at, sim->line.count);
	sim->next_row = sim->start;
}

static bool
write_row(struct cl_simulation *sim, cl_time time)
{
	struct cl_text *line = &sim->line;

	cl_text_clear(line);
	cl_text_thousandths(line, time);
	cl_text_printf(line, ",%zu,%zu", cl_queue_length(sim->ledger),
	               sim->attempts.slots.count - sim->attempts.unused.count);
	CL_EACH (resource, sim->series_resources) {
		struct cl_column column = { 0 };

		if (*resource < sim->ledger->columns.count)
			column = sim->ledger->columns.at[*resource];
		cl_text_putc(line, ',');
		cl_text_thousandths(line, column.total - column.total_free);
		cl_text_putc(line, ',');
		cl_text_thousandths(line, column.total);
	}
	cl_text_putc(line, '\n');
	return cl_sink_write(sim->config->series, line->at, line->count);
}

void
cl_series_write(struct cl_simulation *sim, cl_time next)
{
	if (!sim->config->every)
		write_row(sim, sim->ledger->now);
	while (sim->config->every && sim->next_row < next && write_row(sim, sim->next_row))
		sim->next_row = cl_after(sim->next_row, sim->config->every);
}

/* Slowdowns are summed as integers, so that their order does not matter. */
#define SLOWDOWN_UNIT 1e9

struct sums {
	int64_t jobs, states[CL_STATES], reasons[CL_REASONS];
	int64_t started, ended;
	cl_sum waits, slowdowns;
	cl_time longest_wait, last_end;
};

static void
add_job(struct sums *sums, const struct cl_job *job)
{
	struct cl_job_times times = cl_scheduled_times(job);
	cl_time wait = cl_wait(&times);
	double slowdown = cl_bounded_slowdown(&times);

	sums->jobs++;
	sums->states[job->state]++;
	if (cl_is_waiting(job))
		sums->reasons[job->reason]++;
	sums->last_end = CL_MAX(sums->last_end, times.end);
	if (wait != CL_UNSET) {
		sums->started++;
		sums->waits += wait;
		sums->longest_wait = CL_MAX(sums->longest_wait, wait);
	}
	if (!isnan(slowdown)) {
		sums->ended++;
		sums->slowdowns += (int64_t)(SLOWDOWN_UNIT * CL_MIN(slowdown, 1e9));
	}
}

static void
tell_waiting(const struct cl_simulation *sim, const struct sums *sums, int64_t waiting)
{
	struct cl_text *totals = &sim->notes->totals, words = { 0 };

	cl_json_object(totals, "reasons");
	for (int reason = CL_NO_REASON + 1; reason < CL_REASONS; reason++) {
		if (!sums->reasons[reason])
			continue;
		cl_json_integer(totals, cl_reason_names[reason], sums->reasons[reason]);
		cl_text_printf(&words, "%s%s %lld", words.count ? ", " : ": ",
		               cl_reason_names[reason], (long long)sums->reasons[reason]);
	}
	cl_json_object_end(totals);
	if (waiting) {
		cl_tell(sim->notes, "%lld job%s left waiting%s", (long long)waiting,
		        cl_plural(waiting), cl_text_string(&words));
		cl_conclude(sim->notes, CL_NO);
	}
	cl_text_free(&words);
}

static bool
rests_on_unmodelled(const struct cl_simulation *sim, const struct cl_job *job)
{
	cl_unmodelled_vec all = { 0 };

	if (job->lifecycle->unmodelled.count && !job->removed && !cl_is_left_out(sim, job))
		cl_list_unmodelled(sim->model, NULL, (cl_id)(job - sim->model->jobs.at),
		                   (cl_ids){ 0 }, &all);
	free(all.at);
	return all.count > 0;
}

void
cl_replay_totals(const struct cl_simulation *sim)
{
	struct cl_text *totals = &sim->notes->totals;
	struct sums sums = { .last_end = sim->start };

	CL_EACH (job, sim->model->jobs)
		if (!job->removed && !cl_is_left_out(sim, job))
			add_job(&sums, job);
	if (CL_ANY(job, sim->model->jobs, rests_on_unmodelled(sim, job)))
		cl_conclude(sim->notes, CL_MAYBE);
	int64_t waiting = sums.states[CL_QUEUED] + sums.states[CL_ADMITTED];
	cl_json_integer(totals, "jobs", sums.jobs);
	for (int state = CL_COMPLETED; state < CL_STATES; state++)
		cl_json_integer(totals, cl_state_names[state], sums.states[state]);
	cl_json_integer(totals, "running", sums.states[CL_RUNNING] + sums.states[CL_EVICTING]);
	cl_json_integer(totals, "waiting", waiting);
	tell_waiting(sim, &sums, waiting);
	if (sums.states[CL_REJECTED])
		cl_conclude(sim->notes, CL_NO);
	if (sums.started) {
		cl_json_thousandths(totals, "mean_wait",
		                    (sums.waits + sums.started / 2) / sums.started);
		cl_json_thousandths(totals, "max_wait", sums.longest_wait);
	}
	if (sums.ended)
		cl_json_real(totals, "mean_bounded_slowdown",
		             (double)sums.slowdowns / SLOWDOWN_UNIT / (double)sums.ended);
	cl_json_thousandths(totals, "start", sim->start);
	cl_json_thousandths(totals, "makespan", (cl_sum)sums.last_end - sim->start);
	cl_json_integer(totals, "evictions", sim->evictions);
	cl_json_thousandths(totals, "lost", sim->lost);
	if (sim->recurrences.count)
		cl_json_integer(totals, "skipped", sim->skipped);
	cl_json_integer(totals, "cycles", sim->cycles);
}
