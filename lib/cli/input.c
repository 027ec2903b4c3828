/* Loading a command's files. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/check.h"
#include "cli/private.h"
#include "stream/source.h"

static const char *
shown_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "stdin" : path;
}

static struct cl_load *
begin(struct cl_command *command, const char *name, struct cl_input *input, struct cl_error *err)
{
	*input = (struct cl_input){ .name = name };
	input->stream = cl_stream_open(command->lean || command->common.import.lean);
	input->model = cl_stream_model(input->stream);

	struct cl_load *load =
		cl_load_open(input->stream, &command->common.import, &command->notes, err);

	command->loading = load;
	return load;
}

static int
finish(struct cl_command *command, struct cl_load *load, int result, struct cl_input *input,
       struct cl_error *err)
{
	if (result == 0)
		result = cl_load_finish(load, err);
	if (command->verdict_fd)
		cl_judge_in_default(command, result == 0 ? input->model : NULL);
	if (result == 0)
		input->totals = cl_load_totals(load);
	command->loading = NULL;
	cl_load_close(load);
	if (result < 0)
		cl_input_close(input);
	return result;
}

int
cl_command_load(struct cl_command *command, int fd, const char *name, struct cl_input *input,
                struct cl_error *err)
{
	struct cl_load *load = begin(command, name, input, err);

	return finish(command, load, load ? cl_load_fd(load, fd, name, err) : -1, input, err);
}

void
cl_input_close(struct cl_input *input)
{
	if (input->stream)
		cl_stream_close(input->stream);
	*input = (struct cl_input){ 0 };
}

static int
load_file(struct cl_load *load, const char *path, struct cl_error *err)
{
	int fd, result;

	if (strcmp(path, "-") == 0)
		return cl_load_fd(load, STDIN_FILENO, shown_name(path), err);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return cl_error_set(err, "%.800s: %s", path, strerror(errno));
	result = cl_load_fd(load, fd, path, err);
	close(fd);
	return result;
}

static int
add_input(struct cl_command *command, const char **paths, size_t count, struct cl_error *err)
{
	struct cl_input input;
	struct cl_load *load = begin(command, shown_name(paths[0]), &input, err);
	int result = load ? 0 : -1;

	for (size_t i = 0; i < count && result == 0; i++)
		result = load_file(load, paths[i], err);
	if (finish(command, load, result, &input, err) < 0)
		return -1;
	CL_PUSH(command->inputs, input);
	/* A judge reports the rules that its input breaks as its answer. */
	if (!command->program->judges)
		cl_check_warnings(input.model, &command->notes);
	return 0;
}

static int
resolve_jobs(struct cl_command *command, struct cl_error *err)
{
	const struct cl_selector **jobs = &command->common.jobs;

	if (!*jobs)
		return 0;
	CL_EACH (input, command->inputs)
		*jobs = cl_selector_resolve(*jobs, input->model->cluster.aliases);
	if (CL_ANY(input, command->inputs, cl_selects_any(*jobs, input->model, CL_KIND_JOB)))
		return 0;
	cl_refuse_selection(*jobs, command->model, CL_KIND_JOB, err);
	return cl_error_prefix(err, "--jobs");
}

int
cl_spare_inputs(const struct cl_command *command, const char *option, const char *path,
                struct cl_error *err)
{
	struct stat output, input;

	if (!path || stat(path, &output) < 0 || !S_ISREG(output.st_mode))
		return 0;
	CL_EACH (file, command->files)
		if ((strcmp(*file, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(*file, &input)) ==
		            0 &&
		    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
			return cl_error_set(err, "%s would overwrite the input %.800s", option,
			                    *file);
	return 0;
}

int
cl_command_read(struct cl_command *command, struct cl_error *err)
{
	size_t step = command->program->reads == CL_READS_EACH ? 1 : command->files.count;

	if (!command->files.count)
		return 0;
	for (size_t i = 0; i < command->files.count; i += step)
		if (add_input(command, command->files.at + i, step, err) < 0)
			return -1;
	command->model = command->inputs.at[0].model;
	return resolve_jobs(command, err);
}

int
cl_read_text_file(const char *name, struct cl_text *text, struct cl_error *err)
{
	int failure = cl_file_read(name, CL_MAX_LINE, text);

	return failure ? cl_error_set(err, "%.800s: %s", name, strerror(failure)) : 0;
}
