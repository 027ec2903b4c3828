/* Queued jobs as workloads and pod sets. */
#include "sched/kueue/kueue.h"

static const struct cl_pod_set *
pod_set_of(const cl_ledger *ledger, cl_id job)
{
	return &cl_job_at(ledger, job)->lifecycle->pod_set;
}

static int
by_set(const void *a, const void *b, void *ledger)
{
	CL_ORDER_BY(pod_set_of(ledger, *(const cl_id *)a)->index,
	            pod_set_of(ledger, *(const cl_id *)b)->index);
	return cl_id_compare(a, b);
}

/* A job that names no pod set is one by itself. */
static void
split_into_sets(struct kueue *kueue, struct kueue_workload *workload)
{
	const cl_ledger *ledger = kueue->ledger;
	const struct cl_pod_set *last = NULL;

	workload->sets.at = kueue->sets.at + kueue->sets.count;
	CL_EACH (id, workload->booking.jobs) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		const struct cl_pod_set *own = pod_set_of(ledger, *id);

		if (!last || !own->name || own->name != last->name || own->index != last->index) {
			CL_PUSH(kueue->sets, (struct kueue_set){ .jobs.at = id });
			workload->sets.count++;
		}
		struct kueue_set *set = &kueue->sets.at[kueue->sets.count - 1];

		set->jobs.count++;
		set->count = (int32_t)CL_MIN((int64_t)set->count + job->tasks, INT32_MAX);
		set->min = set->jobs.count == 1 && job->min > 0 ? job->min : set->count;
		workload->was_preempting |= job->extra->plan && job->extra->plan->victims.count;
		workload->is_refused |= job->owner->labels.count &&
		                        cl_label_value(job->owner->labels, cl_intern(CL_REFUSED));
		last = own;
	}
}

static const void *
shape_of(const struct kueue *kueue, const struct kueue_workload *workload, uint64_t *parts)
{
	size_t count = 0;

	parts[count++] = (uint64_t)workload->booking.priority;
	for (size_t i = 0; i < workload->sets.count; i++) {
		const struct cl_job *job = kueue_job_of(kueue, workload, i);
		const struct kueue_set *set = &workload->sets.at[i];

		parts[count++] = cl_pair(job->request->id, job->constraints->id);
		parts[count++] = cl_pair((uint32_t)set->count, (uint32_t)set->min);
		parts[count++] =
			(uintptr_t)cl_share(&job->lifecycle->pod_set, sizeof(struct cl_pod_set));
	}
	return cl_share(parts, count * sizeof(*parts));
}

void
kueue_gather(struct kueue *kueue, cl_id_vec *jobs)
{
	uint64_t *parts = cl_resize(NULL, 1 + 3 * jobs->count, sizeof(*parts));

	cl_group_workloads(kueue->ledger, jobs);
	CL_RESERVE(kueue->workloads, jobs->count);
	CL_RESERVE(kueue->sets, jobs->count);
	for (size_t i = 0; i < jobs->count;) {
		struct kueue_workload *workload = &kueue->workloads.at[kueue->workloads.count++];

		*workload = (struct kueue_workload){
			.booking = cl_first_booking(kueue->ledger,
			                            (cl_ids){ jobs->at + i, jobs->count - i })
		};
		cl_sort(jobs->at + i, workload->booking.jobs.count, sizeof(cl_id), by_set,
		        kueue->ledger);
		split_into_sets(kueue, workload);
		workload->shape = shape_of(kueue, workload, parts);
		CL_PUSH(kueue->waiting, workload);
		i += workload->booking.jobs.count;
	}
	free(parts);
}

void
kueue_workloads_free(struct kueue *kueue)
{
	CL_EACH (workload, kueue->workloads) {
		/* Most were like one that failed, and were never tried. */
		if (workload->outcome == KUEUE_UNTRIED)
			continue;
		kueue_assignment_free(&workload->assignment);
		CL_FREE_ALL(workload->booking.holding.uses.at, workload->booking.holding.seats.at,
		            workload->tried.at, workload->only.at);
	}
	CL_FREE_ALL((void *)kueue->waiting.at, kueue->workloads.at, kueue->sets.at);
}

void
kueue_group_of(const struct kueue *kueue, const struct kueue_workload *workload, cl_id set,
               cl_id_vec *sets)
{
	cl_sym group = kueue_job_of(kueue, workload, set)->lifecycle->pod_set.group;

	sets->count = 0;
	if (!group)
		CL_PUSH(*sets, set);
	for (cl_id i = 0; group && i < workload->sets.count; i++)
		if (kueue_job_of(kueue, workload, i)->lifecycle->pod_set.group == group)
			CL_PUSH(*sets, i);
	if (sets->count && sets->at[0] != set)
		sets->count = 0;
}
