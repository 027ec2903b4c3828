#include "sched/slurm/foresee.h"

#include "rules/resources.h"
#include "sched/slurm/licenses.h"

/* One test of a job. */
struct forecast {
	struct cl_slurm *slurm;
	const struct cl_slurm_search *search;
	const cl_slurm_ends *ends;
	struct cl_query query;
	int64_t most_on_node;
	bool has_licenses; /* to wait for, which they are from 23.02 on */
};

/* Cheap, and false only if the job cannot fit at any instant up to this one. */
static bool
might_fit(struct forecast *forecast, cl_time when)
{
	struct cl_slurm *slurm = forecast->slurm;
	const cl_ledger *ledger = slurm->ledger;

	forecast->query.window = cl_window_at(ledger, forecast->query.id, when);
	memcpy(slurm->ready, forecast->search->usable, ledger->words * sizeof(uint64_t));
	cl_earliest_fit_narrow(slurm->run->placer, &forecast->query, slurm->ready);
	return forecast->most_on_node *
	               (int64_t)cl_bits_common(slurm->ready, slurm->ready, ledger->words) >=
	       CL_MAX(cl_job_least(ledger->model, forecast->query.job), 1);
}

static bool
lacks_licenses(const struct forecast *forecast, cl_time when)
{
	return forecast->has_licenses && !cl_slurm_has_licenses(forecast->slurm, forecast->query.id,
	                                                        forecast->slurm->ledger->now, when);
}

static bool
fits_at(struct forecast *forecast, cl_time when)
{
	return might_fit(forecast, when) && !lacks_licenses(forecast, when) &&
	       cl_slurm_choose(forecast->slurm, forecast->search, when);
}

static int
compare_ends(const void *first, const void *second)
{
	const struct cl_slurm_end *a = first, *b = second;

	return a->time != b->time ? CL_COMPARE(a->time, b->time) : CL_COMPARE(a->job, b->job);
}

static bool
is_still_so(const cl_ledger *ledger, const struct cl_slurm_end *end)
{
	if (!CL_CACHING || end->alloc >= ledger->allocs.count)
		return false;

	const struct cl_alloc *alloc = &ledger->allocs.at[end->alloc];

	return alloc->job == end->job && alloc->node == end->node && !alloc->planned &&
	       alloc->when.end == end->time;
}

/* Few change from one run to the next, so only the new ones are sorted, and merged in. */
static void
list_ends(struct cl_slurm *slurm)
{
	const cl_ledger *ledger = slurm->ledger;
	cl_slurm_ends *ends = &slurm->config->ends, fresh = { 0 };

	if (ends->count > 0 && slurm->ends_starts == slurm->starts + 1)
		return;
	slurm->ends_starts = slurm->starts + 1;

	bool *is_listed = cl_calloc(ledger->allocs.count, sizeof(*is_listed));

	CL_KEEP_IF(end, *ends, is_still_so(ledger, end));
	CL_EACH (end, *ends)
		is_listed[end->alloc] = true;
	CL_EACH (alloc, ledger->allocs)
		if (!is_listed[cl_alloc_id(ledger, alloc)] && alloc->job != CL_NONE &&
		    alloc->node != CL_NONE && !alloc->planned)
			CL_PUSH(fresh,
			        (struct cl_slurm_end){ alloc->when.end, alloc->job, alloc->node,
			                               cl_alloc_id(ledger, alloc) });
	CL_SORT(fresh, compare_ends);

	size_t old = ends->count, new = fresh.count;

	CL_APPEND(*ends, fresh);
	for (size_t to = ends->count; new;)
		ends->at[--to] = old && compare_ends(&ends->at[old - 1], &fresh.at[new - 1]) > 0
		                         ? ends->at[--old]
		                         : fresh.at[--new];
	CL_FREE_ALL(fresh.at, is_listed);
}

static size_t
count_until(const cl_slurm_ends *ends, cl_time time)
{
	size_t low = 0;

	for (size_t high = ends->count; low < high;) {
		size_t middle = (low + high) / 2;
		bool is_later = ends->at[middle].time > time;

		high = is_later ? middle : high;
		low = is_later ? low : middle + 1;
	}
	return low;
}

