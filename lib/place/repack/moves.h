/*
 * Moving running jobs, one at a time. A move restarts the job with as many tasks as it had, and a
 * gang moves as one. No job moves twice. All of this happens inside the caller's trial.
 */
#ifndef CL_PLACE_REPACK_MOVES_H
#define CL_PLACE_REPACK_MOVES_H

#include "ledger/budgets.h"
#include "place/repack/effort.h"
#include "place/repack/layout.h"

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

struct cl_hindrance {
	enum cl_obstacle obstacle;
	cl_id job, budget; /* or CL_NONE */
};

/* Fewer jobs are cheaper, and then less work lost. */
struct cl_toll {
	int64_t moves;
	cl_sum lost; /* task-milliseconds, with the cost of restarting */
};

struct cl_lifted {
	cl_id job;
	int64_t tasks;
};

enum { CL_MOST_TIERS = 8 };

struct cl_mover {
	cl_placer *placer;
	cl_ledger *ledger;
	struct cl_effort *effort;
	cl_budgets *budgets;
	uint8_t *obstacles; /* by job: those that do not depend on budgets */
	CL_VEC(struct cl_lifted) lifted;
	struct cl_layout moves; /* where to, in the order of moving */
	uint64_t *targets;      /* the nodes that jobs may move to */
	uint64_t *scratch;
	const uint64_t *tiers[CL_MOST_TIERS]; /* sets of nodes to try first; NULL ends them */
	cl_time delay;                        /* the moves may start this much later than now */
	cl_time last_step;                    /* and the last of them this much after that */
};

/* A trial that also covers budgets and the list of moves. */
struct cl_moment {
	cl_mark mark;
	size_t lifted, moves;
};

/* Drops the moves that were planned before. */
void cl_drop_moves(cl_ledger *);
/* How many jobs run, as a measure of the search ahead. */
size_t cl_count_running(const cl_ledger *);
/* Only jobs that match may move. No move may be planned already. */
void cl_mover_open(struct cl_mover *, cl_placer *, const struct cl_selector *jobs,
                   struct cl_effort *);
void cl_mover_close(struct cl_mover *);
struct cl_moment cl_mover_try(struct cl_mover *);
void cl_mover_end(struct cl_mover *, struct cl_moment, bool keep);

/* What keeps the job, with its gang, from moving. */
struct cl_hindrance cl_hindrance_of(const struct cl_mover *, cl_id job);
/* The first running member of the job's gang, or the job. */
cl_id cl_lead_of(const cl_ledger *, cl_id job);
struct cl_toll cl_toll_of_unit(const cl_ledger *, cl_id job);
struct cl_toll cl_toll_of_moves(const cl_ledger *, const struct cl_layout *);
/* Takes the job and its gang off their nodes, and appends where they were. Undo a failure. */
struct cl_hindrance cl_lift(struct cl_mover *, cl_id job, struct cl_layout *from);
/* Finds places for lifted jobs; with chains, also by moving others. Returns CL_NONE, or who has
 * none. */
cl_id cl_relocate(struct cl_mover *, const struct cl_layout *from, bool chains);
/* Makes these moves, in their own order where that works. Returns whether all could be made. */
bool cl_carry_out(struct cl_mover *, const struct cl_layout *moves);
/* Copies the moves that were made since the moment. */
void cl_moves_since(const struct cl_mover *, struct cl_moment, struct cl_layout *);

/* Outside any trial: makes the moves plans, a millisecond apart from just after start. */
void cl_plan_moves(cl_ledger *, const struct cl_layout *moves, cl_time start, struct cl_notes *);
/* The members "code", "job" and "message". */
void cl_note_hindrance(struct cl_text *, const cl_ledger *, struct cl_hindrance);
const char *cl_obstacle_name(enum cl_obstacle);

static inline int
cl_toll_compare(struct cl_toll a, struct cl_toll b)
{
	return a.moves != b.moves ? CL_COMPARE(a.moves, b.moves) : CL_COMPARE(a.lost, b.lost);
}

static inline struct cl_toll
cl_toll_sum(struct cl_toll a, struct cl_toll b)
{
	return (struct cl_toll){ a.moves + b.moves, a.lost + b.lost };
}

/* Whether labels ask Kubernetes' autoscalers to leave a node alone. */
bool cl_is_marked_to_stay(cl_labels);

#endif
