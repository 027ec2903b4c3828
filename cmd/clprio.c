#include "cli/program.h"

int
main(int argc, char *argv[])
{
	return cl_filter_main(&cl_prio_stage, argc, argv);
}
