/* Instants. A date is read as loose parts in any order, which are then made to agree. */
#include "base/clock.h"

#include <ctype.h>
#include <strings.h>

#include "base/decimal.h"
#include "base/quantity.h"

/* Numbers below this are a clock that started at 0, not dates before 1985. */
#define FIRST_DATE (500000000 * CL_SECOND)
#define YEAR_10000 (INT64_C(253402300800) * CL_SECOND)

struct numeral {
	int64_t value;
	int digits;
	char next; /* the byte after it */
};

struct date {
	int64_t year, month, day; /* months and days count from 1 */
};

struct parts {
	struct numeral date[3];
	size_t count;
	int64_t month; /* from its name, else 0 */
	int64_t hour, minute, second, millisecond, offset;
	bool timed, zoned, numeric_zone;
	bool date_follows; /* part of the date came after the time */
	char half;         /* 'a', 'p' or 0 */
};

static const char *
scan_numeral(const char *at, struct numeral *numeral)
{
	*numeral = (struct numeral){ 0 };
	for (; cl_is_digit(*at) && numeral->digits < 18; at++, numeral->digits++)
		numeral->value = 10 * numeral->value + (*at - '0');
	numeral->next = *at;
	return at;
}

static const char *
scan_fraction(const char *at, struct parts *parts)
{
	if ((*at != '.' && *at != ',') || !cl_is_digit(at[1]))
		return at;
	for (int64_t place = 100; cl_is_digit(*++at); place /= 10)
		parts->millisecond += place * (*at - '0');
	return at;
}

/* "10:00" or "10:00:00.5", after the hour. */
static const char *
scan_time_of_day(const char *at, struct parts *parts)
{
	struct numeral minute, second;

	at = scan_numeral(at + 1, &minute);
	parts->minute = minute.value;
	if (minute.digits != 2 || *at != ':')
		return minute.digits == 2 ? at : NULL;
	at = scan_numeral(at + 1, &second);
	parts->second = second.value;
	return second.digits == 2 ? scan_fraction(at, parts) : NULL;
}

static const char *
scan_number(const char *at, struct parts *parts)
{
	bool dated = parts->count + (parts->month != 0) >= 3;
	struct numeral numeral;

	at = scan_numeral(at, &numeral);
	if (!parts->timed && numeral.digits <= 2 && *at == ':') {
		parts->timed = true;
		parts->hour = numeral.value;
		return scan_time_of_day(at, parts);
	}
	if (!parts->timed && dated && numeral.digits == 6) {
		parts->timed = true;
		parts->hour = numeral.value / 10000;
		parts->minute = numeral.value / 100 % 100;
		parts->second = numeral.value % 100;
		return scan_fraction(at, parts);
	}
	if (dated)
		return NULL;
	if (parts->count == 0 && numeral.digits == 8) {
		parts->date[parts->count++] = (struct numeral){ numeral.value / 10000, 4, 0 };
		parts->date[parts->count++] = (struct numeral){ numeral.value / 100 % 100, 2, 0 };
		numeral = (struct numeral){ numeral.value % 100, 2, 0 };
	}
	parts->date[parts->count++] = numeral;
	parts->date_follows = parts->timed;
	return at;
}

/* From 1, the word in the list that the text is, or begins with at least three letters. */
static int64_t
find_word(const char *const *words, const char *at, size_t size)
{
	for (int64_t i = 0; words[i]; i++)
		if (strncasecmp(words[i], at, size) == 0 && (size >= 3 || !words[i][size]))
			return i + 1;
	return 0;
}

/* Only abbreviations with one meaning: CST, IST and BST each have several. */
static bool
take_zone_word(const char *at, size_t size, struct parts *parts)
{
	static const char *const names[] = { "z",   "utc",  "gmt", "cet", "cest",
		                             "eet", "eest", "jst", "est", "edt",
		                             "mst", "mdt",  "pst", "pdt", NULL };
	static const int64_t hours[] = { 0, 0, 0, 1, 2, 2, 3, 9, -5, -4, -7, -6, -8, -7 };
	int64_t found = find_word(names, at, size);

	if (parts->numeric_zone) /* Go writes both: "+0100 CET" */
		return true;
	if (!found || parts->zoned)
		return false;
	parts->zoned = true;
	parts->offset = 3600 * hours[found - 1];
	return true;
}

static bool
take_word(const char *at, size_t size, struct parts *parts)
{
	static const char *const months[] = { "january",   "february", "march",    "april",
		                              "may",       "june",     "july",     "august",
		                              "september", "october",  "november", "december",
		                              NULL };
	static const char *const halves[] = { "am", "pm", NULL };
	static const char *const filler[] = { "t",        "at",        "of",       "st",
		                              "nd",       "rd",        "th",       "monday",
		                              "tuesday",  "wednesday", "thursday", "friday",
		                              "saturday", "sunday",    NULL };

	if (find_word(filler, at, size))
		return true;
	if (size >= 3 && !parts->month && (parts->month = find_word(months, at, size)))
		return true;
	if (size == 2 && parts->timed && !parts->half && find_word(halves, at, size)) {
		parts->half = (char)tolower((unsigned char)*at);
		return true;
	}
	return take_zone_word(at, size, parts);
}

