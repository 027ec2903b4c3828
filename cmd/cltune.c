#include "cli/trials.h"
#include "tune/tune.h"

struct config {
	int goal;
	cl_option_uses bounds;
	struct cl_trials_config trials;
	struct cl_aim aim;
};

/* The goals, and after them the American spelling of one. */
static const char *
goal_name(size_t index)
{
	return index < CL_BY_LONGEST_WAIT    ? cl_merit_names[index]
	       : index == CL_BY_LONGEST_WAIT ? "utilization"
	                                     : NULL;
}

static const struct cl_option options[] = {
	CL_OPT(CHOICE, "goal", config, goal, "MEASURE", "what to improve (default: slowdown)",
	       .choice = goal_name),
	CL_OPT(EACH, "bound", config, bounds, "MEASURE=LIMIT",
	       "how bad it may get (longest-wait=1.25, wait=1.25, lost=0.03)"),
	CL_TRIALS_OPTIONS(config),
	{ 0 },
};

static int
prepare(struct cl_command *command, void *untyped, struct cl_error *err)
{
	struct config *config = untyped;

	if (config->goal == CL_BY_LONGEST_WAIT)
		config->goal = CL_BY_UTILISATION;
	if (cl_aim_parse(&config->aim, (enum cl_merit)config->goal, &config->bounds, err) < 0)
		return -1;
	return cl_prepare_trials(command, config, err);
}

static int
run(struct cl_command *command, const void *untyped, struct cl_error *err)
{
	const struct config *config = untyped;
	struct cl_trials trials;

	if (cl_trials_open(&trials, command, &config->trials, err) < 0)
		return -1;
	int status = cl_tune(command->model, cl_scheduler_to_search(command), &config->aim,
	                     &trials.lab, &command->notes, err);

	return cl_trials_close(&trials, command, status, err);
}

static const struct cl_program program = {
	.name = "cltune",
	.purpose = "find the policy that does best on a trace",
	.options = options,
	.defaults = &(const struct config){ .trials.effort = CL_UNIT },
	.config_size = sizeof(struct config),
	.takes = CL_TAKES_LIKE,
	.prepare = prepare,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
