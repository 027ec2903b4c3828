/* Separated text, cut into rows and cells. */
#ifndef CL_IMPORT_CSV_ROWS_H
#define CL_IMPORT_CSV_ROWS_H

#include "base/text.h"
#include "base/vec.h"

#define CL_CSV_SEPARATORS ",;\t|"

/* A place in the text. Copy it to read the same rows again. */
struct cl_csv_cursor {
	const char *at, *end;
	size_t line;
	char separator;
};

struct cl_csv_row {
	struct cl_text text;  /* the cells, unquoted and trimmed, each with its NUL */
	CL_VEC(size_t) cells; /* where each starts */
	size_t line;
	size_t filled; /* cells that are not empty */
	bool unclosed; /* a quote ran to the end of the text */
};

/* The next row that has anything in it; false at the end. */
bool cl_csv_next(struct cl_csv_cursor *, struct cl_csv_row *);
/* "" past the last. */
const char *cl_csv_cell(const struct cl_csv_row *, size_t index);
/* Whether a quoted cell goes on past this line, under any separator. */
bool cl_csv_ends_in_quotes(const char *line, size_t size, bool starts_in_quotes);
void cl_csv_row_free(struct cl_csv_row *);

#endif
