#include "cli/import.h"

#include "base/json.h"

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	const struct cl_load_totals *totals = &command->inputs.at[0].totals;
	struct cl_text *out = &command->notes.totals;

	(void)config;
	cl_json_integer(out, "read", totals->read);
	cl_json_integer(out, "used", totals->used);
	cl_json_integer(out, "reported", totals->reported);
	cl_conclude(&command->notes, totals->reported ? CL_NO : CL_YES);
	return cl_command_write_stream(command, err);
}

const struct cl_program cl_import_program = {
	.name = "climport",
	.purpose = "turn Kubernetes, Kueue, Slurm, SWF and CSV data into records",
	.run = run,
};
