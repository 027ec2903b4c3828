#include "place/repack/effort.h"

#include <time.h>

enum {
	LEAST_STEPS = 20000000,
	STEPS_A_JOB = 1000000,
	MOST_STEPS = 1500000000,
	STEPS_BETWEEN_LOOKS = 500000,
};

static cl_time
cpu_time(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * CL_SECOND + now.tv_nsec / 1000000;
}

struct cl_effort
cl_effort_of(const struct cl_search_limits *limits, size_t jobs)
{
	struct cl_effort effort = { .allowed = limits->steps,
		                    .deadline = CL_FOREVER,
		                    .random = { (uint64_t)limits->seed } };

	if (limits->time_limit != CL_UNSET)
		effort.deadline = cl_after(cpu_time(), limits->time_limit);
	if (!effort.allowed)
		effort.allowed =
			limits->time_limit != CL_UNSET
				? INT64_MAX / 2
				: CL_MIN(LEAST_STEPS + STEPS_A_JOB * (int64_t)jobs, MOST_STEPS);
	return effort;
}

bool
cl_can_go_on(struct cl_effort *effort)
{
	if (effort->deadline != CL_FOREVER && effort->spent >= effort->next_look) {
		effort->next_look = effort->spent + STEPS_BETWEEN_LOOKS;
		if (cpu_time() >= effort->deadline)
			effort->allowed = 0;
	}
	return effort->spent < effort->allowed;
}
