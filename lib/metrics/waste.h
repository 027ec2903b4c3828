/* What a set of jobs was given and did not use. */
#pragma once

#include "metrics/view.h"

/* In units of the resource; over time, in its hours. */
struct cl_idleness {
	double requested, used; /* by the jobs whose usage of it is known */
	double idle;            /* one job's excess does not make up for another's */
};

struct cl_waste {
	int64_t jobs, measured; /* that hold something; and whose usage is known */
	struct cl_idleness *of; /* by position in the view's used */
	double cost;            /* of the idle part: over the span, or in a snapshot for an hour */
	/* Of the jobs that have ended within a time limit, and in hours of the main resource. */
	int64_t limited;
	double limit_hours, unused_hours, unused_cost;
};

void cl_waste_open(struct cl_waste *, const struct cl_view *, cl_ids jobs);
void cl_waste_close(struct cl_waste *);
