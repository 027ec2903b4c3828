/* clcheck's front end. */
#ifndef CL_CLI_CHECK_H
#define CL_CLI_CHECK_H

#include "cli/program.h"

extern const struct cl_program cl_check_program;

#endif
