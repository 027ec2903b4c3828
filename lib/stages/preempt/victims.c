#include "stages/preempt/victims.h"

#include <string.h>

#include "ledger/accounts.h"
#include "ledger/life.h"
#include "ledger/outage.h"

/* A gang as it was at one version of the ledger. */
struct cl_gang_facts {
	uint64_t version; /* plus 1 */
	int64_t surplus;
	bool may_fall;
	struct cl_victim whole;
};

void
cl_supply_add(struct cl_supply *supply, const struct cl_victim *victim)
{
	double per_lost = 1 / ((double)victim->lost + 1e-30),
	       per_task = 1 / (victim->tasks + 1e-30);

	for (size_t r = 0; r < CL_TRACKED; r++) {
		double frees = (double)victim->frees[r];

		supply->frees[r] += frees;
		supply->by_lost[r] = CL_MAX(supply->by_lost[r], frees * per_lost);
		supply->by_tasks[r] = CL_MAX(supply->by_tasks[r], frees * per_task);
	}
	if (victim->loss >= CL_SHRINK) {
		supply->priority = victim->priority;
		supply->least_lost = CL_MIN(supply->least_lost, victim->lost);
	}
}

static void
track(struct cl_stocks *stocks, size_t resource)
{
	for (size_t i = 0; i < stocks->width; i++)
		if (stocks->resources[i] == resource)
			return;
	if (stocks->width < CL_TRACKED && resource < stocks->ledger->columns.count &&
	    stocks->ledger->columns.at[resource].free)
		stocks->resources[stocks->width++] = resource;
}

void
cl_stocks_open(struct cl_stocks *stocks, cl_ids queue)
{
	cl_ledger *ledger = stocks->ledger;

	stocks->budgets = cl_budgets_open(ledger);
	stocks->nodes = cl_alloc(ledger->node_count + 1, sizeof(*stocks->nodes));
	stocks->stamps = cl_alloc(ledger->node_count + 1, sizeof(*stocks->stamps));
	stocks->last_stamps = cl_alloc(ledger->node_count + 1, sizeof(*stocks->last_stamps));
	CL_EXTEND(stocks->gangs, ledger->model->gangs.count);
	CL_EACH (job, queue) {
		cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, *job)->size);

		CL_EACH (need, needs)
			if (need->resource != CL_PODS)
				track(stocks, need->resource);
	}
	track(stocks, CL_PODS);
}

void
cl_stocks_close(struct cl_stocks *stocks)
{
	for (size_t node = 0; stocks->nodes && node < stocks->ledger->node_count; node++) {
		CL_VEC_FREE(stocks->nodes[node].victims);
		CL_VEC_FREE(stocks->nodes[node].levels);
		CL_VEC_FREE(stocks->nodes[node].exposures);
	}
	cl_budgets_close(stocks->budgets);
	free(stocks->nodes);
	free(stocks->stamps);
	free(stocks->last_stamps);
	CL_VEC_FREE(stocks->gangs);
	CL_VEC_FREE(stocks->scratch);
}

void
cl_stocks_follow(struct cl_stocks *stocks, cl_id_vec *changed)
{
	cl_ids nodes;

	if (!cl_changed_nodes(stocks->ledger, &stocks->seen, &nodes)) {
		memset(stocks->stamps, 0, stocks->ledger->node_count * sizeof(*stocks->stamps));
		return;
	}
	CL_EACH (node, nodes) {
		if (changed && stocks->stamps[*node])
			CL_PUSH(*changed, *node);
		stocks->stamps[*node] = 0;
	}
}

void
cl_stocks_touch_plan(struct cl_stocks *stocks, cl_id job)
{
	CL_EACH_JOB_HOLD (hold, stocks->ledger, job)
		if (hold->planned && stocks->stamps)
			stocks->stamps[hold->node] = 0;
}

static void
add_needs(const struct cl_stocks *stocks, cl_id job, int64_t tasks, bool per_node, cl_qty *sums)
{
	cl_needs needs = cl_needs_of(stocks->ledger, cl_job_at(stocks->ledger, job)->size);

	CL_EACH (need, needs)
		for (size_t i = 0; i < stocks->width; i++)
			if (stocks->resources[i] == need->resource)
				sums[i] = cl_capped((cl_sum)need->per_task * tasks + sums[i] +
				                    (per_node ? need->per_node : 0));
}

