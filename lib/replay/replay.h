/* Running a trace through a cycle over time. */
#pragma once

#include "cycle/cycle.h"

struct cl_replay_progress {
	cl_time now;
	size_t submitted, jobs, waiting;
};

struct cl_replay_config {
	const struct cl_cycle *cycle;
	const struct cl_selector *jobs; /* submit only these, unless NULL */
	cl_time period;                 /* between cycles, or 0 for one at every event */
	cl_time until;                  /* the last instant, or CL_UNSET */
	bool lean;                      /* only the totals will be read */
	struct cl_sink *log, *series;   /* each may be NULL */
	cl_time every;                  /* between rows of the series, or 0 for every instant */
	/* Called every so often, unless NULL. */
	void (*progress)(void *context, const struct cl_replay_progress *);
	void *context;
};

/* Leaves the outcome in the model, and the totals in the notes. */
int cl_replay(struct cl_model *, const struct cl_replay_config *, struct cl_notes *,
              struct cl_error *);
