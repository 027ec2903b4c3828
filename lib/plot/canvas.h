/* Panels, axes and legends in SVG. Panels are stacked from the top. */
#pragma once

#include "base/text.h"

/* Each series has a colour and a dash pattern. The last is grey, for "all the others". */
enum { CL_SERIES = 8 };

struct cl_canvas {
	struct cl_text svg;
	size_t widest_tick;             /* characters, on the current panel's left */
	double width, height;           /* of all that is drawn so far */
	double left, top, across, down; /* the current panel's plotting area */
};

enum cl_anchor { CL_FROM, CL_AROUND, CL_UP_TO };

const char *cl_colour(size_t series);
/* The attributes of text that can be read on that colour. */
const char *cl_ink(size_t series);

/* Text from anywhere, escaped, and cut to this many characters. */
void cl_svg_text(struct cl_text *, const char *, size_t most);
/* attributes is markup, and text is not. */
void cl_draw_label(struct cl_canvas *, double x, double y, enum cl_anchor, const char *attributes,
                   const char *text, size_t most);

/* Starts a panel, with a legend if there are names. */
void cl_panel_open(struct cl_canvas *, const char *title, const char *const *names, size_t count,
                   bool lines, double height);
/* Draws its frame and the titles of its axes. extra is room for tall labels under it. */
void cl_panel_close(struct cl_canvas *, const char *x_title, const char *y_title, double extra);

/* Positions are shares of the panel, from its left and from its bottom. */
double cl_x(const struct cl_canvas *, double share);
double cl_y(const struct cl_canvas *, double share);
void cl_x_tick(struct cl_canvas *, double share, const char *label);
void cl_y_tick(struct cl_canvas *, double share, const char *label, bool grid);
void cl_x_percent_axis(struct cl_canvas *);
/* A round step that cuts the range into about this many parts. */
double cl_round_step(double range, double parts);
/* Ticks from 0 to a round number that is at least most, which is returned. */
double cl_y_axis(struct cl_canvas *, double most, const char *suffix);
/* Returns the axis's title, with its unit. */
const char *cl_time_axis(struct cl_canvas *, struct cl_span);

/* Values for equal steps from left to right, where full is the top of the panel. */
void cl_draw_line(struct cl_canvas *, size_t series, const double *values, size_t count,
                  double full);
void cl_draw_area(struct cl_canvas *, size_t series, const double *values, size_t count,
                  double full);
/* Its sides are shares of the panel. tip, which may be NULL, shows under the pointer. */
struct cl_box {
	double left, right, bottom, top;
};
void cl_draw_box(struct cl_canvas *, size_t series, struct cl_box, const char *attributes,
                 const char *tip);
/* A grey area where jobs may not run, with a label if there is room for it. */
void cl_draw_closed(struct cl_canvas *, struct cl_box, const char *label);
