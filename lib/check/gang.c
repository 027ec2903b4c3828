/* Gangs: their minimums, and their one domain. */
#include <inttypes.h>

#include "check/sweep.h"

#define ALL_DOMAINS CL_NONE

struct gangs {
	struct cl_counts tasks; /* by gang and domain */
	struct cl_map judged;
};

static bool
open_gangs(struct cl_sweep *sweep, void *state)
{
	return sweep->model->gangs.count > 0;
}

/* Where a member is, as far as the batch can count on it, or NULL. */
static const struct cl_placement *
placement_of(const struct cl_sweep *sweep, const struct cl_job *job)
{
	if (sweep->phase == CL_PAST)
		return job->start != CL_UNSET && job->start <= sweep->time ? job->placement : NULL;
	if (sweep->phase == CL_PLANNED && job->extra->plan && job->extra->plan->placement)
		return job->extra->plan->placement;
	if (job->state == CL_RUNNING || (job->state == CL_ASSIGNED && sweep->phase >= CL_DECIDED))
		return job->placement;
	return NULL;
}

/* A member that has run and ended did its part in starting the gang. */
static bool
has_played(const struct cl_sweep *sweep, const struct cl_job *job)
{
	return sweep->phase != CL_PAST && cl_is_finished(job) &&
	       (job->state == CL_COMPLETED || sweep->phase == CL_PRESENT || job->start != CL_UNSET);
}

static int64_t
tasks_of(const struct cl_sweep *sweep, const struct cl_job *job)
{
	const struct cl_placement *placement = placement_of(sweep, job);
	int64_t tasks = 0;

	if (has_played(sweep, job))
		return job->tasks;
	if (placement)
		CL_EACH (entry, *placement)
			if (entry->end == CL_UNSET || sweep->phase == CL_PAST)
				tasks += entry->tasks;
	return tasks;
}

static void
judge_minimums(struct cl_sweep *sweep, const struct cl_interval *interval,
               const struct cl_gang *gang)
{
	struct cl_fault fault = { "gang", gang->name, "min", 0, false };
	int64_t total = 0;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = &sweep->model->jobs.at[*member];
		int64_t tasks = job->removed ? 0 : tasks_of(sweep, job);

		total += tasks;
		if (!tasks && !job->removed && !cl_is_finished(job) &&
		    cl_job_least(sweep->model, job) > 0)
			cl_fault(sweep, interval, fault, "it has started without its member %s",
			         cl_name(job->name));
	}
	if (total < gang->min)
		cl_fault(sweep, interval, fault, "it has %" PRId64 " task%s, and needs %" PRId64,
		         total, cl_plural(total), gang->min);
}

static void
count_gang(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	const struct cl_node *node = cl_interval_node(sweep, endpoint->interval);
	cl_sum change = (cl_sum)endpoint->sign * endpoint->interval->entry.tasks;
	struct gangs *gangs = state;
	cl_id id = endpoint->job->gang;

	if (id == CL_NONE || !node || endpoint->interval->leaving ||
	    !sweep->model->gangs.at[id].within)
		return;
	cl_counts_add(&gangs->tasks,
	              cl_pair(id, cl_domain_of(node, sweep->model->gangs.at[id].within)), change);
	cl_counts_add(&gangs->tasks, cl_pair(id, ALL_DOMAINS), change);
}

static void
judge_domain(struct cl_sweep *sweep, const struct gangs *gangs, const struct cl_interval *interval,
             cl_id id)
{
	const struct cl_gang *gang = &sweep->model->gangs.at[id];
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct cl_fault fault = { "gang", gang->name, "within", 0, false };
	cl_sym home = cl_domain_of(node, gang->within);
	int64_t all = (int64_t)cl_counts_get(&gangs->tasks, cl_pair(id, ALL_DOMAINS));
	int64_t here = (int64_t)cl_counts_get(&gangs->tasks, cl_pair(id, home));

	if (!home)
		cl_fault(sweep, interval, fault, "node %s has no label %s", cl_name(node->name),
		         cl_name(gang->within));
	else if (here < all)
		cl_fault(sweep, interval, fault,
		         "%s %s has only %" PRId64 " of its %" PRId64 " tasks",
		         cl_name(gang->within), cl_name(home), here, all);
}

/* Minimums are judged once in each phase, when the gang's first interval begins. */
static void
judge_gang(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	cl_id id = cl_interval_job(sweep, interval)->gang;
	struct gangs *gangs = state;

	if (id == CL_NONE || interval->leaving || !cl_interval_node(sweep, interval))
		return;
	if ((interval->phase != CL_PAST || (sweep->options->every_rule && !sweep->has_lost_runs)) &&
	    !(*cl_map_put(&gangs->judged, cl_pair(id, interval->phase)))++)
		judge_minimums(sweep, interval, &sweep->model->gangs.at[id]);
	if (sweep->model->gangs.at[id].within)
		judge_domain(sweep, gangs, interval, id);
}

static void
close_gangs(void *state)
{
	struct gangs *gangs = state;

	cl_map_free(&gangs->judged);
	cl_counts_free(&gangs->tasks);
}

const struct cl_part cl_gang_part = {
	.state_size = sizeof(struct gangs),
	.open = open_gangs,
	.count = count_gang,
	.judge = judge_gang,
	.close = close_gangs,
};
