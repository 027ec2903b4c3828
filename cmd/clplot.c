#include "cli/plot.h"

int
main(int argc, char *argv[])
{
	return cl_program_main(&cl_plot_program, argc, argv);
}
