/* What is drawn, and the document around it. */
#include "plot/charts.h"
#include "report/sections.h"

static const char *const chart_names[] = { "schedule", "utilisation", "queue", "shares",
	                                   "waits",    "nodes",       "cost",  NULL };
static cl_chart *const charts[] = { cl_draw_schedule, cl_draw_utilisation, cl_draw_queue,
	                            cl_draw_shares,   cl_draw_waits,       cl_draw_nodes,
	                            cl_draw_cost };

void
cl_open_by_group(struct cl_scene *scene, const char *title, bool lines, double height)
{
	title = cl_name(cl_internf("%s, by %s", title, scene->by));
	cl_panel_open(&scene->canvas, title, scene->names, scene->series, lines, height);
}

size_t
cl_open_by_resource(struct cl_scene *scene, const char *title, bool lines, double height)
{
	size_t count = scene->view->shown;
	const char *names[CL_RESOURCES_SHOWN] = { NULL };

	for (size_t i = 0; i < count; i++)
		names[i] = cl_resource_name(scene->view->used.at[i]);
	cl_panel_open(&scene->canvas, title, names, count, lines, height);
	return count;
}

/* In a snapshot, jobs are expected to run to their time limits. */
static void
add_forecast(struct cl_scene *scene, cl_id id)
{
	const struct cl_job *job = cl_view_job(scene->view, id);
	const struct cl_plan *plan = job->extra->plan;
	cl_time now = scene->view->now;
	cl_time start = job->state == CL_ASSIGNED || job->start == CL_UNSET ? now : job->start;
	cl_time end = CL_MAX(cl_after(start, job->time_limit), now);

	if (job->state == CL_EVICTING && job->end != CL_UNSET)
		end = job->end;
	if (plan)
		end = CL_MIN(end, plan->when.start);
	if (cl_is_placed(job) && job->placement)
		CL_PUSH(scene->bars,
		        (struct cl_bar){
				id,
				{ { start, end }, job->placement, job->state == CL_EVICTING },
				false });
	if (plan && plan->placement && !cl_is_finished(job))
		CL_PUSH(scene->bars,
		        (struct cl_bar){ id, { plan->when, plan->placement, false }, true });
}

CL_ASCENDING(compare_bars, struct cl_bar, run.when.start)

static void
list_bars(struct cl_scene *scene)
{
	cl_job_runs runs = { 0 };

	CL_EACH (id, scene->view->jobs) {
		if (!scene->view->over_time) {
			add_forecast(scene, *id);
			continue;
		}
		cl_job_runs_of(scene->view, cl_view_job(scene->view, *id), &runs);
		CL_EACH (run, runs)
			CL_PUSH(scene->bars, (struct cl_bar){ *id, *run, false });
	}
	cl_sort(scene->bars.at, scene->bars.count, sizeof(struct cl_bar), compare_bars, NULL);
	CL_VEC_FREE(runs);
}

/* A snapshot is drawn from now to a little past the last time that it names. */
static int
choose_time(struct cl_scene *scene, struct cl_span asked, struct cl_error *err)
{
	struct cl_span *when = &scene->when;

	*when = scene->view->span;
	if (!scene->view->over_time) {
		when->start = when->end = scene->view->now;
		CL_EACH (bar, scene->bars)
			when->end = CL_MAX(when->end, bar->run.when.end == CL_FOREVER
			                                      ? bar->run.when.start
			                                      : bar->run.when.end);
		when->end = cl_after(when->end, (cl_time)(cl_seconds(*when) * CL_SECOND / 20));
	}
	if (cl_check_window_clock(*when, asked, err) < 0)
		return -1;
	when->start = asked.start == CL_UNSET ? when->start : asked.start;
	when->end = asked.end == CL_UNSET ? when->end : asked.end;
	if (when->start >= when->end && (asked.start != CL_UNSET || asked.end != CL_UNSET))
		return cl_error_set(err, "--from and --until leave no time to draw");
	return 0;
}

static int
choose_resource(struct cl_scene *scene, const char *name, struct cl_error *err)
{
	const struct cl_view *view = scene->view;
	struct cl_text known = { 0 };

	scene->resource = name ? CL_NONE : view->main;
	CL_EACH (resource, view->used) {
		const char *its = cl_resource_name(*resource);

		if (name && strcmp(its, cl_name(cl_model_alias(view->model, cl_intern(name)))) == 0)
			scene->resource = *resource;
		cl_text_printf(&known, "%s%s", known.count ? ", " : "", its);
	}
	if (name && scene->resource == CL_NONE)
		cl_error_set(err, "--resource %.100s: the jobs request only %s", name,
		             known.count ? known.at : "nothing");
	cl_text_free(&known);
	if (scene->resource != CL_NONE)
		scene->unit = cl_short_name(cl_resource_name(scene->resource));
	return name && scene->resource == CL_NONE ? -1 : 0;
}

/* Tenants, unless only namespaces tell the jobs apart; failing both, sizes. */
static const char *
telling_key(const struct cl_view *view)
{
	const struct cl_owner *first =
		view->jobs.count ? view->model->jobs.at[view->jobs.at[0]].owner : NULL;
	bool tenants = false, namespaces = false;

	CL_EACH (id, view->jobs) {
		tenants |= view->model->jobs.at[*id].owner->tenant != first->tenant;
		namespaces |= view->model->jobs.at[*id].owner->namespace != first->namespace;
	}
	if ((namespaces && !tenants) || (namespaces && !strcmp(view->terms.tenant, "namespace")))
		return "namespace";
	if (view->terms.system == CL_SLURM && first &&
	    cl_label_value(first->labels, cl_intern("account")))
		return "account";
	return tenants || (first && first->tenant) ? "tenant" : "size";
}

