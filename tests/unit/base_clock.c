#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "base/clock.h"

#define TEN_O_CLOCK (INT64_C(1742032800) * CL_SECOND) /* 2025-03-15T10:00:00Z */

static cl_time
time_in(const char *zone_name, const char *text)
{
	const struct cl_zone *zone = NULL;
	struct cl_error err;
	cl_time time = 0;

	if (cl_zone_find(zone_name, &zone, &err) < 0 || cl_time_parse(text, zone, &time, &err) < 0)
		fail_msg("%s", err.text);
	return time;
}

static void
spellings_of_one_instant_agree(void **state)
{
	static const char *const spellings[] = {
		"1742032800",
		"1.7420328e9",
		"2025-03-15T10:00:00Z",
		"2025-03-15t10:00:00.000999z",
		" 2025-03-15 10:00 ",
		"2025-03-15T12:00:00+02:00",
		"2025-03-15T04:30:00-0530",
		"2025-03-15 11:00:00 +0100 CET",
		"2025-03-15 12:00:00 GMT+2",
		"2025/3/15 10:00:00 UTC",
		"20250315T100000Z",
		"15.03.2025 10:00",
		"15/03/2025 10:00",
		"3/15/2025 10:00:00 AM",
		"15-Mar-2025 10:00",
		"2025-Mar-15 10:00",
		"March 15th, 2025 at 10:00\u202fam",
		"Sat, 15 Mar 2025 10:00:00 GMT",
		"Sat Mar 15 03:00:00 PDT 2025",
		"15/Mar/2025:10:00:00 +0000",
		"10:00 2025-03-15",
		"10:00 15-Mar-2025",
	};

	for (size_t i = 0; i < CL_COUNT(spellings); i++)
		assert_int_equal(time_in("UTC", spellings[i]), TEN_O_CLOCK);
	assert_int_equal(time_in("UTC", "2025-03-15 12:00:00,25 AM"),
	                 TEN_O_CLOCK - 10 * CL_HOUR + 250);
	assert_int_equal(time_in("UTC", "01.02.1970"), 31 * (24 * CL_HOUR));
	assert_int_equal(time_in("UTC", "-1.5"), -1500);
}

static void
unclear_times_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "01/02/2025", "day or the month" },
		{ "15/03/25", "four digits" },
		{ "2025-02-29", "calendar" },
		{ "2025-13-01", "calendar" },
		{ "2025-03-15 25:00", "time of day" },
		{ "2025-03-15 13:00 pm", "time of day" },
		{ "2025-03-15 10:00 CST", "zone" },
		{ "2025-03-15 10:0", "not a time" },
		{ "2025-03-15 10", "not a time" },
		{ "10:00", "not a time" },
		{ "", "not a time" },
		{ "yesterday", "not a time" },
		{ "1e18", "too large" },
	};
	struct cl_error err;
	cl_time time;

	for (size_t i = 0; i < CL_COUNT(cases); i++) {
		assert_int_equal(cl_time_parse(cases[i][0], NULL, &time, &err), -1);
		assert_holds(err.text, cases[i][1]);
	}
}

static void
changes_of_clocks_take_the_earlier_offset(void **state)
{
	assert_int_equal(time_in("Europe/Berlin", "2025-10-26 02:30"),
	                 time_in("+2", "2025-10-26 02:30"));
	assert_int_equal(time_in("Europe/Berlin", "2025-10-26 03:00"),
	                 time_in("+1", "2025-10-26 03:00"));
	assert_int_equal(time_in("Europe/Berlin", "2025-03-30 02:30"),
	                 time_in("+1", "2025-03-30 02:30"));
	assert_int_equal(time_in("America/New_York", "2100-03-14 02:30"),
	                 time_in("UTC-5", "2100-03-14 02:30"));
	assert_int_equal(time_in("Asia/Tokyo", "2025-03-15T10:00:00Z"), TEN_O_CLOCK);
}

static void
zones_take_turns_and_leave_tz_as_it_was(void **state)
{
	const struct cl_zone *berlin, *kolkata;
	struct cl_error err;
	cl_time time;

	cl_zone_restore();
	setenv("TZ", "Pacific/Apia", 1);
	assert_int_equal(cl_zone_find("Europe/Berlin", &berlin, &err), 0);
	assert_int_equal(cl_zone_find("Asia/Kolkata", &kolkata, &err), 0);
	assert_int_equal(cl_time_parse("1970-01-02 01:00", berlin, &time, &err), 0);
	assert_int_equal(time, 24 * CL_HOUR);
	assert_int_equal(cl_time_parse("1970-01-02 05:30", kolkata, &time, &err), 0);
	assert_int_equal(time, 24 * CL_HOUR);
	cl_zone_restore();
	assert_string_equal(getenv("TZ"), "Pacific/Apia");
}

static void
unknown_zones_are_refused(void **state)
{
	static const char *const names[] = { "Mars/Olympus",    "Europe", "",
		                             "../zoneinfo/UTC", "+25:00", "zone.tab" };
	const struct cl_zone *zone;
	struct cl_error err;

	for (size_t i = 0; i < CL_COUNT(names); i++)
		assert_int_equal(cl_zone_find(names[i], &zone, &err), -1);
}

static void
spellings_of_one_duration_agree(void **state)
{
	static const char *const spellings[] = { "131400",       "36h30m",       "36.5h",
		                                 "1d 12H 30min", "2190 minutes", "36:30:00",
		                                 "1-12:30:00",   "1-12:30",      "1 day, 12:30:00",
		                                 "P1DT12H30M",   "131399s1000ms" };
	static const char *const refused[][2] = {
		{ "30:00", "ambiguous" },      { "-5", "negative" },
		{ "1h30", "not a duration" },  { "1:60:00", "not a duration" },
		{ "P1M", "not a duration" },   { "", "not a duration" },
		{ "1h-5m", "not a duration" }, { "1e30", "too long" },
	};
	struct cl_error err;
	cl_time length;

	for (size_t i = 0; i < CL_COUNT(spellings); i++) {
		assert_int_equal(cl_duration_parse(spellings[i], &length, &err), 0);
		assert_int_equal(length, 131400 * CL_SECOND);
	}
	for (size_t i = 0; i < CL_COUNT(refused); i++) {
		assert_int_equal(cl_duration_parse(refused[i][0], &length, &err), -1);
		assert_holds(err.text, refused[i][1]);
	}
}

static void
times_are_written_for_people(void **state)
{
	assert_writes("2025-03-15T10:00:00.050Z", cl_text_time, TEN_O_CLOCK + 50);
	assert_writes("2024-12-31T23:59:59Z", cl_text_time, INT64_C(1735689599000));
	assert_writes("90.5", cl_text_time, 90500);
	assert_writes("0s", cl_text_duration, 0);
	assert_writes("2d4h1.5s", cl_text_duration, 52 * CL_HOUR + 1500);
	assert_writes("forever", cl_text_duration, CL_FOREVER);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings_of_one_instant_agree),
		cmocka_unit_test(unclear_times_are_refused),
		cmocka_unit_test(changes_of_clocks_take_the_earlier_offset),
		cmocka_unit_test(zones_take_turns_and_leave_tz_as_it_was),
		cmocka_unit_test(unknown_zones_are_refused),
		cmocka_unit_test(spellings_of_one_duration_agree),
		cmocka_unit_test(times_are_written_for_people),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
