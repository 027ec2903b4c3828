/* A stream as reports and charts see it: what each job held and when, and what there was to hold.
 */
#ifndef CL_TOOLS_REPORT_VIEW_H
#define CL_TOOLS_REPORT_VIEW_H

#include <math.h>

#include "model/model.h"

enum { CL_RESOURCES_SHOWN = 4 };

struct cl_view {
	const struct cl_model *model;
	cl_id_vec jobs; /* those that were asked about */
	bool observed;  /* times and placements are those that a trace recorded */
	bool over_time; /* a replay or a trace, and not a snapshot */
	cl_time now;
	struct cl_span span; /* from the first submit to the last end */
	size_t resources;
	cl_sum *capacity;       /* by resource: of the nodes that are up, or over time of all */
	double *capacity_hours; /* by resource: in its units, over the span */
	cl_id_vec used; /* the resources that jobs request: cpu, memory, devices, others by name */
	size_t shown;   /* how many of those people get columns for: at most CL_RESOURCES_SHOWN */
	cl_id main;     /* of those: a device, else the first; CL_NONE if there is none */
	bool priced;
};

/* A job's times, each CL_UNSET until it has happened. */
struct cl_course {
	cl_time submit, eligible, start, end;
	enum cl_state state;
	const struct cl_placement *placement;
	cl_time suspended; /* for how long, between its start and its end; or 0 */
};

/* A time when a job held tasks. A trace may not say where, and then placement is NULL. */
struct cl_stint {
	struct cl_span when;
	const struct cl_placement *placement;
	bool cut_short; /* by an eviction or a failure */
};

typedef CL_VEC(struct cl_stint) cl_stints;

/* A trace that was never replayed is seen as observed, whether or not that is asked for. */
void cl_view_open(struct cl_view *, const struct cl_model *, const struct cl_selector *jobs,
                  bool observed);
void cl_view_close(struct cl_view *);

struct cl_course cl_course_of(const struct cl_view *, const struct cl_job *);
/* Replaces stints with the job's, earliest first. One that still runs ends now. */
void cl_stints_of(const struct cl_view *, const struct cl_job *, cl_stints *);
/* Seconds from eligibility to the start, or to now; NAN if it has not been eligible. */
double cl_eligible_wait(const struct cl_view *, const struct cl_course *);

/*
 * What a job holds of a resource in one spot, or in a placement, where NULL is all its tasks. A MIG
 * instance or some bytes of a device count as that part of the device.
 */
cl_sum cl_spot_use(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                   size_t spot, size_t resource);
cl_sum cl_job_use(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                  size_t resource);
/* What the spot costs an hour: its dominant share of its node's price. */
double cl_spot_price(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                     size_t spot);
/* The hours of the view's span for which a node was there. */
double cl_node_hours(const struct cl_view *, const struct cl_node *);

static inline double
cl_ratio(cl_sum part, cl_sum whole)
{
	return whole > 0 ? (double)part / (double)whole : NAN;
}

static inline double
cl_seconds(struct cl_span span)
{
	return ((double)span.end - (double)span.start) / CL_SECOND;
}

static inline double
cl_hours(struct cl_span span)
{
	return cl_seconds(span) / 3600;
}

#endif
