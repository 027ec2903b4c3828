/* A stage: a policy with its options. The same code runs as a filter and inside a replay. */
#ifndef CL_STAGES_STAGE_H
#define CL_STAGES_STAGE_H

#include "base/options.h"
#include "place/place.h"

/* What a stage works on, and the options that all stages share. --like is ledger->like. */
struct cl_run {
	cl_ledger *ledger;
	cl_placer *placer;
	struct cl_notes *notes; /* NULL in a replay */
	bool explain;           /* set reasons; always true when there are notes */
	bool last; /* only a commit follows, so nothing will read a plan that it clears */
	bool all;  /* --all */
	const struct cl_selector *jobs; /* --jobs */
};

struct cl_stage {
	const char *name;    /* "clpack" */
	const char *purpose; /* a line for --help */
	const struct cl_option *options;
	const void *defaults; /* its config before any option */
	size_t config_size;
	int (*run)(const struct cl_run *, const void *config, struct cl_error *);
};

/* How many example nodes a stage's detail lists without --all. */
enum { CL_EXAMPLES = 10 };

/* Whether --jobs selects the job. */
bool cl_is_asked(const struct cl_run *, cl_id job);
/*
 * The end of a placing stage: totals "assigned", "waiting" and "reasons", and the answer for
 * --check, which is yes when every job asked about is placed and rests on nothing unmodelled.
 */
void cl_conclude_placing(const struct cl_run *);

/* The same over only the jobs that concern the stage. */
void cl_conclude_jobs(const struct cl_run *, bool (*concerns)(const struct cl_job *));
/* Adds "reasons" to the totals. */
void cl_note_reasons(const struct cl_run *, const size_t counts[CL_REASONS]);
/* Whether an answer about the job rests on something unmodelled, which its detail then lists. */
bool cl_note_unmodelled(const struct cl_run *, cl_id job);

#endif
