#include "cli/trials.h"
#include "fit/fit.h"

struct config {
	struct cl_trials_config trials;
};

static const struct cl_option options[] = { CL_TRIALS_OPTIONS(config), { 0 } };

static int
run(struct cl_command *command, const void *untyped, struct cl_error *err)
{
	const struct config *config = untyped;
	struct cl_trials trials;

	if (cl_trials_open(&trials, command, &config->trials, err) < 0)
		return -1;
	int status = cl_fit(command->model, cl_scheduler_to_search(command), &trials.lab,
	                    &command->notes, err);

	return cl_trials_close(&trials, command, status, err);
}

static const struct cl_program program = {
	.name = "clfit",
	.purpose = "learn from a log the outages, limits and policy that explain its starts",
	.options = options,
	.defaults = &(const struct config){ .trials.effort = CL_UNIT },
	.config_size = sizeof(struct config),
	.takes = CL_TAKES_LIKE,
	.prepare = cl_prepare_trials,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
