/* Committing a cycle's decisions: to their own ledger, or to one that others also commit to. */
#ifndef CL_CYCLE_BIND_H
#define CL_CYCLE_BIND_H

#include "cycle/adopt.h"

struct cl_bound {
	int64_t started, requeued;
};

/* Takes back the assignments of the jobs that the selector, unless NULL, leaves out. */
void cl_bind_only(cl_ledger *, const struct cl_selector *jobs);
struct cl_bound cl_bind(cl_ledger *);
/*
 * Commits what still holds of the decisions into the shared ledger, and then makes the deciding
 * ledger agree: its losers wait with the reason "conflict". Returns whether the shared one changed.
 */
bool cl_bind_shared(cl_ledger *shared, cl_ledger *deciding, struct cl_bound *, struct cl_notes *);

#endif
