#include "cli/program.h"
#include "stages/gang.h"

int
main(int argc, char *argv[])
{
	return cl_filter_main(&cl_gang_stage, argc, argv);
}
