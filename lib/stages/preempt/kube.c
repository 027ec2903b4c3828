/* kube-scheduler's DefaultPreemption on one node. */
#include "stages/preempt/search.h"

/* A pod that has not started counts as starting now. */
static cl_time
start_of(const cl_ledger *ledger, cl_id job)
{
	cl_time start = cl_job_at(ledger, job)->start;

	return start == CL_UNSET ? ledger->now : start;
}

static int
by_importance(const void *first, const void *second, void *ledger)
{
	const struct cl_victim *a = first, *b = second;

	if (a->priority != b->priority)
		return CL_COMPARE(a->priority, b->priority);
	return CL_COMPARE(start_of(ledger, b->job), start_of(ledger, a->job));
}

static int
by_guard(const void *first, const void *second, void *context)
{
	const struct cl_victim *a = first, *b = second;

	(void)context;
	return CL_COMPARE(a->guarded, b->guarded);
}

/* Budgets are drawn on as if every candidate went, the most important first. */
static void
mark_violators(struct cl_bid *bid, cl_victims *candidates)
{
	const cl_ledger *ledger = bid->ledger;
	struct cl_map drawn = { 0 };

	for (size_t i = candidates->count; i--;) {
		struct cl_victim *victim = &candidates->at[i];
		cl_ids budgets = cl_budgets_of(bid->stocks.budgets, victim->job);

		if (!cl_job_at(ledger, victim->job)->owner->labels.count ||
		    victim->loss == CL_DROP_PLAN || victim->loss == CL_REVOKE)
			continue;
		CL_EACH (id, budgets) {
			if (ledger->model->budgets.at[*id].empty_selector)
				continue;
			uint64_t *tasks = cl_map_put(&drawn, *id);

			*tasks += (uint64_t)CL_MAX(victim->tasks, 1);
			victim->guarded |=
				(int64_t)*tasks > cl_budget_left(bid->stocks.budgets, *id);
		}
	}
	cl_map_free(&drawn);
}

/*
 * Its order of nodes: violations, the highest priority, the sum of priorities, which in effect
 * puts the number of victims first, and the latest start of the first victim of that priority.
 */
static struct cl_price
price_like_kube(struct cl_bid *bid, const cl_victims *victims)
{
	struct cl_price price = CL_NO_PRICE;
	cl_time earliest = CL_FOREVER;

	CL_EACH (victim, *victims) {
		if (victim->loss == CL_DROP_PLAN || victim->loss == CL_REVOKE) {
			price.revoked++;
			continue;
		}
		if (victim->priority > price.priority)
			earliest = CL_FOREVER;
		if (victim->priority >= price.priority)
			earliest = CL_MIN(earliest, start_of(bid->ledger, victim->job));
		price.standing = 0;
		price.priority = CL_MAX(price.priority, victim->priority);
		price.broken += victim->guarded;
		price.tasks += CL_MAX(victim->tasks, 1);
		price.lost += cl_priority_weight(victim->priority) * CL_MAX(victim->tasks, 1);
	}
	price.wait = price.tasks ? CL_MAX(0, bid->ledger->now - earliest) : 0;
	return price;
}

static bool
has_port(const cl_ledger *ledger, cl_id job, const struct cl_port *port, bool exactly)
{
	CL_EACH (own, cl_job_at(ledger, job)->terms->ports)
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
forgets_a_holder(const cl_ledger *ledger, const struct cl_goal *goal, const cl_victims *candidates)
{
	bool forgets = false;

	CL_EACH_NODE_HOLD (hold, ledger, goal->node) {
		CL_EACH (port, cl_job_at(ledger, hold->job)->terms->ports) {
			bool freed = false, stays = true;

			if (!has_port(ledger, goal->job, port, false))
				continue;
			CL_EACH (victim, *candidates) {
				freed |= has_port(ledger, victim->job, port, true);
				stays &= victim->job != hold->job;
			}
			if (!freed)
				return false;
			forgets |= stays;
		}
	}
	return forgets;
}

/* Moves the candidates that hold a port of the job's to victims, and strikes them. */
static void
strike_port_holders(struct cl_bid *bid, cl_id job, cl_victims *candidates, cl_victims *victims)
{
	size_t kept = 0;

	CL_EACH (victim, *candidates) {
		bool clashes = false;

		CL_EACH (port, cl_job_at(bid->ledger, job)->terms->ports)
			clashes |= has_port(bid->ledger, victim->job, port, false);
		if (clashes && cl_strike(bid, victim))
			CL_PUSH(*victims, *victim);
		else
			candidates->at[kept++] = *victim;
	}
	candidates->count = kept;
}

void
cl_choose_like_kube(struct cl_bid *bid, const struct cl_goal *given, cl_victims *candidates,
                    struct cl_victim_choice *choice)
{
	struct cl_attempt attempt = cl_attempt(bid);
	struct cl_goal goal = *given;

	cl_sort(candidates->at, candidates->count, sizeof(*candidates->at), by_importance,
	        bid->ledger);
	mark_violators(bid, candidates);
	cl_sort(candidates->at, candidates->count, sizeof(*candidates->at), by_guard, NULL);
	choice->victims.count = 0;
	if (forgets_a_holder(bid->ledger, &goal, candidates)) {
		goal = (struct cl_goal){
			goal.job, goal.node, NULL, goal.waived | CL_RULE_BIT(CL_RULE_PORTS), { 0 }
		};
		strike_port_holders(bid, goal.job, candidates, &choice->victims);
	}
	choice->overlooked = goal.waived & ~given->waived;
	choice->found = cl_reprieve(bid, &goal, candidates);
	cl_give_up(bid, attempt);
	CL_EACH (victim, *candidates)
		CL_PUSH(choice->victims, *victim);
	choice->price = price_like_kube(bid, &choice->victims);
}
