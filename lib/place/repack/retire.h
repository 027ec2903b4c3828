/* Emptying nodes by moves: as much cost as it can, then with the fewest moves and least work lost.
 */
#ifndef CL_PLACE_REPACK_RETIRE_H
#define CL_PLACE_REPACK_RETIRE_H

#include "place/repack/moves.h"
#include "place/repack/repack.h"

struct cl_retirement {
	struct cl_mover *mover;
	const struct cl_repack *costs; /* its nodes and pools */
	const uint64_t *candidates;    /* the nodes to empty */
	/* Empty nodes that may be taken into use in place of dearer ones: a list of alike ones
	 * each. */
	CL_LIST(cl_id_vec) spares;
	/* Results, which cl_retirement_free frees. */
	struct cl_layout moves;
	uint64_t *emptied;
	struct cl_hindrance *stays; /* by node, for the other candidates */
	cl_id *successor;           /* by emptied node: the spare that replaces it, or CL_NONE */
	int64_t saving;
};

/* Changes nothing. Jobs move to the mover's targets, which must not include the spares. */
void cl_retire(struct cl_retirement *);
void cl_retirement_free(struct cl_retirement *);
/* Whatever moves, the nodes in use cost at least this. */
int64_t cl_least_cost_after_moves(struct cl_mover *, const struct cl_repack *costs);

#endif
