/*
 * CSV and TSV tables of jobs, nodes or instance types. A table is read twice: first for its format,
 * such as decimal commas and the order of day and month, and then for its records.
 */
#include "base/json.h"
#include "import/csv/offers.h"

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
	struct cl_text_row row;
	const struct cl_csv_column *name, *duration, *start, *end; /* each may be NULL */
	int64_t *values;                                           /* by column, or CL_UNSET */
	struct cl_text json, scratch;
	struct cl_map types; /* the rows of each instance type */
	cl_sym fault;        /* why the row is reported, or 0 */
	cl_sym defaulted;    /* what its "unmodelled" says, or 0 */
};

static bool
recognises(const struct cl_import *import, const char *head, size_t size)
{
	const struct cl_import_options *options = &import->options;
	struct cl_csv_table table = { 0 };
	struct cl_error ignored;
	size_t blank = 0;

	while (blank < size && head[blank] && strchr(" \t\r\n", head[blank]))
		blank++;
	if (blank == size || head[blank] == '{' || head[blank] == '[')
		return false;
	if (options->map)
		return true;
	bool found = cl_csv_table_find(&table,
	                               (struct cl_row_cursor){ head, head + size, 1, ",", false },
	                               options, &ignored) == 0 &&
	             table.columns.list.count >= 2;
	cl_csv_table_free(&table);
	return found;
}

static const char *
plain_cell(struct reading *reading, const struct cl_csv_column *column)
{
	cl_text_clear(&reading->scratch);
	cl_cell_plain(&reading->scratch, cl_row_cell(&reading->row, column->index));
	if (reading->table.columns.of_offers && column->reader.type >= CL_CELL_INTEGER)
		return cl_offer_number(&reading->scratch);
	return cl_text_string(&reading->scratch);
}

static int
locate_error(const struct reading *reading, const struct cl_csv_column *column,
             struct cl_error *err)
{
	return cl_error_prefix(err, "%s:%zu: %s (column \"%s\")", reading->origin.file,
	                       reading->origin.line, cl_name(column->key),
	                       cl_name(column->heading));
}

