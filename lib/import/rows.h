/* Delimited text as rows of cells, for CSV and for Slurm's tables. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

#define CL_SEPARATORS ",;\t|"

/* The most lines of titles above a header. */
enum { CL_MAX_TITLE_ROWS = 30 };

/* A place in the text. Copy it to read the same rows again. */
struct cl_row_cursor {
	const char *at, *end;
	size_t line;
	const char *separator;
	bool is_literal; /* nothing is quoted, as in sacct -P, and only LF ends a row */
};

/* Offsets in a row's text. The end is outside. */
struct cl_text_cell {
	size_t start, end;
};

typedef CL_VEC(struct cl_text_cell) cl_cells;

struct cl_text_row {
	struct cl_text text; /* without its quotes */
	cl_cells cells;
	size_t line;
	bool unclosed; /* a quote ran to the end of the text */
};

/* The next row, whose text keeps its separators and spaces. */
void cl_row_read(struct cl_row_cursor *, struct cl_text_row *);
/* The next row that has anything in it, with each cell trimmed and terminated; false at the end. */
bool cl_row_next(struct cl_row_cursor *, struct cl_text_row *);
/* After cl_row_next. "" past the last. */
const char *cl_row_cell(const struct cl_text_row *, size_t index);
void cl_row_free(struct cl_text_row *);

/* Without the spaces, tabs and no-break spaces at its ends. */
struct cl_text_cell cl_cell_trim(const char *text, struct cl_text_cell);
/* Why the row is plainly no record, such as a rule or totals; "" if it is empty; else NULL. */
const char *cl_row_why_not_data(const struct cl_text_row *);
/* Whether it reads as a title or a note, and not as what is left of a row. */
bool cl_is_prose(const char *line);
/* What follows the first title of a header, if that could be a separator; else NULL. It lasts. */
const char *cl_header_separator(const char *line);
/* Whether a quoted cell goes on past this line, under any of CL_SEPARATORS. */
bool cl_row_ends_in_quotes(const char *line, size_t size, bool starts_in_quotes);
