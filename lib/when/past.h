/* What was known of the jobs at an instant, and what the queue looked like until then. */
#pragma once

#include "model/model.h"
#include "when/forest.h"

/* A job's stay in the cluster. What had not happened yet is CL_FOREVER. */
struct cl_stay {
	cl_time joined; /* the queue: when it became eligible */
	cl_time left;   /* the queue, by starting or by being cancelled */
	cl_time end;
	bool started;
	bool known;    /* it had been submitted */
	bool recorded; /* the record tells of a run or an end, and not of a job that waits */
};

/* All that the forecasts know about time comes through here, so none can see the future. */
struct cl_stay cl_stay_of(const struct cl_model *, const struct cl_job *, cl_time now);

struct cl_past;

/* The jobs in without are taken not to exist. */
struct cl_past *cl_past_open(const struct cl_model *, cl_time now, cl_ids without);
void cl_past_close(struct cl_past *);
/* How many jobs started in the time that is learned from. */
size_t cl_past_starts(const struct cl_past *);
/* That time, up to now. */
struct cl_span cl_past_span(const struct cl_past *);
/* Goes through the past once, and stops at now. */
void cl_past_sample(struct cl_past *, uint64_t seed, cl_wait_samples *);
/* After that, how things stand for a job. One that is not in the queue joins it now. */
struct cl_features cl_past_features(const struct cl_past *, cl_id job);
