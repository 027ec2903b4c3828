#include "ledger/outage.h"

#include "base/map.h"
#include "ledger/life.h"

/* One call's work. */
struct clearing {
	cl_ledger *ledger;
	struct cl_outage *outage;
	uint64_t *nodes;         /* NULL means every node */
	bool sudden;             /* no grace, no budget, and daemons die too */
	struct cl_map surpluses; /* by gang, plus 1 */
};

void
cl_outage_free(struct cl_outage *outage)
{
	CL_VEC_FREE(outage->stopped);
	CL_VEC_FREE(outage->shrunk);
	CL_VEC_FREE(outage->revoked);
	CL_VEC_FREE(outage->daemons);
	CL_VEC_FREE(outage->kept);
}

int64_t
cl_gang_surplus(const cl_ledger *ledger, cl_id id)
{
	if (id == CL_NONE || ledger->model->gangs.at[id].min == CL_UNSET)
		return CL_UNLIMITED;
	const struct cl_gang *gang = &ledger->model->gangs.at[id];
	int64_t tasks = 0;

	CL_EACH (member, gang->members) {
		const struct cl_job *job = cl_job_at(ledger, *member);

		if (job->state == CL_COMPLETED)
			tasks += job->tasks;
		else if (job->state == CL_RUNNING && cl_is_entered(ledger, *member))
			tasks += cl_held_tasks(ledger, *member, false);
	}
	return CL_MAX(0, tasks - gang->min);
}

int64_t
cl_spare_tasks(const cl_ledger *ledger, cl_id job, int64_t gang_surplus)
{
	int64_t own = cl_held_tasks(ledger, job, false) -
	              cl_job_least(ledger->model, cl_job_at(ledger, job));

	return CL_MAX(0, CL_MIN(own, gang_surplus));
}

/* The gang's members, or the job alone. */
static cl_ids
gang_or_job(const cl_ledger *ledger, const cl_id *job)
{
	cl_id gang = cl_job_at(ledger, *job)->gang;

	if (gang == CL_NONE)
		return (cl_ids){ job, 1 };
	const cl_id_vec *members = &ledger->model->gangs.at[gang].members;

	return (cl_ids){ members->at, members->count };
}

static bool
is_hit(const struct clearing *clearing, const struct cl_alloc *alloc)
{
	return alloc->node != CL_NONE && (!clearing->nodes || cl_bit(clearing->nodes, alloc->node));
}

static const struct cl_alloc *
first_hit(const struct clearing *clearing, cl_id job, bool planned, bool leaving)
{
	CL_EACH_JOB_ALLOC (alloc, clearing->ledger, job)
		if (alloc->planned == planned && alloc->leaving == leaving &&
		    is_hit(clearing, alloc))
			return alloc;
	return NULL;
}

static bool
is_graceful(const struct clearing *clearing)
{
	return clearing->outage->graceful && !clearing->sudden;
}

static cl_time
end_of(const struct clearing *clearing, cl_id job)
{
	cl_time grace = cl_job_at(clearing->ledger, job)->lifecycle->grace;

	return cl_after(clearing->ledger->now, is_graceful(clearing) ? grace : 0);
}

/* Half a gang is no use, so the assignments or plans of all its members go. */
static void
revoke(struct clearing *clearing, cl_id id, bool plans)
{
	cl_ids members = gang_or_job(clearing->ledger, &id);

	CL_EACH (each, members) {
		const struct cl_job *job = cl_job_at(clearing->ledger, *each);

		if (plans ? !job->extra->plan : job->state != CL_ASSIGNED)
			continue;
		(plans ? cl_drop_plan : cl_unassign)(clearing->ledger, *each);
		CL_PUSH(clearing->outage->revoked, *each);
	}
}

static void
stop(struct clearing *clearing, cl_id job)
{
	cl_ledger *ledger = clearing->ledger;

	if (cl_job_at(ledger, job)->extra->plan)
		cl_drop_plan(ledger, job);
	if (cl_job_at(ledger, job)->state == CL_RUNNING)
		cl_evict(ledger, job, clearing->outage->by, end_of(clearing, job));
	if (!is_graceful(clearing))
		cl_requeue(ledger, job);
	CL_PUSH(clearing->outage->stopped, job);
}

