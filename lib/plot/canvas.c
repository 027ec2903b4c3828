#include "plot/canvas.h"

#include <math.h>

#include "base/clock.h"
#include "base/intern.h"

#define DAY (24 * CL_HOUR)
#define MINUTE (60 * CL_SECOND)
#define CHARACTER_WIDTH 7.6

enum { LEFT_MARGIN = 120, RIGHT_MARGIN = 40, LEGEND_CHARACTERS = 28 };

/* Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. */
const char *
cl_colour(size_t series)
{
	static const char *const colours[CL_SERIES] = {
		"#0072b2", "#e69f00", "#009e73", "#cc79a7",
		"#56b4e9", "#d55e00", "#f0e442", "#999999"
	};

	return colours[series % CL_SERIES];
}

const char *
cl_ink(size_t series)
{
	return series == 0 ? "fill=\"#fff\"" : "fill=\"#000\"";
}

static void
add_stroke(struct cl_canvas *canvas, size_t series)
{
	static const char *const dashes[CL_SERIES] = { "none", "7 2",  "2 2",         "9 2 2 2",
		                                       "4 4",  "12 3", "7 2 2 2 2 2", "1 3" };

	cl_text_printf(&canvas->svg,
	               " fill=\"none\" stroke=\"%s\" stroke-width=\"1.6\" stroke-dasharray=\"%s\""
	               " stroke-linejoin=\"round\"/>\n",
	               cl_colour(series), dashes[series % CL_SERIES]);
}

