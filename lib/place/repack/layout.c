#include "place/repack/layout.h"

#include "ledger/life.h"
#include "ledger/queue.h"
#include "place/repack/measures.h"
#include "rules/verify.h"

void
cl_layout_free(struct cl_layout *layout)
{
	CL_VEC_FREE(layout->berths);
	CL_VEC_FREE(layout->spots);
}

static int
compare_spots(const void *first, const void *second)
{
	const struct cl_spot *a = first, *b = second;

	if (a->node != b->node)
		return CL_COMPARE(a->node, b->node);
	return a->devices != b->devices ? CL_COMPARE(a->devices, b->devices)
	                                : CL_COMPARE(a->slot, b->slot);
}

void
cl_layout_add(struct cl_layout *layout, const cl_ledger *ledger, cl_id job)
{
	struct cl_berth berth = { job, cl_job_at(ledger, job)->flavor, layout->spots.count, 0 };

	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (!hold->planned && hold->node != CL_NONE)
			CL_PUSH(layout->spots,
			        (struct cl_spot){ hold->node, hold->tasks, hold->devices, CL_UNSET,
			                          hold->slot });
	berth.count = layout->spots.count - berth.first;
	if (berth.count > 1)
		qsort(layout->spots.at + berth.first, berth.count, sizeof(struct cl_spot),
		      compare_spots);
	CL_PUSH(layout->berths, berth);
}

void
cl_layout_copy(struct cl_layout *layout, const struct cl_layout *from, const struct cl_berth *berth)
{
	CL_PUSH(layout->berths,
	        (struct cl_berth){ berth->job, berth->flavor, layout->spots.count, berth->count });
	CL_EACH_SPOT (spot, from, berth)
		CL_PUSH(layout->spots, *spot);
}

void
cl_layout_cut(struct cl_layout *layout, size_t count)
{
	if (count >= layout->berths.count)
		return;
	layout->spots.count = layout->berths.at[count].first;
	layout->berths.count = count;
}

void
cl_layout_of_assigned(struct cl_layout *layout, cl_ledger *ledger, const struct cl_selector *jobs)
{
	cl_ids queue = cl_queue(ledger);
	struct cl_map gangs = { 0 };

	cl_layout_cut(layout, 0);
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (job->state != CL_ASSIGNED || job->terms->daemon)
			continue;
		struct cl_subject subject = cl_job_subject(job), before = subject;

		before.state = cl_intern(cl_state_names[CL_QUEUED]);
		if ((!cl_selects(jobs, &subject) && !cl_selects(jobs, &before)) ||
		    (job->gang != CL_NONE && (*cl_map_put(&gangs, job->gang))++))
			continue;
		cl_ids unit = cl_unit_of(ledger, id);

		CL_EACH (member, unit)
			if (cl_job_at(ledger, *member)->state == CL_ASSIGNED)
				cl_layout_add(layout, ledger, *member);
	}
	cl_map_free(&gangs);
}

void
cl_layout_lift(const struct cl_layout *layout, cl_ledger *ledger)
{
	CL_EACH (berth, layout->berths)
		if (cl_job_at(ledger, berth->job)->state == CL_ASSIGNED)
			cl_unassign(ledger, berth->job);
}

size_t
cl_layout_unit(const struct cl_layout *layout, const cl_ledger *ledger, size_t first)
{
	cl_id gang = cl_job_at(ledger, layout->berths.at[first].job)->gang;
	size_t end = first + 1;

	while (gang != CL_NONE && end < layout->berths.count &&
	       cl_job_at(ledger, layout->berths.at[end].job)->gang == gang)
		end++;
	return end - first;
}

int64_t
cl_berth_tasks(const struct cl_layout *layout, const struct cl_berth *berth)
{
	int64_t tasks = 0;

	CL_EACH_SPOT (spot, layout, berth)
		tasks += spot->tasks;
	return tasks;
}

bool
cl_take_berth(cl_ledger *ledger, const struct cl_layout *layout, const struct cl_berth *berth,
              struct cl_window window)
{
	struct cl_placement *placement =
		cl_alloc(1, sizeof(*placement) + berth->count * sizeof(struct cl_spot));

	CL_EACH_SPOT (spot, layout, berth)
		placement->at[placement->count++] = *spot;
	if (cl_job_at(ledger, berth->job)->flavor != berth->flavor)
		cl_edit_job(ledger, berth->job)->flavor = berth->flavor;
	bool taken = cl_take_checked(ledger, berth->job, placement, window, NULL);

	free(placement);
	return taken;
}

static bool
take_member(cl_ledger *ledger, const struct cl_layout *layout, const struct cl_berth *berth,
            cl_time start)
{
	bool later = start > ledger->now;

	if (!cl_is_waiting(cl_job_at(ledger, berth->job)) ||
	    cl_job_at(ledger, berth->job)->rare->plan ||
	    !cl_take_berth(ledger, layout, berth,
	                   later ? cl_window_at(ledger, berth->job, start)
	                         : cl_window_now(ledger, berth->job)))
		return false;
	if (later)
		cl_plan(ledger, berth->job, (cl_ids){ 0 }, false);
	else
		cl_assign(ledger, berth->job);
	return true;
}

struct taking {
	cl_ledger *ledger;
	const cl_time *starts;
};

