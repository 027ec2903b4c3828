/* The ends of a command's output. Its writers are in cli/program.h. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/private.h"

void
cl_command_say(const struct cl_command *command, const char *heading, const char *message)
{
	struct cl_text line = { 0 };

	cl_text_printf(&line, "%s: %s", command->program->name, heading);
	cl_text_printable(&line, message);
	cl_text_putc(&line, '\n');
	fputs(line.at, stderr);
	cl_text_free(&line);
}

static bool
was_said_upstream(const struct cl_command *command, const char *warning)
{
	return CL_ANY(input, command->inputs, cl_stream_has_warned(input->stream, warning));
}

int
cl_command_flush_notes(struct cl_command *command, struct cl_error *err)
{
	const struct cl_notes *notes = &command->notes;
	bool strict = command->common.strict;

	for (; command->warned < notes->warnings.count; command->warned++)
		if (strict || !was_said_upstream(command, notes->warnings.at[command->warned]))
			cl_command_say(command, "warning: ", notes->warnings.at[command->warned]);
	for (; command->told < notes->messages.count; command->told++)
		cl_command_say(command, "", notes->messages.at[command->told]);
	if (strict && notes->warnings.count)
		return cl_error_set(err, "--strict: stopped by %zu warning%s",
		                    notes->warnings.count,
		                    cl_plural((int64_t)notes->warnings.count));
	return 0;
}

static int
begin_output(struct cl_command *command, struct cl_error *err)
{
	if (cl_command_flush_notes(command, err) < 0)
		return -1;
	if (!command->output && !command->unread)
		command->output =
			cl_sink_open(STDOUT_FILENO, "standard output", command->common.zstd);
	return 0;
}

int
cl_command_finish_output(struct cl_command *command, struct cl_error *err)
{
	struct cl_sink *sink = command->output;

	command->output = NULL;
	if (!sink || cl_sink_close(sink, err) == 0)
		return 0;
	command->unread = errno == EPIPE;
	return command->unread ? 0 : -1;
}

void
cl_command_spoil_output(const struct cl_command *command)
{
	if (command->streaming) {
		fputc('{', stdout);
		fflush(stdout);
	}
}

static struct cl_signature
signature_of(struct cl_command *command)
{
	return (struct cl_signature){ &command->notes, CL_VERSION, &command->given };
}

int
cl_command_write_stream(struct cl_command *command, struct cl_error *err)
{
	struct cl_signature signature = signature_of(command);

	if (command->run.ledger)
		cl_ledger_export(command->run.ledger);
	if (begin_output(command, err) < 0)
		return -1;
	command->streaming = true;
	if (command->output)
		cl_stream_write(command->inputs.at[0].stream, &signature, command->output);
	if (cl_command_finish_output(command, err) < 0)
		return -1;
	command->streaming = false;
	return 0;
}

int
cl_command_write_summary(struct cl_command *command, struct cl_error *err)
{
	struct cl_signature signature = signature_of(command);

	if (begin_output(command, err) < 0)
		return -1;
	if (command->output)
		cl_stream_write_summary(&signature, command->output);
	return 0;
}

int
cl_command_write(struct cl_command *command, const char *bytes, size_t size, struct cl_error *err)
{
	if (begin_output(command, err) < 0)
		return -1;
	if (command->output && size && !cl_sink_write(command->output, bytes, size) &&
	    cl_command_finish_output(command, err) < 0)
		return -1;
	/* With no reader a generator has nothing to do. Others may still owe an exit status. */
	if (command->unread && !command->inputs.count)
		_exit(CL_EXIT_DONE);
	return 0;
}

bool
cl_output_is_terminal(void)
{
	return isatty(STDOUT_FILENO);
}

bool
cl_shows_progress(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

bool
cl_output_has_colour(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return cl_output_is_terminal() && !(refusal && *refusal) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}
