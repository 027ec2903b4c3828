/* Fair share from what tenants have used: their history, which decays, and their running jobs. */
#pragma once

#include "stages/stage.h"

enum cl_fair_method { CL_FAIR_TREE, CL_FAIR_CLASSIC };

struct cl_fairness {
	int method;          /* enum cl_fair_method */
	const char *billing; /* "cpu=1,gpu=16", or NULL */
};

/* Brings each tenant's history up to now, in its record. A half-life of 0 forgets nothing. */
void cl_decay_history(cl_ledger *, cl_time half_life);
/*
 * Factors from 0 to 1, for the caller to free: first for the jobs that name no tenant, and then for
 * each tenant's own. Only those of these jobs are sure to be set, and with no job it may be NULL.
 */
int cl_fair_factors(const struct cl_run *, const struct cl_fairness *, cl_ids jobs,
                    double **factors, struct cl_error *);
