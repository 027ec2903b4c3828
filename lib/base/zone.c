/* The C library's calendar and time zones, kept from the environment's TZ. */
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/intern.h"

enum { HOUR = 3600, LARGEST_FILE = 1 << 20 };

struct cl_zone {
	const char *tz; /* what TZ is set to for it, or NULL for a fixed offset */
	int64_t offset;
};

/* What this file has put in TZ, or NULL, and what was there before. */
static const char *current_tz, *users_tz;

static void
set_tz(const char *tz)
{
	if (tz == current_tz)
		return;
	if (!current_tz && getenv("TZ"))
		users_tz = cl_name(cl_intern(getenv("TZ")));
	current_tz = tz;
	if (!tz)
		tz = users_tz;
	if ((tz ? setenv("TZ", tz, 1) : unsetenv("TZ")) < 0)
		cl_out_of_memory();
	/* Short of memory, the C library says nothing and uses UTC. */
	errno = 0;
	tzset();
	if (errno == ENOMEM)
		cl_out_of_memory();
}

void
cl_zone_restore(void)
{
	set_tz(NULL);
}

/* Even timegm and gmtime_r follow a TZ that counts leap seconds. No zone that is set here does. */
static void
leave_users_tz(void)
{
	set_tz(current_tz ? current_tz : "UTC0");
}

int64_t
cl_utc_seconds(struct tm *date)
{
	leave_users_tz();
	return timegm(date);
}

struct tm
cl_utc_date(int64_t seconds)
{
	struct tm date = { 0 };

	leave_users_tz();
	gmtime_r(&(time_t){ seconds }, &date);
	return date;
}

static int64_t
offset_at(int64_t seconds)
{
	struct tm date = { 0 };

	errno = 0;
	localtime_r(&(time_t){ seconds }, &date);
	if (errno == ENOMEM)
		cl_out_of_memory();
	return date.tm_gmtoff;
}

int64_t
cl_zone_offset(const struct cl_zone *zone, int64_t local)
{
	if (!zone || !zone->tz)
		return zone ? zone->offset : 0;
	set_tz(zone->tz);
	int64_t before = offset_at(local - CL_DAY_SECONDS), after = offset_at(local - before);

	return after == before || offset_at(local - after) == after ? after : before;
}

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

static bool
parse_fixed(const char *name, int64_t *offset)
{
	bool named = strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0;

	if ((named && !name[3]) || strcasecmp(name, "Z") == 0)
		return true;
	const char *end = cl_offset_scan(named ? name + 3 : name, offset);
	return end && !*end;
}

/* The C library takes a zone that it cannot find for UTC, so its file is looked at first. */
static int
check_file(const char *name, const char *path, struct cl_error *err)
{
	struct cl_text file = { 0 };
	int failure = *name == '/' || strstr(name, "..") ? ENOENT
	                                                 : cl_file_read(path, LARGEST_FILE, &file);
	bool is_zone = cl_starts_with(cl_text_string(&file), "TZif");

	cl_text_free(&file);
	if (failure && failure != ENOENT && failure != EISDIR && failure != ENOTDIR)
		return cl_error_set(err, "time zone \"%.60s\": %s", name, strerror(failure));
	if (!is_zone)
		return cl_error_set(err,
		                    "unknown time zone \"%.60s\": use UTC, an offset such as "
		                    "+02:00, or a name such as Europe/Berlin",
		                    name);
	return 0;
}

int
cl_zone_find(const char *name, const struct cl_zone **out, struct cl_error *err)
{
	enum { MIDNIGHT_IN_2020 = 1577836800 };
	const char *folder = getenv("TZDIR");
	struct cl_zone zone = { 0 };

	if (!parse_fixed(name, &zone.offset)) {
		folder = folder && *folder ? folder : "/usr/share/zoneinfo";
		/* Without a slash first, the C library would put TZDIR before the path again. */
		const char *path = cl_name(cl_internf("%s/%s", folder, name));

		zone = (struct cl_zone){ cl_name(cl_internf(":%s", *path == '/' ? path : name)),
			                 0 };
		if (check_file(name, path, err) < 0)
			return -1;
		set_tz(zone.tz);
		if (cl_utc_date(MIDNIGHT_IN_2020).tm_sec) {
			cl_zone_restore();
			return cl_error_set(err, "time zone \"%.60s\" counts leap seconds", name);
		}
	}
	*out = zone.tz || zone.offset ? cl_share(&zone, sizeof(zone)) : NULL;
	return 0;
}
