#include "stages/backfill/backfill.h"

#include "base/json.h"
#include "ledger/life.h"
#include "place/explain.h"
#include "place/walk.h"
#include "stages/backfill/forecast.h"
#include "stages/backfill/slurm.h"

enum fill { FILL_IN_ORDER, FILL_SHORTEST };

struct config {
	int64_t depth;
	cl_time window;
	int fill;
	bool promise;
};

static const char *const fills[] = { "order", "shortest", NULL };

static const struct cl_option options[] = {
	{ .name = "depth",
	  .type = CL_OPTION_COUNT,
	  .offset = offsetof(struct config, depth),
	  .argument = "N",
	  .help = "plan the first N jobs that cannot start; 1 is EASY (all)" },
	{ .name = "promise",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, promise),
	  .help = "keep plans past commit, and only ever move them earlier" },
	{ .name = "fill",
	  .type = CL_OPTION_CHOICE,
	  .offset = offsetof(struct config, fill),
	  .argument = "ORDER",
	  .choices = fills,
	  .help = "which of the jobs beyond the depth to try first" },
	{ .name = "window",
	  .type = CL_OPTION_DURATION,
	  .offset = offsetof(struct config, window),
	  .argument = "DURATION",
	  .help = "plan no start further ahead than this" },
	{ 0 },
};

struct progress {
	const struct cl_run *run;
	const struct config *config;
	int64_t planned;
	bool plans_are_read;   /* by a person, a later stage or a later cycle */
	const cl_id *next_fit; /* no job before this one in the queue can start now */
	uint64_t next_fit_version;
	cl_id_vec fillers;
	cl_id_vec planners;
};

static const struct cl_how by_default;

/* Room only shrinks during the walk, so the search goes on from where it stopped. */
static bool
any_could_start(struct progress *progress, cl_ids rest)
{
	const cl_id *end = rest.at + rest.count;

	if (!progress->next_fit || progress->next_fit < rest.at)
		progress->next_fit = rest.at;
	else if (progress->next_fit_version == progress->run->ledger->version)
		return progress->next_fit < end;
	progress->next_fit_version = progress->run->ledger->version;
	for (; progress->next_fit < end; progress->next_fit++) {
		progress->next_fit += cl_count_unfit(
			progress->run->placer,
			(cl_ids){ progress->next_fit, (size_t)(end - progress->next_fit) });
		if (progress->next_fit == end)
			break;
		if (cl_may_pass_plans(progress->run->placer, *progress->next_fit))
			return true;
	}
	return false;
}

static void
record_plans(struct progress *progress, cl_id job)
{
	cl_ledger *ledger = progress->run->ledger;
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit) {
		if (!cl_is_waiting(cl_job_at(ledger, *member)) ||
		    !cl_held_tasks(ledger, *member, true))
			continue;
		cl_plan(ledger, *member, (cl_ids){ 0 }, progress->config->promise);
		if (progress->run->notes)
			CL_PUSH(progress->planners, *member);
	}
}

static void
drop_plans(cl_ledger *ledger, cl_id job)
{
	cl_ids unit = cl_unit_of(ledger, &job);

	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_drop_plan(ledger, *member);
}

/* The first instant that is too late for a plan to start. */
static cl_time
end_of_window(const cl_ledger *ledger, const struct config *config)
{
	return cl_after(cl_after(ledger->now, config->window), 1);
}

/* A promise is searched only for an earlier start, and stands if there is none. */
static bool
plan(struct progress *progress, cl_id job)
{
	cl_ledger *ledger = progress->run->ledger;
	cl_time promised =
		progress->config->promise ? cl_planned_span(ledger, job).start : CL_FOREVER;
	cl_time before = end_of_window(ledger, progress->config);

	if (promised <= ledger->now)
		promised = CL_FOREVER; /* it has been missed */
	if (cl_place_earliest(progress->run->placer, job, &by_default, ledger->now,
	                      CL_MIN(before, promised)) == CL_FOREVER) {
		if (promised == CL_FOREVER) {
			drop_plans(ledger, job);
			return false;
		}
		if (!progress->run->notes && cl_job_at(ledger, job)->rare->plan->promised)
			return true;
	}
	record_plans(progress, job);
	return true;
}

