#include "base/json.h"
#include "cli/program.h"

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	const struct cl_load_totals *totals = &command->inputs.at[0].totals;
	struct cl_text *out = &command->notes.totals;

	cl_json_integer(out, "read", totals->read);
	cl_json_integer(out, "used", totals->used);
	cl_json_integer(out, "reported", totals->reported);
	if (totals->reported)
		cl_conclude_because(&command->notes, CL_NO,
		                    "%lld of %lld rows were reported, not used",
		                    (long long)totals->reported, (long long)totals->read);
	return cl_command_write_stream(command, err);
}

static const struct cl_program program = {
	.name = "climport",
	.purpose = "turn Kubernetes, Kueue, Slurm, SWF and CSV data into records",
	.takes = CL_TAKES_CHECK,
	.judges_input = true,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
