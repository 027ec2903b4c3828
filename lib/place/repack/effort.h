/* How much searching is left. A step is about a nanosecond of work on a current processor. */
#ifndef CL_PLACE_REPACK_EFFORT_H
#define CL_PLACE_REPACK_EFFORT_H

#include "base/random.h"

/* What the user allows. */
struct cl_search_limits {
	int64_t steps;      /* or 0 */
	cl_time time_limit; /* CPU time, or CL_UNSET */
	int64_t seed;
};

struct cl_effort {
	int64_t spent, allowed;
	int64_t next_look; /* at the clock, once this much is spent */
	cl_time deadline;  /* in the process's CPU time, or CL_FOREVER */
	struct cl_random random;
};

/* With neither limit given, the steps grow with the number of jobs, up to about two seconds. */
struct cl_effort cl_effort_of(const struct cl_search_limits *, size_t jobs);
/* Whether any effort is left. */
bool cl_can_go_on(struct cl_effort *);

static inline bool
cl_search_is_limited(const struct cl_search_limits *limits)
{
	return limits->steps || limits->time_limit != CL_UNSET || limits->seed;
}

/* The value of spent at which one part in so many of the steps left will have gone. */
static inline int64_t
cl_effort_part(const struct cl_effort *effort, int64_t parts, int64_t at_most)
{
	return effort->spent + CL_MIN(CL_MAX(effort->allowed - effort->spent, 0) / parts, at_most);
}

/* The rows of an option table for a config whose member is a struct cl_search_limits. */
#define CL_SEARCH_OPTIONS(config, member)                                                          \
	{ .name = "steps",                                                                         \
	  .type = CL_OPTION_INTEGER,                                                               \
	  .offset = offsetof(config, member) + offsetof(struct cl_search_limits, steps),           \
	  .argument = "N",                                                                         \
	  .min = 1,                                                                                \
	  .help = "stop the search after N steps (by size, at most 1500000000)" },                 \
		{ .name = "time-limit",                                                            \
		  .type = CL_OPTION_DURATION,                                                      \
		  .offset = offsetof(config, member) +                                             \
		            offsetof(struct cl_search_limits, time_limit),                         \
		  .argument = "SECONDS",                                                           \
		  .help = "search for this much CPU time; results may then vary" },                \
	{                                                                                          \
		.name = "seed", .type = CL_OPTION_INTEGER,                                         \
		.offset = offsetof(config, member) + offsetof(struct cl_search_limits, seed),      \
		.argument = "N", .help = "the random seed of the search (0)"                       \
	}

#endif
