/* The values in a column, as people and spreadsheets write them: CSV's and Slurm's. */
#pragma once

#include "base/clock.h"

enum cl_cell_type {
	CL_CELL_TEXT,
	CL_CELL_NAMES, /* a list */
	CL_CELL_FLAG,
	CL_CELL_INTEGER,
	CL_CELL_AMOUNT,
	CL_CELL_BYTES,
	CL_CELL_DURATION,
	CL_CELL_TIME,
};

struct cl_column_unit {
	const char *names; /* lower case, each between spaces */
	enum cl_cell_type type;
	int64_t times, over;
};

/* What a first reading of a whole column saw, which settles what no single cell can. */
struct cl_column_format {
	bool decimal_comma, decimal_point, day_first, month_first;
	bool fraction, other_than_days;   /* as a spreadsheet counts those of this century */
	bool long_fraction;               /* of more digits than milliseconds need */
	size_t numbers;                   /* cells with a bare number */
	size_t least_digits, most_digits; /* before their decimal marks */
};

struct cl_cell_reader {
	enum cl_cell_type type;
	const struct cl_column_unit *unit; /* of bare numbers, or NULL */
	struct cl_column_format format;
	char separator;
	const struct cl_zone *zone;
};

/* NULL if the word is no unit for that type. */
const struct cl_column_unit *cl_cell_unit(const char *word, enum cl_cell_type);
/* "n/a", "NaN", "#DIV/0!" and the like. */
bool cl_cell_is_unknown(const char *cell);
void cl_cell_observe(struct cl_cell_reader *, const char *cell);
/* After the last cell: infers the unit of timestamps, or names an ambiguity. */
int cl_cell_infer_unit(struct cl_cell_reader *, struct cl_error *);
/* Appends a number without its thousands separators and with a point. False if it is unclear. */
bool cl_cell_respell(const struct cl_cell_reader *, const char *cell, struct cl_text *);
/* A flag, number, duration or time, in thousandths. */
int cl_cell_value(const struct cl_cell_reader *, const char *cell, int64_t *, struct cl_error *);
/* Appends the text with full-width characters, odd spaces and minus signs as ASCII. */
void cl_cell_plain(struct cl_text *, const char *);
/* Whether the word, in any case, is in a list such as " a b c ". */
bool cl_is_among(const char *word, const char *list);
