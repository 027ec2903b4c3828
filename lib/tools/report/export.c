/* Tables for programs: JSON, CSV and Prometheus's text format. */
#include <ctype.h>
#include <string.h>

#include "base/json.h"
#include "base/quantity.h"
#include "tools/report/table.h"

#define MARGIN "_ci95"

/* A walk over a table's rows, with the columns that programs get. */
struct walk {
	const struct cl_table *table;
	cl_id_vec columns;
	const struct cl_cell **cells; /* of the current row, by field */
	struct cl_text word;
};

static struct walk
walk_open(const struct cl_table *table)
{
	return (struct walk){
		.table = table,
		.columns = cl_table_columns(table, CL_FOR_PROGRAMS),
		.cells = cl_alloc(table->fields.count + 1, sizeof(const struct cl_cell *)),
	};
}

static void
walk_close(struct walk *walk)
{
	CL_VEC_FREE(walk->columns);
	free(walk->cells);
	cl_text_free(&walk->word);
}

/* A number in plain units or seconds, which lasts until the next use of the walk's word. */
static const char *
spell(struct walk *walk, const struct cl_cell *cell, bool margin)
{

	cl_text_clear(&walk->word);
	if (margin || cell->unit == CL_AS_NUMBER || cell->unit == CL_AS_SHARE)
		cl_json_real(&walk->word, NULL, margin ? cell->margin : cell->real);
	else
		cl_text_thousandths(&walk->word, cell->thousandths);
	return walk->word.at;
}

static void
write_json_cell(struct walk *walk, const struct cl_cell *cell, const char *key, struct cl_text *out)
{
	if (cell->text) {
		cl_json_string(out, key, cell->text);
		return;
	}
	spell(walk, cell, false);
	cl_json_raw(out, key, walk->word.at, walk->word.count);
	if (cell->has_margin) {
		cl_text_clear(&walk->word);
		cl_text_printf(&walk->word, "%s" MARGIN, key);
		cl_json_real(out, walk->word.at, cell->margin);
	}
}

static void
write_json_row(struct walk *walk, struct cl_text *out)
{
	const char *family = NULL;

	CL_EACH (id, walk->columns) {
		const struct cl_field *field = &walk->table->fields.at[*id];

		if (!walk->cells[*id])
			continue;
		if (family && family != field->name)
			cl_json_object_end(out);
		if (field->member && family != field->name)
			cl_json_object(out, field->name);
		family = field->member ? field->name : NULL;
		write_json_cell(walk, walk->cells[*id], family ? field->member : field->name, out);
	}
	if (family)
		cl_json_object_end(out);
}

static void
write_json_table(const struct cl_table *table, struct cl_text *out)
{
	struct walk walk = walk_open(table);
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
		cl_row_cells(table, row, walk.cells);
		write_json_row(&walk, out);
	}
	for (depth++; depth > 0; depth--)
		cl_json_object_end(out);
	walk_close(&walk);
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
add_csv_heading(struct walk *walk, cl_id id, bool margin, struct cl_text *out)
{
	const struct cl_field *field = &walk->table->fields.at[id];

	cl_text_clear(&walk->word);
	cl_text_printf(&walk->word, "%s%s%s%s", field->name, field->member ? "." : "",
	               field->member ? field->member : "", margin ? MARGIN : "");
	add_csv_text(out, walk->word.at);
}

static void
add_csv_cell(struct walk *walk, const struct cl_cell *cell, bool margin, struct cl_text *out)
{
	if (!cell || (margin && !cell->has_margin))
		cl_text_putc(out, ',');
	else if (cell->text)
		add_csv_text(out, cell->text);
	else
		cl_text_printf(out, "%s,", spell(walk, cell, margin));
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
	struct walk walk = walk_open(table);
	bool *margins = cl_alloc(table->fields.count + 1, sizeof(*margins));

	CL_EACH (cell, table->cells)
		margins[cell->field] |= cell->has_margin;
	for (size_t i = 0; i < table->key_count; i++)
		add_csv_text(out, table->keys[i]);
	CL_EACH (id, walk.columns)
		for (int margin = 0; margin <= margins[*id]; margin++)
			add_csv_heading(&walk, *id, margin, out);
	end_csv_line(out);
	CL_EACH (row, table->rows) {
		cl_row_cells(table, row, walk.cells);
		for (size_t i = 0; i < table->key_count; i++)
			add_csv_text(out, row->keys[i]);
		CL_EACH (id, walk.columns)
			for (int margin = 0; margin <= margins[*id]; margin++)
				add_csv_cell(&walk, walk.cells[*id], margin, out);
		end_csv_line(out);
	}
	free(margins);
	walk_close(&walk);
}

