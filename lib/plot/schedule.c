/*
 * The schedule: time runs across, and each node is a band as high as its capacity. A job takes the
 * lowest free heights of its bands. A few jobs are boxes; many are sampled onto a fixed grid, so
 * that the file's size does not grow with them.
 */
#include "plot/charts.h"
#include "report/table.h"

enum { MOST_BOXES = 2000, COLUMNS = 840, ROWS = 150, PANEL = 300, MOST_NODE_LABELS = 20 };

#define PALE "fill-opacity=\"0.4\" stroke=\"#333\" stroke-dasharray=\"3 2\""

struct extent {
	cl_sum low, high;
};

/* Part of a bar: a range of heights in a band. */
struct piece {
	cl_id bar, band;
	struct extent extent;
};

struct band {
	cl_id node;
	struct extent whole;
	CL_VEC(struct extent) free; /* ascending */
};

struct layout {
	struct cl_scene *scene;
	bool one_band; /* for the whole cluster, as when a trace does not say where jobs ran */
	CL_VEC(struct band) bands; /* by node */
	cl_sum height;
	CL_VEC(struct piece) live; /* a heap item's id is an index here */
	cl_id_vec spare;           /* entries of live to use again */
	cl_heap ends;
	CL_VEC(struct piece) boxes;  /* the first MOST_BOXES + 1 that are in view */
	uint8_t grid[ROWS][COLUMNS]; /* a series plus 1, or 0 */
	size_t left_out;             /* bars with none of the resource, or over capacity */
};

static void
add_band(struct layout *layout, cl_id node, cl_sum size)
{
	struct band band = { .node = node, .whole = { layout->height, layout->height + size } };

	if (size)
		CL_PUSH(band.free, band.whole);
	CL_PUSH(layout->bands, band);
	layout->height += size;
}

static cl_sum
bar_size(const struct cl_scene *scene, const struct cl_bar *bar)
{
	return cl_job_use(scene->view, cl_view_job(scene->view, bar->job), bar->run.placement,
	                  scene->resource);
}

static cl_sum
peak_use(const struct cl_scene *scene)
{
	cl_heap ends = { 0 };
	cl_sum use = 0, peak = 0;

	for (cl_id id = 0; id < scene->bars.count; id++) {
		const struct cl_bar *bar = &scene->bars.at[id];

		use += bar_size(scene, bar);
		cl_heap_push(&ends, (struct cl_heap_item){ bar->run.when.end, id, 0 });
		while (ends.count && ends.at[0].key <= bar->run.when.start)
			use -= bar_size(scene, &scene->bars.at[cl_heap_pop(&ends).id]);
		peak = CL_MAX(peak, use);
	}
	CL_VEC_FREE(ends);
	return peak;
}

static void
add_bands(struct layout *layout)
{
	const struct cl_scene *scene = layout->scene;
	const struct cl_model *model = scene->view->model;

	layout->one_band = model->nodes.count <= 1 || !scene->view->capacity[scene->resource];
	CL_EACH (bar, scene->bars)
		layout->one_band |= !bar->run.placement;
	if (layout->one_band) {
		cl_sum peak = peak_use(scene);

		add_band(layout, CL_NONE, CL_MAX(peak, scene->view->capacity[scene->resource]));
		return;
	}
	for (cl_id id = 0; id < model->nodes.count; id++)
		add_band(layout, id,
		         cl_amount_or(model->nodes.at[id].capacity, scene->resource, 0));
}

static void
remove_free(struct band *band, size_t index)
{
	memmove(&band->free.at[index], &band->free.at[index + 1],
	        (--band->free.count - index) * sizeof(struct extent));
}

static void
give_back(struct band *band, struct extent extent)
{
	size_t index = 0, end = band->free.count;

	while (index < end) {
		size_t middle = index + (end - index) / 2;

		if (band->free.at[middle].low < extent.low)
			index = middle + 1;
		else
			end = middle;
	}
	CL_PUSH(band->free, extent);
	struct extent *at = band->free.at;
	memmove(&at[index + 1], &at[index], (band->free.count - 1 - index) * sizeof(*at));
	at[index] = extent;
	for (size_t i = index + 1; i + 1 > index && i > 0; i--)
		if (i < band->free.count && at[i - 1].high == at[i].low) {
			at[i - 1].high = at[i].high;
			remove_free(band, i);
		}
}