static void
shrink(struct clearing *clearing, cl_id job)
{
	cl_ledger *ledger = clearing->ledger;
	const struct cl_alloc *alloc;

	while ((alloc = first_hit(clearing, job, false, false)))
		cl_evict_tasks(ledger, cl_alloc_id(ledger, alloc), alloc->tasks,
		               clearing->outage->by, end_of(clearing, job));
	while (!is_graceful(clearing) && (alloc = first_hit(clearing, job, false, true)))
		cl_release(ledger, cl_alloc_id(ledger, alloc));
	CL_PUSH(clearing->outage->shrunk, job);
}

static int64_t
running_tasks(const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->state == CL_RUNNING ? cl_held_tasks(ledger, job, false) : 0;
}

/* Draws on the budgets for that many tasks of each job, or for all if tasks is CL_UNSET. */
static bool
afford(struct clearing *clearing, cl_id id, cl_ids jobs, int64_t tasks)
{
	cl_budgets *budgets = clearing->sudden ? NULL : clearing->outage->budgets;

	for (size_t i = 0; budgets && i < jobs.count; i++) {
		int64_t lost =
			tasks == CL_UNSET ? running_tasks(clearing->ledger, jobs.at[i]) : tasks;
		cl_id budget =
			lost ? cl_budget_refusing(budgets, clearing->ledger, jobs.at[i], lost)
			     : CL_NONE;

		if (budget == CL_NONE) {
			cl_budgets_spend(budgets, jobs.at[i],
			                 cl_is_ready(clearing->ledger, jobs.at[i]) ? lost : 0);
			continue;
		}
		while (i--)
			if (cl_is_ready(clearing->ledger, jobs.at[i]))
				cl_budgets_spend(budgets, jobs.at[i],
				                 -running_tasks(clearing->ledger, jobs.at[i]));
		CL_PUSH(clearing->outage->kept, (struct cl_kept){ id, budget });
		return false;
	}
	return true;
}

static void
stop_with_gang(struct clearing *clearing, cl_id id)
{
	cl_ids members = gang_or_job(clearing->ledger, &id);

	if (!afford(clearing, id, members, CL_UNSET))
		return;
	revoke(clearing, id, false);
	CL_EACH (each, members)
		if (cl_job_at(clearing->ledger, *each)->state == CL_RUNNING &&
		    cl_is_entered(clearing->ledger, *each))
			stop(clearing, *each);
}

static void
displace_running(struct clearing *clearing, cl_id id)
{
	cl_ledger *ledger = clearing->ledger;
	cl_id gang = cl_job_at(ledger, id)->gang;
	uint64_t *surplus = cl_map_put(&clearing->surpluses, gang);
	int64_t lost = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!alloc->planned && !alloc->leaving && is_hit(clearing, alloc))
			lost += alloc->tasks;
	/* Its tasks there are in their grace already, so there is nothing more to take. */
	if (!lost && is_graceful(clearing))
		return;
	if (!*surplus)
		*surplus = (uint64_t)cl_gang_surplus(ledger, gang) + 1;
	if (lost > cl_spare_tasks(ledger, id, (int64_t)(*surplus - 1))) {
		stop_with_gang(clearing, id);
	} else if (afford(clearing, id, (cl_ids){ &id, 1 }, lost)) {
		*surplus -= (uint64_t)lost;
		(lost < cl_held_tasks(ledger, id, false) ? shrink : stop)(clearing, id);
	}
}

static void
displace(struct clearing *clearing, cl_id id)
{
	cl_ledger *ledger = clearing->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->constraints->daemon && !clearing->sudden)
		return;
	if (first_hit(clearing, id, true, false))
		revoke(clearing, id, true);
	if (!first_hit(clearing, id, false, false) && !first_hit(clearing, id, false, true))
		return;
	if (clearing->outage->spares_running && !clearing->sudden && job->state != CL_ASSIGNED)
		return;
	if (job->constraints->daemon) {
		cl_finish(ledger, id, CL_FAILED, true);
		CL_PUSH(clearing->outage->daemons, id);
	} else if (job->state == CL_ASSIGNED) {
		revoke(clearing, id, false);
	} else if (job->state == CL_RUNNING) {
		displace_running(clearing, id);
	} else if (!is_graceful(clearing)) {
		stop(clearing, id);
	}
}

bool
cl_is_emptied(const cl_ledger *ledger, cl_id node)
{
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned && !cl_job_at(ledger, alloc->job)->constraints->daemon)
			return false;
	return true;
}

