/* kube-scheduler's DefaultPreemption on one node. */
#include "sched/kube/kube.h"
#include "stages/preempt/policy.h"

/* A pod that has not started counts as starting now. Those of one second come in any order. */
static cl_time
start_of(const struct cl_preemptor *preemptor, cl_id job)
{
	cl_time start = cl_job_at(preemptor->ledger, job)->start;

	return (start == CL_UNSET ? preemptor->ledger->now : start) -
	       cl_tie_break(preemptor->run->placer, job, CL_SECOND);
}

static int
by_importance(const void *first, const void *second, void *preemptor)
{
	const struct cl_victim *a = first, *b = second;

	CL_ORDER_BY(a->priority, b->priority);
	return CL_COMPARE(start_of(preemptor, b->job), start_of(preemptor, a->job));
}

CL_ASCENDING(by_guard, struct cl_victim, guarded)

/* Budgets are drawn on as if every candidate went, the most important first. */
static void
mark_violators(struct cl_preemptor *preemptor, cl_victims *potential)
{
	const cl_ledger *ledger = preemptor->ledger;
	struct cl_map drawn = { 0 };

	for (size_t i = potential->count; i--;) {
		struct cl_victim *victim = &potential->at[i];
		cl_ids budgets = cl_budgets_of(preemptor->index.budgets, victim->job);

		if (!cl_job_at(ledger, victim->job)->owner->labels.count ||
		    victim->loss == CL_DROP_PLAN || victim->loss == CL_REVOKE)
			continue;
		CL_EACH (id, budgets) {
			if (ledger->model->budgets.at[*id].empty_selector)
				continue;
			uint64_t *tasks = cl_map_put(&drawn, *id);

			*tasks += (uint64_t)CL_MAX(victim->tasks, 1);
			victim->guarded |=
				(int64_t)*tasks > cl_budget_left(preemptor->index.budgets, *id);
		}
	}
	cl_map_free(&drawn);
}

/*
 * Its order of nodes: violations, the highest priority, the sum of priorities, which in effect
 * puts the number of victims first, and the latest start of the first victim of that priority.
 */
static struct cl_cost
cost_of(struct cl_preemptor *preemptor, const cl_victims *victims)
{
	struct cl_cost cost = CL_NO_COST;
	cl_time earliest = CL_FOREVER;

	CL_EACH (victim, *victims) {
		if (victim->loss == CL_DROP_PLAN || victim->loss == CL_REVOKE) {
			cost.revoked++;
			continue;
		}
		if (victim->priority > cost.priority)
			earliest = CL_FOREVER;
		if (victim->priority >= cost.priority)
			earliest = CL_MIN(earliest, start_of(preemptor, victim->job));
		cost.tenant_rank = 0;
		cost.priority = CL_MAX(cost.priority, victim->priority);
		cost.broken += victim->guarded;
		cost.tasks += CL_MAX(victim->tasks, 1);
		cost.lost += cl_priority_weight(victim->priority) * CL_MAX(victim->tasks, 1);
	}
	cost.wait = cost.tasks ? CL_MAX(0, preemptor->ledger->now - earliest) : 0;
	return cost;
}

static bool
has_port(const cl_ledger *ledger, cl_id job, const struct cl_port *port, bool exactly)
{
	CL_EACH (own, cl_job_at(ledger, job)->constraints->ports)
		if (own->number == port->number && own->protocol == port->protocol &&
		    (own->address == port->address ||
		     (!exactly && (!own->address || !port->address))))
			return true;
	return false;
}

/*
 * It keeps a node's ports as a set, so the removal of one holder frees a port that another still
 * holds. Returns whether that alone clears the way on this node.
 */
