/* Loading a command's files. */
#ifndef CL_CLI_INPUT_H
#define CL_CLI_INPUT_H

#include "cli/program.h"

/* Fills inputs and model, then resolves --jobs, which must match a job. */
int cl_command_read(struct cl_command *, struct cl_error *);
/* Appends a whole file of at most 16 MiB, such as a batch script. */
int cl_read_text_file(const char *name, struct cl_text *, struct cl_error *);

#endif
