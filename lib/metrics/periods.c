#include "metrics/periods.h"

static const char *const names[] = { "", "day", "week", "month" };

enum cl_period
cl_period_named(const char *name)
{
	for (enum cl_period period = CL_DAILY; period <= CL_MONTHLY; period++)
		if (strcmp(name, names[period]) == 0)
			return period;
	return CL_NO_PERIOD;
}

static cl_time
midnight(const struct cl_zone *zone, struct tm date)
{
	int64_t local = cl_utc_seconds(&date);

	return (local - cl_zone_offset(zone, local)) * CL_SECOND;
}

static struct cl_span
calendar_period(const struct cl_zone *zone, enum cl_period period, cl_time time, cl_sym *name)
{
	/* No zone is a day behind, so the period is this date's or one of the next two. */
	struct tm date = cl_utc_date(time / CL_SECOND - CL_DAY_SECONDS);
	struct cl_span span = { 0, CL_UNSET };

	date.tm_hour = date.tm_min = date.tm_sec = 0;
	date.tm_mday -= period == CL_MONTHLY  ? date.tm_mday - 1
	                : period == CL_WEEKLY ? (date.tm_wday + 6) % 7
	                                      : 0;
	while (span.end <= time) {
		date = cl_utc_date(cl_utc_seconds(&date));
		*name = period == CL_MONTHLY
		                ? cl_internf("%d-%02d", date.tm_year + 1900, date.tm_mon + 1)
		                : cl_internf("%d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1,
		                             date.tm_mday);
		span.start = midnight(zone, date);
		date.tm_mon += period == CL_MONTHLY;
		date.tm_mday += period == CL_WEEKLY ? 7 : period == CL_DAILY;
		span.end = midnight(zone, date);
	}
	return span;
}

struct cl_span
cl_period_at(const struct cl_view *view, enum cl_period period, cl_time time, cl_sym *name)
{
	cl_time length = (period == CL_MONTHLY  ? 30
	                  : period == CL_WEEKLY ? 7
	                                        : 1) *
	                 CL_DAY_SECONDS * CL_SECOND;
	int64_t number = time / length - (time % length < 0);

	if (cl_is_dated(view->span.start) && cl_is_dated(view->span.end))
		return calendar_period(view->zone, period, time, name);
	*name = cl_internf("%s %lld", names[period], (long long)number + 1);
	return (struct cl_span){ number * length, (number + 1) * length };
}
