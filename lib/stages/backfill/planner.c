#include "stages/backfill/planner.h"

#include "ledger/life.h"
#include "ledger/tally.h"

static const struct cl_how by_default;

bool
cl_planner_may_be_lazy(const cl_ledger *ledger)
{
	return !ledger->tallies->active && !ledger->model->limits.count;
}

static void
record(struct cl_planner *planner, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit) {
		if (!cl_is_waiting(cl_job_at(ledger, *member)) ||
		    !cl_held_tasks(ledger, *member, true))
			continue;
		cl_plan(ledger, *member, (cl_ids){ 0 }, planner->promise);
		if (planner->made)
			CL_PUSH(*planner->made, *member);
	}
}

void
cl_drop_unit_plans(cl_ledger *ledger, cl_id job)
{
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_drop_plan(ledger, *member);
}

/* A promise is searched only for an earlier start, and stands if there is none. */
static bool
plan_from(struct cl_planner *planner, cl_id job, cl_time from)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	cl_time promised = planner->promise ? cl_planned_span(ledger, job).start : CL_FOREVER;

	if (promised <= ledger->now)
		promised = CL_FOREVER; /* it has been missed */
	if (cl_place_earliest(planner->placer, job, &by_default, from,
	                      CL_MIN(planner->before, promised)) == CL_FOREVER) {
		if (promised == CL_FOREVER) {
			cl_drop_unit_plans(ledger, job);
			return false;
		}
		if (!planner->made && cl_job_at(ledger, job)->rare->plan->promised)
			return true;
	}
	record(planner, job);
	return true;
}

static void
catch_up(struct cl_planner *planner)
{
	CL_EACH (job, planner->deferred)
		plan_from(planner, *job, planner->horizon);
	planner->deferred.count = 0;
}

static bool
is_plain(const struct cl_job *job)
{
	return job->gang == CL_NONE && !job->terms->near.count && !job->terms->spread.count &&
	       !job->rare->plan;
}

/* Plans only delay each other, so a start that is too late without the deferred ones stays so. */
static void
plan_lazily(struct cl_planner *planner, cl_id id, cl_time from)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time start = from;

	if (is_plain(job))
		start = cl_place_earliest(planner->placer, id, &by_default, from,
		                          CL_MIN(planner->horizon, planner->before));
	if (start == CL_FOREVER) {
		CL_PUSH(planner->deferred, id);
	} else if (is_plain(job) && (!planner->deferred.count ||
	                             cl_span_of(start, job->time_limit).end <= planner->horizon)) {
		record(planner, id);
	} else {
		cl_release_job(ledger, id, true);
		catch_up(planner);
		plan_from(planner, id, start);
	}
}

bool
cl_planner_add(struct cl_planner *planner, cl_id job)
{
	cl_time now = cl_placer_ledger(planner->placer)->now;

	if (!planner->lazy)
		return plan_from(planner, job, now);
	plan_lazily(planner, job, now);
	return true;
}

void
cl_planner_cover(struct cl_planner *planner, cl_id id)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time old = planner->horizon, end = job->gang == CL_NONE
	                                              ? cl_span_of(ledger->now, job->time_limit).end
	                                              : CL_FOREVER;
	size_t count = planner->deferred.count;

	if (!planner->lazy || end <= old)
		return;
	planner->horizon = end;
	/* The list is refilled as it is read, and never overtakes the reading. */
	planner->deferred.count = 0;
	for (size_t i = 0; i < count; i++)
		plan_lazily(planner, planner->deferred.at[i], old);
}
