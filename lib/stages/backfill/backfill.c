/* clbackfill: start times for waiting jobs, and the jobs that delay none of them. */
#include "base/json.h"
#include "ledger/estimates.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "rules/quota_or_limit.h"
#include "rules/verify.h"
#include "stages/backfill/planner.h"
#include "stages/backfill/short_jobs.h"

enum fill { FILL_IN_ORDER, FILL_SHORTEST };

struct config {
	int64_t depth;
	cl_time window, test_run;
	cl_qty spare;
	int fill;
	bool promise, predict;
};

static const char *const fills[] = { "order", "shortest", NULL };

static const struct cl_option options[] = {
	CL_OPT(COUNT, "depth", config, depth, "N",
	       "plan the first N jobs that cannot start; 1 is EASY (all)"),
	CL_OPT_FLAG("promise", config, promise,
	            "keep plans past commit, and only ever move them earlier"),
	CL_OPT(CHOICE, "fill", config, fill, "ORDER",
	       "which of the jobs beyond the depth to try first", .choices = fills),
	CL_OPT_FLAG("predict", config, predict,
	            "give a job with no estimate one from its user's last two runs"),
	CL_OPT(NUMBER, "spare", config, spare, "SHARE",
	       "keep this much of the cluster for short jobs"),
	CL_OPT(DURATION, "test-run", config, test_run, "DURATION",
	       "run a job that must wait for this long, in case it is brief"),
	CL_OPT(DURATION, "window", config, window, "DURATION",
	       "plan no start further ahead than this"),
	{ 0 },
};

struct progress {
	const struct cl_run *run;
	const struct config *config;
	int64_t planned;
	bool plans_are_read;   /* by a person, a later stage or a later cycle, as old ones may be */
	const cl_id *next_fit; /* no job before this one in the queue can start now */
	uint64_t next_fit_version;
	cl_id_vec fillers;
	cl_id_vec followers; /* under --promise, the jobs that must be near another */
	struct cl_planner planner;
};

static const struct cl_how by_default;

/* Room only shrinks during the pass, so the search goes on from where it stopped. */
static bool
any_could_start(struct progress *progress, cl_ids rest)
{
	const cl_id *end = rest.at + rest.count;

	if (!progress->next_fit || progress->next_fit < rest.at)
		progress->next_fit = rest.at;
	else if (cl_is_current(progress->run->ledger, progress->next_fit_version))
		return progress->next_fit < end;
	progress->next_fit_version = progress->run->ledger->version;
	progress->next_fit += cl_count_unfit(
		progress->run->placer,
		(cl_ids){ progress->next_fit, (size_t)(end - progress->next_fit) }, true);
	return progress->next_fit < end;
}

static bool
plan(struct progress *progress, cl_id job)
{
	if (progress->planner.lazy)
		cl_planner_cover(&progress->planner, *progress->next_fit);
	return cl_planner_add(&progress->planner, job);
}

static bool
any_later_could_start(struct progress *progress, const struct cl_pass *pass)
{
	size_t own = !cl_has_followers(progress->run->ledger, pass->rest.at[0]);

	return any_could_start(progress, (cl_ids){ pass->rest.at + own, pass->rest.count - own });
}

static bool
starts(struct cl_pass *pass, cl_id job)
{
	struct progress *progress = pass->context;

	if (!pass->explain && !cl_may_start(pass->placer, job))
		return false;
	cl_planner_cover(&progress->planner, job);
	/* A plan chooses its nodes by what is free now, which this start would change. */
	if (progress->planner.clear != CL_FOREVER && progress->run->ledger->node_count > 1) {
		if (cl_would_place(pass->placer, job, &by_default) == CL_NO)
			return false;
		if (any_later_could_start(progress, pass))
			cl_planner_catch_up(&progress->planner);
	}
	return cl_pass_place(pass, job, &by_default) == CL_YES;
}

