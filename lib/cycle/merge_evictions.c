/* The evictions in a proposal, and the rules that they must keep. */
#include "cycle/merge_private.h"
#include "ledger/life.h"

bool
cl_remote_job_is_victim(const struct cl_job *remote_job)
{
	for (size_t i = 0; remote_job->state == CL_RUNNING && remote_job->placement &&
	                   i < remote_job->placement->count;
	     i++)
		if (remote_job->placement->at[i].end != CL_UNSET)
			return true;
	return remote_job->state == CL_EVICTING;
}

static cl_sym
cause_of(const struct cl_job *remote_job)
{
	size_t count = remote_job->extra->evictions.count;

	return count ? remote_job->extra->evictions.at[count - 1].by : cl_intern("policy");
}

/* Checks that the job may be evicted at *end, which is chosen here if it is unset. */
static bool
may_evict(struct cl_merge *merge, cl_id remote_job, cl_id id, cl_time *end)
{
	const cl_ledger *ledger = merge->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id by = cl_model_find(ledger->model, CL_KIND_JOB,
	                         cause_of(&merge->proposal->jobs.at[remote_job]));
	cl_time earliest = cl_after(ledger->now, job->lifecycle->grace);

	if (job->lifecycle->interrupt == CL_NEVER)
		return cl_merge_refuse(merge, remote_job, "interrupt: it may never be evicted");
	if (by != CL_NONE && cl_job_at(ledger, by)->lifecycle->never_preempts)
		return cl_merge_refuse(merge, remote_job, "preempts: %s may evict nothing",
		                       cl_job_name(ledger, by));
	if (*end == CL_UNSET)
		*end = earliest;
	if (job->start != CL_UNSET)
		earliest = CL_MIN(earliest, cl_after(job->start, job->time_limit));
	if (*end < earliest && !merge->race)
		return cl_merge_refuse(merge, remote_job, "grace: it must have its whole grace");
	*end = CL_MAX(*end, earliest);
	return true;
}

/* An allocation on the entry's node that stays so far; one with the entry's devices if there is
 * any. */
static const struct cl_alloc *
staying_alloc(const cl_ledger *ledger, cl_id job, const struct cl_placement_entry *entry)
{
	const struct cl_alloc *found = NULL;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->node == entry->node && !alloc->planned && !alloc->leaving &&
		    (!found || (alloc->devices & entry->devices && alloc->slot == entry->slot)))
			found = alloc;
	return found;
}

/* How many more tasks the proposal evicts from the node than the ledger has. */
static int64_t
newly_leaving(const cl_ledger *ledger, cl_id job, const struct cl_placement *placement, size_t last)
{
	cl_id node = placement->at[last].node;
	int64_t staying = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->node == node && !alloc->planned && !alloc->leaving)
			staying += alloc->tasks;
	for (size_t i = 0; i < placement->count; i++)
		if (placement->at[i].node == node && (placement->at[i].end == CL_UNSET || i > last))
			staying -= placement->at[i].tasks;
	return CL_MIN(staying, placement->at[last].tasks);
}

static bool
evict_tasks(struct cl_merge *merge, cl_id remote_job, cl_id id, size_t *evicted)
{
	cl_ledger *ledger = merge->ledger;
	const struct cl_job *theirs = &merge->proposal->jobs.at[remote_job];
	const struct cl_placement *placement =
		cl_merged_placement(merge, remote_job, theirs->placement);
	size_t before = *evicted;

	for (size_t i = 0; placement && i < placement->count; i++) {
		cl_time end = placement->at[i].end;
		int64_t left = end == CL_UNSET ? 0 : newly_leaving(ledger, id, placement, i);

		if (left > 0 && !may_evict(merge, remote_job, id, &end))
			return false;
		while (left > 0) {
			const struct cl_alloc *alloc = staying_alloc(ledger, id, &placement->at[i]);
			int32_t tasks = (int32_t)CL_MIN(left, alloc->tasks);

			cl_evict_tasks(ledger, cl_alloc_id(ledger, alloc), tasks, cause_of(theirs),
			               end);
			left -= tasks;
			++*evicted;
		}
	}
	if (*evicted > before &&
	    cl_held_tasks(ledger, id, false) <
	            CL_MAX(1, cl_job_least(ledger->model, cl_job_at(ledger, id))))
		return cl_merge_refuse(merge, remote_job,
		                       "min: too few of its tasks would be left");
	return placement != NULL;
}

static bool
evict(struct cl_merge *merge, cl_id remote_job, size_t *evicted)
{
	const struct cl_job *theirs = &merge->proposal->jobs.at[remote_job];
	cl_id id = cl_merged_job(merge, remote_job);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_job_at(merge->ledger, id);
	cl_time end = theirs->end;

	/* A victim that has gone already has made its room. */
	if (merge->race && (!job || job->attempt > theirs->attempt || cl_is_finished(job)))
		return true;
	if (!cl_merge_is_current(merge, remote_job) || !job)
		return false;
	if (job->state == CL_EVICTING)
		return true;
	if (job->state != CL_RUNNING)
		return cl_merge_refuse(merge, remote_job,
		                       "state: only a running job can be evicted");
	if (theirs->state == CL_RUNNING)
		return evict_tasks(merge, remote_job, id, evicted);
	if (!may_evict(merge, remote_job, id, &end))
		return false;
	cl_evict(merge->ledger, id, cause_of(theirs), end);
	if (cl_leaving_mode(theirs))
		cl_set_eviction_mode(
			merge->ledger, id,
			&theirs->extra->evictions.at[theirs->extra->evictions.count - 1]);
	++*evicted;
	return true;
}

/* A gang goes whole, or keeps its minimums. */
static bool
gang_survives(const cl_ledger *ledger, const struct cl_gang *gang)
{
	int64_t running = 0, completed = 0;
	bool needed = false;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = cl_job_at(ledger, *member);

		if (job->state == CL_RUNNING && cl_is_entered(ledger, *member))
			running += cl_held_tasks(ledger, *member, false);
		completed += job->state == CL_COMPLETED ? job->tasks : 0;
		needed |= job->state == CL_EVICTING && cl_job_least(ledger->model, job) > 0;
	}
	return !running || (!needed && running + completed >= gang->min);
}

bool
cl_merge_evictions(struct cl_merge *merge, cl_ids remote_jobs, size_t *evicted)
{
	const cl_ledger *ledger = merge->ledger;
	cl_id_vec in_gangs = { 0 };
	cl_id checked = CL_NONE;
	bool legal = true;

	for (size_t i = 0; legal && i < remote_jobs.count; i++) {
		size_t before = *evicted;

		legal = evict(merge, remote_jobs.at[i], evicted);
		if (*evicted > before)
			CL_PUSH(in_gangs, remote_jobs.at[i]);
	}
	for (size_t i = 0; legal && i < in_gangs.count; i++) {
		cl_id gang = cl_job_at(ledger, cl_merged_job(merge, in_gangs.at[i]))->gang;

		if (gang != CL_NONE && gang != checked &&
		    !gang_survives(ledger, &ledger->model->gangs.at[gang]))
			legal = cl_merge_refuse(merge, in_gangs.at[i],
			                        "gang: the rest of %s would run below its minimum",
			                        cl_name(ledger->model->gangs.at[gang].name));
		checked = gang;
	}
	CL_VEC_FREE(in_gangs);
	return legal;
}
