#include "gen/gen.h"

enum { FRACTION_BITS = 32 };

/* ln 2, in units of 2^-32. */
#define LN2 INT64_C(2977044472)

/* The binary logarithm of a positive number, in units of 2^-32, by repeated squaring. */
static int64_t
logarithm(int64_t number)
{
	int whole = 63 - __builtin_clzll((uint64_t)number);
	cl_sum mantissa = ((cl_sum)number << 62) >> whole;
	int64_t result = whole;

	for (int i = 0; i < FRACTION_BITS; i++) {
		mantissa = mantissa * mantissa >> 62;
		int carry = (int)(mantissa >> 63);
		mantissa >>= carry;
		result = 2 * result + carry;
	}
	return result;
}

int64_t
cl_draw_between(struct cl_random *random, int64_t least, int64_t most)
{
	return least + (int64_t)cl_random_below(random, (uint64_t)(most - least) + 1);
}

bool
cl_draw_chance(struct cl_random *random, int64_t per_thousand)
{
	return cl_draw_between(random, 0, 999) < per_thousand;
}

int64_t
cl_draw_exponential(struct cl_random *random, int64_t mean)
{
	int64_t bits = (INT64_C(53) << FRACTION_BITS) -
	               logarithm(cl_draw_between(random, 1, INT64_C(1) << 53));
	cl_sum value = ((cl_sum)bits * LN2 >> FRACTION_BITS) * mean >> FRACTION_BITS;

	return (int64_t)CL_MIN(value, INT64_MAX);
}

/* By rejection: any doubling, any value in it, and then a chance that falls as one over it. */
int64_t
cl_draw_wide(struct cl_random *random, int64_t least, int64_t most)
{
	int doublings = 63 - __builtin_clzll((uint64_t)(most / least));

	for (;;) {
		int64_t low = least << cl_draw_between(random, 0, doublings);
		int64_t value = cl_draw_between(random, low, 2 * low - 1);

		if (value <= most && cl_draw_between(random, 1, value) <= low)
			return value;
	}
}

int64_t
cl_draw_skewed(struct cl_random *random, int64_t count)
{
	return cl_draw_wide(random, 1, count) - 1;
}