static bool
forgets_a_holder(const cl_ledger *ledger, const struct cl_goal *goal, const cl_victims *potential)
{
	bool forgets = false;

	CL_EACH_NODE_ALLOC (alloc, ledger, goal->node) {
		CL_EACH (port, cl_job_at(ledger, alloc->job)->constraints->ports) {
			bool freed = false, stays = true;

			if (!has_port(ledger, goal->job, port, false))
				continue;
			CL_EACH (victim, *potential) {
				freed |= has_port(ledger, victim->job, port, true);
				stays &= victim->job != alloc->job;
			}
			if (!freed)
				return false;
			forgets |= stays;
		}
	}
	return forgets;
}

/* Moves the candidates that hold a port of the job's to victims, and removes them. */
static void
remove_port_holders(struct cl_preemptor *preemptor, cl_id job, cl_victims *potential,
                    cl_victims *victims)
{
	size_t kept = 0;

	CL_EACH (victim, *potential) {
		bool clashes = false;

		CL_EACH (port, cl_job_at(preemptor->ledger, job)->constraints->ports)
			clashes |= has_port(preemptor->ledger, victim->job, port, false);
		if (clashes && cl_remove_victim(preemptor, victim))
			CL_PUSH(*victims, *victim);
		else
			potential->at[kept++] = *victim;
	}
	potential->count = kept;
}

/* Its trial removal of a pod frees neither that pod's claimed devices nor its volumes. */
static bool
claims_are_met(struct cl_preemptor *preemptor, const struct cl_goal *goal)
{
	cl_rule_set claims = CL_RULE_BIT(CL_RULE_CLAIMS) | CL_RULE_BIT(CL_RULE_VOLUMES);

	return !cl_has_claims(cl_job_at(preemptor->ledger, goal->job)->request) ||
	       cl_max_tasks_for_preemptor(preemptor, goal->job, goal->node,
	                                  goal->waived | ~claims) > 0;
}

static void
select_victims(struct cl_candidates *candidates, struct cl_goal *given,
               struct cl_victim_choice *choice)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	cl_victims *potential = &candidates->potential;

	cl_measure_deficit(candidates, given);
	if (!claims_are_met(preemptor, given)) {
		choice->found = false;
		return;
	}
	struct cl_victim_trial attempt = cl_try_victims(preemptor);
	struct cl_goal goal = *given;

	cl_sort(potential->at, potential->count, sizeof(*potential->at), by_importance, preemptor);
	mark_violators(preemptor, potential);
	cl_sort(potential->at, potential->count, sizeof(*potential->at), by_guard, NULL);
	choice->victims.count = 0;
	if (forgets_a_holder(preemptor->ledger, &goal, potential) &&
	    cl_profile_runs(
		    cl_profile_of(preemptor->ledger->model, cl_job_at(preemptor->ledger, goal.job)),
		    CL_FILTER_PORTS)) {
		goal = (struct cl_goal){
			goal.job, goal.node, NULL, goal.waived | CL_RULE_BIT(CL_RULE_PORTS), { 0 }
		};
		remove_port_holders(preemptor, goal.job, potential, &choice->victims);
	}
	choice->overlooked = goal.waived & ~given->waived;
	choice->found = cl_reprieve(preemptor, &goal, potential);
	cl_give_up(preemptor, attempt);
	CL_APPEND(choice->victims, *potential);
	choice->cost = cost_of(preemptor, &choice->victims);
}

/* No sum of priorities, as cost_of counts it, is under that of the lowest for each task. */
static void
bound(const struct cl_node_victims *node, struct cl_cost *cost)
{
	if (node->victims.at[0].loss >= CL_SHRINK)
		cost->lost = cost->tasks * cl_priority_weight(node->victims.at[0].priority) *
		             (cost->tasks < INT32_MAX / 4);
}

/* It knows neither daemons nor pods that must not be stopped. */
static bool
is_immune(const struct cl_job *job)
{
	return !job->constraints->kube && cl_is_uninterruptible(job);
}

const struct cl_preemption cl_kube_preemption = {
	.is_immune = is_immune,
	.bound = bound,
	.select_victims = select_victims,
	.max_candidates = 100, /* minCandidateNodesAbsolute */
	.one_node = true,
};
