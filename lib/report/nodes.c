/* Tables of nodes, one by one or in groups. */
#include "report/sections.h"

static void
add_placed(const struct cl_view *view, struct cl_node_load *loads, cl_id id)
{
	const struct cl_job *job = &view->model->jobs.at[id];

	for (size_t s = 0; s < job->placement->count; s++) {
		struct cl_node_load *load = &loads[job->placement->at[s].node];

		if (!load->jobs.count || load->jobs.at[load->jobs.count - 1] != id)
			CL_PUSH(load->jobs, id);
		load->tasks += job->placement->at[s].tasks;
		load->cost += view->over_time ? 0 : cl_entry_price(view, job, job->placement, s);
		for (size_t i = 0; i < view->used.count; i++)
			load->allocated[i] +=
				cl_entry_use(view, job, job->placement, s, view->used.at[i]);
	}
}

static void
add_run(const struct cl_view *view, struct cl_node_load *loads, const struct cl_job *job,
        const struct cl_job_run *run)
{
	double hours = cl_hours(run->when);
	double unplaced = run->placement ? 0 : cl_job_price(view, job, NULL, false) * hours;

	/* What a log does not place is charged to the nodes by their prices. */
	for (size_t id = 0; unplaced > 0 && id < view->model->nodes.count; id++)
		loads[id].cost += unplaced * (double)CL_MAX(view->model->nodes.at[id].price, 0) /
		                  CL_UNIT / view->price;
	for (size_t s = 0; run->placement && s < run->placement->count; s++) {
		struct cl_node_load *load = &loads[run->placement->at[s].node];

		load->cost += cl_entry_price(view, job, run->placement, s) * hours;
		for (size_t i = 0; i < view->used.count; i++)
			load->hours[i] += (double)cl_entry_use(view, job, run->placement, s,
			                                       view->used.at[i]) /
			                  CL_UNIT * hours;
	}
}

struct cl_node_load *
cl_loads_open(const struct cl_view *view)
{
	const struct cl_model *model = view->model;
	struct cl_node_load *loads = cl_calloc(model->nodes.count + 1, sizeof(*loads));
	cl_job_runs runs = { 0 };

	for (size_t id = 0; id < model->nodes.count; id++) {
		loads[id].allocated = cl_calloc(view->used.count + 1, sizeof(cl_sum));
		loads[id].hours = cl_calloc(view->used.count + 1, sizeof(double));
	}
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		if (job->removed)
			continue;
		if (cl_is_placed(job) && job->placement)
			add_placed(view, loads, id);
		if (view->over_time)
			cl_job_runs_of(view, job, &runs);
		CL_EACH (run, runs)
			add_run(view, loads, job, run);
	}
	CL_VEC_FREE(runs);
	return loads;
}

void
cl_loads_close(const struct cl_view *view, struct cl_node_load *loads)
{
	for (size_t id = 0; id < view->model->nodes.count; id++) {
		CL_VEC_FREE(loads[id].jobs);
		CL_FREE_ALL(loads[id].allocated, loads[id].hours);
	}
	free(loads);
}

const char *
cl_node_state(const struct cl_view *view, const struct cl_node *node)
{
	if (node->down)
		return node->retired == CL_UNSET ? "down" : "retired";
	return node->unschedulable ? "cordoned" : node->ready > view->now ? "booting" : "ready";
}

/* One resource over some nodes. */
struct amounts {
	cl_sum capacity, allocated, most_free, limits, usage;
	bool has_limits, has_usage;
	double hours, capacity_hours;
};

static int64_t
tasks_on(const struct cl_job *job, cl_id node)
{
	int64_t tasks = 0;

	CL_EACH (entry, *job->placement)
		tasks += entry->node == node ? entry->tasks : 0;
	return tasks;
}

