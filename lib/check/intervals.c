/* What each job holds, where and for how long, read from its record. */
#include "check/sweep.h"

static void
add_placement(struct cl_sweep *sweep, struct cl_interval interval,
              const struct cl_placement *placement)
{
	interval.placement = placement;
	interval.leads = true;
	for (size_t i = 0; placement && i < placement->count; i++) {
		struct cl_interval part = interval;

		part.entry = placement->at[i];
		if (part.entry.tasks <= 0)
			continue;
		if (part.entry.end != CL_UNSET && part.phase != CL_PLANNED) {
			part.leaving = true;
			part.when.end = CL_MIN(part.when.end, part.entry.end);
			part.gone |= part.when.end <= part.when.start;
		}
		CL_PUSH(sweep->intervals, part);
		interval.leads = false;
	}
}

/* An outrun estimate doubles if there is a limit. Past that, a job ends a second from now. */
static cl_time
expected_end(const struct cl_job *job, cl_time now)
{
	cl_time start = job->state == CL_ASSIGNED || job->start == CL_UNSET ? now : job->start;
	cl_time end = cl_after(start, job->time_limit);

	if (job->state != CL_EVICTING && !job->extra->suspension)
		for (cl_time run = CL_MAX(job->estimate, 1); run < job->time_limit;
		     run = end == CL_FOREVER ? end : cl_after(run, run))
			if (cl_after(start, run) > now)
				return cl_after(start, run);
	if (job->state == CL_EVICTING && job->end != CL_UNSET)
		return end > now ? CL_MIN(end, job->end) : job->end;
	return end > now || job->state == CL_ASSIGNED ? end : now + CL_SECOND;
}

static void
add_current(struct cl_sweep *sweep, cl_id id, const struct cl_job *job)
{
	const struct cl_plan *plan = job->extra->plan;
	struct cl_interval interval = { .job = id, .when = { sweep->now, CL_FOREVER } };
	cl_time moves = plan && plan->placement ? CL_MAX(plan->when.start, sweep->now) : CL_FOREVER;

	if (job->state == CL_ADMITTED) {
		int32_t least = CL_MAX(job->min, cl_granted_tasks(job));

		interval.phase = CL_DECIDED;
		interval.when.end = moves;
		interval.leads = true;
		interval.entry =
			(struct cl_placement_entry){ .node = CL_NONE,
			                             .tasks = least > 0 ? least : job->tasks,
			                             .end = CL_UNSET,
			                             .slot = -1 };
		CL_PUSH(sweep->intervals, interval);
	} else if (cl_is_placed(job)) {
		interval.phase = job->state == CL_ASSIGNED ? CL_DECIDED : CL_PRESENT;
		interval.when.end = CL_MIN(expected_end(job, sweep->now), moves);
		interval.leaving = job->state == CL_EVICTING;
		interval.gone = interval.leaving && job->end != CL_UNSET && job->end <= sweep->now;
		add_placement(sweep, interval, job->placement);
	}
	if (moves != CL_FOREVER && plan->when.end > moves)
		add_placement(sweep,
		              (struct cl_interval){ .job = id,
		                                    .phase = CL_PLANNED,
		                                    .when = { moves, plan->when.end } },
		              plan->placement);
}

static bool
has_finished_run(const struct cl_job *job)
{
	return cl_is_finished(job) && job->placement && job->start != CL_UNSET &&
	       job->end != CL_UNSET;
}

static void
add_past(struct cl_sweep *sweep, cl_id id, const struct cl_job *job)
{
	struct cl_interval interval = { .job = id,
		                        .phase = CL_PAST,
		                        .when = { cl_held_since(job), CL_FOREVER } };

	if (job->start == CL_UNSET || job->state < CL_RUNNING)
		return;
	if (cl_is_finished(job) && !has_finished_run(job))
		return;
	if (job->state != CL_RUNNING && job->end != CL_UNSET)
		interval.when.end = job->end;
	interval.gone = interval.when.end <= interval.when.start;
	add_placement(sweep, interval, job->placement);
}

