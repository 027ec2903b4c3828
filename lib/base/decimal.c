#include "base/decimal.h"

/* Twenty digits hold any 64-bit result, and times 2^60 they still fit in 127 bits. */
#define FULL ((cl_sum)UINT64_C(10000000000000000000))

enum { LARGEST_EXPONENT = 1000000000 };

const char *
cl_skip_space(const char *text)
{
	for (;;) {
		if (*text == ' ' || (*text >= '\t' && *text <= '\r'))
			text++;
		else if (text[0] == '\xc2' && text[1] == '\xa0')
			text += 2;
		else if (text[0] == '\xe2' && text[1] == '\x80' && text[2] == '\xaf')
			text += 3;
		else
			return text;
	}
}

static const char *
scan_digits(const char *at, struct cl_decimal *number, bool fraction)
{
	for (; cl_is_digit(*at); at++) {
		if (number->digits < FULL) {
			number->digits = 10 * number->digits + (*at - '0');
			number->exponent -= fraction;
		} else {
			number->inexact |= *at != '0';
			number->exponent += !fraction;
		}
	}
	return at;
}

/* An "E" with no digit after it is a suffix, and is left. */
static const char *
scan_exponent(const char *letter, struct cl_decimal *number)
{
	const char *at = letter + 1 + (letter[1] == '+' || letter[1] == '-');
	int64_t exponent = 0;

	if (!cl_is_digit(*at))
		return letter;
	for (; cl_is_digit(*at); at++)
		exponent = CL_MIN(10 * exponent + (*at - '0'), LARGEST_EXPONENT);
	number->exponent += letter[1] == '-' ? -exponent : exponent;
	return at;
}

const char *
cl_decimal_scan(const char *at, struct cl_decimal *number)
{
	*number = (struct cl_decimal){ .negative = *at == '-' };
	at += *at == '-' || *at == '+';
	if (!cl_is_digit(at[*at == '.']))
		return NULL;
	at = scan_digits(at, number, false);
	if (*at == '.')
		at = scan_digits(at + 1, number, true);
	return *at == 'e' || *at == 'E' ? scan_exponent(at, number) : at;
}

int64_t
cl_decimal_times(struct cl_decimal number, int64_t factor)
{
	cl_sum value = number.digits * factor;

	for (; number.exponent > 0 && value > 0 && value < INT64_MAX; number.exponent--)
		value *= 10;
	for (; number.exponent < 0 && value > 0; number.exponent++) {
		cl_sum tenth = value <= INT64_MAX ? (int64_t)value / 10 : value / 10;

		number.inexact |= tenth * 10 != value;
		value = tenth;
	}
	value += number.inexact;
	return (int64_t)CL_MIN(value, INT64_MAX);
}
