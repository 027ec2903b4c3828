/* Tables with a row for each job: those that wait, this cycle's decisions, and idle requests. */
#include "ledger/verdict.h"
#include "report/sections.h"

enum { NODES_NAMED = 3, LONGEST_WHY = 72, LONGEST_SCHEDULER_REASON = 40 };

static cl_id_vec
waiting_jobs(const struct cl_report *report)
{
	cl_id_vec waiting = { 0 };

	CL_EACH (id, report->jobs)
		if (!report->view->observed && cl_is_waiting(cl_view_job(report->view, *id)))
			CL_PUSH(waiting, *id);
	cl_sort_in_queue_order(report->view->model, &waiting);
	return waiting;
}

void
cl_text_needs(struct cl_text *text, const struct cl_job *job)
{
	const char *gap = "";

	if (job->tasks > 1)
		cl_text_printf(text, "%d x ", job->tasks);
	CL_EACH (amount, job->request->requests) {
		if (!cl_is_said_by_subtype(job->request->requests, amount->resource))
			cl_text_list_amount(text, amount->resource, amount->value);
		gap = amount->value ? ", " : gap;
	}
	cl_text_claims(text, gap, job->request->claims);
	if (job->request->device_profile)
		cl_text_printf(text, "%sMIG %s", gap, cl_name(job->request->device_profile));
	if (job->request->device_memory) {
		cl_text_puts(text, gap);
		cl_text_amount(text, CL_MEMORY, job->request->device_memory);
		cl_text_puts(text, " on a device");
	}
}

static void
put_needs(struct cl_table *table, const struct cl_job *job)
{
	struct cl_text text = { 0 };

	cl_put_count(table, "tasks", CL_FOR_PROGRAMS, job->tasks);
	CL_EACH (amount, job->request->requests)
		cl_put_amount(table, "requests", CL_FOR_PROGRAMS, amount->resource, amount->value);
	cl_text_needs(&text, job);
	cl_put_text(table, "needs", CL_FOR_PEOPLE, text.at);
	cl_text_free(&text);
}

static void
put_unmodelled(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	const struct cl_model *model = report->view->model;
	cl_unmodelled_vec all = { 0 };
	struct cl_text text = { 0 };

	cl_list_unmodelled(model, NULL, (cl_id)(job - model->jobs.at), (cl_ids){ 0 }, &all);
	CL_EACH (each, all)
		cl_text_printf(&text, "%s%s", text.count ? "; " : "", cl_name(each->rule));
	free(all.at);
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
	size_t size = LONGEST_WHY;

	CL_EACH (blocker, job->extra->blockers)
		if (!why && blocker->code == job->reason)
			why = blocker->message;
	cl_put_text(table, "message", CL_FOR_PROGRAMS, why);
	if (why && strlen(why) > LONGEST_WHY + 3 && strcspn(why, ";") <= LONGEST_WHY) {
		why = cl_name(cl_internf("%.*s; ...", (int)strcspn(why, ";"), why));
	} else if (why && strlen(why) > LONGEST_WHY + 3) {
		while (size > LONGEST_WHY / 2 && why[size] != ' ')
			size--;
		while (size && ((unsigned char)why[size] & 0xc0) == 0x80)
			size--;
		why = cl_name(cl_internf("%.*s...", (int)size, why));
	}
	cl_put_text(table, "why", CL_FOR_PEOPLE, why);
}

/* What an emulated scheduler said, such as squeue's Reason. A few are whole sentences. */
static void
put_scheduler_reason(const struct cl_report *report, struct cl_table *table,
                     const struct cl_job *job)
{
	CL_EACH (said, job->extra->scheduler_reason) {
		const char *words = cl_name(said->value);

		if (report->request->for_people && strlen(words) > LONGEST_SCHEDULER_REASON + 3)
			words = cl_name(cl_internf("%.*s...", LONGEST_SCHEDULER_REASON, words));
		cl_put_text(table, cl_name(cl_internf("%s_reason", cl_name(said->key))), CL_FOR_ALL,
		            words);
	}
}

static cl_time
planned_start(const struct cl_job *job)
{
	return job->extra->plan ? job->extra->plan->when.start : CL_UNSET;
}

