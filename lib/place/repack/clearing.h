/* Making room for a job by moving others: the fewest, and then those that lose the least work. */
#ifndef CL_PLACE_REPACK_CLEARING_H
#define CL_PLACE_REPACK_CLEARING_H

#include "place/repack/moves.h"

/* Whether the cluster has room for the job in total, without which no moves can help. */
bool cl_is_enough_free(cl_ledger *, cl_id job);
/* Makes the moves after which the waiting job and its gang fit, and assigns them; or does nothing.
 */
bool cl_clear_for(struct cl_mover *, cl_id job);
/*
 * For a chain: takes a hold for one task of a lifted job, on a target from which others move on.
 * The caller has yet to find an order for the moves.
 */
bool cl_displace_for(struct cl_mover *, cl_id job);
/* No fewer moves give this many tasks of the job's size the resources that they need. */
int64_t cl_least_moves_for(struct cl_mover *, cl_id job, int64_t tasks);

#endif
