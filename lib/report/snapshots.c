/* Two snapshots of a cluster, as before and after. Jobs and nodes are matched by name. */
#include "report/sections.h"

struct sides {
	struct cl_report side[2];
	struct cl_retiring retiring[2];
	const struct cl_report_request *request;
};

/* resource is that of an amount. */
struct figure {
	const char *name;
	enum cl_cell_unit unit;
	cl_id resource;
	bool always; /* people see it even if it stays the same */
};

static void
put_total(const struct sides *sides, struct cl_table *table, struct figure figure, double before,
          double after)
{
	const double values[] = { before, after, after - before };
	const char *const columns[] = { "before", "after", "change" };

	if ((isnan(before) && isnan(after)) ||
	    (before == after && !figure.always && !cl_wants_each(sides->request)))
		return;
	const char *name = figure.unit == CL_AS_AMOUNT
	                           ? cl_name(cl_internf("%s_%s", cl_resource_name(figure.resource),
	                                                figure.name))
	                           : figure.name;

	cl_row_add(table, CL_KEYS(name))->is_ours = true;
	for (size_t i = 0; i < CL_COUNT(values); i++) {
		struct cl_cell *cell =
			cl_put_real(table, columns[i], CL_FOR_ALL, CL_AS_NUMBER, values[i]);

		if (cell) {
			cell->unit = figure.unit;
			cell->resource = figure.resource;
			cell->is_change = i == 2;
		}
	}
}

static double
placed_in(const struct cl_metrics *metrics)
{
	return (double)(metrics->in_state[CL_ASSIGNED] + metrics->in_state[CL_RUNNING]);
}

static double
waiting_in(const struct cl_metrics *metrics)
{
	return (double)(metrics->in_state[CL_QUEUED] + metrics->in_state[CL_ADMITTED]);
}

enum { NODES, CLOSED, RETIRING, RUNNING, WAITING, EVICTING, COST, IDLE, COST_LEFT, TOTALS };

static void
measure(const struct cl_report *report, struct cl_retiring retiring, double *values)
{
	const struct cl_view *view = report->view;
	struct cl_node_costs costs = cl_node_costs(view, report->loads, CL_IDS(view->nodes));

	values[NODES] = (double)view->nodes.count;
	values[CLOSED] = CL_SUM(double, node, view->model->nodes,
	                        !node->removed && (node->down || node->unschedulable));
	values[RETIRING] = retiring.found ? retiring.nodes : 0;
	values[RUNNING] = placed_in(&report->whole);
	values[WAITING] = waiting_in(&report->whole);
	values[EVICTING] = (double)report->whole.in_state[CL_EVICTING];
	values[COST] =
		view->priced
			? cl_per_month(view, retiring.found ? retiring.saving + retiring.remaining
	                                                    : costs.all)
			: NAN;
	values[IDLE] = view->priced && report->waste.measured
	                       ? cl_per_month(view, report->waste.cost)
	                       : NAN;
	values[COST_LEFT] = retiring.found ? cl_per_month(view, retiring.remaining) : values[COST];
}

/* Its capacity, what is requested and what is free. */
static void
measure_resource(const struct cl_report *report, cl_id resource, double *values)
{
	const cl_id *found = CL_FIND(each, report->view->used, *each == resource);
	size_t position = found ? (size_t)(found - report->view->used.at) : 0;

	values[0] = (double)report->view->capacity[resource] / CL_UNIT;
	values[1] = found ? (double)report->whole.use[position].allocated / CL_UNIT : 0;
	values[2] = found ? (double)cl_free_amount(report, position) / CL_UNIT : values[0];
}

static void
put_resource(const struct sides *sides, struct cl_table *table, cl_id resource)
{
	static const char *const names[] = { "capacity", "requested", "free" };
	double values[2][CL_COUNT(names)];

	for (size_t s = 0; s < 2; s++)
		measure_resource(&sides->side[s], resource, values[s]);
	for (size_t i = 0; i < CL_COUNT(names); i++)
		put_total(sides, table, (struct figure){ names[i], CL_AS_AMOUNT, resource, false },
		          values[0][i], values[1][i]);
}

