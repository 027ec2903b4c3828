#include "cli/program.h"
#include "when/when.h"

static int
prepare(struct cl_command *command, void *given, struct cl_error *err)
{
	const struct cl_when_config *config = given;

	if (config->compare && !command->common.jobs)
		return cl_error_set(err,
		                    "--compare needs --jobs, to say which are the alternatives");
	return 0;
}

static int
run(struct cl_command *command, const void *config, struct cl_error *err)
{
	const struct cl_common *common = &command->common;
	const struct cl_scheduler *scheduler = common->has_like
	                                               ? cl_schedulers[common->like]
	                                               : cl_recognise_scheduler(command->model);

	if (cl_when(command->model, scheduler, common->jobs, config, &command->notes, err) < 0)
		return -1;
	return cl_command_write_stream(command, err);
}

static const struct cl_program program = {
	.name = "clwhen",
	.purpose = "forecast each waiting job's start from the site's history",
	.options = cl_when_options,
	.defaults = &(const struct cl_when_config){ .seed = 1 },
	.config_size = sizeof(struct cl_when_config),
	.takes = CL_TAKES_JOBS | CL_TAKES_LIKE,
	.prepare = prepare,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