static bool
starts(struct cl_walk *walk, cl_id job)
{
	return (walk->explain || cl_may_start(walk->placer, job)) &&
	       cl_walk_place(walk, job, &by_default) == CL_YES;
}

static bool
turn(struct cl_walk *walk, cl_id job)
{
	struct progress *progress = walk->context;
	cl_ledger *ledger = progress->run->ledger;
	const struct cl_plan *old = cl_job_at(ledger, job)->rare->plan;
	bool has_promise = old && old->promised && progress->config->promise;
	bool beyond = progress->planned >= progress->config->depth && !has_promise;

	if (!progress->plans_are_read && !any_could_start(progress, walk->rest))
		return false;
	if (old && old->victims.count) {
		starts(walk, job);
		return true;
	}
	if (has_promise && !walk->explain && old->when.start > ledger->now) {
		/* Seeing that a promise cannot move is cheaper than failing to start it. */
		progress->planned +=
			plan(progress, job) &&
			!(cl_planned_span(ledger, job).start == ledger->now && starts(walk, job));
		return true;
	}
	if (beyond && old)
		drop_plans(ledger, job);
	if (!progress->plans_are_read && progress->next_fit != walk->rest.at) {
		if (!beyond)
			progress->planned += plan(progress, job);
	} else if (beyond && progress->config->fill == FILL_SHORTEST) {
		CL_PUSH(progress->fillers, job);
	} else if (!starts(walk, job) && !beyond && cl_is_eligible(ledger, job)) {
		bool matters = progress->plans_are_read ||
		               any_could_start(progress,
		                               (cl_ids){ walk->rest.at + 1, walk->rest.count - 1 });

		progress->planned += matters && plan(progress, job);
	}
	return true;
}

/* When nobody reads the plans, only those ahead of a job that could start are worth making. */
static size_t
skip(struct cl_walk *walk)
{
	struct progress *progress = walk->context;

	if (progress->plans_are_read)
		return 0;
	if (!any_could_start(progress, walk->rest))
		return walk->rest.count;
	return progress->planned >= progress->config->depth
	               ? (size_t)(progress->next_fit - walk->rest.at)
	               : 0;
}

static int
by_time_limit(const void *a, const void *b, void *ledger)
{
	return CL_COMPARE(cl_job_at(ledger, *(const cl_id *)a)->time_limit,
	                  cl_job_at(ledger, *(const cl_id *)b)->time_limit);
}

static void
backfill(const struct cl_run *run, const struct config *config)
{
	struct progress progress = { .run = run,
		                     .config = config,
		                     .plans_are_read =
		                             run->explain || !run->last || config->promise };
	struct cl_walk walk = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .keep_plans = config->promise,
		                .turn = turn,
		                .skip = skip,
		                .context = &progress };

	cl_walk(&walk);
	cl_sort(progress.fillers.at, progress.fillers.count, sizeof(cl_id), by_time_limit,
	        run->ledger);
	CL_EACH (job, progress.fillers)
		starts(&walk, *job);
	CL_EACH (job, progress.planners)
		cl_note_plan(run, *job);
	if (run->notes)
		cl_note_unplanned(run, end_of_window(run->ledger, config));
	cl_conclude_placing(run);
	if (run->notes)
		cl_json_integer(&run->notes->totals, "planned", (int64_t)progress.planners.count);
	free(progress.fillers.at);
	free(progress.planners.at);
}

static int
run_backfill(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;

	if (run->ledger->like != CL_LIKE_SLURM) {
		backfill(run, config);
		return 0;
	}
	if (config->depth != INT64_MAX || config->window != CL_FOREVER || config->promise ||
	    config->fill != FILL_IN_ORDER)
		return cl_error_set(err,
		                    "--like slurm is tuned by the cluster's SchedulerParameters, "
		                    "and takes no --depth, --promise, --fill or --window");
	if (cl_slurm_backfill(run, err) < 0)
		return -1;
	cl_conclude_placing(run);
	return 0;
}

const struct cl_stage cl_backfill_stage = {
	.name = "clbackfill",
	.purpose = "plan start times, and start the jobs that delay no plan",
	.options = options,
	.defaults = &(const struct config){ .depth = INT64_MAX, .window = CL_FOREVER },
	.config_size = sizeof(struct config),
	.run = run_backfill,
};
