/* The placer's private state, and the steps that this folder's files share. */
#ifndef CL_PLACE_PLACER_H
#define CL_PLACE_PLACER_H

#include "base/heap.h"
#include "place/place.h"

/* One scorer's view of the nodes for one size, kept current from the ledger's journal. */
struct cl_ranking {
	const struct cl_scorer *scorer;
	void *state;
	uint64_t variant;
	cl_id size, next; /* the next ranking of this size */
	uint64_t seen;
	int32_t *scores;   /* by node; -1 if the resources for a task are not free */
	int32_t *tops;     /* the best score in each word of nodes */
	uint64_t *fits;    /* the nodes whose score is not -1 */
	uint64_t *inexact; /* nodes whose score is only a bound, yet to be worked out */
};

/* What a job's terms do to its room, as far as that depends on each node alone. */
struct cl_reach {
	const struct cl_node_set *nodes;
	int32_t most_on_a_node;
	int16_t exclusive, daemon;
};

/* How many tasks of one size the free resources within one reach have room for. */
struct cl_room {
	const struct cl_reach *reach;
	struct cl_room *next; /* of the same size */
	uint64_t seen;
	struct cl_gauge total;
	struct cl_gauge lasting; /* the part of total that no plan will need */
	int32_t on[];            /* by node */
};

/* For one size, an instant before which each node cannot have the resources for a task. */
struct cl_horizon {
	uint64_t seen;
	cl_time *first; /* by node */
	cl_time *tops;  /* the earliest in each word of nodes */
	uint64_t *stale;
};

/* On a single node, amounts serve for every size at once. */
struct cl_pool_gauges {
	struct cl_gauge free, lasting;
};

struct cl_size_caches {
	bool used;
	cl_id ranking; /* its first, plus 1 */
	struct cl_room *rooms;
	struct cl_horizon horizon;
};

struct cl_scorer_state {
	const struct cl_scorer *scorer;
	void *state;
};

struct cl_previous {
	cl_id job;
	cl_sym flavor;
	const struct cl_placement *placement;
};

struct cl_placer {
	cl_ledger *ledger;
	uint64_t epoch; /* of everything below that depends on the nodes */
	CL_VEC(struct cl_size_caches) sizes;
	CL_VEC(struct cl_ranking *) rankings;
	struct cl_ranking *passing; /* for a size that is seen for the first time */
	size_t cached_bytes;
	CL_VEC(struct cl_scorer_state) scorers;
	CL_VEC(const struct cl_reach *) reaches; /* by terms; shared */
	struct cl_map empty_room;                /* by size and node set, plus 1 */
	uint64_t *candidates;                    /* a bitset for cl_choose */
	cl_heap by_planning_score;
	struct cl_blend *blend;
	struct cl_room_sweep *sweep;
	struct cl_pool_gauges *pool; /* by resource, when there is one node */
	struct cl_surveys *surveys;
	CL_VEC(struct cl_previous) previous; /* by job id */
	CL_VEC(uint64_t) gang_stamps, tenant_stamps;
	CL_VEC(cl_id) tenant_heads;
	uint64_t stamp; /* of the walk under way */
	size_t tenants_seen;
	bool any_fifo, previous_sorted;
};

/* placer.c */
void cl_placer_forget(cl_placer *);
void *cl_scorer_state(cl_placer *, const struct cl_scorer *);
/* Past the budget for caches, it empties them all. Call it before holding any. */
void cl_placer_trim(cl_placer *);

static inline void
cl_placer_refresh(cl_placer *placer)
{
	if (placer->epoch != placer->ledger->epoch)
		cl_placer_forget(placer);
}

static inline struct cl_size_caches *
cl_caches_of(cl_placer *placer, const struct cl_size *size)
{
	CL_EXTEND(placer->sizes, (size_t)size->id + 1);
	return &placer->sizes.at[size->id];
}

/* ranking.c */
struct cl_ranking *cl_ranking_of(cl_placer *, const struct cl_ask *, const struct cl_scorer *);
/* The first of the best of these nodes that fit, or CL_NONE. */
cl_id cl_ranking_best(struct cl_ranking *, const struct cl_ask *, const uint64_t *nodes);
int32_t cl_ranking_score(struct cl_ranking *, const struct cl_ask *, cl_id node);
void cl_ranking_free(struct cl_ranking *);

/* horizon.c */
const struct cl_horizon *cl_horizon_of(cl_placer *, const struct cl_ask *);
/* Clears the nodes that cannot have the resources for a task when the ask's window opens. */
void cl_horizon_narrow(cl_placer *, const struct cl_ask *, uint64_t *nodes);

/* sweep.c: the first instant at which the nodes have the resources for that many tasks. */
cl_time cl_sweep(cl_placer *, const struct cl_ask *, int32_t tasks, cl_time from, cl_time before);
void cl_sweep_free(struct cl_room_sweep *);

/* choose.c */
struct cl_choice {
	cl_id node;    /* CL_NONE if no node takes a task */
	int32_t tasks; /* how many may go there before choosing again */
};

typedef CL_VEC(struct cl_choice) cl_choices;

/* Among nodes, or all if that is NULL. */
struct cl_choice cl_choose(cl_placer *, const struct cl_ask *, const struct cl_how *,
                           const uint64_t *nodes, int32_t want);
/* What cl_choose would give a plan, time after time, if no rule looks across nodes. */
void cl_allot_later(cl_placer *, const struct cl_ask *, const uint64_t *nodes, int32_t tasks,
                    cl_choices *);
/* Takes the holds, without asking the rules again. */
void cl_take_choice(cl_placer *, const struct cl_ask *, const struct cl_how *, struct cl_choice);

/* explain.c */
void cl_surveys_free(cl_placer *);

#endif
