/* What the scheduler's own stage decides for each waiting job, found by a dry run of it. */
#pragma once

#include "stages/stage.h"

struct cl_start_estimate {
	size_t ahead;  /* its place among the waiting jobs, from 0 */
	cl_time start; /* CL_FOREVER if none is in sight */
	bool planned;  /* the start is that of a plan that the input has */
	bool is_later; /* its nodes are only planned */
	bool is_bound; /* the scheduler expects no start, and this is the earliest there could be */
	cl_id behind;  /* the job that holds it back in a strict queue, or CL_NONE */
	cl_ids nodes;  /* where it would start */
	cl_ids waits_for; /* the jobs there that end just then */
	cl_ids victims;   /* that it awaits */
	/* Those that it evicts itself, by what becomes of them. */
	cl_ids evicts[CL_MODE_SUSPEND + 1];
	const struct cl_placement *placement; /* NULL unless it takes or keeps room */
	cl_sym flavor;
	enum cl_reason reason; /* none if it starts now */
	cl_blockers blockers;
	cl_labels scheduler_reason;
};

struct cl_forecast {
	const struct cl_scheduler *scheduler;
	cl_id_vec waiting; /* in queue order */
	CL_VEC(struct cl_start_estimate) estimates;
	struct cl_map places;
	bool has_ends;    /* some job that runs has a time limit */
	bool has_history; /* some job is from a log */
	struct cl_arena arena;
};

/* A job of a log looks queued, so that it can be replayed, until a stage has judged it. */
static inline bool
cl_is_history(const struct cl_job *job)
{
	const struct cl_observed *observed = job->extra->observed;

	return job->state == CL_QUEUED && !job->reason && !job->extra->evictions.count &&
	       observed && observed->start != CL_UNSET;
}

/* It may rank the queue, and changes nothing else. The stage's warnings go to the run's notes. */
int cl_forecast_open(struct cl_forecast *, const struct cl_run *, struct cl_error *);
void cl_forecast_close(struct cl_forecast *);
/* What the stage does with a waiting job now: CL_YES starts it, and CL_MAYBE preempts for it. */
enum cl_answer cl_would_start(const struct cl_run *, cl_id job);
/*
 * Visits these waiting jobs, which are in queue order, each while the jobs ahead of it have the
 * places that the stage gave them. Neither this nor a visit may leave a change.
 */
typedef void cl_visit(void *context, cl_id job);
void cl_forecast_visit(const struct cl_forecast *, cl_ledger *, cl_ids jobs, cl_visit *,
                       void *context);
/* When the last job on the node, daemons aside, is due to end. CL_UNSET if it has none. */
cl_time cl_idle_from(const cl_ledger *, cl_id node);
/* NULL unless the job waits. */
const struct cl_start_estimate *cl_forecast_of(const struct cl_forecast *, cl_id job);
