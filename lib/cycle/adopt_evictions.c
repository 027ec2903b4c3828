/* The evictions in an answer, and the rules that they must keep. */
#include "cycle/adoption.h"
#include "ledger/life.h"

bool
cl_twin_is_victim(const struct cl_job *twin)
{
	for (size_t i = 0;
	     twin->state == CL_RUNNING && twin->placement && i < twin->placement->count; i++)
		if (twin->placement->at[i].end != CL_UNSET)
			return true;
	return twin->state == CL_EVICTING;
}

static cl_sym
cause_of(const struct cl_job *twin)
{
	size_t count = twin->rare->evictions.count;

	return count ? twin->rare->evictions.at[count - 1].by : cl_intern("policy");
}

/* Checks that the job may be evicted at *end, which is chosen here if it is unset. */
static bool
may_evict(struct cl_adoption *adoption, cl_id twin, cl_id id, cl_time *end)
{
	const cl_ledger *ledger = adoption->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id by = cl_model_find(ledger->model, CL_KIND_JOB,
	                         cause_of(&adoption->answer->jobs.at[twin]));
	cl_time earliest = cl_after(ledger->now, job->traits->grace);

	if (job->traits->interrupt == CL_NEVER)
		return cl_adoption_refuse(adoption, twin, "interrupt: it may never be evicted");
	if (by != CL_NONE && cl_job_at(ledger, by)->traits->never_preempts)
		return cl_adoption_refuse(adoption, twin, "preempts: %s may evict nothing",
		                          cl_name(cl_job_at(ledger, by)->name));
	if (*end == CL_UNSET)
		*end = earliest;
	if (job->start != CL_UNSET)
		earliest = CL_MIN(earliest, cl_after(job->start, job->time_limit));
	if (*end < earliest && !adoption->race)
		return cl_adoption_refuse(adoption, twin, "grace: it must have its whole grace");
	*end = CL_MAX(*end, earliest);
	return true;
}

/* A hold on the spot's node that stays so far; one with the spot's devices if there is any. */
static const struct cl_hold *
staying_hold(const cl_ledger *ledger, cl_id job, const struct cl_spot *spot)
{
	const struct cl_hold *found = NULL;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->node == spot->node && !hold->planned && !hold->leaving &&
		    (!found || (hold->devices & spot->devices && hold->slot == spot->slot)))
			found = hold;
	return found;
}

/* How many more tasks the answer evicts from the node than the ledger has. */
static int64_t
newly_leaving(const cl_ledger *ledger, cl_id job, const struct cl_placement *placement, size_t last)
{
	cl_id node = placement->at[last].node;
	int64_t staying = 0;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->node == node && !hold->planned && !hold->leaving)
			staying += hold->tasks;
	for (size_t i = 0; i < placement->count; i++)
		if (placement->at[i].node == node && (placement->at[i].end == CL_UNSET || i > last))
			staying -= placement->at[i].tasks;
	return CL_MIN(staying, placement->at[last].tasks);
}

static bool
evict_tasks(struct cl_adoption *adoption, cl_id twin, cl_id id, size_t *evicted)
{
	cl_ledger *ledger = adoption->ledger;
	const struct cl_job *theirs = &adoption->answer->jobs.at[twin];
	const struct cl_placement *placement =
		cl_adopted_placement(adoption, twin, theirs->placement);
	size_t before = *evicted;

	for (size_t i = 0; placement && i < placement->count; i++) {
		cl_time end = placement->at[i].end;
		int64_t left = end == CL_UNSET ? 0 : newly_leaving(ledger, id, placement, i);

		if (left > 0 && !may_evict(adoption, twin, id, &end))
			return false;
		while (left > 0) {
			const struct cl_hold *hold = staying_hold(ledger, id, &placement->at[i]);
			int32_t tasks = (int32_t)CL_MIN(left, hold->tasks);

			cl_evict_tasks(ledger, cl_hold_id(ledger, hold), tasks, cause_of(theirs),
			               end);
			left -= tasks;
			++*evicted;
		}
	}
	if (*evicted > before &&
	    cl_held_tasks(ledger, id, false) <
	            CL_MAX(1, cl_job_least(ledger->model, cl_job_at(ledger, id))))
		return cl_adoption_refuse(adoption, twin,
		                          "min: too few of its tasks would be left");
	return placement != NULL;
}

static bool
evict(struct cl_adoption *adoption, cl_id twin, size_t *evicted)
{
	const struct cl_job *theirs = &adoption->answer->jobs.at[twin];
	cl_id id = cl_adopted_job(adoption, twin);
	const struct cl_job *job = id == CL_NONE ? NULL : cl_job_at(adoption->ledger, id);
	cl_time end = theirs->end;

	/* A victim that has gone already has made its room. */
	if (adoption->race && (!job || job->attempt > theirs->attempt || cl_is_finished(job)))
		return true;
	if (!cl_adoption_is_current(adoption, twin) || !job)
		return false;
	if (job->state == CL_EVICTING)
		return true;
	if (job->state != CL_RUNNING)
		return cl_adoption_refuse(adoption, twin,
		                          "state: only a running job can be evicted");
	if (theirs->state == CL_RUNNING)
		return evict_tasks(adoption, twin, id, evicted);
	if (!may_evict(adoption, twin, id, &end))
		return false;
	cl_evict(adoption->ledger, id, cause_of(theirs), end);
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
cl_adopt_evictions(struct cl_adoption *adoption, cl_ids twins, size_t *evicted)
{
	const cl_ledger *ledger = adoption->ledger;
	cl_id_vec in_gangs = { 0 };
	cl_id checked = CL_NONE;
	bool legal = true;

	for (size_t i = 0; legal && i < twins.count; i++) {
		size_t before = *evicted;

		legal = evict(adoption, twins.at[i], evicted);
		if (*evicted > before)
			CL_PUSH(in_gangs, twins.at[i]);
	}
	for (size_t i = 0; legal && i < in_gangs.count; i++) {
		cl_id gang = cl_job_at(ledger, cl_adopted_job(adoption, in_gangs.at[i]))->gang;

		if (gang != CL_NONE && gang != checked &&
		    !gang_survives(ledger, &ledger->model->gangs.at[gang]))
			legal = cl_adoption_refuse(
				adoption, in_gangs.at[i],
				"gang: the rest of %s would run below its minimum",
				cl_name(ledger->model->gangs.at[gang].name));
		checked = gang;
	}
	CL_VEC_FREE(in_gangs);
	return legal;
}
