#include "sched/slurm/preemptable.h"

#include "ledger/commit.h"

const struct cl_slurm_class *
cl_slurm_class_of(struct cl_slurm *slurm, cl_id job)
{
	const struct cl_slurm_job_desc *desc = cl_slurm_job_desc(slurm->config, job);
	uint64_t *index = cl_map_put(&slurm->class_index, cl_pair(desc->partition, desc->qos));

	if (!*index) {
		struct cl_slurm_class class =
			cl_slurm_read_class(slurm->config, desc->partition, desc->qos);

		CL_PUSH(slurm->classes, cl_arena_copy(&slurm->arena, &class, sizeof(class)));
		*index = slurm->classes.count;
	}
	return slurm->classes.at[*index - 1];
}

bool
cl_slurm_may_preempt(struct cl_slurm *slurm, cl_id job)
{
	return slurm->config->preemption.is_on && cl_slurm_class_of(slurm, job)->has_preemptees &&
	       !cl_job_at(slurm->ledger, job)->lifecycle->never_preempts;
}

/* Whether the plugin puts the job above the other, whatever the other's mode. */
static bool
is_above(struct cl_slurm *slurm, cl_id job, cl_id other)
{
	const struct cl_slurm_class *own = cl_slurm_class_of(slurm, job),
				    *its = cl_slurm_class_of(slurm, other);
	int order = CL_COMPARE(cl_job_at(slurm->ledger, job)->priority,
	                       cl_job_at(slurm->ledger, other)->priority);

	if (!slurm->config->preemption.by_qos)
		return its->partition && own->tier > its->tier && (!own->by_priority || order >= 0);
	if (own->qos == its->qos)
		return own->qos && own->within && order > 0;
	return CL_ANY(qos, own->preempts, *qos == its->qos) && (!own->by_priority || order > 0);
}

static cl_time
start_of(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return job->state == CL_ASSIGNED ? ledger->now : job->start;
}

cl_time
cl_slurm_exempt_until(struct cl_slurm *slurm, cl_id job)
{
	cl_time start = start_of(slurm->ledger, job);

	return start == CL_UNSET ? start
	                         : cl_after(start, cl_slurm_class_of(slurm, job)->exempt_time);
}

static bool
is_immune(const struct cl_job *job)
{
	return job->lifecycle->interrupt == CL_NEVER || job->constraints->daemon;
}

static enum cl_slurm_shield
shield_of_component(struct cl_slurm *slurm, cl_id id, cl_id preemptor)
{
	const struct cl_slurm_preemption *preemption = &slurm->config->preemption;
	const struct cl_job *job = cl_job_at(slurm->ledger, id);

	if (is_immune(job) || !is_above(slurm, preemptor, id))
		return CL_SLURM_NOT_BELOW;
	if (!preemption->by_qos && cl_slurm_class_of(slurm, id)->mode == CL_NO_MODE)
		return CL_SLURM_MODE_OFF;
	if ((double)job->priority > preemption->exempt_priority)
		return CL_SLURM_EXEMPT_PRIORITY;
	return cl_slurm_exempt_until(slurm, id) > slurm->ledger->now ? CL_SLURM_EXEMPT_TIME
	                                                             : CL_SLURM_EXPOSED;
}

enum cl_slurm_shield
cl_slurm_shield_of(struct cl_slurm *slurm, cl_id job, cl_id preemptor)
{
	cl_ids group = cl_group_of(slurm->ledger, &job);
	enum cl_slurm_shield most = CL_SLURM_EXPOSED;

	CL_EACH (member, group) {
		enum cl_slurm_shield shield = shield_of_component(slurm, *member, preemptor);

		most = CL_MAX(most, shield);
	}
	return most;
}

bool
cl_slurm_is_on(const struct cl_slurm *slurm, cl_id job, const uint64_t *nodes)
{
	cl_ids group = cl_group_of(slurm->ledger, &job);

	CL_EACH (member, group)
		CL_EACH_JOB_ALLOC (alloc, slurm->ledger, *member)
			if (!alloc->planned && alloc->node != CL_NONE && cl_bit(nodes, alloc->node))
				return true;
	return false;
}

static bool
share_a_license(const struct cl_job *job, const struct cl_job *other)
{
	return CL_ANY(charge, job->request->charges,
	              cl_amount_or(other->request->charges, charge->resource, 0) > 0 &&
	                      cl_starts_with(cl_resource_name(charge->resource), "license/"));
}

