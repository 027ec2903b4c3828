/* One preemptor's bid for room: whom it may take from, and the victims that it is trying out. */
#ifndef CL_STAGES_PREEMPT_BID_H
#define CL_STAGES_PREEMPT_BID_H

#include "ledger/quotas.h"
#include "stages/preempt/victims.h"
#include "stages/stage.h"

enum cl_ground { CL_BY_PRIORITY, CL_BY_RECLAIM, CL_BY_FAIRNESS };

/* What the preemptor may do to the jobs of one tenant. */
struct cl_right {
	uint64_t turn; /* in which it was worked out */
	int64_t up_to; /* the highest priority that it may take */
	bool granted;
	int64_t standing;
	enum cl_ground ground;
	cl_id side;   /* the child of the two tenants' common ancestor that is above theirs */
	size_t level; /* and the one above ours, as an index into lineage */
};

/* One of the preemptor's tenant and its ancestors, as it will be once the preemptor starts. */
struct cl_ancestor {
	cl_id tenant;
	bool within_quota; /* it is, or a descendant on the way down is */
	struct cl_share_value share;
};

/* Tasks of a job that a victim has cost. */
struct cl_casualty {
	cl_id job;
	int64_t tasks;
	size_t victim; /* an index into struck */
	int64_t broken;
};

struct cl_bid {
	const struct cl_run *run;
	cl_ledger *ledger;
	struct cl_stocks stocks;
	uint64_t turn;      /* grows with each preemptor, and each flavor that it tries */
	bool has_schedule;  /* there are plans for later, so time limits matter */
	cl_id_vec planners; /* the jobs that have been given plans */
	cl_time horizon;    /* the latest start of those plans, or now */
	size_t holds;       /* how many there were at the start */

	cl_id job;
	cl_id_vec members; /* the job, or the waiting members of its gang */
	int64_t priority;  /* the lowest of theirs */
	cl_id tenant;
	cl_sym flavor;
	bool was_evicted;
	bool has_policy; /* see cl_has_policy */
	bool by_shares;  /* its rights change as quotas and shares do */
	CL_VEC(struct cl_ancestor) lineage;
	CL_VEC(struct cl_right) rights; /* by tenant, plus 1 */
	CL_VEC(cl_sum) held;            /* by tenant and resource, for shares without quotas */

	cl_victims struck;
	CL_VEC(struct cl_casualty) casualties;
	int64_t steps, all_steps; /* that are left, and that a preemptor starts with */
	bool gave_up;             /* something was left untried */

	struct cl_memos *memos;     /* market.c */
	struct cl_holders *holders; /* widen.c */
};

/* rights.c */

/* Whether the job's tenant may take more than lower priorities. */
bool cl_has_policy(const cl_ledger *, cl_id job);
/* Starts a turn for the members, who hold nothing, in the bid's flavor. */
void cl_rights_open(struct cl_bid *);
const struct cl_right *cl_find_right(struct cl_bid *, cl_id tenant);
/* Whether the job's tenant has still more than its due, so that it may lose the job. */
bool cl_has_excess(struct cl_bid *, cl_id job);
/* Whether the tenant of a job that has just been struck is left with no less than the bidder. */
bool cl_is_left_enough(struct cl_bid *, cl_id job);

static inline const struct cl_right *
cl_right_over(struct cl_bid *bid, cl_id tenant)
{
	const struct cl_right *right = &bid->rights.at[(cl_id)(tenant + 1)];

	return right->turn == bid->turn ? right : cl_find_right(bid, tenant);
}

static inline bool
cl_outranks(struct cl_bid *bid, cl_id tenant, int64_t priority)
{
	const struct cl_right *right = cl_right_over(bid, tenant);

	return right->granted && priority <= right->up_to;
}

/* strike.c: to strike a victim is to release what it holds, on trial. */

/* A trial that also undoes strikes. */
struct cl_attempt {
	cl_mark mark;
	size_t struck, casualties;
};

/* What victims must bring about. */
struct cl_goal {
	cl_id job, node; /* room for a task of that job there; with no node, for all members */
	const uint64_t *nodes; /* on these, unless NULL */
	cl_rule_set waived;
	cl_qty deficit[CL_TRACKED]; /* at least this much has to be freed */
};

/* The cheapest victims found so far. */
struct cl_victim_choice {
	bool found;
	cl_victims victims;
	struct cl_price price;
	cl_rule_set overlooked; /* rules that kube-scheduler wrongly takes the victims to satisfy */
};

struct cl_attempt cl_attempt(struct cl_bid *);
void cl_give_up(struct cl_bid *, struct cl_attempt);
/* Whether the bid may take it, as far as can be said without trying. */
bool cl_may_strike(struct cl_bid *, const struct cl_victim *);
/* Releases what the victim holds, or returns false with nothing changed. Inside an attempt. */
bool cl_strike(struct cl_bid *, const struct cl_victim *);
/* Evicts or revokes it in earnest. Its rights have been checked. */
void cl_strike_for_real(struct cl_bid *, const struct cl_victim *);
/* Its price, with a broken budget counted only if that is certain. */
struct cl_price cl_price_of(struct cl_bid *, const struct cl_victim *);
/* Fills the choice with what was struck in the attempt, if that is cheaper than what it has. */
bool cl_prefer_struck(struct cl_bid *, struct cl_attempt, struct cl_victim_choice *);
/* How long the struck take to go. */
cl_time cl_longest_wait(const struct cl_bid *);
/* A question for a job that would start once they are gone. */
void cl_ask_as_bidder(struct cl_ask *, struct cl_bid *, cl_id job, cl_rule_set waived);
/* The tasks that the node has room for then. */
int32_t cl_room_for_bidder(struct cl_bid *, cl_id job, cl_id node, cl_rule_set waived);
bool cl_goal_is_met(struct cl_bid *, const struct cl_goal *);

#endif
