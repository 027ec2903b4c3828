/* Victims that free no room on the preemptor's nodes, but quota, a limit or a place in a domain. */
#include "ledger/commit.h"
#include "ledger/life.h"
#include "rules/quota_or_limit.h"
#include "stages/preempt/search.h"

/* Beyond what the preemptor's tasks could need, how many of the cheapest candidates are tried. */
enum { CANDIDATES = 256 };

struct ranked_job {
	int64_t priority;
	cl_time lost;
	cl_id job, tenant;
};

/* The jobs that held anything when it was first needed, cheapest first. */
struct cl_jobs_by_cost {
	CL_VEC(struct ranked_job) by_cost;
	bool is_sorted;
};

/* What stands in the way. */
struct obstacles {
	struct cl_preemptor *preemptor;
	CL_VEC(struct cl_shortfall) shortfalls;
	cl_id_vec limit_usages;
	cl_id root; /* of the tenants whose quota the preemptor shares, or CL_NONE */
	bool neighbours;
};

void
cl_jobs_by_cost_close(struct cl_jobs_by_cost *ranking)
{
	if (ranking)
		CL_VEC_FREE(ranking->by_cost);
	free(ranking);
}

static int
compare_ranked_jobs(const void *first, const void *second)
{
	const struct ranked_job *a = first, *b = second;

	CL_ORDER_BY(a->priority, b->priority);
	return a->lost != b->lost ? CL_COMPARE(a->lost, b->lost) : CL_COMPARE(a->job, b->job);
}

void
cl_jobs_by_cost_open(struct cl_preemptor *preemptor)
{
	const cl_ledger *ledger = preemptor->ledger;

	if (preemptor->by_cost)
		return;
	preemptor->by_cost = cl_calloc(1, sizeof(*preemptor->by_cost));
	CL_EACH (alloc, ledger->allocs) {
		if (alloc->job == CL_NONE ||
		    ledger->first_alloc.at[alloc->job] != cl_alloc_id(ledger, alloc))
			continue;
		const struct cl_job *job = cl_job_at(ledger, alloc->job);

		CL_PUSH(preemptor->by_cost->by_cost,
		        (struct ranked_job){
				job->priority,
				job->state == CL_RUNNING ? cl_work_at_risk(ledger, alloc->job) : -1,
				alloc->job, cl_tenant_of(ledger, alloc->job) });
	}
}

static void
find_obstacles(struct obstacles *obstacles)
{
	struct cl_preemptor *preemptor = obstacles->preemptor;
	cl_causes causes = { 0 };

	obstacles->root = CL_NONE;
	CL_EACH (job, preemptor->members) {
		cl_ids limit_usages = cl_limit_usages_of(preemptor->ledger, *job);
		struct cl_query query;

		CL_APPEND(obstacles->limit_usages, limit_usages);
		cl_query_as_preemptor(&query, preemptor, *job, 0);
		obstacles->neighbours |= (query.rules & CL_NEIGHBOUR_RULES) != 0;
		if (query.rules & CL_RULE_BIT(CL_RULE_QUOTA) && preemptor->tenant != CL_NONE)
			obstacles->root = cl_root_tenant(preemptor->ledger, preemptor->tenant);
		cl_job_max_tasks(&query, cl_admitted_tasks(query.job), &causes);
	}
	CL_EACH (cause, causes)
		if (CL_RULE_BIT(cause->rule) & CL_QUOTA_OR_LIMIT_RULES)
			CL_PUSH(obstacles->shortfalls, cl_shortfall_of(preemptor->ledger, cause));
	CL_VEC_FREE(causes);
}

static bool
shares_limit_usage(const struct obstacles *obstacles, cl_id job)
{
	cl_ids limit_usages = obstacles->limit_usages.count
	                              ? cl_limit_usages_of(obstacles->preemptor->ledger, job)
	                              : (cl_ids){ 0 };

	CL_EACH (limit_usage, limit_usages)
		CL_EACH (ours, obstacles->limit_usages)
			if (*limit_usage == *ours)
				return true;
	return false;
}

static bool
holds_what_is_short(const struct obstacles *obstacles, cl_id job)
{
	const struct cl_job *record = cl_job_at(obstacles->preemptor->ledger, job);

	CL_EACH (shortfall, obstacles->shortfalls)
		if (shortfall->resource == CL_NONE ||
		    cl_least_charge(record, shortfall->resource, 1))
			return true;
	return !obstacles->shortfalls.count;
}

