/*
 * Manifests that name no namespace go to that of their workloads, but a careless apply would send
 * them to "default". Standard input cannot be read twice, so a fork of the load judges them there.
 */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/private.h"
#include "roll/roll.h"

bool
cl_fork_for_default(void *context, cl_sym *doubt)
{
	struct cl_command *command = context;
	char reason[512] = "";
	int ends[2] = { -1, -1 }, status = -1;
	pid_t child = pipe(ends) == 0 ? fork() : -1;

	if (child == 0) {
		command->verdict_fd = ends[1];
		return true;
	}
	close(ends[1]);
	if (child > 0 && read(ends[0], reason, sizeof(reason) - 1) >= 0)
		waitpid(child, &status, 0);
	close(ends[0]);
	command->fails_in_default = WIFEXITED(status) && WEXITSTATUS(status) == CL_NO;
	if (status != 0)
		*doubt = cl_internf(
			"without --namespace the release may go to default, where it %s%s%s",
			command->fails_in_default ? "sticks" : "is undecided", *reason ? ": " : "",
			reason);
	return false;
}

void
cl_judge_in_default(struct cl_command *command, struct cl_model *model)
{
	struct cl_notes *notes = &command->notes;
	struct cl_ending ending = { 0 };

	if (!model)
		_exit(CL_MAYBE);
	command->model = model;
	command->run = (struct cl_run){ 0 };
	const struct cl_run *run = cl_command_run(command);

	cl_placer_use(run->placer, run->for_changes);
	cl_roll(run->placer, &(struct cl_change){ 0 }, false, &ending);
	cl_conclude_ending(notes, run->ledger, &ending);
	enum cl_answer verdict = cl_rest_on(model, notes, CL_NONE, (cl_ids){ 0 },
	                                    cl_verdict(ending.answer, &ending.unmodelled));

	if (verdict != CL_YES && notes->reasons[verdict].count)
		dprintf(command->verdict_fd, "%.500s", notes->reasons[verdict].at[0]);
	_exit(verdict);
}