static bool
take_unit(void *context, const struct cl_layout *layout, size_t first)
{
	const struct taking *taking = context;
	cl_ledger *ledger = taking->ledger;
	const struct cl_berth *unit = &layout->berths.at[first];
	size_t count = cl_layout_unit(layout, ledger, first), taken = 0;
	cl_time start = ledger->now;
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0; taking->starts && i < count; i++)
		CL_EACH_SPOT (spot, layout, &unit[i])
			start = CL_MAX(start, taking->starts[spot->node]);
	for (size_t before = SIZE_MAX; taken != before && taken < count;) {
		before = taken;
		for (size_t i = 0; i < count; i++)
			taken += take_member(ledger, layout, &unit[i], start);
	}
	(taken == count ? cl_keep : cl_rollback)(ledger, mark);
	return taken == count;
}

static cl_id_vec
units_of(const struct cl_layout *layout, const cl_ledger *ledger)
{
	cl_id_vec units = { 0 };

	for (size_t i = 0; i < layout->berths.count; i += cl_layout_unit(layout, ledger, i))
		if (layout->berths.at[i].count)
			CL_PUSH(units, (cl_id)i);
	return units;
}

bool
cl_layout_in_any_order(const struct cl_layout *layout, const cl_ledger *ledger,
                       bool (*step)(void *, const struct cl_layout *, size_t), void *context)
{
	cl_id_vec left = units_of(layout, ledger);

	for (size_t before = 0; left.count != before;) {
		before = left.count;
		left.count = 0;
		for (size_t i = 0; i < before; i++)
			if (!step(context, layout, left.at[i]))
				left.at[left.count++] = left.at[i];
	}
	free(left.at);
	return !left.count;
}

bool
cl_layout_take(const struct cl_layout *layout, cl_ledger *ledger, const cl_time *start)
{
	CL_EACH (berth, layout->berths)
		if (berth->count)
			cl_drop_plan(ledger, berth->job);
	return cl_layout_in_any_order(layout, ledger, take_unit, &(struct taking){ ledger, start });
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
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, job)->size);
	double bulk = cl_rough_part_of_device(ledger, cl_job_at(ledger, job)->size) /
	              (double)(ledger->node_count + 1);

	CL_EACH (need, needs)
		bulk += (double)(need->per_task + need->per_node) /
		        ((double)ledger->columns.at[need->resource].total + 1);
	return bulk;
}

cl_id_vec
cl_layout_largest_first(const struct cl_layout *layout, cl_ledger *ledger)
{
	double *bulks = cl_alloc(layout->berths.count + 1, sizeof(*bulks));
	cl_id_vec units = units_of(layout, ledger);

	CL_EACH (unit, units) {
		cl_id job = layout->berths.at[*unit].job;

		bulks[*unit] = cl_any_required(cl_job_at(ledger, job)->terms->near)
		                       ? -1
		                       : task_bulk(ledger, job);
	}
	cl_sort(units.at, units.count, sizeof(cl_id), by_bulk, bulks);
	free(bulks);
	return units;
}

void
cl_layout_by_size(struct cl_layout *sorted, const struct cl_layout *layout, cl_ledger *ledger)
{
	cl_id_vec units = cl_layout_largest_first(layout, ledger);

	cl_layout_cut(sorted, 0);
	CL_EACH (first, units)
		for (size_t i = 0, count = cl_layout_unit(layout, ledger, *first); i < count; i++)
			cl_layout_copy(sorted, layout, &layout->berths.at[*first + i]);
	free(units.at);
}

static bool
waits_alone(const cl_ledger *ledger, const struct cl_berth *unit, size_t count)
{
	cl_ids members = cl_unit_of(ledger, &unit->job);
	size_t waiting = 0;

	CL_EACH (member, members)
		waiting += cl_is_waiting(cl_job_at(ledger, *member));
	return waiting == count;
}

bool
cl_place_as_before(cl_placer *placer, const struct cl_layout *layout, size_t first,
                   const uint64_t *nodes)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	const struct cl_berth *unit = &layout->berths.at[first];
	size_t count = cl_layout_unit(layout, ledger, first);
	struct cl_how how = { .scorer = &cl_best_fit_scorer,
		              .nodes = nodes,
		              .steps = 2000,
		              .alone = !waits_alone(ledger, unit, count) };
	struct written {
		int32_t tasks, min;
	} *written = cl_alloc(count, sizeof(*written));
	cl_mark mark = cl_trial(ledger);
	bool placed = true;

	/* For the while, each is a rigid job of that size, which keeps its flavor. */
	for (size_t i = 0; i < count; i++) {
		struct cl_job *job = cl_edit_job(ledger, unit[i].job);

		written[i] = (struct written){ job->tasks, job->min };
		job->tasks = job->min = (int32_t)cl_berth_tasks(layout, &unit[i]);
		job->flavor = unit[i].flavor;
		job->state = job->flavor ? CL_ADMITTED : job->state;
	}
	for (size_t i = 0; placed && i < (how.alone ? count : 1); i++)
		placed = cl_place(placer, unit[i].job, &how) == CL_YES;
	for (size_t i = 0; placed && i < count; i++) {
		struct cl_job *job = cl_edit_job(ledger, unit[i].job);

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
	CL_EACH_NODE_HOLD (hold, ledger, node)
		if (!hold->planned && !cl_job_at(ledger, hold->job)->terms->daemon)
			return true;
	return false;
}

double
cl_node_load(cl_ledger *ledger, cl_id node)
{
	int64_t load = 0; /* whole numbers, since the order of the holds must not show */

	CL_EACH_NODE_HOLD (hold, ledger, node)
		if (!hold->planned && !cl_job_at(ledger, hold->job)->terms->daemon)
			load += (int64_t)(0x1p40 *
			                  CL_MIN(task_bulk(ledger, hold->job) * hold->tasks, 1));
	return (double)load;
}
