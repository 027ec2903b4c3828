/* How full each node is, or over time was: a bar for each, or for many a curve. */
#include <stdio.h>

#include "plot/charts.h"
#include "report/sections.h"

enum { MOST_BARS = 40, MOST_STEPS = 840, PANEL = 150, NAME_CHARACTERS = 18 };

/* In percent; NAN if the node has none of the resource. */
static double
occupancy(const struct cl_view *view, const struct cl_node_load *loads, cl_id id, size_t position)
{
	const struct cl_node *node = &view->model->nodes.at[id];
	cl_qty capacity = cl_amount_or(node->capacity, view->used.at[position], 0);
	double hours = cl_node_hours(view, node);

	if (!view->over_time)
		return 100 * cl_ratio(loads[id].allocated[position], capacity);
	return capacity && hours > 0
	               ? 100 * loads[id].hours[position] * CL_UNIT / (double)capacity / hours
	               : NAN;
}

static void
draw_bars(struct cl_scene *scene, const struct cl_node_load *loads, const cl_id_vec *nodes,
          size_t resources, double full)
{
	struct cl_canvas *canvas = &scene->canvas;
	double slot = 1 / (double)nodes->count, width = fmin(0.8 * slot / (double)resources, 0.05);
	bool slanted = false, closed = false;
	char turn[96] = "";

	CL_EACH (id, *nodes)
		slanted |= 7 * (double)strlen(cl_name(scene->view->model->nodes.at[*id].name)) >
		           slot * canvas->across;
	for (size_t n = 0; n < nodes->count; n++) {
		const char *name = cl_name(scene->view->model->nodes.at[nodes->at[n]].name);
		double middle = ((double)n + 0.5) * slot, x = cl_x(canvas, middle),
		       y = cl_y(canvas, 0) + 15;

		if (cl_closure_of(scene, nodes->at[n])) {
			cl_draw_closed(
				canvas,
				(struct cl_box){ middle - slot / 2, middle + slot / 2, 0, 1 },
				cl_closure_of(scene, nodes->at[n]));
			closed = true;
		}
		for (size_t i = 0; i < resources; i++) {
			double left = middle + width * ((double)i - (double)resources / 2);
			double percent = occupancy(scene->view, loads, nodes->at[n], i);

			if (percent > 0)
				cl_draw_box(
					canvas, i,
					(struct cl_box){ left, left + width, 0, percent / full },
					"", name);
		}
		if (slanted)
			snprintf(turn, sizeof(turn), "transform=\"rotate(-40 %.1f %.1f)\"", x, y);
		cl_draw_label(canvas, x, y, slanted ? CL_UP_TO : CL_AROUND, turn, name,
		              NAME_CHARACTERS);
	}
	cl_panel_close(canvas, closed ? "node; grey ones are cordoned or down" : "node",
	               "share of capacity", slanted ? 60 : 0);
}

static void
draw_curves(struct cl_scene *scene, const struct cl_node_load *loads, const cl_id_vec *nodes,
            size_t resources, double full)
{
	double steps[MOST_STEPS];
	cl_sample sample = { 0 };
	char label[96];

	for (size_t i = 0; i < resources; i++) {
		sample.count = 0;
		CL_EACH (id, *nodes)
			if (!isnan(occupancy(scene->view, loads, *id, i)))
				CL_PUSH(sample, occupancy(scene->view, loads, *id, i));
		if (!cl_summarise(&sample).count)
			continue;
		for (size_t s = 0; s < MOST_STEPS; s++)
			steps[s] = sample.at[sample.count - 1 - s * sample.count / MOST_STEPS];
		cl_draw_line(&scene->canvas, i, steps, MOST_STEPS, full);
	}
	cl_x_percent_axis(&scene->canvas);
	snprintf(label, sizeof(label),
	         "those of the %zu nodes that have the resource, fullest first", nodes->count);
	cl_panel_close(&scene->canvas, label, "share of capacity", 0);
	CL_VEC_FREE(sample);
}

bool
cl_draw_nodes(struct cl_scene *scene)
{
	const struct cl_view *view = scene->view;
	struct cl_node_load *loads = cl_loads_open(view);
	double most = NAN;

	for (cl_id id = 0; id < view->model->nodes.count; id++)
		for (size_t i = 0; i < view->shown; i++)
			most = fmax(most, occupancy(view, loads, id, i));
	/* Over time, a lone node would repeat the utilisation. */
	bool drawn = !isnan(most) &&
	             (!view->over_time || scene->named || (view->nodes.count > 1 && most > 0));
	if (drawn) {
		bool few = view->nodes.count <= MOST_BARS;
		size_t resources = cl_open_by_resource(
			scene, view->over_time ? "Mean node occupancy" : "Node occupancy", !few,
			PANEL);

		(few ? draw_bars
		     : draw_curves)(scene, loads, &view->nodes, resources,
		                    cl_y_axis(&scene->canvas, fmax(floor(most), 100), "%"));
	}
	cl_loads_close(view, loads);
	return drawn;
}
