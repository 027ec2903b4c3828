/* The command line of clbind. */
#ifndef CL_CLI_BIND_H
#define CL_CLI_BIND_H

#include "cli/program.h"

extern const struct cl_program cl_bind_program;

#endif
