/* A cycle: the pipeline of commands that decides, at one instant, what a ledger does next. */
#pragma once

#include "cycle/registry.h"
#include "stream/stream.h"

/* One command. stage is NULL for an outside one, which only a shell can run. */
struct cl_step {
	const char *text;
	const struct cl_stage *stage;
	void *config;
	struct cl_text given; /* its options, for its summary */
	int like;             /* an index of cl_schedulers */
	bool all;
	bool idle; /* --check, which changes no decision */
	const struct cl_selector *jobs;
};

/* Runs a shell command as a filter, and appends what it prints. */
typedef int cl_filter_runner(void *context, const char *command, const struct cl_text *input,
                             struct cl_text *output, struct cl_error *);

struct cl_cycle {
	CL_VEC(struct cl_step) steps;
	bool has_outside;
	bool predicts;  /* so its commands are shown the runs that they predict from */
	unsigned needs; /* enum cl_stage_needs, over all the steps */
	/* The caller sets these if it has an outside command. */
	struct cl_stream *stream;
	cl_filter_runner *filter;
	void *context;
	struct cl_map *authored; /* see cl_merge_edits */
	struct cl_arena arena;
};

/* Fills a zeroed cycle, which is to be freed whatever the result. like is each stage's default. */
int cl_cycle_parse(struct cl_cycle *, const char *text, int like, struct cl_error *);
/* Likewise from cluster.cycle, which may run no outside command, or else the scheduler's own. */
int cl_cycle_of_site(struct cl_cycle *, const struct cl_model *, int like, struct cl_error *);
/* Once the input is loaded: resolves aliases in the steps' selectors, and says what is not
 * emulated. */
void cl_cycle_resolve(struct cl_cycle *, const struct cl_model *, struct cl_notes *);
void cl_cycle_free(struct cl_cycle *);

/* Leaves the decisions in the ledger, for cl_commit. An error names the command. */
int cl_cycle_run(const struct cl_cycle *, cl_placer *, bool explain, struct cl_error *);
/* Runs one built-in step. notes may be NULL. */
int cl_step_run(const struct cl_step *, struct cl_run, struct cl_error *);
/* cl_cycle_run for a cycle with an outside command. It always explains. */
int cl_cycle_run_piped(const struct cl_cycle *, cl_ledger *, struct cl_error *);