static int
compare_sizes(const void *a, const void *b, void *sizes)
{
	return CL_COMPARE(((const double *)sizes)[*(const cl_id *)b],
	                  ((const double *)sizes)[*(const cl_id *)a]);
}

/* Where groups outnumber colours, those with the largest shares get one each. */
static void
colour_groups(struct cl_scene *scene, const cl_groups *groups)
{
	double *sizes = cl_calloc(groups->count + 1, sizeof(*sizes));
	cl_id *order = cl_calloc(groups->count + 1, sizeof(*order));

	for (cl_id i = 0; i < groups->count; i++) {
		order[i] = i;
		if (groups->count > CL_SERIES)
			sizes[i] = cl_dominant_share(scene->view, CL_IDS(groups->at[i].members));
		if (isnan(sizes[i]))
			sizes[i] = (double)groups->at[i].members.count;
	}
	cl_sort(order, groups->count, sizeof(*order), compare_sizes, sizes);
	scene->series = CL_MIN(groups->count, CL_SERIES);
	for (size_t i = 0; i < groups->count; i++) {
		size_t series = CL_MIN(i, CL_SERIES - 1);

		scene->names[series] =
			i == series ? cl_group_name(&groups->at[order[i]], "(none)") : "all others";
		CL_EACH (id, groups->at[order[i]].members)
			scene->series_of[*id] = (uint8_t)series;
	}
	CL_FREE_ALL(sizes, order);
}

static int
choose_groups(struct cl_scene *scene, const char *by, struct cl_error *err)
{
	const struct cl_view *view = scene->view;
	struct cl_grouping grouping;

	scene->by = by ? by : telling_key(view);
	if (cl_grouping_parse(view, scene->by, &grouping, err) < 0)
		return -1;
	cl_groups groups = cl_group_jobs(view, &grouping, CL_IDS(view->jobs));
	colour_groups(scene, &groups);
	cl_groups_free(&groups);
	CL_EACH (id, view->jobs)
		CL_PUSH(scene->members[scene->series_of[*id]], *id);
	return 0;
}

static int
draw_charts(struct cl_scene *scene, const struct cl_plot_request *request, struct cl_error *err)
{
	struct cl_canvas *canvas = &scene->canvas;
	bool any = false;

	if (request->title) {
		bool large = 10.5 * (double)strlen(request->title) <= canvas->width;

		canvas->height = 30;
		cl_draw_label(canvas, canvas->width / 2, canvas->height, CL_AROUND,
		              large ? "font-size=\"18\"" : "font-size=\"13\"", request->title,
		              (size_t)(canvas->width / 7.5));
	}
	for (size_t i = 0; i < CL_COUNT(charts); i++) {
		if (request->charts && !cl_lists(request->charts, chart_names[i]))
			continue;
		if (charts[i](scene))
			any = true;
		else if (request->charts)
			return cl_error_set(err, "--chart %s: nothing to draw; it needs %s",
			                    chart_names[i],
			                    charts[i] == cl_draw_cost
			                            ? "a log or a replay, and nodes with a price"
			                            : "jobs that have run, as after clreplay, or "
			                              "that are placed");
	}
	return any ? 0
	           : cl_error_set(err, "nothing to draw: no node has a resource that jobs use, "
	                               "and no job has run");
}

static void
write_document(const struct cl_canvas *canvas, const char *title, struct cl_text *out)
{
	double height = ceil(canvas->height) + 14;

	cl_text_printf(out,
	               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
	               "viewBox=\"0 0 %.0f %.0f\" role=\"img\" font-family=\"sans-serif\" "
	               "font-size=\"12\" fill=\"#222\">\n<title>",
	               canvas->width, height, canvas->width, height);
	cl_svg_text(out, title ? title : "Cluster schedule", 200);
	cl_text_puts(out, "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
	cl_text_add(out, canvas->svg.at, canvas->svg.count);
	cl_text_puts(out, "</svg>\n");
}

int
cl_plot(const struct cl_view *view, const struct cl_plot_request *request, struct cl_text *out,
        struct cl_error *err)
{
	struct cl_scene scene = { .view = view,
		                  .named = request->charts != NULL,
		                  .smooth = request->smooth,
		                  .canvas.width = (double)request->width };
	int result = -1;

	scene.series_of = cl_calloc(view->model->jobs.count + 1, sizeof(*scene.series_of));
	list_bars(&scene);
	if (cl_know_names("chart", request->charts, chart_names, err) == 0 &&
	    choose_time(&scene, request->when, err) == 0 &&
	    choose_resource(&scene, request->resource, err) == 0 &&
	    choose_groups(&scene, request->by, err) == 0)
		result = draw_charts(&scene, request, err);
	if (result == 0)
		write_document(&scene.canvas, request->title, out);
	free(scene.series_of);
	for (size_t i = 0; i < CL_SERIES; i++)
		CL_VEC_FREE(scene.members[i]);
	CL_VEC_FREE(scene.bars);
	cl_text_free(&scene.canvas.svg);
	return result;
}
