/* Running a shell command as a filter. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/program.h"

extern char **environ;

/* A filter adds decisions and detail to its input. More than this is a runaway. */
enum { MOST_GROWTH = 100, FREE_BYTES = 128 << 20 };

struct child {
	pid_t pid;
	int in, out; /* our ends of its pipes, or -1 */
	cl_time timeout, deadline;
};

/* The child has a process group of its own, so a signal from the terminal has to be passed on. */
static const int passed_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
static volatile sig_atomic_t running_group;

static void
pass_signal(int number)
{
	if (running_group)
		kill(-running_group, number);
	signal(number, SIG_DFL);
	raise(number);
}

static void
pass_signals(void)
{
	for (size_t i = 0; i < CL_COUNT(passed_signals); i++)
		if (signal(passed_signals[i], pass_signal) == SIG_IGN)
			signal(passed_signals[i], SIG_IGN);
}

static cl_time
monotonic(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * CL_SECOND + now.tv_nsec / 1000000;
}

static void
shut(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static int
open_pipe(int ends[2])
{
	if (pipe(ends) < 0)
		return errno;
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	return 0;
}

/* Returns an error number. */
static int
spawn_shell(pid_t *pid, const char *command, int in, int out)
{
	char shell[] = "sh", flag[] = "-c", *argv[] = { shell, flag, (char *)command, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t defaults;
	int fault;

	sigemptyset(&defaults);
	sigaddset(&defaults, SIGPIPE);
	cl_zone_restore();
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	if (!(fault = posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO)) &&
	    !(fault = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO)))
		fault = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return fault;
}

static int
start(struct child *child, const char *command, struct cl_error *err)
{
	int in[2] = { -1, -1 }, out[2] = { -1, -1 }, fault;

	if (!(fault = open_pipe(in)) && !(fault = open_pipe(out)))
		fault = spawn_shell(&child->pid, command, in[0], out[1]);
	shut(&in[0]);
	shut(&out[1]);
	child->in = in[1];
	child->out = out[0];
	if (fault)
		return cl_error_set(err, "cannot start: %s", strerror(fault));
	running_group = child->pid;
	fcntl(child->in, F_SETFL, O_NONBLOCK);
	return 0;
}

static int
time_out(const struct child *child, struct cl_error *err)
{
	struct cl_text length = { 0 };

	cl_text_duration(&length, child->timeout);
	cl_error_set(err, "timed out after %s; --timeout allows longer", length.at);
	cl_text_free(&length);
	return -1;
}

/* A command may stop reading early, so a failed write only ends its input. */
static void
feed(struct child *child, const struct cl_text *input, size_t *sent)
{
	ssize_t size = write(child->in, cl_text_string(input) + *sent, input->count - *sent);

	*sent += size > 0 ? (size_t)size : 0;
	if (*sent == input->count || (size < 0 && errno != EAGAIN && errno != EINTR))
		shut(&child->in);
}

static int
drain(struct child *child, struct cl_text *output, size_t most, struct cl_error *err)
{
	char bytes[1 << 16];
	ssize_t size = read(child->out, bytes, sizeof(bytes));

	if (size < 0)
		return errno == EINTR ? 0 : cl_error_set(err, "read: %s", strerror(errno));
	if (size == 0)
		shut(&child->out);
	cl_text_add(output, bytes, (size_t)size);
	return output->count > most ? cl_error_set(err, "wrote more than %zu bytes", most) : 0;
}

static int
exchange(struct child *child, const struct cl_text *input, struct cl_text *output,
         struct cl_error *err)
{
	size_t sent = 0;

	while (child->out >= 0) {
		struct pollfd fds[] = { { child->in, POLLOUT, 0 }, { child->out, POLLIN, 0 } };
		cl_time left = child->deadline - monotonic();

		if (left <= 0)
			return time_out(child, err);
		if (poll(fds, CL_COUNT(fds), (int)CL_MIN(left, CL_HOUR)) < 0 && errno != EINTR)
			return cl_error_set(err, "poll: %s", strerror(errno));
		if (fds[0].revents)
			feed(child, input, &sent);
		if (fds[1].revents &&
		    drain(child, output, FREE_BYTES + MOST_GROWTH * input->count, err) < 0)
			return -1;
	}
	shut(&child->in);
	return 0;
}

/* A command that has closed its output is usually gone within microseconds. */
static int
reap(struct child *child, struct cl_error *err)
{
	struct timespec pause = { .tv_nsec = 20000 };
	int status = 0;
	pid_t gone;

	while ((gone = waitpid(child->pid, &status, WNOHANG)) == 0) {
		if (monotonic() >= child->deadline)
			return time_out(child, err);
		nanosleep(&pause, NULL);
		pause.tv_nsec = CL_MIN(2 * pause.tv_nsec, 50000000);
	}
	child->pid = 0;
	if (gone < 0)
		return cl_error_set(err, "wait: %s", strerror(errno));
	if (WIFSIGNALED(status))
		return cl_error_set(err, "killed by signal %d", WTERMSIG(status));
	return WEXITSTATUS(status) ? cl_error_set(err, "exit status %d", WEXITSTATUS(status)) : 0;
}

int
cl_child_filter(const char *command, const struct cl_text *input, cl_time timeout,
                struct cl_text *output, struct cl_error *err)
{
	struct child child = { .timeout = timeout,
		               .deadline = timeout ? cl_after(monotonic(), timeout) : CL_FOREVER };
	void (*on_pipe)(int) = signal(SIGPIPE, SIG_IGN);
	int status;

	signal(SIGCHLD, SIG_DFL);
	pass_signals();
	if ((status = start(&child, command, err)) == 0 &&
	    (status = exchange(&child, input, output, err)) == 0)
		status = reap(&child, err);
	if (child.pid > 0) {
		kill(-child.pid, SIGKILL);
		waitpid(child.pid, NULL, 0);
	}
	running_group = 0;
	shut(&child.in);
	shut(&child.out);
	signal(SIGPIPE, on_pipe);
	return status;
}
