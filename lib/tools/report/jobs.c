/* Tables with a row for each job: those that wait, this cycle's decisions, and idle requests. */
#include <math.h>
#include <string.h>

#include "ledger/tally.h"
#include "stream/detail.h"
#include "tools/report/sections.h"

enum { NODES_NAMED = 3, LONGEST_WHY = 72, LONGEST_SLURM_REASON = 40 };

static const struct cl_job *
job_at(const struct cl_report *report, cl_id id)
{
	return &report->view->model->jobs.at[id];
}

static int
compare_queued(const void *a, const void *b, void *report)
{
	return cl_queue_compare(((const struct cl_report *)report)->view->model, *(const cl_id *)a,
	                        *(const cl_id *)b);
}

static cl_id_vec
waiting_jobs(const struct cl_report *report)
{
	cl_id_vec waiting = { 0 };

	CL_EACH (id, report->jobs)
		if (!report->view->observed && cl_is_waiting(job_at(report, *id)))
			CL_PUSH(waiting, *id);
	if (waiting.count)
		cl_sort(waiting.at, waiting.count, sizeof(cl_id), compare_queued, (void *)report);
	return waiting;
}

/* "8 x 4 cpu, 1 gpu" for people, and each task's requests for programs. */
static void
put_needs(struct cl_table *table, const struct cl_job *job)
{
	struct cl_text text = { 0 };
	const char *gap = "";

	cl_put_count(table, "tasks", CL_FOR_PROGRAMS, job->tasks);
	if (job->tasks > 1)
		cl_text_printf(&text, "%d x ", job->tasks);
	CL_EACH (amount, job->size->requests) {
		cl_put_amount(table, "requests", CL_FOR_PROGRAMS, amount->resource, amount->value);
		if (!cl_is_said_by_subtype(job->size->requests, amount->resource))
			cl_text_list_amount(&text, amount->resource, amount->value);
		gap = amount->value ? ", " : gap;
	}
	if (job->size->device_profile)
		cl_text_printf(&text, "%sMIG %s", gap, cl_name(job->size->device_profile));
	if (job->size->device_memory) {
		cl_text_puts(&text, gap);
		cl_text_amount(&text, CL_MEMORY, job->size->device_memory);
		cl_text_puts(&text, " on a device");
	}
	cl_put_text(table, "needs", CL_FOR_PEOPLE, text.at);
	cl_text_free(&text);
}

static void
put_unmodelled(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	struct cl_text text = { 0 };

	CL_EACH (rule, job->traits->unmodelled)
		cl_text_printf(&text, "%s%s", text.count ? "; " : "", cl_name(*rule));
	CL_EACH (limit, report->view->model->limits)
		CL_EACH (rule, limit->unmodelled)
			if (cl_selects_running(limit->match, job))
				cl_text_printf(&text, "%s%s", text.count ? "; " : "",
				               cl_name(*rule));
	cl_put_text(table, "unmodelled", CL_FOR_PROGRAMS, text.at);
	if (text.count) {
		cl_put_text(table, "exact", CL_FOR_PEOPLE, "no");
		table->note = "A job that is not exact has unmodelled rules, which --wide shows.";
	}
	cl_text_free(&text);
}

static void
put_why(struct cl_table *table, const struct cl_job *job)
{
	const char *why = NULL;
	struct cl_text cut = { 0 };
	size_t size = LONGEST_WHY;

	CL_EACH (blocker, job->rare->blockers)
		if (!why && blocker->code == job->reason)
			why = blocker->message;
	cl_put_text(table, "message", CL_FOR_PROGRAMS, why);
	if (why && strlen(why) > LONGEST_WHY + 3 && strcspn(why, ";") <= LONGEST_WHY) {
		cl_text_printf(&cut, "%.*s; ...", (int)strcspn(why, ";"), why);
		why = cut.at;
	} else if (why && strlen(why) > LONGEST_WHY + 3) {
		while (size > LONGEST_WHY / 2 && why[size] != ' ')
			size--;
		while (size && ((unsigned char)why[size] & 0xc0) == 0x80)
			size--;
		cl_text_printf(&cut, "%.*s...", (int)size, why);
		why = cut.at;
	}
	cl_put_text(table, "why", CL_FOR_PEOPLE, why);
	cl_text_free(&cut);
}

/* What squeue would say, if the last stage ran --like slurm. A few Reasons are whole sentences. */
static void
put_slurm_reason(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	const struct cl_model *model = report->view->model;
	size_t count = model->summaries.count;
	const char *options = count ? model->summaries.at[count - 1].options : NULL;
	struct cl_text cut = { 0 };

	if (!options || !strstr(options, "\"slurm\""))
		return;

	struct cl_detail detail =
		cl_read_detail(report->request->stream, CL_KIND_JOB, (cl_id)(job - model->jobs.at),
	                       cl_name(model->summaries.at[count - 1].name), &table->arena);
	const char *reason = cl_name(cl_detail_at(detail, "slurm_reason").text);

	if (report->request->for_people && strlen(reason) > LONGEST_SLURM_REASON + 3)
		cl_text_printf(&cut, "%.*s...", LONGEST_SLURM_REASON, reason);
	cl_put_text(table, "slurm_reason", CL_FOR_ALL, cut.count ? cut.at : reason);
	cl_text_free(&cut);
}

