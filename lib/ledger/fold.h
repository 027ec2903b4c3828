/*
 * A replay folds the queue, so that a cycle costs what changed and not what waits. cl_queue then
 * leaves out two sorts of job, and no decision may depend on that:
 *
 * - A follower is like the job just ahead of it, which stands for it. What is refused to the one
 *   would be refused to the other, so a stage calls cl_next_alike only when that job is served.
 * - A sleeper cannot start until a certain job finishes, a time comes, a record changes, or enough
 *   of the jobs like it have gone ahead.
 */
#pragma once

#include "ledger/ledger.h"

/* What ends a sleep, besides an edit to the job. */
struct cl_alarm {
	cl_id job;    /* its finish, unless CL_NONE */
	cl_time time; /* unless CL_FOREVER */
	bool epoch;   /* a change to any node, tenant or limit */
};

struct cl_folding {
	/* Whether the first job may stand for the second. Both are waiting. */
	bool (*are_alike)(const struct cl_folding *, cl_id first, cl_id second);
	/* Asked once, about a job that a cycle has left waiting. */
	bool (*may_sleep)(const struct cl_folding *, cl_id job, struct cl_alarm *);
	/* Optional: the most jobs like it that the next cycle could start or plan, or SIZE_MAX. */
	size_t (*most_served)(const struct cl_folding *, cl_id job);
	uint64_t (*hash)(const struct cl_folding *, cl_id job); /* equal for jobs that are alike */
};

/* Before each cycle: wakes the sleepers whose alarms have gone off, and folds what has changed. */
void cl_fold_queue(cl_ledger *, const struct cl_folding *);
/* Shows every job again. */
void cl_unfold_queue(cl_ledger *);

bool cl_has_followers(const cl_ledger *, cl_id job);
/*
 * The job's first follower, or CL_NONE. That has the job's rank, stands for the others, and is in
 * the next list that cl_queue gives. No rollback undoes this. A stage must call it for each job
 * that it changes and leaves changed.
 */
cl_id cl_next_alike(cl_ledger *, cl_id job);
/* What that has given for the job since the queue was last folded. */
cl_id cl_former_follower(const cl_ledger *, cl_id job);
/* Whether a job of that tenant, which may be CL_NONE, is asleep. */
bool cl_has_sleepers(const cl_ledger *, cl_id tenant);