static void
fill_totals(const struct sides *sides, struct cl_table *table)
{
	static const struct figure figures[TOTALS] = {
		{ "nodes", CL_AS_COUNT, .always = true },
		{ .name = "nodes_cordoned_or_down", CL_AS_COUNT },
		{ .name = "nodes_to_retire", CL_AS_COUNT },
		{ "jobs_placed", CL_AS_COUNT, .always = true },
		{ "jobs_waiting", CL_AS_COUNT, .always = true },
		{ .name = "jobs_being_evicted", CL_AS_COUNT },
		{ "cost_per_month", CL_AS_NUMBER, .always = true },
		{ .name = "idle_requests_per_month", CL_AS_NUMBER },
		{ .name = "cost_per_month_once_retired", CL_AS_NUMBER },
	};
	const struct cl_view *before = sides->side[0].view, *after = sides->side[1].view;
	double values[2][TOTALS];

	table->whole = true;
	for (size_t s = 0; s < 2; s++)
		measure(&sides->side[s], sides->retiring[s], values[s]);
	for (size_t i = 0; i < TOTALS; i++)
		if (i != COST_LEFT || sides->retiring[0].found || sides->retiring[1].found)
			put_total(sides, table, figures[i], values[0][i], values[1][i]);
	CL_EACH (resource, before->used)
		put_resource(sides, table, *resource);
	CL_EACH (resource, after->used)
		if (!CL_ANY(each, before->used, *each == *resource))
			put_resource(sides, table, *resource);
}

/* Either group may be NULL. */
static void
put_owner(const struct sides *sides, struct cl_table *table, const struct cl_group *groups[2])
{
	static const char *const columns[][2] = { { "placed_before", "placed" },
		                                  { "waiting_before", "waiting" },
		                                  { "cost_per_month_before", "cost_per_month" } };
	double values[CL_COUNT(columns)][2], change = 0;

	for (size_t s = 0; s < 2; s++) {
		const struct cl_view *view = sides->side[s].view;
		struct cl_metrics metrics;

		cl_metrics_open(&metrics, view,
		                groups[s] ? CL_IDS(groups[s]->members) : (cl_ids){ 0 });
		values[0][s] = placed_in(&metrics);
		values[1][s] = waiting_in(&metrics);
		values[2][s] = view->priced ? cl_per_month(view, metrics.cost_per_hour) : NAN;
		cl_metrics_close(&metrics);
	}
	for (size_t i = 0; i < CL_COUNT(columns); i++)
		change += fmax(fabs(values[i][1] - values[i][0]), 0);
	if (change < 0.005 && !cl_wants_each(sides->request))
		return;
	cl_row_add(table, groups[!groups[0]]->values)->weight = change;
	for (size_t i = 0; i < 2 * CL_COUNT(columns); i++)
		cl_put_real(table, columns[i / 2][i % 2], CL_FOR_ALL, CL_AS_NUMBER,
		            values[i / 2][i % 2]);
}

static void
fill_owners(const struct sides *sides, struct cl_table *table, const struct cl_grouping *grouping)
{
	cl_groups before = cl_group_jobs(sides->side[0].view, grouping, sides->side[0].jobs);
	cl_groups after = cl_group_jobs(sides->side[1].view, grouping, sides->side[1].jobs);

	for (size_t b = 0, a = 0; b < before.count || a < after.count;) {
		int order = b == before.count  ? 1
		            : a == after.count ? -1
		                               : cl_group_compare(&before.at[b], &after.at[a]);

		put_owner(sides, table,
		          (const struct cl_group *[]){ order <= 0 ? &before.at[b++] : NULL,
		                                       order >= 0 ? &after.at[a++] : NULL });
	}
	table->dull = !CL_ANY(row, table->rows, *row->keys[0]);
	cl_groups_free(&before);
	cl_groups_free(&after);
}

/* NULL if that side has no such job, or it has finished. */
static const struct cl_job *
live_job(const struct cl_view *view, cl_sym name)
{
	cl_id id = cl_model_find(view->model, CL_KIND_JOB, name);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_view_job(view, id);

	return job && !job->removed && !cl_is_finished(job) ? job : NULL;
}

