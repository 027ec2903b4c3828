/* What the parts of the front end share: help drawn from the option tables, verdict and output. */
#pragma once

#include "cli/program.h"

/* Earlier sets hide options of later ones. */
enum { CL_OWN_OPTIONS, CL_COMMON_OPTIONS, CL_OPTION_SETS };

enum cl_shell { CL_NO_SHELL, CL_BASH, CL_ZSH, CL_FISH };

struct cl_command_line {
	const struct cl_program *program;
	struct cl_option_set sets[CL_OPTION_SETS];
};

/* The table for a program that takes these, of enum cl_takes. It fills a struct cl_common. */
const struct cl_option *cl_common_options(unsigned takes);

void cl_text_help(struct cl_text *, const struct cl_command_line *);
void cl_text_completion(struct cl_text *, const struct cl_command_line *, enum cl_shell);

/* Before the run, so that the verdict can rest on every job and node that it changes. */
void cl_remember_input(struct cl_command *);
/* After it. Says why on standard error, unless it is yes. */
enum cl_answer cl_command_verdict(struct cl_command *);

/* The loader's keeps_default. It returns twice, and true in the fork. */
bool cl_fork_for_default(void *command, cl_sym *doubt);
/* Ends that fork with its verdict on the release. The model is NULL if it could not be loaded. */
_Noreturn void cl_judge_in_default(struct cl_command *, struct cl_model *);

/* Flushes standard output. A closed pipe is no error. */
int cl_command_finish_output(struct cl_command *, struct cl_error *);
/* After a failure, makes sure that no reader takes half a stream for a whole one. */
void cl_command_spoil_output(const struct cl_command *);
