/* Charts of amounts over time, and of the distribution of waits. */
#include "plot/charts.h"
#include "report/sections.h"

enum { STEPS = 420, PANEL = 150 };

/* The mean of an amount in each step of time. Until it is summed, it holds differences. */
struct curve {
	double at[STEPS + 2];
};

static void
add_change(struct curve *curve, double share, double change)
{
	double position = share * STEPS, whole = floor(position);

	curve->at[(size_t)whole] += change * (1 - (position - whole));
	curve->at[(size_t)whole + 1] += change * (position - whole);
}

static void
add_span(const struct cl_scene *scene, struct curve *curve, struct cl_span span, double amount)
{
	if (span.start >= span.end)
		return;
	add_change(curve, cl_share_of_time(scene, span.start), amount);
	add_change(curve, cl_share_of_time(scene, span.end), -amount);
}

/* Returns the last value. */
static double
sum_up(struct curve *curve)
{
	for (size_t i = 1; i < STEPS; i++)
		curve->at[i] += curve->at[i - 1];
	return curve->at[STEPS - 1];
}

/* The days that each value is a mean over, or 0. */
static int
days_smoothed(const struct cl_scene *scene)
{
	double days = cl_hours(scene->when) / 24;

	return !scene->smooth || days < 14 ? 0 : days < 120 ? 1 : 7;
}

static const char *
title_over_time(const struct cl_scene *scene, const char *title)
{
	int days = days_smoothed(scene);

	return days ? cl_name(cl_internf("%s, %s mean", title, days == 1 ? "daily" : "weekly"))
	            : title;
}

/* Sums the curve, stacks it on another if there is one, and returns its greatest value. */
static double
sum_over_time(const struct cl_scene *scene, struct curve *curve, const struct curve *under)
{
	double block = fmax(STEPS * days_smoothed(scene) * 24 / cl_hours(scene->when), 1), most = 0;

	sum_up(curve);
	for (size_t count = 1, first = 0, end; first < STEPS; first = end) {
		double sum = 0;

		end = (size_t)fmin(round((double)count++ * block), STEPS);
		for (size_t i = first; i < end; i++)
			sum += curve->at[i];
		for (size_t i = first; i < end; i++) {
			curve->at[i] = sum / (double)(end - first) + (under ? under->at[i] : 0);
			most = fmax(most, curve->at[i]);
		}
	}
	return most;
}

static bool
has_timeline(const struct cl_scene *scene)
{
	return scene->when.start < scene->when.end && scene->bars.count &&
	       scene->resource != CL_NONE;
}

static double
percent_allocated(const struct cl_scene *scene, const struct cl_bar *bar, cl_id resource)
{
	cl_sum use = cl_job_use(scene->view, cl_view_job(scene->view, bar->job), bar->run.placement,
	                        resource);

	return fmax(100 * cl_ratio(use, scene->view->capacity[resource]), 0);
}

bool
cl_draw_utilisation(struct cl_scene *scene)
{
	struct cl_canvas *canvas = &scene->canvas;
	struct curve curves[CL_RESOURCES_SHOWN] = { 0 };
	double most = 100, full;

	if (!has_timeline(scene) || !scene->view->capacity[scene->resource])
		return false;
	size_t count =
		cl_open_by_resource(scene,
	                            scene->view->over_time ? title_over_time(scene, "Utilisation")
	                                                   : "Expected utilisation",
	                            true, PANEL);
	for (size_t i = 0; i < count; i++) {
		CL_EACH (bar, scene->bars)
			add_span(scene, &curves[i], bar->run.when,
			         percent_allocated(scene, bar, scene->view->used.at[i]));
		most = fmax(most, floor(sum_over_time(scene, &curves[i], NULL)));
	}
	full = cl_y_axis(canvas, most, "%");
	for (size_t i = 0; i < count; i++)
		cl_draw_line(canvas, i, curves[i].at, STEPS, full);
	cl_panel_close(canvas, cl_time_axis(canvas, scene->when), "share of capacity", 0);
	return true;
}

static void
draw_stack(struct cl_scene *scene, struct curve *curves, double least, const char *suffix,
           const char *y_title)
{
	struct cl_canvas *canvas = &scene->canvas;
	double most = 0, full;

	for (size_t i = 0; i < scene->series; i++)
		most = sum_over_time(scene, &curves[i], i ? &curves[i - 1] : NULL);
	full = cl_y_axis(canvas, fmax(most - 1e-6, least), suffix);
	for (size_t i = scene->series; i-- > 0;)
		cl_draw_area(canvas, i, curves[i].at, STEPS, full);
	cl_panel_close(canvas, cl_time_axis(canvas, scene->when), y_title, 0);
}

/* A job waits from its submission to its start, and again after each run that is cut short. */
static void
add_waits(const struct cl_scene *scene, struct curve *curve, const struct cl_job *job,
          cl_job_runs *runs)
{
	struct cl_job_times times = cl_job_times_of(scene->view, job);
	cl_time since = times.submit;

	cl_job_runs_of(scene->view, job, runs);
	CL_EACH (run, *runs) {
		if (since != CL_UNSET)
			add_span(scene, curve, (struct cl_span){ since, run->when.start }, 1);
		since = run->cut_short ? run->when.end : CL_UNSET;
	}
	if (since != CL_UNSET && (times.state <= CL_ADMITTED || times.end != CL_UNSET))
		add_span(scene, curve,
		         (struct cl_span){ since, times.end == CL_UNSET ? CL_FOREVER : times.end },
		         1);
}