void
cl_svg_text(struct cl_text *svg, const char *text, size_t most)
{
	struct cl_text shown = { 0 };
	size_t characters = 0;

	cl_text_printable(&shown, text);
	for (const char *c = cl_text_string(&shown); *c; c++) {
		if (((unsigned char)*c & 0xc0) != 0x80 && ++characters > most) {
			cl_text_puts(svg, "&#8230;");
			break;
		}
		/* XML has no U+FFFE or U+FFFF. */
		if (strncmp(c, "\xef\xbf\xbe", 3) == 0 || strncmp(c, "\xef\xbf\xbf", 3) == 0) {
			cl_text_puts(svg, "&#65533;");
			c += 2;
		} else if (strchr("<>&", *c)) {
			cl_text_puts(svg, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
		} else if (strchr("\"'", *c)) {
			cl_text_printf(svg, "&#%d;", *c);
		} else {
			cl_text_putc(svg, *c);
		}
	}
	cl_text_free(&shown);
}

void
cl_draw_label(struct cl_canvas *canvas, double x, double y, enum cl_anchor anchor,
              const char *attributes, const char *text, size_t most)
{
	static const char *const anchors[] = { "", " text-anchor=\"middle\"",
		                               " text-anchor=\"end\"" };

	cl_text_printf(&canvas->svg, "<text x=\"%.1f\" y=\"%.1f\"%s%s%s>", x, y, anchors[anchor],
	               *attributes ? " " : "", attributes);
	cl_svg_text(&canvas->svg, text, most);
	cl_text_puts(&canvas->svg, "</text>\n");
}

static void
draw_legend(struct cl_canvas *canvas, const char *const *names, size_t count, bool lines)
{
	double x = canvas->left;

	canvas->height += count ? 18 : 0;
	for (size_t i = 0; i < count; i++) {
		double width =
			44 + CHARACTER_WIDTH * (double)CL_MIN(strlen(names[i]), LEGEND_CHARACTERS);

		if (i && x + width > canvas->width) {
			x = canvas->left;
			canvas->height += 16;
		}
		cl_text_printf(&canvas->svg, "<path d=\"M%.1f %.1fh24\"", x, canvas->height - 4);
		if (lines)
			add_stroke(canvas, i);
		else
			cl_text_printf(&canvas->svg, " stroke=\"%s\" stroke-width=\"10\"/>\n",
			               cl_colour(i));
		cl_draw_label(canvas, x + 29, canvas->height, CL_FROM, "", names[i],
		              LEGEND_CHARACTERS);
		x += width;
	}
}

void
cl_panel_open(struct cl_canvas *canvas, const char *title, const char *const *names, size_t count,
              bool lines, double height)
{
	canvas->widest_tick = 0;
	canvas->left = LEFT_MARGIN;
	canvas->across = canvas->width - LEFT_MARGIN - RIGHT_MARGIN;
	canvas->height += 30;
	cl_draw_label(canvas, canvas->left, canvas->height, CL_FROM,
	              "font-size=\"14\" font-weight=\"bold\"", title, (size_t)(canvas->across / 7));
	draw_legend(canvas, names, count, lines);
	canvas->top = canvas->height + 12;
	canvas->down = height;
	canvas->height = canvas->top + height;
}

void
cl_panel_close(struct cl_canvas *canvas, const char *x_title, const char *y_title, double extra)
{
	cl_text_printf(&canvas->svg,
	               "<path d=\"M%.1f %.1fv%.1fh%.1f\" fill=\"none\" stroke=\"#333\"/>\n",
	               canvas->left, canvas->top, canvas->down, canvas->across);
	cl_draw_label(canvas, -cl_y(canvas, 0.5), canvas->widest_tick > 6 ? 16 : canvas->left - 56,
	              CL_AROUND, "transform=\"rotate(-90)\"", y_title, (size_t)(canvas->down / 5));
	canvas->height += 36 + extra;
	cl_draw_label(canvas, cl_x(canvas, 0.5), canvas->height, CL_AROUND, "", x_title,
	              (size_t)(canvas->across / 6));
}

double
cl_x(const struct cl_canvas *canvas, double share)
{
	return canvas->left + canvas->across * fmin(fmax(share, 0), 1);
}

double
cl_y(const struct cl_canvas *canvas, double share)
{
	return canvas->top + canvas->down * (1 - fmin(fmax(share, 0), 1));
}

void
cl_x_tick(struct cl_canvas *canvas, double share, const char *label)
{
	cl_text_printf(&canvas->svg, "<path d=\"M%.1f %.1fv4\" stroke=\"#333\"/>\n",
	               cl_x(canvas, share), cl_y(canvas, 0));
	cl_draw_label(canvas, cl_x(canvas, share), cl_y(canvas, 0) + 17, CL_AROUND, "", label, 20);
}

void
cl_y_tick(struct cl_canvas *canvas, double share, const char *label, bool grid)
{
	if (grid)
		cl_text_printf(&canvas->svg, "<path d=\"M%.1f %.1fh%.1f\" stroke=\"#ddd\"/>\n",
		               canvas->left, cl_y(canvas, share), canvas->across);
	canvas->widest_tick = CL_MAX(canvas->widest_tick, strlen(label));
	cl_draw_label(canvas, canvas->left - 6, cl_y(canvas, share) + 4, CL_UP_TO, "", label, 13);
}

void
cl_x_percent_axis(struct cl_canvas *canvas)
{
	for (int percent = 0; percent <= 100; percent += 20)
		cl_x_tick(canvas, percent / 100.0, cl_name(cl_internf("%d%%", percent)));
}

double
cl_round_step(double range, double parts)
{
	double step = 1e-3;

	for (int i = 0; step * parts < range * (1 - 1e-9); i++)
		step *= i % 3 == 1 ? 2.5 : 2;
	return step;
}

double
cl_y_axis(struct cl_canvas *canvas, double most, const char *suffix)
{
	double step = cl_round_step(most, 5);

	step = most >= 1 ? fmax(step, 1) : step;
	int steps = (int)fmax(ceil(most / step - 1e-9), 1);
	double unit = step >= 1e6 ? 1e6 : step >= 1e4 ? 1e3 : 1;

	for (int i = 0; i <= steps; i++)
		cl_y_tick(canvas, (double)i / steps,
		          cl_name(cl_internf("%.10g%s%s", i * step / unit,
		                             !i || unit == 1 ? ""
		                             : unit == 1e3   ? "k"
		                                             : "M",
		                             suffix)),
		          true);
	return steps * step;
}

static cl_time
time_step(double length, double parts)
{
	static const cl_time steps[] = {
		1,
		10,
		100,
		CL_SECOND,
		2 * CL_SECOND,
		5 * CL_SECOND,
		10 * CL_SECOND,
		30 * CL_SECOND,
		MINUTE,
		2 * MINUTE,
		5 * MINUTE,
		10 * MINUTE,
		30 * MINUTE,
		CL_HOUR,
		2 * CL_HOUR,
		6 * CL_HOUR,
		12 * CL_HOUR,
		DAY,
	};

	for (size_t i = 0; i < CL_COUNT(steps); i++)
		if ((double)steps[i] * parts >= length)
			return steps[i];
	return (cl_time)fmin(round(cl_round_step(length / DAY, parts)), 1e11) * DAY;
}

/* The part of "2025-03-03T10:00:00Z" that tells ticks this far apart from each other. */
static void
add_date(struct cl_text *label, const char *date, cl_time step)
{
	if (step >= DAY)
		cl_text_printf(label, "%.10s", date);
	else if (step >= MINUTE && strncmp(date + 11, "00:00", 5) == 0)
		cl_text_printf(label, "%.5s", date + 5);
	else if (step >= MINUTE)
		cl_text_printf(label, "%.5s", date + 11);
	else
		cl_text_printf(label, "%.*s", (int)strcspn(date + 11, "Z"), date + 11);
}

static bool
is_date(struct cl_text *text, cl_time time)
{
	cl_text_clear(text);
	cl_text_time(text, time);
	return text->count >= 20 && text->at[10] == 'T';
}

const char *
cl_time_axis(struct cl_canvas *canvas, struct cl_span span)
{
	double length = (double)span.end - (double)span.start;
	struct cl_text date = { 0 }, label = { 0 };
	bool dated = is_date(&date, span.end) && is_date(&date, span.start);
	cl_time step = time_step(length, canvas->across / 60);

	/* Whole dates, and times with seconds, need more room. */
	if (step < MINUTE || step >= DAY)
		step = time_step(length, canvas->across / 90);
	cl_sym title = cl_internf(step < DAY ? "time (UTC), from %.10s" : "time (UTC)", date.at);
	cl_time unit = step >= DAY       ? DAY
	               : step >= CL_HOUR ? CL_HOUR
	               : step >= MINUTE  ? MINUTE
	                                 : CL_SECOND;

	for (cl_sum time = span.start / step * step; time <= span.end; time += step) {
		if (time < span.start)
			continue;
		cl_text_clear(&label);
		if (dated && is_date(&date, (cl_time)time))
			add_date(&label, date.at, step);
		else
			cl_text_printf(&label, "%.12g", (double)time / (double)unit);
		cl_x_tick(canvas, (double)(time - span.start) / length, label.at);
	}
	cl_text_free(&date);
	cl_text_free(&label);
	if (dated)
		return cl_name(title);
	return unit == DAY       ? "time (days)"
	       : unit == CL_HOUR ? "time (hours)"
	       : unit == MINUTE  ? "time (minutes)"
	                         : "time (seconds)";
}

/* A staircase from left to right, with no point where the value stays the same. */
static void
add_steps(struct cl_canvas *canvas, const double *values, size_t count, double full)
{
	double y = round(10 * cl_y(canvas, values[0] / full));

	cl_text_printf(&canvas->svg, "<path d=\"M%.1f %.1f", canvas->left, y / 10);
	for (size_t i = 1; i < count; i++) {
		double next = round(10 * cl_y(canvas, values[i] / full));

		if (next != y)
			cl_text_printf(&canvas->svg, "H%.1fV%.1f",
			               cl_x(canvas, (double)i / (double)count), next / 10);
		y = next;
	}
	cl_text_printf(&canvas->svg, "H%.1f", cl_x(canvas, 1));
}

void
cl_draw_line(struct cl_canvas *canvas, size_t series, const double *values, size_t count,
             double full)
{
	add_steps(canvas, values, count, full);
	cl_text_putc(&canvas->svg, '"');
	add_stroke(canvas, series);
}

void
cl_draw_area(struct cl_canvas *canvas, size_t series, const double *values, size_t count,
             double full)
{
	add_steps(canvas, values, count, full);
	cl_text_printf(&canvas->svg, "V%.1fH%.1fz\" fill=\"%s\"/>\n", cl_y(canvas, 0), canvas->left,
	               cl_colour(series));
}

void
cl_draw_box(struct cl_canvas *canvas, size_t series, struct cl_box box, const char *attributes,
            const char *tip)
{
	double x = cl_x(canvas, box.left), y = cl_y(canvas, box.top);

	cl_text_printf(
		&canvas->svg,
		"<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"%s%s>", x, y,
		cl_x(canvas, box.right) - x, cl_y(canvas, box.bottom) - y, cl_colour(series),
		*attributes ? " " : "", attributes);
	if (tip) {
		cl_text_puts(&canvas->svg, "<title>");
		cl_svg_text(&canvas->svg, tip, 64);
		cl_text_puts(&canvas->svg, "</title>");
	}
	cl_text_puts(&canvas->svg, "</rect>\n");
}

void
cl_draw_closed(struct cl_canvas *canvas, struct cl_box box, const char *label)
{
	double width = (box.right - box.left) * canvas->across,
	       height = (box.top - box.bottom) * canvas->down;

	cl_draw_box(canvas, CL_SERIES - 1, box, "fill-opacity=\"0.25\"", label);
	if (height >= 12 && width >= 6 * (double)strlen(label))
		cl_draw_label(canvas, cl_x(canvas, (box.left + box.right) / 2),
		              cl_y(canvas, (box.top + box.bottom) / 2) + 3.5, CL_AROUND,
		              "font-size=\"10\" font-style=\"italic\"", label, 64);
}