static cl_sym
nodes_of(const struct cl_view *view, const struct cl_job *job)
{
	struct cl_text text = { 0 };
	const struct cl_plan *move = job->state == CL_RUNNING ? job->extra->plan : NULL;

	cl_text_nodes(&text, view, move ? move->placement : job->placement, true);
	cl_sym nodes = cl_intern(cl_text_string(&text));

	cl_text_free(&text);
	return nodes;
}

static bool
holds(const struct cl_job *job)
{
	return job && (job->state == CL_ASSIGNED || job->state == CL_RUNNING);
}

/* From the worst news to the least. */
enum change { STOPS, ARRIVES_TO_WAIT, MOVES, STARTS, ARRIVES, LEAVES, RESIZED, NEW_REASON, SAME };

static const char *const change_names[] = { "stops",       "new, waits", "moves",   "starts",
	                                    "new, starts", "gone",       "resized", "still waits" };

static enum change
change_of(const struct sides *sides, const struct cl_job *before, const struct cl_job *after)
{
	if (!before || !after)
		return before ? LEAVES : !after ? SAME : holds(after) ? ARRIVES : ARRIVES_TO_WAIT;
	if (holds(before) != holds(after))
		return holds(after) ? STARTS : STOPS;
	if (holds(after) &&
	    nodes_of(sides->side[0].view, before) != nodes_of(sides->side[1].view, after))
		return MOVES;
	if (before->request != after->request || before->tasks != after->tasks)
		return RESIZED;
	return before->reason && after->reason && before->reason != after->reason ? NEW_REASON
	                                                                          : SAME;
}

static void
put_job_state(const struct cl_view *view, struct cl_table *table, const char *column,
              const struct cl_job *job, enum change change, bool has_more)
{
	struct cl_text text = { 0 };

	if (!job)
		return;
	if (change == RESIZED) {
		cl_text_needs(&text, job);
		cl_text_puts(&text, text.count ? "" : "nothing");
	} else if (holds(job)) {
		cl_text_puts(&text, "on ");
		cl_text_nodes(&text, view,
		              job->state == CL_RUNNING && job->extra->plan
		                      ? job->extra->plan->placement
		                      : job->placement,
		              false);
	} else {
		cl_text_printf(&text, "%s%s%s", job->state == CL_EVICTING ? "evicting" : "waiting",
		               job->reason ? ": " : "", cl_reason_names[job->reason]);
	}
	cl_text_puts(&text, has_more && change != RESIZED && holds(job) ? ", ..." : "");
	cl_put_text(table, column, CL_FOR_ALL, text.at);
	cl_text_free(&text);
}

/* The jobs with that change, which are taken from the side that has them. */
static void
put_jobs(const struct sides *sides, struct cl_table *table, enum change change)
{
	const struct cl_view *before = sides->side[0].view, *after = sides->side[1].view;
	const struct cl_view *view = change == LEAVES ? before : after;
	CL_VEC(uint64_t) kinds = { 0 };
	cl_id_vec jobs = { 0 };

	CL_EACH (id, view->jobs) {
		const struct cl_job *job = cl_view_job(view, *id);
		cl_sym family = cl_family_of(job);

		if (change_of(sides, live_job(before, job->name), live_job(after, job->name)) !=
		    change)
			continue;
		CL_PUSH(jobs, *id);
		CL_PUSH(kinds, cl_pair(family, !family             ? *id
		                               : change == RESIZED ? job->request->id
		                                                   : job->reason));
	}
	if (!jobs.count)
		return;
	cl_folds folds = cl_fold_jobs(view, CL_IDS(jobs), kinds.at, cl_wants_each(sides->request));

	CL_EACH (fold, folds) {
		const struct cl_job *job = cl_view_job(view, jobs.at[fold->first]);

		cl_add_fold(table, job, fold)->weight = -(double)change;
		cl_put_text(table, "change", CL_FOR_ALL, change_names[change]);
		put_job_state(before, table, "before", live_job(before, job->name), change,
		              fold->count > 1);
		put_job_state(after, table, "after", live_job(after, job->name), change,
		              fold->count > 1);
	}
	CL_FREE_ALL(kinds.at, jobs.at, folds.at);
}

