/* Placements that were decided elsewhere or earlier, checked against every rule. */
#pragma once

#include "rules/rules.h"

/*
 * Takes the placement's allocations if the rules allow them all and they are enough tasks for the
 * job itself. Otherwise it changes nothing, and says why if why is not NULL: "RULE: words". It
 * releases the job's admission and planned allocations first, and leaves its state to the caller.
 */
bool cl_take_checked(cl_ledger *, cl_id job, const struct cl_placement *, struct cl_window,
                     struct cl_text *why);
/* Whether these rules would allow a job's assignment or plan if it came after all the others. */
bool cl_is_valid_if_last(cl_ledger *, cl_id job, cl_rule_set);
/* Whether a waiting job's assignment or plan has lost a neighbour that near or spread needs. */
bool cl_is_orphan(cl_ledger *, cl_id job);
/* Whether the gang has its minimums in tasks that are placed or completed, or with planned set,
 * planned too. */
bool cl_gang_is_whole(const cl_ledger *, cl_id gang, bool planned);
/* Assigns a job, with its gang, where its plan says, if that is legal now. */
bool cl_start_plan(cl_ledger *, cl_id job);

/* The tasks of a member that count towards its gang's minimum. */
int64_t cl_tasks_for_gang(const cl_ledger *, cl_id job, bool planned);
