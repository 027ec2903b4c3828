#include "metrics/waste.h"

/* length is in hours, or 1 for a snapshot. */
static void
add_idleness(struct cl_waste *waste, const struct cl_view *view, const struct cl_job *job,
             const struct cl_placement *placement, double length)
{
	double tasks = (double)(placement ? cl_placement_tasks(placement) : job->tasks);

	for (size_t i = 0; i < view->used.count; i++) {
		cl_qty usage = cl_amount_or(job->lifecycle->usage, view->used.at[i], CL_UNSET);

		if (usage == CL_UNSET)
			continue;
		double given = (double)cl_job_use(view, job, placement, view->used.at[i]) /
		               CL_UNIT * length;
		double used = tasks * (double)usage / CL_UNIT * length;

		waste->of[i].requested += given;
		waste->of[i].used += used;
		waste->of[i].idle += fmax(given - used, 0);
	}
	waste->cost += fmax(cl_job_price(view, job, placement, false) -
	                            cl_job_price(view, job, placement, true),
	                    0) *
	               length;
}

/* A cancelled job says nothing of how well its limit was chosen. */
static void
add_time_limit(struct cl_waste *waste, const struct cl_view *view, const struct cl_job *job)
{
	struct cl_job_times times = cl_job_times_of(view, job);

	if (job->time_limit == CL_FOREVER || view->main == CL_NONE || times.start == CL_UNSET ||
	    times.end == CL_UNSET || times.state == CL_CANCELLED ||
	    !cl_arrived_in(view, job, view->window))
		return;
	double size = (double)cl_job_use(view, job, times.placement, view->main) / CL_UNIT;
	double limit = (double)job->time_limit / CL_HOUR;
	double left = fmax(
		limit - cl_hours((struct cl_span){ times.start, times.end - times.suspended }), 0);

	waste->limited++;
	waste->limit_hours += size * limit;
	waste->unused_hours += size * left;
	waste->unused_cost += cl_job_price(view, job, times.placement, false) * left;
}

void
cl_waste_open(struct cl_waste *waste, const struct cl_view *view, cl_ids jobs)
{
	cl_job_runs runs = { 0 };

	*waste = (struct cl_waste){ .of = cl_calloc(view->used.count + 1, sizeof(*waste->of)) };
	CL_EACH (id, jobs) {
		const struct cl_job *job = cl_view_job(view, *id);
		bool measured = job->lifecycle->usage.count > 0;

		if (view->over_time) {
			cl_job_runs_of(view, job, &runs);
			add_time_limit(waste, view, job);
		}
		if (view->over_time ? !runs.count : !cl_is_placed(job))
			continue;
		waste->jobs++;
		waste->measured += measured;
		if (measured && !view->over_time)
			add_idleness(waste, view, job, job->placement, 1);
		for (size_t i = 0; measured && i < runs.count; i++)
			add_idleness(waste, view, job, runs.at[i].placement,
			             cl_hours(runs.at[i].when));
	}
	CL_VEC_FREE(runs);
}

void
cl_waste_close(struct cl_waste *waste)
{
	free(waste->of);
}
