/* Running on a ledger, and a stage as a whole command. */
#include "cli/program.h"
#include "roll/roll.h"

/* program is first, so that a command leads back to its stage. */
struct filter {
	struct cl_program program;
	const struct cl_stage *stage;
};

const struct cl_run *
cl_command_run(struct cl_command *command)
{
	struct cl_run *run = &command->run;

	run->notes = &command->notes;
	run->explain = true;
	run->all = command->common.all;
	run->jobs = command->common.jobs;
	run->emptied = &command->emptied;
	if (!run->ledger) {
		run->ledger = cl_ledger_open(command->model, cl_model_now(command->model));
		cl_enter_all(run->ledger, run->notes);
		run->placer = cl_placer_open(run->ledger);
		cl_placer_use(run->placer, cl_schedulers[command->common.like]);
		run->for_changes = command->common.has_like
		                           ? cl_scheduler_of(run->placer)
		                           : cl_scheduler_for_changes(command->model);
	}
	return run;
}

static int
run_stage(struct cl_command *command, const void *config, struct cl_error *err)
{
	const struct filter *filter = (const struct filter *)command->program;

	cl_announce_stage(filter->stage->name, cl_schedulers[command->common.like],
	                  &command->notes);
	if (filter->stage->run(cl_command_run(command), config, err) < 0)
		return -1;
	return cl_command_write_stream(command, err);
}

int
cl_filter_main(const struct cl_stage *stage, int argc, char *argv[])
{
	struct filter filter = { .stage = stage };

	filter.program = (struct cl_program){
		.name = stage->name,
		.purpose = stage->purpose,
		.options = stage->options,
		.defaults = stage->defaults,
		.config_size = stage->config_size,
		.takes = CL_TAKES_JOBS | CL_TAKES_LIKE | CL_TAKES_CHECK |
		         (stage->lists_examples ? CL_TAKES_ALL : 0),
		.run = run_stage,
	};
	return cl_program_main(&filter.program, argc, argv);
}