/* In the order of the input. Free it. */
static cl_id_vec
list_placed(const cl_ledger *ledger)
{
	cl_id_vec jobs = { 0 };

	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE && alloc->node != CL_NONE && !alloc->planned)
			CL_PUSH(jobs, cl_group_of(ledger, &alloc->job).at[0]);
	cl_sort_ids(&jobs);
	return jobs;
}

/* The youngest first if so configured, and otherwise the lowest class and then the smallest. */
static int64_t
order_of(struct cl_slurm *slurm, cl_id job)
{
	cl_id_vec nodes = { 0 };

	if (slurm->config->preemption.youngest_first)
		return ~start_of(slurm->ledger, job);
	CL_EACH_JOB_ALLOC (alloc, slurm->ledger, job)
		CL_PUSH(nodes, alloc->node);
	cl_sort_ids(&nodes);
	free(nodes.at);
	return CL_MIN(cl_slurm_class_of(slurm, job)->rank, 0xffff) * 0x10000 +
	       (int64_t)CL_MIN(nodes.count, 0xffff);
}

CL_ASCENDING(by_order, struct cl_slurm_candidate, order)

cl_slurm_candidates
cl_slurm_find_preemptable(struct cl_slurm *slurm, cl_id preemptor,
                          const struct cl_slurm_partition *partition, enum cl_slurm_shield most)
{
	cl_ledger *ledger = slurm->ledger;
	cl_slurm_candidates found = { 0 };

	if (!cl_slurm_may_preempt(slurm, preemptor))
		return found;

	cl_id_vec placed = list_placed(ledger);

	CL_EACH (job, placed) {
		enum cl_slurm_shield shield = cl_slurm_shield_of(slurm, *job, preemptor);

		if (shield > CL_MAX(most, CL_SLURM_EXEMPT_TIME) ||
		    (!cl_slurm_is_on(slurm, *job, partition->nodes) &&
		     !share_a_license(cl_job_at(ledger, preemptor), cl_job_at(ledger, *job))))
			continue;
		if (shield == CL_SLURM_EXEMPT_TIME)
			cl_retry_at(ledger, cl_slurm_exempt_until(slurm, *job));
		if (shield <= most)
			CL_PUSH(found,
			        (struct cl_slurm_candidate){ *job, cl_slurm_class_of(slurm, *job),
			                                     order_of(slurm, *job) });
	}
	CL_VEC_FREE(placed);
	cl_sort(found.at, found.count, sizeof(*found.at), by_order, NULL);
	return found;
}

/* The gang scheduler goes by tiers alone. From 25.11 on it heeds a cluster's exempt time. */
static bool
yields_cores(struct cl_slurm *slurm, cl_id id, cl_id preemptor)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const struct cl_slurm_class *class = cl_slurm_class_of(slurm, id);

	if (!class->partition || class->tier >= cl_slurm_class_of(slurm, preemptor)->tier ||
	    is_immune(job) || job->gang != CL_NONE ||
	    (!slurm->config->preemption.by_qos && class->mode == CL_NO_MODE))
		return false;
	return slurm->config->tuning.version < 2511 || class->mode != CL_MODE_SUSPEND ||
	       cl_is_suspended(job) || cl_slurm_exempt_until(slurm, id) <= slurm->ledger->now ||
	       !slurm->config->preemption.has_exempt_time;
}

cl_slurm_candidates
cl_slurm_find_lower_tiers(struct cl_slurm *slurm, cl_id preemptor, const uint64_t *nodes)
{
	cl_slurm_candidates found = { 0 };

	if (!slurm->config->preemption.gang || !cl_slurm_may_preempt(slurm, preemptor))
		return found;

	cl_id_vec placed = list_placed(slurm->ledger);

	CL_EACH (job, placed)
		if (yields_cores(slurm, *job, preemptor) && cl_slurm_is_on(slurm, *job, nodes))
			CL_PUSH(found,
			        (struct cl_slurm_candidate){ *job, cl_slurm_class_of(slurm, *job),
			                                     start_of(slurm->ledger, *job) });
	CL_VEC_FREE(placed);
	cl_sort(found.at, found.count, sizeof(*found.at), by_order, NULL);
	return found;
}