/* Moves past the next job's allocations. True if it has a usable node, or a wanted license. */
static bool
pass_job(const struct forecast *forecast, const uint64_t *usable, size_t *next)
{
	const cl_slurm_ends *ends = forecast->ends;
	const struct cl_slurm_end *first = &ends->at[*next];
	bool matters = forecast->has_licenses &&
	               cl_slurm_holds_wanted(forecast->slurm, first->job, forecast->query.id);

	for (; *next < ends->count && ends->at[*next].job == first->job &&
	       ends->at[*next].time == first->time;
	     ++*next)
		matters |= cl_bit(usable, ends->at[*next].node);
	return matters;
}

/* The last end, up to that time, of a job on the chosen nodes or with licenses that it needs. */
static cl_time
last_end_on(const struct forecast *forecast, const uint64_t *chosen, cl_time until)
{
	const cl_slurm_ends *ends = forecast->ends;

	for (size_t i = count_until(ends, until); i-- > 0;)
		if (cl_bit(chosen, ends->at[i].node) ||
		    lacks_licenses(forecast, ends->at[i].time - 1))
			return ends->at[i].time;
	return until;
}

/*
 * Slurm does not try again after each job that ends. It lets those that end after `gone` go in
 * batches, over a span that doubles, and gives the time of the last job in the first batch that is
 * enough. From 24.11 on, no batch reaches past `latest`.
 */
static cl_time
end_in_batches(struct forecast *forecast, const uint64_t *nodes, cl_time gone, cl_time latest)
{
	struct cl_slurm *slurm = forecast->slurm;
	const cl_slurm_ends *ends = forecast->ends;
	cl_time base = CL_UNSET, span = 30 * CL_SECOND, step = slurm->config->tuning.window_step;
	bool stops = slurm->config->tuning.version >= 2411;

	list_ends(slurm);
	for (size_t next = count_until(ends, gone); next < ends->count;) {
		cl_time last = CL_FOREVER;

		while (next < ends->count && !(stops && ends->at[next].time > latest)) {
			cl_time time = ends->at[next].time;

			if (!pass_job(forecast, nodes, &next))
				continue;
			last = time;
			if (base == CL_UNSET && time != CL_FOREVER)
				base = time - time % span + span;
			if (next < ends->count && ends->at[next].time > cl_after(base, span))
				break;
		}
		if (last == CL_FOREVER || last > latest)
			break;
		if (fits_at(forecast, last))
			return last;

		cl_time coming = next < ends->count ? ends->at[next].time : base;

		if (coming == CL_FOREVER)
			break;
		do
			span += step ? step * CL_MAX((coming - base - span) / step, 1) : span;
		while (coming - base > span);
	}
	return CL_FOREVER;
}

cl_time
cl_slurm_will_run(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time from,
                  cl_time later)
{
	int version = slurm->config->tuning.version;
	/* From 24.11 on, the jobs that end before the start being tried are gone at once. */
	cl_time gone = CL_MAX(slurm->ledger->now, version < 2411 ? 0 : from - (version < 2505));
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, search->job);
	cl_needs needs = cl_needs_of(ledger, job->request);
	struct forecast forecast = {
		slurm,
		search,
		&slurm->config->ends,
		.query = { .ledger = ledger, .id = search->job, .job = job, .needs = needs },
		.most_on_node = cl_fills_a_node(ledger, needs)   ? 1
		                : job->constraints->max_per_node ? job->constraints->max_per_node
		                                                 : job->tasks,
	};

	if (!might_fit(&forecast, CL_MAX(gone, later)))
		return CL_FOREVER;
	forecast.has_licenses =
		version >= 2302 && (job->request->charges.count ||
	                            cl_slurm_job_desc(slurm->config, search->job)->licenses);
	if (fits_at(&forecast, gone))
		return from;

	uint64_t *nodes = cl_slurm_nodes(slurm, search->usable);

	cl_slurm_whole_topo(slurm, search, nodes);

	cl_time start = end_in_batches(&forecast, nodes, gone, later);

	if (start != CL_FOREVER && version >= 2511) {
		cl_bits_and(nodes, search->chosen, slurm->ledger->words);
		cl_slurm_whole_topo(slurm, search, nodes);
		start = last_end_on(&forecast, nodes, start);
	}
	free(nodes);
	return CL_MAX(start, from);
}
