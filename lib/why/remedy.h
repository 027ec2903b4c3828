/* Changes that let a waiting job start now. Each has been made on the ledger, and seen to work. */
#pragma once

#include "ledger/budgets.h"
#include "place/new_node.h"
#include "place/place.h"
#include "why/site.h"

/* A record as a remedy leaves it. A node that it adds has the kind of an offer, and nothing else.
 */
struct cl_changed {
	enum cl_kind kind;
	cl_id id; /* CL_NONE stands for the job itself */
	union {
		struct cl_job job;
		struct cl_node node;
		struct cl_tenant tenant;
		struct cl_limit limit;
	};
};

struct cl_remedy {
	const char *text;
	/* cledit's arguments. NULL stands for the job's own selector, so that its like can share
	 * it. */
	CL_LIST(const char *) edit;
	CL_LIST(struct cl_changed) changed; /* empty unless the input is a real system's */
	int changes;
	int disruption; /* that of its most disruptive change */
	bool corrects;  /* it begins by correcting a mistyped selector */
	bool is_costly; /* see struct cl_recipe */
	bool contested; /* the scheduler would give the room to a job that is ahead */
};

/* The one to try first comes first. */
typedef struct {
	struct cl_remedy *at;
	size_t count;
} cl_remedies;

/* What the searches for all the jobs of one run share. */
struct cl_remedy_search {
	cl_placer *placer;
	const struct cl_site *site;
	cl_budgets *budgets;
	CL_VEC(cl_amounts) daemons; /* by node: what they request there */
	bool daemon_waits;          /* so what a new node gets may change from job to job */
	struct cl_outfit outfit;    /* the last that was opened, for copies of outfitted */
	cl_id outfitted;
	struct cl_arena arena;
};

void cl_remedy_search_open(struct cl_remedy_search *, cl_placer *, const struct cl_site *);
void cl_remedy_search_close(struct cl_remedy_search *);
/* behind is the job ahead of it in a strict queue, or CL_NONE. They last as long as the remedy
 * search. */
cl_remedies cl_find_remedies(struct cl_remedy_search *, cl_id job, cl_id behind);
/* Again, once the last two fields are known. */
void cl_sort_remedies(cl_remedies);