static bool
gives_up(struct cl_slurm *slurm, const struct cl_alloc *alloc, cl_id preemptor, bool *only_cpus)
{
	enum cl_slurm_shield shield = shield_of_component(slurm, alloc->job, preemptor);

	if (shield == CL_SLURM_EXEMPT_TIME)
		cl_retry_at(slurm->ledger, cl_slurm_exempt_until(slurm, alloc->job));
	*only_cpus = shield != CL_SLURM_EXPOSED ||
	             cl_slurm_class_of(slurm, alloc->job)->mode == CL_MODE_SUSPEND;
	return shield == CL_SLURM_EXPOSED ||
	       (slurm->config->preemption.gang && yields_cores(slurm, alloc->job, preemptor));
}

static int64_t
most_tasks_on(struct cl_slurm *slurm, cl_id id, cl_id node)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_needs needs = cl_needs_of(ledger, job->request);
	cl_sum most = job->constraints->max_per_node ? job->constraints->max_per_node : job->tasks;

	CL_EACH (need, needs) {
		const cl_qty *column = ledger->columns.at[need->resource].free;
		cl_sum room = column ? column[node] : 0;

		if (!need->per_task || room >= most * need->per_task)
			continue;
		CL_EACH_NODE_ALLOC (alloc, ledger, node) {
			cl_needs held = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);
			const struct cl_need *same =
				CL_FIND(each, held, each->resource == need->resource);
			bool only_cpus;

			if (same && !alloc->planned && gives_up(slurm, alloc, id, &only_cpus) &&
			    (!only_cpus || need->resource == CL_CPU))
				room += cl_alloc_takes(alloc, same);
		}
		most = CL_MIN(most, CL_MAX(room, 0) / need->per_task);
	}
	return (int64_t)most;
}

bool
cl_slurm_might_preempt(struct cl_slurm *slurm, cl_id id, const uint64_t *nodes)
{
	int64_t wanted =
		CL_MAX(cl_job_least(slurm->ledger->model, cl_job_at(slurm->ledger, id)), 1);

	if (cl_slurm_may_preempt(slurm, id))
		CL_EACH_BIT (node, nodes, slurm->ledger->words)
			if ((wanted -= most_tasks_on(slurm, id, node)) <= 0)
				return true;
	return false;
}

/* A job's order is its place in the queue, were there no preemption. */
static bool
goes_first(struct cl_slurm *slurm, const struct cl_slurm_candidate *a,
           const struct cl_slurm_candidate *b)
{
	return is_above(slurm, a->job, b->job) ||
	       (!is_above(slurm, b->job, a->job) && a->order < b->order);
}

/* The comparison is not transitive, so the result depends on this being glibc's merge sort. */
static void
merge_sort(struct cl_slurm *slurm, struct cl_slurm_candidate *jobs, size_t count,
           struct cl_slurm_candidate *spare)
{
	size_t half = count / 2, left = 0, right = half;

	if (count < 2)
		return;
	merge_sort(slurm, jobs, half, spare);
	merge_sort(slurm, jobs + half, count - half, spare);
	memcpy(spare, jobs, half * sizeof(*jobs));
	while (left < half)
		if (right == count || goes_first(slurm, &spare[left], &jobs[right])) {
			jobs[left + right - half] = spare[left];
			left++;
		} else {
			jobs[left + right - half] = jobs[right];
			right++;
		}
}

CL_ASCENDING(by_job, struct cl_slurm_candidate, job)

void
cl_slurm_put_preemptors_first(struct cl_slurm *slurm, cl_id_vec *order)
{
	cl_slurm_candidates eligible = { 0 };

	for (size_t i = 0; i < order->count; i++)
		if (cl_is_eligible(slurm->ledger, order->at[i]))
			CL_PUSH(eligible,
			        (struct cl_slurm_candidate){ order->at[i], NULL, (int64_t)i });

	struct cl_slurm_candidate *spare = cl_calloc(eligible.count + 1, sizeof(*spare));

	cl_sort(eligible.at, eligible.count, sizeof(*eligible.at), by_job, NULL);
	merge_sort(slurm, eligible.at, eligible.count, spare);
	for (size_t i = 0, next = 0; next < eligible.count; i++)
		if (cl_is_eligible(slurm->ledger, order->at[i]))
			order->at[i] = eligible.at[next++].job;
	CL_FREE_ALL(spare, eligible.at);
}
