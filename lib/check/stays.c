/* What each job holds, where and for how long, read from its record. */
#include "check/sweep.h"

static void
add_placement(struct cl_sweep *sweep, struct cl_stay stay, const struct cl_placement *placement)
{
	stay.placement = placement;
	stay.leads = true;
	for (size_t i = 0; placement && i < placement->count; i++) {
		struct cl_stay part = stay;

		part.spot = placement->at[i];
		if (part.spot.tasks <= 0)
			continue;
		if (part.spot.end != CL_UNSET && part.phase != CL_PLANNED) {
			part.leaving = true;
			part.when.end = CL_MIN(part.when.end, part.spot.end);
			part.gone |= part.when.end <= part.when.start;
		}
		CL_PUSH(sweep->stays, part);
		stay.leads = false;
	}
}

/* A job past its limit holds on, and is expected to end a second from now. */
static cl_time
expected_end(const struct cl_job *job, cl_time now)
{
	cl_time start = job->state == CL_ASSIGNED || job->start == CL_UNSET ? now : job->start;
	cl_time end = cl_after(start, job->time_limit);

	if (job->state == CL_EVICTING && job->end != CL_UNSET)
		return end > now ? CL_MIN(end, job->end) : job->end;
	return end > now || job->state == CL_ASSIGNED ? end : now + CL_SECOND;
}

static void
add_current(struct cl_sweep *sweep, cl_id id, const struct cl_job *job)
{
	const struct cl_plan *plan = job->rare->plan;
	struct cl_stay stay = { .job = id, .when = { sweep->now, CL_FOREVER } };
	cl_time moves = plan && plan->placement ? CL_MAX(plan->when.start, sweep->now) : CL_FOREVER;

	if (job->state == CL_ADMITTED) {
		stay.phase = CL_DECIDED;
		stay.when.end = moves;
		stay.leads = true;
		stay.spot = (struct cl_spot){ .node = CL_NONE,
			                      .tasks = job->min > 0 ? job->min : job->tasks,
			                      .end = CL_UNSET,
			                      .slot = -1 };
		CL_PUSH(sweep->stays, stay);
	} else if (cl_is_placed(job)) {
		stay.phase = job->state == CL_ASSIGNED ? CL_DECIDED : CL_PRESENT;
		stay.when.end = CL_MIN(expected_end(job, sweep->now), moves);
		stay.leaving = job->state == CL_EVICTING;
		stay.gone = stay.leaving && job->end != CL_UNSET && job->end <= sweep->now;
		add_placement(sweep, stay, job->placement);
	}
	if (moves != CL_FOREVER && plan->when.end > moves)
		add_placement(sweep,
		              (struct cl_stay){ .job = id,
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
	struct cl_stay stay = { .job = id, .phase = CL_PAST, .when = { job->start, CL_FOREVER } };

	if (job->start == CL_UNSET || job->state < CL_RUNNING)
		return;
	if (cl_is_finished(job) && !has_finished_run(job))
		return;
	if (job->state != CL_RUNNING && job->end != CL_UNSET)
		stay.when.end = job->end;
	stay.gone = stay.when.end <= stay.when.start;
	add_placement(sweep, stay, job->placement);
}

/* Runs that evictions cut short held their place at least until those were decided. */
static void
add_earlier_runs(struct cl_sweep *sweep, cl_id id, const struct cl_job *job)
{
	CL_EACH (eviction, job->rare->evictions) {
		struct cl_stay stay = { .job = id,
			                .phase = CL_PAST,
			                .when = { eviction->start, eviction->time },
			                .earlier = true,
			                .leaving = true };

		if (eviction->start != CL_UNSET && eviction->start < eviction->time &&
		    (job->start == CL_UNSET ? !cl_is_placed(job) : eviction->time <= job->start))
			add_placement(sweep, stay, eviction->placement);
	}
}

static int
compare_stays(const void *first, const void *second, void *context)
{
	const struct cl_stay *a = first, *b = second;

	(void)context;
	if (a->when.start != b->when.start)
		return CL_COMPARE(a->when.start, b->when.start);
	return CL_COMPARE(a->phase, b->phase);
}

/* A job that says it runs, and not where, is outside every count. */
static void
note_homeless(struct cl_sweep *sweep, const struct cl_job *job)
{
	struct cl_fault fault = cl_job_fault(job, "placement", 0);

	sweep->time = sweep->now;
	sweep->phase = job->state == CL_ASSIGNED ? CL_DECIDED : CL_PRESENT;
	fault.doubtful = job->state != CL_ASSIGNED;
	cl_fault(sweep, NULL, fault, "it is %s, but has no placement", cl_state_names[job->state]);
}

void
cl_list_stays(struct cl_sweep *sweep, bool past)
{
	const struct cl_model *model = sweep->model;
	bool has_history = sweep->options->every_rule;

	sweep->stays.count = 0;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];
		size_t before = sweep->stays.count;

		if (job->removed)
			continue;
		if (past) {
			add_past(sweep, id, job);
			add_earlier_runs(sweep, id, job);
			has_history |= has_finished_run(job);
			sweep->has_lost_runs |=
				job->rare->evictions.count || job->attempt || model->events.count;
			sweep->verdict->jobs += has_finished_run(job);
		} else if (!cl_is_finished(job)) {
			add_current(sweep, id, job);
			sweep->verdict->jobs += sweep->stays.count > before;
			if (cl_is_placed(job) && sweep->stays.count == before &&
			    cl_is_asked(sweep, job))
				note_homeless(sweep, job);
		}
	}
	if (past && !has_history)
		sweep->stays.count = 0;
	if (sweep->stays.count)
		cl_sort(sweep->stays.at, sweep->stays.count, sizeof(struct cl_stay), compare_stays,
		        NULL);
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
	int32_t most = job->terms->max_per_node;

	return most ? (tasks + most - 1) / most : 1;
}

void
cl_each_charge(const struct cl_turn *turn, cl_charge *charge, void *context)
{
	const struct cl_size *size = turn->job->size;
	cl_sum tasks = (cl_sum)turn->sign * turn->stay->spot.tasks;
	cl_sum nodes = turn->turns_node;

	if (turn->stay->spot.node == CL_NONE)
		nodes = cl_nodes_at_least(turn->job, turn->stay->spot.tasks);
	charge_amounts(size->requests, tasks, charge, context);
	charge_amounts(size->node_requests, nodes * turn->sign, charge, context);
	charge_amounts(size->charges, turn->turns_job ? turn->sign : 0, charge, context);
	if (!cl_amount_or(size->requests, CL_PODS, 0))
		charge(context, CL_PODS, tasks * CL_UNIT);
}
