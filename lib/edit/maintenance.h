/* What a maintenance window would do to the jobs that run and to the starts that are expected. */
#pragma once

#include "base/clock.h"
#include "stages/stage.h"

struct cl_maintenance {
	struct cl_span when;
	cl_ids nodes; /* all, if it is empty */
	bool json;
};

/* "START,END" or "START,+DURATION". */
int cl_maintenance_parse(const char *text, const struct cl_zone *, struct cl_span *,
                         struct cl_error *);
/* Appends the report, and concludes no if a job may run into the window, which stays in the model.
 */
int cl_report_maintenance(const struct cl_run *, const struct cl_maintenance *, struct cl_text *,
                          struct cl_error *);
