/* Emptying nodes by moves: as much cost as it can, then with fewest moves and least work lost. */
#pragma once

#include "repack/moves.h"
#include "repack/repack.h"

struct cl_retirement {
	struct cl_move_planner *planner;
	const struct cl_repack *costs; /* its nodes and pools */
	const uint64_t *candidates;    /* the nodes to empty */
	/* Empty nodes that may be taken into use in place of dearer ones: a list of alike ones
	 * each. */
	CL_LIST(cl_id_vec) spares;
	/* Results, which cl_retirement_free frees. */
	struct cl_packing moves;
	uint64_t *emptied;
	struct cl_move_blocker *stays; /* by node, for the other candidates */
	cl_id *successor;              /* by emptied node: the spare that replaces it, or CL_NONE */
	int64_t saving;
};

/* Changes nothing. Jobs move to the planner's targets, which must not include the spares. */
void cl_retire(struct cl_retirement *);
void cl_retirement_free(struct cl_retirement *);
/* Whatever moves, the nodes in use cost at least this. */
int64_t cl_least_cost_after_moves(struct cl_move_planner *, const struct cl_repack *costs);
