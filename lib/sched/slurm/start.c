/* Starting a job, and when select/cons_tres expects to be able to. */
#include "sched/slurm/start.h"

static cl_time *
ready_times_of(struct cl_slurm *slurm, const struct cl_request *request)
{
	size_t nodes = slurm->ledger->node_count;
	uint64_t *index = cl_map_put(&slurm->ready_index, request->id);

	if (!*index) {
		CL_PUSH(slurm->ready_times,
		        (struct cl_slurm_ready){
				UINT64_MAX,
				cl_arena_alloc(&slurm->arena, (nodes + 1) * sizeof(cl_time)) });
		*index = slurm->ready_times.count;
	}
	struct cl_slurm_ready *ready_times = &slurm->ready_times.at[*index - 1];

	for (size_t i = 0; ready_times->starts != slurm->starts && i < nodes; i++)
		ready_times->ready[i] = CL_UNSET;
	ready_times->starts = slurm->starts;
	return ready_times->ready;
}

bool
cl_slurm_might_fit(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, search->job);
	int64_t most = job->constraints->max_per_node ? job->constraints->max_per_node : job->tasks;
	int64_t wanted = CL_MAX(cl_job_least(ledger->model, job), 1);
	cl_time *ready = ready_times_of(slurm, job->request);

	CL_EACH_BIT (node, search->usable, ledger->words) {
		if (ready[node] == CL_UNSET)
			ready[node] =
				cl_first_fit_time(ledger, node, cl_needs_of(ledger, job->request),
			                          1, 1, ledger->now, CL_FOREVER);
		if (ready[node] <= when && (wanted -= most) <= 0)
			return true;
	}
	return false;
}

static bool
fits_at(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	return cl_slurm_might_fit(slurm, search, when) && cl_slurm_choose(slurm, search, when);
}

static int
compare_ends(const void *first, const void *second)
{
	const struct cl_slurm_end *a = first, *b = second;

	return a->time != b->time ? CL_COMPARE(a->time, b->time) : CL_COMPARE(a->job, b->job);
}

static void
list_ends(struct cl_slurm *slurm)
{
	if (slurm->ends.count > 0 && slurm->ends_starts == slurm->starts)
		return;
	slurm->ends_starts = slurm->starts;
	slurm->ends.count = 0;
	CL_EACH (alloc, slurm->ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE && !alloc->planned)
			CL_PUSH(slurm->ends,
			        (struct cl_slurm_end){ alloc->when.end, alloc->job, alloc->node });
	CL_SORT(slurm->ends, compare_ends);
}

/* Moves past the next job's allocations. True if one is on a usable node. */
static bool
pass_job(const struct cl_slurm *slurm, const uint64_t *usable, size_t *next)
{
	const struct cl_slurm_end *first = &slurm->ends.at[*next];
	bool matters = false;

	for (; *next < slurm->ends.count && compare_ends(first, &slurm->ends.at[*next]) == 0;
	     ++*next)
		matters |= cl_bit(usable, slurm->ends.at[*next].node);
	return matters;
}

/*
 * Slurm does not try again after each job that ends. It lets them go in batches, over a span that
 * doubles, and gives the time of the last job in the first batch that is enough.
 */
cl_time
cl_slurm_foresee(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time latest)
{
	cl_time base = CL_UNSET, span = 30 * CL_SECOND, step = slurm->config->tuning.window_step;

	if (fits_at(slurm, search, slurm->ledger->now))
		return slurm->ledger->now;
	list_ends(slurm);
	for (size_t next = 0; next < slurm->ends.count;) {
		cl_time last = CL_FOREVER;

		while (next < slurm->ends.count) {
			cl_time time = slurm->ends.at[next].time;

			if (!pass_job(slurm, search->usable, &next))
				continue;
			last = time;
			if (base == CL_UNSET && time != CL_FOREVER)
				base = time - time % span + span;
			if (next < slurm->ends.count &&
			    slurm->ends.at[next].time > cl_after(base, span))
				break;
		}
		if (last == CL_FOREVER || last > latest)
			break;
		if (fits_at(slurm, search, last))
			return last;

		cl_time coming = next < slurm->ends.count ? slurm->ends.at[next].time : base;

		if (coming == CL_FOREVER)
			break;
		do
			span += step ? step * CL_MAX((coming - base - span) / step, 1) : span;
		while (coming - base > span);
	}
	return CL_FOREVER;
}

/* Which limit on nodes the chosen ones would break, if any. */
static const char *
node_limit_reason(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_ledger *ledger = slurm->ledger;
	cl_mark trial = cl_trial(ledger);
	struct cl_query query;

	slurm->causes.count = 0;
	cl_query_open(&query, ledger, search->job, cl_window_now(ledger, search->job),
	              CL_NODE_RULES & ~CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	CL_EACH_BIT (node, search->chosen, ledger->words) {
		if (cl_node_max_tasks(&query, node, 1, &slurm->causes) < 1)
			break;
		cl_take(ledger, &(struct cl_alloc){ .job = search->job,
		                                    .node = node,
		                                    .tasks = 1,
		                                    .slot = -1,
		                                    .when = query.window.span });
	}
	const char *reason = cl_slurm_first_refusal(slurm->config, &query, &slurm->causes).reason;

	cl_rollback(ledger, trial);
	return reason;
}

enum cl_slurm_outcome
cl_slurm_start(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_placer *placer = slurm->run->placer;
	bool alone = cl_job_at(slurm->ledger, search->job)->gang == CL_NONE;

	if (alone && (!cl_may_fit(placer, search->job) ||
	              !cl_slurm_choose(slurm, search, slurm->ledger->now)))
		return CL_SLURM_BUSY;
	/* Rules that Slurm lacks may need other nodes than those that it would choose. */
	if ((alone && cl_place(placer, search->job, &(struct cl_how){ .nodes = search->chosen }) ==
	                      CL_YES) ||
	    cl_place(placer, search->job, &(struct cl_how){ .nodes = search->usable }) == CL_YES) {
		slurm->starts++;
		return CL_SLURM_STARTED;
	}
	const char *reason = alone ? node_limit_reason(slurm, search) : NULL;

	if (reason)
		cl_slurm_say(slurm, search->job, reason, true);
	return reason ? CL_SLURM_LIMITED : CL_SLURM_BUSY;
}
