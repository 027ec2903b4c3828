/* The repacker: waiting and assigned jobs on the nodes that cost least, with a bound on that cost.
 */
#ifndef CL_PLACE_REPACK_REPACK_H
#define CL_PLACE_REPACK_REPACK_H

#include "place/repack/bins.h"
#include "place/repack/layout.h"

struct cl_repack {
	cl_placer *placer;
	const struct cl_selector *jobs; /* decide only these */
	struct cl_effort *effort;
	const struct cl_bin *nodes; /* what each costs, once anything but daemons is on it */
	CL_LIST(int64_t) pools;
	const uint64_t *late;   /* nodes that the prompt jobs must keep off, or NULL */
	const uint64_t *prompt; /* a bitset of jobs, if there are late nodes */
	/* Results. */
	int64_t cost;
	int64_t bound; /* the jobs that it placed cannot be placed for less */
};

/* Assigns the waiting jobs that fit, in queue order, and rearranges all the assigned ones. */
void cl_repack(struct cl_repack *);
/* A bound on the cost, wherever the layout's jobs go. They must hold nothing. */
int64_t cl_repack_bound(const struct cl_repack *, const struct cl_layout *);
/* What the nodes in use cost. */
int64_t cl_repack_cost(const struct cl_repack *);
/*
 * Each node at its price, where one without counts as the dearest; or each at 1, and then it
 * returns false, if no two prices differ.
 */
bool cl_price_nodes(const cl_ledger *, struct cl_bin *nodes);
/* Places the waiting jobs that fit, as clpack would. */
void cl_place_waiting(cl_placer *, const struct cl_selector *jobs, bool explain);
/* The members "lower_bound", "gap" and "optimal". */
void cl_note_bound(struct cl_text *, int64_t cost, int64_t bound, bool is_price);

#endif