static cl_time
planned_start(const struct cl_job *job)
{
	return job->rare->plan ? job->rare->plan->when.start : CL_UNSET;
}

static bool
are_alike(const struct cl_job *a, const struct cl_job *b)
{
	return a->size == b->size && a->terms == b->terms && a->tasks == b->tasks &&
	       a->owner->tenant == b->owner->tenant && a->state == b->state &&
	       a->reason == b->reason && a->traits == b->traits &&
	       planned_start(a) == planned_start(b);
}

/* How many jobs from this one on are alike, which people see as one row. */
static size_t
count_alike(const struct cl_report *report, struct cl_table *table, const cl_id_vec *jobs,
            size_t first)
{
	const char *outlook = cl_outlook_after_moves(report, table, jobs->at[first]);
	size_t end = first + 1;

	while (end < jobs->count && !report->request->all &&
	       are_alike(job_at(report, jobs->at[first]), job_at(report, jobs->at[end])) &&
	       cl_outlook_after_moves(report, table, jobs->at[end]) == outlook)
		end++;
	return end - first;
}

static void
put_waiting(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	const struct cl_view *view = report->view;
	cl_time start = planned_start(job);

	cl_put_text(table, "name", CL_FOR_ALL,
	            cl_name(cl_label_value(job->rare->slurm, cl_intern("name"))));
	cl_put_text(table, "tenant", CL_FOR_ALL, cl_name(job->owner->tenant));
	cl_put_text(table, "state", cl_shown_if(job->state != CL_QUEUED),
	            cl_state_names[job->state]);
	cl_put_count(table, "priority", CL_FOR_PROGRAMS, job->priority);
	put_needs(table, job);
	if (job->submit != CL_UNSET && job->submit <= view->now)
		cl_put_real(table, "waited", CL_FOR_ALL, CL_AS_SECONDS,
		            cl_seconds((struct cl_span){ job->submit, view->now }));
	cl_put_time(table, "expected_start", CL_FOR_ALL, CL_AS_INSTANT, start);
	if (start != CL_UNSET)
		cl_put_real(table, "starts_in", CL_FOR_ALL, CL_AS_SECONDS,
		            fmax(cl_seconds((struct cl_span){ view->now, start }), 0));
	cl_put_text(table, "reason", CL_FOR_ALL, cl_reason_names[job->reason]);
	put_slurm_reason(report, table, job);
	put_why(table, job);
	put_unmodelled(report, table, job);
}

/* Whether clfeas has tried every job, so that one with no reason fits. */
static bool
were_all_tried(const struct cl_model *model)
{
	CL_EACH (summary, model->summaries)
		if (strcmp(cl_name(summary->name), "clfeas") == 0 &&
		    summary == &model->summaries.at[model->summaries.count - 1])
			return !summary->options || !strstr(summary->options, "\"jobs\"");
	return false;
}

void
cl_fill_waiting(const struct cl_report *report, struct cl_table *table)
{
	cl_id_vec waiting = waiting_jobs(report);
	bool all_tried = were_all_tried(report->view->model), tried = all_tried;

	for (size_t i = 0, alike = 0; i < waiting.count; i++, alike--) {
		const struct cl_job *job = job_at(report, waiting.at[i]);
		bool folded = alike > 0;

		cl_row_add(table, CL_KEYS(cl_name(job->name)))->folded = folded;
		alike = folded ? alike : count_alike(report, table, &waiting, i);
		const char *outlook =
			job->reason != CL_NO_REASON ? NULL
			: all_tried                 ? "it fits now"
				    : cl_outlook_after_moves(report, table, waiting.at[i]);

		tried |= job->reason != CL_NO_REASON || outlook;
		if (folded && report->request->for_people)
			continue;
		if (!folded && alike > 1)
			cl_put_count(table, "alike",
			             report->request->for_people ? CL_FOR_ALL : CL_FOR_PEOPLE,
			             (int64_t)alike);
		cl_put_count(table, "position", CL_FOR_PROGRAMS, (int64_t)i + 1);
		put_waiting(report, table, job);
		cl_put_text(table, "why", CL_FOR_PEOPLE, outlook);
	}
	if (!tried && waiting.count)
		cl_table_note(table, "No stage has tried these jobs: clpack gives reasons, and "
		                     "clbackfill expected starts.");
	CL_VEC_FREE(waiting);
}

