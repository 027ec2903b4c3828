/* clplot's charts, as one self-contained SVG document, and clreport's page that holds some. */
#pragma once

#include "report/report.h"

/* Text that is NULL and times that are CL_UNSET are chosen to suit the stream. */
struct cl_plot_request {
	const char *charts; /* names, separated by commas */
	const char *by;     /* what colours stand for */
	const char *resource, *title;
	struct cl_span when;
	int64_t width;
	bool smooth; /* a long time is drawn as means over days or weeks */
};

int cl_plot(const struct cl_view *, const struct cl_plot_request *, struct cl_text *,
            struct cl_error *);

/* One HTML page that needs nothing else: each run's main figures, then charts, then the tables. */
void cl_write_page(const struct cl_compared *runs, size_t count, const char *title,
                   const cl_tables *, const struct cl_table_style *, struct cl_text *);
