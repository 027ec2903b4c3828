/* What the nodes cost in each month, week or day, and which groups that is charged to. */
#include "plot/charts.h"
#include "report/sections.h"

enum { PANEL = 190, MOST_BARS = 400, LABEL_WIDTH = 84 };

struct column {
	cl_sym name;
	bool is_part;
	double nodes, of[CL_SERIES];
};

typedef CL_VEC(struct column) columns;

static struct column
measure(const struct cl_scene *scene, struct cl_span period, cl_sym name)
{
	struct cl_view part = cl_view_during(
		scene->view, (struct cl_span){ CL_MAX(period.start, scene->when.start),
	                                       CL_MIN(period.end, scene->when.end) });
	struct column column = { .name = name,
		                 .is_part = cl_seconds(part.span) < 0.97 * cl_seconds(period),
		                 .nodes = cl_node_costs(&part, NULL, CL_IDS(part.nodes)).all };

	CL_EACH (bar, scene->bars) {
		struct cl_span both = { CL_MAX(bar->run.when.start, part.span.start),
			                CL_MIN(bar->run.when.end, part.span.end) };

		if (both.start < both.end)
			column.of[scene->series_of[bar->job]] +=
				cl_hours(both) * cl_job_price(&part, cl_view_job(&part, bar->job),
			                                      bar->run.placement, false);
	}
	free(part.capacity_hours);
	return column;
}

static void
draw_column(struct cl_scene *scene, const struct column *column, double middle, double width,
            double full)
{
	struct cl_box box = { middle - width / 2, middle + width / 2, 0, column->nodes / full };

	cl_draw_box(&scene->canvas, CL_SERIES - 1, box, "fill-opacity=\"0.08\" stroke=\"#888\"",
	            cl_name(cl_internf("%s: %.0f", cl_name(column->name), column->nodes)));
	box.top = 0;
	for (size_t i = 0; i < scene->series; i++) {
		box.bottom = box.top;
		box.top += column->of[i] / full;
		if (column->of[i] > 0)
			cl_draw_box(
				&scene->canvas, i, box, "",
				cl_name(cl_internf("%s: %.0f", scene->names[i], column->of[i])));
	}
}

bool
cl_draw_cost(struct cl_scene *scene)
{
	struct cl_canvas *canvas = &scene->canvas;
	double days = cl_hours(scene->when) / 24, most = 0;
	const char *word = days > 75 ? "month" : days > 31 ? "week" : "day";
	columns all = { 0 };

	if (!scene->view->over_time || !(scene->view->price > 0) ||
	    days <= (scene->named ? 0 : 1) || days > 30 * MOST_BARS)
		return false;
	for (cl_time time = scene->when.start; time < scene->when.end;) {
		cl_sym name;
		struct cl_span period =
			cl_period_at(scene->view, cl_period_named(word), time, &name);
		struct column column = measure(scene, period, name);
		double charged = 0;

		for (size_t i = 0; i < scene->series; i++)
			charged += column.of[i];
		most = fmax(most, fmax(column.nodes, charged));
		CL_PUSH(all, column);
		time = period.end;
	}
	cl_open_by_group(scene, cl_name(cl_internf("Cost a %s", word)), false, PANEL);
	double full = cl_y_axis(canvas, most, ""), slot = 1 / (double)all.count;
	size_t every = (size_t)ceil(LABEL_WIDTH / (slot * canvas->across));

	for (size_t i = 0; i < all.count; i++) {
		draw_column(scene, &all.at[i], ((double)i + 0.5) * slot, fmin(0.7 * slot, 0.1),
		            full);
		if (i % every == 0)
			cl_x_tick(canvas, ((double)i + 0.5) * slot, cl_name(all.at[i].name));
	}
	cl_panel_close(
		canvas,
		cl_name(cl_internf(
			"the outline is what the nodes cost%s",
			CL_ANY(column, all, column->is_part)
				? cl_name(cl_internf("; the first or last %s is not whole", word))
				: "")),
		"cost", 0);
	CL_VEC_FREE(all);
	return true;
}