void
cl_tracked_needs(const struct cl_stocks *stocks, cl_id job, int64_t tasks, bool per_node,
                 cl_qty needs[CL_TRACKED])
{
	memset(needs, 0, CL_TRACKED * sizeof(*needs));
	add_needs(stocks, job, tasks, per_node, needs);
}

bool
cl_is_cooling(const struct cl_stocks *stocks, cl_id job)
{
	const struct cl_rare *rare = cl_job_at(stocks->ledger, job)->rare;

	return stocks->cooldown && rare->evictions.count &&
	       cl_after(rare->evictions.at[rare->evictions.count - 1].time, stocks->cooldown) >
	               stocks->ledger->now;
}

/* kube-scheduler knows neither daemons nor pods that must not be stopped. */
static bool
is_immune(const struct cl_stocks *stocks, cl_id id)
{
	const struct cl_job *job = cl_job_at(stocks->ledger, id);
	bool pod = stocks->ledger->like == CL_LIKE_KUBE && job->terms->kube;

	if (!pod && (job->terms->daemon || job->traits->interrupt == CL_NEVER))
		return true;
	return cl_is_cooling(stocks, id) ||
	       (stocks->min_runtime && job->start != CL_UNSET &&
	        cl_after(job->start, stocks->min_runtime) > stocks->ledger->now);
}

static struct cl_victim
victim_of(const struct cl_stocks *stocks, cl_id id, cl_id node, enum cl_loss loss, int64_t tasks)
{
	const cl_ledger *ledger = stocks->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct cl_victim victim = { .job = id,
		                    .node = node,
		                    .loss = (uint8_t)loss,
		                    .priority = job->priority,
		                    .tenant = cl_tenant_of(ledger, id) };

	if (loss < CL_SHRINK)
		return victim;
	victim.tasks = (int32_t)tasks;
	victim.jobs = loss != CL_SHRINK;
	victim.wait = job->traits->grace;
	if (ledger->like == CL_LIKE_KUBE)
		return victim;
	victim.lost = cl_capped(((cl_sum)cl_work_at_risk(ledger, id) + job->traits->restart_cost) *
	                        tasks);
	victim.guarded = cl_budget_in_the_way(stocks->budgets, id, tasks) != CL_NONE;
	return victim;
}

static void
add_member(const struct cl_stocks *stocks, struct cl_gang_facts *facts, cl_id member)
{
	struct cl_victim more = victim_of(stocks, member, CL_NONE, CL_STOP_GANG,
	                                  cl_held_tasks(stocks->ledger, member, false));
	struct cl_victim *whole = &facts->whole;

	facts->may_fall &= !is_immune(stocks, member);
	if (!whole->jobs) {
		*whole = more;
		return;
	}
	whole->priority = CL_MAX(whole->priority, more.priority);
	whole->tasks = (int32_t)CL_MIN((int64_t)whole->tasks + more.tasks, INT32_MAX);
	whole->jobs++;
	whole->lost = cl_capped((cl_sum)whole->lost + more.lost);
	whole->wait = CL_MAX(whole->wait, more.wait);
	whole->guarded |= more.guarded;
}

static const struct cl_gang_facts *
facts_of(struct cl_stocks *stocks, cl_id gang)
{
	const cl_ledger *ledger = stocks->ledger;
	struct cl_gang_facts *facts = &stocks->gangs.at[gang];

	if (facts->version == ledger->version + 1)
		return facts;
	*facts = (struct cl_gang_facts){ .version = ledger->version + 1,
		                         .surplus = cl_gang_surplus(ledger, gang),
		                         .may_fall = true };
	CL_EACH (member, ledger->model->gangs.at[gang].members)
		if (cl_job_at(ledger, *member)->state == CL_RUNNING &&
		    cl_is_entered(ledger, *member))
			add_member(stocks, facts, *member);
	return facts;
}

