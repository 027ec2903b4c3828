/* The one walk down the queue, which every placing stage takes. */
#ifndef CL_PLACE_WALK_H
#define CL_PLACE_WALK_H

#include "place/place.h"

struct cl_walk {
	cl_placer *placer;
	const struct cl_selector *jobs; /* decide only these */
	bool explain;                   /* set reasons on the jobs left waiting */
	bool keep_plans;                /* let every plan bind every job, whatever their ranks */
	bool only_if_room; /* unless explaining, skip the jobs that cl_may_fit rules out */
	/*
	 * A waiting job's turn; a gang has one, at its first member. The plans of better-ranked
	 * jobs are in the ledger, and its own planned holds are not. If the job is still waiting
	 * afterwards and has no new planned holds, the walk puts its old plan back, or drops it if
	 * it no longer holds. Returning false ends the turns.
	 */
	bool (*turn)(struct cl_walk *, cl_id job);
	/* Optional, in place of only_if_room: how many jobs of rest have no use for a turn. */
	size_t (*skip)(struct cl_walk *);
	void *context;
	bool any_order; /* let no fifo tenant block a job */
	bool retry;  /* give more turns to the jobs whose affinity or spread later ones may meet */
	cl_ids rest; /* set for each turn: the queue from that job on */
};

/* Jobs behind a waiting job of a fifo tenant are blocked, and get no turn. */
void cl_walk(struct cl_walk *);
/* Whether a job waits only for room, so that in a strict order others wait behind it. */
bool cl_holds_its_place(cl_placer *, cl_id job);
/* The usual turn: places the job now, or explains why not if the walk explains. */
enum cl_answer cl_walk_place(struct cl_walk *, cl_id job, const struct cl_how *);

/*
 * For ordering stages, since assigned is tentative. cl_lift_assignments takes back the assignments
 * of the matching jobs and remembers them. cl_place_again places one job, on its previous nodes if
 * they still serve. cl_forget_assignments ends that. Lifting returns how many there were.
 */
size_t cl_lift_assignments(cl_placer *, const struct cl_selector *jobs);
enum cl_answer cl_place_again(cl_placer *, cl_id job, const struct cl_how *);
void cl_forget_assignments(cl_placer *);

#endif
