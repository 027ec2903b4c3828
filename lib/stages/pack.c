/* clpack: jobs in queue order, each on its best nodes. */
#include "base/json.h"
#include "place/pass.h"
#include "repack/repack.h"
#include "rules/quota_or_limit.h"
#include "stages/stage.h"

struct config {
	int score; /* or -1 */
	int64_t bypass;
	bool fewest;
	struct cl_search_limits limits;
};

static const struct cl_option options[] = {
	CL_OPT(CHOICE, "score", config, score, "NAME", "how to choose among the nodes that fit",
	       .choice = cl_scorer_name),
	CL_OPT(COUNT, "bypass", config, bypass, "N",
	       "let at most N later jobs start ahead of a waiting one (all)"),
	CL_OPT_FLAG("fewest", config, fewest,
	            "use the fewest nodes, or the least price if their prices differ"),
	CL_SEARCH_OPTIONS(config),
	{ 0 },
};

/* A waiting job, and how many jobs had started in this pass before it was tried. */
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
place_freely(struct cl_pass *pass, cl_id job)
{
	cl_pass_place(pass, job, &((struct progress *)pass->context)->how);
	return true;
}

static void
leave_waiting(struct progress *progress, const cl_ledger *ledger, cl_id job)
{
	int64_t most = progress->started +
	               CL_MAX(progress->bypass - cl_job_at(ledger, job)->extra->bypassed, 0);

	CL_PUSH(progress->passed, (struct passed){ job, progress->started });
	if (most < progress->most_started) {
		progress->most_started = most;
		progress->blocker = job;
	}
}

/* Whether the members that the gang needs wait only for room, and the cluster has that in all. */
static bool
gang_may_start(cl_placer *placer, cl_ids members)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	cl_sum *needed = cl_calloc(ledger->columns.count + 1, sizeof(*needed));
	bool may = true;

	CL_EACH (id, members) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		int32_t least = cl_job_least(ledger->model, job);

		if (least == 0 || !cl_is_waiting(job) || !cl_is_entered(ledger, *id))
			continue;
		may = may && cl_holds_its_place(placer, *id) &&
		      !cl_is_over_quota_or_limit_for_good(ledger, *id);
		CL_EACH (request, job->request->requests) {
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
	               ? !cl_is_over_quota_or_limit_for_good(ledger, job)
	               : gang_may_start(placer, cl_group_of(ledger, &job));
}

static bool
place_within_bypass(struct cl_pass *pass, cl_id job)
{
	struct progress *progress = pass->context;

	if (progress->started >= progress->most_started) {
		if (pass->explain)
			cl_explain_blocked(pass->placer, job, progress->blocker, "bypass");
		return pass->explain;
	}
	if ((pass->explain || cl_may_be_placed(pass->placer, job)) &&
	    cl_pass_place(pass, job, &progress->how) == CL_YES)
		progress->started++;
	else if (holds_others_back(pass->placer, job))
		leave_waiting(progress, cl_placer_ledger(pass->placer), job);
	return true;
}

static void
pack_by_score(const struct cl_run *run, const struct config *config)
{
	struct progress progress = { .bypass = config->bypass, .most_started = INT64_MAX };
	bool free_order = config->bypass > INT32_MAX;
	struct cl_pass pass = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .only_if_room = free_order,
		                .retry = free_order,
		                .after_admission = cl_run_admission(run, NULL),
		                .try_job = free_order ? place_freely : place_within_bypass,
		                .context = &progress };

	progress.how.scorer = config->score < 0 ? NULL : cl_scorers[config->score];
	progress.how.scores = run->all ? run->notes : NULL;
	cl_placer_prepare(run->placer, progress.how.scorer);
	cl_run_pass(&pass);
	CL_EACH (passed, progress.passed)
		if (progress.started > passed->started)
			cl_edit_extra(run->ledger, passed->job)->bypassed +=
				progress.started - passed->started;
	free(progress.passed.at);
}

static void
note_totals(const struct cl_run *run, const struct cl_repack *repack, bool by_price)
{
	struct cl_text *totals = &run->notes->totals;
	int64_t used = 0, unpriced = 0;
	cl_sum price = 0;

	for (cl_id id = 0; id < run->ledger->node_count; id++) {
		const struct cl_node *node = cl_node_at(run->ledger, id);
		bool in_use = !node->removed && cl_node_is_used(run->ledger, id);

		used += in_use;
		unpriced += !node->removed && node->price == CL_UNSET;
		price += in_use ? CL_MAX(node->price, 0) : 0;
	}
	if (by_price && unpriced)
		cl_warn(run->notes, "%lld node%s with no price counted as the dearest",
		        (long long)unpriced, cl_plural(unpriced));
	cl_json_string(totals, "objective", by_price ? "price" : "nodes");
	cl_json_integer(totals, "nodes_used", used);
	if (by_price || (used && !unpriced))
		cl_json_thousandths(totals, "price", by_price ? repack->cost : price);
	cl_note_bound(totals, repack->cost, repack->bound, by_price);
}

static void
place_daemons(const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);

		if (job->constraints->daemon && cl_is_waiting(job) && cl_is_asked(run, *id))
			cl_place(run->placer, *id, &(struct cl_how){ 0 });
	}
}

static void
pack_fewest(const struct cl_run *run, const struct cl_search_limits *limits)
{
	struct cl_search_budget search_budget =
		cl_search_budget_of(limits, cl_queue(run->ledger).count);
	struct cl_bin *nodes = cl_calloc(run->ledger->node_count + 1, sizeof(*nodes));
	struct cl_repack repack = { .placer = run->placer,
		                    .jobs = run->jobs,
		                    .search_budget = &search_budget,
		                    .nodes = nodes };
	bool by_price = cl_price_nodes(run->ledger, nodes);

	place_daemons(run);
	cl_repack(&repack);
	cl_place_waiting(run->placer, run->jobs, run->explain);
	repack.cost = cl_repack_cost(&repack);
	if (run->notes)
		note_totals(run, &repack, by_price);
	free(nodes);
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
		pack_fewest(run, &config->limits);
	else
		pack_by_score(run, config);
	cl_conclude_placing(run);
	return 0;
}

static unsigned
minds(const void *given, const struct cl_model *model)
{
	const struct config *config = given;
	bool counts_bypasses = config->bypass && config->bypass <= INT32_MAX;

	return config->fewest || counts_bypasses || cl_score_reads_workload(config->score)
	               ? CL_MINDS_EVERY_JOB
	               : 0;
}

const struct cl_stage cl_pack_stage = {
	.name = "clpack",
	.purpose = "place jobs in queue order by a score, or on the fewest nodes",
	.options = options,
	.defaults = &(const struct config){ .score = -1,
	                                    .bypass = INT64_MAX,
	                                    .limits.time_limit = CL_UNSET },
	.config_size = sizeof(struct config),
	.lists_examples = true,
	.run = run_pack,
	.minds = minds,
};
