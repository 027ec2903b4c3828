/* For this folder alone: what the judge of grants shares with the search for some. */
#pragma once

#include "check/sweep.h"

/* A device or a volume, or a counter that devices draw on, is a thing. */
struct cl_claim_counts {
	struct cl_counts users;  /* by thing: tasks with claims of their own, and shared claims */
	struct cl_counts shares; /* tasks, by thing and shared claim */
	struct cl_counts sizes;  /* by sort and shared claim: the things that it has */
	struct cl_counts tasks;  /* by shared claim to devices */
};

/* Some tasks of one job on one node, and what each of them has. */
struct cl_hearing {
	struct cl_sweep *sweep;
	struct cl_claim_counts *counts;
	const struct cl_request *request;
	cl_id node;
	int32_t tasks;
	cl_grants grants;
	const struct cl_interval *blamed; /* or NULL to report nothing */
	bool is_starting;
};

/* Adds to, or takes from, the tasks that have the grant. */
void cl_count_grant(const struct cl_hearing *, const struct cl_claim_grant *, cl_sum tasks);
/* What is wrong with one grant that has been counted, or NULL. */
const char *cl_fault_of_grant(const struct cl_hearing *, const struct cl_claim_grant *);
/* Whether the grants, which have been counted, are all that the claims need. */
bool cl_judge_grants(const struct cl_hearing *);
int64_t cl_devices_due(const struct cl_hearing *, const struct cl_claim_request *);

typedef CL_VEC(struct cl_hearing) cl_hearings;

/* Whether these single tasks on one node could all be given grants. It leaves the counts as they
 * were. */
enum cl_answer cl_find_grants(const cl_hearings *);
