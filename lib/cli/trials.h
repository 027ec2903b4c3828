/* The front end of the programs that search: where their trials run, and the options for that. */
#pragma once

#include "cli/program.h"
#include "search/settings.h"

#define CL_MOST_EFFORT (1000 * CL_UNIT)

struct cl_trials_config {
	cl_qty effort;
	int64_t workers; /* or 0 for each core */
	const char *folder;
};

/* Rows for a config that has one under the name trials. */
#define CL_TRIALS_OPTIONS(tag)                                                                     \
	CL_OPT(NUMBER, "effort", tag, trials.effort, "FACTOR",                                     \
	       "scale the budget of trials (default: 1)"),                                         \
		CL_OPT(INTEGER, "workers", tag, trials.workers, "N",                               \
	               "run this many trials at once (default: one for each core)", .min = 1,      \
	               .unrecorded = true),                                                        \
		CL_OPT(FILE, "trials", tag, trials.folder, "FOLDER",                               \
	               "keep trials there, and share them with other runs", .unrecorded = true)

struct cl_trials {
	struct cl_lab lab;
	const struct cl_trials_config *config;
	const char *program;
	int64_t workers;
	uint64_t fingerprint;
	bool metered;
};

/* For a program's prepare. */
int cl_prepare_trials(struct cl_command *, void *config, struct cl_error *);
/* It must not move while its lab is in use. */
int cl_trials_open(struct cl_trials *, struct cl_command *, const struct cl_trials_config *,
                   struct cl_error *);
/* Unless the search's status is -1, says what its cycle does not emulate, and writes the stream. */
int cl_trials_close(const struct cl_trials *, struct cl_command *, int status, struct cl_error *);

static inline const struct cl_scheduler *
cl_scheduler_to_search(const struct cl_command *command)
{
	return command->common.has_like ? cl_schedulers[command->common.like]
	                                : cl_scheduler_of_site(command->model);
}
