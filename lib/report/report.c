/* Which tables a report has. */
#include "report/sections.h"

/* When people see a table that they did not name. Programs get every one. */
enum occasion { ALWAYS, SNAPSHOT, OVER_TIME, FEW_NODES, MANY_NODES, ON_REQUEST };

static const struct section {
	const char *name, *title, *keys[3];
	enum occasion occasion;
	cl_section *fill;
} sections[] = {
	{ "cluster", "Cluster", { NULL }, ALWAYS, cl_fill_cluster },
	{ "resources", "Resources", { "resource" }, ALWAYS, cl_fill_resources },
	{ "months", "By month", { "month" }, OVER_TIME, cl_fill_months },
	{ "times", "Times", { "measure" }, OVER_TIME, cl_fill_times },
	{ "node_types", "Node types", { "type" }, MANY_NODES, cl_fill_node_types },
	{ "nodes", "Nodes", { "node" }, FEW_NODES, cl_fill_nodes },
	{ "gpu_models", "GPU models", { "model" }, SNAPSHOT, cl_fill_gpu_models },
	{ "gpus", "GPUs by node", { "node", "model" }, FEW_NODES, cl_fill_gpus },
	{ "reservations", "Reservations", { "reservation" }, ALWAYS, cl_fill_reservations },
	{ "tenants", "Tenants", { "tenant" }, ALWAYS, cl_fill_tenants },
	{ "workloads", "Workloads", { "workload" }, SNAPSHOT, cl_fill_workloads },
	{ "partitions", "Partitions", { "partition" }, ALWAYS, cl_fill_partitions },
	{ "sizes", "Job sizes", { "size" }, OVER_TIME, cl_fill_sizes },
	{ "qos_classes", "QoS classes", { "class" }, SNAPSHOT, cl_fill_qos_classes },
	{ "idle", "Requested and not used", { "job" }, ON_REQUEST, cl_fill_idle },
	{ "efficiency",
	  "Use of what was requested",
	  { "resource" },
	  OVER_TIME,
	  cl_fill_efficiency },
	{ "waste", "Waste, largest first", { "by", "name" }, ALWAYS, cl_fill_waste },
	{ "fairness", "Fairness", { NULL }, OVER_TIME, cl_fill_fairness },
	{ "cost", "Cost", { NULL }, ALWAYS, cl_fill_cost },
	{ "spans", "Spans of gangs", { "gang" }, SNAPSHOT, cl_fill_spans },
	{ "stranded", "Stranded capacity", { "resource" }, SNAPSHOT, cl_fill_stranded },
	{ "stranded_nodes",
	  "Stranded by node",
	  { "node", "resource" },
	  SNAPSHOT,
	  cl_fill_stranded_nodes },
	{ "free_devices", "Free devices", { NULL }, SNAPSHOT, cl_fill_free_devices },
	{ "profiles", "MIG profiles", { "profile" }, SNAPSHOT, cl_fill_profiles },
	{ "search", "Result of the search", { NULL }, SNAPSHOT, cl_fill_search },
	{ "offers", "Nodes to add", { "offer" }, SNAPSHOT, cl_fill_offers },
	{ "retiring", "Nodes to empty", { "node" }, SNAPSHOT, cl_fill_retiring },
	{ "decisions", "Decisions", { "job" }, ALWAYS, cl_fill_decisions },
	{ "reasons", "Reasons for waiting", { "reason" }, ALWAYS, cl_fill_reasons },
	{ "waiting", "Waiting jobs", { "job" }, ALWAYS, cl_fill_waiting },
	{ "forecasts", "Forecast starts", { "job" }, ALWAYS, cl_fill_forecasts },
	{ "backtest", "Past forecasts", { NULL }, ALWAYS, cl_fill_backtest },
	{ "unhelped", "Why no offer helps", { "job", "offer" }, SNAPSHOT, cl_fill_unhelped },
	{ "calibration", "Against what was observed", { NULL }, ALWAYS, cl_fill_calibration },
	{ "fit", "The fitted site against its log", { "site" }, ALWAYS, cl_fill_fit },
	{ "savings", "Savings", { NULL }, SNAPSHOT, cl_fill_savings },
};

