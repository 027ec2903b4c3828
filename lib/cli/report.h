/* clreport's front end. */
#ifndef CL_CLI_REPORT_H
#define CL_CLI_REPORT_H

#include "cli/program.h"

extern const struct cl_program cl_report_program;

#endif
