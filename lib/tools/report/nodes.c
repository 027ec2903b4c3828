/* Tables of nodes, one by one or in groups. */
#include <math.h>

#include "tools/report/sections.h"

static void
add_placed(const struct cl_view *view, struct cl_node_load *loads, cl_id id)
{
	const struct cl_job *job = &view->model->jobs.at[id];

	for (size_t s = 0; s < job->placement->count; s++) {
		struct cl_node_load *load = &loads[job->placement->at[s].node];

		if (!load->jobs.count || load->jobs.at[load->jobs.count - 1] != id)
			CL_PUSH(load->jobs, id);
		load->tasks += job->placement->at[s].tasks;
		load->cost_per_hour += cl_spot_price(view, job, job->placement, s);
		for (size_t i = 0; i < view->used.count; i++)
			load->held[i] +=
				cl_spot_use(view, job, job->placement, s, view->used.at[i]);
	}
}

static void
add_stint(const struct cl_view *view, struct cl_node_load *loads, const struct cl_job *job,
          const struct cl_stint *stint)
{
	double hours = cl_hours(stint->when);

	for (size_t s = 0; stint->placement && s < stint->placement->count; s++) {
		struct cl_node_load *load = &loads[stint->placement->at[s].node];

		load->cost += cl_spot_price(view, job, stint->placement, s) * hours;
		for (size_t i = 0; i < view->used.count; i++)
			load->hours[i] += (double)cl_spot_use(view, job, stint->placement, s,
			                                      view->used.at[i]) /
			                  CL_UNIT * hours;
	}
}

struct cl_node_load *
cl_loads_open(const struct cl_view *view)
{
	const struct cl_model *model = view->model;
	struct cl_node_load *loads = cl_alloc(model->nodes.count + 1, sizeof(*loads));
	cl_stints stints = { 0 };

	for (size_t id = 0; id < model->nodes.count; id++) {
		loads[id].held = cl_alloc(view->used.count + 1, sizeof(cl_sum));
		loads[id].hours = cl_alloc(view->used.count + 1, sizeof(double));
	}
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		if (job->removed)
			continue;
		if (cl_is_placed(job) && job->placement)
			add_placed(view, loads, id);
		cl_stints_of(view, job, &stints);
		CL_EACH (stint, stints)
			add_stint(view, loads, job, stint);
	}
	CL_VEC_FREE(stints);
	return loads;
}

void
cl_loads_close(const struct cl_view *view, struct cl_node_load *loads)
{
	for (size_t id = 0; id < view->model->nodes.count; id++) {
		CL_VEC_FREE(loads[id].jobs);
		free(loads[id].held);
		free(loads[id].hours);
	}
	free(loads);
}

/* "ready", "cordoned", "down", "retired" or "booting". */
static const char *
node_state(const struct cl_view *view, const struct cl_node *node)
{
	if (node->down)
		return node->retired == CL_UNSET ? "down" : "retired";
	return node->unschedulable ? "cordoned" : node->ready > view->now ? "booting" : "ready";
}

/* One resource over some nodes. */
struct stock {
	cl_sum capacity, held, most_free, limits, usage;
	bool has_limits, has_usage;
	double hours, capacity_hours;
};

static int64_t
tasks_on(const struct cl_job *job, cl_id node)
{
	int64_t tasks = 0;

	CL_EACH (spot, *job->placement)
		tasks += spot->node == node ? spot->tasks : 0;
	return tasks;
}

/* A node's own figure of usage goes before the sum of its jobs'. */
static void
add_limits_and_usage(const struct cl_report *report, struct stock *stock, cl_id node,
                     cl_id resource)
{
	const struct cl_model *model = report->view->model;
	cl_qty own = cl_amount_or(model->nodes.at[node].usage, resource, CL_UNSET);

	stock->has_usage |= own != CL_UNSET;
	stock->usage += CL_MAX(own, 0);
	CL_EACH (id, report->loads[node].jobs) {
		const struct cl_job *job = &model->jobs.at[*id];
		cl_qty limit = cl_amount_or(job->traits->limits, resource, CL_UNSET);
		cl_qty usage = own == CL_UNSET
		                       ? cl_amount_or(job->traits->usage, resource, CL_UNSET)
		                       : CL_UNSET;

		stock->has_limits |= limit != CL_UNSET;
		stock->has_usage |= usage != CL_UNSET;
		stock->limits += limit == CL_UNSET ? 0 : (cl_sum)limit * tasks_on(job, node);
		stock->usage += usage == CL_UNSET ? 0 : (cl_sum)usage * tasks_on(job, node);
	}
}

