/* clpack: jobs in queue order, each on its best nodes. */
#include "place/explain.h"
#include "place/walk.h"
#include "rules/allowance.h"
#include "stages/pack/fewest.h"
#include "stages/stage.h"

struct config {
	int score; /* or -1 */
	int64_t bypass;
	bool fewest;
	struct cl_search_limits limits;
};

static const struct cl_option options[] = {
	{ .name = "score",
	  .type = CL_OPTION_CHOICE,
	  .offset = offsetof(struct config, score),
	  .argument = "NAME",
	  .choice = cl_scorer_name,
	  .help = "how to choose among the nodes that fit" },
	{ .name = "bypass",
	  .type = CL_OPTION_COUNT,
	  .offset = offsetof(struct config, bypass),
	  .argument = "N",
	  .help = "let at most N later jobs start ahead of a waiting one (all)" },
	{ .name = "fewest",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, fewest),
	  .help = "use the fewest nodes, or the least price if their prices differ" },
	CL_SEARCH_OPTIONS(struct config, limits),
	{ 0 },
};

/* A waiting job, and how many jobs had started in this walk before its turn. */
struct passed {
	cl_id job;
	int64_t started;
};

struct progress {
	struct cl_how how;
	int64_t bypass;
	int64_t started;
	int64_t most_started; /* when this many have, the job at blocker may be passed no more */
	cl_id blocker;
	CL_VEC(struct passed) passed;
};

static bool
place_freely(struct cl_walk *walk, cl_id job)
{
	cl_walk_place(walk, job, &((struct progress *)walk->context)->how);
	return true;
}

static void
leave_waiting(struct progress *progress, const cl_ledger *ledger, cl_id job)
{
	int64_t most = progress->started +
	               CL_MAX(progress->bypass - cl_job_at(ledger, job)->rare->bypassed, 0);

	CL_PUSH(progress->passed, (struct passed){ job, progress->started });
	if (most < progress->most_started) {
		progress->most_started = most;
		progress->blocker = job;
	}
}

static bool
is_over_allowance_for_good(cl_ledger *ledger, cl_id job)
{
	cl_rule_set judged = CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA);
	cl_causes causes = { 0 };
	bool lasting = false;
	struct cl_ask ask;

	if (!ledger->model->limits.count && !cl_has_quotas(ledger))
		return false;
	cl_ask_open(&ask, ledger, job, cl_window_now(ledger, job), ~judged);
	cl_job_room(&ask, CL_MAX(1, cl_job_least(ledger->model, ask.job)), &causes);
	/* Where one flavor is too small, another may serve. */
	CL_EACH (cause, causes)
		lasting |=
			!cl_shortfall_of(ledger, cause).flavor && cl_cause_is_lasting(&ask, cause);
	CL_VEC_FREE(causes);
	return lasting;
}

/* Whether the members that the gang needs wait only for room, and the cluster has that in all. */
static bool
gang_may_start(cl_placer *placer, cl_ids members)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	cl_sum *needed = cl_alloc(ledger->columns.count + 1, sizeof(*needed));
	bool may = true;

	CL_EACH (id, members) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		int32_t least = cl_job_least(ledger->model, job);

		if (least == 0 || !cl_is_waiting(job) || !cl_is_entered(ledger, *id))
			continue;
		may = may && cl_holds_its_place(placer, *id) &&
		      !is_over_allowance_for_good(ledger, *id);
		CL_EACH (request, job->size->requests) {
			size_t resource = request->resource;

			if (resource >= ledger->columns.count ||
			    ledger->columns.at[resource].cluster_wide)
				continue;
			needed[resource] += (cl_sum)least * request->value;
			may = may && needed[resource] <= ledger->columns.at[resource].total;
		}
	}
	free(needed);
	return may;
}

/* Nobody waits behind a job that no amount of waiting would help. */
static bool
holds_others_back(cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(placer);

	if (!cl_holds_its_place(placer, job))
		return false;
	return cl_job_at(ledger, job)->gang == CL_NONE
	               ? !is_over_allowance_for_good(ledger, job)
	               : gang_may_start(placer, cl_unit_of(ledger, &job));
}

static bool
place_within_bypass(struct cl_walk *walk, cl_id job)
{
	struct progress *progress = walk->context;

	if (progress->started >= progress->most_started) {
		if (walk->explain)
			cl_explain_blocked(walk->placer, job, progress->blocker, "bypass");
		return walk->explain;
	}
	if ((walk->explain || cl_may_fit(walk->placer, job)) &&
	    cl_walk_place(walk, job, &progress->how) == CL_YES)
		progress->started++;
	else if (holds_others_back(walk->placer, job))
		leave_waiting(progress, cl_placer_ledger(walk->placer), job);
	return true;
}

static void
pack_by_score(const struct cl_run *run, const struct config *config)
{
	struct progress progress = { .bypass = config->bypass, .most_started = INT64_MAX };
	bool free_order = config->bypass > INT32_MAX;
	struct cl_walk walk = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .only_if_room = free_order,
		                .retry = free_order,
		                .turn = free_order ? place_freely : place_within_bypass,
		                .context = &progress };

	progress.how.scorer = config->score < 0 ? NULL : cl_scorers[config->score];
	progress.how.scores = run->all ? run->notes : NULL;
	cl_placer_prepare(run->placer, progress.how.scorer);
	cl_walk(&walk);
	CL_EACH (passed, progress.passed)
		if (progress.started > passed->started)
			cl_edit_rare(run->ledger, passed->job)->bypassed +=
				progress.started - passed->started;
	free(progress.passed.at);
}

static int
run_pack(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;

	if (config->fewest && (config->score >= 0 || config->bypass != INT64_MAX))
		return cl_error_set(err, "--fewest cannot be used with --score or --bypass");
	if (!config->fewest && cl_search_is_limited(&config->limits))
		return cl_error_set(err, "--steps, --time-limit and --seed need --fewest");
	if (config->fewest)
		cl_pack_fewest(run, &config->limits);
	else
		pack_by_score(run, config);
	cl_conclude_placing(run);
	return 0;
}

const struct cl_stage cl_pack_stage = {
	.name = "clpack",
	.purpose = "place jobs in queue order by a score, or on the fewest nodes",
	.options = options,
	.defaults = &(const struct config){ .score = -1,
	                                    .bypass = INT64_MAX,
	                                    .limits.time_limit = CL_UNSET },
	.config_size = sizeof(struct config),
	.run = run_pack,
};