void
cl_jobs_on_node(const cl_ledger *ledger, cl_id node, cl_id_vec *jobs)
{
	jobs->count = 0;
	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		CL_PUSH(*jobs, alloc->job);
	cl_sort_ids(jobs);
}

static void
clear_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage, bool sudden)
{
	struct clearing clearing = { .ledger = ledger, .outage = outage, .sudden = sudden };
	cl_id_vec jobs = { 0 };

	clearing.nodes = cl_calloc(ledger->words + 1, sizeof(*clearing.nodes));
	CL_EACH (node, nodes) {
		cl_bit_set(clearing.nodes, *node);
		CL_EACH_NODE_ALLOC (alloc, ledger, *node)
			CL_PUSH(jobs, alloc->job);
	}
	cl_sort_ids(&jobs);
	if (outage->chance)
		cl_shuffle_ids(&jobs, outage->chance);
	CL_EACH (job, jobs)
		displace(&clearing, *job);
	CL_VEC_FREE(jobs);
	cl_map_free(&clearing.surpluses);
	free(clearing.nodes);
}

void
cl_stop_job(cl_ledger *ledger, cl_id job, struct cl_outage *outage)
{
	struct clearing clearing = { .ledger = ledger, .outage = outage };

	if (cl_job_at(ledger, job)->constraints->daemon)
		stop(&clearing, job);
	else
		displace(&clearing, job);
	cl_map_free(&clearing.surpluses);
}

void
cl_vacate_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage)
{
	clear_nodes(ledger, nodes, outage, false);
}

void
cl_drain_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage)
{
	clear_nodes(ledger, nodes, outage, false);
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(ledger, *id);

		node.unschedulable = true;
		cl_set_node(ledger, *id, &node);
	}
}

void
cl_fail_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage)
{
	clear_nodes(ledger, nodes, outage, true);
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(ledger, *id);

		node.down = true;
		cl_set_node(ledger, *id, &node);
	}
}

void
cl_remove_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage)
{
	size_t earlier = outage->daemons.count;

	clear_nodes(ledger, nodes, outage, true);
	for (size_t i = earlier; i < outage->daemons.count; i++)
		cl_edit_job(ledger, outage->daemons.at[i])->removed = true;
	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(ledger, *id);

		node.removed = true;
		node.retired = ledger->now;
		cl_set_node(ledger, *id, &node);
	}
}

static void
revive(cl_ledger *ledger, cl_id id)
{
	struct cl_job *job = cl_edit_job(ledger, id);
	struct cl_span when = { ledger->now, cl_after(ledger->now, cl_expected_run(job)) };

	job->state = CL_RUNNING;
	job->start = ledger->now;
	job->end = CL_UNSET;
	job->attempt++;
	if (!cl_is_entered(ledger, id)) {
		cl_enter(ledger, id);
		return;
	}
	for (const struct cl_placement_entry *entry = job->placement->at;
	     entry < job->placement->at + job->placement->count; entry++)
		cl_take(ledger, &(struct cl_alloc){ .job = id,
		                                    .node = entry->node,
		                                    .tasks = entry->tasks,
		                                    .slot = (int8_t)entry->slot,
		                                    .devices = entry->devices,
		                                    .grants = entry->grants,
		                                    .when = when });
}

static bool
failed_with(const cl_ledger *ledger, const struct cl_job *job, const uint64_t *restored)
{
	bool hit = false;

	if (job->state != CL_FAILED || !job->constraints->daemon || job->removed || !job->placement)
		return false;
	for (size_t i = 0; i < job->placement->count; i++) {
		if (!cl_node_is_up(cl_node_at(ledger, job->placement->at[i].node)))
			return false;
		hit |= cl_bit(restored, job->placement->at[i].node);
	}
	return hit;
}

void
cl_restore_nodes(cl_ledger *ledger, cl_ids nodes, struct cl_outage *outage)
{
	uint64_t *restored = cl_calloc(ledger->words + 1, sizeof(*restored));
	bool any = false;

	CL_EACH (id, nodes) {
		struct cl_node node = *cl_node_at(ledger, *id);

		if (node.down)
			cl_bit_set(restored, *id);
		any |= node.down;
		node.down = node.unschedulable = node.draining = false;
		cl_set_node(ledger, *id, &node);
	}
	for (cl_id id = 0; any && id < ledger->model->jobs.count; id++) {
		if (failed_with(ledger, cl_job_at(ledger, id), restored)) {
			revive(ledger, id);
			CL_PUSH(outage->daemons, id);
		}
	}
	free(restored);
}
