#include "cli/check.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_check_program, argc, argv);
}
