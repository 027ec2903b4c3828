/* Running a search's trials: each in a fork, as many at once as there are cores. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): for the cores that this process may use */
#define _GNU_SOURCE
#include "cli/trials.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/version.h"
#include "cycle/cycle.h"

struct running {
	pid_t pid;
	size_t index;
};

/* One batch, while it runs. */
struct round {
	struct cl_trials *trials;
	const struct cl_batch *batch;
	char *results; /* shared with the forks */
	bool *begun;
	size_t done;
	CL_VEC(struct running) running;
};

static int64_t
count_cores(void)
{
#ifdef CPU_COUNT
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return CPU_COUNT(&allowed);
#endif
	return CL_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

static void *
result_at(const struct round *round, size_t index)
{
	return round->results + index * round->batch->size;
}

/* It lasts for the life of the process. */
static const char *
path_of(const struct round *round, size_t index, const char *suffix)
{
	return cl_name(cl_internf("%s/%016" PRIx64 "-%016" PRIx64 "%s",
	                          round->trials->config->folder, round->trials->fingerprint,
	                          round->batch->keys[index], suffix));
}

/* A file is a result and then its hash. Anything else is as good as none. */
static bool
fetch(struct round *round, size_t index)
{
	size_t size = round->batch->size;
	struct cl_text file = { 0 };
	uint64_t hash;
	bool found = cl_file_read(path_of(round, index, ""), size + sizeof(hash), &file) == 0 &&
	             file.count == size + sizeof(hash);

	if (found) {
		hash = cl_hash(file.at, size);
		found = memcmp(&hash, file.at + size, sizeof(hash)) == 0;
	}
	if (found)
		memcpy(result_at(round, index), file.at, size);
	cl_text_free(&file);
	return found;
}

/* Whoever else writes the file writes the same bytes, so it needs no lock. */
static int
publish(const struct round *round, size_t index, struct cl_error *err)
{
	const char *path = path_of(round, index, "");
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	uint64_t hash = cl_hash(result_at(round, index), round->batch->size);

	if (fd < 0)
		return cl_error_set(err, "%.800s: %s", path, strerror(errno));
	struct cl_sink *sink = cl_sink_open(fd, path, false);

	cl_sink_write(sink, result_at(round, index), round->batch->size);
	cl_sink_write(sink, (const char *)&hash, sizeof(hash));
	int status = cl_sink_close(sink, err);

	close(fd);
	return status;
}

/* The empty file tells other runs to take another trial first. */
static bool
claim(const struct round *round, size_t index)
{
	int fd = open(path_of(round, index, ""), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	return fd >= 0 && close(fd) == 0;
}

static void
count_done(struct round *round)
{
	const struct cl_batch *batch = round->batch;

	round->done++;
	if (round->trials->metered)
		fprintf(stderr, "\r%s: trial %" PRId64 ", %.0f%% of the budget: %s\033[K",
		        round->trials->program, batch->trials_before + (int64_t)round->done,
		        100 * CL_MIN(batch->share_done, 1), batch->topic);
}

/* Waits for one fork. */
static int
collect(struct round *round, struct cl_error *err)
{
	int status;
	pid_t pid = wait(&status);
	const struct running *found = CL_FIND(each, round->running, each->pid == pid);

	if (pid < 0 && errno != EINTR) {
		round->running.count = 0;
		return cl_error_set(err, "cannot wait for a trial: %s", strerror(errno));
	}
	if (!found)
		return 0;
	size_t index = found->index;

	CL_KEEP_IF(each, round->running, each->pid != pid);
	if (status != 0)
		return cl_error_set(err, "a trial %s; if memory is short, try fewer --workers",
		                    WIFSIGNALED(status) ? "was killed" : "failed");
	count_done(round);
	return round->trials->config->folder ? publish(round, index, err) : 0;
}

static int
begin(struct round *round, size_t index, struct cl_error *err)
{
	pid_t pid = fork();

	if (pid < 0)
		return cl_error_set(err, "cannot start a trial: %s", strerror(errno));
	if (pid == 0) {
		round->batch->run(round->batch->context, index, result_at(round, index));
		_exit(0);
	}
	round->begun[index] = true;
	CL_PUSH(round->running, (struct running){ pid, index });
	return 0;
}

/* No run waits for another, which may have died: a second pass takes what is still missing. */
static int
run_pass(struct round *round, bool polite, struct cl_error *err)
{
	bool shares = round->trials->config->folder;

	for (size_t i = 0; i < round->batch->count; i++) {
		if (round->begun[i])
			continue;
		while ((int64_t)round->running.count >= round->trials->workers)
			if (collect(round, err) < 0)
				return -1;
		if (shares && fetch(round, i)) {
			round->begun[i] = true;
			count_done(round);
		} else if ((!shares || !polite || claim(round, i)) && begin(round, i, err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int
run_batch(void *context, const struct cl_batch *batch, void *results, struct cl_error *err)
{
	size_t size = batch->count * batch->size;
	struct round round = { context, batch,
		               .results = mmap(NULL, size, PROT_READ | PROT_WRITE,
		                               MAP_SHARED | MAP_ANONYMOUS, -1, 0),
		               .begun = cl_calloc(batch->count, sizeof(bool)) };
	struct cl_error later;

	if (round.results == MAP_FAILED)
		cl_out_of_memory();
	int status = run_pass(&round, true, err) < 0 ? -1 : run_pass(&round, false, err);

	while (round.running.count)
		status |= collect(&round, status ? &later : err);
	memcpy(results, round.results, size);
	munmap(round.results, size);
	CL_FREE_ALL(round.begun, round.running.at);
	return status;
}

/* Of all that a trial's result depends on, but for its own key. */
static uint64_t
take_fingerprint(struct cl_command *command)
{
	struct cl_text text = { 0 };
	struct cl_sink *sink = cl_sink_open_memory(&text);
	struct cl_error unused;

	cl_stream_write(command->inputs.at[0].stream, NULL, sink);
	cl_sink_close(sink, &unused);
	cl_text_printf(&text, "%s %s %s", command->program->name, CL_VERSION,
	               cl_text_string(&command->given));
	uint64_t hash = cl_hash(text.at, text.count);

	cl_text_free(&text);
	return hash;
}

int
cl_prepare_trials(struct cl_command *command, void *config, struct cl_error *err)
{
	command->common.import.wants_past = true;
	return 0;
}

int
cl_trials_open(struct cl_trials *trials, struct cl_command *command,
               const struct cl_trials_config *config, struct cl_error *err)
{
	*trials = (struct cl_trials){
		.lab = { run_batch, trials, config->effort },
		.config = config,
		.program = command->program->name,
		.workers = config->workers ? config->workers : count_cores(),
		.metered = cl_shows_progress(),
	};
	if (config->effort > CL_MOST_EFFORT)
		return cl_error_set(err, "--effort: the most is %" PRId64,
		                    CL_MOST_EFFORT / CL_UNIT);
	if (!command->model->nodes.count)
		return cl_error_set(err, "the input has no nodes; give a file of them too");
	signal(SIGCHLD, SIG_DFL);
	if (!config->folder)
		return 0;
	if (mkdir(config->folder, 0777) < 0 && errno != EEXIST)
		return cl_error_set(err, "%.800s: %s", config->folder, strerror(errno));
	trials->fingerprint = take_fingerprint(command);
	return 0;
}

int
cl_trials_close(const struct cl_trials *trials, struct cl_command *command, int status,
                struct cl_error *err)
{
	struct cl_cycle cycle = { 0 };

	if (trials->metered)
		fputs("\r\033[K", stderr);
	if (status == 0 && (status = cl_cycle_of_site(&cycle, command->model, 0, err)) == 0)
		cl_cycle_resolve(&cycle, command->model, &command->notes);
	cl_cycle_free(&cycle);
	return status < 0 ? -1 : cl_command_write_stream(command, err);
}
