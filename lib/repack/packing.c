#include "repack/packing.h"

#include "ledger/life.h"
#include "rules/verify.h"

void
cl_packing_free(struct cl_packing *packing)
{
	CL_VEC_FREE(packing->assignments);
	CL_VEC_FREE(packing->entries);
}

static int
compare_entries(const void *first, const void *second)
{
	const struct cl_placement_entry *a = first, *b = second;

	CL_ORDER_BY(a->node, b->node);
	CL_ORDER_BY(a->devices, b->devices);
	CL_ORDER_BY(a->slot, b->slot);
	return cl_grants_compare(a->grants, b->grants);
}

void
cl_packing_add(struct cl_packing *packing, const cl_ledger *ledger, cl_id job)
{
	struct cl_assignment assignment = { job, cl_job_at(ledger, job)->flavor,
		                            packing->entries.count, 0 };

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (!alloc->planned && alloc->node != CL_NONE)
			CL_PUSH(packing->entries, cl_entry_of_alloc(alloc, CL_UNSET));
	assignment.count = packing->entries.count - assignment.first;
	if (assignment.count > 1)
		qsort(packing->entries.at + assignment.first, assignment.count,
		      sizeof(struct cl_placement_entry), compare_entries);
	CL_PUSH(packing->assignments, assignment);
}

void
cl_packing_copy(struct cl_packing *packing, const struct cl_packing *from,
                const struct cl_assignment *assignment)
{
	CL_PUSH(packing->assignments,
	        (struct cl_assignment){ assignment->job, assignment->flavor, packing->entries.count,
	                                assignment->count });
	CL_EACH_ENTRY (entry, from, assignment)
		CL_PUSH(packing->entries, *entry);
}

void
cl_packing_cut(struct cl_packing *packing, size_t count)
{
	if (count >= packing->assignments.count)
		return;
	packing->entries.count = packing->assignments.at[count].first;
	packing->assignments.count = count;
}

void
cl_packing_of_assigned(struct cl_packing *packing, cl_ledger *ledger,
                       const struct cl_selector *jobs)
{
	cl_ids queue = cl_queue(ledger);
	struct cl_map gangs = { 0 };

	cl_packing_cut(packing, 0);
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (job->state != CL_ASSIGNED || job->constraints->daemon)
			continue;
		struct cl_subject subject = cl_job_subject(job), before = subject;

		before.state = cl_intern(cl_state_names[CL_QUEUED]);
		if ((!cl_selects(jobs, &subject) && !cl_selects(jobs, &before)) ||
		    (job->gang != CL_NONE && (*cl_map_put(&gangs, job->gang))++))
			continue;
		cl_ids group = cl_group_of(ledger, id);

		CL_EACH (member, group)
			if (cl_job_at(ledger, *member)->state == CL_ASSIGNED)
				cl_packing_add(packing, ledger, *member);
	}
	cl_map_free(&gangs);
}

void
cl_packing_lift(const struct cl_packing *packing, cl_ledger *ledger)
{
	CL_EACH (assignment, packing->assignments)
		if (cl_job_at(ledger, assignment->job)->state == CL_ASSIGNED)
			cl_unassign(ledger, assignment->job);
}

size_t
cl_packing_group(const struct cl_packing *packing, const cl_ledger *ledger, size_t first)
{
	cl_id gang = cl_job_at(ledger, packing->assignments.at[first].job)->gang;
	size_t end = first + 1;

	while (gang != CL_NONE && end < packing->assignments.count &&
	       cl_job_at(ledger, packing->assignments.at[end].job)->gang == gang)
		end++;
	return end - first;
}

int64_t
cl_assignment_tasks(const struct cl_packing *packing, const struct cl_assignment *assignment)
{
	int64_t tasks = 0;

	CL_EACH_ENTRY (entry, packing, assignment)
		tasks += entry->tasks;
	return tasks;
}

