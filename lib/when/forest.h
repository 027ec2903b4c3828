/* A quantile regression forest over waits, some of which are not over yet. Integers only. */
#pragma once

#include "base/vec.h"

enum { CL_FEATURES = 24 };

/* The first is the wait so far, which every split considers. */
struct cl_features {
	int64_t at[CL_FEATURES];
};

/* A job that waited at some instant, and for how much longer. */
struct cl_wait_sample {
	struct cl_features features;
	cl_time rest;
	bool censored;  /* it was not seen to start, so rest is only the least that it waits */
	uint32_t block; /* samples of one block are too alike to count as independent */
};

typedef CL_VEC(struct cl_wait_sample) cl_wait_samples;

/* The 10%, 50% and 90% points. */
struct cl_range {
	cl_time earliest, likely, latest;
};

struct cl_forest;

/* There must be a sample. None is kept. */
struct cl_forest *cl_forest_grow(const cl_wait_samples *, uint64_t seed);
/* The further wait, in whole seconds. */
struct cl_range cl_forest_ask(const struct cl_forest *, const struct cl_features *);
void cl_forest_free(struct cl_forest *);

/* Logarithms to base 2, in this many parts. The C library's differ between processors. */
enum { CL_OCTAVE = 256 };

int64_t cl_log2(int64_t positive);
/* The least number with that logarithm or more. */
int64_t cl_exp2(int64_t);
/* Of the wait with ten minutes added, so that seconds do not count. */
int64_t cl_log_wait(cl_time);
