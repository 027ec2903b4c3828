#include "cli/program.h"
#include "why/why.h"

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	struct cl_text text = { 0 };
	const struct cl_run *explained = cl_command_run(command);

	if (!command->common.has_like)
		cl_placer_use(explained->placer, cl_recognise_scheduler(command->model));
	int status = cl_explain_in_words(explained, command->inputs.at->stream, config,
	                                 cl_output_has_colour(), &text, err);

	if (status == 0)
		status = cl_command_write(command, cl_text_string(&text), text.count, err);
	cl_text_free(&text);
	return status;
}

static const struct cl_program program = {
	.name = "clwhy",
	.purpose = "explain why jobs wait or were evicted, with remedies that work",
	.options = cl_why_options,
	.config_size = sizeof(struct cl_why_config),
	.takes = CL_TAKES_JOBS | CL_TAKES_LIKE | CL_TAKES_ALL | CL_TAKES_CHECK,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