bool
cl_draw_queue(struct cl_scene *scene)
{
	struct curve curves[CL_SERIES] = { 0 };
	cl_job_runs runs = { 0 };

	if (!scene->view->over_time || scene->when.start >= scene->when.end || !scene->series)
		return false;
	cl_open_by_group(scene, title_over_time(scene, "Queue length"), false, PANEL);
	CL_EACH (id, scene->view->jobs)
		add_waits(scene, &curves[scene->series_of[*id]], cl_view_job(scene->view, *id),
		          &runs);
	CL_VEC_FREE(runs);
	draw_stack(scene, curves, 1, "", "waiting jobs");
	return true;
}

/* For a snapshot: a bar for each group's dominant share. */
static bool
draw_present_shares(struct cl_scene *scene)
{
	struct cl_canvas *canvas = &scene->canvas;
	double count = (double)scene->series;
	struct cl_text text = { 0 };

	cl_text_printf(&text, "Dominant share, by %s", scene->by);
	cl_panel_open(canvas, text.at, NULL, 0, false, 24 * count);
	for (size_t i = 0; i < scene->series; i++) {
		double top = 1 - (double)i / count, share;
		struct cl_metrics metrics;

		cl_metrics_open(&metrics, scene->view, CL_IDS(scene->members[i]));
		share = fmax(metrics.dominant_share, 0);
		cl_draw_box(canvas, i,
		            (struct cl_box){ 0, share, top - 0.85 / count, top - 0.15 / count }, "",
		            NULL);
		cl_y_tick(canvas, top - 0.5 / count, scene->names[i], false);
		cl_text_clear(&text);
		cl_text_printf(&text, "%.1f%% %s", 100 * share,
		               metrics.dominant == CL_NONE ? ""
		                                           : cl_resource_name(metrics.dominant));
		cl_draw_label(canvas, cl_x(canvas, share) + (share > 0.75 ? -5 : 5),
		              cl_y(canvas, top - 0.5 / count) + 4,
		              share > 0.75 ? CL_UP_TO : CL_FROM, share > 0.75 ? cl_ink(i) : "",
		              text.at, 30);
		cl_metrics_close(&metrics);
	}
	cl_x_percent_axis(canvas);
	cl_panel_close(canvas, "largest share of any resource held", "", 0);
	cl_text_free(&text);
	return true;
}

bool
cl_draw_shares(struct cl_scene *scene)
{
	struct curve curves[CL_SERIES] = { 0 };

	if (scene->resource == CL_NONE || !scene->view->capacity[scene->resource] || !scene->series)
		return false;
	if (!scene->view->over_time)
		return draw_present_shares(scene);
	if (!has_timeline(scene))
		return false;
	cl_open_by_group(scene, title_over_time(scene, "Shares"), false, PANEL);
	CL_EACH (bar, scene->bars)
		add_span(scene, &curves[scene->series_of[bar->job]], bar->run.when,
		         percent_allocated(scene, bar, scene->resource));
	draw_stack(scene, curves, 100, "%", cl_name(cl_internf("share of %.80s", scene->unit)));
	return true;
}

/* Waits are on a logarithmic scale that starts at none. */
static double
wait_position(double seconds, double longest)
{
	return log1p(seconds) / log1p(longest);
}

static void
draw_wait_axis(struct cl_canvas *canvas, double longest)
{
	static const struct {
		double seconds;
		const char *label;
	} ticks[] = { { 0, "0" },
		      { 1, "1 s" },
		      { 10, "10 s" },
		      { 60, "1 min" },
		      { 600, "10 min" },
		      { 3600, "1 h" },
		      { 21600, "6 h" },
		      { 86400, "1 day" },
		      { 604800, "1 week" },
		      { 2592000, "30 days" },
		      { 31536000, "1 year" } };

	for (size_t i = 0; i < CL_COUNT(ticks) && ticks[i].seconds <= longest; i++)
		cl_x_tick(canvas, wait_position(ticks[i].seconds, longest), ticks[i].label);
}

/* The job's wait if it was submitted in the time drawn, else NAN. */
static double
wait_of(const struct cl_scene *scene, cl_id id)
{
	const struct cl_job *job = cl_view_job(scene->view, id);

	if (!scene->view->over_time || job->submit < scene->when.start ||
	    job->submit > scene->when.end)
		return NAN;
	return cl_measure_job(scene->view, job, CL_WAIT);
}

bool
cl_draw_waits(struct cl_scene *scene)
{
	struct curve curves[CL_SERIES] = { 0 };
	double longest = NAN;

	CL_EACH (id, scene->view->jobs)
		longest = fmax(longest, wait_of(scene, *id));
	if (isnan(longest))
		return false;
	longest = fmax(longest * 1.3, 10);
	CL_EACH (id, scene->view->jobs) {
		double wait = wait_of(scene, *id);

		if (!isnan(wait))
			curves[scene->series_of[*id]]
				.at[(size_t)(wait_position(wait, longest) * (STEPS - 1))]++;
	}
	cl_open_by_group(scene, "Distribution of waits", true, PANEL);
	cl_y_axis(&scene->canvas, 100, "%");
	for (size_t i = 0; i < scene->series; i++) {
		double jobs = sum_up(&curves[i]);

		if (jobs > 0)
			cl_draw_line(&scene->canvas, i, curves[i].at, STEPS, jobs);
	}
	draw_wait_axis(&scene->canvas, longest);
	cl_panel_close(&scene->canvas, "wait (logarithmic)", "jobs started by then", 0);
	return true;
}
