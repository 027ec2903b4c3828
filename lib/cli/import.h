/* climport: the loader, and nothing after it. */
#ifndef CL_CLI_IMPORT_H
#define CL_CLI_IMPORT_H

#include "cli/program.h"

extern const struct cl_program cl_import_program;

#endif