/* A node's own figure of usage goes before the sum of its jobs'. */
static void
add_limits_and_usage(const struct cl_report *report, struct amounts *amounts, cl_id node,
                     cl_id resource)
{
	const struct cl_model *model = report->view->model;
	cl_qty own = cl_amount_or(model->nodes.at[node].usage, resource, CL_UNSET);

	amounts->has_usage |= own != CL_UNSET;
	amounts->usage += CL_MAX(own, 0);
	CL_EACH (id, report->loads[node].jobs) {
		const struct cl_job *job = &model->jobs.at[*id];
		cl_qty limit = cl_amount_or(job->lifecycle->limits, resource, CL_UNSET);
		cl_qty usage = own == CL_UNSET
		                       ? cl_amount_or(job->lifecycle->usage, resource, CL_UNSET)
		                       : CL_UNSET;

		amounts->has_limits |= limit != CL_UNSET;
		amounts->has_usage |= usage != CL_UNSET;
		amounts->limits += limit == CL_UNSET ? 0 : (cl_sum)limit * tasks_on(job, node);
		amounts->usage += usage == CL_UNSET ? 0 : (cl_sum)usage * tasks_on(job, node);
	}
}

static struct amounts
amounts_on(const struct cl_report *report, cl_ids nodes, size_t position)
{
	const struct cl_view *view = report->view;
	struct amounts amounts = { 0 };

	CL_EACH (id, nodes) {
		const struct cl_node *node = &view->model->nodes.at[*id];
		cl_qty capacity = cl_amount_or(node->capacity, view->used.at[position], 0);
		cl_sum allocated = report->loads[*id].allocated[position];

		amounts.capacity += capacity;
		amounts.allocated += allocated;
		if (!node->down && !node->unschedulable)
			amounts.most_free = CL_MAX(amounts.most_free, capacity - allocated);
		amounts.hours += report->loads[*id].hours[position];
		amounts.capacity_hours += (double)capacity / CL_UNIT * cl_node_hours(view, node);
		add_limits_and_usage(report, &amounts, *id, view->used.at[position]);
	}
	return amounts;
}

/* "6/8 75%", in a column named for the resource alone. */
static void
put_gauge(struct cl_table *table, cl_id resource, const struct amounts *amounts)
{
	struct cl_field field = { "", CL_AS_GAUGE, CL_FOR_PEOPLE, cl_resource_name(resource), "" };
	struct cl_text text = { 0 };

	cl_text_rough_amount(&text, resource, amounts->allocated);
	cl_text_putc(&text, '/');
	cl_text_rough_amount(&text, resource, amounts->capacity);
	if (amounts->capacity)
		cl_text_printf(&text, " %3.0f%%",
		               100 * cl_ratio(amounts->allocated, amounts->capacity));
	cl_put(table, field)->text = cl_table_keep(table, text.at);
	cl_text_free(&text);
}

static void
put_amounts(const struct cl_report *report, struct cl_table *table, cl_ids nodes, size_t position)
{
	struct amounts amounts = amounts_on(report, nodes, position);
	cl_id resource = report->view->used.at[position];
	bool shown = position < report->view->shown;

	if (!amounts.capacity && !amounts.allocated)
		return;
	cl_put_amount(table, "capacity", CL_FOR_PROGRAMS, resource, amounts.capacity);
	if (report->view->over_time) {
		cl_put_by_resource(table, "utilisation", cl_shown_if(shown), CL_AS_SHARE, resource,
		                   cl_busy_share(amounts.hours, amounts.capacity_hours));
		return;
	}
	if (shown)
		put_gauge(table, resource, &amounts);
	cl_put_amount(table, "requested", CL_FOR_PROGRAMS, resource, amounts.allocated);
	cl_put_amount(table, "largest_free", CL_FOR_PROGRAMS, resource, amounts.most_free);
	if (amounts.has_usage)
		cl_put_amount(table, "usage", CL_FOR_PROGRAMS, resource, amounts.usage);
	if (amounts.has_limits) {
		cl_put_amount(table, "limits", CL_FOR_PROGRAMS, resource, amounts.limits);
		cl_put_by_resource(table, "overcommit",
		                   cl_shown_if(shown && amounts.limits > amounts.capacity),
		                   CL_AS_SHARE, resource,
		                   cl_ratio(amounts.limits, amounts.capacity));
	}
}

