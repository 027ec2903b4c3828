/*
 * CSV and TSV tables of jobs or nodes. A table is read twice: first for its habits, such as
 * decimal commas and the order of day and month, and then for its records.
 */
#include <string.h>

#include "base/json.h"
#include "base/map.h"
#include "import/csv/header.h"

/* What lasts from one table to the next. */
struct csv {
	size_t rows;           /* which name the records that have no name */
	struct cl_map repeats; /* by name */
};

struct reading {
	struct cl_import *import;
	struct csv *csv;
	struct cl_origin origin;
	struct cl_csv_table table;
	struct cl_csv_row row;
	const struct cl_csv_column *name, *duration, *start, *end; /* each may be NULL */
	int64_t *values;                                           /* by column, or CL_UNSET */
	struct cl_text json, scratch;
	struct cl_text fault; /* why the row is reported, if it is */
};

static bool
recognises(const struct cl_import *import, const char *head, size_t size)
{
	const struct cl_import_options *options = cl_import_options(import);
	struct cl_csv_table table = { 0 };
	struct cl_error ignored;
	size_t blank = 0;
	bool found;

	while (blank < size && head[blank] && strchr(" \t\r\n", head[blank]))
		blank++;
	if (blank == size || head[blank] == '{' || head[blank] == '[')
		return false;
	if (options->map)
		return true;
	found = cl_csv_table_find(&table, (struct cl_csv_cursor){ head, head + size, 1, ',' },
	                          options, &ignored) == 0 &&
	        table.columns.list.count >= 2;
	cl_csv_table_free(&table);
	return found;
}

static const char *
plain_cell(struct reading *reading, const struct cl_csv_column *column)
{
	cl_text_clear(&reading->scratch);
	cl_csv_plain(&reading->scratch, cl_csv_cell(&reading->row, column->index));
	return cl_text_string(&reading->scratch);
}

static int
blame(const struct reading *reading, const struct cl_csv_column *column, struct cl_error *err)
{
	return cl_error_prefix(err, "%s:%zu: %s (column \"%s\")", reading->origin.file,
	                       reading->origin.line, cl_name(column->key),
	                       cl_name(column->heading));
}

static int
survey(struct reading *reading, struct cl_error *err)
{
	struct cl_csv_cursor cursor = reading->table.rows;
	struct cl_csv_habits all = { 0 };

	while (cl_csv_next(&cursor, &reading->row))
		CL_EACH (column, reading->table.columns.list)
			if (column->reader.type >= CL_CSV_INTEGER)
				cl_csv_survey(&column->reader, plain_cell(reading, column));
	CL_EACH (column, reading->table.columns.list) {
		all.decimal_comma |= column->reader.habits.decimal_comma;
		all.decimal_point |= column->reader.habits.decimal_point;
		all.day_first |= column->reader.habits.day_first;
		all.month_first |= column->reader.habits.month_first;
	}
	CL_EACH (column, reading->table.columns.list) {
		struct cl_csv_habits *habits = &column->reader.habits;

		if (!habits->decimal_comma && !habits->decimal_point) {
			habits->decimal_comma = all.decimal_comma;
			habits->decimal_point = all.decimal_point;
		}
		if (!habits->day_first && !habits->month_first &&
		    all.day_first != all.month_first) {
			habits->day_first = all.day_first;
			habits->month_first = all.month_first;
		}
		if (cl_csv_settle(&column->reader, err) < 0)
			return blame(reading, column, err);
		if (column->reader.type == CL_CSV_BYTES && !column->reader.unit &&
		    habits->numbers && habits->most_digits < 7)
			cl_warn(cl_import_notes(reading->import),
			        "%s: column \"%s\" has no unit and is read as bytes; for another, "
			        "write --map %s=COLUMN:MiB",
			        reading->origin.file, cl_name(column->heading),
			        cl_name(column->key));
	}
	return 0;
}

