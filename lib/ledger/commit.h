/* The end of a cycle. */
#pragma once

#include "ledger/ledger.h"

struct cl_commit {
	/* Starts a plan whose victims are gone, if it still holds: pass cl_start_plan. */
	bool (*start_plan)(cl_ledger *, cl_id job);
	/* Each may be NULL. They hear of a change after it is made. */
	void (*started)(void *context, cl_id job);
	void (*requeued)(void *context, cl_id job); /* or cancelled, by its interrupt */
	void *context;
	void (*paused)(void *context, cl_id job); /* suspended or resumed */
};

/*
 * Turns assigned into running, requeues victims whose time has come, starts the plans that waited
 * for them, resumes the suspended jobs that it can, and calls cl_clear_cycle. Not inside a trial.
 */
void cl_commit(cl_ledger *, const struct cl_commit *);
/* Clears ranks, reasons, stage detail, and plans that are not promised and wait for no victim. */
void cl_clear_cycle(cl_ledger *);
/* Takes a release as made, and a drain as over where its node is empty. Not inside a trial. */
void cl_commit_change(cl_ledger *);
/* A policy asks for a cycle at that instant, since it may then decide otherwise. Not undone. */
void cl_retry_at(cl_ledger *, cl_time);
/* The first such instant after now, or when a victim goes or a kept plan starts; or CL_FOREVER. */
cl_time cl_next_commit(cl_ledger *);
/* The jobs that have a leaving allocation, in no order. It lasts until the next change. */
cl_ids cl_leaving_jobs(cl_ledger *);

/* Whether the job has a plan, and one of its victims has yet to go. */
bool cl_awaits_victims(const cl_ledger *, cl_id job);
