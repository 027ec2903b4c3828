/* What a preemptor could take, at what price, and the stock of it on each node. */
#ifndef CL_STAGES_PREEMPT_VICTIMS_H
#define CL_STAGES_PREEMPT_VICTIMS_H

#include "base/map.h"
#include "ledger/budgets.h"
#include "stages/preempt/price.h"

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
	int8_t slot;              /* with node and devices, the hold that CL_SHRINK takes from */
	cl_id job, node;
	int32_t jobs; /* stopped whole */
	uint64_t devices;
	cl_time wait; /* until it is gone */
};

typedef CL_VEC(struct cl_victim) cl_victims;

/* What some victims free together, and the best rate at which any of them frees it. */
struct cl_supply {
	int64_t priority;   /* the highest of those that run, or INT64_MIN */
	cl_time least_lost; /* by one of those, or CL_FOREVER */
	double frees[CL_TRACKED], by_lost[CL_TRACKED], by_tasks[CL_TRACKED];
};

#define CL_NO_SUPPLY ((struct cl_supply){ .priority = INT64_MIN, .least_lost = CL_FOREVER })

void cl_supply_add(struct cl_supply *, const struct cl_victim *);

/* All that says whether a bid may take a victim. Packed, so that passing over many is cheap. */
struct cl_exposure {
	int64_t priority;
	cl_id tenant;
};

/* A node's victims, lowest priority first. */
struct cl_stock {
	cl_victims victims;
	CL_VEC(struct cl_exposure) exposures; /* by victim */
	CL_VEC(struct cl_supply) levels;      /* of the unguarded, up to each priority */
	bool has_tentative;                   /* assignments or plans, which the levels leave out */
	cl_qty free[CL_TRACKED]; /* once what is leaving has gone, and preemptors have come */
	uint64_t fingerprint;
};

struct cl_stocks {
	cl_ledger *ledger;
	cl_budgets *budgets;
	cl_time min_runtime, cooldown;
	size_t resources[CL_TRACKED], width;
	struct cl_stock *nodes;
	uint32_t *stamps; /* by node: grows when its stock changes; 0 while it may be stale */
	uint32_t *last_stamps;
	uint64_t seen;
	CL_VEC(struct cl_gang_facts) gangs;
	cl_id_vec scratch;
};

/* The ledger, min_runtime and cooldown are set already. The queue decides what is tracked. */
void cl_stocks_open(struct cl_stocks *, cl_ids queue);
void cl_stocks_close(struct cl_stocks *);
/* Takes note of changed nodes. They are appended to changed unless that is NULL. */
void cl_stocks_follow(struct cl_stocks *, cl_id_vec *changed);
/* The ledger does not report plans, so the nodes of one that comes or goes are named here. */
void cl_stocks_touch_plan(struct cl_stocks *, cl_id job);
/* It lasts until the node's holds change. */
const struct cl_stock *cl_stock_of(struct cl_stocks *, cl_id node);
/* Appends the ways to take from a job, with what each frees on the node, or on all for CL_NONE. */
void cl_victims_of_job(struct cl_stocks *, cl_id job, cl_id node, cl_victims *);
/* What that many tasks of a job need of each tracked resource. */
void cl_tracked_needs(const struct cl_stocks *, cl_id job, int64_t tasks, bool per_node,
                      cl_qty needs[CL_TRACKED]);
/* Whether the job was evicted less than the cooldown ago. */
bool cl_is_cooling(const struct cl_stocks *, cl_id job);

#endif
