/* Gangs: their minimums, and their one domain. */
#include <inttypes.h>

#include "check/sweep.h"

struct gangs {
	struct cl_map judged;
};

static bool
open_gangs(struct cl_sweep *sweep, void *state)
{
	(void)state;
	return sweep->model->gangs.count > 0;
}

/* Where a member is, as far as the batch can count on it, or NULL. */
static const struct cl_placement *
placement_of(const struct cl_sweep *sweep, const struct cl_job *job)
{
	if (sweep->phase == CL_PAST)
		return job->start != CL_UNSET && job->start <= sweep->time ? job->placement : NULL;
	if (sweep->phase == CL_PLANNED && job->rare->plan && job->rare->plan->placement)
		return job->rare->plan->placement;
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
		CL_EACH (spot, *placement)
			if (spot->end == CL_UNSET || sweep->phase == CL_PAST)
				tasks += spot->tasks;
	return tasks;
}

static void
judge_minimums(struct cl_sweep *sweep, const struct cl_stay *stay, const struct cl_gang *gang)
{
	struct cl_fault fault = { "gang", gang->name, "min", 0, false };
	int64_t total = 0;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = &sweep->model->jobs.at[*member];
		int64_t tasks = job->removed ? 0 : tasks_of(sweep, job);

		total += tasks;
		if (!tasks && !job->removed && !cl_is_finished(job) &&
		    cl_job_least(sweep->model, job) > 0)
			cl_fault(sweep, stay, fault, "it has started without its member %s",
			         cl_name(job->name));
	}
	if (total < gang->min)
		cl_fault(sweep, stay, fault, "it has %" PRId64 " task%s, and needs %" PRId64, total,
		         cl_plural(total), gang->min);
}

static void
judge_domain(struct cl_sweep *sweep, const struct cl_stay *stay, const struct cl_gang *gang)
{
	struct cl_fault fault = { "gang", gang->name, "within", 0, false };
	cl_sym home = cl_domain_of(cl_stay_node(sweep, stay), gang->within);

	CL_EACH (member, gang->members) {
		const struct cl_job *job = &sweep->model->jobs.at[*member];
		const struct cl_placement *placement = placement_of(sweep, job);

		if (!placement || (cl_is_finished(job) && job->end <= sweep->time))
			continue;
		CL_EACH (spot, *placement) {
			const struct cl_node *node = cl_known_node(sweep->model, spot->node);

			if (!node || spot->end != CL_UNSET)
				continue;
			if (!cl_domain_of(node, gang->within))
				cl_fault(sweep, stay, fault, "node %s has no label %s",
				         cl_name(node->name), cl_name(gang->within));
			else if (home && cl_domain_of(node, gang->within) != home)
				cl_fault(sweep, stay, fault, "its tasks span %s %s and %s",
				         cl_name(gang->within), cl_name(home),
				         cl_name(cl_domain_of(node, gang->within)));
		}
	}
}

/* A gang is judged once in each phase, when its first stay begins. */
static void
judge_gang(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	cl_id id = cl_stay_job(sweep, stay)->gang;
	struct gangs *gangs = state;
	const struct cl_gang *gang;

	if (id == CL_NONE || stay->leaving || !cl_stay_node(sweep, stay) ||
	    (*cl_map_put(&gangs->judged, cl_pair(id, stay->phase)))++)
		return;
	gang = &sweep->model->gangs.at[id];
	if (stay->phase != CL_PAST || (sweep->options->every_rule && !sweep->has_lost_runs))
		judge_minimums(sweep, stay, gang);
	if (gang->within)
		judge_domain(sweep, stay, gang);
}

static void
close_gangs(void *state)
{
	cl_map_free(&((struct gangs *)state)->judged);
}

const struct cl_part cl_gang_part = {
	.state_size = sizeof(struct gangs),
	.open = open_gangs,
	.judge = judge_gang,
	.close = close_gangs,
};
