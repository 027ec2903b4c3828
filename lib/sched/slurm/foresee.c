#include "sched/slurm/foresee.h"

#include "rules/resources.h"
#include "sched/slurm/licenses.h"

/* Cheap, and false only if the job cannot fit at any instant up to this one. */
static bool
might_fit(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, search->job);
	struct cl_query query = { .ledger = ledger,
		                  .id = search->job,
		                  .job = job,
		                  .window = cl_window_at(ledger, search->job, when),
		                  .needs = cl_needs_of(ledger, job->request) };
	int64_t most = cl_fills_a_node(ledger, query.needs) ? 1
	               : job->constraints->max_per_node     ? job->constraints->max_per_node
	                                                    : job->tasks;

	memcpy(slurm->ready, search->usable, ledger->words * sizeof(uint64_t));
	cl_earliest_fit_narrow(slurm->run->placer, &query, slurm->ready);
	return most * (int64_t)cl_bits_common(slurm->ready, slurm->ready, ledger->words) >=
	       CL_MAX(cl_job_least(ledger->model, job), 1);
}

static bool
fits_at(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time when)
{
	return might_fit(slurm, search, when) &&
	       (slurm->config->tuning.version < 2302 ||
	        cl_slurm_has_licenses(slurm, search->job, slurm->ledger->now, when)) &&
	       cl_slurm_choose(slurm, search, when);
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

/* Moves past the next job's allocations. True if it has a usable node, or a wanted license. */
static bool
pass_job(struct cl_slurm *slurm, cl_id job, const uint64_t *usable, size_t *next)
{
	const struct cl_slurm_end *first = &slurm->ends.at[*next];
	bool matters = slurm->config->tuning.version >= 2302 &&
	               cl_slurm_holds_wanted(slurm, first->job, job);

	for (; *next < slurm->ends.count && compare_ends(first, &slurm->ends.at[*next]) == 0;
	     ++*next)
		matters |= cl_bit(usable, slurm->ends.at[*next].node);
	return matters;
}

/* The last end, up to that time, of a job on the chosen nodes or with licenses that it needs. */
static cl_time
last_end_on(struct cl_slurm *slurm, cl_id job, const uint64_t *chosen, cl_time until)
{
	for (size_t i = slurm->ends.count; i-- > 0;)
		if (slurm->ends.at[i].time <= until &&
		    (cl_bit(chosen, slurm->ends.at[i].node) ||
		     !cl_slurm_has_licenses(slurm, job, slurm->ledger->now,
		                            slurm->ends.at[i].time - 1)))
			return slurm->ends.at[i].time;
	return until;
}

/*
 * Slurm does not try again after each job that ends. It lets those that end after `gone` go in
 * batches, over a span that doubles, and gives the time of the last job in the first batch that is
 * enough. From 24.11 on, no batch reaches past `latest`.
 */
static cl_time
end_in_batches(struct cl_slurm *slurm, const struct cl_slurm_search *search, const uint64_t *nodes,
               cl_time gone, cl_time latest)
{
	cl_time base = CL_UNSET, span = 30 * CL_SECOND, step = slurm->config->tuning.window_step;
	bool stops = slurm->config->tuning.version >= 2411;
	size_t next = 0;

	list_ends(slurm);
	while (next < slurm->ends.count && slurm->ends.at[next].time <= gone)
		next++;
	while (next < slurm->ends.count) {
		cl_time last = CL_FOREVER;

		while (next < slurm->ends.count && !(stops && slurm->ends.at[next].time > latest)) {
			cl_time time = slurm->ends.at[next].time;

			if (!pass_job(slurm, search->job, nodes, &next))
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

cl_time
cl_slurm_will_run(struct cl_slurm *slurm, const struct cl_slurm_search *search, cl_time from,
                  cl_time later)
{
	int version = slurm->config->tuning.version;
	/* From 24.11 on, the jobs that end before the start being tried are gone at once. */
	cl_time gone = CL_MAX(slurm->ledger->now, version < 2411 ? 0 : from - (version < 2505));

	if (!might_fit(slurm, search, CL_MAX(gone, later)))
		return CL_FOREVER;
	if (fits_at(slurm, search, gone))
		return from;

	uint64_t *nodes = cl_slurm_nodes(slurm, search->usable);

	cl_slurm_whole_topo(slurm, search, nodes);

	cl_time start = end_in_batches(slurm, search, nodes, gone, later);

	if (start != CL_FOREVER && version >= 2511) {
		cl_bits_and(nodes, search->chosen, slurm->ledger->words);
		cl_slurm_whole_topo(slurm, search, nodes);
		start = last_end_on(slurm, search->job, nodes, start);
	}
	free(nodes);
	return CL_MAX(start, from);
}