/* An array's tasks are alike even if they are to start one after another. */
static uint64_t
kind_of_waiting(const struct cl_job *job, const char *forecast)
{
	bool in_family = cl_family_of(job);
	uint64_t parts[] = { job->request->id,
		             in_family ? 0 : job->constraints->id,
		             (uint64_t)job->tasks,
		             job->owner->tenant,
		             job->state,
		             job->reason,
		             (uintptr_t)job->lifecycle->unmodelled.at,
		             in_family ? 0 : (uint64_t)planned_start(job),
		             (uintptr_t)forecast };

	return cl_hash(parts, sizeof(parts));
}

/* A pod's name has its namespace already. */
static void
put_owner(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	bool is_slurms = report->view->terms.system == CL_SLURM;
	cl_sym account = is_slurms && report->request->for_people
	                         ? cl_label_value(job->owner->labels, cl_intern("account"))
	                         : 0;

	if (is_slurms) {
		cl_put_text(table, "partition", CL_FOR_ALL,
		            cl_name(cl_label_value(job->owner->labels, cl_intern("partition"))));
		cl_put_text(table, "user", CL_FOR_ALL, cl_name(job->owner->user));
	}
	cl_put_text(table, "tenant", cl_shown_if(job->owner->tenant != job->owner->namespace),
	            cl_name(account ? account : job->owner->tenant));
}

static void
put_waiting(const struct cl_report *report, struct cl_table *table, const struct cl_job *job)
{
	const struct cl_view *view = report->view;
	cl_time start = planned_start(job);

	cl_put_text(table, "name", CL_FOR_ALL,
	            cl_name(cl_label_value(job->extra->slurm, cl_intern("name"))));
	put_owner(report, table, job);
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
	put_scheduler_reason(report, table, job);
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

static const char *
forecast_of(const struct cl_report *report, struct cl_table *table, cl_id job, bool all_tried)
{
	if (cl_view_job(report->view, job)->reason != CL_NO_REASON)
		return NULL;
	return all_tried ? "it fits now" : cl_forecast_after_moves(report, table, job);
}

void
cl_fill_waiting(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	cl_id_vec waiting = waiting_jobs(report);
	bool all_tried = were_all_tried(view->model), tried = all_tried;
	uint64_t *kinds = cl_calloc(waiting.count + 1, sizeof(*kinds));

	for (size_t i = 0; i < waiting.count; i++) {
		const struct cl_job *job = cl_view_job(view, waiting.at[i]);
		const char *forecast = forecast_of(report, table, waiting.at[i], all_tried);

		tried |= job->reason != CL_NO_REASON || forecast;
		kinds[i] = kind_of_waiting(job, forecast);
	}
	cl_folds folds = cl_fold_jobs(view, CL_IDS(waiting), kinds, cl_wants_each(report->request));

	CL_EACH (fold, folds) {
		cl_id id = waiting.at[fold->first];

		cl_add_fold(table, cl_view_job(view, id), fold);
		cl_put_count(table, "position", CL_FOR_PROGRAMS, (int64_t)fold->first + 1);
		put_waiting(report, table, cl_view_job(view, id));
		cl_put_text(table, "why", CL_FOR_PEOPLE, forecast_of(report, table, id, all_tried));
	}
	if (!tried && waiting.count)
		cl_table_note(table, "No stage has tried these jobs: clpack gives reasons, and "
		                     "clbackfill expected starts.");
	CL_FREE_ALL(waiting.at, kinds, folds.at);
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

		cl_metrics_open(&metrics, report->view, CL_IDS(group->members));
		cl_row_add(table, group->values);
		cl_put_count(table, "jobs", CL_FOR_ALL, metrics.jobs);
		cl_put_real(table, "oldest_wait", CL_FOR_ALL, CL_AS_SECONDS,
		            metrics.oldest_waiting);
		cl_metrics_close(&metrics);
	}
	cl_groups_free(&groups);
	CL_VEC_FREE(waiting);
}

