#include "cli/report.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_report_program, argc, argv);
}
