/* Victims that free no room on the bidder's nodes, but quota, a limit, or a place in a domain. */
#include "ledger/commit.h"
#include "ledger/life.h"
#include "rules/allowance.h"
#include "rules/bearing.h"
#include "stages/preempt/search.h"

/* Beyond what the bid's tasks could need, how many of the cheapest candidates are looked at. */
enum { CANDIDATES = 256 };

struct holder {
	int64_t priority;
	cl_time lost;
	cl_id job, tenant;
};

/* The jobs that held anything when it was first needed, cheapest first. */
struct cl_holders {
	CL_VEC(struct holder) holders;
};

/* What stands in the way. */
struct obstacles {
	struct cl_bid *bid;
	CL_VEC(struct cl_shortfall) shortfalls;
	cl_id_vec buckets;
	cl_id root; /* of the tenants whose quota the bidder shares, or CL_NONE */
	bool neighbours;
};

void
cl_holders_close(struct cl_holders *ranking)
{
	if (ranking)
		CL_VEC_FREE(ranking->holders);
	free(ranking);
}

static int
compare_holders(const void *first, const void *second)
{
	const struct holder *a = first, *b = second;

	if (a->priority != b->priority)
		return CL_COMPARE(a->priority, b->priority);
	return a->lost != b->lost ? CL_COMPARE(a->lost, b->lost) : CL_COMPARE(a->job, b->job);
}

static const struct cl_holders *
ranking_of(struct cl_bid *bid)
{
	const cl_ledger *ledger = bid->ledger;

	if (bid->holders)
		return bid->holders;
	bid->holders = cl_alloc(1, sizeof(*bid->holders));
	CL_EACH (hold, ledger->holds) {
		if (hold->job == CL_NONE ||
		    ledger->first_hold.at[hold->job] != cl_hold_id(ledger, hold))
			continue;
		const struct cl_job *job = cl_job_at(ledger, hold->job);

		CL_PUSH(bid->holders->holders,
		        (struct holder){
				job->priority,
				job->state == CL_RUNNING ? cl_work_at_risk(ledger, hold->job) : -1,
				hold->job, cl_tenant_of(ledger, hold->job) });
	}
	CL_SORT(bid->holders->holders, compare_holders);
	return bid->holders;
}

static void
find_obstacles(struct obstacles *obstacles)
{
	struct cl_bid *bid = obstacles->bid;
	cl_causes causes = { 0 };

	obstacles->root = CL_NONE;
	CL_EACH (job, bid->members) {
		cl_ids buckets = cl_buckets_of(bid->ledger, *job);
		struct cl_ask ask;

		CL_EACH (bucket, buckets)
			CL_PUSH(obstacles->buckets, *bucket);
		cl_ask_as_bidder(&ask, bid, *job, 0);
		obstacles->neighbours |= (ask.rules & CL_NEIGHBOUR_RULES) != 0;
		if (ask.rules & CL_RULE_BIT(CL_RULE_QUOTA) && bid->tenant != CL_NONE)
			obstacles->root = cl_root_tenant(bid->ledger, bid->tenant);
		cl_job_room(&ask, cl_admitted_tasks(ask.job), &causes);
	}
	CL_EACH (cause, causes)
		if (CL_RULE_BIT(cause->rule) & CL_ALLOWANCE_RULES)
			CL_PUSH(obstacles->shortfalls, cl_shortfall_of(bid->ledger, cause));
	CL_VEC_FREE(causes);
}

static bool
shares_bucket(const struct obstacles *obstacles, cl_id job)
{
	cl_ids buckets = obstacles->buckets.count ? cl_buckets_of(obstacles->bid->ledger, job)
	                                          : (cl_ids){ 0 };

	CL_EACH (bucket, buckets)
		CL_EACH (ours, obstacles->buckets)
			if (*bucket == *ours)
				return true;
	return false;
}

static bool
holds_what_is_short(const struct obstacles *obstacles, cl_id job)
{
	const struct cl_job *record = cl_job_at(obstacles->bid->ledger, job);

	CL_EACH (shortfall, obstacles->shortfalls)
		if (shortfall->resource == CL_NONE ||
		    cl_least_charge(record, shortfall->resource, 1))
			return true;
	return !obstacles->shortfalls.count;
}