void
cl_text_nodes(struct cl_text *text, const struct cl_view *view,
              const struct cl_placement *placement, bool all)
{
	size_t nodes = 0;

	for (size_t i = 0; placement && i < placement->count; i++) {
		cl_id node = placement->at[i].node;

		if (i && node == placement->at[i - 1].node)
			continue;
		if (nodes++ < NODES_NAMED || all)
			cl_text_printf(text, "%s%s", i ? "," : "",
			               cl_name(view->model->nodes.at[node].name));
	}
	if (nodes > NODES_NAMED && !all)
		cl_text_printf(text, " and %zu more", nodes - NODES_NAMED);
}

static void
put_nodes(const struct cl_report *report, struct cl_table *table, const char *column,
          const struct cl_placement *placement, bool has_more)
{
	struct cl_text text = { 0 };

	cl_text_nodes(&text, report->view, placement, !report->request->for_people);
	cl_text_puts(&text, has_more && text.count ? ", ..." : "");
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
	return job->extra->plan ? "move" : NULL;
}

static void
put_decision(const struct cl_report *report, struct cl_table *table, const struct cl_job *job,
             const struct cl_fold *fold)
{
	size_t evictions = job->extra->evictions.count;
	bool evicted =
		strcmp(decision_on(job), "evict") == 0 || strcmp(decision_on(job), "shrink") == 0;

	cl_add_fold(table, job, fold)->weight = job->state != CL_ASSIGNED;
	cl_put_text(table, "decision", CL_FOR_ALL, decision_on(job));
	put_owner(report, table, job);
	put_needs(table, job);
	put_nodes(report, table, "nodes", job->placement, fold->count > 1);
	if (job->extra->plan && !evicted)
		put_nodes(report, table, "to", job->extra->plan->placement, false);
	if (strcmp(decision_on(job), "move") == 0)
		cl_put_move(report, table, (cl_id)(job - report->view->model->jobs.at));
	if (evicted && evictions) {
		const struct cl_eviction *last = &job->extra->evictions.at[evictions - 1];

		cl_put_text(table, "by", CL_FOR_ALL, cl_name(last->by));
		cl_put_time(table, "lost_work", CL_FOR_ALL, CL_AS_SECONDS, last->lost);
	}
	put_unmodelled(report, table, job);
}

void
cl_fill_decisions(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	CL_VEC(uint64_t) kinds = { 0 };
	cl_id_vec decided = { 0 };

	CL_EACH (id, report->jobs) {
		const struct cl_job *job = cl_view_job(view, *id);
		cl_sym family = job->state == CL_ASSIGNED ? cl_family_of(job) : 0;

		if (!decision_on(job))
			continue;
		CL_PUSH(decided, *id);
		CL_PUSH(kinds, cl_pair(family, family ? job->request->id : *id));
	}
	if (!decided.count)
		return;
	cl_folds folds =
		cl_fold_jobs(view, CL_IDS(decided), kinds.at, cl_wants_each(report->request));

	CL_EACH (fold, folds)
		put_decision(report, table, cl_view_job(view, decided.at[fold->first]), fold);
	CL_FREE_ALL(kinds.at, decided.at, folds.at);
}

/* The largest share of the cluster that the job requests and does not use. */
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

	if (view->over_time)
		table->unfit = "For a log, see --table waste --by name.";
	CL_EACH (id, report->jobs) {
		const struct cl_job *job = cl_view_job(report->view, *id);
		struct cl_metrics metrics;

		if (!cl_is_placed(job) || !job->lifecycle->usage.count)
			continue;
		cl_metrics_open(&metrics, view, (cl_ids){ id, 1 });
		if (idle_share(view, &metrics) > 0)
			cl_row_add(table, CL_KEYS(cl_name(job->name)))->weight =
				idle_share(view, &metrics);
		for (size_t i = 0; i < view->used.count && idle_share(view, &metrics) > 0; i++) {
			const struct cl_resource_use *use = &metrics.use[i];

			if (!use->has_usage)
				continue;
			cl_put_amount(table, "requested", CL_FOR_ALL, view->used.at[i],
			              use->allocated);
			cl_put_amount(table, "usage", CL_FOR_PROGRAMS, view->used.at[i],
			              use->usage);
			cl_put_amount(table, "idle", CL_FOR_ALL, view->used.at[i], use->idle);
		}
		cl_metrics_close(&metrics);
	}
}
