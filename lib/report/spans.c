/* How widely each gang, and each job of several tasks, is spread over the topology. */
#include "report/sections.h"

struct spans {
	const struct cl_report *report;
	struct cl_table *table;
	cl_sym_vec levels;
	struct cl_map known; /* those levels */
	struct cl_map seen;  /* for each level and domain, the last row to count it */
	cl_id_vec nodes;     /* of the gang, with repeats */
	int64_t tasks;
};

static void
add_level(struct spans *spans, cl_sym key)
{
	if (key && !(*cl_map_put(&spans->known, key))++)
		CL_PUSH(spans->levels, key);
}

static void
find_levels(struct spans *spans)
{
	const struct cl_model *model = spans->report->view->model;

	CL_EACH (key, model->cluster.topology)
		add_level(spans, *key);
	CL_EACH (gang, model->gangs) {
		add_level(spans, gang->within);
		add_level(spans, gang->prefer_within);
	}
	CL_EACH (job, model->jobs) {
		add_level(spans, job->constraints->within);
		add_level(spans, job->constraints->prefer_within);
	}
}

static void
add_member(struct spans *spans, const struct cl_job *job)
{
	const struct cl_view *view = spans->report->view;
	const struct cl_placement *placement = cl_job_times_of(view, job).placement;

	if (!placement || job->removed || (cl_is_finished(job) && !view->over_time))
		return;
	spans->tasks += cl_placement_tasks(placement);
	CL_EACH (entry, *placement)
		CL_PUSH(spans->nodes, entry->node);
}

/* A key of 0 counts nodes. */
static int64_t
count_domains(struct spans *spans, cl_sym key)
{
	int64_t count = 0;

	CL_EACH (id, spans->nodes) {
		const struct cl_node *node = &spans->report->view->model->nodes.at[*id];
		cl_sym domain = key ? cl_label_value(node->labels, key) : node->name;
		uint64_t *row = cl_map_put(&spans->seen, cl_pair(key, domain));

		count += domain && *row != spans->table->rows.count;
		*row = spans->table->rows.count;
	}
	return count;
}

static void
put_span(struct spans *spans, const char *prefix, cl_sym name)
{
	if (spans->tasks > 1) {
		cl_sym key = cl_internf("%s%s", prefix, cl_name(name));

		cl_row_add(spans->table, CL_KEYS(cl_name(key)))->weight = (double)spans->tasks;
		cl_put_count(spans->table, "tasks", CL_FOR_ALL, spans->tasks);
		cl_put_count(spans->table, "nodes", CL_FOR_ALL, count_domains(spans, 0));
		CL_EACH (level, spans->levels) {
			struct cl_field field = { "domains", CL_AS_COUNT, CL_FOR_ALL,
				                  cl_name(*level), "level" };
			int64_t count = count_domains(spans, *level);

			cl_put(spans->table, field)->thousandths = count * CL_UNIT;
		}
	}
	spans->tasks = 0;
	spans->nodes.count = 0;
}

void
cl_fill_spans(const struct cl_report *report, struct cl_table *table)
{
	const struct cl_model *model = report->view->model;
	struct spans spans = { .report = report, .table = table };
	bool *done = cl_calloc(model->gangs.count + 1, sizeof(*done));

	find_levels(&spans);
	CL_EACH (id, report->jobs) {
		const struct cl_job *job = &model->jobs.at[*id];
		bool clashes = cl_model_find(model, CL_KIND_GANG, job->name) != CL_NONE;

		if (job->gang == CL_NONE && spans.levels.count) {
			add_member(&spans, job);
			put_span(&spans, clashes ? "job " : "", job->name);
		} else if (job->gang != CL_NONE && !done[job->gang]) {
			done[job->gang] = true;
			CL_EACH (member, model->gangs.at[job->gang].members)
				add_member(&spans, &model->jobs.at[*member]);
			put_span(&spans, "", model->gangs.at[job->gang].name);
		}
	}
	CL_FREE_ALL(done, spans.levels.at, spans.nodes.at);
	cl_map_free(&spans.known);
	cl_map_free(&spans.seen);
}