static void
write_csv_values(const struct cl_table *table, struct cl_text *out)
{
	struct walk walk = walk_open(table);
	struct cl_text key = { 0 };

	CL_EACH (row, table->rows) {
		cl_row_cells(table, row, walk.cells);
		cl_text_clear(&key);
		for (size_t i = 0; i < table->key_count; i++)
			cl_text_printf(&key, "%s%s", i ? " / " : "", row->keys[i]);
		CL_EACH (id, walk.columns)
			for (int margin = 0;
			     walk.cells[*id] && margin <= walk.cells[*id]->has_margin; margin++) {
				add_csv_text(out, table->name);
				add_csv_text(out, cl_text_string(&key));
				add_csv_heading(&walk, *id, margin, out);
				add_csv_cell(&walk, walk.cells[*id], margin, out);
				end_csv_line(out);
			}
	}
	cl_text_free(&key);
	walk_close(&walk);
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

static void
add_label(struct cl_text *out, const char *name, const char *value)
{
	cl_text_putc(out, out->at[out->count - 1] == '"' ? ',' : '{');
	/* Prometheus sets "job" itself, and a name may not start with a digit or two underscores.
	 */
	if (!isalpha((unsigned char)*name))
		cl_text_puts(out, "key_");
	for (const char *c = name; *c; c++)
		cl_text_putc(out, isalnum((unsigned char)*c) ? *c : '_');
	cl_text_puts(out, strcmp(name, "job") == 0 ? "_name=\"" : "=\"");
	for (; *value; value++) {
		cl_text_puts(out, strchr("\\\"\n", *value) ? "\\" : "");
		cl_text_putc(out, *value == '\n' ? 'n' : *value);
	}
	cl_text_putc(out, '"');
}

static void
add_metric_name(struct cl_text *out, const struct cl_table *table, const struct cl_field *field,
                bool margin)
{
	static const char *const suffixes[] = {
		[CL_AS_TEXT] = "_info",       [CL_AS_COUNT] = "",
		[CL_AS_NUMBER] = "",          [CL_AS_SHARE] = "_ratio",
		[CL_AS_SECONDS] = "_seconds", [CL_AS_INSTANT] = "_timestamp_seconds",
		[CL_AS_AMOUNT] = "",          [CL_AS_GAUGE] = "",
	};

	cl_text_printf(out, "clsched_%s_%s%s%s", table->name, field->name, margin ? MARGIN : "",
	               suffixes[field->unit]);
}

static void
write_sample(struct walk *walk, const struct cl_row *row, const struct cl_cell *cell, bool margin,
             struct cl_text *out)
{
	const struct cl_table *table = walk->table;
	const struct cl_field *field = &table->fields.at[cell->field];

	add_metric_name(out, table, field, margin);
	for (size_t i = 0; i < table->key_count; i++)
		add_label(out, table->keys[i], row->keys[i]);
	if (field->member)
		add_label(out, field->member_kind, field->member);
	if (cell->text)
		add_label(out, "value", cell->text);
	cl_text_puts(out, out->at[out->count - 1] == '"' ? "} " : " ");
	cl_text_printf(out, "%s\n", cell->text ? "1" : spell(walk, cell, margin));
}

/* A metric's samples must be adjacent, so each family of columns is a pass over the table. */
static void
write_metric(struct walk *walk, const struct cl_field *family, bool margin, struct cl_text *out)
{
	const struct cl_table *table = walk->table;
	bool begun = false;

	CL_EACH (row, table->rows)
		for (size_t i = 0; i < row->count; i++) {
			const struct cl_cell *cell = &table->cells.at[row->first + i];

			if (table->fields.at[cell->field].name != family->name ||
			    (margin && !cell->has_margin))
				continue;
			if (!begun) {
				cl_text_puts(out, "# TYPE ");
				add_metric_name(out, table, family, margin);
				cl_text_puts(out, " gauge\n");
			}
			begun = true;
			write_sample(walk, row, cell, margin, out);
		}
}

void
cl_write_prometheus(const cl_tables *tables, struct cl_text *out)
{
	CL_EACH (table, *tables) {
		struct walk walk = walk_open(*table);
		const char *previous = NULL;

		CL_EACH (id, walk.columns) {
			const struct cl_field *field = &(*table)->fields.at[*id];

			for (int margin = 0; margin <= 1 && field->name != previous; margin++)
				write_metric(&walk, field, margin, out);
			previous = field->name;
		}
		walk_close(&walk);
	}
}
