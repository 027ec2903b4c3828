/* When each waiting job should start, if the queue is served in order and jobs run to their limits.
 */
#ifndef CL_TOOLS_WHY_FORECAST_H
#define CL_TOOLS_WHY_FORECAST_H

#include "base/map.h"
#include "place/place.h"

struct cl_prospect {
	size_t ahead;  /* its place among the waiting jobs, from 0 */
	cl_time start; /* CL_FOREVER if none is in sight, and CL_UNSET if it was not worked out */
	bool planned;  /* the start is that of its own plan */
	cl_id behind;  /* the job that holds it back in a strict queue, or CL_NONE */
	cl_ids nodes;  /* where it would start */
	cl_ids waits_for; /* the jobs there that end just then */
};

struct cl_forecast {
	cl_id_vec waiting; /* in queue order */
	CL_VEC(struct cl_prospect) prospects;
	struct cl_map places;
	bool has_ends;    /* some job that runs has a time limit */
	bool has_history; /* some job is from a log */
	struct cl_arena arena;
};

/* A job of a log looks queued, so that it can be replayed, until a stage has judged it. */
static inline bool
cl_is_history(const struct cl_job *job)
{
	const struct cl_observed *observed = job->rare->observed;

	return job->state == CL_QUEUED && !job->reason && !job->rare->evictions.count && observed &&
	       observed->start != CL_UNSET;
}

/* It covers the jobs in wanted, and all that are ahead of them. Changes nothing. */
void cl_forecast_open(struct cl_forecast *, cl_placer *, cl_ids wanted);
void cl_forecast_close(struct cl_forecast *);
/*
 * Visits these waiting jobs, which are in queue order, each while the jobs ahead of it hold the
 * places that were foreseen for them. Neither this nor a visit may leave a change.
 */
typedef void cl_visit(void *context, cl_id job);
void cl_forecast_visit(struct cl_forecast *, cl_placer *, cl_ids jobs, cl_visit *, void *context);
/* When the last job on the node, daemons aside, is due to end. CL_UNSET if it has none. */
cl_time cl_idle_from(const cl_ledger *, cl_id node);
/* NULL unless the job waits. */
const struct cl_prospect *cl_forecast_of(const struct cl_forecast *, cl_id job);

#endif
