#include "import/csv/header.h"

#include <string.h>

enum { MOST_TITLE_ROWS = 30, MOST_COLUMNS = 4096, HEAD_BYTES = 64 << 10 };

/* Whether --map names its columns by number, so that the file need have no header. */
static bool
maps_by_number(const char *map)
{
	if (!map)
		return false;
	for (const char *at = strchr(map, '='); at; at = strchr(at + 1, '='))
		if (strspn(at + 1, "0123456789") != strcspn(at + 1, ",:"))
			return false;
	return true;
}

/* How well a row serves as the header. Found entries of --map outweigh guesses, and those width. */
static size_t
merit(struct cl_csv_table *table, const struct cl_import_options *options)
{
	struct cl_error ignored;

	if (table->header.cells.count > MOST_COLUMNS || table->header.unclosed)
		return 0;
	if (options->columns || maps_by_number(options->map))
		return table->header.cells.count;
	cl_csv_bind(&table->columns, &table->header, options->map, &ignored);
	return (table->columns.mapped * MOST_COLUMNS + table->columns.list.count) * MOST_COLUMNS +
	       table->header.cells.count;
}

/* The place just before the best header. */
static struct cl_csv_cursor
find_header(struct cl_csv_table *table, struct cl_csv_cursor text,
            const struct cl_import_options *options)
{
	struct cl_csv_cursor best = text;
	size_t most = 0;

	best.separator = ',';
	for (const char *separator = CL_CSV_SEPARATORS; *separator; separator++) {
		struct cl_csv_cursor next = text;

		next.separator = *separator;
		next.end = text.at + CL_MIN(text.end - text.at, HEAD_BYTES);
		for (int i = 0; i < MOST_TITLE_ROWS; i++) {
			struct cl_csv_cursor before = next;
			size_t value;

			if (!cl_csv_next(&next, &table->header))
				break;
			if ((value = merit(table, options)) > most) {
				most = value;
				best = before;
			}
		}
	}
	best.end = text.end;
	return best;
}

/* The unit in "GiB", "(s)" or "[min]". */
static const struct cl_csv_unit *
unit_in(const char *cell, enum cl_csv_type type)
{
	char word[32] = "";

	cell += strspn(cell, "([");
	memcpy(word, cell, CL_MIN(strcspn(cell, ")]"), sizeof(word) - 1));
	return cl_csv_unit(word, type);
}

/* A row with units and no digits, just below the header. */
static void
read_units(struct cl_csv_table *table)
{
	struct cl_csv_cursor next = table->rows;
	struct cl_csv_row row = { 0 };
	bool units = false, numbers = false;

	cl_csv_next(&next, &row);
	CL_EACH (column, table->columns.list) {
		const char *cell = cl_csv_cell(&row, column->index);

		units |= unit_in(cell, column->reader.type) != NULL;
		numbers |= strpbrk(cell, "0123456789") != NULL;
	}
	if (units && !numbers) {
		CL_EACH (column, table->columns.list)
			if (!column->reader.unit)
				column->reader.unit = unit_in(cl_csv_cell(&row, column->index),
				                              column->reader.type);
		table->rows = next;
	}
	cl_csv_row_free(&row);
}

/* Whether the supposed header holds a number where the table's numbers are. */
static bool
header_is_data(const struct cl_csv_table *table)
{
	CL_EACH (column, table->columns.list)
		if (column->reader.type >= CL_CSV_INTEGER &&
		    strspn(cl_name(column->heading), "-.0123456789") > 0)
			return true;
	return false;
}

static void
read_names(struct cl_csv_table *table, const char *names)
{
	struct cl_csv_cursor cursor = { names, names + strlen(names), 0, ',' };

	cl_csv_next(&cursor, &table->header);
}

/* The row that stood in for a header gives way to the columns' numbers. */
static void
number_columns(struct cl_csv_table *table, const char *map)
{
	struct cl_text numbers = { 0 };
	struct cl_error unused;

	for (size_t i = 0; i < table->header.cells.count; i++)
		cl_text_printf(&numbers, "%s%zu", i ? "," : "", i + 1);
	read_names(table, cl_text_string(&numbers));
	cl_csv_bind(&table->columns, &table->header, map, &unused);
	cl_text_free(&numbers);
}

int
cl_csv_table_find(struct cl_csv_table *table, struct cl_csv_cursor text,
                  const struct cl_import_options *options, struct cl_error *err)
{
	struct cl_csv_cursor start = find_header(table, text, options);
	bool headless;

	table->rows = start;
	if (options->columns)
		read_names(table, options->columns);
	else if (!cl_csv_next(&table->rows, &table->header))
		return cl_error_set(err, "no table");

	if (table->header.cells.count > MOST_COLUMNS)
		return cl_error_set(err, "more than %d columns", MOST_COLUMNS);
	if (cl_csv_bind(&table->columns, &table->header, options->map, err) < 0)
		return -1;
	if (!table->columns.list.count)
		return cl_error_set(err, "no column is known by its heading; name them with --map");
	headless = maps_by_number(options->map) && header_is_data(table);
	if (headless)
		number_columns(table, options->map);
	if (options->columns || headless) {
		table->rows = text;
		table->rows.separator = start.separator;
	}
	CL_EACH (column, table->columns.list) {
		column->reader.separator = start.separator;
		column->reader.zone = options->zone;
	}
	read_units(table);
	return 0;
}

void
cl_csv_table_free(struct cl_csv_table *table)
{
	cl_csv_row_free(&table->header);
	CL_VEC_FREE(table->columns.list);
}
