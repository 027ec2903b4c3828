/*
 * Carrying decisions over from another model, the answer, to a ledger, under every rule. Records
 * are matched by name. The answer comes from an outside command, or from a scheduler whose picture
 * of the cluster may be out of date.
 */
#ifndef CL_CYCLE_ADOPT_H
#define CL_CYCLE_ADOPT_H

#include "ledger/ledger.h"

struct cl_conflict {
	cl_id job;       /* in the answer */
	const char *why; /* lasts as long as the process */
};

struct cl_race {
	CL_VEC(struct cl_conflict) conflicts;
	size_t changes; /* decisions that were new, and held */
};

/*
 * Takes new nodes, evictions, rejections, admissions, assignments and plans. A trial undoes it.
 *
 * Without a race the answer is current and whole, and the first decision that breaks a rule is an
 * error. With one it may be stale: what it does not decide is left alone, what was done already is
 * not done again, and what no longer holds is listed.
 */
int cl_adopt_decisions(cl_ledger *, const struct cl_model *answer, struct cl_race *,
                       struct cl_error *);
/* Those of a current answer, with its order and its reasons. Not in a trial. */
int cl_adopt_all(cl_ledger *, const struct cl_model *answer, struct cl_error *);

#endif
