/* cledit as a command. */
#ifndef CL_CLI_EDIT_H
#define CL_CLI_EDIT_H

#include "cli/program.h"

extern const struct cl_program cl_edit_program;

#endif
