/* A row of a table of instance types, as price lists write it. */
#pragma once

#include "base/map.h"
#include "import/csv/columns.h"

struct cl_offer_row {
	const struct cl_csv_columns *columns;
	const struct cl_text_row *cells;
	const int64_t *values; /* by column, or CL_UNSET */
	struct cl_map *types;  /* how many rows each instance type has */
	cl_sym unmodelled;     /* or 0 */
	struct cl_origin origin;
};

cl_sym cl_type_in_row(const struct cl_csv_columns *, const struct cl_text_row *);
/* The number in "$0.096 hourly" or "2 vCPUs for a 4h burst". It cuts the text short. */
const char *cl_offer_number(struct cl_text *);
/* One offer, or two if the row has a spot price as well. */
int cl_import_offers(struct cl_import *, const struct cl_offer_row *, struct cl_error *);
