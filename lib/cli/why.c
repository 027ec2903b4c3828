#include "cli/why.h"

#include "tools/why/why.h"

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	struct cl_text text = { 0 };
	int status = cl_explain_in_words(cl_command_run(command), config, cl_output_has_colour(),
	                                 &text, err);

	if (status == 0)
		status = cl_command_write(command, cl_text_string(&text), text.count, err);
	cl_text_free(&text);
	return status;
}

const struct cl_program cl_why_program = {
	.name = "clwhy",
	.purpose = "explain why jobs wait or were evicted, with remedies that work",
	.options = cl_why_options,
	.config_size = sizeof(struct cl_why_config),
	.run = run,
};
