/* clplot's charts, as one self-contained SVG document. */
#pragma once

#include "metrics/view.h"

/* Text that is NULL and times that are CL_UNSET are chosen to suit the stream. */
struct cl_plot_request {
	const char *charts; /* names, separated by commas */
	const char *by;     /* what colours stand for */
	const char *resource, *title;
	struct cl_span when;
	int64_t width;
};

int cl_plot(const struct cl_view *, const struct cl_plot_request *, struct cl_text *,
            struct cl_error *);
