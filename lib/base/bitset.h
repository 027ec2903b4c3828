/* Operations on whole bitsets of nodes, which the searches spend much of their time in. */
#pragma once

#include "base/bits.h"

/*
 * Compiles a function for AVX2 and AVX-512 as well, and picks one at the start. The sanitizers'
 * start-up cannot run that choice, and CL_PORTABLE builds the portable one alone, for tests.
 */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(CL_PORTABLE) &&   \
	!defined(__SANITIZE_ADDRESS__)
#define CL_VECTORISED                                                                              \
	__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"),               \
	               optimize("O3", "no-trapping-math", "finite-math-only", "no-signed-zeros",   \
	                        "fp-contract=off")))
#else
#define CL_VECTORISED
#endif

/* For what a vectorised function calls, which the compiler would otherwise keep apart. */
#define CL_INLINE inline __attribute__((always_inline))

void cl_bits_and(uint64_t *set, const uint64_t *other, size_t words);
void cl_bits_or(uint64_t *set, const uint64_t *other, size_t words);
void cl_bits_remove(uint64_t *set, const uint64_t *other, size_t words);
bool cl_bits_meet(const uint64_t *, const uint64_t *, size_t words);
/* How many members both have. */
size_t cl_bits_common(const uint64_t *, const uint64_t *, size_t words);
/* Keeps the members whose values are at least this. There is a value for each bit of each word. */
void cl_bits_at_least(uint64_t *set, const int64_t *values, int64_t least, size_t words);
