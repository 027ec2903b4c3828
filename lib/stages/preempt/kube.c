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
		price.lost += CL_MAX(INT32_MIN, CL_MIN(victim->priority, INT32_MAX)) - INT32_MIN;
		price.tasks++;
	}
	price.wait = price.tasks ? CL_MAX(0, bid->ledger->now - earliest) : 0;
	return price;
}

void
cl_choose_like_kube(struct cl_bid *bid, const struct cl_goal *goal, cl_victims *candidates,
                    struct cl_choice *choice)
{
	cl_sort(candidates->at, candidates->count, sizeof(*candidates->at), by_importance,
	        bid->ledger);
	mark_violators(bid, candidates);
	cl_sort(candidates->at, candidates->count, sizeof(*candidates->at), by_guard, NULL);
	choice->found = cl_reprieve(bid, goal, candidates);
	if (!choice->found)
		return;
	choice->price = price_like_kube(bid, candidates);
	choice->victims.count = 0;
	CL_EACH (victim, *candidates)
		CL_PUSH(choice->victims, *victim);
}
