#include "cli/bind.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_bind_program, argc, argv);
}
