/* Decimal numerals, read exactly. Quantities, times and durations share this. */
#pragma once

#include "base/base.h"

/* digits times ten to the exponent, and a little more if inexact. */
struct cl_decimal {
	cl_sum digits;
	int64_t exponent;
	bool negative, inexact;
};

/* Reads "-1.5e3" or the like, and returns what follows it; NULL if there is no number. */
const char *cl_decimal_scan(const char *text, struct cl_decimal *);
/* Its magnitude times factor (at most 2^60), rounded up; INT64_MAX if it is that or more. */
int64_t cl_decimal_times(struct cl_decimal, int64_t factor);

static inline bool
cl_is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/* Past ASCII white space and the no-break spaces that spreadsheets write. */
const char *cl_skip_space(const char *text);
