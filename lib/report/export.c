/* Tables for programs: JSON, CSV and Prometheus's text format. */
#include <ctype.h>

#include "base/json.h"
#include "base/quantity.h"
#include "report/table.h"

/* A position in a table's rows, with the columns that programs get. */
struct cursor {
	const struct cl_table *table;
	cl_id_vec columns;
	const struct cl_cell **cells; /* of the current row, by field */
	struct cl_text word;
	const char *labels[CL_MAX_KEYS]; /* the keys, as Prometheus names them */
};

static struct cursor
cursor_open(const struct cl_table *table)
{
	return (struct cursor){
		.table = table,
		.columns = cl_table_columns(table, CL_FOR_PROGRAMS),
		.cells = cl_calloc(table->fields.count + 1, sizeof(const struct cl_cell *)),
	};
}

static void
cursor_close(struct cursor *cursor)
{
	CL_VEC_FREE(cursor->columns);
	free(cursor->cells);
	cl_text_free(&cursor->word);
}

/* A number in plain units or seconds, which lasts until the next use of the cursor's word. */
static const char *
spell(struct cursor *cursor, const struct cl_cell *cell)
{
	cl_text_clear(&cursor->word);
	if (cell->unit == CL_AS_NUMBER || cell->unit == CL_AS_SHARE)
		cl_json_real(&cursor->word, NULL, cell->real);
	else
		cl_text_thousandths(&cursor->word, cell->thousandths);
	return cursor->word.at;
}

static void
write_json_row(struct cursor *cursor, struct cl_text *out)
{
	const char *family = NULL;

	CL_EACH (id, cursor->columns) {
		const struct cl_field *field = &cursor->table->fields.at[*id];
		const struct cl_cell *cell = cursor->cells[*id];

		if (!cell)
			continue;
		const char *key = field->member ? field->member : field->name,
			   *number = spell(cursor, cell);

		if (family && family != field->name)
			cl_json_object_end(out);
		if (field->member && family != field->name)
			cl_json_object(out, field->name);
		family = field->member ? field->name : NULL;
		if (cell->text)
			cl_json_string(out, key, cell->text);
		else
			cl_json_raw(out, key, number, strlen(number));
	}
	if (family)
		cl_json_object_end(out);
}

static void
write_json_table(const struct cl_table *table, struct cl_text *out)
{
	struct cursor cursor = cursor_open(table);
	size_t depth = 0;

	cl_json_object(out, table->name);
	CL_EACH (row, table->rows) {
		size_t shared = 0;

		while (shared + 1 < depth && strcmp(row->keys[shared], row[-1].keys[shared]) == 0)
			shared++;
		for (; depth > shared; depth--)
			cl_json_object_end(out);
		for (; depth < table->key_count; depth++)
			cl_json_object(out, row->keys[depth]);
		cl_row_cells(table, row, cursor.cells);
		write_json_row(&cursor, out);
	}
	for (depth++; depth > 0; depth--)
		cl_json_object_end(out);
	cursor_close(&cursor);
}

void
cl_write_json(const cl_tables *tables, struct cl_text *out)
{
	cl_json_object(out, NULL);
	CL_EACH (table, *tables)
		write_json_table(*table, out);
	cl_json_object_end(out);
	cl_text_putc(out, '\n');
}

/* A leading apostrophe keeps a spreadsheet from taking the text for a formula. */
static void
add_csv_text(struct cl_text *out, const char *text)
{
	const char *first = text + strspn(text, " ");
	bool quoted = strpbrk(text, ",;\"\t\r\n") != NULL;

	cl_text_puts(out, quoted ? "\"" : "");
	cl_text_puts(out, *first && strchr("=+-@\t\r\n", *first) ? "'" : "");
	for (; *text; text++) {
		cl_text_puts(out, *text == '"' ? "\"" : "");
		cl_text_putc(out, *text);
	}
	cl_text_puts(out, quoted ? "\"," : ",");
}

static void
add_csv_heading(struct cursor *cursor, cl_id id, struct cl_text *out)
{
	const struct cl_field *field = &cursor->table->fields.at[id];

	cl_text_clear(&cursor->word);
	cl_text_printf(&cursor->word, "%s%s%s", field->name, field->member ? "." : "",
	               field->member ? field->member : "");
	add_csv_text(out, cursor->word.at);
}

static void
add_csv_cell(struct cursor *cursor, const struct cl_cell *cell, struct cl_text *out)
{
	if (!cell)
		cl_text_putc(out, ',');
	else if (cell->text)
		add_csv_text(out, cell->text);
	else
		cl_text_printf(out, "%s,", spell(cursor, cell));
}

/* Every field ends with a comma, and the last of a line becomes its newline. */
static void
end_csv_line(struct cl_text *out)
{
	if (out->count)
		out->at[out->count - 1] = '\n';
}

static void
write_csv_grid(const struct cl_table *table, struct cl_text *out)
{
	struct cursor cursor = cursor_open(table);

	for (size_t i = 0; i < table->key_count; i++)
		add_csv_text(out, table->keys[i]);
	CL_EACH (id, cursor.columns)
		add_csv_heading(&cursor, *id, out);
	end_csv_line(out);
	CL_EACH (row, table->rows) {
		cl_row_cells(table, row, cursor.cells);
		for (size_t i = 0; i < table->key_count; i++)
			add_csv_text(out, row->keys[i]);
		CL_EACH (id, cursor.columns)
			add_csv_cell(&cursor, cursor.cells[*id], out);
		end_csv_line(out);
	}
	cursor_close(&cursor);
}

