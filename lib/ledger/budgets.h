/*
 * Disruption budgets: how many more tasks each lets go. The counts are taken from the ledger when
 * they are opened, and follow only cl_budgets_spend afterwards. They are no part of the undo log.
 */
#pragma once

#include "ledger/ledger.h"

typedef struct cl_budgets cl_budgets;

cl_budgets *cl_budgets_open(const cl_ledger *);
void cl_budgets_close(cl_budgets *);

/* The budgets that an eviction of the job draws on, in input order. */
cl_ids cl_budgets_of(const cl_budgets *, cl_id job);
/* Negative once the budget is broken. */
int64_t cl_budget_left(const cl_budgets *, cl_id budget);
/* The first budget that cannot spare that many of the job's tasks, or CL_NONE. */
cl_id cl_budget_in_the_way(const cl_budgets *, cl_id job, int64_t tasks);
/*
 * Draws on the job's budgets, or pays back if tasks is negative. Returns by how many tasks that
 * overdraws them further, summed over the budgets.
 */
int64_t cl_budgets_spend(cl_budgets *, cl_id job, int64_t tasks);

/* A job has ceased to be ready without asking, or has become ready. */
void cl_budgets_lose(cl_budgets *, cl_id job, int64_t tasks);
void cl_budgets_regain(cl_budgets *, cl_id job, int64_t tasks);

/* Whether it counts as available. */
bool cl_is_ready(const cl_ledger *, cl_id job);
/* The budget for which Kubernetes' eviction API would refuse those tasks of the job, or CL_NONE. */
cl_id cl_budget_refusing(const cl_budgets *, const cl_ledger *, cl_id job, int64_t tasks);
/* That refusal in words. */
const char *cl_eviction_refusal(const cl_budgets *, const cl_ledger *, cl_id job, cl_id budget);
