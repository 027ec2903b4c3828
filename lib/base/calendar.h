/* The proleptic Gregorian calendar, counted in days from 1970-01-01. */
#ifndef CL_BASE_CALENDAR_H
#define CL_BASE_CALENDAR_H

#include "base/base.h"

#define CL_DAY_SECONDS INT64_C(86400)

struct cl_date {
	int64_t year, month, day; /* months and days count from 1 */
};

/* The year is at least 0, and the month at most 13. Days past a month's end run into the next. */
int64_t cl_date_days(struct cl_date);
struct cl_date cl_date_of(int64_t days);
int64_t cl_month_length(int64_t year, int64_t month);

struct cl_zone;

/*
 * Seconds east of UTC when the zone's clocks read local, in seconds from 1970. A reading that the
 * clocks repeat or skip takes the offset from before the change.
 */
int64_t cl_zone_offset(const struct cl_zone *, int64_t local);
/* Reads "+2", "-0530" or "+05:30", and returns what follows; NULL if it is none of those. */
const char *cl_offset_scan(const char *text, int64_t *seconds);

#endif
