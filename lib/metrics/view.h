/* A stream as reports and charts see it: each job's allocations over time, and the capacity. */
#pragma once

#include <math.h>

#include "base/clock.h"
#include "base/map.h"
#include "model/terms.h"

enum { CL_RESOURCES_SHOWN = 4, CL_MONTH_HOURS = 730 };

struct cl_view {
	const struct cl_model *model;
	cl_id_vec jobs;  /* those that were asked about */
	cl_id_vec nodes; /* those that were not removed */
	bool observed;   /* times and placements are those that a trace recorded */
	bool over_time;  /* a replay or a trace, and not a snapshot */
	cl_time now;
	struct cl_span span;   /* from the first submit to the last end, unless it is narrowed */
	struct cl_span window; /* outside which nothing counts; unbounded unless it is narrowed */
	const struct cl_zone *zone; /* whose days it is cut into */
	struct cl_terms terms;
	size_t resources;
	cl_sum *capacity;       /* by resource: of the nodes that are up, or over time of all */
	double *capacity_hours; /* by resource: in its units, over the span */
	cl_id_vec used; /* the resources that jobs request: cpu, memory, devices, others by name */
	size_t shown;   /* how many of those people get columns for: at most CL_RESOURCES_SHOWN */
	cl_id main;     /* of those: a device, else the first; CL_NONE if there is none */
	bool priced;
	double price; /* of the nodes that capacity counts, for an hour */
	struct cl_map
		payers; /* by shared claim: the first job with a placement, to which it counts */
};

/* A job's times, each CL_UNSET until it has happened. */
struct cl_job_times {
	cl_time submit, eligible, start, end;
	enum cl_state state;
	const struct cl_placement *placement;
	cl_time suspended; /* for how long, between its start and its end; or 0 */
};

/* A time when a job had tasks on nodes. A trace may not say where, and then placement is NULL. */
struct cl_job_run {
	struct cl_span when;
	const struct cl_placement *placement;
	bool cut_short; /* by an eviction or a failure */
};

typedef CL_VEC(struct cl_job_run) cl_job_runs;

/* A trace that was never replayed is seen as observed, whether or not that is asked for. */
void cl_view_open(struct cl_view *, const struct cl_model *, const struct cl_selector *jobs,
                  bool observed);
void cl_view_close(struct cl_view *);
/* False of a clock that starts near 0, as an SWF log's does. */
bool cl_is_dated(cl_time);
/* Refuses a date in --from or --until if the whole input has none. */
int cl_check_window_clock(struct cl_span whole, struct cl_span window, struct cl_error *);
/*
 * Keeps only the jobs that were there, and the use that was made, in a window of a log or a replay.
 * An end that is CL_UNSET stays open.
 */
int cl_view_narrow(struct cl_view *, struct cl_span, struct cl_error *);
/* The same without the choice of jobs, for a copy of which only capacity_hours is to be freed. */
struct cl_view cl_view_during(const struct cl_view *, struct cl_span);
/* From the job's arrival to its end, or to now. Both are CL_UNSET if it has no time at all. */
struct cl_span cl_job_presence(const struct cl_view *, const struct cl_job *);
/* Whether it arrived in the window. Only then do it and its waits count; its use always does. */
bool cl_arrived_in(const struct cl_view *, const struct cl_job *, struct cl_span window);

struct cl_job_times cl_job_times_of(const struct cl_view *, const struct cl_job *);
/* From the job's own keys alone: nothing observed, and eligible from its submission. */
struct cl_job_times cl_scheduled_times(const struct cl_job *);
/* Replaces the runs with the job's, earliest first. One that still runs ends now. */
void cl_job_runs_of(const struct cl_view *, const struct cl_job *, cl_job_runs *);
/* Seconds from eligibility to the start, or to now; NAN if it has not been eligible. */
double cl_eligible_wait(const struct cl_view *, const struct cl_job_times *);

/*
 * What a job is allocated of a resource in one entry, or in a placement, where NULL is all its
 * tasks. A MIG instance or some bytes of a device count as that part of the device.
 */
cl_sum cl_entry_use(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                    size_t entry, size_t resource);
cl_sum cl_job_use(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                  size_t resource);
/* What the entry costs an hour: its dominant share of its node's price. */
double cl_entry_price(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                      size_t entry);
/*
 * The same for a placement, or with NULL for its share of the whole cluster. With as_used, it is
 * the price that it would have if it took no more than its usage.
 */
double cl_job_price(const struct cl_view *, const struct cl_job *, const struct cl_placement *,
                    bool as_used);
/* The hours of the view's span for which a node was there. */
double cl_node_hours(const struct cl_view *, const struct cl_node *);

static inline const struct cl_job *
cl_view_job(const struct cl_view *view, cl_id job)
{
	return &view->model->jobs.at[job];
}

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
