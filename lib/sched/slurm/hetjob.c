#include "sched/slurm/hetjob.h"

#include "sched/slurm/reservation.h"
#include "sched/slurm/select.h"

void
cl_slurm_note_component(cl_slurm_components *all, const struct cl_slurm_entry *entry, cl_time start)
{
	struct cl_slurm_component latest = { entry->job, entry->partition, start };
	struct cl_slurm_component *known = CL_FIND(each, *all, each->job == entry->job);

	if (!known)
		CL_PUSH(*all, latest);
	else if (start < known->start)
		*known = latest;
}

static cl_id
gang_of(const struct cl_slurm *slurm, cl_id job)
{
	return cl_job_at(slurm->ledger, job)->gang;
}

cl_time
cl_slurm_others_start(const struct cl_slurm *slurm, const cl_slurm_components *all, cl_id job)
{
	cl_time start = slurm->ledger->now;

	CL_EACH (other, *all)
		if (other->job != job && gang_of(slurm, other->job) == gang_of(slurm, job))
			start = CL_MAX(start, other->start);
	return start;
}

/* It takes its nodes out of unused, since no two components share one. */
static bool
start_component(struct cl_slurm *slurm, const struct cl_slurm_component *component,
                uint64_t *unused)
{
	uint64_t *usable = cl_slurm_nodes(slurm, unused), *chosen = cl_slurm_nodes(slurm, NULL);
	struct cl_slurm_search search = { component->job, component->partition, usable, chosen };
	cl_time now = slurm->ledger->now;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		usable[i] &= component->partition->nodes[i];
	cl_slurm_avoid_reservations(slurm, component->job, component->partition, false, &now,
	                            usable);

	bool started = cl_slurm_choose(slurm, &search, now) &&
	               cl_place(slurm->run->placer, component->job,
	                        &(struct cl_how){ .nodes = chosen, .alone = true }) == CL_YES;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		unused[i] &= ~chosen[i];
	CL_FREE_ALL(usable, chosen);
	return started;
}

static bool
start_hetjob(struct cl_slurm *slurm, const cl_slurm_components *all, cl_id job)
{
	cl_ledger *ledger = slurm->ledger;
	cl_id gang = gang_of(slurm, job);
	cl_ids members = cl_group_of(ledger, &job);

	if (CL_ANY(member, members,
	           cl_is_waiting(cl_job_at(ledger, *member)) &&
	                   !CL_ANY(each, *all, each->job == *member && each->start <= ledger->now)))
		return false;
	/* A gang that no Slurm made may have a rule for its members together. */
	if (ledger->model->gangs.at[gang].within || ledger->model->gangs.at[gang].min != CL_UNSET)
		return cl_place(slurm->run->placer, job, &(struct cl_how){ 0 }) == CL_YES;

	uint64_t *unused = cl_slurm_nodes(slurm, slurm->open);
	cl_mark trial = cl_trial(ledger);
	bool started =
		CL_ALL(each, *all,
	               gang_of(slurm, each->job) != gang || start_component(slurm, each, unused));

	(started ? cl_keep : cl_rollback)(ledger, trial);
	free(unused);
	return started;
}

size_t
cl_slurm_start_hetjobs(struct cl_slurm *slurm, const cl_slurm_components *all)
{
	struct cl_map tried = { 0 };
	size_t started = 0;

	CL_EACH (component, *all)
		if (cl_is_waiting(cl_job_at(slurm->ledger, component->job)) &&
		    !(*cl_map_put(&tried, gang_of(slurm, component->job)))++)
			started += start_hetjob(slurm, all, component->job);
	cl_map_free(&tried);
	slurm->starts += started;
	return started;
}