bool
cl_lists(const char *list, const char *name)
{
	do {
		size_t size = strcspn(list, ",");

		if (size == strlen(name) && strncmp(list, name, size) == 0)
			return true;
		list += size;
	} while (*list++);
	return false;
}

int
cl_know_names(const char *option, const char *list, const char *const *names, struct cl_error *err)
{
	size_t given = 1, known = 0;
	struct cl_text all = { 0 };

	if (!list)
		return 0;
	for (const char *c = list; *c; c++)
		given += *c == ',';
	for (; *names; names++) {
		known += cl_lists(list, *names);
		cl_text_printf(&all, "%s%s", all.count ? ", " : "", *names);
	}
	if (known < given)
		cl_error_set(err, "--%s %.100s: expected some of these, each once: %s", option,
		             list, all.at);
	cl_text_free(&all);
	return known < given ? -1 : 0;
}

static bool
suits(const struct cl_report *report, enum occasion occasion)
{
	const struct cl_view *view = report->view;
	bool few = view->model->nodes.count <= CL_ROWS_SHOWN;

	if (occasion == ALWAYS || !report->request->for_people)
		return true;
	if (occasion == ON_REQUEST)
		return false;
	if (occasion == FEW_NODES || occasion == MANY_NODES)
		return !view->over_time &&
		       (occasion == FEW_NODES ? few || report->request->all : !few);
	return view->over_time == (occasion == OVER_TIME);
}

static void
add_section(const struct cl_report *report, const struct section *section, cl_tables *tables)
{
	const struct cl_report_request *request = report->request;
	bool named = request->tables && cl_lists(request->tables, section->name);

	if (!named && (request->tables || request->by || !suits(report, section->occasion)))
		return;
	struct cl_table *table = cl_table_add(tables, section->name, section->title, section->keys);
	section->fill(report, table);
	if (!named && request->for_people && (!table->cells.count || table->dull))
		cl_table_free(tables->at[--tables->count]);
}

void
cl_report_open(struct cl_report *report, const struct cl_view *view,
               const struct cl_report_request *request)
{
	*report = (struct cl_report){ view, request, CL_IDS(view->jobs),
		                      .loads = cl_loads_open(view) };
	cl_metrics_open(&report->whole, view, report->jobs);
	cl_waste_open(&report->waste, view, report->jobs);
}

void
cl_report_close(struct cl_report *report)
{
	cl_loads_close(report->view, report->loads);
	cl_metrics_close(&report->whole);
	cl_waste_close(&report->waste);
}

int
cl_report(const struct cl_view *view, const struct cl_report_request *request, cl_tables *tables,
          struct cl_error *err)
{
	struct cl_report report;
	struct cl_grouping by = { 0 };
	const char *names[CL_COUNT(sections) + 2] = { [CL_COUNT(sections)] = "groups" };

	for (size_t i = 0; i < CL_COUNT(sections); i++)
		names[i] = sections[i].name;
	if (cl_know_names("table", request->tables, names, err) < 0 ||
	    (request->by && cl_grouping_parse(view, request->by, &by, err) < 0))
		return -1;
	cl_report_open(&report, view, request);
	for (size_t i = 0; i < CL_COUNT(sections); i++)
		add_section(&report, &sections[i], tables);
	if (request->by && cl_groups_nodes(&by))
		cl_fill_node_groups(&report, cl_table_add(tables, "groups", "Nodes", by.names), by);
	else if (request->by && !(request->tables && !strcmp(request->tables, "waste")))
		cl_fill_job_groups(&report, cl_table_add(tables, "groups", "Jobs", by.names), by);
	cl_report_close(&report);
	return 0;
}