/* Runs that evictions cut short held their place at least until those were decided. */
static void
add_earlier_runs(struct cl_sweep *sweep, cl_id id, const struct cl_job *job)
{
	CL_EACH (eviction, job->extra->evictions) {
		struct cl_interval interval = { .job = id,
			                        .phase = CL_PAST,
			                        .when = { eviction->start, eviction->time },
			                        .earlier = true,
			                        .leaving = true };

		if (eviction->start != CL_UNSET && eviction->start < eviction->time &&
		    (job->start == CL_UNSET ? !cl_is_placed(job)
		                            : eviction->time <= cl_held_since(job)))
			add_placement(sweep, interval, eviction->placement);
	}
}

static int
compare_intervals(const void *first, const void *second, void *context)
{
	const struct cl_interval *a = first, *b = second;

	CL_ORDER_BY(a->when.start, b->when.start);
	return CL_COMPARE(a->phase, b->phase);
}

/* A job that says it runs, and not where, is outside every count. */
static void
note_unplaced(struct cl_sweep *sweep, const struct cl_job *job)
{
	struct cl_fault fault = cl_job_fault(job, "placement", 0);

	sweep->time = sweep->now;
	sweep->phase = job->state == CL_ASSIGNED ? CL_DECIDED : CL_PRESENT;
	fault.doubtful = job->state != CL_ASSIGNED;
	cl_fault(sweep, NULL, fault, "it is %s, but has no placement", cl_state_names[job->state]);
}

void
cl_list_intervals(struct cl_sweep *sweep, bool past)
{
	const struct cl_model *model = sweep->model;
	bool has_history = sweep->options->every_rule;

	sweep->intervals.count = 0;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];
		size_t before = sweep->intervals.count;

		if (job->removed)
			continue;
		if (past) {
			add_past(sweep, id, job);
			add_earlier_runs(sweep, id, job);
			has_history |= has_finished_run(job);
			sweep->has_lost_runs |=
				job->extra->evictions.count || job->attempt || model->events.count;
			sweep->verdict->jobs += has_finished_run(job);
		} else if (!cl_is_finished(job)) {
			add_current(sweep, id, job);
			sweep->verdict->jobs += sweep->intervals.count > before;
			if (cl_is_placed(job) && sweep->intervals.count == before &&
			    cl_is_asked(sweep, job))
				note_unplaced(sweep, job);
		}
	}
	if (past && !has_history)
		sweep->intervals.count = 0;
	if (sweep->intervals.count)
		cl_sort(sweep->intervals.at, sweep->intervals.count, sizeof(struct cl_interval),
		        compare_intervals, NULL);
}

static void
charge_amounts(cl_amounts amounts, cl_sum times, cl_charge *charge, void *context)
{
	CL_EACH (amount, amounts)
		if (amount->value && times)
			charge(context, amount->resource, times * amount->value);
}

int64_t
cl_nodes_at_least(const struct cl_job *job, int64_t tasks)
{
	int32_t most = job->constraints->max_per_node;

	return most ? (tasks + most - 1) / most : 1;
}

void
cl_each_charge(const struct cl_endpoint *endpoint, cl_charge *charge, void *context)
{
	const struct cl_request *request = endpoint->job->request;
	cl_sum tasks = (cl_sum)endpoint->sign * endpoint->interval->entry.tasks;
	cl_sum nodes = endpoint->toggles_node;

	if (endpoint->interval->entry.node == CL_NONE)
		nodes = cl_nodes_at_least(endpoint->job, endpoint->interval->entry.tasks);
	charge_amounts(request->requests, tasks, charge, context);
	charge_amounts(cl_least_claimed(request->claims), tasks, charge, context);
	charge_amounts(request->node_requests, nodes * endpoint->sign, charge, context);
	charge_amounts(request->charges, endpoint->toggles_job ? endpoint->sign : 0, charge,
	               context);
	if (!cl_amount_or(request->requests, CL_PODS, 0))
		charge(context, CL_PODS, tasks * CL_UNIT);
}