/* Says which columns were guessed, and which were left out. */
static void
tell_columns(struct reading *reading)
{
	const struct cl_csv_table *table = &reading->table;
	struct cl_text guessed = { 0 }, unused = { 0 };

	for (size_t i = 0; i < table->header.cells.count; i++) {
		const char *heading = cl_csv_cell(&table->header, i);
		bool used = !*heading;

		CL_EACH (column, table->columns.list) {
			used |= column->index == i;
			if (column->index == i && column->guessed && column->key != column->heading)
				cl_text_printf(&guessed, "%s%s=%s", guessed.count ? "," : "",
				               cl_name(column->key), heading);
		}
		if (!used)
			cl_text_printf(&unused, "%s%s", unused.count ? ", " : "", heading);
	}
	if (guessed.count)
		cl_tell(cl_import_notes(reading->import), "%s: columns guessed: %s",
		        reading->origin.file, guessed.at);
	if (unused.count)
		cl_tell(cl_import_notes(reading->import), "%s: columns not used: %s",
		        reading->origin.file, unused.at);
	cl_text_free(&guessed);
	cl_text_free(&unused);
}

static int64_t *
value_of(const struct reading *reading, const struct cl_csv_column *column)
{
	return &reading->values[column - reading->table.columns.list.at];
}

/* Whether a row cannot be replayed without this value. An empty amount just means none. */
static bool
is_needed(const struct reading *reading, const struct cl_csv_column *column, const char *cell)
{
	if (column->reader.type == CL_CSV_AMOUNT || column->reader.type == CL_CSV_BYTES)
		return *cell && !cl_csv_among(cell, " - none ");
	return column == reading->duration || strcmp(cl_name(column->key), "submit") == 0;
}

static int
read_value(struct reading *reading, const struct cl_csv_column *column, struct cl_error *err)
{
	const char *cell = plain_cell(reading, column);
	int64_t *value = value_of(reading, column);

	*value = CL_UNSET;
	if (column->reader.type < CL_CSV_FLAG)
		return 0;
	if (*cell && !cl_csv_is_unknown(cell) &&
	    !(column->reader.type == CL_CSV_DURATION &&
	      cl_csv_among(cell, " unlimited infinite ")) &&
	    cl_csv_value(&column->reader, cell, value, err) < 0)
		return blame(reading, column, err);
	if (*value < 0 && strcmp(cl_name(column->key), "priority") != 0)
		*value = CL_UNSET;
	if (*value == CL_UNSET && !reading->fault.count && is_needed(reading, column, cell))
		cl_text_printf(&reading->fault, "%s is unknown or negative", cl_name(column->key));
	return 0;
}

/* A log may list one name many times: a script run daily, or a job that was requeued. */
static void
write_name(struct reading *reading)
{
	bool of_nodes = reading->table.columns.of_nodes;
	const char *name = reading->name ? cl_csv_cell(&reading->row, reading->name->index) : "";
	uint64_t *seen;

	if (!*name) {
		cl_json_printf(&reading->json, "name", "%s-%zu", of_nodes ? "node" : "job",
		               reading->csv->rows);
	} else if (of_nodes ||
	           ++*(seen = cl_map_put(&reading->csv->repeats, cl_intern(name))) == 1) {
		cl_json_string(&reading->json, "name", name);
	} else {
		cl_warn(cl_import_notes(reading->import),
		        "%s: names repeat; later rows are called NAME#2, NAME#3 and so on",
		        reading->origin.file);
		cl_json_printf(&reading->json, "name", "%s#%llu", name, (unsigned long long)*seen);
	}
}

