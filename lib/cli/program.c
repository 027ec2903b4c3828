#include "cli/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/private.h"

/*
 * The process ends with the command, so freeing a large model would only cost time. Being static,
 * all of it stays reachable, and a leak checker still finds real leaks.
 */
static struct cl_command the_command;

static void
exit_for_lack_of_memory(void)
{
	const struct cl_command *command = &the_command;

	fprintf(stderr, "%s: out of memory", command->program->name);
	if (command->loading)
		fprintf(stderr,
		        " while reading, after %lld records; the limit is %lld, which --max-records"
		        " lowers",
		        (long long)cl_load_records(command->loading),
		        (long long)command->common.import.max_records);
	fputc('\n', stderr);
	cl_command_spoil_output(&the_command);
	_exit(CL_EXIT_ERROR);
}

static void
do_nothing(int signal_number)
{
}

static void
prepare_process(void)
{
	/* Failed writes become errors. A handler, unlike SIG_IGN, is not passed on to children. */
	struct sigaction survive = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };

	sigaction(SIGPIPE, &survive, NULL);
	sigaction(SIGXFSZ, &survive, NULL);
	cl_on_out_of_memory(exit_for_lack_of_memory);
	/* No file may take the number of a closed standard stream, and using one must fail. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static bool
wants_description(const struct cl_common *common)
{
	return common->help || common->version || common->completion;
}

static int
describe(struct cl_command *command, const struct cl_command_line *usage, struct cl_error *err)
{
	struct cl_text text = { 0 };

	if (command->common.help)
		cl_text_help(&text, usage);
	else if (command->common.version)
		cl_text_printf(&text, "%s (clsched) %s\n", command->program->name, CL_VERSION);
	else
		cl_text_completion(&text, usage, (enum cl_shell)command->common.completion);
	command->common.zstd = false;
	int result = cl_command_write(command, text.at, text.count, err);
	cl_text_free(&text);
	return result;
}

/* Turns the options as typed into what the loader and the program need. */
static int
settle_options(struct cl_command *command, struct cl_error *err)
{
	const struct cl_program *program = command->program;
	struct cl_common *common = &command->common;

	if (common->max_records < CL_UNIT || common->max_input < CL_UNIT)
		return cl_error_set(err, "--max-records and --max-input must be at least 1");
	if (common->zstd && cl_output_is_terminal())
		return cl_error_set(err, "-z: compressed output cannot go to a terminal");
	common->import.max_records = common->max_records / CL_UNIT;
	common->import.max_bytes = common->max_input / CL_UNIT;
	common->import.format = common->format < 0 ? NULL : cl_load_format((size_t)common->format);
	common->has_like = common->like >= 0;
	common->like = CL_MAX(common->like, 0);
	common->check |= program->judges;
	command->named_files = command->files.count > 0;
	if (!command->named_files)
		CL_PUSH(command->files, "-");
	return program->prepare ? program->prepare(command, command->config, err) : 0;
}

static int
execute(struct cl_command *command, int argc, char *argv[], struct cl_error *err)
{
	const struct cl_program *program = command->program;
	struct cl_command_line usage = { program,
		                         { { program->options, command->config },
		                           { cl_common_options(program->takes),
		                             &command->common } } };

	if (cl_options_parse(usage.sets, CL_OPTION_SETS, argc, argv, &command->files,
	                     &command->given, err) < 0)
		return cl_error_set(err, "%s (see %s --help)", err->text, program->name);
	if (wants_description(&command->common))
		return describe(command, &usage, err);
	if (settle_options(command, err) < 0 || cl_command_read(command, err) < 0)
		return -1;
	if (command->common.check)
		cl_remember_input(command);
	/* Warnings about the input come before work that may take long. */
	if (cl_command_flush_notes(command, err) < 0 ||
	    program->run(command, command->config, err) < 0)
		return -1;
	return cl_command_flush_notes(command, err);
}

int
cl_program_main(const struct cl_program *program, int argc, char *argv[])
{
	static const int statuses[] = {
		[CL_YES] = CL_EXIT_DONE, [CL_MAYBE] = CL_EXIT_UNDECIDED, [CL_NO] = CL_EXIT_NO
	};
	struct cl_command *command = &the_command;
	struct cl_error err, ignored;

	command->program = program;
	prepare_process();
	command->common = (struct cl_common){
		.like = -1,
		.format = -1,
		.max_records = CL_DEFAULT_MAX_RECORDS * CL_UNIT,
		.max_input = CL_DEFAULT_MAX_BYTES * CL_UNIT,
		.import = { .now = CL_UNSET,
		            .keeps_default = cl_fork_for_default,
		            .context = command },
	};
	command->config = cl_calloc(1, program->config_size);
	if (program->defaults)
		memcpy(command->config, program->defaults, program->config_size);
	cl_notes_open(&command->notes, program->name);
	if (execute(command, argc, argv, &err) < 0 || cl_command_finish_output(command, &err) < 0) {
		cl_command_flush_notes(command, &ignored);
		cl_command_say(command, "", err.text);
		cl_command_spoil_output(command);
		return CL_EXIT_ERROR;
	}
	return command->common.check && !wants_description(&command->common)
	               ? statuses[cl_command_verdict(command)]
	               : CL_EXIT_DONE;
}