bool
cl_take_assignment(cl_ledger *ledger, const struct cl_packing *packing,
                   const struct cl_assignment *assignment, struct cl_window window)
{
	struct cl_placement *placement = cl_calloc(
		1, sizeof(*placement) + assignment->count * sizeof(struct cl_placement_entry));

	CL_EACH_ENTRY (entry, packing, assignment)
		placement->at[placement->count++] = *entry;
	if (cl_job_at(ledger, assignment->job)->flavor != assignment->flavor)
		cl_edit_job(ledger, assignment->job)->flavor = assignment->flavor;
	bool taken = cl_take_checked(ledger, assignment->job, placement, window, NULL);

	free(placement);
	return taken;
}

static bool
take_member(cl_ledger *ledger, const struct cl_packing *packing,
            const struct cl_assignment *assignment, cl_time start)
{
	bool later = start > ledger->now;

	if (!cl_is_waiting(cl_job_at(ledger, assignment->job)) ||
	    cl_job_at(ledger, assignment->job)->extra->plan ||
	    !cl_take_assignment(ledger, packing, assignment,
	                        later ? cl_window_at(ledger, assignment->job, start)
	                              : cl_window_now(ledger, assignment->job)))
		return false;
	if (later)
		cl_plan(ledger, assignment->job, (cl_ids){ 0 }, false);
	else
		cl_assign(ledger, assignment->job);
	return true;
}

struct taking {
	cl_ledger *ledger;
	const cl_time *starts;
};

static bool
take_group(void *context, const struct cl_packing *packing, size_t first)
{
	const struct taking *taking = context;
	cl_ledger *ledger = taking->ledger;
	const struct cl_assignment *group = &packing->assignments.at[first];
	size_t count = cl_packing_group(packing, ledger, first), taken = 0;
	cl_time start = ledger->now;
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0; taking->starts && i < count; i++)
		CL_EACH_ENTRY (entry, packing, &group[i])
			start = CL_MAX(start, taking->starts[entry->node]);
	for (size_t before = SIZE_MAX; taken != before && taken < count;) {
		before = taken;
		for (size_t i = 0; i < count; i++)
			taken += take_member(ledger, packing, &group[i], start);
	}
	(taken == count ? cl_keep : cl_rollback)(ledger, mark);
	return taken == count;
}

static cl_id_vec
groups_of(const struct cl_packing *packing, const cl_ledger *ledger)
{
	cl_id_vec groups = { 0 };

	for (size_t i = 0; i < packing->assignments.count;
	     i += cl_packing_group(packing, ledger, i))
		if (packing->assignments.at[i].count)
			CL_PUSH(groups, (cl_id)i);
	return groups;
}

bool
cl_packing_in_any_order(const struct cl_packing *packing, const cl_ledger *ledger,
                        bool (*step)(void *, const struct cl_packing *, size_t), void *context)
{
	cl_id_vec left = groups_of(packing, ledger);

	for (size_t before = 0; left.count != before;) {
		before = left.count;
		left.count = 0;
		for (size_t i = 0; i < before; i++)
			if (!step(context, packing, left.at[i]))
				left.at[left.count++] = left.at[i];
	}
	free(left.at);
	return !left.count;
}

bool
cl_packing_take(const struct cl_packing *packing, cl_ledger *ledger, const cl_time *start)
{
	CL_EACH (assignment, packing->assignments)
		if (assignment->count)
			cl_drop_plan(ledger, assignment->job);
	return cl_packing_in_any_order(packing, ledger, take_group,
	                               &(struct taking){ ledger, start });
}

static int
by_bulk(const void *first, const void *second, void *context)
{
	const double *bulks = context;

	return CL_COMPARE(bulks[*(const cl_id *)second], bulks[*(const cl_id *)first]);
}

