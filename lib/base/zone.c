/* Time zones, from TZif files (RFC 8536), so that neither TZ nor the C library's state matters. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/decimal.h"
#include "base/file.h"
#include "base/intern.h"

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, LARGEST_FILE = 1 << 20, HOUR = 3600 };

struct transition {
	int64_t time, offset; /* the offset holds from this UTC second on */
};

/* A yearly change of clocks, as a POSIX TZ string gives it. */
struct yearly {
	int64_t month, week,
		day;  /* month 0: day of the year from 0; month -1: from 1, with no leap day */
	int64_t time; /* local seconds into that day */
};

struct cl_zone {
	CL_LIST(struct transition) transitions;
	int64_t first;            /* the offset before any transition */
	int64_t standard, summer; /* after the last one; equal if the clocks no longer change */
	struct yearly start, end;
};

static const char *
scan_count(const char *at, int most_digits, int64_t *count)
{
	if (!cl_is_digit(*at))
		return NULL;
	for (*count = 0; most_digits > 0 && cl_is_digit(*at); most_digits--)
		*count = 10 * *count + (*at++ - '0');
	return at;
}

const char *
cl_offset_scan(const char *text, int64_t *seconds)
{
	int64_t hours = 0, minutes = 0;
	const char *at = *text == '+' || *text == '-' ? scan_count(text + 1, 2, &hours) : NULL;

	if (at && (*at == ':' || cl_is_digit(*at))) {
		const char *digits = at + (*at == ':');

		at = scan_count(digits, 2, &minutes);
		if (at != digits + 2)
			return NULL;
	}
	if (!at || cl_is_digit(*at) || hours > 23 || minutes > 59)
		return NULL;
	*seconds = (*text == '-' ? -1 : 1) * (hours * HOUR + minutes * 60);
	return at;
}

/* The footer's parts. Each returns what follows, or NULL, and passes NULL on. */

static const char *
skip_abbreviation(const char *at)
{
	const char *end;

	if (!at)
		return NULL;
	if (*at != '<')
		return at + strcspn(at, "+-,0123456789\n");
	end = strchr(at, '>');
	return end ? end + 1 : NULL;
}

static const char *
scan_hours(const char *at, int64_t *seconds)
{
	int64_t sign = at && *at == '-' ? -1 : 1, part;

	*seconds = 0;
	if (!at)
		return NULL;
	at += *at == '-' || *at == '+';
	for (int64_t unit = HOUR; (at = scan_count(at, 3, &part)); unit /= 60, at++) {
		*seconds += sign * part * unit;
		if (*at != ':' || unit == 1)
			break;
	}
	return at;
}

static const char *
scan_yearly(const char *at, struct yearly *rule)
{
	if (!at || *at++ != ',')
		return NULL;
	if (*at == 'M') {
		at = scan_count(at + 1, 2, &rule->month);
		at = at && *at == '.' ? scan_count(at + 1, 1, &rule->week) : NULL;
		at = at && *at == '.' ? scan_count(at + 1, 1, &rule->day) : NULL;
		if (rule->month < 1 || rule->month > 12)
			return NULL;
	} else {
		rule->month = *at == 'J' ? -1 : 0;
		at = scan_count(at + (*at == 'J'), 3, &rule->day);
	}
	rule->time = INT64_C(2) * HOUR;
	return at && *at == '/' ? scan_hours(at + 1, &rule->time) : at;
}

/* Such as "CET-1CEST,M3.5.0,M10.5.0/3\n", whose offsets count westward. */
static bool
parse_footer(const char *at, struct cl_zone *zone)
{
	int64_t west;

	if (*at == '\n')
		return true;
	at = scan_hours(skip_abbreviation(at), &west);
	zone->standard = zone->summer = -west;
	if (at && *at == '\n')
		return true;
	at = skip_abbreviation(at);
	zone->summer += HOUR;
	if (at && *at != ',') {
		at = scan_hours(at, &west);
		zone->summer = -west;
	}
	at = scan_yearly(scan_yearly(at, &zone->start), &zone->end);
	return at && *at == '\n';
}

/* A header and the table that follows it. */
struct block {
	const unsigned char *times, *indexes, *types, *end;
	size_t count, type_count;
};

static uint64_t
big_endian(const unsigned char *at, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | *at++;
	return value;
}

/* Tables that count leap seconds are refused: no scheduler's clock does. */
static bool
find_block(const unsigned char *at, const unsigned char *end, size_t time_size, struct block *block)
{
	enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, LETTERS, COUNTS };
	uint64_t counts[COUNTS], size;

	if (end - at < HEADER_SIZE || memcmp(at, "TZif", 4) != 0)
		return false;
	for (size_t i = 0; i < COUNTS; i++)
		counts[i] = big_endian(at + 20 + 4 * i, 4);
	size = HEADER_SIZE + counts[TIMES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE +
	       counts[LETTERS] + counts[STANDARD_FLAGS] + counts[UT_FLAGS];
	if (counts[LEAPS] || !counts[TYPES] || size > (uint64_t)(end - at))
		return false;
	block->count = counts[TIMES];
	block->type_count = counts[TYPES];
	block->times = at + HEADER_SIZE;
	block->indexes = block->times + block->count * time_size;
	block->types = block->indexes + block->count;
	block->end = at + size;
	return true;
}

