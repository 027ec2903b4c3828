/* What a preemptor could take, at what cost, and an index of that by node. */
#pragma once

#include "base/map.h"
#include "ledger/budgets.h"

/* Compared field by field. Each only grows as victims are added. */
struct cl_cost {
	int64_t broken;      /* tasks beyond what budgets allow */
	int64_t tenant_rank; /* the highest: tenants that borrow most rank lowest */
	int64_t priority;    /* the highest */
	cl_time lost;
	int64_t tasks, jobs;
	int64_t priorities; /* the sum, counted from 2^31 below zero */
	cl_time wait;       /* the longest */
	int64_t revoked;
};

#define CL_NO_COST ((struct cl_cost){ .tenant_rank = INT64_MIN, .priority = INT64_MIN })

/* A priority as a positive number, so that more victims always weigh more. */
static inline int64_t
cl_priority_weight(int64_t priority)
{
	return CL_MAX(INT32_MIN, CL_MIN(priority, INT32_MAX)) - INT32_MIN;
}

int cl_cost_compare(const struct cl_cost *, const struct cl_cost *);
void cl_cost_add(struct cl_cost *, const struct cl_cost *);

/* Sums stay far enough below the largest integer that a few can be added unchecked. */
#define CL_MOST_SUM (INT64_MAX / 4)

static inline int64_t
cl_capped(cl_sum sum)
{
	return (int64_t)CL_MIN(sum, CL_MOST_SUM);
}

/* The bounds count this many resources. Any others are left to the rules. */
enum { CL_TRACKED = 4 };

/* Those before CL_SHRINK stop no running task, and are free. */
enum cl_loss { CL_AWAIT, CL_DROP_PLAN, CL_REVOKE, CL_SHRINK, CL_STOP, CL_STOP_GANG };

struct cl_victim {
	int64_t priority;
	cl_id tenant;
	int32_t tasks;
	cl_time lost;             /* work to do again, and restart cost, over all its tasks */
	cl_qty frees[CL_TRACKED]; /* at most */
	uint8_t loss;             /* enum cl_loss */
	bool guarded;             /* a budget cannot spare it */
	int8_t slot; /* with node, devices and grants, the allocation that CL_SHRINK takes from */
	cl_id job, node;
	int32_t jobs; /* stopped whole */
	uint64_t devices;
	const cl_grants *grants;
	cl_time wait; /* until it is gone */
};

typedef CL_VEC(struct cl_victim) cl_victims;
typedef CL_LIST(struct cl_victim) cl_victim_list;

/* What some victims free together, and the best rate at which any of them frees it. */
struct cl_freeable {
	int64_t priority;   /* the highest of those that run, or INT64_MIN */
	cl_time least_lost; /* by one of those, or CL_FOREVER */
	double frees[CL_TRACKED], by_lost[CL_TRACKED], by_tasks[CL_TRACKED];
};

#define CL_NOTHING_FREEABLE                                                                        \
	((struct cl_freeable){ .priority = INT64_MIN, .least_lost = CL_FOREVER })

typedef CL_LIST(struct cl_freeable) cl_levels;

void cl_freeable_add(struct cl_freeable *, const struct cl_victim *);

/* All that says whether a preemptor may take a victim. Packed, so passing over many is cheap. */
struct cl_victim_key {
	int64_t priority;
	cl_id tenant, job;
};

/* A node's victims: first those that stop no task, then by priority and the work that they lose. */
struct cl_node_victims {
	cl_victim_list victims;
	const struct cl_victim_key *keys; /* by victim */
	size_t first_running;
	bool has_tentative;      /* assignments or plans, which the levels leave out */
	cl_qty free[CL_TRACKED]; /* once what is leaving has gone, and preemptors have come */
	/* The rest is the index's own. */
	bool is_listed, has_changed;
	bool has_preemptor; /* on trial, which may come back as a victim with the same allocations
	                     */
	uint32_t stamp;
	CL_VEC(struct cl_freeable) levels;
	CL_VEC(struct cl_alloc_mark) changes; /* since it was listed, less those undone at once */
	cl_id_vec loose; /* jobs that may change while their allocations stay */
	/* The two lists end where these do, since most changes are near their heads. */
	struct cl_victim *store;
	struct cl_victim_key *key_store;
	size_t room;
};

struct cl_victim_index {
	cl_ledger *ledger;
	const struct cl_preemption *policy;
	cl_budgets *budgets;
	cl_time min_runtime, cooldown;
	size_t resources[CL_TRACKED], width;
	struct cl_node_victims *nodes;
	uint32_t *stamps;  /* by node: grows when its victims change; 0 while it may be stale */
	cl_id_vec changed; /* the nodes that have changed since it was last followed */
	CL_VEC(struct cl_gang_facts) gangs;
	CL_VEC(struct cl_dependents) dependents; /* by gang, and then by budget */
	/* By job: what an elastic one held when its victims were listed, or 0. */
	CL_VEC(int32_t) listed_tasks;
	cl_id_vec touched; /* jobs that have lost tasks or got them back */
	cl_id_vec jobs;    /* scratch, as are the next three */
	CL_VEC(uint64_t) job_bits;
	cl_victims fresh, head;
};

/* The ledger, policy, min_runtime and cooldown are set already. The queue says what is tracked. */
void cl_victim_index_open(struct cl_victim_index *, cl_ids queue);
void cl_victim_index_close(struct cl_victim_index *);
/* Takes note of changed nodes. They are appended to changed, unless NULL. False if any may have. */
bool cl_victim_index_follow(struct cl_victim_index *, cl_id_vec *changed);
/* As cl_budgets_spend, for each job that loses tasks or gets them back. */
int64_t cl_victim_index_spend(struct cl_victim_index *, cl_id job, int64_t tasks);
/* It lasts until the node's allocations change. */
const struct cl_node_victims *cl_node_victims_of(struct cl_victim_index *, cl_id node);
/* What its unguarded running victims free, up to each priority. It lasts as long. */
cl_levels cl_levels_of(struct cl_victim_index *, cl_id node);
/* Appends the ways to take from a job, with what each frees on the node, or on all for CL_NONE. */
void cl_victims_of_job(struct cl_victim_index *, cl_id job, cl_id node, cl_victims *);
/* What that many tasks of a job need of each tracked resource. */
void cl_tracked_needs(const struct cl_victim_index *, cl_id job, int64_t tasks, bool per_node,
                      cl_qty needs[CL_TRACKED]);
/* Whether the job may not be stopped while it runs. */
bool cl_is_immune(const struct cl_victim_index *, cl_id job);
/* Whether the job was evicted less than the cooldown ago. */
bool cl_is_cooling(const struct cl_victim_index *, cl_id job);