static void
write_csv_values(const struct cl_table *table, struct cl_text *out)
{
	struct cursor cursor = cursor_open(table);
	struct cl_text key = { 0 };

	CL_EACH (row, table->rows) {
		cl_row_cells(table, row, cursor.cells);
		cl_text_clear(&key);
		for (size_t i = 0; i < table->key_count; i++)
			cl_text_printf(&key, "%s%s", i ? " / " : "", row->keys[i]);
		CL_EACH (id, cursor.columns)
			if (cursor.cells[*id]) {
				add_csv_text(out, table->name);
				add_csv_text(out, cl_text_string(&key));
				add_csv_heading(&cursor, *id, out);
				add_csv_cell(&cursor, cursor.cells[*id], out);
				end_csv_line(out);
			}
	}
	cl_text_free(&key);
	cursor_close(&cursor);
}

void
cl_write_csv(const cl_tables *tables, struct cl_text *out)
{
	if (tables->count == 1) {
		write_csv_grid(tables->at[0], out);
		return;
	}
	cl_text_puts(out, "table,key,column,value\n");
	CL_EACH (table, *tables)
		write_csv_values(*table, out);
}

static bool
is_label_taken(const struct cursor *cursor, size_t keys, const char *name)
{
	for (size_t i = 0; i < keys; i++)
		if (strcmp(cursor->labels[i], name) == 0)
			return true;
	CL_EACH (cell, cursor->table->cells) {
		const struct cl_field *field = &cursor->table->fields.at[cell->field];

		if ((field->member && strcmp(field->member_kind, name) == 0) ||
		    (cell->text && strcmp(name, "value") == 0))
			return true;
	}
	return false;
}

/* Prometheus sets "job" itself, and a name may not start with a digit or two underscores. */
static void
name_labels(struct cursor *cursor)
{
	for (size_t i = 0; i < cursor->table->key_count; i++) {
		const char *key = cursor->table->keys[i];

		cl_text_clear(&cursor->word);
		cl_text_puts(&cursor->word, isalpha((unsigned char)*key) ? "" : "key_");
		for (const char *c = key; *c; c++)
			cl_text_putc(&cursor->word, isalnum((unsigned char)*c) ? *c : '_');
		cl_text_puts(&cursor->word, strcmp(key, "job") == 0 ? "_name" : "");
		cursor->labels[i] = cl_name(cl_intern(cursor->word.at));
		for (int number = 2; is_label_taken(cursor, i, cursor->labels[i]); number++)
			cursor->labels[i] = cl_name(cl_internf("%s_%d", cursor->word.at, number));
	}
}

static void
add_label(struct cl_text *out, const char *name, const char *value)
{
	cl_text_printf(out, "%c%s=\"", out->at[out->count - 1] == '"' ? ',' : '{', name);
	for (; *value; value++) {
		cl_text_puts(out, strchr("\\\"\n", *value) ? "\\" : "");
		cl_text_putc(out, *value == '\n' ? 'n' : *value);
	}
	cl_text_putc(out, '"');
}

static void
add_metric_name(struct cl_text *out, const struct cl_table *table, const struct cl_field *field)
{
	static const char *const suffixes[] = {
		[CL_AS_TEXT] = "_info",       [CL_AS_COUNT] = "",
		[CL_AS_NUMBER] = "",          [CL_AS_SHARE] = "_ratio",
		[CL_AS_SECONDS] = "_seconds", [CL_AS_INSTANT] = "_timestamp_seconds",
		[CL_AS_AMOUNT] = "",          [CL_AS_GAUGE] = "",
	};

	cl_text_printf(out, "clsched_%s_%s%s", table->name, field->name, suffixes[field->unit]);
}

static void
write_sample(struct cursor *cursor, const struct cl_row *row, const struct cl_cell *cell,
             struct cl_text *out)
{
	const struct cl_table *table = cursor->table;
	const struct cl_field *field = &table->fields.at[cell->field];

	add_metric_name(out, table, field);
	for (size_t i = 0; i < table->key_count; i++)
		add_label(out, cursor->labels[i], row->keys[i]);
	if (field->member)
		add_label(out, field->member_kind, field->member);
	if (cell->text)
		add_label(out, "value", cell->text);
	cl_text_puts(out, out->at[out->count - 1] == '"' ? "} " : " ");
	cl_text_printf(out, "%s\n", cell->text ? "1" : spell(cursor, cell));
}

/* A metric's samples must be adjacent, so each family of columns is a pass over the table. */
static void
write_metric(struct cursor *cursor, const struct cl_field *family, struct cl_text *out)
{
	const struct cl_table *table = cursor->table;

	cl_text_puts(out, "# TYPE ");
	add_metric_name(out, table, family);
	cl_text_puts(out, " gauge\n");
	CL_EACH (row, table->rows)
		for (size_t i = 0; i < row->count; i++) {
			const struct cl_cell *cell = &table->cells.at[row->first + i];

			if (table->fields.at[cell->field].name == family->name)
				write_sample(cursor, row, cell, out);
		}
}

void
cl_write_prometheus(const cl_tables *tables, struct cl_text *out)
{
	CL_EACH (table, *tables) {
		struct cursor cursor = cursor_open(*table);
		const char *previous = NULL;

		name_labels(&cursor);
		CL_EACH (id, cursor.columns) {
			const struct cl_field *field = &(*table)->fields.at[*id];

			if (field->name != previous)
				write_metric(&cursor, field, out);
			previous = field->name;
		}
		cursor_close(&cursor);
	}
}
