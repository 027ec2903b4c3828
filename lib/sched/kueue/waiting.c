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
split_into_sets(const cl_ledger *ledger, struct kueue_workload *workload)
{
	const struct cl_pod_set *last = NULL;

	cl_sort(workload->booking.jobs.at, workload->booking.jobs.count, sizeof(cl_id), by_set,
	        (void *)ledger);
	CL_EACH (id, workload->booking.jobs) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		const struct cl_pod_set *own = pod_set_of(ledger, *id);

		if (!last || !own->name || own->name != last->name || own->index != last->index)
			CL_EXTEND(workload->sets, workload->sets.count + 1);
		struct kueue_set *set = &workload->sets.at[workload->sets.count - 1];

		CL_PUSH(set->jobs, *id);
		set->count = (int32_t)CL_MIN((int64_t)set->count + job->tasks, INT32_MAX);
		set->min = set->jobs.count == 1 && job->min > 0 ? job->min : set->count;
		workload->was_preempting |= job->extra->plan && job->extra->plan->victims.count;
		workload->is_refused |= job->owner->labels.count &&
		                        cl_label_value(job->owner->labels, cl_intern(CL_REFUSED));
		last = own;
	}
}

static const void *
shape_of(const struct kueue *kueue, const struct kueue_workload *workload)
{
	CL_VEC(uint64_t) parts = { 0 };

	CL_PUSH(parts, (uint64_t)workload->booking.priority);
	for (size_t i = 0; i < workload->sets.count; i++) {
		const struct cl_job *job = kueue_job_of(kueue, workload, i);
		const struct kueue_set *set = &workload->sets.at[i];

		CL_PUSH(parts, cl_pair(job->request->id, job->constraints->id));
		CL_PUSH(parts, cl_pair((uint32_t)set->count, (uint32_t)set->min));
		CL_PUSH(parts,
		        (uintptr_t)cl_share(&job->lifecycle->pod_set, sizeof(struct cl_pod_set)));
	}
	const void *shape = cl_share(parts.at, parts.count * sizeof(*parts.at));

	free(parts.at);
	return shape;
}

void
kueue_gather(struct kueue *kueue, cl_ids jobs)
{
	struct cl_map places = { 0 };

	CL_EACH (job, jobs) {
		uint64_t *place = cl_map_put(&places, cl_workload_key(kueue->ledger, *job));

		if (!*place) {
			struct kueue_workload *first = cl_calloc(1, sizeof(*first));

			first->booking = cl_booking_for(kueue->ledger, *job);
			CL_PUSH(kueue->waiting, first);
			*place = kueue->waiting.count;
		}
		CL_PUSH(kueue->waiting.at[*place - 1]->booking.jobs, *job);
	}
	CL_EACH (workload, kueue->waiting) {
		split_into_sets(kueue->ledger, *workload);
		(*workload)->shape = shape_of(kueue, *workload);
	}
	cl_map_free(&places);
}

void
kueue_workload_free(struct kueue_workload *workload)
{
	CL_EACH (set, workload->sets)
		free(set->jobs.at);
	cl_booking_free(&workload->booking);
	kueue_assignment_free(&workload->assignment);
	CL_FREE_ALL(workload->sets.at, workload->tried.at, workload->only.at, workload);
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
