/* clreport's HTML. It has no script, and its policy lets it load nothing. */
#include "plot/canvas.h"
#include "plot/plot.h"
#include "report/grid.h"

enum { CHART_WIDTH = 940, RUNS_SHOWN = 4, CAVEATS_SHOWN = 5, LONGEST_TEXT = 300, LONG_TEXT = 32 };

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
	"'unsafe-inline'\">\n"
	"<style>\n"
	"body { max-width: 66rem; margin: 2rem auto; padding: 0 1rem; color: #222; background: "
	"#fff;\n"
	"  font: 15px/1.45 system-ui, sans-serif }\n"
	"h1 { margin: 0; font-size: 1.9em; overflow-wrap: anywhere }\n"
	"h2 { margin: 1.8em 0 .4em; font-size: 1.15em; overflow-wrap: anywhere; break-after: avoid "
	"}\n"
	"p, dt, dd + dd { margin: .3em 0; color: #555 }\n"
	"dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(max(12em, 30%), "
	"1fr));\n"
	"  gap: .8em; margin: 1.2em 0 }\n"
	"dl div { padding: .6em 1em; border: 1px solid #ccd; border-radius: 6px }\n"
	"dd { margin: 0; font-size: 2em; font-weight: 600; line-height: 1.15; color: #005a8d }\n"
	"dd + dd { font-size: .9em; font-weight: normal; line-height: 1.3 }\n"
	"aside { margin: 1em 0; padding: .4em 1em; border-left: 4px solid #e69f00 }\n"
	"figure { margin: 0 } svg { width: 100%; height: auto }\n"
	"section div { overflow-x: auto }\n"
	"table { min-width: 60%; border-collapse: collapse; font-size: .9em; font-variant-numeric: "
	"tabular-nums }\n"
	"th, td { padding: .25em 1.1em .25em 0; text-align: left; border-bottom: 1px solid #e3e3e3 "
	"}\n"
	"th { vertical-align: bottom; font-size: .82em; text-transform: uppercase; color: #555;\n"
	"  border-color: #888 }\n"
	"td { white-space: nowrap } .n { text-align: right }\n"
	"td.w { min-width: 12em; white-space: normal; overflow-wrap: anywhere }\n"
	"section p { font-size: .85em }\n"
	"figure, section, dl, tr { break-inside: avoid }\n"
	"@page { margin: 14mm }\n"
	"@media print { body { max-width: none; margin: 0; padding: 0 2px; font-size: 9.5pt }\n"
	"  section div { overflow: visible } table { font-size: 7.5pt }\n"
	"  th, td { padding-right: .7em; white-space: normal } td.w { min-width: 8em } }\n"
	"</style>\n";

static void
add_element(struct cl_text *out, const char *tag, const char *attributes, const char *text)
{
	cl_text_printf(out, "<%s%s>", tag, attributes);
	cl_svg_text(out, text, LONGEST_TEXT);
	cl_text_printf(out, "</%s>", tag);
}

/* "2025-03-03 10:00 UTC", or "day 3" by a clock that starts near 0. */
static void
add_instant(struct cl_text *text, cl_time time)
{
	struct cl_text date = { 0 };

	cl_text_time(&date, time);
	if (date.at[date.count - 1] == 'Z')
		cl_text_printf(text, "%.10s %.5s UTC", date.at, date.at + 11);
	else
		cl_text_rough_seconds(text, (double)time / CL_SECOND);
	cl_text_free(&date);
}

static void
add_scope(const struct cl_view *view, struct cl_text *out)
{
	cl_text_puts(out, "<p>");
	if (view->over_time) {
		cl_text_puts(out, view->observed ? "As logged, from " : "As simulated, from ");
		add_instant(out, view->span.start);
		cl_text_puts(out, " to ");
		add_instant(out, view->span.end);
	} else {
		cl_text_puts(out, view->now ? "The cluster at " : "The cluster at one moment");
		if (view->now)
			add_instant(out, view->now);
	}
	if (view->priced)
		cl_text_printf(
			out,
			". Costs are in the currency of the nodes' prices, for a month of %d hours",
			CL_MONTH_HOURS);
	cl_text_puts(out, ".</p>\n");
}

static void
add_headlines(const struct cl_compared *run, const struct cl_table_style *style,
              struct cl_text *out)
{
	cl_tables tables = { 0 };
	struct cl_grid grid;

	cl_grid_open(&grid, cl_main_figures(&run->view, run->stream, &tables), style);
	cl_text_puts(out, "<dl>\n");
	for (size_t row = 1; row < grid.rows; row++) {
		cl_text_puts(out, "<div>");
		for (size_t column = 0; column < grid.columns; column++)
			add_element(out, column ? "dd" : "dt", "",
			            grid.at[row * grid.columns + column]);
		cl_text_puts(out, "</div>\n");
	}
	cl_text_puts(out, "</dl>\n");
	cl_grid_close(&grid);
	cl_tables_free(&tables);
}