/* The share of the cluster that one of the job's tasks takes, summed over the resources. */
static double
task_bulk(cl_ledger *ledger, cl_id job)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->request);
	double bulk = cl_rough_part_of_device(ledger, cl_job_at(ledger, job)->request) /
	              (double)(ledger->node_count + 1);

	CL_EACH (need, needs)
		bulk += (double)(need->per_task + need->per_node) /
		        ((double)ledger->columns.at[need->resource].total + 1);
	return bulk;
}

cl_id_vec
cl_packing_largest_first(const struct cl_packing *packing, cl_ledger *ledger)
{
	double *bulks = cl_calloc(packing->assignments.count + 1, sizeof(*bulks));
	cl_id_vec groups = groups_of(packing, ledger);

	CL_EACH (group, groups) {
		cl_id job = packing->assignments.at[*group].job;

		bulks[*group] = cl_any_required(cl_job_at(ledger, job)->constraints->near)
		                        ? -1
		                        : task_bulk(ledger, job);
	}
	cl_sort(groups.at, groups.count, sizeof(cl_id), by_bulk, bulks);
	free(bulks);
	return groups;
}

void
cl_packing_by_size(struct cl_packing *sorted, const struct cl_packing *packing, cl_ledger *ledger)
{
	cl_id_vec groups = cl_packing_largest_first(packing, ledger);

	cl_packing_cut(sorted, 0);
	CL_EACH (first, groups)
		for (size_t i = 0, count = cl_packing_group(packing, ledger, *first); i < count;
		     i++)
			cl_packing_copy(sorted, packing, &packing->assignments.at[*first + i]);
	free(groups.at);
}

static bool
waits_alone(const cl_ledger *ledger, const struct cl_assignment *group, size_t count)
{
	cl_ids members = cl_group_of(ledger, &group->job);

	size_t waiting = CL_SUM(size_t, member, members, cl_is_waiting(cl_job_at(ledger, *member)));
	return waiting == count;
}

bool
cl_place_as_before(cl_placer *placer, const struct cl_packing *packing, size_t first,
                   const uint64_t *nodes)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	const struct cl_assignment *group = &packing->assignments.at[first];
	size_t count = cl_packing_group(packing, ledger, first);
	struct cl_how how = { .scorer = &cl_best_fit_scorer,
		              .nodes = nodes,
		              .steps = 2000,
		              .alone = !waits_alone(ledger, group, count) };
	struct written {
		int32_t tasks, min;
	} *written = cl_calloc(count, sizeof(*written));
	cl_mark mark = cl_trial(ledger);
	bool placed = true;

	/* For the while, each is a rigid job of that many tasks, which keeps its flavor. */
	for (size_t i = 0; i < count; i++) {
		struct cl_job *job = cl_edit_job(ledger, group[i].job);

		written[i] = (struct written){ job->tasks, job->min };
		job->tasks = job->min = (int32_t)cl_assignment_tasks(packing, &group[i]);
		job->flavor = group[i].flavor;
		job->state = job->flavor ? CL_ADMITTED : job->state;
	}
	for (size_t i = 0; placed && i < (how.alone ? count : 1); i++)
		placed = cl_place(placer, group[i].job, &how) == CL_YES;
	for (size_t i = 0; placed && i < count; i++) {
		struct cl_job *job = cl_edit_job(ledger, group[i].job);

		job->tasks = written[i].tasks;
		job->min = written[i].min;
	}
	(placed ? cl_keep : cl_rollback)(ledger, mark);
	free(written);
	return placed;
}

bool
cl_node_is_used(const cl_ledger *ledger, cl_id node)
{
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned && !cl_job_at(ledger, alloc->job)->constraints->daemon)
			return true;
	return false;
}

double
cl_node_load(cl_ledger *ledger, cl_id node)
{
	int64_t load = 0; /* whole numbers, since the order of the allocations must not show */

	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned && !cl_job_at(ledger, alloc->job)->constraints->daemon)
			load += (int64_t)(0x1p40 *
			                  CL_MIN(task_bulk(ledger, alloc->job) * alloc->tasks, 1));
	return (double)load;
}
