#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/program.h"
#include "report/report.h"
#include "stream/source.h"

enum format { TABLE, JSON, CSV, PROMETHEUS };

struct config {
	int format;
	bool json, wide, observed, compare;
	const char *by, *tables;
	cl_option_uses labels;
};

static const char *const formats[] = { "table", "json", "csv", "prometheus", NULL };

static const struct cl_option options[] = {
	CL_OPT(CHOICE, "format", config, format, "FORMAT", "how to write the tables",
	       .choices = formats),
	CL_OPT_FLAG("json", config, json, "the same as --format json"),
	CL_OPT(TEXT, "table", config, tables, "NAME,...",
	       "write only these tables, such as nodes, gpus, tenants or waiting"),
	CL_OPT(TEXT, "by", config, by, "KEY,...",
	       "group the jobs by keys or labels, or the nodes by labels"),
	CL_OPT_FLAG("wide", config, wide, "show every column that the other formats have"),
	CL_OPT_FLAG("observed", config, observed,
	            "report what the trace recorded, in place of the replay"),
	CL_OPT_FLAG("compare", config, compare,
	            "take each file as a run, even if it is not a replay"),
	CL_OPT(EACH, "label", config, labels, "NAME",
	       "name the next file's policy; files of one name are its seeds"),
	{ 0 },
};

/* A pipe can be read only once, so its descriptor is moved to a copy in a file with no name. */
static int
spool(const char *path, int fd, struct cl_error *err)
{
	FILE *copy = tmpfile();
	char buffer[1 << 16];
	ssize_t size = -1;
	int result = 0;

	while (copy && (size = read(fd, buffer, sizeof(buffer))) > 0)
		if (fwrite(buffer, 1, (size_t)size, copy) != (size_t)size)
			break;
	if (size != 0 || fflush(copy) != 0 || lseek(fileno(copy), 0, SEEK_SET) < 0 ||
	    dup2(fileno(copy), fd) < 0)
		result = cl_error_set(err, "%.800s: cannot copy it: %s", path, strerror(errno));
	if (copy)
		fclose(copy);
	return result;
}

static bool
has_replay_summary(int fd, uint64_t max_bytes)
{
	struct cl_source *source = cl_source_open(fd, "", max_bytes);
	struct cl_error ignored; /* the loader will meet the same fault, and report it */
	bool found = false;
	size_t size;
	char *line;

	while (!found && cl_source_read_line(source, &line, &size, &ignored) > 0)
		found = strstr(line, "\"clreplay\"") && strstr(line, "\"summary\"");
	cl_source_close(source);
	return found;
}

/* The descriptor that a path such as "-" or "/dev/fd/63" stands for, or -1. */
static int
inherited(const char *path)
{
	const char *folder = "/dev/fd/";

	if (strcmp(path, "-") == 0)
		return STDIN_FILENO;
	if (!cl_starts_with(path, folder))
		return -1;
	path += strlen(folder);
	return *path && strlen(path) < 6 && !path[strspn(path, "0123456789")]
	               ? (int)strtol(path, NULL, 10)
	               : -1;
}

/* 1 if the file is the output of a replay. It is left unread. */
static int
is_replay(const struct cl_command *command, const char *path, struct cl_error *err)
{
	int fd = inherited(path), found;
	struct stat status;

	if (fd < 0) {
		if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
		    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
			return 0;
		found = has_replay_summary(fd, (uint64_t)command->common.import.max_bytes);
		close(fd);
		return found;
	}
	if (fstat(fd, &status) < 0)
		return 0;
	if (!S_ISREG(status.st_mode) && spool(path, fd, err) < 0)
		return -1;
	off_t start = lseek(fd, 0, SEEK_CUR);
	found = has_replay_summary(fd, (uint64_t)command->common.import.max_bytes);
	lseek(fd, start, SEEK_SET);
	return found;
}

/* Several files are one stream, unless each is a replay or the options say that they are runs. */
static int
prepare_report(struct cl_command *command, void *given, struct cl_error *err)
{
	static struct cl_program comparing;
	struct config *config = given;
	int replays = command->files.count > 1;

	if (config->json && config->format != TABLE && config->format != JSON)
		return cl_error_set(err, "--json and --format %s disagree",
		                    formats[config->format]);
	if (config->json)
		config->format = JSON;
	if (config->tables && cl_lists(config->tables, "groups") && !config->by)
		return cl_error_set(err, "--table groups needs --by");
	if (config->labels.count && config->labels.count != command->files.count)
		return cl_error_set(err, "--label must be given once for each file");
	config->compare |= config->labels.count > 0;
	CL_EACH (path, command->files)
		if (!config->compare && replays > 0)
			replays = is_replay(command, *path, err);
	if (replays < 0)
		return -1;
	config->compare |= replays > 0;
	if (config->compare) {
		comparing = *command->program;
		comparing.reads = CL_READS_EACH;
		command->program = &comparing;
	}
	return 0;
}

static int
fill_tables(struct cl_command *command, const struct config *config, cl_tables *tables,
            struct cl_error *err)
{
	struct cl_report_request request = { config->by, config->tables, config->format == TABLE,
		                             command->common.all, command->inputs.at[0].stream };
	size_t count = command->inputs.count;
	struct cl_compared *runs = cl_calloc(count, sizeof(*runs));

	for (size_t i = 0; i < count; i++) {
		cl_view_open(&runs[i].view, command->inputs.at[i].model, command->common.jobs,
		             config->observed);
		runs[i].file = command->inputs.at[i].name;
		runs[i].label = config->labels.count ? config->labels.at[i].value : NULL;
	}
	int result = config->compare
	                     ? cl_compare(runs, count, &request, tables, &command->notes, err)
	                     : cl_report(&runs->view, &request, tables, err);
	for (size_t i = 0; i < count; i++)
		cl_view_close(&runs[i].view);
	free(runs);
	return result;
}

static int
run_report(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	struct cl_table_style style = { command->common.all ? SIZE_MAX : CL_ROWS_SHOWN,
		                        config->wide, cl_output_has_colour() };
	struct cl_text out = { 0 };
	cl_tables tables = { 0 };
	int result = fill_tables(command, config, &tables, err);

	if (result == 0) {
		if (config->format == TABLE)
			cl_write_text(&tables, &style, &out);
		else if (config->format == JSON)
			cl_write_json(&tables, &out);
		else if (config->format == CSV)
			cl_write_csv(&tables, &out);
		else
			cl_write_prometheus(&tables, &out);
		result = cl_command_write(command, cl_text_string(&out), out.count, err);
	}
	cl_tables_free(&tables);
	cl_text_free(&out);
	return result;
}

static const struct cl_program program = {
	.name = "clreport",
	.purpose = "print tables and metrics, and compare runs",
	.options = options,
	.config_size = sizeof(struct config),
	.prepare = prepare_report,
	.takes = CL_TAKES_JOBS | CL_TAKES_ALL | CL_TAKES_CHECK,
	.run = run_report,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