/* 0 if that side has no such node. */
static cl_sym
node_in_words(const struct cl_view *view, cl_sym name)
{
	struct cl_text text = { 0 };

	if (!cl_model_has_node(view->model, name))
		return 0;
	const struct cl_node *node =
		&view->model->nodes.at[cl_model_find(view->model, CL_KIND_NODE, name)];

	cl_text_printf(&text, "%s: ", cl_node_state(view, node));
	cl_text_node_type(&text, view, node);
	CL_EACH (taint, node->taints)
		if (!cl_starts_with(cl_name(taint->key), "node.kubernetes.io/")) {
			cl_text_puts(&text, ", ");
			cl_text_taint(&text, taint);
		}
	cl_sym words = cl_intern(text.at);

	cl_text_free(&text);
	return words;
}

static void
fill_nodes(const struct sides *sides, struct cl_table *table)
{
	for (size_t s = 0; s < 2; s++)
		CL_EACH (id, sides->side[s].view->nodes) {
			cl_sym name = sides->side[s].view->model->nodes.at[*id].name;
			cl_sym before = node_in_words(sides->side[0].view, name),
			       after = node_in_words(sides->side[1].view, name);

			if (before == after || (s && before))
				continue;
			const char *was = cl_name(before), *is = cl_name(after);

			if (before && after && !strcmp(strchr(was, ':'), strchr(is, ':'))) {
				before = cl_intern_bytes(was, strcspn(was, ":"));
				after = cl_intern_bytes(is, strcspn(is, ":"));
			}
			cl_row_add(table, CL_KEYS(cl_name(name)));
			cl_put_text(table, "change", CL_FOR_ALL,
			            !before  ? "added"
			            : !after ? "removed"
			                     : "changed");
			cl_put_text(table, "before", CL_FOR_ALL, cl_name(before));
			cl_put_text(table, "after", CL_FOR_ALL, cl_name(after));
		}
}

static bool
is_wanted(const struct cl_report_request *request, const char *name)
{
	return request->tables ? cl_lists(request->tables, name)
	                       : !request->by || !strcmp(name, "owners");
}

int
cl_compare_snapshots(const struct cl_compared runs[2], const struct cl_report_request *request,
                     cl_tables *tables, struct cl_error *err)
{
	struct cl_grouping grouping = cl_grouping_by_owner(&runs[1].view);
	struct sides sides = { .request = request };

	if (request->by && cl_grouping_parse(&runs[1].view, request->by, &grouping, err) < 0)
		return -1;
	for (size_t s = 0; s < 2; s++) {
		cl_report_open(&sides.side[s], &runs[s].view, request);
		sides.retiring[s] = cl_retiring_of(&runs[s].view, runs[s].stream);
	}
	if (is_wanted(request, "totals"))
		fill_totals(&sides,
		            cl_table_add(tables, "totals", "Before and after", CL_KEYS("figure")));
	if (is_wanted(request, "owners"))
		fill_owners(&sides,
		            cl_table_add(tables, "owners", "Who gains and loses", grouping.names),
		            &grouping);
	if (is_wanted(request, "jobs")) {
		struct cl_table *table =
			cl_table_add(tables, "jobs", "Jobs that change", CL_KEYS("job"));

		for (enum change change = 0; change < SAME; change++)
			put_jobs(&sides, table, change);
	}
	if (is_wanted(request, "nodes"))
		fill_nodes(&sides,
		           cl_table_add(tables, "nodes", "Nodes that change", CL_KEYS("node")));
	CL_EACH (table, *tables)
		if (request->for_people && !request->tables && !request->by &&
		    strcmp((*table)->name, "jobs") != 0 &&
		    ((*table)->dull || !(*table)->cells.count)) {
			cl_table_free(*table);
			*table = NULL;
		}
	CL_KEEP_IF(table, *tables, *table);
	for (size_t s = 0; s < 2; s++)
		cl_report_close(&sides.side[s]);
	return 0;
}
