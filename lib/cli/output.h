/* The ends of a command's output. Its writers are in cli/program.h. */
#ifndef CL_CLI_OUTPUT_H
#define CL_CLI_OUTPUT_H

#include "cli/program.h"

/* Flushes standard output. A closed pipe is no error. */
int cl_command_finish_output(struct cl_command *, struct cl_error *);
/* After a failure, makes sure that no reader takes half a stream for a whole one. */
void cl_command_spoil_output(const struct cl_command *);

#endif
