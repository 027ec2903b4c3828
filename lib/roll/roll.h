/*
 * Plays a change to its end, with the controllers, the scheduler and the kubelets taking turns.
 * Kubernetes leaves much to chance, so a change is played many times, and a yes needs them all.
 */
#pragma once

#include "ledger/verdict.h"
#include "stages/stage.h"

/* What to play, besides the release and the drains that the records show to be under way. */
struct cl_change {
	cl_ids drain, fail;
	cl_ids evict; /* jobs to evict, with their nodes left open */
	cl_ids upgrade;
	int64_t at_once, surge;
	bool alone;          /* leave out what is under way */
	bool judges_waiting; /* jobs that wait already must start too, unless they are live pods */
	bool judges_all;     /* even those */
	const struct cl_selector *jobs; /* of the jobs that have to run, judge only these */
	int64_t plays;                  /* 0 for as many as a fixed effort allows */
	int64_t seed;
};

struct cl_job_outcome {
	cl_id job;
	cl_id node;      /* where it starts, or CL_NONE */
	const char *why; /* why it does not, or stays where it is; else NULL */
};

/* The replicas of one controller or budget. */
struct cl_availability {
	cl_sym name;
	int64_t wanted, fewest;
};

/* Of a play that stuck, if any did. Zeroed, or as the last cl_roll left it. */
struct cl_ending {
	enum cl_answer answer; /* before what is unmodelled is weighed */
	int64_t steps;
	int64_t plays, stuck;                   /* in all, and how many of them did not finish */
	CL_VEC(struct cl_job_outcome) outcomes; /* of the jobs that had to start or leave */
	CL_VEC(const char *) stalls; /* controllers and nodes that did not finish, in words */
	CL_VEC(const char *) order;  /* what happened, if other plays ended otherwise */
	CL_VEC(struct cl_availability)
	availability; /* over all plays, of those that were disturbed */
	cl_unmodelled_vec unmodelled;
};

/* With keep, the ledger is left as that play ended. Otherwise nothing changes. */
void cl_roll(cl_placer *, const struct cl_change *, bool keep, struct cl_ending *);
void cl_ending_free(struct cl_ending *);
/* Records the answer and its grounds for --check. */
void cl_conclude_ending(struct cl_notes *, const cl_ledger *, const struct cl_ending *);

bool cl_has_release(const struct cl_model *);
/* Whether the records show a release or a drain under way, to which one of these jobs belongs. */
bool cl_is_changing(const cl_ledger *, const struct cl_selector *jobs);
/* The scheduler to play under, for input on which the user named none. */
const struct cl_scheduler *cl_scheduler_for_changes(const struct cl_model *);