static struct stock
take_stock(const struct cl_report *report, cl_ids nodes, size_t position)
{
	const struct cl_view *view = report->view;
	struct stock stock = { 0 };

	CL_EACH (id, nodes) {
		const struct cl_node *node = &view->model->nodes.at[*id];
		cl_qty capacity = cl_amount_or(node->capacity, view->used.at[position], 0);
		cl_sum held = report->loads[*id].held[position];

		stock.capacity += capacity;
		stock.held += held;
		if (!node->down && !node->unschedulable)
			stock.most_free = CL_MAX(stock.most_free, capacity - held);
		stock.hours += report->loads[*id].hours[position];
		stock.capacity_hours += (double)capacity / CL_UNIT * cl_node_hours(view, node);
		add_limits_and_usage(report, &stock, *id, view->used.at[position]);
	}
	return stock;
}

/* "6/8 75%", in a column named for the resource alone. */
static void
put_gauge(struct cl_table *table, cl_id resource, const struct stock *stock)
{
	struct cl_field field = { "", CL_AS_GAUGE, CL_FOR_PEOPLE, cl_resource_name(resource), "" };
	struct cl_text text = { 0 };

	cl_text_rough_amount(&text, resource, stock->held);
	cl_text_putc(&text, '/');
	cl_text_rough_amount(&text, resource, stock->capacity);
	if (stock->capacity)
		cl_text_printf(&text, " %3.0f%%", 100 * cl_ratio(stock->held, stock->capacity));
	cl_put(table, field)->text = cl_table_keep(table, text.at);
	cl_text_free(&text);
}

static void
put_stock(const struct cl_report *report, struct cl_table *table, cl_ids nodes, size_t position)
{
	struct stock stock = take_stock(report, nodes, position);
	cl_id resource = report->view->used.at[position];
	bool shown = position < report->view->shown;

	if (!stock.capacity && !stock.held)
		return;
	cl_put_amount(table, "capacity", CL_FOR_PROGRAMS, resource, stock.capacity);
	if (report->view->over_time) {
		cl_put_by_resource(table, "utilisation", cl_shown_if(shown), CL_AS_SHARE, resource,
		                   stock.capacity_hours > 0 ? stock.hours / stock.capacity_hours
		                                            : NAN);
		return;
	}
	if (shown)
		put_gauge(table, resource, &stock);
	cl_put_amount(table, "requested", CL_FOR_PROGRAMS, resource, stock.held);
	cl_put_amount(table, "largest_free", CL_FOR_PROGRAMS, resource, stock.most_free);
	if (stock.has_usage)
		cl_put_amount(table, "usage", CL_FOR_PROGRAMS, resource, stock.usage);
	if (stock.has_limits) {
		cl_put_amount(table, "limits", CL_FOR_PROGRAMS, resource, stock.limits);
		cl_put_by_resource(table, "overcommit",
		                   cl_shown_if(shown && stock.limits > stock.capacity), CL_AS_SHARE,
		                   resource, cl_ratio(stock.limits, stock.capacity));
	}
}

static void
put_nodes(const struct cl_report *report, struct cl_table *table, cl_ids nodes)
{
	const struct cl_view *view = report->view;
	double price = 0, idle = 0;
	int64_t tasks = 0;
	bool priced = false;

	CL_EACH (id, nodes) {
		const struct cl_node *node = &view->model->nodes.at[*id];
		const struct cl_node_load *load = &report->loads[*id];
		double its = (double)CL_MAX(node->price, 0) / CL_UNIT *
		             (view->over_time ? cl_node_hours(view, node) : 1);

		tasks += load->tasks;
		priced |= node->price != CL_UNSET;
		price += its;
		idle += fmax(its - (view->over_time ? load->cost : load->cost_per_hour), 0);
	}
	cl_put_count(table, "tasks", cl_shown_if(!view->over_time), tasks);
	for (size_t i = 0; i < view->used.count; i++)
		put_stock(report, table, nodes, i);
	if (!priced)
		return;
	cl_put_real(table, view->over_time ? "cost" : "cost_per_hour", CL_FOR_ALL, CL_AS_NUMBER,
	            price);
	cl_put_real(table, view->over_time ? "idle_cost" : "idle_per_hour", CL_FOR_ALL,
	            CL_AS_NUMBER, idle);
}

