/* Tables of the whole cluster. */
#include "report/sections.h"

static void
put_states(struct cl_table *table, const struct cl_metrics *whole)
{
	cl_put_count(table, "jobs", CL_FOR_ALL, whole->jobs);
	for (enum cl_state state = 0; state < CL_STATES; state++)
		cl_put_count(table, cl_state_names[state], cl_shown_if(whole->in_state[state]),
		             whole->in_state[state]);
}

static void
put_caveats(struct cl_table *table, const struct cl_report *report)
{
	const struct cl_model *model = report->view->model;
	int64_t unmodelled = model->cluster.unmodelled.count > 0;

	CL_EACH (id, report->jobs)
		unmodelled += cl_job_unmodelled(&model->jobs.at[*id]).count > 0;
	CL_EACH (node, model->nodes)
		unmodelled += node->unmodelled.count > 0;
	CL_EACH (tenant, model->tenants)
		unmodelled += tenant->unmodelled.count > 0;
	CL_EACH (limit, model->limits)
		unmodelled += limit->unmodelled.count > 0;
	cl_put_count(table, "records_with_unmodelled_rules", cl_shown_if(unmodelled), unmodelled);
	if (model->cluster.inferred)
		cl_put_text(table, "machine", CL_FOR_ALL, "inferred from the jobs");
	if (report->view->observed)
		cl_put_text(table, "times", CL_FOR_ALL, "as observed");
}

void
cl_fill_cluster(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	const struct cl_metrics *whole = &report->whole;
	int64_t cordoned = 0, down = 0, earlier = (int64_t)report->jobs.count - whole->jobs;
	bool narrowed = view->window.start != CL_UNSET || view->window.end != CL_FOREVER;

	CL_EACH (node, view->model->nodes) {
		cordoned += cl_node_is_up(node) && node->unschedulable;
		down += !node->removed && node->down && node->retired == CL_UNSET;
	}
	cl_put_time(table, "now", cl_shown_if(!view->over_time && view->now), CL_AS_INSTANT,
	            view->now);
	if (view->over_time) {
		cl_put_time(table, "from", CL_FOR_ALL, CL_AS_INSTANT, view->span.start);
		cl_put_time(table, "until", cl_shown_if(narrowed), CL_AS_INSTANT, view->span.end);
		cl_put_real(table, "makespan", cl_shown_if(!narrowed), CL_AS_SECONDS,
		            cl_seconds(view->span));
	}
	cl_put_count(table, "nodes", CL_FOR_ALL, (int64_t)view->nodes.count);
	cl_put_count(table, "nodes_cordoned", cl_shown_if(cordoned), cordoned);
	cl_put_count(table, "nodes_down", cl_shown_if(down), down);
	put_states(table, whole);
	if (narrowed)
		cl_put_count(table, "jobs_from_before", cl_shown_if(earlier), earlier);
	cl_put_count(table, "evictions", cl_shown_if(whole->evictions), whole->evictions);
	cl_put_real(table, "lost_work", cl_shown_if(whole->lost > 0), CL_AS_SECONDS, whole->lost);
	cl_put_count(table, "deadlines", cl_shown_if(whole->deadlines), whole->deadlines);
	cl_put_count(table, "missed_deadlines", cl_shown_if(whole->deadlines),
	             whole->missed_deadlines);
	put_caveats(table, report);
}

/* An overfull node takes nothing from the others. */
cl_sum
cl_free_amount(const struct cl_report *report, size_t position)
{
	const struct cl_model *model = report->view->model;
	cl_sum sum = 0;

	for (size_t id = 0; id < model->nodes.count; id++) {
		const struct cl_node *node = &model->nodes.at[id];
		cl_sum left = cl_amount_or(node->capacity, report->view->used.at[position], 0) -
		              report->loads[id].allocated[position];

		if (cl_node_is_up(node) && !node->unschedulable)
			sum += CL_MAX(left, 0);
	}
	return sum;
}

static void
put_present_use(const struct cl_report *report, struct cl_table *table, size_t position)
{
	const struct cl_resource_use *use = &report->whole.use[position];
	cl_id resource = report->view->used.at[position];

	cl_put_amount(table, "requested", CL_FOR_ALL, resource, use->allocated);
	cl_put_amount(table, "free", CL_FOR_ALL, resource, cl_free_amount(report, position));
	cl_put_amount(table, "waiting", cl_shown_if(use->waiting), resource, use->waiting);
	if (use->has_limits) {
		cl_put_amount(table, "limits", CL_FOR_ALL, resource, use->limits);
		cl_put_real(table, "overcommit", CL_FOR_ALL, CL_AS_SHARE,
		            cl_ratio(use->limits, report->view->capacity[resource]));
	}
	if (use->has_usage) {
		cl_put_amount(table, "usage", CL_FOR_ALL, resource, use->usage);
		cl_put_amount(table, "idle", CL_FOR_ALL, resource, use->idle);
	}
}

void
cl_fill_resources(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;

	table->of_resources = true;
	for (size_t i = 0; i < view->used.count; i++) {
		const struct cl_resource_use *use = &report->whole.use[i];
		cl_id resource = view->used.at[i];

		cl_row_add(table, CL_KEYS(cl_resource_name(resource)));
		cl_put_amount(table, "capacity", CL_FOR_ALL, resource, view->capacity[resource]);
		cl_put_real(table, "utilisation", CL_FOR_ALL, CL_AS_SHARE,
		            cl_utilisation(view, &report->whole, i));
		if (!view->over_time) {
			put_present_use(report, table, i);
			continue;
		}
		cl_put_amount(table, "hours", CL_FOR_ALL, resource, cl_thousandths(use->hours));
		cl_put_amount(table, "lost_hours", cl_shown_if(use->lost_hours > 0), resource,
		              cl_thousandths(use->lost_hours));
	}
}

