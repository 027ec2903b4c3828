#include "cli/program.h"
#include "stages/scale/scale.h"

int
main(int argc, char *argv[])
{
	return cl_filter_main(&cl_scale_stage, argc, argv);
}
