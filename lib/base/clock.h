/* Instants and durations, in milliseconds. Nothing here reads the wall clock or follows TZ. */
#pragma once

#include <time.h>

#include "base/text.h"

/* No parsed time or duration is larger, so that sums of a few cannot overflow. */
#define CL_LONGEST (INT64_C(100000000000000) * CL_SECOND)

/* The rules of a time zone. NULL is UTC. It lasts for the life of the process. */
struct cl_zone;

/* "UTC", "+02:00" or a name from the system's zone database. */
int cl_zone_find(const char *name, const struct cl_zone **, struct cl_error *);
/* Working with dates sets TZ. Call this to put the user's back before a command is started. */
void cl_zone_restore(void);

/* Seconds, RFC 3339 or an unambiguous date and time. One with no offset is read in zone. */
int cl_time_parse(const char *text, const struct cl_zone *zone, cl_time *, struct cl_error *);
/* Seconds, "1h30m", "12:00:00" or "1-12:00:00". The ambiguous "30:00" is refused. */
int cl_duration_parse(const char *text, cl_time *, struct cl_error *);

/* For people: "2025-03-03T10:00:00Z", or plain seconds for a clock that starts near 0. */
void cl_text_time(struct cl_text *, cl_time);
/* For people: "1h30m", "2d4h", "forever". */
void cl_text_duration(struct cl_text *, cl_time);
/* The unit below the largest in a length: an hour in "2d4h", a minute in "1h30m". */
cl_time cl_rough_unit(cl_time length);
/* The length to the nearest such unit. */
void cl_text_rough_duration(struct cl_text *, cl_time);

/* The C library's calendar and time zones, kept from the environment's TZ. */
#define CL_DAY_SECONDS INT64_C(86400)

/* As timegm(3) and gmtime_r(3). */
int64_t cl_utc_seconds(struct tm *);
struct tm cl_utc_date(int64_t seconds);
/*
 * Seconds east of UTC when the zone's clocks read local, in seconds from 1970. A reading that the
 * clocks repeat or skip takes the offset from before the change.
 */
int64_t cl_zone_offset(const struct cl_zone *, int64_t local);
/* Reads "+2", "-0530" or "+05:30", and returns what follows; NULL if it is none of those. */
const char *cl_offset_scan(const char *text, int64_t *seconds);
