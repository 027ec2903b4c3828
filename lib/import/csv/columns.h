/* Which column of a table gives which key of a record: by --map, else by its heading. */
#pragma once

#include "import/cells.h"
#include "import/importer.h"
#include "import/rows.h"

struct cl_csv_column {
	cl_sym key;     /* "requests.cpu" */
	cl_sym group;   /* "requests", or 0 */
	cl_sym member;  /* "cpu" */
	cl_sym heading; /* as written */
	size_t index;
	bool guessed;
	struct cl_cell_reader reader;
};

struct cl_csv_columns {
	CL_VEC(struct cl_csv_column) list; /* the members of a group are together */
	bool of_nodes;                     /* else of jobs */
	bool of_offers;                    /* of_nodes, and each row is an instance type */
	size_t mapped;                     /* entries of --map that were found */
};

/* Fails on the first entry of map, which may be NULL, that the header lacks, but binds the rest. */
int cl_csv_bind(struct cl_csv_columns *, const struct cl_text_row *header, const char *map,
                struct cl_error *);
/* NULL if no column gives the key. */
struct cl_csv_column *cl_csv_column(const struct cl_csv_columns *, const char *key);

/* Finding the table in a file: its separator, and its header below any titles. */

struct cl_csv_table {
	struct cl_row_cursor rows; /* at the first row of data */
	struct cl_text_row header;
	struct cl_csv_columns columns;
};

/* The table starts zeroed, and is to be freed whatever the result. The text must outlive it. */
int cl_csv_table_find(struct cl_csv_table *, struct cl_row_cursor text,
                      const struct cl_import_options *, struct cl_error *);
void cl_csv_table_free(struct cl_csv_table *);
