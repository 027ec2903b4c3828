/* A table as people read it: chosen rows and columns, in words. Each format lays it out. */
#pragma once

#include "report/table.h"

/* Every text is printable, but not escaped. */
struct cl_grid {
	const char *title, *note; /* the note may be NULL */
	size_t rows, columns;
	const char **at;  /* row by row */
	bool has_heading; /* its first row */
	bool *numeric;    /* by column */
	size_t hidden;    /* rows that no shown row stands for */
	struct cl_arena arena;
};

void cl_grid_open(struct cl_grid *, const struct cl_table *, const struct cl_table_style *);
void cl_grid_close(struct cl_grid *);
