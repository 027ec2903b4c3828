/* The command line of clgen. */
#ifndef CL_CLI_GEN_H
#define CL_CLI_GEN_H

#include "cli/program.h"

extern const struct cl_program cl_gen_program;

#endif