/* A minus joins the parts of a date, except straight after the time. */
static bool
starts_offset(const char *at, const struct parts *parts)
{
	if (parts->numeric_zone || parts->offset)
		return false;
	return *at == '+' || (*at == '-' && parts->timed && !parts->date_follows);
}

/* Returns NULL, or where the text stops being a date. */
static const char *
scan_parts(const char *at, struct parts *parts)
{
	while (*(at = cl_skip_space(at))) {
		const char *next = at + 1;

		if (cl_is_digit(*at)) {
			next = scan_number(at, parts);
		} else if (isalpha((unsigned char)*at)) {
			while (isalpha((unsigned char)*next))
				next++;
			if (!take_word(at, (size_t)(next - at), parts))
				return at;
		} else if (starts_offset(at, parts)) {
			next = cl_offset_scan(at, &parts->offset);
			parts->zoned = parts->numeric_zone = true;
		} else if (!strchr("-/.,:_", *at)) {
			return at;
		}
		if (!next)
			return at;
		at = next;
	}
	return NULL;
}

/* Returns NULL, or what is wrong. Dots mean that the day comes first, wherever they are used. */
static const char *
order_date(const struct parts *parts, struct date *date)
{
	const struct numeral *first = &parts->date[0], *second = &parts->date[1];
	const struct numeral *last = &parts->date[parts->month ? 1 : 2];

	if (parts->count + (parts->month != 0) != 3)
		return "is not a time: use seconds, or a date such as 2025-03-03T10:00:00Z";
	if (first->digits == 4)
		*date = (struct date){ first->value, parts->month ? parts->month : second->value,
			               last->value };
	else if (last->digits != 4)
		return "is ambiguous: write the year with four digits";
	else if (parts->month)
		*date = (struct date){ last->value, parts->month, first->value };
	else if (second->value > 12)
		*date = (struct date){ last->value, first->value, second->value };
	else if (first->value > 12 || first->value == second->value || first->next == '.')
		*date = (struct date){ last->value, second->value, first->value };
	else
		return "is ambiguous: the day or the month may come first; write YYYY-MM-DD";
	return NULL;
}

/* In seconds from 1970. False if the calendar has no such day. */
static bool
find_midnight(struct date date, int64_t *seconds)
{
	struct tm day = { .tm_year = (int)date.year - 1900,
		          .tm_mon = (int)CL_MIN(date.month, 99) - 1,
		          .tm_mday = (int)CL_MIN(date.day, 99) };

	*seconds = cl_utc_seconds(&day);
	return date.year > 0 && day.tm_mon + 1 == date.month && day.tm_mday == date.day;
}

/* Seconds into the day, or -1. A leap second and 24:00:00 run into what follows them. */
static int64_t
time_of_day(const struct parts *parts)
{
	int64_t hour = parts->half ? parts->hour % 12 + (parts->half == 'p' ? 12 : 0) : parts->hour;
	int64_t seconds = 3600 * hour + 60 * parts->minute + parts->second;

	if ((parts->half && parts->hour > 12) || parts->minute > 59 || parts->second > 60)
		return -1;
	return seconds <= CL_DAY_SECONDS ? seconds : -1;
}

static int
parse_date(const char *text, const struct cl_zone *zone, cl_time *out, struct cl_error *err)
{
	struct parts parts = { 0 };
	const char *stop = scan_parts(text, &parts), *fault;
	struct date date;
	int64_t local = 0;

	if (stop && parts.timed && isalpha((unsigned char)*stop))
		return cl_error_set(err,
		                    "\"%.60s\" has an unknown or ambiguous zone: write an offset "
		                    "such as +02:00",
		                    text);
	if (stop)
		parts.count = 0;
	fault = order_date(&parts, &date);
	if (!fault && !find_midnight(date, &local))
		fault = "is not a date in the calendar";
	if (!fault && time_of_day(&parts) < 0)
		fault = "is not a time of day";
	if (fault)
		return cl_error_set(err, "\"%.60s\" %s", text, fault);
	local += time_of_day(&parts);
	*out = (local - (parts.zoned ? parts.offset : cl_zone_offset(zone, local))) * CL_SECOND +
	       parts.millisecond;
	return 0;
}

int
cl_time_parse(const char *text, const struct cl_zone *zone, cl_time *out, struct cl_error *err)
{
	struct cl_decimal number;
	const char *end = cl_decimal_scan(cl_skip_space(text), &number);

	if (!end || *cl_skip_space(end))
		return parse_date(text, zone, out, err);
	cl_time size = cl_decimal_times(number, CL_SECOND);
	if (size > CL_LONGEST)
		return cl_error_set(err, "\"%.60s\" is too large for a time in seconds", text);
	*out = number.negative ? -size : size;
	return 0;
}

void
cl_text_time(struct cl_text *text, cl_time time)
{
	char date[32];

	if (time == CL_FOREVER || time == CL_UNSET) {
		cl_text_puts(text, time == CL_UNSET ? "unknown" : "never");
		return;
	}
	if (time < FIRST_DATE || time >= YEAR_10000) {
		cl_text_thousandths(text, time);
		return;
	}
	struct tm utc = cl_utc_date(time / CL_SECOND);

	cl_text_add(text, date, strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", &utc));
	if (time % CL_SECOND)
		cl_text_printf(text, ".%03d", (int)(time % CL_SECOND));
	cl_text_putc(text, 'Z');
}
