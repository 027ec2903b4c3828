/* The few figures that a reader who reads nothing else should get. */
#include "report/sections.h"

static const char *
in_words(enum cl_cell_unit unit, double value)
{
	struct cl_cell cell = { .unit = unit, .real = value, .thousandths = cl_thousandths(value) };
	struct cl_text text = { 0 };

	cl_text_cell(&text, &cell);
	cl_group_digits(&text);
	cl_sym words = cl_intern(text.at);

	cl_text_free(&text);
	return cl_name(words);
}

static const char *
count(int64_t value)
{
	return in_words(CL_AS_COUNT, (double)value);
}

CL_PRINTF(5, 6)
static void
add(struct cl_table *table, const char *name, enum cl_cell_unit unit, double value,
    const char *about, ...)
{
	va_list arguments;

	if (!isfinite(value))
		return;
	cl_row_add(table, CL_KEYS(name))->is_ours = true;
	cl_put_text(table, "value", CL_FOR_ALL, in_words(unit, value));
	va_start(arguments, about);
	cl_put_text(table, "about", CL_FOR_ALL, cl_name(cl_vinternf(about, arguments)));
	va_end(arguments);
}

static const char *
resource_word(size_t resource)
{
	const char *name = cl_short_name(cl_resource_name(resource));

	return resource == CL_CPU ? "CPU" : strcmp(name, "gpu") ? name : "GPU";
}

static void
add_costs(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	struct cl_node_costs costs = cl_node_costs(view, report->loads, CL_IDS(view->nodes));
	struct cl_retiring retiring = cl_retiring_of(view, report->request->stream);
	double before = retiring.saving + retiring.remaining;

	if (retiring.found && isnan(before)) {
		add(table, "Nodes that can go", CL_AS_COUNT, retiring.nodes,
		    "once their work has moved");
	} else if (retiring.found) {
		add(table, "Saving a month", CL_AS_NUMBER, cl_per_month(view, retiring.saving),
		    "by retiring %s node%s", in_words(CL_AS_COUNT, retiring.nodes),
		    retiring.nodes == 1 ? "" : "s");
		add(table, "Cost a month", CL_AS_NUMBER, cl_per_month(view, before),
		    "and %s afterwards",
		    in_words(CL_AS_NUMBER, cl_per_month(view, retiring.remaining)));
	} else if (costs.all > 0) {
		add(table, "Cost a month", CL_AS_NUMBER, cl_per_month(view, costs.all),
		    "%s of it is for capacity that nobody requested%s",
		    in_words(CL_AS_SHARE, costs.idle / costs.all),
		    costs.unpriced ? "; some nodes have no price" : "");
	}
	if (retiring.found && retiring.stopped > 0)
		add(table, "Left without a node", CL_AS_COUNT, retiring.stopped,
		    "and not counted in the saving");
	if (view->priced && report->waste.cost > 0)
		add(table, "Idle requests a month", CL_AS_NUMBER,
		    cl_per_month(view, report->waste.cost),
		    "the cost of what was requested and not used");
}

static void
add_use(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_view *view = report->view;
	size_t measured = cl_main_measured(view, &report->waste);

	for (size_t i = 0; i < view->used.count; i++) {
		const char *word = resource_word(view->used.at[i]);

		if (view->used.at[i] == view->main)
			add(table, cl_name(cl_internf("%s allocated", word)), CL_AS_SHARE,
			    cl_utilisation(view, &report->whole, i), "of the capacity of %s node%s",
			    count((int64_t)view->nodes.count),
			    cl_plural((int64_t)view->nodes.count));
	}
	if (measured < view->used.count)
		add(table,
		    cl_name(cl_internf("%s really used", resource_word(view->used.at[measured]))),
		    CL_AS_SHARE,
		    report->waste.of[measured].used / report->waste.of[measured].requested,
		    "of what was requested, where it was measured");
}

static void
add_jobs(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_metrics *whole = &report->whole;
	const int64_t *in = whole->in_state;
	int64_t waiting = in[CL_QUEUED] + in[CL_ADMITTED];

	if (report->view->over_time) {
		add(table, "Jobs", CL_AS_COUNT, (double)whole->jobs, "%s completed, %s failed%s",
		    count(in[CL_COMPLETED]), count(in[CL_FAILED]),
		    waiting ? cl_name(cl_internf(", %s never started", count(waiting))) : "");
		if (whole->times[CL_WAIT].count)
			add(table, "Mean wait", CL_AS_SECONDS, whole->times[CL_WAIT].mean,
			    "half started %s%s, and 95%% within %s",
			    whole->times[CL_WAIT].p50 > 0 ? "within " : "at once",
			    whole->times[CL_WAIT].p50 == 0
			            ? ""
			            : in_words(CL_AS_SECONDS, whole->times[CL_WAIT].p50),
			    in_words(CL_AS_SECONDS, whole->times[CL_WAIT].p95));
	} else if (waiting && !isnan(whole->oldest_waiting)) {
		add(table, "Jobs waiting", CL_AS_COUNT, (double)waiting,
		    "the oldest for %s; %s placed", in_words(CL_AS_SECONDS, whole->oldest_waiting),
		    count(in[CL_RUNNING] + in[CL_ASSIGNED]));
	} else {
		add(table, "Jobs waiting", CL_AS_COUNT, (double)waiting, "%s placed",
		    count(in[CL_RUNNING] + in[CL_ASSIGNED]));
	}
}

struct cl_table *
cl_main_figures(const struct cl_view *view, struct cl_stream *stream, cl_tables *tables)
{
	struct cl_table *table = cl_table_add(tables, "headlines", "", CL_KEYS("figure"));
	struct cl_report report;

	cl_report_open(&report, view, &(struct cl_report_request){ .stream = stream });
	add_costs(&report, table);
	add_use(&report, table);
	add_jobs(&report, table);
	cl_report_close(&report);
	return table;
}
