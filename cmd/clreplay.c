#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/program.h"
#include "ledger/verdict.h"
#include "replay/replay.h"

struct config {
	const char *cycle_text, *log, *series;
	bool summary;
	cl_time period, until, every, timeout;
	struct cl_cycle cycle;
};

static const struct config defaults = {
	.until = CL_UNSET,
	.timeout = 30 * CL_SECOND,
};

static const struct cl_option options[] = {
	CL_OPT(TEXT, "cycle", config, cycle_text, "PIPELINE",
	       "the policy (default: the cluster's, else clbackfill --depth 1)"),
	CL_OPT(DURATION, "period", config, period, "DURATION",
	       "run a cycle this often, and not at each event"),
	CL_OPT(TIME, "until", config, until, "TIME", "stop after this instant"),
	CL_OPT_FLAG("summary", config, summary, "write the summary alone"),
	CL_OPT(FILE, "log", config, log, "FILE", "write each event there, as JSON lines"),
	CL_OPT(FILE, "series", config, series, "FILE",
	       "write queue length and use over time there, as CSV"),
	CL_OPT(DURATION, "every", config, every, "DURATION",
	       "the step of the series (default: each instant)"),
	CL_OPT(DURATION, "timeout", config, timeout, "DURATION",
	       "how long an outside command may take (default: 30s; 0: no limit)"),
	{ 0 },
};

/* A file besides standard output. */
struct side_file {
	int fd;
	struct cl_sink *sink;
};

struct meter {
	time_t shown_at; /* in whole seconds of the monotonic clock */
	bool shown;
};

static int
prepare(struct cl_command *command, void *untyped, struct cl_error *err)
{
	struct config *config = untyped;

	if (config->every && !config->series)
		return cl_error_set(err, "--every needs --series");
	if (cl_spare_inputs(command, "--log", config->log, err) < 0 ||
	    cl_spare_inputs(command, "--series", config->series, err) < 0)
		return -1;
	if (config->cycle_text &&
	    cl_cycle_parse(&config->cycle, config->cycle_text, command->common.like, err) < 0)
		return cl_error_prefix(err, "--cycle");
	command->common.import.wants_past = true;
	command->common.import.lean = config->summary && !config->cycle.has_outside;
	return 0;
}

static int
run_filter(void *context, const char *command, const struct cl_text *input, struct cl_text *output,
           struct cl_error *err)
{
	return cl_child_filter(command, input, *(const cl_time *)context, output, err);
}

static time_t
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

static void
show_progress(void *context, const struct cl_replay_progress *progress)
{
	struct meter *meter = context;
	struct cl_text now = { 0 };

	if (seconds() <= meter->shown_at)
		return;
	*meter = (struct meter){ seconds(), true };
	cl_text_time(&now, progress->now);
	fprintf(stderr, "\rclreplay: time %s, %zu of %zu submitted, %zu waiting\033[K", now.at,
	        progress->submitted, progress->jobs, progress->waiting);
	cl_text_free(&now);
}

static int
open_side(struct side_file *file, const char *path, struct cl_error *err)
{
	const char *suffix = path ? strrchr(path, '.') : NULL;

	if (!path)
		return 0;
	if ((file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
		return cl_error_set(err, "%.800s: %s", path, strerror(errno));
	file->sink = cl_sink_open(file->fd, path, suffix && strcmp(suffix, ".zst") == 0);
	return 0;
}

/* An earlier failure keeps its message. */
static int
close_side(const struct side_file *file, const char *path, int status, struct cl_error *err)
{
	struct cl_error later;

	if (!file->sink)
		return status;
	if (cl_sink_close(file->sink, status < 0 ? &later : err) < 0)
		status = -1;
	if (close(file->fd) < 0 && status == 0)
		return cl_error_set(err, "%.800s: %s", path, strerror(errno));
	return status;
}

static int
replay(struct cl_command *command, const struct config *config, struct cl_replay_config how,
       struct cl_error *err)
{
	struct side_file log = { 0 }, series = { 0 };
	struct meter meter = { seconds() + 1, false };
	const char *terminal = getenv("TERM");
	int status;

	if (isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0) {
		how.progress = show_progress;
		how.context = &meter;
	}
	if ((status = open_side(&log, config->log, err)) == 0 &&
	    (status = open_side(&series, config->series, err)) == 0) {
		how.log = log.sink;
		how.series = series.sink;
		status = cl_replay(command->model, &how, &command->notes, err);
	}
	if (meter.shown)
		fputs("\r\033[K", stderr);
	return close_side(&series, config->series, close_side(&log, config->log, status, err), err);
}

static int
run_cycle(struct cl_command *command, const struct config *config, struct cl_cycle cycle,
          struct cl_error *err)
{
	cl_time timeout = config->timeout;
	struct cl_replay_config how = { .cycle = &cycle,
		                        .jobs = command->common.jobs,
		                        .period = config->period,
		                        .until = config->until,
		                        .every = config->every,
		                        .lean = command->common.import.lean };

	cycle.stream = command->inputs.at[0].stream;
	cycle.filter = run_filter;
	cycle.context = &timeout;
	cl_cycle_resolve(&cycle, command->model, &command->notes);
	/* A summary keeps no placements, and any node may be used. */
	for (cl_id node = 0; node < command->model->nodes.count; node++)
		cl_rest_on(command->model, &command->notes, CL_NONE, (cl_ids){ &node, 1 }, CL_YES);
	if (!command->model->nodes.count && !command->model->offers.count)
		cl_warn(&command->notes,
		        "the input has no nodes, so no job can run; give a file of them too");
	if (replay(command, config, how, err) < 0)
		return -1;
	return (config->summary ? cl_command_write_summary : cl_command_write_stream)(command, err);
}

static int
run(struct cl_command *command, const void *untyped, struct cl_error *err)
{
	const struct config *config = untyped;
	struct cl_cycle own = { 0 };

	if (config->cycle_text)
		return run_cycle(command, config, config->cycle, err);
	if (command->model->cluster.cycle)
		cl_json_string(&command->notes.totals, "cycle",
		               cl_name(command->model->cluster.cycle));
	int status = cl_cycle_of_site(&own, command->model, command->common.like, err);

	if (status == 0)
		status = run_cycle(command, config, own, err);
	cl_cycle_free(&own);
	return status;
}

static const struct cl_program program = {
	.name = "clreplay",
	.purpose = "run a trace through a scheduling cycle over time",
	.options = options,
	.defaults = &defaults,
	.config_size = sizeof(struct config),
	.prepare = prepare,
	.takes = CL_TAKES_JOBS | CL_TAKES_LIKE | CL_TAKES_CHECK,
	.run = run,
};

int
main(int argc, char *argv[])
{
	return cl_program_main(&program, argc, argv);
}
