/* A stage: a policy with its options. The same code runs as a filter and inside a replay. */
#pragma once

#include "base/options.h"
#include "ledger/fold.h"
#include "place/scheduler.h"

/* What a stage works on, and the options that all stages share. --like is the placer's. */
struct cl_run {
	cl_ledger *ledger;
	cl_placer *placer;
	struct cl_notes *notes; /* NULL in a replay */
	bool explain;           /* set reasons; always true when there are notes */
	bool last; /* only a commit follows, so nothing will read a plan that it clears */
	bool all;  /* --all */
	const struct cl_selector *jobs; /* --jobs */
	/* Optional: told of each start that is foreseen but not planned, while the job has it. */
	void (*foreseen)(void *context, cl_id job);
	void *context;
	const struct cl_scheduler *for_changes; /* to play rollouts and drains under */
	cl_id_vec *emptied; /* unless NULL, gets the nodes that the stage's moves are to empty */
};

/* What a stage tells apart, and so a folded queue must not hide: see ledger/fold.h. */
enum cl_stage_minds {
	CL_MINDS_SUBMIT = 1,    /* jobs by when they came, beyond their order */
	CL_MINDS_NAMES = 2,     /* any two jobs */
	CL_MINDS_HOLDERS = 4,   /* admitted jobs, since it may take what they hold */
	CL_MINDS_ADMISSION = 8, /* it admits and rejects jobs that could not start */
	CL_MINDS_SLEEPERS = 16, /* jobs that cannot start change what it does for others */
	CL_MINDS_SURPLUS = 32,  /* more jobs of a kind than have room now, and CL_FEW_PLANS */
	CL_MINDS_EVERY_JOB = 64,
};

enum { CL_FEW_PLANS = 4 };

struct cl_stage {
	const char *name;    /* "clpack" */
	const char *purpose; /* a line for --help */
	const struct cl_option *options;
	const void *defaults; /* its config before any option */
	size_t config_size;
	bool lists_examples; /* it reads --all */
	int (*run)(const struct cl_run *, const void *config, struct cl_error *);
	/* NULL if it minds every job. */
	unsigned (*minds)(const void *config, const struct cl_model *);
};

/* For an index of cl_scorers, or -1. */
static inline bool
cl_score_reads_workload(int score)
{
	return score >= 0 && cl_scorers[score]->reads_workload;
}

/* How many example nodes a stage's detail lists without --all. */
enum { CL_EXAMPLES = 10 };

/* Whether --jobs selects the job. */
bool cl_is_asked(const struct cl_run *, cl_id job);
/* Likewise for any selector or NULL, where @state=queued still means a job that is assigned. */
bool cl_was_asked(const struct cl_selector *, const struct cl_job *);
/* Says so if the scheduler has no such stage, or if its own is not emulated. */
void cl_announce_stage(const char *stage, const struct cl_scheduler *, struct cl_notes *);
/* The whole pass of a scheduler that has one, with what it does not emulate. */
void cl_run_scheduler(const struct cl_run *);
/* Lets the queue above the scheduler admit, if there is one, and returns whether there is. */
bool cl_run_admission(const struct cl_run *, struct cl_preempt_totals *evictions);
/* Records the emulated scheduler's words for why the job waits, unless they are NULL. */
void cl_note_scheduler_reason(const struct cl_run *, cl_id job, const char *words);

/*
 * The end of a placing stage: totals "assigned", "waiting" and "reasons", and its answer, which is
 * yes when every job asked about is placed.
 */
void cl_conclude_placing(const struct cl_run *);
/* The same over only the jobs that concern the stage. */
void cl_conclude_jobs(const struct cl_run *, bool (*concerns)(const struct cl_job *));
/* Adds "reasons" to the totals. */
void cl_note_reasons(const struct cl_run *, const size_t counts[CL_REASONS]);
/* The answer rests on the job and these nodes. Its detail lists what is unmodelled there. */
void cl_note_unmodelled(const struct cl_run *, cl_id job, cl_ids nodes);
/* The answer is no, or undecided, because a job waits for this reason. */
void cl_conclude_waiting(struct cl_notes *, const struct cl_job *, enum cl_reason, cl_blockers);
