#include "base/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/decimal.h"

static const char prefixes[] = "KMGTPE";

/* A suffix multiplies by ten to the tens and two to the twos. */
struct scale {
	int tens, twos;
};

/* Returns what follows the suffix. Case is free wherever "i" or "B" shows that bytes are meant. */
static const char *
scan_suffix(const char *at, struct scale *scale)
{
	const char *prefix = *at ? strchr(prefixes, toupper((unsigned char)*at)) : NULL;
	int second = *at ? tolower((unsigned char)at[1]) : 0;
	int power = prefix ? (int)(prefix - prefixes) + 1 : 0;

	if (prefix && second == 'i') {
		scale->twos = 10 * power;
		at += 2;
	} else if (prefix && (second == 'b' || *at == *prefix || *at == 'k')) {
		scale->tens = 3 * power;
		at++;
	} else if (*at == 'm' || *at == 'u' || *at == 'n') {
		scale->tens = *at == 'm' ? -3 : *at == 'u' ? -6 : -9;
		return at + 1;
	}
	return at + (*at == 'B' || *at == 'b');
}

static int
refuse_suffix(const char *text, const char *suffix, struct cl_error *err)
{
	if (*suffix == ',' || cl_is_digit(*suffix))
		return cl_error_set(err,
		                    "\"%.60s\" is ambiguous: write a decimal point, and nothing "
		                    "between thousands",
		                    text);
	return cl_error_set(
		err, "unknown suffix \"%.20s\" in \"%.60s\": use m, k, M, G, T, Ki, Mi, Gi or Ti",
		suffix, text);
}

int
cl_quantity_parse(const char *text, unsigned flags, cl_qty *out, struct cl_error *err)
{
	struct cl_decimal number;
	struct scale scale = { 0 };
	const char *suffix = cl_decimal_scan(cl_skip_space(text), &number);

	if (!suffix)
		return cl_error_set(err, "\"%.60s\" is not a quantity, such as 2, 500m or 16Gi",
		                    text);
	if (*suffix) {
		suffix = cl_skip_space(suffix);
		if (*cl_skip_space(scan_suffix(suffix, &scale)))
			return refuse_suffix(text, suffix, err);
	}
	number.exponent += scale.tens + 3;
	int64_t size = cl_decimal_times(number, INT64_C(1) << scale.twos);
	if (number.negative && size && !(flags & CL_SIGNED))
		return cl_error_set(err, "\"%.60s\" is negative", text);
	if (size == CL_UNLIMITED && (number.negative || !(flags & CL_SATURATE)))
		return cl_error_set(err, "\"%.60s\" is too large: the limit is 9.2e15, or 8Pi",
		                    text);
	*out = number.negative ? -size : size;
	return 0;
}

int
cl_quantity_from_real(double value, unsigned flags, cl_qty *out, struct cl_error *err)
{
	char text[32];

	/* Fifteen digits survive a round trip, so no other such spelling has this value. */
	if (value >= 0 && value < 1e12) {
		int64_t thousandths = llround(value * 1000);

		if ((double)thousandths / 1000 == value) {
			*out = thousandths;
			return 0;
		}
	}
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	return cl_quantity_parse(text, flags, out, err);
}

void
cl_text_decimal(struct cl_text *text, cl_sum value, int places)
{
	__extension__ unsigned __int128 wide = (unsigned __int128)value;
	char digits[40], *end = digits + sizeof(digits), *first = end, *point = end - places, *out;
	uint64_t rest;

	if (value < 0)
		wide = -wide;
	for (; wide > UINT64_MAX; wide /= 10)
		*--first = (char)('0' + (int)(wide % 10));
	for (rest = (uint64_t)wide; rest || first >= point; rest /= 10)
		*--first = (char)('0' + rest % 10);
	while (end > point && end[-1] == '0')
		end--;
	out = cl_text_reserve(text, sizeof(digits) + 2);
	if (value < 0)
		*out++ = '-';
	for (; first < end; first++) {
		if (first == point)
			*out++ = '.';
		*out++ = *first;
	}
	cl_text_end_at(text, out);
}

void
cl_text_thousandths(struct cl_text *text, cl_sum value)
{
	cl_text_decimal(text, value, 3);
}

void
cl_text_bytes(struct cl_text *text, cl_sum value)
{
	cl_sum size = value < 0 ? -value : value, unit = CL_UNIT;
	size_t power = 0;

	for (; prefixes[power] && size >= 1024 * unit; power++)
		unit *= 1024;
	if (!power) {
		cl_text_thousandths(text, value);
		return;
	}
	size = (size + unit / 200) / (unit / 100);
	cl_text_decimal(text, value < 0 ? -size : size, 2);
	cl_text_add(text, (char[]){ prefixes[power - 1], 'i' }, 2);
}

int
cl_ratio_compare(cl_sum a, cl_sum b, cl_sum c, cl_sum d)
{
	if (b == 0 || d == 0)
		return (b == 0) - (d == 0);
	if ((a | b | c | d) <= INT64_MAX)
		return CL_COMPARE(a * d, c * b);
	/* The products would overflow, so compare continued fractions. */
	if (a / b != c / d)
		return CL_COMPARE(a / b, c / d);
	return cl_ratio_compare(d, c % d, b, a % b);
}
