/* Seeded random numbers that are the same on every machine. */
#pragma once

#include "base/base.h"
#include "base/vec.h"

/* Any state is a valid seed. */
struct cl_random {
	uint64_t state;
};

/* SplitMix64. */
static inline uint64_t
cl_random_next(struct cl_random *random)
{
	uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

/* From 0 to bound - 1; bound is at most 2^63. */
static inline uint64_t
cl_random_below(struct cl_random *random, uint64_t bound)
{
	return (uint64_t)((cl_sum)(cl_random_next(random) >> 1) * bound >> 63);
}

static inline void
cl_shuffle_ids(cl_id_vec *ids, struct cl_random *random)
{
	for (size_t left = ids->count; left > 1; left--) {
		cl_id *other = &ids->at[cl_random_below(random, left)], last = ids->at[left - 1];

		ids->at[left - 1] = *other;
		*other = last;
	}
}