static void
write_member(struct reading *reading, const struct cl_csv_column *column)
{
	const char *key = cl_name(column->member),
		   *cell = cl_csv_cell(&reading->row, column->index);
	struct cl_text *json = &reading->json;

	if (column->reader.type == CL_CSV_TEXT) {
		cl_json_string(json, key, cell);
	} else if (column->reader.type == CL_CSV_NAMES) {
		cl_json_array(json, key);
		while (*(cell += strspn(cell, " ,;|"))) {
			cl_json_printf(json, NULL, "%.*s", (int)strcspn(cell, " ,;|"), cell);
			cell += strcspn(cell, " ,;|");
		}
		cl_json_array_end(json);
	} else if (column->reader.type == CL_CSV_FLAG) {
		cl_json_bool(json, key, *value_of(reading, column));
	} else {
		cl_json_thousandths(json, key, *value_of(reading, column));
	}
}

static void
write_record(struct reading *reading, cl_time derived_duration)
{
	struct cl_text *json = &reading->json;
	cl_sym group = 0;

	cl_text_clear(json);
	cl_json_object(json, NULL);
	cl_json_string(json, "kind", reading->table.columns.of_nodes ? "node" : "job");
	write_name(reading);
	if (derived_duration != CL_UNSET)
		cl_json_thousandths(json, "duration", derived_duration);
	CL_EACH (column, reading->table.columns.list) {
		if (column == reading->name ||
		    (column->reader.type < CL_CSV_FLAG ? !*cl_csv_cell(&reading->row, column->index)
		                                       : *value_of(reading, column) == CL_UNSET))
			continue;
		if (column->group != group) {
			if (group)
				cl_json_object_end(json);
			cl_json_object(json, cl_name(group = column->group));
		}
		write_member(reading, column);
	}
	if (group)
		cl_json_object_end(json);
	cl_json_object_end(json);
}

/* Markdown rules off its header with one, and a row of units may have only dashes. */
static bool
is_rule(const struct cl_csv_row *row)
{
	for (size_t i = 0; i < row->cells.count; i++) {
		const char *cell = cl_csv_cell(row, i);

		if (cell[strspn(cell, "-=:+ ")])
			return false;
	}
	return true;
}

/* Why the row is no record at all, or NULL. */
static const char *
furniture(const struct reading *reading)
{
	const struct cl_csv_row *row = &reading->row, *header = &reading->table.header;
	const char *first = "";

	for (size_t i = 0; !*first; i++)
		first = cl_csv_cell(row, i);
	if (row->cells.count == 1 && header->cells.count > 1)
		return "text outside the table";
	if (is_rule(row))
		return "a row of dashes";
	if (row->text.count == header->text.count &&
	    !memcmp(row->text.at, header->text.at, row->text.count) && row->line != header->line)
		return "a repeated header";
	if (cl_csv_among(first, " total totals total: sum subtotal ") ||
	    !strcmp(first, "Grand Total"))
		return "a row of totals";
	return NULL;
}

static int
check_shape(const struct reading *reading, bool may_be_cut, struct cl_error *err)
{
	const struct cl_csv_row *row = &reading->row;
	size_t width = reading->table.header.cells.count, count = row->cells.count;

	while (count > width && !*cl_csv_cell(row, count - 1))
		count--;
	if (row->unclosed)
		return cl_error_set(err, "%s:%zu: a quote is never closed", reading->origin.file,
		                    row->line);
	if (count > width || (count < width && may_be_cut))
		return cl_error_set(err, "%s:%zu: %zu cell%s under %zu headings; %s",
		                    reading->origin.file, row->line, count,
		                    cl_plural((int64_t)count), width,
		                    count > width ? "a cell that holds the separator needs quotes"
		                                  : "the file may have been cut");
	return 0;
}

static int
read_row(struct reading *reading, struct cl_error *err)
{
	const char *other = furniture(reading);
	cl_time duration = CL_UNSET;

	cl_text_clear(&reading->fault);
	if (other) {
		cl_import_report(reading->import, reading->origin, other);
		return 0;
	}
	reading->csv->rows++;
	CL_EACH (column, reading->table.columns.list)
		if (read_value(reading, column, err) < 0)
			return -1;
	if (!reading->duration && reading->start && reading->end) {
		cl_time start = *value_of(reading, reading->start),
			end = *value_of(reading, reading->end);

		if (start != CL_UNSET && end >= start)
			duration = end - start;
		else if (!reading->fault.count)
			cl_text_puts(&reading->fault, "no run time from its start to its end");
	}
	if (reading->fault.count) {
		cl_import_report(reading->import, reading->origin,
		                 cl_name(cl_intern(reading->fault.at)));
		return 0;
	}
	write_record(reading, duration);
	cl_import_used(reading->import);
	return cl_import_record(reading->import, &reading->json, reading->origin, err);
}

