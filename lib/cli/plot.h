/* clplot's front end. */
#ifndef CL_CLI_PLOT_H
#define CL_CLI_PLOT_H

#include "cli/program.h"

extern const struct cl_program cl_plot_program;

#endif
