/*
 * Moving running jobs, one at a time. A move restarts the job with as many tasks as it had, and a
 * gang moves as one. No job moves twice. All of this happens inside the caller's trial.
 */
#pragma once

#include "ledger/budgets.h"
#include "repack/packing.h"
#include "repack/search_budget.h"

/* Why a job cannot move or a node cannot be emptied. */
enum cl_obstacle {
	CL_NO_OBSTACLE,
	CL_NOT_RUNNING,
	CL_IS_DAEMON,
	CL_UNINTERRUPTIBLE,
	CL_NO_CONTROLLER,
	CL_MARKED_TO_STAY,
	CL_NOT_ASKED,
	CL_COUNTED_ON,
	CL_HAS_MOVED,
	CL_OVER_BUDGET,
	CL_NO_ROOM,
	CL_WANTED,
	CL_PROMISED,
	CL_BOOTING,
	CL_NOT_EMPTY,
	CL_GAVE_UP,
	CL_OBSTACLES,
};

struct cl_move_blocker {
	enum cl_obstacle obstacle;
	cl_id job, budget; /* or CL_NONE */
};

/* Fewer jobs are cheaper, and then less work lost. */
struct cl_move_cost {
	int64_t moves;
	cl_sum lost; /* task-milliseconds, with the cost of restarting */
};

struct cl_lifted {
	cl_id job;
	int64_t tasks;
};

enum { CL_MOST_TIERS = 8 };

struct cl_move_planner {
	cl_placer *placer;
	cl_ledger *ledger;
	struct cl_search_budget *search_budget;
	cl_budgets *budgets;
	uint8_t *obstacles; /* by job: those that do not depend on budgets */
	CL_VEC(struct cl_lifted) lifted;
	struct cl_packing moves; /* where to, in the order of moving */
	uint64_t *targets;       /* the nodes that jobs may move to */
	uint64_t *scratch;
	const uint64_t *tiers[CL_MOST_TIERS]; /* sets of nodes to try first; NULL ends them */
	cl_time delay;                        /* the moves may start this much later than now */
	cl_time last_step;                    /* and the last of them this much after that */
};

/* A trial that also covers the list of moves. */
struct cl_move_trial {
	cl_mark mark;
	size_t lifted, moves;
};

/* Drops the moves that were planned before. */
void cl_drop_moves(cl_ledger *);
/* How many jobs run, as a measure of the search ahead. */
size_t cl_count_running(const cl_ledger *);
/* Only jobs that match may move. No move may be planned already. */
void cl_move_planner_open(struct cl_move_planner *, cl_placer *, const struct cl_selector *jobs,
                          struct cl_search_budget *);
void cl_move_planner_close(struct cl_move_planner *);
struct cl_move_trial cl_begin_moves(struct cl_move_planner *);
void cl_end_moves(struct cl_move_planner *, struct cl_move_trial, bool keep);

/* What keeps the job, with its gang, from moving. */
struct cl_move_blocker cl_move_blocker_of(const struct cl_move_planner *, cl_id job);
/* The first running member of the job's gang, or the job. */
cl_id cl_lead_of(const cl_ledger *, cl_id job);
struct cl_move_cost cl_move_cost_of_group(const cl_ledger *, cl_id job);
struct cl_move_cost cl_move_cost_of_moves(const cl_ledger *, const struct cl_packing *);
/* Takes the job and its gang off their nodes, and appends where they were. Undo a failure. */
struct cl_move_blocker cl_lift(struct cl_move_planner *, cl_id job, struct cl_packing *from);
/* Finds places for lifted jobs; with chains, also by moving others. Returns CL_NONE, or who has
 * none. */
cl_id cl_relocate(struct cl_move_planner *, const struct cl_packing *from, bool chains);
/* Makes these moves, in their own order where that works. Returns whether all could be made. */
bool cl_carry_out(struct cl_move_planner *, const struct cl_packing *moves);
/* Copies the moves that were made in the trial. */
void cl_moves_since(const struct cl_move_planner *, struct cl_move_trial, struct cl_packing *);

/* Outside any trial: makes the moves plans, a millisecond apart from just after start. */
void cl_plan_moves(cl_ledger *, const struct cl_packing *moves, cl_time start, struct cl_notes *);
/* The members "code", "job" and "message". */
void cl_note_move_blocker(struct cl_text *, const cl_ledger *, struct cl_move_blocker);
const char *cl_obstacle_name(enum cl_obstacle);

static inline int
cl_move_cost_compare(struct cl_move_cost a, struct cl_move_cost b)
{
	return a.moves != b.moves ? CL_COMPARE(a.moves, b.moves) : CL_COMPARE(a.lost, b.lost);
}

static inline struct cl_move_cost
cl_move_cost_sum(struct cl_move_cost a, struct cl_move_cost b)
{
	return (struct cl_move_cost){ a.moves + b.moves, a.lost + b.lost };
}

/* Whether labels ask Kubernetes' autoscalers to leave a node alone. */
bool cl_is_marked_to_stay(cl_labels);

/* Whether the cluster has room for the job in total, without which no moves can help. */
bool cl_is_enough_free(cl_ledger *, cl_id job);
/* Makes the moves after which the waiting job and its gang fit, and assigns them; or none. */
bool cl_clear_for(struct cl_move_planner *, cl_id job);
/*
 * For a chain: takes an allocation for one task of a lifted job, on a target from which others move
 * on. The caller has yet to find an order for the moves.
 */
bool cl_displace_for(struct cl_move_planner *, cl_id job);
/* No fewer moves give this many tasks of the job's request the resources that they need. */
int64_t cl_least_moves_for(struct cl_move_planner *, cl_id job, int64_t tasks);

/* A job or a gang that could move. */
struct cl_movable {
	cl_id job;
	struct cl_move_cost move_cost;
	double relief; /* how much of what is lacking it would free */
};

struct cl_source_node {
	cl_id node;
	int64_t least; /* no fewer movables free enough */
	CL_VEC(struct cl_movable) movables;
	bool judged, hopeless; /* whether the task would fit with all of them gone */
};

struct cl_move_set {
	cl_id node;
	struct cl_move_cost move_cost;
	size_t first, count; /* of victims */
};

struct cl_move_sets {
	CL_VEC(struct cl_move_set) all;
	cl_id_vec victims;
};

/* Returns false, with nothing to free, if no moves could free the resources. */
bool cl_examine_source_node(struct cl_source_node *, struct cl_move_planner *,
                            const struct cl_query *, cl_id node);
/* Appends up to `most` cheap sets of exactly that many movables. */
void cl_list_move_sets(struct cl_source_node *, struct cl_move_planner *, const struct cl_query *,
                       size_t size, size_t most, struct cl_move_sets *);
