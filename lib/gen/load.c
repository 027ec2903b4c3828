/* The load that a workload offers a cluster, and changing it. */
#include "base/json.h"
#include "gen/gen.h"

/* Later times would overflow the sums of a replay. */
#define LATEST (INT64_MAX / 1024)

struct cl_span
cl_arrival_span(const struct cl_model *model)
{
	struct cl_span span = { CL_FOREVER, CL_UNSET };

	CL_EACH (job, model->jobs)
		if (cl_is_arrival(job)) {
			span.start = CL_MIN(span.start, job->submit);
			span.end = CL_MAX(span.end, job->submit);
		}
	return span;
}

/*
 * The seconds of the whole cluster that the waiting jobs need, in thousandths, of the resource that
 * they need longest. Arrivals over that long are a load of 1. It is 0 if it cannot be known.
 */
static cl_time
offered_work(const struct cl_model *model)
{
	size_t resources = cl_resource_count();
	cl_sum *capacity = cl_calloc(2 * resources, sizeof(cl_sum)), *work = capacity + resources;
	cl_sum longest = 0;

	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			capacity[amount->resource] += amount->value;
	CL_EACH (job, model->jobs) {
		cl_time length = job->duration == CL_UNSET ? job->time_limit
		                                           : CL_MIN(job->duration, job->time_limit);

		if (!cl_is_arrival(job) || length == CL_FOREVER)
			continue;
		CL_EACH (amount, job->request->requests) {
			cl_sum need = (cl_sum)amount->value * job->tasks,
			       *sum = &work[amount->resource];

			if (need <= capacity[amount->resource] &&
			    (__builtin_mul_overflow(need, length, &need) ||
			     __builtin_add_overflow(*sum, need, sum)))
				*sum = (cl_sum)INT64_MAX * INT64_MAX;
		}
	}
	for (size_t i = 0; i < resources; i++)
		if (capacity[i])
			longest = CL_MAX(longest, work[i] / capacity[i]);
	free(capacity);
	return (cl_time)CL_MIN(longest, LATEST);
}

static void
move_job(struct cl_model *model, struct cl_job *job, cl_time submit)
{
	if (submit == job->submit)
		return;
	if (job->extra->deadline != CL_UNSET)
		cl_job_extra(model, job)->deadline += submit - job->submit;
	/* What really happened says nothing about a job that now arrives at another time. */
	if (job->extra->observed)
		cl_job_extra(model, job)->observed = NULL;
	job->submit = submit;
}

int
cl_stretch_arrivals(struct cl_model *model, cl_sum times, cl_sum over, struct cl_error *err)
{
	struct cl_span span = cl_arrival_span(model);

	if (times == over)
		return 0;
	CL_EACH (job, model->jobs) {
		cl_sum offset;

		if (!cl_is_arrival(job))
			continue;
		if (__builtin_mul_overflow((cl_sum)job->submit - span.start, times, &offset) ||
		    (offset = offset / over / CL_SECOND * CL_SECOND) > LATEST)
			return cl_error_set(err, "the submit times would be too large");
		move_job(model, job, cl_after(span.start, (cl_time)offset));
	}
	return 0;
}

int
cl_set_load(struct cl_model *model, cl_qty load, struct cl_error *err)
{
	struct cl_span span = cl_arrival_span(model);
	cl_time work = offered_work(model);

	if (!work)
		return cl_error_set(err,
		                    "--load needs nodes, and jobs with requests and durations");
	if (span.end <= span.start)
		return cl_error_set(err, "--load needs jobs with different submit times");
	return cl_stretch_arrivals(model, (cl_sum)work * CL_UNIT,
	                           ((cl_sum)span.end - span.start) * load, err);
}

void
cl_gen_totals(const struct cl_model *model, struct cl_notes *notes)
{
	struct cl_span span = cl_arrival_span(model);
	cl_time work = offered_work(model);

	int64_t jobs = CL_SUM(int64_t, job, model->jobs, !job->removed);
	cl_json_integer(&notes->totals, "nodes", (int64_t)model->nodes.count);
	cl_json_integer(&notes->totals, "jobs", jobs);
	if (span.end <= span.start)
		return;
	cl_json_thousandths(&notes->totals, "span", (cl_sum)span.end - span.start);
	if (work)
		cl_json_thousandths(&notes->totals, "load",
		                    (cl_sum)work * CL_UNIT / ((cl_sum)span.end - span.start));
}
