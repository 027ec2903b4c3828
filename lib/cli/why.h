/* clwhy as a command. */
#ifndef CL_CLI_WHY_H
#define CL_CLI_WHY_H

#include "cli/program.h"

extern const struct cl_program cl_why_program;

#endif
