/* How soon a job is ready and how fast it works, given where it was placed. */
#include "replay/simulation.h"

/* Keeps a product of factors within 64 bits, exactly where it can. */
static struct cl_stretch
multiply(struct cl_stretch stretch, int64_t wall, int64_t work)
{
	cl_sum top = (cl_sum)stretch.wall * wall, bottom = (cl_sum)stretch.work * work;

	while (top > INT64_MAX || bottom > INT64_MAX) {
		top >>= 1;
		bottom >>= 1;
	}
	return (struct cl_stretch){ CL_MAX((int64_t)top, 1), CL_MAX((int64_t)bottom, 1) };
}

cl_time
cl_wall_time(struct cl_stretch stretch, cl_time work)
{
	if (stretch.wall == stretch.work || work == CL_FOREVER)
		return work;
	cl_sum wall = ((cl_sum)work * stretch.wall + stretch.work - 1) / stretch.work;
	return (cl_time)CL_MIN(wall, CL_FOREVER);
}

cl_time
cl_work_done(struct cl_stretch stretch, cl_time wall)
{
	cl_sum work = (cl_sum)wall * stretch.work / stretch.wall;

	return (cl_time)CL_MIN(work, CL_FOREVER);
}

static bool
is_running(const struct cl_simulation *sim, cl_id job)
{
	return cl_job_at(sim->ledger, job)->state == CL_RUNNING && cl_is_entered(sim->ledger, job);
}

/* Works a value out once for all the members of a gang that start together. */
static int64_t
for_gang(struct cl_simulation *sim, cl_id job, cl_sym subject,
         int64_t (*find)(const struct cl_simulation *, cl_ids jobs, cl_sym subject))
{
	cl_id gang = cl_job_at(sim->ledger, job)->gang;
	const uint64_t *known;

	if (gang == CL_NONE)
		return find(sim, cl_group_of(sim->ledger, &job), subject);
	if ((known = cl_map_get(&sim->attempts.gang_cache, cl_pair(gang, subject))))
		return (int64_t)*known;
	int64_t value = find(sim, cl_group_of(sim->ledger, &job), subject);
	*cl_map_put(&sim->attempts.gang_cache, cl_pair(gang, subject)) = (uint64_t)value;
	return value;
}

static cl_time
own_ready_time(const struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	cl_time booted = job->start;

	if (sim->last_boot > booted)
		CL_EACH_JOB_ALLOC (alloc, sim->ledger, id)
			if (alloc->node != CL_NONE)
				booted =
					CL_MAX(booted, cl_node_at(sim->ledger, alloc->node)->ready);
	return cl_after(booted, job->lifecycle->startup);
}

/* Of the jobs that had started by then. */
static cl_time
last_ready_of(const struct cl_simulation *sim, cl_ids jobs, cl_time started)
{
	cl_time last = CL_UNSET;

	CL_EACH (job, jobs)
		if (is_running(sim, *job) && cl_job_at(sim->ledger, *job)->start <= started)
			last = CL_MAX(last, own_ready_time(sim, *job));
	return last;
}

static int64_t
last_ready(const struct cl_simulation *sim, cl_ids jobs, cl_sym unused)
{
	return last_ready_of(sim, jobs, CL_FOREVER);
}

cl_time
cl_ready_time(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	cl_time own = own_ready_time(sim, id), last;

	if (job->extra->ready >= job->start)
		return job->extra->ready;
	if (job->gang == CL_NONE)
		return own;
	last = for_gang(sim, id, 0, last_ready);
	/* A member that was running before the replay did not wait for those that joined later. */
	if (last > own && job->start < sim->start)
		last = last_ready_of(sim, cl_group_of(sim->ledger, &id), job->start);
	return CL_MAX(own, last);
}

/* A node without the label is a domain of its own. */
static bool
share_domain(const struct cl_simulation *sim, cl_id node, cl_id other, cl_sym label)
{
	struct cl_subject one = cl_node_subject(cl_node_at(sim->ledger, node)),
			  two = cl_node_subject(cl_node_at(sim->ledger, other));
	cl_sym domain = cl_subject_value(&one, label);

	return node == other || (domain && domain == cl_subject_value(&two, label));
}

/* Whether the jobs' tasks are in more than one domain. */
static int64_t
spans(const struct cl_simulation *sim, cl_ids jobs, cl_sym label)
{
	cl_id first = CL_NONE;

	CL_EACH (job, jobs) {
		if (!is_running(sim, *job))
			continue;
		CL_EACH_JOB_ALLOC (alloc, sim->ledger, *job) {
			first = first == CL_NONE ? alloc->node : first;
			if (!share_domain(sim, first, alloc->node, label))
				return true;
		}
	}
	return false;
}

/* Tasks work in step, so the slowest node sets the pace. */
static cl_qty
slow_to(const struct cl_simulation *sim, const struct cl_job *job, cl_id node, cl_qty speed)
{
	struct cl_subject subject = cl_node_subject(cl_node_at(sim->ledger, node));

	CL_EACH (each, job->constraints->speeds)
		if (cl_selects(each->match, &subject))
			return CL_MIN(speed, each->factor);
	return CL_MIN(speed, CL_UNIT);
}

/* speed is CL_UNLIMITED, and slowdown 0, where none applies. */
static struct cl_stretch
combine(const struct cl_job *job, cl_qty speed, cl_qty slowdown)
{
	cl_qty allowed = cl_amount_or(job->lifecycle->limits, CL_CPU, 0);
	cl_qty wanted = cl_amount_or(job->lifecycle->usage, CL_CPU, 0);
	struct cl_stretch stretch = { 1, 1 };

	if (speed != CL_UNLIMITED)
		stretch = multiply(stretch, CL_UNIT, speed);
	if (allowed > 0 && wanted > allowed)
		stretch = multiply(stretch, wanted, allowed);
	return slowdown ? multiply(stretch, slowdown, CL_UNIT) : stretch;
}

struct cl_stretch
cl_stretch_of(struct cl_simulation *sim, cl_id id)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	cl_qty speed = CL_UNLIMITED, worst = 0;

	if (job->constraints->speeds.count)
		CL_EACH_JOB_ALLOC (alloc, sim->ledger, id)
			speed = slow_to(sim, job, alloc->node, speed);
	CL_EACH (slowdown, job->lifecycle->slowdown)
		if (slowdown->factor > worst && for_gang(sim, id, (cl_sym)slowdown->label, spans))
			worst = slowdown->factor;
	return combine(job, speed, worst);
}

struct cl_stretch
cl_past_stretch(const struct cl_simulation *sim, const struct cl_job *job,
                const struct cl_placement *placement)
{
	cl_qty speed = CL_UNLIMITED, worst = 0;
	cl_id first = CL_NONE;

	for (size_t i = 0; placement && i < placement->count; i++) {
		cl_id node = placement->at[i].node;

		if (node >= sim->model->nodes.count)
			continue;
		first = first == CL_NONE ? node : first;
		speed = slow_to(sim, job, node, speed);
		CL_EACH (slowdown, job->lifecycle->slowdown)
			if (!share_domain(sim, first, node, (cl_sym)slowdown->label))
				worst = CL_MAX(worst, slowdown->factor);
	}
	return combine(job, speed, worst);
}
