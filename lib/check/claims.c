/* Claims to devices and volumes, over time. */
#include "check/claims.h"

enum { MOST_LOOSE_TASKS = 256 };

struct claims {
	struct cl_claim_counts counts;
	CL_VEC(cl_id_vec) loose; /* by node: intervals with no grants; some may have ended */
	struct cl_map judged;
	struct cl_map hopeless; /* the nodes whose loose tasks have already found no grants */
};

static struct cl_hearing
hearing_of(struct cl_sweep *sweep, struct claims *claims, const struct cl_interval *interval)
{
	return (struct cl_hearing){ sweep,
		                    &claims->counts,
		                    cl_interval_job(sweep, interval)->request,
		                    interval->entry.node,
		                    interval->entry.tasks,
		                    interval->entry.grants ? *interval->entry.grants
		                                           : (cl_grants){ 0 },
		                    interval,
		                    cl_is_starting(sweep, interval) };
}

static void
hold_from_outside(struct cl_sweep *sweep, struct claims *claims, cl_id node,
                  const struct cl_device_pool *pool)
{
	static const struct cl_request none;
	struct cl_hearing outsider = { sweep, &claims->counts, &none, .node = node };

	CL_EACH (device, pool->devices)
		if (device->held_by)
			cl_count_grant(&outsider,
			               &(struct cl_claim_grant){ .pool = pool->name,
			                                         .device = device->name },
			               1);
}

/* A shared claim never lets go of its volume. */
static bool
is_for_good(const struct cl_request *request, const struct cl_claim_grant *grant)
{
	return !grant->device && cl_is_of_shared_claim(request, grant);
}

static void
keep_volumes(const struct cl_hearing *earlier, const struct cl_placement *placement)
{
	for (size_t i = 0; placement && i < placement->count; i++)
		if (placement->at[i].grants)
			CL_EACH (grant, *placement->at[i].grants)
				if (is_for_good(earlier->request, grant))
					cl_count_grant(earlier, grant, 1);
}

static bool
open_claims(struct cl_sweep *sweep, void *state)
{
	const struct cl_model *model = sweep->model;
	struct claims *claims = state;

	if (!CL_ANY(interval, sweep->intervals,
	            interval->entry.grants ||
	                    cl_has_claims(cl_interval_job(sweep, interval)->request)))
		return false;
	CL_EXTEND(claims->loose, model->nodes.count);
	for (cl_id node = 0; node < model->nodes.count; node++)
		CL_EACH (pool, model->nodes.at[node].pools)
			hold_from_outside(sweep, claims, node, pool);
	CL_EACH (pool, model->device_pools)
		hold_from_outside(sweep, claims, CL_NONE, pool);
	CL_EACH (job, model->jobs) {
		struct cl_hearing earlier = { sweep, &claims->counts, job->request,
			                      .node = CL_NONE };

		if (sweep->intervals.at->phase == CL_PAST)
			break;
		keep_volumes(&earlier, cl_is_finished(job) ? job->placement : NULL);
		CL_EACH (eviction, job->extra->evictions)
			keep_volumes(&earlier, eviction->placement);
	}
	return true;
}

static void
count_claims(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	const struct cl_interval *interval = endpoint->interval;
	cl_sum tasks = (cl_sum)endpoint->sign * interval->entry.tasks;
	struct claims *claims = state;
	struct cl_hearing hearing = hearing_of(sweep, claims, interval);

	if (!cl_interval_node(sweep, interval))
		return;
	if (tasks > 0 && !hearing.grants.count && cl_has_claims(hearing.request))
		CL_PUSH(claims->loose.at[hearing.node], (cl_id)(interval - sweep->intervals.at));
	CL_EACH (claim, hearing.request->claims)
		if (claim->shared)
			cl_counts_add(&claims->counts.tasks, claim->name, tasks);
	CL_EACH (grant, hearing.grants)
		if (tasks > 0 || !is_for_good(hearing.request, grant))
			cl_count_grant(&hearing, grant, tasks);
}

static bool
may_reach_other_nodes(const struct cl_hearing *task)
{
	return task->request->volumes.count || task->sweep->model->device_pools.count ||
	       CL_ANY(claim, task->request->claims, claim->shared);
}

/* The search sees one node, so it proves too little of what tasks on others could want. */
static void
judge_loose(struct cl_sweep *sweep, struct claims *claims, const struct cl_interval *blamed)
{
	cl_id_vec *loose = &claims->loose.at[blamed->entry.node];
	struct cl_fault fault = cl_node_fault(cl_interval_node(sweep, blamed), "claims", 0);
	cl_hearings tasks = { 0 };

	CL_KEEP_IF(id, *loose, sweep->intervals.at[*id].active);
	CL_EACH (id, *loose) {
		struct cl_hearing task = {
			sweep,
			&claims->counts,
			cl_interval_job(sweep, &sweep->intervals.at[*id])->request,
			blamed->entry.node,
			1,
			.is_starting = true
		};

		for (int32_t i = 0;
		     i < sweep->intervals.at[*id].entry.tasks && tasks.count <= MOST_LOOSE_TASKS;
		     i++)
			CL_PUSH(tasks, task);
	}
	enum cl_answer answer = !tasks.count                     ? CL_YES
	                        : tasks.count > MOST_LOOSE_TASKS ? CL_MAYBE
	                                                         : cl_find_grants(&tasks);

	fault.doubtful = answer != CL_NO;
	if (answer != CL_YES)
		cl_map_put(&claims->hopeless, blamed->entry.node);
	if (answer != CL_YES || CL_ANY(task, tasks, may_reach_other_nodes(task)))
		cl_fault(sweep, blamed, fault,
		         fault.doubtful ? "some tasks do not say what their claims have, and that "
		                          "cannot be worked out"
		                        : "the claims of the tasks that name no grant can be met "
		                          "in no way");
	free(tasks.at);
}

/* Faults that were there before the batch are not blamed on it. */
static void
judge_claims(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	struct claims *claims = state;
	struct cl_hearing hearing = hearing_of(sweep, claims, interval);

	if (!cl_interval_node(sweep, interval) ||
	    (!hearing.grants.count && !cl_has_claims(hearing.request)))
		return;
	if (hearing.grants.count)
		cl_judge_grants(&hearing);
	if (claims->loose.at[hearing.node].count &&
	    !(hearing.grants.count && cl_map_get(&claims->hopeless, hearing.node)) &&
	    cl_first_in_batch(sweep, &claims->judged, hearing.node))
		judge_loose(sweep, claims, interval);
}

static void
close_claims(void *state)
{
	struct claims *claims = state;

	cl_counts_free(&claims->counts.users);
	cl_counts_free(&claims->counts.shares);
	cl_counts_free(&claims->counts.sizes);
	cl_counts_free(&claims->counts.tasks);
	CL_EACH (loose, claims->loose)
		free(loose->at);
	free(claims->loose.at);
	cl_map_free(&claims->judged);
	cl_map_free(&claims->hopeless);
}

const struct cl_part cl_claim_part = {
	.state_size = sizeof(struct claims),
	.open = open_claims,
	.count = count_claims,
	.judge = judge_claims,
	.close = close_claims,
};
