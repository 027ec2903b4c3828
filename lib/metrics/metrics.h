/* What a set of jobs adds up to. */
#pragma once

#include "metrics/view.h"

typedef CL_VEC(double) cl_sample;

/* Percentiles are by nearest rank. With a count of 0 the rest is NAN. */
struct cl_distribution {
	size_t count;
	double mean, p50, p90, p95, p99, max;
};

/* Sorts the sample. */
struct cl_distribution cl_summarise(cl_sample *);
/* Half the 95% confidence interval of the mean, by Student's t. NAN for fewer than two values. */
double cl_margin(const cl_sample *);

/* The times, in seconds, of each job that has them. All but the last are lengths of time. */
enum cl_measure {
	CL_TO_ADMISSION,
	CL_WAIT,
	CL_TO_READINESS,
	CL_ELIGIBLE_WAIT, /* which counts the jobs that still wait */
	CL_RUN_TIME,
	CL_TURNAROUND,
	CL_SLOWDOWN,
	CL_MEASURES,
};

/* From its submission to its last start, or CL_UNSET. */
cl_time cl_wait(const struct cl_job_times *);
/* Turnaround over a run time of at least ten seconds, and at least 1; NAN until it has ended. */
double cl_bounded_slowdown(const struct cl_job_times *);
/* A job's value, or NAN. */
double cl_measure_job(const struct cl_view *, const struct cl_job *, enum cl_measure);

struct cl_resource_use {
	cl_sum allocated, limits, usage; /* by the jobs that are placed now */
	cl_sum idle; /* allocated and not used, by those that report their usage */
	cl_sum waiting;
	bool has_limits, has_usage;
	double hours, lost_hours; /* in units of the resource */
};

struct cl_metrics {
	int64_t jobs, in_state[CL_STATES], evictions, deadlines, missed_deadlines;
	struct cl_distribution times[CL_MEASURES];
	double oldest_waiting; /* the longest eligible wait of those that still wait, or NAN */
	double lost;           /* seconds of work */
	double cost, cost_per_hour;
	struct cl_resource_use *use; /* by position in the view's used */
	double dominant_share;       /* now, or over time its mean; NAN without capacity */
	cl_id dominant;              /* the resource, or CL_NONE */
};

void cl_metrics_open(struct cl_metrics *, const struct cl_view *, cl_ids jobs);
void cl_metrics_close(struct cl_metrics *);
/* That one figure, without the cost of the others. */
double cl_dominant_share(const struct cl_view *, cl_ids jobs);
/* The share of what there was of the resource at this position that the jobs had, or NAN. */
double cl_utilisation(const struct cl_view *, const struct cl_metrics *, size_t position);

/* Waits, over the jobs that started both in the replay and in the trace. */
struct cl_calibration {
	struct cl_distribution replayed, observed, error;
	int64_t close;         /* jobs whose waits agree within a minute or a tenth */
	int64_t never_started; /* in the replay, though they did in the trace */
	double correlation;
	double doubt; /* how far the mean wait may be out: its bias and its standard error */
};

struct cl_calibration cl_calibrate(const struct cl_view *);
/* "good" within a tenth of the observed mean wait, or a minute; "fair" within a third; "poor". */
const char *cl_calibration_grade(const struct cl_calibration *);
/* At most 1, though a log may show more: its jobs shared cores, or had nodes that are gone. */
double cl_busy_share(double hours, double capacity_hours);
