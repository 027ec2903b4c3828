/* Running a shell command as a filter. */
#ifndef CL_CLI_CHILD_H
#define CL_CLI_CHILD_H

#include "base/error.h"
#include "base/text.h"

/*
 * Feeds input to sh -c command and appends what it prints. It fails if the command does, outlasts
 * the timeout (0 for none) or prints out of all proportion; its process group is then killed.
 */
int cl_child_filter(const char *command, const struct cl_text *input, cl_time timeout,
                    struct cl_text *output, struct cl_error *);

#endif