static bool
is_obstacle(const struct obstacles *obstacles, cl_id job, cl_id tenant)
{
	struct cl_preemptor *preemptor = obstacles->preemptor;
	bool counted = obstacles->root != CL_NONE && tenant != CL_NONE &&
	               cl_root_tenant(preemptor->ledger, tenant) == obstacles->root;

	if ((counted || shares_limit_usage(obstacles, job)) && holds_what_is_short(obstacles, job))
		return true;
	for (size_t i = 0; obstacles->neighbours && i < preemptor->members.count; i++)
		if (cl_bears_on(preemptor->ledger, preemptor->members.at[i], job))
			return true;
	return false;
}

/* Appends the job's victims that may be taken: either those that are leaving, or the others. */
static void
gather(struct cl_preemptor *preemptor, cl_id job, bool leaving, cl_victims *victims)
{
	size_t kept = victims->count;

	cl_victims_of_job(&preemptor->index, job, CL_NONE, victims);
	for (size_t i = kept; i < victims->count; i++)
		if ((victims->at[i].loss == CL_AWAIT) == leaving &&
		    cl_may_remove(preemptor, &victims->at[i]))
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
gather_leaving(struct cl_preemptor *preemptor, const struct obstacles *obstacles,
               cl_victims *victims)
{
	cl_ids leaving = cl_leaving_jobs(preemptor->ledger);

	CL_EACH (job, leaving)
		if (!obstacles ||
		    is_obstacle(obstacles, *job, cl_tenant_of(preemptor->ledger, *job)))
			gather(preemptor, *job, true, victims);
	CL_SORT(*victims, soonest_first);
}

static void
gather_by_cost(struct cl_preemptor *preemptor, const struct obstacles *obstacles, size_t most,
               cl_victims *victims)
{
	cl_jobs_by_cost_open(preemptor);
	struct cl_jobs_by_cost *ranking = preemptor->by_cost;

	if (!ranking->is_sorted)
		CL_SORT(ranking->by_cost, compare_ranked_jobs);
	ranking->is_sorted = true;
	CL_EACH (ranked_job, ranking->by_cost) {
		if (ranked_job->priority >= preemptor->priority && !preemptor->has_policy)
			return;
		if (victims->count >= most) {
			preemptor->gave_up = true;
			return;
		}
		if (cl_outranks(preemptor, ranked_job->tenant, ranked_job->priority) &&
		    (!obstacles || is_obstacle(obstacles, ranked_job->job, ranked_job->tenant)))
			gather(preemptor, ranked_job->job, false, victims);
	}
}

void
cl_all_victims(struct cl_preemptor *preemptor, cl_victims *victims)
{
	gather_leaving(preemptor, NULL, victims);
	gather_by_cost(preemptor, NULL, SIZE_MAX, victims);
}

/* Removes candidates in order until the goal is met. It asks after 1, 2, 4... to ask seldom. */
static bool
remove_until_met(struct cl_preemptor *preemptor, const struct cl_goal *goal,
                 const cl_victims *potential)
{
	for (size_t i = 0, removed = 0; i < potential->count; i++) {
		if (!cl_remove_victim(preemptor, &potential->at[i]))
			continue;
		removed++;
		if (!(removed & (removed - 1)) && cl_goal_is_met(preemptor, goal))
			return true;
	}
	return potential->count && cl_goal_is_met(preemptor, goal);
}

bool
cl_add_remote_victims(struct cl_preemptor *preemptor, cl_victims *victims)
{
	struct obstacles obstacles = { .preemptor = preemptor };
	struct cl_goal goal = { .job = preemptor->job, .node = CL_NONE };
	cl_victims leaving = { 0 }, potential = { 0 };
	size_t most = CANDIDATES;

	CL_EACH (job, preemptor->members)
		most += 4 * (size_t)cl_job_at(preemptor->ledger, *job)->tasks;
	cl_jobs_by_cost_open(preemptor);
	struct cl_victim_trial attempt = cl_try_victims(preemptor);

	CL_EACH (victim, *victims)
		cl_remove_victim(preemptor, victim);
	find_obstacles(&obstacles);
	gather_leaving(preemptor, &obstacles, &leaving);
	leaving.count = CL_MIN(leaving.count, most / 4);
	gather_by_cost(preemptor, &obstacles, most, &potential);
	cl_order_victims(preemptor, &goal, &potential);
	CL_EACH (victim, leaving)
		cl_remove_victim(preemptor, victim);
	bool met =
		cl_goal_is_met(preemptor, &goal) || remove_until_met(preemptor, &goal, &potential);

	victims->count = 0;
	for (size_t i = attempt.removed; i < preemptor->removed.count; i++)
		CL_PUSH(*victims, preemptor->removed.at[i]);
	cl_give_up(preemptor, attempt);
	CL_FREE_ALL(leaving.at, potential.at, obstacles.shortfalls.at, obstacles.limit_usages.at);
	return met;
}
