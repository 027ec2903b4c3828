/* The times that sbatch takes for --begin and --deadline. */
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "import/slurm/values.h"

#define DAY (24 * CL_HOUR)

static bool
take_word(const char **text, const char *word)
{
	if (strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

/* Moves past one or two digits. -1 if there are none. */
static int
take_digits(const char **text)
{
	int value = -1;

	for (int i = 0; i < 2 && cl_is_digit(**text); i++)
		value = CL_MAX(value, 0) * 10 + *(*text)++ - '0';
	return value;
}

/* What follows "now", such as "+90minutes". */
static bool
add_offset(const char *text, cl_time *instant)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = { { "seconds", 1 },
		      { "minutes", 60 },
		      { "hours", 3600 },
		      { "days", 86400 },
		      { "weeks", 604800 } };

	if (*text != '+' && *text != '-')
		return *text == '\0';

	size_t digits = strspn(text + 1, "0123456789");
	const char *unit = text + 1 + digits;

	for (size_t i = 0; i < CL_COUNT(units) && digits > 0 && digits < 9; i++)
		if (strncasecmp(unit, units[i].name, strlen(unit)) == 0) {
			*instant += strtoll(text, NULL, 10) * units[i].seconds * CL_SECOND;
			return true;
		}
	return false;
}

/* A named hour, or HH:MM[:SS] with AM or PM or neither. Returns the time of day, or CL_UNSET. */
static cl_time
read_clock(const char *text)
{
	static const struct {
		const char *name;
		int hour;
	} named[] = { { "midnight", 0 },
		      { "elevenses", 11 },
		      { "noon", 12 },
		      { "fika", 15 },
		      { "teatime", 16 } };

	for (size_t i = 0; i < CL_COUNT(named); i++)
		if (strcasecmp(text, named[i].name) == 0)
			return named[i].hour * CL_HOUR;

	int hour = take_digits(&text), minute = take_word(&text, ":") ? take_digits(&text) : -1;
	int second = take_word(&text, ":") ? take_digits(&text) : 0;

	text += strspn(text, " ");
	if (hour >= 0 && hour <= 12 && take_word(&text, "pm"))
		hour = hour % 12 + 12;
	else if (hour <= 12 && take_word(&text, "am"))
		hour %= 12;
	if (*text || hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 ||
	    second > 59)
		return CL_UNSET;
	return hour * CL_HOUR + (cl_time)(minute * 60 + second) * CL_SECOND;
}

/* The time of day after a date, which may be left out. */
static cl_time
read_clock_after(const char *text)
{
	return *text ? read_clock(text + strspn(text, " -T")) : 0;
}

/* MMDD[YY], MM/DD[/YY] or MM.DD[.YY], and a time of day. With no year, it is the next such. */
static bool
read_date(const char *text, cl_time now, cl_time *instant)
{
	int parts[3];

	for (size_t i = 0; i < CL_COUNT(parts); i++) {
		text += i > 0 && (*text == '/' || *text == '.');
		parts[i] = take_digits(&text);
	}
	cl_time clock = read_clock_after(text);
	bool has_year = parts[2] >= 0;
	int64_t first = has_year ? 2000 + parts[2] : 1970 + now / (366 * DAY);

	for (int64_t year = first; clock != CL_UNSET && year <= first + (has_year ? 0 : 9);
	     year++) {
		struct cl_error unused;
		char date[64];

		snprintf(date, sizeof(date), "%lld-%02d-%02dT00:00:00", (long long)year, parts[0],
		         parts[1]);
		if (cl_time_parse(date, NULL, instant, &unused) < 0)
			continue;
		*instant += clock;
		if (has_year || *instant > now)
			return true;
	}
	return false;
}

/* The forms that depend on the day. Both times are readings of the same clock. */
static bool
read_local(const char *text, cl_time now, cl_time *reading)
{
	cl_time today = now - now % DAY, clock = read_clock(text);

	if (clock != CL_UNSET) {
		*reading = today + clock + (today + clock > now ? 0 : DAY);
		return true;
	}
	bool is_tomorrow = take_word(&text, "tomorrow");

	if (is_tomorrow || take_word(&text, "today")) {
		if ((clock = read_clock_after(text)) != CL_UNSET)
			*reading = today + clock + (is_tomorrow ? DAY : 0);
		return clock != CL_UNSET;
	}
	return strspn(text, "0123456789") <= 6 && read_date(text, now, reading);
}

static cl_time
offset_at(const struct cl_zone *zone, cl_time reading)
{
	return cl_zone_offset(zone, reading / CL_SECOND) * CL_SECOND;
}

bool
slurm_instant(const char *text, cl_time now, const struct cl_zone *zone, cl_time *instant)
{
	struct cl_error unused;

	*instant = now;
	if (take_word(&text, "now"))
		return add_offset(text, instant);
	if (!read_local(text, now + offset_at(zone, now + offset_at(zone, now)), instant))
		return cl_time_parse(text, zone, instant, &unused) == 0;
	*instant -= offset_at(zone, *instant);
	return true;
}