static int
infer_formats(struct reading *reading, struct cl_error *err)
{
	struct cl_row_cursor cursor = reading->table.rows;
	struct cl_column_format all = { 0 };

	while (cl_row_next(&cursor, &reading->row)) {
		CL_EACH (column, reading->table.columns.list)
			if (column->reader.type >= CL_CELL_INTEGER)
				cl_cell_observe(&column->reader, plain_cell(reading, column));
		if (reading->table.columns.of_offers)
			++*cl_map_put(&reading->types,
			              cl_type_in_row(&reading->table.columns, &reading->row));
	}
	CL_EACH (column, reading->table.columns.list) {
		all.decimal_comma |= column->reader.format.decimal_comma;
		all.decimal_point |= column->reader.format.decimal_point;
		all.day_first |= column->reader.format.day_first;
		all.month_first |= column->reader.format.month_first;
	}
	CL_EACH (column, reading->table.columns.list) {
		struct cl_column_format *format = &column->reader.format;

		if (!format->decimal_comma && !format->decimal_point) {
			format->decimal_comma = all.decimal_comma;
			format->decimal_point = all.decimal_point;
		}
		if (!format->day_first && !format->month_first &&
		    all.day_first != all.month_first) {
			format->day_first = all.day_first;
			format->month_first = all.month_first;
		}
		if (cl_cell_infer_unit(&column->reader, err) < 0)
			return locate_error(reading, column, err);
		if (column->reader.type == CL_CELL_BYTES && !column->reader.unit &&
		    format->numbers && format->most_digits < 7 &&
		    !(reading->table.columns.of_offers &&
		      !strcmp(cl_name(column->member), "memory")))
			cl_warn(reading->import->notes,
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
		const char *heading = cl_row_cell(&table->header, i);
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
		cl_tell(reading->import->notes, "%s: columns guessed: %s", reading->origin.file,
		        guessed.at);
	if (unused.count)
		cl_tell(reading->import->notes, "%s: columns not used: %s", reading->origin.file,
		        unused.at);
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
	if (reading->table.columns.of_offers && !column->group)
		return false;
	if (column->reader.type == CL_CELL_AMOUNT || column->reader.type == CL_CELL_BYTES)
		return *cell && !cl_is_among(cell, " - none ") &&
		       !(reading->table.columns.of_offers &&
		         !strcmp(cl_name(column->member), "gpu"));
	return column == reading->duration || strcmp(cl_name(column->key), "submit") == 0;
}

static void
note_defaulted(struct reading *reading, const struct cl_csv_column *column)
{
	reading->defaulted = cl_internf("%s is missing or cannot be read", cl_name(column->key));
}

static int
read_value(struct reading *reading, const struct cl_csv_column *column, struct cl_error *err)
{
	const char *cell = plain_cell(reading, column);
	int64_t *value = value_of(reading, column);

	*value = CL_UNSET;
	if (column->index >= reading->row.cells.count ||
	    (column->reader.type >= CL_CELL_FLAG && (*cell == '#' || *cell == '?')))
		note_defaulted(reading, column);
	if (column->reader.type < CL_CELL_FLAG)
		return 0;
	if (*cell && !cl_cell_is_unknown(cell) &&
	    !(column->reader.type == CL_CELL_DURATION &&
	      cl_is_among(cell, " unlimited infinite ")) &&
	    cl_cell_value(&column->reader, cell, value, err) < 0)
		return locate_error(reading, column, err);
	if (*value < 0 && strcmp(cl_name(column->key), "priority") != 0) {
		/* -1 is how logs say "none". */
		if (*value != CL_UNSET && strcmp(cell, "-1") != 0)
			note_defaulted(reading, column);
		*value = CL_UNSET;
	}
	if (*value == CL_UNSET && !reading->fault && is_needed(reading, column, cell))
		reading->fault = cl_internf("%s is unknown or negative", cl_name(column->key));
	return 0;
}

/* A log may list one name many times: a script run daily, or a job that was requeued. */
static void
write_name(struct reading *reading)
{
	bool of_nodes = reading->table.columns.of_nodes;
	const char *name = reading->name ? cl_row_cell(&reading->row, reading->name->index) : "";
	uint64_t *seen;

	if (!*name) {
		cl_json_printf(&reading->json, "name", "%s-%zu", of_nodes ? "node" : "job",
		               reading->csv->rows);
	} else if (of_nodes ||
	           ++*(seen = cl_map_put(&reading->csv->repeats, cl_intern(name))) == 1) {
		cl_json_string(&reading->json, "name", name);
	} else {
		cl_warn(reading->import->notes,
		        "%s: names repeat; later rows are called NAME#2, NAME#3 and so on",
		        reading->origin.file);
		cl_json_printf(&reading->json, "name", "%s#%llu", name, (unsigned long long)*seen);
	}
}

static void
write_member(struct reading *reading, const struct cl_csv_column *column)
{
	const char *key = cl_name(column->member),
		   *cell = cl_row_cell(&reading->row, column->index);
	struct cl_text *json = &reading->json;

	if (column->reader.type == CL_CELL_TEXT) {
		cl_json_string(json, key, cell);
	} else if (column->reader.type == CL_CELL_NAMES) {
		cl_json_array(json, key);
		while (*(cell += strspn(cell, " ,;|"))) {
			cl_json_printf(json, NULL, "%.*s", (int)strcspn(cell, " ,;|"), cell);
			cell += strcspn(cell, " ,;|");
		}
		cl_json_array_end(json);
	} else if (column->reader.type == CL_CELL_FLAG) {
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

	cl_write_start(json, reading->table.columns.of_nodes ? "node" : "job", 0);
	write_name(reading);
	if (reading->defaulted) {
		cl_import_warn(reading->import, reading->origin, cl_name(reading->defaulted));
		cl_write_unmodelled(json, reading->defaulted);
	}
	cl_write_time(json, "duration", derived_duration);
	CL_EACH (column, reading->table.columns.list) {
		if (column == reading->name ||
		    (column->reader.type < CL_CELL_FLAG
		             ? !*cl_row_cell(&reading->row, column->index)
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

/* Why the row is no record at all, or NULL. */
static const char *
why_not_data(const struct reading *reading)
{
	const struct cl_text_row *row = &reading->row, *header = &reading->table.header;

	if (row->text.count == header->text.count &&
	    !memcmp(row->text.at, header->text.at, row->text.count) && row->line != header->line)
		return "a repeated header";
	return header->cells.count > 1 ? cl_row_why_not_data(row) : NULL;
}

static int
check_shape(const struct reading *reading, bool may_be_cut, struct cl_error *err)
{
	const struct cl_text_row *row = &reading->row;
	size_t width = reading->table.header.cells.count, count = row->cells.count;

	while (count > width && !*cl_row_cell(row, count - 1))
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

/* Whether the row is whole, and is of a job that was cancelled or still waits. */
static bool
never_ran(const struct reading *reading)
{
	const struct cl_csv_column *state =
		cl_csv_column(&reading->table.columns, "observed.state");

	if (reading->defaulted || (reading->duration && *value_of(reading, reading->duration) > 0))
		return false;
	if (reading->start && *value_of(reading, reading->start) != CL_UNSET)
		return false;
	return state ? cl_is_among(cl_row_cell(&reading->row, state->index),
	                           " cancelled canceled killed deleted failed pending queued ")
	             : reading->start != NULL;
}

static int
read_row(struct reading *reading, struct cl_error *err)
{
	const char *other = why_not_data(reading);
	cl_time duration = CL_UNSET;

	reading->fault = reading->defaulted = 0;
	if (other) {
		cl_import_skip(reading->import, reading->origin, other);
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
		else if (!reading->fault)
			reading->fault = cl_intern("no run time from its start to its end");
	}
	if (reading->fault) {
		(never_ran(reading) ? cl_import_skip : cl_import_drop)(
			reading->import, reading->origin, cl_name(reading->fault));
		return 0;
	}
	if (reading->table.columns.of_offers)
		return cl_import_offers(reading->import,
		                        &(struct cl_offer_row){ &reading->table.columns,
		                                                &reading->row, reading->values,
		                                                &reading->types, reading->defaulted,
		                                                reading->origin },
		                        err);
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
	reading->values = cl_calloc(table->columns.list.count, sizeof(*reading->values));
	reading->origin.line = table->rows.line;
	if (infer_formats(reading, err) < 0)
		return -1;
	tell_columns(reading);
	while (cl_row_next(&table->rows, &reading->row)) {
		reading->origin.line = reading->row.line;
		if (check_shape(reading, open_end && table->rows.at == table->rows.end, err) < 0 ||
		    read_row(reading, err) < 0)
			return -1;
	}
	return 0;
}

/* A column's format shows only over all its rows, so the whole table is held. */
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
		in_quotes = cl_row_ends_in_quotes(line, size, in_quotes);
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
	struct cl_row_cursor all = { .line = reading.origin.line };
	bool open_end = false;
	int status = gather(import, source, &text, &open_end, err);

	all.at = cl_text_string(&text);
	all.end = all.at + text.count;
	if (status == 0 && cl_csv_table_find(&reading.table, all, &import->options, err) < 0)
		status = cl_error_prefix(err, "%s", reading.origin.file);
	if (status == 0)
		status = read_rows(&reading, open_end, err);
	cl_csv_table_free(&reading.table);
	cl_row_free(&reading.row);
	free(reading.values);
	cl_map_free(&reading.types);
	cl_text_free(&reading.json);
	cl_text_free(&reading.scratch);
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
	.quotes_span_lines = true,
	.recognises = recognises,
	.read = read_table,
	.close = close_csv,
};
