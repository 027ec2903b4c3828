#include "repack/search_budget.h"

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

struct cl_search_budget
cl_search_budget_of(const struct cl_search_limits *limits, size_t jobs)
{
	struct cl_search_budget search_budget = { .allowed = limits->steps,
		                                  .deadline = CL_FOREVER,
		                                  .random = { (uint64_t)limits->seed } };

	if (limits->time_limit != CL_UNSET)
		search_budget.deadline = cl_after(cpu_time(), limits->time_limit);
	if (!search_budget.allowed)
		search_budget.allowed =
			limits->time_limit != CL_UNSET
				? INT64_MAX / 2
				: CL_MIN(LEAST_STEPS + STEPS_A_JOB * (int64_t)jobs, MOST_STEPS);
	return search_budget;
}

bool
cl_can_go_on(struct cl_search_budget *search_budget)
{
	if (search_budget->deadline != CL_FOREVER &&
	    search_budget->spent >= search_budget->next_look) {
		search_budget->next_look = search_budget->spent + STEPS_BETWEEN_LOOKS;
		if (cpu_time() >= search_budget->deadline)
			search_budget->allowed = 0;
	}
	return search_budget->spent < search_budget->allowed;
}
