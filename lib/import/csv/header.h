/* Finding the table in a file: its separator, and its header below any titles. */
#ifndef CL_IMPORT_CSV_HEADER_H
#define CL_IMPORT_CSV_HEADER_H

#include "import/csv/columns.h"
#include "import/import.h"

struct cl_csv_table {
	struct cl_csv_cursor rows; /* at the first row of data */
	struct cl_csv_row header;
	struct cl_csv_columns columns;
};

/* The table starts zeroed, and is to be freed whatever the result. The text must outlive it. */
int cl_csv_table_find(struct cl_csv_table *, struct cl_csv_cursor text,
                      const struct cl_import_options *, struct cl_error *);
void cl_csv_table_free(struct cl_csv_table *);

#endif
