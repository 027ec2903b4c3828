#include "cli/edit.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_edit_program, argc, argv);
}
