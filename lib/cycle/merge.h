/*
 * Carrying decisions over from another model, the proposal, to a ledger, under every rule. Records
 * are matched by name. The proposal comes from an outside command, or from a scheduler whose
 * picture of the cluster may be out of date.
 */
#pragma once

#include "ledger/ledger.h"

struct cl_conflict {
	cl_id job;       /* in the proposal */
	const char *why; /* lasts as long as the process */
};

struct cl_race {
	CL_VEC(struct cl_conflict) conflicts;
	size_t changes; /* decisions that were new, and held */
};

/*
 * Takes new nodes, evictions, rejections, admissions, assignments and plans. A trial undoes it.
 *
 * Without a race the proposal is current and whole, and the first decision that breaks a rule is an
 * error. With one it may be stale: what it does not decide is left alone, what was done already is
 * not done again, and what no longer holds is listed.
 */
int cl_merge_decisions(cl_ledger *, const struct cl_model *proposal, struct cl_race *,
                       struct cl_error *);
/* Those of a current proposal, with its order and its reasons. Not in a trial. */
int cl_merge_all(cl_ledger *, const struct cl_model *proposal, struct cl_error *);

/* Committing a cycle's decisions: to their own ledger, or to one that others also commit to. */
struct cl_bound {
	int64_t started, requeued, paused;
};

/* Takes back the assignments of the jobs that the selector, unless NULL, leaves out. */
void cl_bind_only(cl_ledger *, const struct cl_selector *jobs);
struct cl_bound cl_bind(cl_ledger *);
/*
 * Commits what still holds of the decisions into the shared ledger, and then makes the deciding
 * ledger agree: its losers wait with the reason "conflict". Returns whether the shared one changed.
 */
bool cl_bind_shared(cl_ledger *shared, cl_ledger *deciding, struct cl_bound *, struct cl_notes *);
