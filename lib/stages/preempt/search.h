/* The searches for victims, from one list of candidates up to the whole cluster. */
#pragma once

#include "stages/preempt/preemptor.h"

/* The rules that count jobs anywhere in the cluster, and those that count them in a domain. */
#define CL_QUOTA_OR_LIMIT_RULES                                                                    \
	(CL_RULE_BIT(CL_RULE_LIMIT) | CL_RULE_BIT(CL_RULE_QUOTA) | CL_RULE_BIT(CL_RULE_NODE_LIMIT))
#define CL_NEIGHBOUR_RULES                                                                         \
	(CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_APART) |                                \
	 CL_RULE_BIT(CL_RULE_OTHERS_APART))

/* An integer bound from one in floating point, lowered by more than any rounding error. */
static inline int64_t
cl_safe_bound(double bound)
{
	return bound > 0 ? (int64_t)(CL_MIN(bound, 1e18) * (1 - 1e-12)) + 1 : 0;
}

/* subset.c. Each leaves the ledger as it found it. */

/*
 * Improves on the choice with candidates that meet the goal: greedily, then by branch and bound
 * for that many steps. It reorders the candidates. If those stop no task there may be more,
 * unguarded, of one tenant rank and in a node's order; of these it reads only what could matter.
 */
void cl_choose_cheapest(struct cl_preemptor *, const struct cl_goal *, cl_victims *potential,
                        cl_victim_list more, int64_t steps, struct cl_victim_choice *);
/* Puts victims in the order to take them: the cheapest for what they free come first. */
void cl_order_victims(struct cl_preemptor *, const struct cl_goal *, cl_victims *);
/* Removes each victim that the goal can do without, from the last. False if all are too few. */
bool cl_reprieve(struct cl_preemptor *, const struct cl_goal *, cl_victims *);
/* Offers the victims, which meet the goal, to the choice. */
bool cl_prefer_victims(struct cl_preemptor *, const cl_victims *, struct cl_victim_choice *);

/* candidates.c: the nodes, in order of what a task of one job would cost there. */

struct cl_node_cost {
	struct cl_cost cost; /* no more than the real one */
	cl_id node;
};

typedef CL_VEC(struct cl_node_cost) cl_node_costs;

struct cl_candidates {
	struct cl_preemptor *preemptor;
	cl_id job;
	cl_rule_set waived;
	const struct cl_node_set *allowed;
	const uint64_t *nodes; /* those listed, unless NULL */
	cl_ids listed;         /* the same, as a list */
	struct cl_cost_cache *cache;
	struct cl_cost_cache *rough; /* bounds that hold whatever the permissions, or NULL */
	size_t next_rough;           /* in its order, the first node that is not in the heap yet */
	bool local;                  /* what a node costs depends on that node alone */
	bool has_neighbours;
	bool reaches_across;  /* neighbours aside, other nodes can lower a node's cost */
	uint64_t permissions; /* 0 if the preemptor may take just every lower priority */
	int64_t lowest_tenant_rank, highest_priority; /* of those that it may take */
	cl_qty needs[CL_TRACKED];
	cl_node_costs heap, aside;
	cl_victims potential;
	cl_victim_list more; /* see cl_choose_cheapest */
	struct cl_victim_choice trying;
};

/* Only one list of candidates is open at a time. */
void cl_candidates_open(struct cl_candidates *, struct cl_preemptor *, cl_id job,
                        cl_rule_set waived);
void cl_candidates_close(struct cl_candidates *);
void cl_cost_caches_close(struct cl_cost_caches *);
/* False if the node cannot have room. */
bool cl_bound_node(struct cl_candidates *, cl_id node, struct cl_node_cost *);
/* No fewer than the tasks that the node could take if all its victims went, or than want. */
int64_t cl_most_tasks_without_victims(struct cl_candidates *, cl_id node, int64_t want);
/* Lists the nodes of a domain, as both a list and a set; or with no set, all. */
void cl_candidates_list(struct cl_candidates *, cl_ids nodes, const uint64_t *set);
/* The cheapest listed node for one more task, and its victims; or CL_NONE. */
cl_id cl_candidates_pick(struct cl_candidates *, struct cl_victim_choice *);
int cl_node_cost_compare(const void *, const void *);

/* by_nodes.c */

/* Victims that make room on nodes for all the members. The nodes go in the bitset. */
void cl_choose_by_nodes(struct cl_preemptor *, cl_rule_set waived, struct cl_victim_choice *,
                        uint64_t *nodes);

/* remote_victims.c */

/* Adds victims from anywhere, for quotas, limits and domains, until the members can be placed. */
bool cl_add_remote_victims(struct cl_preemptor *, cl_victims *);
/* Appends every victim that the preemptor may take. */
void cl_all_victims(struct cl_preemptor *, cl_victims *);
/* Fixes the jobs that those two draw on for the rest of the pass, unless that is done. */
void cl_jobs_by_cost_open(struct cl_preemptor *);
void cl_jobs_by_cost_close(struct cl_jobs_by_cost *);

/* reach.c */

/* Whether sums show that shares let too little go. The permissions are open. */
bool cl_is_out_of_reach(struct cl_preemptor *);
/* Likewise of these jobs, beyond the victims that are removed. */
bool cl_are_too_few(struct cl_preemptor *, cl_ids jobs);
/* Whether that was so for a job like this one, and nothing has been placed since. */
bool cl_was_out_of_reach(struct cl_preemptor *);

/* search.c */

struct cl_preemption_choice {
	struct cl_victim_choice choice;
	uint64_t *nodes; /* where the members fit then, or NULL for anywhere */
};

/* The cheapest victims that it can find for the preemptor's members, in any flavor. Changes
 * nothing. */
void cl_search_victims(struct cl_preemptor *, struct cl_preemption_choice *);
/* Whether the preemptor is for one task of one job. */
bool cl_is_single(const struct cl_preemptor *);

/* apply.c */

/* What all the preemptions of a run add up to. */
struct cl_preempt_totals {
	int64_t evicted, shrunk, revoked, broken;
	cl_sum lost;
	struct cl_map times_revoked; /* by job */
	bool reopened;               /* a job that was already tried has lost its place */
};

/* Evicts the victims, and plans or assigns the members. If it cannot: false, and no change. */
bool cl_apply_preemption(struct cl_preemptor *, const struct cl_preemption_choice *,
                         struct cl_preempt_totals *);
/* Revokes the assignments and plans that needed a victim as a neighbour. */
void cl_revoke_orphans(struct cl_preemptor *, cl_ids queue, struct cl_preempt_totals *);
/* Takes the members' plans again, if they wait for victims and still hold. */
bool cl_keep_plans(struct cl_preemptor *);
