/* What the resource rule shares with the searches that run ahead of it. */
#pragma once

#include "rules/rules.h"

/* The kinds of its causes, whose subject is the resource. */
enum cl_shortage { CL_TOO_LITTLE_FREE, CL_PLANNED_FOR_OTHERS };

/* How many tasks an amount is enough for. */
static inline int32_t
cl_tasks_in(cl_qty amount, const struct cl_need *need)
{
	if (amount < need->per_node || amount - need->per_node < need->per_task)
		return 0;
	if (!need->per_task)
		return CL_ANY_TASKS;
	return (int32_t)CL_MIN((amount - need->per_node) / need->per_task, CL_ANY_TASKS);
}

/* Tasks that fit in what is free on a node now, whatever is planned, or that would if it were
 * empty. */
static inline int32_t
cl_column_max_tasks(const cl_ledger *ledger, cl_needs needs, cl_id node, bool empty)
{
	int32_t max_tasks = CL_ANY_TASKS;

	for (size_t i = 0; i < needs.count && max_tasks; i++) {
		const struct cl_column *column = &ledger->columns.at[needs.at[i].resource];
		int32_t tasks =
			column->free ? cl_tasks_in((empty ? column->capacity : column->free)[node],
		                                   &needs.at[i])
				     : 0;

		max_tasks = CL_MIN(max_tasks, tasks);
	}
	return max_tasks;
}

/* Whether no node could ever hold two such tasks. */
static inline bool
cl_fills_a_node(const cl_ledger *ledger, cl_needs needs)
{
	return CL_ANY(need, needs, need->per_task > ledger->columns.at[need->resource].largest / 2);
}

/* Clears the nodes that have no room for a task now, as cl_column_max_tasks says. */
void cl_keep_roomy(const cl_ledger *, cl_needs, uint64_t *nodes);

/* Tasks that fit in what stays free on a node throughout the window. */
int32_t cl_window_max_tasks(cl_ledger *, cl_needs, cl_id node, struct cl_window);