static int64_t
type_offset(const struct block *block, size_t type)
{
	return (int32_t)big_endian(block->types + type * TYPE_SIZE, 4);
}

/* The table of 32-bit times is skipped: every file since 2005 has the 64-bit one after it. */
static bool
parse_file(const struct cl_text *file, struct cl_zone *zone)
{
	const unsigned char *start = (const unsigned char *)file->at, *end = start + file->count;
	CL_VEC(struct transition) transitions = { 0 };
	struct block block;

	if (!find_block(start, end, 4, &block) || !find_block(block.end, end, 8, &block))
		return false;
	for (size_t i = 0; i < block.count; i++)
		if (block.indexes[i] >= block.type_count)
			return false;
	zone->first = zone->standard = type_offset(&block, 0);
	for (size_t i = 0; i < block.count; i++) {
		zone->standard = type_offset(&block, block.indexes[i]);
		CL_PUSH(transitions,
		        (struct transition){ (int64_t)big_endian(block.times + 8 * i, 8),
		                             zone->standard });
	}
	zone->summer = zone->standard;
	zone->transitions.at = cl_share(transitions.at, block.count * sizeof(*transitions.at));
	zone->transitions.count = block.count;
	CL_VEC_FREE(transitions);
	return *block.end == '\n' && parse_footer((const char *)block.end + 1, zone);
}

/* Returns 0 or an errno value. */
static int
read_zone_file(const char *name, struct cl_text *file)
{
	const char *folder = getenv("TZDIR");
	struct cl_text path = { 0 };
	int failure;

	if (*name == '/' || strstr(name, ".."))
		return ENOENT;
	cl_text_printf(&path, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo", name);
	failure = cl_file_read(path.at, LARGEST_FILE, file);
	cl_text_free(&path);
	return failure;
}

static bool
parse_fixed(const char *name, int64_t *offset)
{
	bool named = strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0;
	const char *end;

	if ((named && !name[3]) || strcasecmp(name, "Z") == 0)
		return true;
	end = cl_offset_scan(named ? name + 3 : name, offset);
	return end && !*end;
}

int
cl_zone_find(const char *name, const struct cl_zone **out, struct cl_error *err)
{
	struct cl_zone zone = { 0 };
	struct cl_text file = { 0 };
	int failure;
	bool sound;

	if (parse_fixed(name, &zone.first)) {
		zone.standard = zone.summer = zone.first;
		*out = zone.first ? cl_share(&zone, sizeof(zone)) : NULL;
		return 0;
	}
	failure = read_zone_file(name, &file);
	sound = !failure && parse_file(&file, &zone);
	cl_text_free(&file);
	if (failure == ENOENT || failure == EISDIR || failure == ENOTDIR)
		return cl_error_set(err,
		                    "unknown time zone \"%.60s\": use UTC, an offset such as "
		                    "+02:00, or a name such as Europe/Berlin",
		                    name);
	if (!sound)
		return cl_error_set(err, "time zone \"%.60s\": %s", name,
		                    failure ? strerror(failure)
		                            : "its file is damaged or counts leap seconds");
	*out = cl_share(&zone, sizeof(zone));
	return 0;
}

/* The local second at which the rule fires in that year. */
static int64_t
yearly_time(const struct yearly *rule, int64_t year)
{
	enum { THURSDAY = 4, MARCH_FIRST = 60 };
	int64_t day = cl_date_days((struct cl_date){ year, CL_MAX(rule->month, 1), 1 });

	if (rule->month > 0) {
		int64_t into = ((rule->day - day - THURSDAY) % 7 + 7) % 7 + 7 * (rule->week - 1);

		day += into < cl_month_length(year, rule->month) ? into : into - 7;
	} else if (rule->month < 0) {
		day += rule->day - 1 + (rule->day >= MARCH_FIRST && cl_month_length(year, 2) == 29);
	} else {
		day += rule->day;
	}
	return day * CL_DAY_SECONDS + rule->time;
}

static int64_t
yearly_offset(const struct cl_zone *zone, int64_t time)
{
	int64_t year = cl_date_of((time + zone->standard) / CL_DAY_SECONDS).year;
	int64_t start = yearly_time(&zone->start, year) - zone->standard;
	int64_t end = yearly_time(&zone->end, year) - zone->summer;
	bool summer = start < end ? time >= start && time < end : time >= start || time < end;

	return summer ? zone->summer : zone->standard;
}

static int64_t
offset_at(const struct cl_zone *zone, int64_t time)
{
	size_t passed = 0, high = zone->transitions.count;

	while (passed < high) {
		size_t middle = (passed + high) / 2;

		if (zone->transitions.at[middle].time <= time)
			passed = middle + 1;
		else
			high = middle;
	}
	if (passed < zone->transitions.count)
		return passed ? zone->transitions.at[passed - 1].offset : zone->first;
	return zone->summer == zone->standard ? zone->standard : yearly_offset(zone, time);
}

int64_t
cl_zone_offset(const struct cl_zone *zone, int64_t local)
{
	int64_t before, after;

	if (!zone)
		return 0;
	before = offset_at(zone, local - CL_DAY_SECONDS);
	after = offset_at(zone, local - before);
	return offset_at(zone, local - after) == after ? after : before;
}