static int
read_rows(struct reading *reading, bool open_end, struct cl_error *err)
{
	struct cl_csv_table *table = &reading->table;

	reading->name = cl_csv_column(&table->columns, "name");
	reading->duration = cl_csv_column(&table->columns, "duration");
	reading->start = cl_csv_column(&table->columns, "observed.start");
	reading->end = cl_csv_column(&table->columns, "observed.end");
	reading->values = cl_alloc(table->columns.list.count, sizeof(*reading->values));
	reading->origin.line = table->rows.line;
	if (survey(reading, err) < 0)
		return -1;
	tell_columns(reading);
	while (cl_csv_next(&table->rows, &reading->row)) {
		reading->origin.line = reading->row.line;
		if (check_shape(reading, open_end && table->rows.at == table->rows.end, err) < 0 ||
		    read_row(reading, err) < 0)
			return -1;
	}
	return 0;
}

/* A column's habits show only over all its rows, so the whole table is held. */
static int
gather(struct cl_import *import, struct cl_source *source, struct cl_text *text, bool *open_end,
       struct cl_error *err)
{
	enum { MOST_OTHER_ROWS = 100 }; /* titles, headers and totals */
	struct cl_origin row = { 0 };
	size_t size, row_start = 0;
	bool in_quotes = false;
	char *line;

	for (int64_t rows = -MOST_OTHER_ROWS;; rows += size && !in_quotes) {
		if (!in_quotes) {
			row = cl_source_origin(source);
			row_start = text->count;
		}

		int status = cl_source_read_line(source, &line, &size, err);

		if (status <= 0)
			return status;
		cl_text_add(text, line, size);
		cl_text_putc(text, '\n');
		*open_end = cl_source_line_was_open(source);
		in_quotes = cl_csv_ends_in_quotes(line, size, in_quotes);
		if (in_quotes && text->count - row_start > CL_MAX_LINE)
			return cl_error_set(err,
			                    "%s:%zu: a quote is still open at the limit of 16 MiB",
			                    row.file, row.line);
		if (cl_import_has_room(import, rows, err) < 0)
			return cl_error_at(err, row);
	}
}

static int
read_table(struct cl_import *import, void *state, struct cl_source *source, struct cl_error *err)
{
	struct reading reading = { .import = import,
		                   .csv = state,
		                   .origin = cl_source_origin(source) };
	struct cl_text text = { 0 };
	struct cl_csv_cursor all = { .line = reading.origin.line };
	bool open_end = false;
	int status = gather(import, source, &text, &open_end, err);

	all.at = cl_text_string(&text);
	all.end = all.at + text.count;
	if (status == 0 &&
	    cl_csv_table_find(&reading.table, all, cl_import_options(import), err) < 0)
		status = cl_error_prefix(err, "%s", reading.origin.file);
	if (status == 0)
		status = read_rows(&reading, open_end, err);
	cl_csv_table_free(&reading.table);
	cl_csv_row_free(&reading.row);
	free(reading.values);
	cl_text_free(&reading.json);
	cl_text_free(&reading.scratch);
	cl_text_free(&reading.fault);
	cl_text_free(&text);
	return status;
}

static void
close_csv(void *state)
{
	cl_map_free(&((struct csv *)state)->repeats);
}

const struct cl_importer cl_csv_importer = {
	.name = "csv",
	.state_size = sizeof(struct csv),
	.recognises = recognises,
	.read = read_table,
	.close = close_csv,
};
