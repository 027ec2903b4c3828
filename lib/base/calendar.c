#include "base/calendar.h"

static int64_t
days_before_year(int64_t year)
{
	return 365 * year + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

int64_t
cl_date_days(struct cl_date date)
{
	static const int before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
	bool leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);

	return days_before_year(date.year) - days_before_year(1970) + before[date.month - 1] +
	       (leap && date.month > 2) + date.day - 1;
}

int64_t
cl_month_length(int64_t year, int64_t month)
{
	return cl_date_days((struct cl_date){ year, month + 1, 1 }) -
	       cl_date_days((struct cl_date){ year, month, 1 });
}

struct cl_date
cl_date_of(int64_t days)
{
	enum { DAYS_IN_400_YEARS = 146097 };
	struct cl_date date = { 1971 + days * 400 / DAYS_IN_400_YEARS, 1, 1 };

	while (cl_date_days(date) > days)
		date.year--;
	for (date.month = 12; cl_date_days(date) > days;)
		date.month--;
	date.day += days - cl_date_days(date);
	return date;
}