struct cl_node_costs
cl_node_costs(const struct cl_view *view, const struct cl_node_load *loads, cl_ids nodes)
{
	struct cl_node_costs costs = { 0 };

	CL_EACH (id, nodes) {
		const struct cl_node *node = &view->model->nodes.at[*id];
		double its = (double)CL_MAX(node->price, 0) / CL_UNIT *
		             (view->over_time ? cl_node_hours(view, node) : 1);

		costs.unpriced += node->price == CL_UNSET;
		costs.all += its;
		if (loads)
			costs.idle += fmax(its - loads[*id].cost, 0);
	}
	return costs;
}

static void
put_nodes(const struct cl_report *report, struct cl_table *table, cl_ids nodes)
{
	const struct cl_view *view = report->view;
	struct cl_node_costs costs = cl_node_costs(view, report->loads, nodes);
	int64_t tasks = 0;

	CL_EACH (id, nodes)
		tasks += report->loads[*id].tasks;
	cl_put_count(table, "tasks", cl_shown_if(!view->over_time), tasks);
	for (size_t i = 0; i < view->used.count; i++)
		put_amounts(report, table, nodes, i);
	if ((size_t)costs.unpriced == nodes.count)
		return;
	cl_put_real(table, view->over_time ? "cost" : "cost_per_hour", CL_FOR_ALL, CL_AS_NUMBER,
	            costs.all);
	cl_put_real(table, view->over_time ? "idle_cost" : "idle_per_hour", CL_FOR_ALL,
	            CL_AS_NUMBER, costs.idle);
}

void
cl_fill_nodes(const struct cl_report *report, struct cl_table *table)
{
	struct cl_text taints = { 0 };

	CL_EACH (id, report->view->nodes) {
		const struct cl_node *node = &report->view->model->nodes.at[*id];

		cl_row_add(table, CL_KEYS(cl_name(node->name)));
		cl_put_text(table, "state",
		            cl_shown_if(strcmp(cl_node_state(report->view, node), "ready") != 0),
		            cl_node_state(report->view, node));
		put_nodes(report, table, (cl_ids){ id, 1 });
		cl_text_clear(&taints);
		CL_EACH (taint, node->taints) {
			cl_text_puts(&taints, taints.count ? "," : "");
			cl_text_taint(&taints, taint);
		}
		cl_put_text(table, "taints", CL_FOR_PROGRAMS, taints.at);
	}
	cl_text_free(&taints);
}

static void
put_node_group(const struct cl_report *report, struct cl_table *table, cl_ids nodes)
{
	int64_t empty = 0, closed = 0;

	CL_EACH (id, nodes) {
		const struct cl_node *node = &report->view->model->nodes.at[*id];
		bool busy = false;

		CL_EACH (job, report->loads[*id].jobs)
			busy |= !report->view->model->jobs.at[*job].constraints->daemon;
		empty += !busy;
		closed += node->down || node->unschedulable;
	}
	table->rows.at[table->rows.count - 1].weight = (double)nodes.count;
	cl_put_count(table, "nodes", CL_FOR_ALL, (int64_t)nodes.count);
	cl_put_count(table, "empty", cl_shown_if(!report->view->over_time), empty);
	cl_put_count(table, "closed", cl_shown_if(closed), closed);
	put_nodes(report, table, nodes);
}

void
cl_fill_node_groups(const struct cl_report *report, struct cl_table *table,
                    struct cl_grouping grouping)
{
	cl_groups groups = cl_group_nodes(report->view, &grouping);

	CL_EACH (group, groups) {
		cl_row_add(table, group->values);
		put_node_group(report, table, CL_IDS(group->members));
	}
	cl_groups_free(&groups);
}

void
cl_text_node_type(struct cl_text *text, const struct cl_view *view, const struct cl_node *node)
{
	for (size_t i = 0; i < view->shown; i++)
		cl_text_list_amount(text, view->used.at[i],
		                    cl_amount_or(node->capacity, view->used.at[i], 0));
}

void
cl_fill_node_types(const struct cl_report *report, struct cl_table *table)
{
	struct cl_grouping by_type = { .by = { { .describe = cl_text_node_type } }, .count = 1 };

	cl_fill_node_groups(report, table, by_type);
	table->note = "--table nodes lists each node, and --by LABEL groups them.";
}

