/* Changes that let a waiting job start now. Each has been made on the ledger, and seen to work. */
#pragma once

#include "ledger/budgets.h"
#include "place/place.h"

struct cl_remedy {
	const char *text;
	/* cledit's arguments. NULL stands for the job's own selector, so that its like can share
	 * it. */
	CL_LIST(const char *) edit;
	int changes;
	int disruption; /* that of its most disruptive change */
};

struct cl_remedies {
	CL_LIST(struct cl_remedy) all; /* least disruptive first */
	bool partial;                  /* the slow kinds were not tried */
};

/* What the searches for all the jobs of one run share. */
struct cl_remedy_search {
	cl_placer *placer;
	cl_budgets *budgets;
	int64_t slow_trials; /* how many more may recount the cluster */
	struct cl_arena arena;
};

void cl_remedy_search_open(struct cl_remedy_search *, cl_placer *);
void cl_remedy_search_close(struct cl_remedy_search *);
/* behind is the job ahead of it in a strict queue, or CL_NONE. They last as long as the remedy
 * search. */
struct cl_remedies cl_find_remedies(struct cl_remedy_search *, cl_id job, cl_id behind);
