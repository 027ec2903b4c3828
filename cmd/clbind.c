#include "base/json.h"
#include "cli/program.h"
#include "cycle/merge.h"

struct config {
	const char *state;
};

static const struct cl_option options[] = {
	CL_OPT(FILE, "state", config, state, "FILE",
	       "commit to this file the decisions that are still valid"),
	{ 0 },
};

/* The shared clock only moves forward, and the decisions are judged by it. */
static int
commit_into(struct cl_command *command, const struct cl_state_file *file, struct cl_input *state,
            struct cl_bound *bound, struct cl_error *err)
{
	cl_ledger *deciding = command->run.ledger, *shared;
	cl_time before = cl_model_now(state->model), now = CL_MAX(before, deciding->now);

	if (now > before)
		state->model->cluster.now = now;
	shared = cl_ledger_open(state->model, now);
	cl_enter_all(shared, NULL);
	cl_advance(deciding, now);
	bool changed = cl_bind_shared(shared, deciding, bound, &command->notes) || now > before;
	cl_ledger_export(shared);
	cl_ledger_close(shared);
	if (cl_command_flush_notes(command, err) < 0)
		return -1;
	return changed ? cl_state_file_replace(file, state->stream, err) : 0;
}

static int
commit_to_file(struct cl_command *command, const char *name, struct cl_bound *bound,
               struct cl_error *err)
{
	struct cl_state_file file;
	struct cl_input state = { 0 };
	int status = cl_state_file_lock(&file, name, err);

	command->common.import.now = CL_UNSET;
	if (status == 0)
		status = cl_command_load(command, file.fd, name, &state, err);
	if (status == 0 && (state.totals.foreign || state.totals.reported))
		status = cl_error_set(err,
		                      "%.800s: a commit would lose all in it that is not a record; "
		                      "begin a state with clbind INPUT > FILE",
		                      name);
	if (status == 0)
		status = commit_into(command, &file, &state, bound, err);
	cl_state_file_unlock(&file);
	cl_input_close(&state);
	return status;
}

static int
run(struct cl_command *command, const void *untyped, struct cl_error *err)
{
	const struct config *config = untyped;
	cl_ledger *ledger = cl_command_run(command)->ledger;
	struct cl_bound bound = { 0 };

	cl_bind_only(ledger, command->common.jobs);
	if (!config->state)
		bound = cl_bind(ledger);
	else if (commit_to_file(command, config->state, &bound, err) < 0)
		return -1;
	cl_json_integer(&command->notes.totals, "started", bound.started);
	cl_json_integer(&command->notes.totals, "requeued", bound.requeued);
	return cl_command_write_stream(command, err);
}

static const struct cl_program program = {
	.name = "clbind",
	.purpose = "commit a cycle's decisions, to the stream or to a state file",
	.options = options,
	.config_size = sizeof(struct config),
	.takes = CL_TAKES_JOBS | CL_TAKES_CHECK,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