void
cl_fill_nodes(const struct cl_report *report, struct cl_table *table)
{
	struct cl_text taints = { 0 };

	for (cl_id id = 0; id < report->view->model->nodes.count; id++) {
		const struct cl_node *node = &report->view->model->nodes.at[id];

		if (node->removed)
			continue;
		cl_row_add(table, CL_KEYS(cl_name(node->name)));
		cl_put_text(table, "state", CL_FOR_ALL, node_state(report->view, node));
		put_nodes(report, table, (cl_ids){ &id, 1 });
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
			busy |= !report->view->model->jobs.at[*job].terms->daemon;
		empty += !busy;
		closed += node->down || node->unschedulable;
	}
	table->rows.at[table->rows.count - 1].weight = (double)nodes.count;
	cl_put_count(table, "nodes", CL_FOR_ALL, (int64_t)nodes.count);
	cl_put_count(table, "empty", cl_shown_if(!report->view->over_time), empty);
	cl_put_count(table, "closed", cl_shown_if(closed), closed);
	put_nodes(report, table, nodes);
}

static void
fill_groups(const struct cl_report *report, struct cl_table *table, cl_groups groups)
{
	CL_EACH (group, groups) {
		cl_row_add(table, group->values);
		put_node_group(report, table, cl_members(group));
	}
	cl_groups_free(&groups);
}

void
cl_fill_node_groups(const struct cl_report *report, struct cl_table *table)
{
	fill_groups(report, table, cl_group_nodes(report->view, &report->grouping));
}

void
cl_fill_node_types(const struct cl_report *report, struct cl_table *table)
{
	fill_groups(report, table, cl_group_node_types(report->view));
	table->note = "--table nodes lists each node, and --by LABEL groups them.";
}

/* Adds, by resource, the thousandths times hours that a stint held inside a reservation. */
static void
add_overlap(const struct cl_view *view, const struct cl_job *job, const struct cl_stint *stint,
            struct cl_span when, const bool *inside, double *hours)
{
	struct cl_span both = { CL_MAX(when.start, stint->when.start),
		                CL_MIN(when.end, stint->when.end) };

	for (size_t s = 0; both.start < both.end && stint->placement && s < stint->placement->count;
	     s++)
		for (size_t i = 0; inside[stint->placement->at[s].node] && i < view->used.count;
		     i++)
			hours[i] += (double)cl_spot_use(view, job, stint->placement, s,
			                                view->used.at[i]) *
			            cl_hours(both);
}

/* The share of the reservation that jobs held, by the resource of which they held most. */
static double
reservation_use(const struct cl_report *report, const struct cl_reservation *reservation,
                const bool *inside, cl_ids nodes)
{
	const struct cl_view *view = report->view;
	struct cl_span when = { CL_MAX(reservation->when.start, view->span.start),
		                CL_MIN(reservation->when.end, view->span.end) };
	double *hours = cl_alloc(view->used.count + 1, sizeof(*hours)), share = NAN;
	bool active = reservation->when.start <= view->now && view->now < reservation->when.end;
	cl_stints stints = { 0 };

	for (size_t id = 0; view->over_time && id < view->model->jobs.count; id++) {
		cl_stints_of(view, &view->model->jobs.at[id], &stints);
		CL_EACH (stint, stints)
			add_overlap(view, &view->model->jobs.at[id], stint, when, inside, hours);
	}
	for (size_t i = 0; i < view->used.count; i++) {
		struct stock stock = take_stock(report, nodes, i);

		if (view->over_time && stock.capacity && when.start < when.end)
			share = fmax(share, hours[i] / cl_hours(when) / (double)stock.capacity);
		else if (!view->over_time && active)
			share = fmax(share, cl_ratio(stock.held, stock.capacity));
	}
	free(hours);
	CL_VEC_FREE(stints);
	return share;
}

static void
put_reservation(const struct cl_report *report, struct cl_table *table,
                const struct cl_reservation *reservation)
{
	const struct cl_model *model = report->view->model;
	bool *inside = cl_alloc(model->nodes.count + 1, sizeof(*inside));
	struct cl_text users = { 0 };
	cl_id_vec nodes = { 0 };

	for (cl_id id = 0; id < model->nodes.count; id++) {
		struct cl_subject subject = cl_node_subject(&model->nodes.at[id]);

		inside[id] =
			!model->nodes.at[id].removed && cl_selects(reservation->nodes, &subject);
		if (inside[id])
			CL_PUSH(nodes, id);
	}
	cl_row_add(table, CL_KEYS(cl_name(reservation->name)));
	cl_put_count(table, "nodes", CL_FOR_ALL, (int64_t)nodes.count);
	cl_put_time(table, "start", CL_FOR_ALL, CL_AS_INSTANT, reservation->when.start);
	cl_put_time(table, "end", CL_FOR_ALL, CL_AS_INSTANT, reservation->when.end);
	if (reservation->users) {
		cl_text_selector(&users, reservation->users);
		cl_put_real(table, "idle", CL_FOR_ALL, CL_AS_SHARE,
		            1 - reservation_use(report, reservation, inside, CL_IDS(nodes)));
	}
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