static bool
try_job(struct cl_pass *pass, cl_id job)
{
	struct progress *progress = pass->context;
	cl_ledger *ledger = progress->run->ledger;
	const struct cl_plan *old = cl_job_at(ledger, job)->extra->plan;
	bool has_promise = old && old->promised && progress->config->promise;
	bool beyond = progress->planned >= progress->config->depth && !has_promise;

	if (!progress->plans_are_read && !any_could_start(progress, pass->rest))
		return false;
	if (!(beyond && progress->config->fill == FILL_SHORTEST) &&
	    cl_must_leave_spare(progress->run, job, progress->config->spare))
		return true;
	if (old && old->victims.count) {
		starts(pass, job);
		return true;
	}
	if (progress->config->promise && cl_job_at(ledger, job)->constraints->near.count)
		CL_PUSH(progress->followers, job);
	if (has_promise && !pass->explain && old->when.start > ledger->now) {
		/* Seeing that a promise cannot move is cheaper than failing to start it. */
		progress->planned +=
			plan(progress, job) &&
			!(cl_planned_span(ledger, job).start == ledger->now && starts(pass, job));
		return true;
	}
	if (beyond && old)
		cl_drop_group_plans(ledger, job);
	if (!progress->plans_are_read && progress->next_fit != pass->rest.at) {
		if (!beyond && cl_is_eligible(ledger, job))
			progress->planned += plan(progress, job);
	} else if (beyond && progress->config->fill == FILL_SHORTEST) {
		CL_PUSH(progress->fillers, job);
	} else if (!starts(pass, job) && !beyond && cl_is_eligible(ledger, job)) {
		bool matters = progress->plans_are_read || any_later_could_start(progress, pass);

		progress->planned += matters && plan(progress, job);
	}
	return true;
}

/* When nobody reads the plans, only those ahead of a job that could start are worth making. */
static size_t
skip(struct cl_pass *pass)
{
	struct progress *progress = pass->context;

	if (progress->plans_are_read)
		return 0;
	if (!any_could_start(progress, pass->rest))
		return pass->rest.count;
	return progress->planned >= progress->config->depth
	               ? (size_t)(progress->next_fit - pass->rest.at)
	               : 0;
}

static int
by_expected_run(const void *a, const void *b, void *ledger)
{
	return CL_COMPARE(cl_expected_run(cl_job_at(ledger, *(const cl_id *)a)),
	                  cl_expected_run(cl_job_at(ledger, *(const cl_id *)b)));
}

/* The pass has passed over those that were behind it in a strict order. */
static void
fill_with_alike(struct cl_pass *pass, cl_id job)
{
	const struct progress *progress = pass->context;
	bool is_strict = cl_fifo_tenant(progress->run->ledger, job) != CL_NONE;

	while (job != CL_NONE &&
	       !cl_must_leave_spare(progress->run, job, progress->config->spare) &&
	       starts(pass, job) && !is_strict)
		job = cl_next_alike(progress->run->ledger, job);
}

/* A promise that moved earlier may have left behind a plan that was made beside it. */
static void
replan_orphans(struct progress *progress)
{
	cl_ledger *ledger = progress->run->ledger;

	for (bool first = true, any = true; any; first = false) {
		any = false;
		CL_EACH (job, progress->followers) {
			if (!cl_is_waiting(cl_job_at(ledger, *job)) || !cl_is_orphan(ledger, *job))
				continue;
			any = true;
			cl_drop_group_plans(ledger, *job);
			if (first)
				cl_planner_add(&progress->planner, *job);
		}
	}
}

/* Leaves each job that still has a plan in the list, once. */
static void
keep_planned(const cl_ledger *ledger, cl_id_vec *jobs)
{
	CL_KEEP_IF(job, *jobs, cl_job_at(ledger, *job)->extra->plan);
	cl_sort_ids(jobs);
}

