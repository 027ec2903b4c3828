#include "stages/backfill/planner.h"

#include "ledger/life.h"
#include "ledger/limits.h"

static const struct cl_how by_default;

bool
cl_planner_may_be_lazy(const cl_ledger *ledger)
{
	return !ledger->counters->active &&
	       CL_ALL(limit, ledger->model->limits, cl_limit_is_plain(limit));
}

static void
record(struct cl_planner *planner, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (member, group) {
		if (!cl_is_waiting(cl_job_at(ledger, *member)) ||
		    !cl_held_tasks(ledger, *member, true))
			continue;
		cl_plan(ledger, *member, (cl_ids){ 0 }, planner->promise);
		if (planner->made)
			CL_PUSH(*planner->made, *member);
	}
}

void
cl_drop_group_plans(cl_ledger *ledger, cl_id job)
{
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (member, group)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_drop_plan(ledger, *member);
}

/* A promise is searched only for an earlier start, and stands if there is none. */
static bool
plan_at_once(struct cl_planner *planner, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	cl_time promised = planner->promise ? cl_planned_span(ledger, job).start : CL_FOREVER;

	if (promised <= ledger->now)
		promised = CL_FOREVER; /* it has been missed */
	if (cl_place_earliest(planner->placer, job, &by_default, ledger->now,
	                      CL_MIN(planner->before, promised)) == CL_FOREVER) {
		if (promised == CL_FOREVER) {
			cl_drop_group_plans(ledger, job);
			return false;
		}
		if (!planner->made && cl_job_at(ledger, job)->extra->plan->promised)
			return true;
	}
	record(planner, job);
	return true;
}

static bool
is_plain(const struct cl_job *job)
{
	return job->gang == CL_NONE && !job->constraints->near.count &&
	       !job->constraints->spread.count && !job->extra->plan;
}

static cl_time settle(struct cl_planner *, size_t count, cl_time horizon, int depth);

/*
 * Plans a deferred job if it starts before the horizon. Plans only delay each other, so a start
 * that is too late without the deferred ones stays so. One that is not stands if it ends by
 * `clear`, before which none of those ahead of it can start. Returns `clear` as it then is.
 */
static cl_time
settle_one(struct cl_planner *planner, size_t index, cl_time horizon, cl_time clear, int depth)
{
	/* Each level reaches further ahead, and past this many it may as well be for ever. */
	enum { DEEPEST = 32 };
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	struct cl_deferred *put_off = &planner->deferred.at[index];
	cl_time length = cl_expected_run(cl_job_at(ledger, put_off->job));
	cl_time before = CL_MIN(horizon, planner->before), start = put_off->from;

	while ((start = cl_soonest_start(ledger, put_off->job, start, before)) < before) {
		if (cl_span_of(start, length).end <= clear) {
			start = cl_place_earliest(planner->placer, put_off->job, &by_default, start,
			                          before);
			if (start == CL_FOREVER)
				break;
			if (cl_span_of(start, length).end <= clear) {
				record(planner, put_off->job);
				put_off->job = cl_next_alike(ledger, put_off->job);
				if (put_off->job != CL_NONE)
					continue;
				put_off->from = CL_FOREVER;
				return clear;
			}
			cl_release_job(ledger, put_off->job, true);
		}
		clear = settle(planner, index,
		               depth < DEEPEST ? cl_span_of(start, length).end : CL_FOREVER,
		               depth + 1);
	}
	put_off->from = horizon;
	return clear;
}

/* Settles the first deferred jobs up to the horizon. Returns when the rest of them could start. */
static cl_time
settle(struct cl_planner *planner, size_t count, cl_time horizon, int depth)
{
	cl_time clear = CL_FOREVER;

	for (size_t i = 0; i < count; i++) {
		if (planner->deferred.at[i].from < horizon)
			clear = settle_one(planner, i, horizon, clear, depth);
		clear = CL_MIN(clear, planner->deferred.at[i].from);
	}
	return clear;
}

void
cl_planner_catch_up(struct cl_planner *planner)
{
	planner->clear = settle(planner, planner->deferred.count, CL_FOREVER, 0);
	planner->deferred.count = 0;
}

bool
cl_planner_add(struct cl_planner *planner, cl_id job)
{
	/* On many nodes nearly all of the first plans turn out to matter, and are searched twice.
	 */
	enum { FEW_PLANS = 128 };
	cl_ledger *ledger = cl_placer_ledger(planner->placer);

	if (!planner->lazy || (ledger->node_count > 1 && planner->asked++ < FEW_PLANS &&
	                       !cl_has_followers(ledger, job) && !planner->deferred.count))
		return plan_at_once(planner, job);
	if (!is_plain(cl_job_at(ledger, job))) {
		cl_planner_catch_up(planner);
		return plan_at_once(planner, job);
	}
	CL_PUSH(planner->deferred, (struct cl_deferred){ job, ledger->now });
	cl_time clear = settle_one(planner, planner->deferred.count - 1, planner->horizon,
	                           planner->clear, 0);
	cl_time from = planner->deferred.at[planner->deferred.count - 1].from;

	planner->clear = CL_MIN(clear, from);
	planner->deferred.count -= from == CL_FOREVER;
	return true;
}

void
cl_planner_cover(struct cl_planner *planner, cl_id id)
{
	cl_ledger *ledger = cl_placer_ledger(planner->placer);
	const struct cl_job *job = cl_job_at(ledger, id);

	planner->horizon = job->gang == CL_NONE ? cl_span_of(ledger->now, cl_expected_run(job)).end
	                                        : CL_FOREVER;
	if (planner->clear < planner->horizon)
		planner->clear = settle(planner, planner->deferred.count, planner->horizon, 0);
}
