#include "cli/replay.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_replay_program, argc, argv);
}