/* What a loss frees: the job's holds of that kind, or its whole gang's. */
static void
count_frees(const struct cl_stocks *stocks, struct cl_victim *victim)
{
	const cl_ledger *ledger = stocks->ledger;
	cl_id gang = victim->loss == CL_STOP || victim->loss == CL_AWAIT
	                     ? CL_NONE
	                     : cl_job_at(ledger, victim->job)->gang;
	bool planned = victim->loss == CL_DROP_PLAN, leaving = victim->loss == CL_AWAIT;

	if (gang == CL_NONE) {
		CL_EACH_JOB_HOLD (hold, ledger, victim->job) {
			if (hold->planned != planned || hold->leaving != leaving)
				continue;
			if (leaving)
				victim->wait = CL_MAX(victim->wait, hold->when.end - ledger->now);
			if (victim->node == CL_NONE || hold->node == victim->node)
				add_needs(stocks, hold->job, hold->tasks, true, victim->frees);
		}
	} else if (victim->node != CL_NONE) {
		CL_EACH_NODE_HOLD (hold, ledger, victim->node)
			if (cl_job_at(ledger, hold->job)->gang == gang &&
			    hold->planned == planned && !hold->leaving)
				add_needs(stocks, hold->job, hold->tasks, true, victim->frees);
	} else {
		for (size_t i = 0; i < stocks->width; i++)
			victim->frees[i] = CL_MOST_SUM >> 20;
	}
}

/* Members of a gang offer the same loss, and one offer is enough. */
static void
offer(const struct cl_stocks *stocks, struct cl_victim victim, cl_victims *victims)
{
	cl_id gang = cl_job_at(stocks->ledger, victim.job)->gang;

	if (gang != CL_NONE && victim.loss != CL_STOP && victim.loss != CL_AWAIT)
		CL_EACH (other, *victims)
			if (other->loss == victim.loss &&
			    cl_job_at(stocks->ledger, other->job)->gang == gang)
				return;
	count_frees(stocks, &victim);
	CL_PUSH(*victims, victim);
}

/* In lots of 1, 2, 4 and so on, of which some add up to any number of tasks. */
static void
offer_tasks(const struct cl_stocks *stocks, const struct cl_hold *hold, int64_t spare,
            cl_victims *victims)
{
	int64_t left = CL_MIN(spare, hold->tasks);

	for (int64_t lot = 1; left > 0; left -= lot, lot *= 2) {
		struct cl_victim victim =
			victim_of(stocks, hold->job, hold->node, CL_SHRINK, CL_MIN(lot, left));

		victim.devices = hold->devices;
		victim.slot = hold->slot;
		add_needs(stocks, hold->job, victim.tasks, true, victim.frees);
		CL_PUSH(*victims, victim);
	}
}

static int
by_place(const void *first, const void *second, void *unused)
{
	const struct cl_victim *a = first, *b = second;

	if (a->node != b->node)
		return CL_COMPARE(a->node, b->node);
	return a->devices != b->devices ? CL_COMPARE(a->devices, b->devices)
	                                : CL_COMPARE(a->slot, b->slot);
}

static void
offer_running(struct cl_stocks *stocks, cl_id id, cl_id node, cl_victims *victims)
{
	const cl_ledger *ledger = stocks->ledger;
	cl_id gang = cl_job_at(ledger, id)->gang;
	const struct cl_gang_facts *facts = gang == CL_NONE ? NULL : facts_of(stocks, gang);
	int64_t held = cl_held_tasks(ledger, id, false);
	int64_t spare = cl_spare_tasks(ledger, id, facts ? facts->surplus : CL_UNLIMITED);
	size_t first = victims->count;

	if (!held || is_immune(stocks, id))
		return;
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (spare && !hold->planned && !hold->leaving &&
		    (node == CL_NONE || hold->node == node))
			offer_tasks(stocks, hold, CL_MIN(spare, held - 1), victims);
	/* The order of holds tells how they were taken, which a stream does not record. */
	if (victims->count > first)
		cl_sort(victims->at + first, victims->count - first, sizeof(*victims->at), by_place,
		        NULL);
	if (!facts || spare == held)
		offer(stocks, victim_of(stocks, id, node, CL_STOP, held), victims);
	if (facts && facts->may_fall) {
		struct cl_victim whole = facts->whole;

		whole.node = node;
		offer(stocks, whole, victims);
	}
}

void
cl_victims_of_job(struct cl_stocks *stocks, cl_id id, cl_id node, cl_victims *victims)
{
	bool planned = false, leaving = false, staying = false;
	enum cl_state state = cl_job_at(stocks->ledger, id)->state;

	CL_EACH_JOB_HOLD (hold, stocks->ledger, id)
		if (node == CL_NONE || hold->node == node)
			*(hold->planned ? &planned : hold->leaving ? &leaving : &staying) = true;
	if (leaving)
		offer(stocks, victim_of(stocks, id, node, CL_AWAIT, 0), victims);
	if (planned)
		offer(stocks, victim_of(stocks, id, node, CL_DROP_PLAN, 0), victims);
	if (staying && state == CL_RUNNING)
		offer_running(stocks, id, node, victims);
	else if (staying && (state == CL_ASSIGNED || state == CL_ADMITTED))
		offer(stocks, victim_of(stocks, id, node, CL_REVOKE, 0), victims);
}