/* The first cell whose middle is at or past a share of the way. */
static size_t
cell_at(double share, size_t cells)
{
	return (size_t)fmax(ceil(share * (double)cells - 0.5), 0);
}

static struct cl_box
box_of(const struct layout *layout, const struct piece *piece)
{
	struct cl_span when = layout->scene->bars.at[piece->bar].run.when;

	return (struct cl_box){ cl_share_of_time(layout->scene, when.start),
		                cl_share_of_time(layout->scene, when.end),
		                cl_ratio(piece->extent.low, layout->height),
		                cl_ratio(piece->extent.high, layout->height) };
}

static void
keep_piece(struct layout *layout, struct piece piece)
{
	const struct cl_bar *bar = &layout->scene->bars.at[piece.bar];
	struct cl_box box = box_of(layout, &piece);
	size_t left = cell_at(box.left, COLUMNS), right = cell_at(box.right, COLUMNS);
	cl_id id = layout->spare.count ? layout->spare.at[--layout->spare.count]
	                               : (cl_id)layout->live.count;

	CL_EXTEND(layout->live, (size_t)id + 1);
	layout->live.at[id] = piece;
	cl_heap_push(&layout->ends, (struct cl_heap_item){ bar->run.when.end, id, 0 });
	if (box.left < box.right && layout->boxes.count <= MOST_BOXES)
		CL_PUSH(layout->boxes, piece);
	for (size_t row = cell_at(box.bottom, ROWS); left < right && row < cell_at(box.top, ROWS);
	     row++)
		memset(&layout->grid[row][left], layout->scene->series_of[bar->job] + 1,
		       right - left);
}

/* One piece if a gap is large enough, else the lowest gaps. Returns false if they run out. */
static bool
take_extents(struct layout *layout, cl_id bar, cl_id number, cl_sum size)
{
	struct band *band = &layout->bands.at[number];
	size_t index = 0;

	while (index < band->free.count &&
	       band->free.at[index].high - band->free.at[index].low < size)
		index++;
	index = index < band->free.count ? index : 0;
	while (size > 0 && index < band->free.count) {
		struct extent *gap = &band->free.at[index];
		struct extent taken = { gap->low, CL_MIN(gap->high, gap->low + size) };

		size -= taken.high - taken.low;
		gap->low = taken.high;
		if (gap->low == gap->high)
			remove_free(band, index);
		keep_piece(layout, (struct piece){ bar, number, taken });
	}
	return size == 0;
}

static void
place_bar(struct layout *layout, cl_id id)
{
	const struct cl_scene *scene = layout->scene;
	const struct cl_bar *bar = &scene->bars.at[id];
	const struct cl_placement *placement = bar->run.placement;
	bool whole = bar_size(scene, bar) > 0;

	while (layout->ends.count && layout->ends.at[0].key <= bar->run.when.start) {
		cl_id ended = cl_heap_pop(&layout->ends).id;

		give_back(&layout->bands.at[layout->live.at[ended].band],
		          layout->live.at[ended].extent);
		CL_PUSH(layout->spare, ended);
	}
	if (layout->one_band)
		whole &= take_extents(layout, id, 0, bar_size(scene, bar));
	else
		for (size_t s = 0; s < placement->count; s++)
			whole &= take_extents(layout, id, placement->at[s].node,
			                      cl_entry_use(scene->view,
			                                   cl_view_job(scene->view, bar->job),
			                                   placement, s, scene->resource));
	layout->left_out += !whole;
}

