/* Durations as Go, Slurm, Python, ISO 8601 and people write them. */
#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/quantity.h"

#define MINUTE (60 * CL_SECOND)
#define DAY (24 * CL_HOUR)

static const char malformed[] = "is not a duration, such as 90, 1h30m or 1-12:00:00";

static const struct unit {
	const char *words[4]; /* all but the first may take a plural "s" */
	cl_time length;
} units[] = {
	{ { "s", "sec", "second" }, CL_SECOND },
	{ { "m", "min", "minute" }, MINUTE },
	{ { "h", "hr", "hour" }, CL_HOUR },
	{ { "d", "day" }, DAY },
	{ { "w", "week" }, 7 * DAY },
	{ { "ms", "msec", "millisecond" }, 1 },
};

/* 0 if the word is no unit. */
static cl_time
unit_length(const char *at, size_t size)
{
	for (size_t i = 0; i < CL_COUNT(units); i++) {
		for (size_t j = 0; units[i].words[j]; j++) {
			size_t stem = strlen(units[i].words[j]);

			if (strncasecmp(units[i].words[j], at, stem) == 0 &&
			    (size == stem || (j > 0 && size == stem + 1 &&
			                      tolower((unsigned char)at[stem]) == 's')))
				return units[i].length;
		}
	}
	return 0;
}

static const char *
scan_unsigned(const char *at, struct cl_decimal *number)
{
	return *at == '-' || *at == '+' ? NULL : cl_decimal_scan(at, number);
}

/*
 * The parsers below add to *total, and return NULL or what is wrong.
 * This one reads "H:MM:SS", or after a number of days also "H:MM" and "H".
 */
static const char *
parse_colons(const char *at, bool after_days, cl_sum *total)
{
	cl_time unit = CL_HOUR;

	for (;; unit /= 60, at++) {
		struct cl_decimal number;

		at = scan_unsigned(at, &number);
		if (!at)
			return malformed;
		cl_time part = cl_decimal_times(number, unit);
		if (*at != ':' && unit == MINUTE && !after_days)
			return "is ambiguous: it may be hours or minutes; write H:MM:SS, or units "
			       "as in 30m";
		if (unit < CL_HOUR && part >= 60 * unit)
			return malformed;
		*total += part;
		if (*at != ':' || unit == CL_SECOND)
			return *cl_skip_space(at) ? malformed : NULL;
	}
}

/* "1h30m", "2 days, 1:00:00", or with iso set what follows the "P" of "P1DT2H". */
static const char *
parse_units(const char *at, bool iso, cl_sum *total)
{
	bool before_t = iso;

	do {
		struct cl_decimal number;

		if (before_t && *at == 'T') {
			before_t = false;
			at++;
		}
		const char *word = scan_unsigned(at, &number);
		if (!word)
			return malformed;
		if (*word == ':')
			return parse_colons(at, false, total);
		at = word = cl_skip_space(word);
		while (isalpha((unsigned char)*at) && !(iso && at > word))
			at++;
		cl_time unit = unit_length(word, (size_t)(at - word));
		if (!unit || (before_t && unit < DAY)) /* "P1M" is a month */
			return malformed;
		*total += cl_decimal_times(number, unit);
		at = cl_skip_space(at + (*at == ','));
	} while (*at);
	return NULL;
}

static const char *
parse_any(const char *at, cl_sum *total)
{
	struct cl_decimal number;
	const char *end = cl_decimal_scan(at, &number);

	if (!end)
		return *at == 'P' ? parse_units(at + 1, true, total) : malformed;
	if (number.negative && number.digits)
		return "is negative";
	if (*end == '-') {
		*total = cl_decimal_times(number, DAY);
		return parse_colons(end + 1, true, total);
	}
	if (*cl_skip_space(end))
		return parse_units(at + (*at == '+'), false, total);
	*total = cl_decimal_times(number, CL_SECOND);
	return NULL;
}

int
cl_duration_parse(const char *text, cl_time *out, struct cl_error *err)
{
	cl_sum total = 0;
	const char *fault = parse_any(cl_skip_space(text), &total);

	if (!fault && total > CL_LONGEST)
		fault = "is too long for a duration";
	if (fault)
		return cl_error_set(err, "\"%.60s\" %s", text, fault);
	*out = (cl_time)total;
	return 0;
}

void
cl_text_duration(struct cl_text *text, cl_time length)
{
	static const cl_time sizes[] = { DAY, CL_HOUR, MINUTE };

	if (length == CL_FOREVER || length == CL_UNSET) {
		cl_text_puts(text, length == CL_UNSET ? "unknown" : "forever");
		return;
	}
	cl_time rest = length < 0 ? -length : length;
	if (length < 0)
		cl_text_putc(text, '-');
	for (size_t i = 0; i < CL_COUNT(sizes); rest %= sizes[i++]) {
		if (rest >= sizes[i]) {
			cl_text_integer(text, rest / sizes[i]);
			cl_text_putc(text, "dhm"[i]);
		}
	}
	if (rest || !length) {
		cl_text_thousandths(text, rest);
		cl_text_putc(text, 's');
	}
}

cl_time
cl_rough_unit(cl_time length)
{
	return length >= DAY              ? CL_HOUR
	       : length >= CL_HOUR        ? MINUTE
	       : length >= 10 * CL_SECOND ? CL_SECOND
	                                  : 1;
}

void
cl_text_rough_duration(struct cl_text *text, cl_time length)
{
	if (length != CL_FOREVER && length != CL_UNSET) {
		cl_time size = length < 0 ? -length : length, unit = cl_rough_unit(size);

		size = cl_after(size, unit / 2) / unit * unit;
		length = length < 0 ? -size : size;
	}
	cl_text_duration(text, length);
}
