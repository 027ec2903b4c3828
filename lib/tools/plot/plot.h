/* clplot's charts, as one self-contained SVG document. */
#ifndef CL_TOOLS_PLOT_PLOT_H
#define CL_TOOLS_PLOT_PLOT_H

#include "tools/report/view.h"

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

#endif