static void
draw_boxes(struct layout *layout)
{
	struct cl_scene *scene = layout->scene;
	struct cl_canvas *canvas = &scene->canvas;

	cl_text_puts(&canvas->svg, "<g stroke=\"#fff\" stroke-width=\"0.5\">\n");
	CL_EACH (piece, layout->boxes) {
		const struct cl_bar *bar = &scene->bars.at[piece->bar];

		cl_draw_box(canvas, scene->series_of[bar->job], box_of(layout, piece),
		            bar->planned || bar->run.cut_short ? PALE : "",
		            cl_name(cl_view_job(scene->view, bar->job)->name));
	}
	cl_text_puts(&canvas->svg, "</g>\n<g font-size=\"10\">\n");
	CL_EACH (piece, layout->boxes) {
		const struct cl_bar *bar = &scene->bars.at[piece->bar];
		const char *name = cl_name(cl_view_job(scene->view, bar->job)->name);
		struct cl_box box = box_of(layout, piece);
		bool pale = bar->planned || bar->run.cut_short;

		if ((box.top - box.bottom) * canvas->down >= 11 &&
		    (box.right - box.left) * canvas->across >= 6.2 * (double)strlen(name) + 4)
			cl_draw_label(canvas, cl_x(canvas, box.left) + 3,
			              cl_y(canvas, (box.top + box.bottom) / 2) + 3.5, CL_FROM,
			              pale ? "" : cl_ink(scene->series_of[bar->job]), name, 64);
	}
	cl_text_puts(&canvas->svg, "</g>\n");
}

/* A row's runs of one series, as strokes that each start from the end of the last. */
static void
add_runs(struct cl_text *svg, const uint8_t *cells, size_t row, size_t series)
{
	size_t pen = 0;

	for (size_t left = 0, right = 0; left < COLUMNS; left = right) {
		while (right < COLUMNS && cells[right] == cells[left])
			right++;
		if (cells[left] != series + 1)
			continue;
		if (pen)
			cl_text_printf(svg, "m%zu 0h%zu", left - pen, right - left);
		else
			cl_text_printf(svg, "M%zu %zu.5h%zu", left, ROWS - 1 - row, right - left);
		pen = right;
	}
}

static void
draw_grid(struct layout *layout)
{
	struct cl_canvas *canvas = &layout->scene->canvas;

	cl_text_printf(&canvas->svg,
	               "<g transform=\"translate(%.1f %.1f) scale(%.5f %.5f)\" fill=\"none\" "
	               "shape-rendering=\"crispEdges\">\n",
	               canvas->left, canvas->top, canvas->across / COLUMNS, canvas->down / ROWS);
	for (size_t series = 0; series < layout->scene->series; series++) {
		cl_text_printf(&canvas->svg, "<path stroke=\"%s\" d=\"M0 0", cl_colour(series));
		for (size_t row = 0; row < ROWS; row++)
			add_runs(&canvas->svg, layout->grid[row], row, series);
		cl_text_puts(&canvas->svg, "\"/>\n");
	}
	cl_text_puts(&canvas->svg, "</g>\n");
}

/* Nodes are named where there is room, and a single band is measured. */
static void
draw_heights(struct layout *layout)
{
	struct cl_scene *scene = layout->scene;
	double unit = CL_UNIT, last = -1;
	struct cl_text label = { 0 };

	while (scene->resource == CL_MEMORY && (double)layout->height >= 4096 * unit)
		unit *= 1024;
	if (layout->one_band) {
		double step = fmax(cl_round_step((double)layout->height / unit, 6), 1) * unit;

		for (int i = 0; i * step <= (double)layout->height * (1 + 1e-9); i++) {
			cl_text_clear(&label);
			cl_text_rough_amount(&label, scene->resource, (cl_sum)round(i * step));
			cl_y_tick(&scene->canvas, i * step / (double)layout->height, label.at,
			          false);
		}
	}
	CL_EACH (band, layout->bands) {
		double middle = cl_ratio(band->whole.low + band->whole.high, 2 * layout->height);

		if (layout->one_band || band->whole.low == band->whole.high)
			continue;
		if (cl_ratio(band->whole.high - band->whole.low, layout->height) >= 1.0 / 40)
			cl_y_tick(&scene->canvas, cl_ratio(band->whole.high, layout->height), "",
			          true);
		if (middle - last < 0.999 / MOST_NODE_LABELS)
			continue;
		cl_y_tick(&scene->canvas, middle,
		          cl_name(scene->view->model->nodes.at[band->node].name), false);
		last = middle;
	}
	cl_text_free(&label);
}

static void
draw_reservation(struct cl_scene *scene, const struct cl_reservation *reservation,
                 struct cl_box box, size_t *drawn)
{
	struct cl_span when = reservation->every ? cl_occurrence(reservation, scene->when.start)
	                                         : reservation->when;

