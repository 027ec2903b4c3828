/* The values in a column, as people and spreadsheets write them. */
#ifndef CL_IMPORT_CSV_CELLS_H
#define CL_IMPORT_CSV_CELLS_H

#include "base/clock.h"

enum cl_csv_type {
	CL_CSV_TEXT,
	CL_CSV_NAMES, /* a list */
	CL_CSV_FLAG,
	CL_CSV_INTEGER,
	CL_CSV_AMOUNT,
	CL_CSV_BYTES,
	CL_CSV_DURATION,
	CL_CSV_TIME,
};

struct cl_csv_unit {
	const char *names; /* lower case, each between spaces */
	enum cl_csv_type type;
	int64_t times, over;
};

/* What a first reading of a whole column saw, which settles what no single cell can. */
struct cl_csv_habits {
	bool decimal_comma, decimal_point, day_first, month_first;
	bool long_fraction;               /* of more digits than milliseconds need */
	size_t numbers;                   /* cells with a bare number */
	size_t least_digits, most_digits; /* before their decimal marks */
};

struct cl_csv_reader {
	enum cl_csv_type type;
	const struct cl_csv_unit *unit; /* of bare numbers, or NULL */
	struct cl_csv_habits habits;
	char separator;
	const struct cl_zone *zone;
};

/* NULL if the word is no unit for that type. */
const struct cl_csv_unit *cl_csv_unit(const char *word, enum cl_csv_type);
/* "n/a", "NaN", "#DIV/0!" and the like. */
bool cl_csv_is_unknown(const char *cell);
void cl_csv_survey(struct cl_csv_reader *, const char *cell);
/* After the survey: infers the unit of timestamps, or names an ambiguity. */
int cl_csv_settle(struct cl_csv_reader *, struct cl_error *);
/* A flag, number, duration or time, in thousandths. */
int cl_csv_value(const struct cl_csv_reader *, const char *cell, int64_t *, struct cl_error *);
/* Appends the text with full-width characters, odd spaces and minus signs as ASCII. */
void cl_csv_plain(struct cl_text *, const char *);
/* Whether the word, in any case, is in a list such as " a b c ". */
bool cl_csv_among(const char *word, const char *list);

#endif
