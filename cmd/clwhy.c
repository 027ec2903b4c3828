#include "cli/why.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_why_program, argc, argv);
}
