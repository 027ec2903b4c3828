#include "import/csv/columns.h"

enum { MOST_COLUMNS = 4096, HEAD_BYTES = 64 << 10 };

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
header_score(struct cl_csv_table *table, const struct cl_import_options *options)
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

/* The place just before the best header. A separator that its line shows wins ties. */
static struct cl_row_cursor
find_header(struct cl_csv_table *table, struct cl_row_cursor text,
            const struct cl_import_options *options)
{
	struct cl_row_cursor best = text, next = text;
	struct cl_text line = { 0 };
	size_t most = 0;

	best.separator = ",";
	next.end = text.at + CL_MIN(text.end - text.at, HEAD_BYTES);
	for (int rows = 0; rows < CL_MAX_TITLE_ROWS && next.at < next.end; next.line++) {
		const char *end = memchr(next.at, '\n', (size_t)(next.end - next.at));

		cl_text_clear(&line);
		cl_text_add(&line, next.at, (size_t)((end ? end : next.end) - next.at));
		const char *own = cl_header_separator(line.at);
		const char *const separators[] = { own && own[1] ? own : ",", ",", ";", "\t", "|" };

		for (size_t i = 0; i < CL_COUNT(separators); i++) {
			next.separator = separators[i];
			struct cl_row_cursor row = next;
			size_t score = cl_row_next(&row, &table->header)
			                       ? header_score(table, options)
			                       : 0;

			if (score > most) {
				most = score;
				best = next;
			}
		}
		rows += line.at[strspn(line.at, CL_SEPARATORS " \r")] != '\0';
		next.at += line.count + (end != NULL);
	}
	cl_text_free(&line);
	best.end = text.end;
	return best;
}

/* The unit in "GiB", "(s)" or "[min]". */
static const struct cl_column_unit *
unit_in(const char *cell, enum cl_cell_type type)
{
	char word[32] = "";

	cell += strspn(cell, "([");
	memcpy(word, cell, CL_MIN(strcspn(cell, ")]"), sizeof(word) - 1));
	return cl_cell_unit(word, type);
}

/* A row with units and no digits, just below the header. */
static void
read_units(struct cl_csv_table *table)
{
	struct cl_row_cursor next = table->rows;
	struct cl_text_row row = { 0 };
	bool units = false, numbers = false;

	cl_row_next(&next, &row);
	CL_EACH (column, table->columns.list) {
		const char *cell = cl_row_cell(&row, column->index);

		units |= unit_in(cell, column->reader.type) != NULL;
		numbers |= strpbrk(cell, "0123456789") != NULL;
	}
	if (units && !numbers) {
		CL_EACH (column, table->columns.list)
			if (!column->reader.unit)
				column->reader.unit = unit_in(cl_row_cell(&row, column->index),
				                              column->reader.type);
		table->rows = next;
	}
	cl_row_free(&row);
}

/* Whether the supposed header holds a number where the table's numbers are. */
static bool
header_is_data(const struct cl_csv_table *table)
{
	return CL_ANY(column, table->columns.list,
	              column->reader.type >= CL_CELL_INTEGER &&
	                      strspn(cl_name(column->heading), "-.0123456789") > 0);
}

static void
read_names(struct cl_csv_table *table, const char *names)
{
	struct cl_row_cursor cursor = { names, names + strlen(names), 0, ",", false };

	cl_row_next(&cursor, &table->header);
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
cl_csv_table_find(struct cl_csv_table *table, struct cl_row_cursor text,
                  const struct cl_import_options *options, struct cl_error *err)
{
	struct cl_row_cursor start = find_header(table, text, options);

	table->rows = start;
	if (options->columns)
		read_names(table, options->columns);
	else if (!cl_row_next(&table->rows, &table->header))
		return cl_error_set(err, "no table");

	if (table->header.cells.count > MOST_COLUMNS)
		return cl_error_set(err, "more than %d columns", MOST_COLUMNS);
	if (cl_csv_bind(&table->columns, &table->header, options->map, err) < 0)
		return -1;
	if (!table->columns.list.count)
		return cl_error_set(err, "no column is known by its heading; name them with --map");
	bool headless = maps_by_number(options->map) && header_is_data(table);
	if (headless)
		number_columns(table, options->map);
	if (options->columns || headless) {
		table->rows = text;
		table->rows.separator = start.separator;
	}
	CL_EACH (column, table->columns.list) {
		column->reader.separator = *start.separator;
		column->reader.zone = options->zone;
	}
	read_units(table);
	return 0;
}

void
cl_csv_table_free(struct cl_csv_table *table)
{
	cl_row_free(&table->header);
	CL_VEC_FREE(table->columns.list);
}
