#include "base/bitset.h"

CL_VECTORISED void
cl_bits_and(uint64_t *set, const uint64_t *other, size_t words)
{
	for (size_t i = 0; i < words; i++)
		set[i] &= other[i];
}

CL_VECTORISED void
cl_bits_or(uint64_t *set, const uint64_t *other, size_t words)
{
	for (size_t i = 0; i < words; i++)
		set[i] |= other[i];
}

CL_VECTORISED void
cl_bits_remove(uint64_t *set, const uint64_t *other, size_t words)
{
	for (size_t i = 0; i < words; i++)
		set[i] &= ~other[i];
}

bool
cl_bits_meet(const uint64_t *a, const uint64_t *b, size_t words)
{
	for (size_t i = 0; i < words; i++)
		if (a[i] & b[i])
			return true;
	return false;
}

CL_VECTORISED size_t
cl_bits_common(const uint64_t *a, const uint64_t *b, size_t words)
{
	size_t count = 0;

	for (size_t i = 0; i < words; i++)
		count += (size_t)__builtin_popcountll(a[i] & b[i]);
	return count;
}

CL_VECTORISED void
cl_bits_at_least(uint64_t *set, const int64_t *values, int64_t least, size_t words)
{
	for (size_t word = 0; word < words; word++, values += 64) {
		uint64_t below = 0;

		if (!set[word])
			continue;
		for (uint64_t i = 0; i < 64; i++)
			below |= (uint64_t)(values[i] < least) << i;
		set[word] &= ~below;
	}
}
