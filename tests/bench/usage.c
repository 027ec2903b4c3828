/*
 * usage FILE COMMAND...: runs the command, and writes its CPU seconds and peak KiB to the file.
 * A child inherits its parent's peak memory, so the parent that measures has to be this small.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double
seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int
main(int argc, char *argv[])
{
	struct rusage used;
	int status;

	if (argc < 3)
		return 2;
	pid_t child = fork();

	if (child == 0) {
		execvp(argv[2], argv + 2);
		perror(argv[2]);
		_exit(127);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || getrusage(RUSAGE_CHILDREN, &used) < 0)
		return 2;
	FILE *out = fopen(argv[1], "w");

	if (!out)
		return 2;
	fprintf(out, "%f %ld\n", seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss);
	if (fclose(out))
		return 2;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
