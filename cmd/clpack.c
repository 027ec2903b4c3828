#include "cli/program.h"
#include "stages/pack/pack.h"

int
main(int argc, char *argv[])
{
	return cl_filter_main(&cl_pack_stage, argc, argv);
}
