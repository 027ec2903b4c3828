#include "cli/import.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_import_program, argc, argv);
}
