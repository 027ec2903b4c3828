#include "cli/gen.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_gen_program, argc, argv);
}