/* The page goes to people who saw no warning. */
static void
add_caveats(const struct cl_cluster *cluster, struct cl_text *out)
{
	if (!cluster->inferred && !cluster->unmodelled.count)
		return;
	cl_text_puts(out, "<aside>");
	if (cluster->inferred)
		add_element(out, "p", "",
		            "The size of the cluster was inferred from its jobs, so it may be "
		            "larger, and less busy, than shown.");
	if (cluster->unmodelled.count)
		add_element(out, "p", "",
		            "These figures leave out what could not be read or modelled:");
	for (size_t i = 0; i < CL_MIN(cluster->unmodelled.count, CAVEATS_SHOWN); i++)
		add_element(out, "p", "", cl_name(cluster->unmodelled.at[i]));
	cl_text_puts(out, "</aside>\n");
}

/* Each is a picture of its own, so that a page can break between them. */
static void
add_charts(const struct cl_view *view, const char *const *names, struct cl_text *out)
{
	struct cl_text svg = { 0 };

	for (; *names; names++) {
		struct cl_plot_request request = { .charts = *names,
			                           .when = { CL_UNSET, CL_UNSET },
			                           .width = CHART_WIDTH,
			                           .smooth = true };

		cl_text_clear(&svg);
		if (cl_plot(view, &request, &svg, &(struct cl_error){ 0 }) == 0)
			cl_text_printf(out, "<figure>%s</figure>\n", svg.at);
	}
	cl_text_free(&svg);
}

static void
add_grid(const struct cl_grid *grid, struct cl_text *out)
{
	cl_text_puts(out, "<div><table>\n");
	for (size_t row = 0; row < grid->rows; row++) {
		bool is_heading = !row && grid->has_heading;

		cl_text_puts(out, is_heading ? "<thead><tr>" : "<tr>");
		for (size_t column = 0; column < grid->columns; column++) {
			const char *text = grid->at[row * grid->columns + column];

			add_element(out, is_heading ? "th" : "td",
			            grid->numeric[column]      ? " class=\"n\""
			            : strlen(text) > LONG_TEXT ? " class=\"w\""
			                                       : "",
			            text);
		}
		cl_text_puts(out, is_heading ? "</tr></thead>\n" : "</tr>\n");
	}
	cl_text_puts(out, "</table></div>\n");
}

/* Lines that tell of options are for whoever ran the command. */
static void
add_note(const char *note, struct cl_text *out)
{
	struct cl_text kept = { 0 };

	for (size_t size; note && *note; note += size + strspn(note + size, "\n ")) {
		const char *line = cl_name(cl_intern_bytes(note, size = strcspn(note, "\n")));

		if (!strstr(line, "--"))
			cl_text_printf(&kept, "%s%s", kept.count ? " " : "", line);
	}
	if (kept.count)
		add_element(out, "p", "", kept.at);
	cl_text_free(&kept);
}

static void
add_table(const struct cl_table *table, const struct cl_table_style *style, struct cl_text *out)
{
	struct cl_grid grid;

	cl_grid_open(&grid, table, style);
	cl_text_puts(out, "<section>");
	add_element(out, "h2", "", grid.title);
	if (table->cells.count)
		add_grid(&grid, out);
	else
		add_element(out, "p", "", table->unfit ? table->unfit : "None.");
	if (grid.hidden)
		cl_text_printf(out, "<p>And %zu more.</p>", grid.hidden);
	add_note(grid.note, out);
	cl_text_puts(out, "</section>\n");
	cl_grid_close(&grid);
}

/* Money and owners come first, and the bare counts, which repeat the headlines, last. */
static int
rank_of(const struct cl_table *table)
{
	if (cl_is_listed(table->name, " months tenants workloads efficiency waste cost savings "))
		return 0;
	return strcmp(table->name, "cluster") == 0 ? 2 : 1;
}

static const char *
name_of_run(const struct cl_compared *runs, size_t count, size_t index)
{
	if (runs[index].label)
		return runs[index].label;
	if (count == 2 && !runs[0].view.over_time && !runs[1].view.over_time)
		return index ? "After" : "Before";
	return cl_name(cl_run_name(&runs[index]));
}

void
cl_write_page(const struct cl_compared *runs, size_t count, const char *title,
              const cl_tables *tables, const struct cl_table_style *style, struct cl_text *out)
{
	const struct cl_view *view = &runs->view;

	cl_text_puts(out, head);
	add_element(out, "title", "", title);
	cl_text_puts(out, "\n</head>\n<body>\n");
	add_element(out, "h1", "", title);
	for (size_t i = 0; i < CL_MIN(count, RUNS_SHOWN); i++) {
		if (count > 1)
			add_element(out, "h2", "", name_of_run(runs, count, i));
		add_scope(&runs[i].view, out);
		add_headlines(&runs[i], style, out);
		add_caveats(&runs[i].view.model->cluster, out);
		if (count > 1)
			add_charts(&runs[i].view,
			           CL_KEYS(runs[i].view.over_time ? "queue" : "nodes"), out);
	}
	if (count == 1)
		add_charts(view,
		           view->over_time ? CL_KEYS("cost", "utilisation", "shares", "queue")
		                           : CL_KEYS("shares", "nodes"),
		           out);
	for (int rank = 0; rank <= 2; rank++)
		CL_EACH (table, *tables)
			if (rank_of(*table) == rank)
				add_table(*table, style, out);
	cl_text_puts(out, "</body>\n</html>\n");
}
