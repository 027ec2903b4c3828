#include "cli/program.h"
#include "stages/frag/frag.h"

int
main(int argc, char *argv[])
{
	return cl_filter_main(&cl_frag_stage, argc, argv);
}