static bool
is_obstacle(const struct obstacles *obstacles, cl_id job, cl_id tenant)
{
	struct cl_bid *bid = obstacles->bid;
	bool counted = obstacles->root != CL_NONE && tenant != CL_NONE &&
	               cl_root_tenant(bid->ledger, tenant) == obstacles->root;

	if ((counted || shares_bucket(obstacles, job)) && holds_what_is_short(obstacles, job))
		return true;
	for (size_t i = 0; obstacles->neighbours && i < bid->members.count; i++)
		if (cl_bears_on(bid->ledger, bid->members.at[i], job))
			return true;
	return false;
}

/* Appends the job's victims that may be taken: either those that are leaving, or the others. */
static void
gather(struct cl_bid *bid, cl_id job, bool leaving, cl_victims *victims)
{
	size_t kept = victims->count;

	cl_victims_of_job(&bid->stocks, job, CL_NONE, victims);
	for (size_t i = kept; i < victims->count; i++)
		if ((victims->at[i].loss == CL_AWAIT) == leaving &&
		    cl_may_strike(bid, &victims->at[i]))
			victims->at[kept++] = victims->at[i];
	victims->count = kept;
}

static int
soonest_first(const void *first, const void *second)
{
	const struct cl_victim *a = first, *b = second;

	return a->wait != b->wait ? CL_COMPARE(a->wait, b->wait) : CL_COMPARE(a->job, b->job);
}

/* With no obstacles, every one counts. victims is empty. */
static void
gather_leaving(struct cl_bid *bid, const struct obstacles *obstacles, cl_victims *victims)
{
	cl_ids leaving = cl_leaving_jobs(bid->ledger);

	CL_EACH (job, leaving)
		if (!obstacles || is_obstacle(obstacles, *job, cl_tenant_of(bid->ledger, *job)))
			gather(bid, *job, true, victims);
	CL_SORT(*victims, soonest_first);
}

static void
gather_holders(struct cl_bid *bid, const struct obstacles *obstacles, size_t most,
               cl_victims *victims)
{
	const struct cl_holders *ranking = ranking_of(bid);

	CL_EACH (holder, ranking->holders) {
		if (holder->priority >= bid->priority && !bid->has_policy)
			return;
		if (victims->count >= most) {
			bid->gave_up = true;
			return;
		}
		if (cl_outranks(bid, holder->tenant, holder->priority) &&
		    (!obstacles || is_obstacle(obstacles, holder->job, holder->tenant)))
			gather(bid, holder->job, false, victims);
	}
}

void
cl_all_victims(struct cl_bid *bid, cl_victims *victims)
{
	gather_leaving(bid, NULL, victims);
	gather_holders(bid, NULL, SIZE_MAX, victims);
}

/* Strikes candidates in order until the goal is met. Asking after 1, 2, 4... keeps questions few.
 */
static bool
strike_until_met(struct cl_bid *bid, const struct cl_goal *goal, const cl_victims *candidates)
{
	for (size_t i = 0, struck = 0; i < candidates->count; i++) {
		if (!cl_strike(bid, &candidates->at[i]))
			continue;
		struck++;
		if (!(struck & (struck - 1)) && cl_goal_is_met(bid, goal))
			return true;
	}
	return candidates->count && cl_goal_is_met(bid, goal);
}

bool
cl_widen(struct cl_bid *bid, cl_victims *victims)
{
	struct obstacles obstacles = { .bid = bid };
	struct cl_goal goal = { .job = bid->job, .node = CL_NONE };
	cl_victims leaving = { 0 }, candidates = { 0 };
	size_t most = CANDIDATES;

	CL_EACH (job, bid->members)
		most += 4 * (size_t)cl_job_at(bid->ledger, *job)->tasks;
	ranking_of(bid);
	struct cl_attempt attempt = cl_attempt(bid);

	CL_EACH (victim, *victims)
		cl_strike(bid, victim);
	find_obstacles(&obstacles);
	gather_leaving(bid, &obstacles, &leaving);
	leaving.count = CL_MIN(leaving.count, most / 4);
	gather_holders(bid, &obstacles, most, &candidates);
	cl_order_victims(bid, &goal, &candidates);
	CL_EACH (victim, leaving)
		cl_strike(bid, victim);
	bool met = cl_goal_is_met(bid, &goal) || strike_until_met(bid, &goal, &candidates);

	victims->count = 0;
	for (size_t i = attempt.struck; i < bid->struck.count; i++)
		CL_PUSH(*victims, bid->struck.at[i]);
	cl_give_up(bid, attempt);
	CL_VEC_FREE(leaving);
	CL_VEC_FREE(candidates);
	CL_VEC_FREE(obstacles.shortfalls);
	CL_VEC_FREE(obstacles.buckets);
	return met;
}
