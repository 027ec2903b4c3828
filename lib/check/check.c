/* The sweep over time. */
#include "check/sweep.h"

enum { MOST_WARNINGS = 10 };

static const struct cl_part *const parts[] = {
	&cl_job_part,    &cl_constraints_part, &cl_reservation_part, &cl_capacity_part,
	&cl_device_part, &cl_affinity_part,    &cl_spread_part,      &cl_gang_part,
	&cl_quota_part,  &cl_limit_part,       &cl_claim_part,
};

/* One sweep in progress. */
struct pass {
	struct cl_sweep *sweep;
	void *states[CL_COUNT(parts)];
	bool used[CL_COUNT(parts)];
	uint32_t *active; /* intervals, by job */
	cl_heap ends;
};

static void
endpoint(struct pass *pass, struct cl_interval *interval, int sign)
{
	struct cl_sweep *sweep = pass->sweep;
	struct cl_endpoint endpoint = { .interval = interval,
		                        .job = cl_interval_job(sweep, interval),
		                        .sign = sign };

	interval->active = sign > 0;
	if (!interval->gone) {
		cl_sum change = (cl_sum)sign * interval->entry.tasks;
		cl_sum here = cl_counts_add(&sweep->tasks,
		                            cl_pair(interval->job, interval->entry.node), change);

		endpoint.toggles_node =
			interval->entry.node != CL_NONE && here == CL_MAX(change, 0);
		endpoint.toggles_job = sign > 0 ? pass->active[interval->job]++ == 0
		                                : --pass->active[interval->job] == 0;
	}
	for (size_t i = 0; i < CL_COUNT(parts); i++)
		if (pass->used[i] && parts[i]->count && (!interval->gone || parts[i]->sees_gone))
			parts[i]->count(sweep, pass->states[i], &endpoint);
}

static void
judge(struct pass *pass, const struct cl_interval *interval)
{
	if (interval->gone || !cl_is_asked(pass->sweep, cl_interval_job(pass->sweep, interval)))
		return;
	for (size_t i = 0; i < CL_COUNT(parts); i++)
		if (pass->used[i])
			parts[i]->judge(pass->sweep, pass->states[i], interval);
}

static void
run_batch(struct pass *pass, size_t first, size_t end)
{
	struct cl_sweep *sweep = pass->sweep;
	struct cl_interval *intervals = sweep->intervals.at;

	sweep->time = intervals[first].when.start;
	sweep->phase = intervals[first].phase;
	sweep->batch++;
	/* Only a plan may count on what ends now: a job that moves now is still where it was. */
	if (sweep->phase == CL_PAST || sweep->phase == CL_PLANNED)
		while (pass->ends.count && pass->ends.at[0].key <= sweep->time)
			endpoint(pass, &intervals[cl_heap_pop(&pass->ends).id], -1);
	for (size_t s = first; s < end; s++) {
		endpoint(pass, &intervals[s], 1);
		if (intervals[s].when.end != CL_FOREVER)
			cl_heap_push(&pass->ends,
			             (struct cl_heap_item){ intervals[s].when.end, (cl_id)s, 0 });
	}
	for (size_t s = first; s < end; s++)
		judge(pass, &intervals[s]);
}

static void
run_sweep(struct cl_sweep *sweep, bool past)
{
	struct pass pass = { .sweep = sweep };

	cl_list_intervals(sweep, past);
	if (!sweep->intervals.count)
		return;
	pass.active = cl_calloc(sweep->model->jobs.count, sizeof(*pass.active));
	for (size_t i = 0; i < CL_COUNT(parts); i++) {
		pass.states[i] = cl_calloc(1, parts[i]->state_size + 1);
		pass.used[i] = !parts[i]->open || parts[i]->open(sweep, pass.states[i]);
	}
	for (size_t first = 0, end = 0; first < sweep->intervals.count; first = end) {
		const struct cl_interval *intervals = sweep->intervals.at;

		while (end < sweep->intervals.count &&
		       intervals[end].phase == intervals[first].phase &&
		       intervals[end].when.start == intervals[first].when.start)
			end++;
		run_batch(&pass, first, end);
	}
	for (size_t i = 0; i < CL_COUNT(parts); i++) {
		if (parts[i]->close)
			parts[i]->close(pass.states[i]);
		free(pass.states[i]);
	}
	free(pass.active);
	CL_VEC_FREE(pass.ends);
	cl_counts_free(&sweep->tasks);
}

/* The resources that a limit counts and no node has, such as licences. */
static bool *
find_cluster_wide(const struct cl_model *model)
{
	bool *wide = cl_calloc(CL_MAX_RESOURCES, sizeof(*wide));

	if (!model->limits.count)
		return wide;
	CL_EACH (limit, model->limits)
		CL_EACH (amount, limit->max)
			wide[amount->resource] |= !limit->slurm.count;
	CL_EACH (node, model->nodes)
		CL_EACH (amount, node->capacity)
			wide[amount->resource] = false;
	CL_EACH (offer, model->offers)
		CL_EACH (amount, offer->node.capacity)
			wide[amount->resource] = false;
	return wide;
}

void
cl_check(const struct cl_model *model, const struct cl_check_options *options,
         struct cl_check_verdict *verdict)
{
	struct cl_sweep sweep = {
		.model = model,
		.options = options,
		.verdict = verdict,
		.now = cl_model_now(model),
		.cluster_wide = find_cluster_wide(model),
	};

	*verdict = (struct cl_check_verdict){ 0 };
	run_sweep(&sweep, false);
	if (options->history)
		run_sweep(&sweep, true);
	if (verdict->jobs)
		cl_doubt_unmodelled(&sweep, "cluster", 0, model->cluster.unmodelled);
	free(sweep.cluster_wide);
	CL_VEC_FREE(sweep.intervals);
	cl_map_free(&sweep.found);
	cl_text_free(&sweep.words);
}

void
cl_verdict_free(struct cl_check_verdict *verdict)
{
	CL_VEC_FREE(verdict->findings);
	cl_arena_free(&verdict->arena);
}

void
cl_check_warnings(const struct cl_model *model, struct cl_notes *notes)
{
	struct cl_check_verdict verdict;

	cl_check(model, &(struct cl_check_options){ .loaded = true, .keep = MOST_WARNINGS },
	         &verdict);
	CL_EACH (finding, verdict.findings)
		if (finding->answer == CL_NO)
			cl_warn(notes, "%s", finding->message);
	if (verdict.violations > MOST_WARNINGS)
		cl_warn(notes, "the input breaks more rules than these; clcheck --all lists them");
	cl_verdict_free(&verdict);
}