void
cl_fill_reasons(const struct cl_report *report, struct cl_table *table)
{
	cl_id_vec waiting = waiting_jobs(report);
	struct cl_grouping grouping = cl_grouping_by("reason");
	cl_groups groups = cl_group_jobs(report->view, &grouping, CL_IDS(waiting));

	table->dull =
		waiting.count <= CL_ROWS_SHOWN || (groups.count == 1 && !*groups.at->values[0]);
	CL_EACH (group, groups) {
		struct cl_metrics metrics;

		cl_metrics_open(&metrics, report->view, cl_members(group));
		cl_row_add(table, group->values);
		cl_put_count(table, "jobs", CL_FOR_ALL, metrics.jobs);
		cl_put_real(table, "oldest_wait", CL_FOR_ALL, CL_AS_SECONDS,
		            metrics.oldest_waiting);
		cl_metrics_close(&metrics);
	}
	cl_groups_free(&groups);
	CL_VEC_FREE(waiting);
}

static void
put_nodes(const struct cl_report *report, struct cl_table *table, const char *column,
          const struct cl_placement *placement)
{
	struct cl_text text = { 0 };
	size_t nodes = 0;

	for (size_t i = 0; placement && i < placement->count; i++) {
		cl_id node = placement->at[i].node;

		if (i && node == placement->at[i - 1].node)
			continue;
		if (nodes++ < NODES_NAMED || !report->request->for_people)
			cl_text_printf(&text, "%s%s", i ? "," : "",
			               cl_name(report->view->model->nodes.at[node].name));
	}
	if (nodes > NODES_NAMED && report->request->for_people)
		cl_text_printf(&text, " and %zu more", nodes - NODES_NAMED);
	cl_put_text(table, column, CL_FOR_ALL, text.at);
	cl_text_free(&text);
}

/* What this cycle does to the job, or NULL. */
static const char *
decision_on(const struct cl_job *job)
{
	if (job->state == CL_ASSIGNED || job->state == CL_EVICTING)
		return job->state == CL_ASSIGNED ? "start" : "evict";
	if (job->state != CL_RUNNING)
		return NULL;
	for (size_t i = 0; job->placement && i < job->placement->count; i++)
		if (job->placement->at[i].end != CL_UNSET)
			return "shrink";
	return job->rare->plan ? "move" : NULL;
}

static void
put_decision(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	size_t evictions = job->rare->evictions.count;
	bool evicted =
		strcmp(decision_on(job), "evict") == 0 || strcmp(decision_on(job), "shrink") == 0;

	cl_row_add(table, CL_KEYS(cl_name(job->name)))->weight = job->state != CL_ASSIGNED;
	cl_put_text(table, "decision", CL_FOR_ALL, decision_on(job));
	cl_put_text(table, "tenant", CL_FOR_ALL, cl_name(job->owner->tenant));
	put_needs(table, job);
	put_nodes(report, table, "nodes", job->placement);
	if (job->rare->plan && !evicted)
		put_nodes(report, table, "to", job->rare->plan->placement);
	if (strcmp(decision_on(job), "move") == 0)
		cl_put_move(report, table, (cl_id)(job - report->view->model->jobs.at));
	if (evicted && evictions) {
		const struct cl_eviction *last = &job->rare->evictions.at[evictions - 1];

		cl_put_text(table, "by", CL_FOR_ALL, cl_name(last->by));
		cl_put_time(table, "lost_work", CL_FOR_ALL, CL_AS_SECONDS, last->lost);
	}
	put_unmodelled(report, table, job);
}

void
cl_fill_decisions(const struct cl_report *report, struct cl_table *table)
{
	CL_EACH (id, report->jobs)
		if (decision_on(job_at(report, *id)))
			put_decision(report, table, job_at(report, *id));
}

/* The largest share of the cluster that the job holds and does not use. */
static double
idle_share(const struct cl_view *view, const struct cl_metrics *metrics)
{
	double share = 0;

	for (size_t i = 0; i < view->used.count; i++)
		share = fmax(share,
		             cl_ratio(metrics->use[i].idle, view->capacity[view->used.at[i]]));
	return share;
}

void
cl_fill_idle(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;

	CL_EACH (id, report->jobs) {
		const struct cl_job *job = job_at(report, *id);
		struct cl_metrics metrics;

		if (!cl_is_placed(job) || !job->traits->usage.count)
			continue;
		cl_metrics_open(&metrics, view, (cl_ids){ id, 1 });
		if (idle_share(view, &metrics) > 0)
			cl_row_add(table, CL_KEYS(cl_name(job->name)))->weight =
				idle_share(view, &metrics);
		for (size_t i = 0; i < view->used.count && idle_share(view, &metrics) > 0; i++) {
			const struct cl_resource_use *use = &metrics.use[i];

			if (!use->has_usage)
				continue;
			cl_put_amount(table, "requested", CL_FOR_ALL, view->used.at[i], use->held);
			cl_put_amount(table, "usage", CL_FOR_PROGRAMS, view->used.at[i],
			              use->usage);
			cl_put_amount(table, "idle", CL_FOR_ALL, view->used.at[i], use->idle);
		}
		cl_metrics_close(&metrics);
	}
}
