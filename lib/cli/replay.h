/* The command line of clreplay. */
#ifndef CL_CLI_REPLAY_H
#define CL_CLI_REPLAY_H

#include "cli/program.h"

extern const struct cl_program cl_replay_program;

#endif