static double
hours_reserved(const struct cl_reservation *reservation, struct cl_span span)
{
	struct cl_span when =
		reservation->every ? cl_occurrence(reservation, span.start) : reservation->when;
	double hours = 0;

	for (; cl_overlap(when, span); when = cl_occurrence(reservation, when.end)) {
		hours += cl_hours((struct cl_span){ CL_MAX(when.start, span.start),
		                                    CL_MIN(when.end, span.end) });
		if (!reservation->every)
			break;
		span.start = when.end;
	}
	return hours;
}

/* Adds, by resource, the thousandths times hours that a run used inside a reservation. */
static void
add_overlap(const struct cl_view *view, const struct cl_job *job, const struct cl_job_run *run,
            const struct cl_reservation *reservation, const bool *inside, double *hours)
{
	struct cl_span both = { CL_MAX(view->span.start, run->when.start),
		                CL_MIN(view->span.end, run->when.end) };
	double length = both.start < both.end ? hours_reserved(reservation, both) : 0;

	for (size_t s = 0; length > 0 && run->placement && s < run->placement->count; s++)
		for (size_t i = 0; inside[run->placement->at[s].node] && i < view->used.count; i++)
			hours[i] += (double)cl_entry_use(view, job, run->placement, s,
			                                 view->used.at[i]) *
			            length;
}

/* The share of the reservation that jobs used, by the resource of which they used most. */
static double
reservation_use(const struct cl_report *report, const struct cl_reservation *reservation,
                const bool *inside, cl_ids nodes)
{
	const struct cl_view *view = report->view;
	struct cl_span next = cl_occurrence(reservation, view->now);
	double *hours = cl_calloc(view->used.count + 1, sizeof(*hours)), share = NAN;
	double length = view->over_time ? hours_reserved(reservation, view->span) : 0;
	bool active = next.start <= view->now && view->now < next.end;
	cl_job_runs runs = { 0 };

	for (size_t id = 0; view->over_time && id < view->model->jobs.count; id++) {
		cl_job_runs_of(view, &view->model->jobs.at[id], &runs);
		CL_EACH (run, runs)
			add_overlap(view, &view->model->jobs.at[id], run, reservation, inside,
			            hours);
	}
	for (size_t i = 0; i < view->used.count; i++) {
		struct amounts amounts = amounts_on(report, nodes, i);

		if (amounts.capacity && length > 0)
			share = fmax(share, hours[i] / length / (double)amounts.capacity);
		else if (!view->over_time && active)
			share = fmax(share, cl_ratio(amounts.allocated, amounts.capacity));
	}
	free(hours);
	CL_VEC_FREE(runs);
	return share;
}

static void
put_reservation(const struct cl_report *report, struct cl_table *table,
                const struct cl_reservation *reservation)
{
	const struct cl_model *model = report->view->model;
	bool *inside = cl_calloc(model->nodes.count + 1, sizeof(*inside));
	struct cl_text users = { 0 };
	cl_id_vec nodes = { 0 };

	CL_EACH (id, report->view->nodes) {
		struct cl_subject subject = cl_node_subject(&model->nodes.at[*id]);

		if ((inside[*id] = cl_selects(reservation->nodes, &subject)))
			CL_PUSH(nodes, *id);
	}
	cl_row_add(table, CL_KEYS(cl_name(reservation->name)));
	cl_put_count(table, "nodes", CL_FOR_ALL, (int64_t)nodes.count);
	cl_put_time(table, "start", CL_FOR_ALL, CL_AS_INSTANT, reservation->when.start);
	cl_put_time(table, "end", CL_FOR_ALL, CL_AS_INSTANT, reservation->when.end);
	if (reservation->users)
		cl_text_selector(&users, reservation->users);
	if (reservation->users && !reservation->parts.count)
		cl_put_real(table, "idle", CL_FOR_ALL, CL_AS_SHARE,
		            1 - reservation_use(report, reservation, inside, CL_IDS(nodes)));
	cl_put_text(table, "for", CL_FOR_ALL, reservation->users ? users.at : "maintenance");
	free(inside);
	cl_text_free(&users);
	CL_VEC_FREE(nodes);
}

void
cl_fill_reservations(const struct cl_report *report, struct cl_table *table)
{
	CL_EACH (reservation, report->view->model->reservations)
		put_reservation(report, table, reservation);
}