/* Trials change a node and change it back. This tells that from a real change. */
static uint64_t
fingerprint(const cl_ledger *ledger, cl_id node)
{
	uint64_t sum = 1;

	CL_EACH_NODE_HOLD (hold, ledger, node) {
		uint64_t facts[] = { cl_pair(hold->job, (uint32_t)hold->tasks), hold->devices,
			             hold->planned + 2U * hold->leaving,
			             (uint64_t)hold->when.start };

		sum += cl_hash(facts, sizeof(facts));
	}
	return sum;
}

static int
compare_victims(const void *first, const void *second)
{
	const struct cl_victim *a = first, *b = second;

	if ((a->loss < CL_SHRINK) != (b->loss < CL_SHRINK))
		return CL_COMPARE(a->loss, b->loss);
	if (a->priority != b->priority)
		return CL_COMPARE(a->priority, b->priority);
	if (a->job != b->job)
		return CL_COMPARE(a->job, b->job);
	if (a->loss != b->loss)
		return CL_COMPARE(a->loss, b->loss);
	if (a->devices != b->devices)
		return CL_COMPARE(a->devices, b->devices);
	return a->slot != b->slot ? CL_COMPARE(a->slot, b->slot) : CL_COMPARE(a->tasks, b->tasks);
}

static void
sum_levels(struct cl_stock *stock)
{
	struct cl_supply supply = CL_NO_SUPPLY;

	stock->levels.count = stock->exposures.count = 0;
	stock->has_tentative = false;
	CL_EACH (victim, stock->victims) {
		CL_PUSH(stock->exposures, (struct cl_exposure){ victim->priority, victim->tenant });
		stock->has_tentative |= victim->loss == CL_DROP_PLAN || victim->loss == CL_REVOKE;
		if (victim->loss < CL_SHRINK || victim->guarded)
			continue;
		cl_supply_add(&supply, victim);
		if (stock->levels.count &&
		    stock->levels.at[stock->levels.count - 1].priority == supply.priority)
			stock->levels.count--;
		CL_PUSH(stock->levels, supply);
	}
}

static void
restock(struct cl_stocks *stocks, struct cl_stock *stock, cl_id node)
{
	const cl_ledger *ledger = stocks->ledger;
	cl_qty coming[CL_TRACKED] = { 0 }, going[CL_TRACKED] = { 0 };
	cl_id_vec *jobs = &stocks->scratch;

	stock->victims.count = jobs->count = 0;
	CL_EACH_NODE_HOLD (hold, ledger, node) {
		const struct cl_plan *plan =
			hold->planned ? cl_job_at(ledger, hold->job)->rare->plan : NULL;

		CL_PUSH(*jobs, hold->job);
		if (hold->leaving)
			add_needs(stocks, hold->job, hold->tasks, true, going);
		else if (plan && plan->victims.count)
			add_needs(stocks, hold->job, hold->tasks, false, coming);
	}
	for (size_t i = 0; i < stocks->width; i++)
		stock->free[i] = cl_capped(ledger->columns.at[stocks->resources[i]].free[node]) +
		                 going[i] - coming[i];
	cl_sort_ids(jobs);
	CL_EACH (job, *jobs)
		cl_victims_of_job(stocks, *job, node, &stock->victims);
	CL_SORT(stock->victims, compare_victims);
	sum_levels(stock);
}

const struct cl_stock *
cl_stock_of(struct cl_stocks *stocks, cl_id node)
{
	struct cl_stock *stock = &stocks->nodes[node];

	if (stocks->stamps[node])
		return stock;
	uint64_t now = fingerprint(stocks->ledger, node);

	if (now != stock->fingerprint || !stocks->last_stamps[node]) {
		restock(stocks, stock, node);
		stock->fingerprint = now;
		stocks->last_stamps[node]++;
	}
	stocks->stamps[node] = stocks->last_stamps[node];
	return stock;
}