void
cl_fill_times(const struct cl_report *report, struct cl_table *table)
{
	static const char *const names[CL_MEASURES] = {
		"to_admission", "wait",       "to_readiness",     "eligible_wait",
		"run_time",     "turnaround", "bounded_slowdown",
	};
	const struct cl_distribution *wait = &report->whole.times[CL_WAIT];

	for (enum cl_measure measure = 0; measure < CL_MEASURES; measure++) {
		const struct cl_distribution *times = &report->whole.times[measure];
		const double values[] = { times->mean, times->p50, times->p90,
			                  times->p95,  times->p99, times->max };
		const char *const columns[] = { "mean", "p50", "p90", "p95", "p99", "max" };

		if (!times->count || (report->request->for_people && measure != CL_WAIT &&
		                      measure <= CL_ELIGIBLE_WAIT && times->count == wait->count &&
		                      times->mean == wait->mean))
			continue;
		cl_row_add(table, CL_KEYS(names[measure]));
		cl_put_count(table, "jobs", CL_FOR_ALL, (int64_t)times->count);
		for (size_t i = 0; i < CL_COUNT(values); i++)
			cl_put_real(table, columns[i], CL_FOR_ALL,
			            measure == CL_SLOWDOWN ? CL_AS_NUMBER : CL_AS_SECONDS,
			            values[i]);
	}
	if (CL_ANY(row, table->rows, cl_starts_with(row->keys[0], "to_")))
		table->note =
			"The wait is to assignment; other latencies are listed where they differ.";
}

void
cl_fill_cost(const struct cl_report *report, struct cl_table *table)
{
	struct cl_node_costs costs =
		cl_node_costs(report->view, report->loads, CL_IDS(report->view->nodes));
	bool past = report->view->over_time;

	if (!report->view->priced)
		return;
	const struct {
		const char *name;
		double cost;
	} parts[] = { { "nodes", costs.all },
		      { "jobs", past ? report->whole.cost : report->whole.cost_per_hour },
		      { "idle", costs.idle } };

	for (size_t i = 0; i < CL_COUNT(parts); i++)
		cl_put_real(table,
		            past ? parts[i].name
		                 : cl_name(cl_internf("%s_per_hour", parts[i].name)),
		            CL_FOR_ALL, CL_AS_NUMBER, parts[i].cost);
	for (size_t i = 0; i < CL_COUNT(parts); i++)
		cl_put_real(table, cl_name(cl_internf("%s_per_month", parts[i].name)), CL_FOR_ALL,
		            CL_AS_NUMBER, cl_per_month(report->view, parts[i].cost));
	if (report->waste.measured)
		cl_put_real(table, "idle_requests_per_month", CL_FOR_ALL, CL_AS_NUMBER,
		            cl_per_month(report->view, report->waste.cost));
	table->note = report->waste.measured ? "Idle is what no job requested. Idle requests are a "
	                                       "part of what the jobs cost."
	                                     : "Idle is what no job requested.";
	cl_put_count(table, "nodes_without_price", cl_shown_if(costs.unpriced), costs.unpriced);
}

static const char *
say_trust(struct cl_table *table, const struct cl_calibration *result)
{
	struct cl_text text = { 0 };

	if (result->error.mean == 0)
		return "This run reproduces every observed wait.";
	cl_text_puts(&text, "If this run used the site's own policy, then under another one trust "
	                    "only a change of over ");
	cl_text_rough_seconds(&text, result->doubt);
	cl_text_puts(&text, "\n  in the mean wait, and expect one job's wait to be out by about ");
	cl_text_rough_seconds(&text, result->error.mean);
	cl_text_puts(&text, ".");
	const char *kept = cl_table_keep(table, text.at);
	cl_text_free(&text);
	return kept;
}

void
cl_fill_calibration(const struct cl_report *report, struct cl_table *table)
{
	struct cl_calibration result = cl_calibrate(report->view);
	const struct {
		const char *name;
		double seconds;
	} times[] = {
		{ "mean_observed_wait", result.observed.mean },
		{ "mean_replayed_wait", result.replayed.mean },
		{ "bias", result.replayed.mean - result.observed.mean },
		{ "doubt", result.doubt },
		{ "p95_observed_wait", result.observed.p95 },
		{ "p95_replayed_wait", result.replayed.p95 },
		{ "mean_absolute_error", result.error.mean },
		{ "median_absolute_error", result.error.p50 },
		{ "p95_absolute_error", result.error.p95 },
	};

	if (!result.error.count)
		return;
	cl_put_count(table, "jobs", CL_FOR_ALL, (int64_t)result.error.count);
	cl_put_count(table, "never_started", cl_shown_if(result.never_started),
	             result.never_started);
	for (size_t i = 0; i < CL_COUNT(times); i++)
		cl_put_real(table, times[i].name, CL_FOR_ALL, CL_AS_SECONDS, times[i].seconds);
	cl_put_real(table, "close", CL_FOR_ALL, CL_AS_SHARE,
	            (double)result.close / (double)result.error.count);
	cl_put_real(table, "rank_correlation", CL_FOR_ALL, CL_AS_NUMBER, result.correlation);
	cl_put_text(table, "grade", CL_FOR_ALL, cl_calibration_grade(&result));
	table->note = say_trust(table, &result);
}