static void
backfill(const struct cl_run *run, const struct config *config)
{
	struct progress progress = { .run = run,
		                     .config = config,
		                     .plans_are_read = run->explain || !run->last ||
		                                       config->promise || config->test_run ||
		                                       run->ledger->planned };
	struct cl_pass pass = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .keep_plans = config->promise,
		                .try_job = try_job,
		                .skip = skip,
		                .context = &progress };
	cl_id_vec planned = { 0 };

	progress.planner = (struct cl_planner){
		.placer = run->placer,
		.before = cl_after(cl_after(run->ledger->now, config->window), 1),
		.promise = config->promise,
		.lazy = !progress.plans_are_read && config->depth == INT64_MAX &&
		        cl_planner_may_be_lazy(run->ledger),
		.made = run->notes ? &planned : NULL,
		.clear = CL_FOREVER,
	};
	cl_run_pass(&pass);
	cl_sort(progress.fillers.at, progress.fillers.count, sizeof(cl_id), by_expected_run,
	        run->ledger);
	CL_EACH (first, progress.fillers)
		fill_with_alike(&pass, *first);
	if (config->test_run)
		cl_begin_test_runs(run, config->test_run);
	if (progress.followers.count) {
		replan_orphans(&progress);
		keep_planned(run->ledger, &planned);
	}
	cl_note_plans(run, CL_IDS(planned));
	if (run->notes)
		cl_note_unplanned(run, progress.planner.before);
	cl_conclude_placing(run);
	if (run->notes)
		cl_json_integer(&run->notes->totals, "planned", (int64_t)planned.count);
	CL_FREE_ALL(progress.fillers.at, progress.followers.at, progress.planner.deferred.at,
	            planned.at);
}

static bool
may_ever_start(const struct cl_run *run, cl_id job)
{
	return cl_is_eligible(run->ledger, job) && cl_may_ever_fit(run->placer, job) &&
	       !cl_is_over_quota_or_limit_for_good(run->ledger, job);
}

/* A job that has a plan keeps the length for which that was made. */
static void
predict(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);

		if (job->estimate != CL_FOREVER || !cl_is_waiting(job) || job->extra->plan ||
		    !cl_is_asked(run, *id) || !may_ever_start(run, *id))
			continue;
		cl_time estimate = cl_predict_run(run->ledger, *id);

		for (cl_id each = *id; estimate != CL_FOREVER && each != CL_NONE;
		     each = cl_next_alike(run->ledger, each))
			cl_edit_job(run->ledger, each)->estimate = estimate;
	}
}

static int
run_backfill(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	const struct cl_scheduler *scheduler = cl_scheduler_of(run->placer);

	if (config->spare > CL_UNIT)
		return cl_error_set(err, "--spare is a share, from 0 to 1");
	if (config->test_run && config->predict)
		return cl_error_set(err, "--test-run and --predict both set estimates; give one");
	if (config->predict)
		predict(run);
	if (!scheduler->schedule) {
		if (config->test_run)
			cl_end_test_runs(run, config->test_run);
		backfill(run, config);
		return 0;
	}
	if (config->depth != INT64_MAX || config->window != CL_FOREVER || config->promise ||
	    config->fill != FILL_IN_ORDER || config->spare || config->test_run)
		return cl_error_set(err,
		                    "--like %s is tuned by the cluster's settings, and takes no "
		                    "--depth, --promise, --fill, --spare, --test-run or --window",
		                    scheduler->name);
	cl_run_scheduler(run);
	cl_conclude_placing(run);
	return 0;
}

static unsigned
minds(const void *given, const struct cl_model *model)
{
	const struct config *config = given;

	return (config->spare ? CL_MINDS_SUBMIT : 0) |
	       (config->depth > CL_FEW_PLANS || config->predict ? CL_MINDS_SURPLUS : 0);
}

const struct cl_stage cl_backfill_stage = {
	.name = "clbackfill",
	.purpose = "plan start times, and start the jobs that delay no plan",
	.options = options,
	.defaults = &(const struct config){ .depth = INT64_MAX, .window = CL_FOREVER },
	.config_size = sizeof(struct config),
	.lists_examples = true,
	.run = run_backfill,
	.minds = minds,
};
