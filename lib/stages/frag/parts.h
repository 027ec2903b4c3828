/* clfrag's measures of free capacity, and its plan of moves. */
#pragma once

#include "ledger/devices.h"
#include "repack/search_budget.h"
#include "stages/stage.h"

/* stranded.c: free, useful and stranded amounts, and the largest tasks that fit. */
void cl_note_stranded(const struct cl_run *);
/* gpus.c: free devices, their memory and their MIG profiles. */
void cl_note_gpus(const struct cl_run *);
/* Thousandths of it, by compute or memory, whichever is less. A counted device is NULL. */
cl_qty cl_free_share(const struct cl_device_state *, const struct cl_device *);
/* plan.c */
void cl_plan_starts(const struct cl_run *, struct cl_search_budget *);
void cl_plan_emptying(const struct cl_run *, struct cl_search_budget *);

/* Whether a job that starts now could be on it. */
static inline bool
cl_is_in_service(const cl_ledger *ledger, cl_id id)
{
	const struct cl_node *node = cl_node_at(ledger, id);

	return cl_node_is_up(node) && !node->unschedulable && node->ready <= ledger->now;
}
