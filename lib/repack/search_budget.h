/* How much searching is left. A step is about a nanosecond of work on a current processor. */
#pragma once

#include "base/random.h"

/* What the user allows. */
struct cl_search_limits {
	int64_t steps;      /* or 0 */
	cl_time time_limit; /* CPU time, or CL_UNSET */
	int64_t seed;
};

struct cl_search_budget {
	int64_t spent, allowed;
	int64_t next_look; /* at the clock, once this much is spent */
	cl_time deadline;  /* in the process's CPU time, or CL_FOREVER */
	struct cl_random random;
};

/* With neither limit given, the steps grow with the number of jobs, up to about two seconds. */
struct cl_search_budget cl_search_budget_of(const struct cl_search_limits *, size_t jobs);
/* Whether any search budget is left. */
bool cl_can_go_on(struct cl_search_budget *);

static inline bool
cl_search_is_limited(const struct cl_search_limits *limits)
{
	return limits->steps || limits->time_limit != CL_UNSET || limits->seed;
}

/* The value of spent at which one part in so many of the steps left will have gone. */
static inline int64_t
cl_search_budget_part(const struct cl_search_budget *search_budget, int64_t parts, int64_t at_most)
{
	return search_budget->spent +
	       CL_MIN(CL_MAX(search_budget->allowed - search_budget->spent, 0) / parts, at_most);
}

/* The rows of an option table for a config whose "limits" is a struct cl_search_limits. */
#define CL_SEARCH_OPTIONS(tag)                                                                     \
	CL_OPT(INTEGER, "steps", tag, limits.steps, "N",                                           \
	       "stop the search after N steps (by size, at most 1500000000)", .min = 1),           \
		CL_OPT(DURATION, "time-limit", tag, limits.time_limit, "SECONDS",                  \
	               "search for this much CPU time; results may then vary"),                    \
		CL_OPT(INTEGER, "seed", tag, limits.seed, "N",                                     \
	               "the random seed of the search (0)")
