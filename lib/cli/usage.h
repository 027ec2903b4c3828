/* What a program says about itself, all of it drawn from its option tables. */
#ifndef CL_CLI_USAGE_H
#define CL_CLI_USAGE_H

#include "cli/program.h"

/* Earlier sets hide options of later ones. */
enum { CL_OWN_OPTIONS, CL_COMMON_OPTIONS, CL_OPTION_SETS };

enum cl_shell { CL_NO_SHELL, CL_BASH, CL_ZSH, CL_FISH };

struct cl_command_line {
	const struct cl_program *program;
	struct cl_option_set sets[CL_OPTION_SETS];
};

/* It fills a struct cl_common. */
extern const struct cl_option cl_common_options[];

void cl_text_help(struct cl_text *, const struct cl_command_line *);
void cl_text_completion(struct cl_text *, const struct cl_command_line *, enum cl_shell);

#endif