	while (cl_overlap(when, scene->when) && (*drawn)++ < MOST_BOXES) {
		box.left = cl_share_of_time(scene, CL_MAX(when.start, scene->when.start));
		box.right = cl_share_of_time(scene, CL_MIN(when.end, scene->when.end));
		cl_draw_closed(&scene->canvas, box, cl_name(reservation->name));
		if (!reservation->every)
			return;
		when = cl_occurrence(reservation, when.end);
	}
}

/* Closed nodes and reservations, which would otherwise look like room that nobody wants. */
static bool
draw_closures(struct layout *layout)
{
	struct cl_scene *scene = layout->scene;
	const struct cl_model *model = scene->view->model;
	size_t drawn = 0;

	CL_EACH (band, layout->bands) {
		if (layout->one_band || band->whole.low == band->whole.high || drawn >= MOST_BOXES)
			continue;
		struct cl_subject node = cl_node_subject(&model->nodes.at[band->node]);
		struct cl_box box = { 0, 1, cl_ratio(band->whole.low, layout->height),
			              cl_ratio(band->whole.high, layout->height) };

		if (cl_closure_of(scene, band->node)) {
			cl_draw_closed(&scene->canvas, box, cl_closure_of(scene, band->node));
			drawn++;
			continue;
		}
		CL_EACH (reservation, model->reservations)
			if (cl_selects(reservation->nodes, &node) &&
			    !cl_part_of(reservation, &model->nodes.at[band->node]))
				draw_reservation(scene, reservation, box, &drawn);
	}
	return drawn;
}

static void
draw_layout(struct layout *layout)
{
	struct cl_scene *scene = layout->scene;
	bool boxes = layout->boxes.count <= MOST_BOXES, planned = false, cut = false;
	struct cl_text x_title = { 0 }, y_title = { 0 };

	cl_open_by_group(scene, scene->view->over_time ? "Schedule" : "Expected schedule", false,
	                 PANEL);
	draw_heights(layout);
	bool closed = draw_closures(layout);

	(boxes ? draw_boxes : draw_grid)(layout);
	CL_EACH (piece, layout->boxes) {
		planned |= boxes && scene->bars.at[piece->bar].planned;
		cut |= boxes && scene->bars.at[piece->bar].run.cut_short;
	}
	cl_text_puts(&x_title, cl_time_axis(&scene->canvas, scene->when));
	if (planned || cut)
		cl_text_printf(&x_title, "; pale runs are %s%s%s", planned ? "planned" : "",
		               planned && cut ? " or " : "", cut ? "cut short" : "");
	if (closed)
		cl_text_puts(&x_title, "; light grey is closed or reserved");
	if (layout->left_out)
		cl_text_printf(&x_title, "; not shown: %zu run%s with no %s, or over capacity",
		               layout->left_out, cl_plural((int64_t)layout->left_out), scene->unit);
	cl_text_printf(&y_title, layout->one_band ? "%s" : "%s, by node", scene->unit);
	cl_panel_close(&scene->canvas, x_title.at, y_title.at, 0);
	cl_text_free(&x_title);
	cl_text_free(&y_title);
}

bool
cl_draw_schedule(struct cl_scene *scene)
{
	struct layout *layout;

	if (scene->when.start >= scene->when.end || !scene->bars.count ||
	    scene->resource == CL_NONE)
		return false;
	layout = cl_calloc(1, sizeof(*layout));
	layout->scene = scene;
	add_bands(layout);
	bool drawn = layout->height > 0;
	for (cl_id id = 0; drawn && id < scene->bars.count; id++)
		if (cl_overlap(scene->bars.at[id].run.when, scene->when) &&
		    scene->bars.at[id].run.when.start < scene->bars.at[id].run.when.end)
			place_bar(layout, id);
	if (drawn)
		draw_layout(layout);
	CL_EACH (band, layout->bands)
		CL_VEC_FREE(band->free);
	CL_FREE_ALL(layout->bands.at, layout->live.at, layout->spare.at, layout->ends.at,
	            layout->boxes.at, layout);
	return drawn;
}
