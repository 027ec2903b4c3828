#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/program.h"
#include "plot/plot.h"
#include "stream/source.h"

enum format { TABLE, MARKDOWN, HTML, JSON, CSV, PROMETHEUS };

struct config {
	int format;
	bool json, wide, observed, compare;
	const char *by, *tables, *title;
	struct cl_span window;
	cl_option_uses labels;
};

static const char *const formats[] = { "table", "markdown",   "html", "json",
	                               "csv",   "prometheus", NULL };

static const struct cl_option options[] = {
	CL_OPT(CHOICE, "format", config, format, "FORMAT", "how to write the tables",
	       .choices = formats),
	CL_OPT_FLAG("json", config, json, "the same as --format json"),
	CL_OPT(TEXT, "table", config, tables, "NAME,...",
	       "write only these tables, such as nodes, gpus, tenants or waiting"),
	CL_OPT(TEXT, "by", config, by, "KEY,...",
	       "group the jobs by keys, labels, day, week or month, or the nodes by labels"),
	CL_OPT(TIME, "from", config, window.start, "TIME", "report only from this instant on"),
	CL_OPT(TIME, "until", config, window.end, "TIME", "report only up to this instant"),
	CL_OPT(TEXT, "title", config, title, "TEXT", "the heading of the HTML page"),
	CL_OPT_FLAG("wide", config, wide, "show every column that the other formats have"),
	CL_OPT_FLAG("observed", config, observed,
	            "report what the trace recorded, in place of the replay"),
	CL_OPT_FLAG("compare", config, compare,
	            "take each file as a run, or two snapshots as before and after"),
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

/* What a glance at a file shows. */
struct signs {
	bool is_replay;
	cl_sym first_node; /* its name as it is written, or 0 */
};

static struct signs
read_signs(int fd, uint64_t max_bytes)
{
	struct cl_source *source = cl_source_open(fd, "", max_bytes);
	struct cl_error ignored; /* the loader will meet the same fault, and report it */
	struct signs signs = { 0 };
	cl_sym shown_node = 0;
	bool shows_jobs = false;
	size_t size;
	char *line;

	while (!signs.is_replay && cl_source_read_line(source, &line, &size, &ignored) > 0) {
		const char *name = signs.first_node ? NULL : strstr(line, "\"name\":\"");

		signs.is_replay = strstr(line, "\"clreplay\"") && strstr(line, "\"summary\"");
		if (name && strstr(line, "\"kind\":\"node\""))
			signs.first_node = cl_intern_bytes(name, strcspn(name, ",}"));
		/* Without jobs, scontrol's nodes may be one part of a dump, and so may slurm.conf.
		 */
		if (!shown_node && cl_starts_with(line, "NodeName="))
			shown_node = cl_intern_bytes(line, strcspn(line, " "));
		shows_jobs = shows_jobs || cl_starts_with(line, "JobId=");
	}
	cl_source_close(source);
	if (shows_jobs && !signs.first_node)
		signs.first_node = shown_node;
	return signs;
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

/* The file is left unread. */
static int
glance(const struct cl_command *command, const char *path, struct signs *signs,
       struct cl_error *err)
{
	uint64_t max_bytes = (uint64_t)command->common.import.max_bytes;
	int fd = inherited(path);
	struct stat status;

	*signs = (struct signs){ 0 };
	if (fd < 0) {
		if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
		    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
			return 0;
		*signs = read_signs(fd, max_bytes);
		close(fd);
		return 0;
	}
	if (fstat(fd, &status) < 0)
		return 0;
	if (!S_ISREG(status.st_mode) && spool(path, fd, err) < 0)
		return -1;
	off_t start = lseek(fd, 0, SEEK_CUR);
	*signs = read_signs(fd, max_bytes);
	lseek(fd, start, SEEK_SET);
	return 0;
}

/* 1 if each file is a replay, or if two start with the same node and so cannot be one stream. */
static int
are_runs(const struct cl_command *command, struct cl_error *err)
{
	struct signs first, next;

	if (command->files.count < 2)
		return 0;
	if (glance(command, command->files.at[0], &first, err) < 0)
		return -1;
	cl_sym node = command->files.count == 2 ? first.first_node : 0;
	bool replays = first.is_replay;

	for (size_t i = 1; i < command->files.count && (replays || node); i++) {
		if (glance(command, command->files.at[i], &next, err) < 0)
			return -1;
		replays = replays && next.is_replay;
		node = node == next.first_node ? node : 0;
	}
	return replays || node;
}

static int
prepare_report(struct cl_command *command, void *given, struct cl_error *err)
{
	static struct cl_program comparing;
	struct config *config = given;

	if (config->json && config->format != TABLE && config->format != JSON)
		return cl_error_set(err, "--json and --format %s disagree",
		                    formats[config->format]);
	if (config->json)
		config->format = JSON;
	if (config->tables && cl_lists(config->tables, "groups") && !config->by)
		return cl_error_set(err, "--table groups needs --by");
	if (config->labels.count && config->labels.count != command->files.count)
		return cl_error_set(err, "--label must be given once for each file");
	if (config->title && config->format != HTML)
		return cl_error_set(err, "--title goes with --format html");
	int runs = config->compare || config->labels.count ? 1 : are_runs(command, err);

	if (runs < 0)
		return -1;
	config->compare = runs;
	if (config->compare) {
		comparing = *command->program;
		comparing.reads = CL_READS_EACH;
		command->program = &comparing;
	}
	return 0;
}

/* Beside today's queue, a log is what a question about a stretch of time is put to. */
static bool
asks_of_log(const struct config *config, const struct cl_view *view)
{
	const char *by = config->by ? config->by : "";

	return !view->over_time &&
	       CL_ANY(job, view->model->jobs,
	              job->extra->observed && job->extra->observed->end != CL_UNSET) &&
	       (config->window.start != CL_UNSET || config->window.end != CL_UNSET ||
	        cl_lists(by, "day") || cl_lists(by, "week") || cl_lists(by, "month"));
}

static int
open_run(struct cl_compared *run, const struct cl_command *command, const struct config *config,
         size_t index, struct cl_error *err)
{
	const struct cl_input *input = &command->inputs.at[index];
	const char *zone = command->common.import.timezone;

	*run = (struct cl_compared){ .stream = input->stream,
		                     .file = input->name,
		                     .label = config->labels.count ? config->labels.at[index].value
		                                                   : NULL };
	cl_view_open(&run->view, input->model, command->common.jobs, config->observed);
	if (asks_of_log(config, &run->view)) {
		cl_view_close(&run->view);
		cl_view_open(&run->view, input->model, command->common.jobs, true);
	}
	if (zone && cl_zone_find(zone, &run->view.zone, err) < 0)
		return -1;
	return cl_view_narrow(&run->view, config->window, err);
}

static void
write_tables(const struct cl_command *command, const struct config *config,
             const struct cl_compared *runs, const cl_tables *tables, struct cl_text *out)
{
	struct cl_table_style style = { command->common.all ? SIZE_MAX : CL_ROWS_SHOWN,
		                        config->wide, cl_output_has_colour(),
		                        config->format == HTML, runs->view.terms };

	if (config->format == TABLE)
		cl_write_text(tables, &style, out);
	else if (config->format == MARKDOWN)
		cl_write_markdown(tables, &style, out);
	else if (config->format == HTML)
		cl_write_page(runs, command->inputs.count,
		              config->title ? config->title : "Cluster report", tables, &style,
		              out);
	else if (config->format == JSON)
		cl_write_json(tables, out);
	else if (config->format == CSV)
		cl_write_csv(tables, out);
	else
		cl_write_prometheus(tables, out);
}

static int
run_report(struct cl_command *command, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	struct cl_report_request request = { config->by, config->tables, config->format < JSON,
		                             command->common.all, command->inputs.at[0].stream };
	size_t count = command->inputs.count;
	struct cl_compared *runs = cl_calloc(count, sizeof(*runs));
	struct cl_text out = { 0 };
	cl_tables tables = { 0 };
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++)
		result = open_run(&runs[i], command, config, i, err);
	if (result == 0)
		result = config->compare
		                 ? cl_compare(runs, count, &request, &tables, &command->notes, err)
		                 : cl_report(&runs->view, &request, &tables, err);
	if (result == 0) {
		write_tables(command, config, runs, &tables, &out);
		result = cl_command_write(command, cl_text_string(&out), out.count, err);
	}
	for (size_t i = 0; i < count; i++)
		cl_view_close(&runs[i].view);
	cl_tables_free(&tables);
	CL_FREE_ALL(runs, out.at);
	return result;
}

static const struct cl_program program = {
	.name = "clreport",
	.purpose = "print tables and metrics, and compare runs",
	.options = options,
	.defaults = &(const struct config){ .window = { CL_UNSET, CL_UNSET } },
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
