/* Which column of a table gives which key of a record: by --map, else by its heading. */
#ifndef CL_IMPORT_CSV_COLUMNS_H
#define CL_IMPORT_CSV_COLUMNS_H

#include "base/intern.h"
#include "import/csv/cells.h"
#include "import/csv/rows.h"

struct cl_csv_column {
	cl_sym key;     /* "requests.cpu" */
	cl_sym group;   /* "requests", or 0 */
	cl_sym member;  /* "cpu" */
	cl_sym heading; /* as written */
	size_t index;
	bool guessed;
	struct cl_csv_reader reader;
};

struct cl_csv_columns {
	CL_VEC(struct cl_csv_column) list; /* the members of a group are together */
	bool of_nodes;                     /* else of jobs */
	size_t mapped;                     /* entries of --map that were found */
};

/* Fails on the first entry of map, which may be NULL, that the header lacks, but binds the rest. */
int cl_csv_bind(struct cl_csv_columns *, const struct cl_csv_row *header, const char *map,
                struct cl_error *);
/* NULL if no column gives the key. */
struct cl_csv_column *cl_csv_column(const struct cl_csv_columns *, const char *key);

#endif
