/* Bitsets as plain arrays of words. Bits past the last member are zero. */
#pragma once

#include "base/base.h"

static inline size_t
cl_words(size_t bits)
{
	return (bits + 63) / 64;
}

static inline bool
cl_bit(const uint64_t *set, size_t bit)
{
	return set[bit / 64] >> bit % 64 & 1;
}

static inline void
cl_bit_set(uint64_t *set, size_t bit)
{
	set[bit / 64] |= UINT64_C(1) << bit % 64;
}

static inline void
cl_bit_clear(uint64_t *set, size_t bit)
{
	set[bit / 64] &= ~(UINT64_C(1) << bit % 64);
}

static inline void
cl_bit_put(uint64_t *set, size_t bit, bool value)
{
	set[bit / 64] = (set[bit / 64] & ~(UINT64_C(1) << bit % 64)) | (uint64_t)value << bit % 64;
}

static inline size_t
cl_bit_count(const uint64_t *set, size_t words)
{
	size_t count = 0;

	for (size_t i = 0; i < words; i++)
		count += (size_t)__builtin_popcountll(set[i]);
	return count;
}

/* The first member at or after from, or CL_NONE. */
static inline cl_id
cl_bit_next(const uint64_t *set, size_t words, size_t from)
{
	uint64_t mask = ~UINT64_C(0) << from % 64;

	for (size_t i = from / 64; i < words; i++, mask = ~UINT64_C(0))
		if (set[i] & mask)
			return (cl_id)(64 * i + (size_t)__builtin_ctzll(set[i] & mask));
	return CL_NONE;
}

#define CL_EACH_BIT(bit, set, words)                                                               \
	for (cl_id bit = cl_bit_next(set, words, 0); (bit) != CL_NONE;                             \
	     (bit) = cl_bit_next(set, words, (size_t)(bit) + 1))
