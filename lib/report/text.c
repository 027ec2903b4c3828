/* Tables for people. */
#include <ctype.h>

#include "base/clock.h"
#include "report/table.h"

/* Strings in rows and columns; the first row is the heading. */
struct grid {
	size_t rows, columns;
	const char **at;
	bool *numeric; /* by column */
	struct cl_arena arena;
	struct cl_text scratch;
};

void
cl_text_rough_seconds(struct cl_text *text, double seconds)
{
	cl_text_rough_duration(text, (cl_time)round(fmax(fmin(seconds, 9e15), -9e15) * CL_SECOND));
}

/* Three digits or so, and no exponent. */
static void
add_number(struct cl_text *text, double value)
{
	double size = fabs(value);

	if (value == round(value) || size >= 100)
		cl_text_printf(text, "%.0f", value);
	else
		cl_text_printf(text, "%.*f", size >= 0.1 ? 2 : 4, value);
}

static void
add_value(struct cl_text *text, enum cl_cell_unit unit, double value)
{
	if (unit == CL_AS_SECONDS)
		cl_text_rough_seconds(text, value);
	else if (unit == CL_AS_SHARE)
		cl_text_printf(text, "%.1f%%", 100 * value);
	else
		add_number(text, value);
}

void
cl_text_rough_amount(struct cl_text *text, size_t resource, cl_sum amount)
{
	cl_sum step = amount >= 1000 * CL_UNIT ? CL_UNIT : amount >= 10 * CL_UNIT ? 100 : 1;

	cl_text_amount(text, resource, (amount + step / 2) / step * step);
}

void
cl_text_list_amount(struct cl_text *text, size_t resource, cl_sum amount)
{
	if (!amount)
		return;
	cl_text_puts(text, text->count && text->at[text->count - 1] != ' ' ? ", " : "");
	cl_text_rough_amount(text, resource, amount);
	if (resource != CL_MEMORY || amount < 1024 * CL_UNIT)
		cl_text_printf(text, " %s", cl_short_name(cl_resource_name(resource)));
}

const char *
cl_short_name(const char *name)
{
	const char *slash = strrchr(name, '/');

	return slash && slash[1] ? slash + 1 : name;
}

/* A value as people read it: "1h30m", "37.5%", "16Gi". */
static void
text_cell(struct cl_text *text, const struct cl_cell *cell)
{
	if (cell->is_change && cell->real > 0)
		cl_text_putc(text, '+');
	if (cell->text)
		cl_text_printable(text, cell->text);
	else if (cell->unit == CL_AS_INSTANT)
		cl_text_time(text, (cl_time)cell->thousandths);
	else if (cell->unit == CL_AS_AMOUNT)
		cl_text_rough_amount(text, cell->resource, cell->thousandths);
	else if (cell->unit == CL_AS_COUNT || cell->unit == CL_AS_SECONDS)
		add_value(text, cell->unit, (double)cell->thousandths / CL_UNIT);
	else
		add_value(text, cell->unit, cell->real);
	if (cell->has_margin) {
		cl_text_puts(text, " +-");
		add_value(text, cell->unit, cell->margin);
	}
}

static void
set(struct grid *grid, bool sideways, size_t row, size_t column)
{
	size_t index = sideways ? column * grid->columns + row : row * grid->columns + column;

	grid->at[index] = grid->scratch.count ? cl_arena_text(&grid->arena, grid->scratch.at,
	                                                      grid->scratch.count)
	                                      : "-";
	cl_text_clear(&grid->scratch);
}

static void
add_heading(struct cl_text *text, const char *name, const char *member, bool capitals)
{
	if (member) {
		cl_text_printable(text, cl_short_name(member));
		cl_text_puts(text, *name ? " " : "");
	}
	cl_text_printable(text, name);
	for (size_t i = 0; i < text->count; i++)
		if (text->at[i] == '_')
			text->at[i] = ' ';
		else if (capitals)
			text->at[i] = (char)toupper((unsigned char)text->at[i]);
}

static void
fill_headings(struct grid *grid, const struct cl_table *table, const cl_id_vec *columns)
{
	size_t column = 0;

	for (; column < table->key_count; column++) {
		add_heading(&grid->scratch, table->keys[column], NULL, !table->sideways);
		set(grid, table->sideways, 0, column);
	}
	CL_EACH (id, *columns) {
		const struct cl_field *field = &table->fields.at[*id];

		add_heading(&grid->scratch, field->name, field->member, !table->sideways);
		if (!table->sideways)
			grid->numeric[column] = field->unit != CL_AS_TEXT;
		set(grid, table->sideways, 0, column++);
	}
}

static void
fill_rows(struct grid *grid, const struct cl_table *table, const cl_id_vec *columns,
          const cl_id_vec *rows)
{
	const struct cl_cell **cells = cl_calloc(table->fields.count + 1, sizeof(*cells));

	for (size_t r = 0; r < rows->count; r++) {
		const struct cl_row *row = &table->rows.at[rows->at[r]];
		size_t column = 0;

		cl_row_cells(table, row, cells);
		for (; column < table->key_count; column++) {
			cl_text_printable(&grid->scratch, row->keys[column]);
			set(grid, table->sideways, r + 1, column);
		}
		CL_EACH (id, *columns) {
			if (cells[*id])
				text_cell(&grid->scratch, cells[*id]);
			set(grid, table->sideways, r + 1, column++);
		}
	}
	free(cells);
}

static size_t
width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += ((unsigned char)*text & 0xc0) != 0x80;
	return width;
}

static void
write_grid(const struct grid *grid, struct cl_text *out)
{
	size_t *widths = cl_calloc(grid->columns, sizeof(*widths));

	for (size_t i = 0; i < grid->rows * grid->columns; i++)
		widths[i % grid->columns] =
			CL_MAX(widths[i % grid->columns], width_of(grid->at[i]));
	for (size_t i = 0; i < grid->rows * grid->columns; i++) {
		size_t column = i % grid->columns;
		int gap = (int)(widths[column] - width_of(grid->at[i]));
		bool last = column + 1 == grid->columns, right = grid->numeric[column];

		cl_text_printf(out, "  %*s%s%*s%s", right ? gap : 0, "", grid->at[i],
		               right || last ? 0 : gap, "", last ? "\n" : "");
	}
	free(widths);
}

static int
compare_weights(const void *a, const void *b, void *context)
{
	const struct cl_row *rows = context;

	return CL_COMPARE(rows[*(const cl_id *)b].weight, rows[*(const cl_id *)a].weight);
}

/* The rows to show. Returns how many others there are that no shown row stands for. */
static size_t
choose_rows(const struct cl_table *table, const struct cl_table_style *style, cl_id_vec *rows)
{
	size_t hidden = table->rows.count;

	for (cl_id id = 0; id < table->rows.count; id++)
		if (!table->rows.at[id].folded)
			CL_PUSH(*rows, id);
	/* A last row takes no more room than a line that says it is left out. */
	if (!rows->count || rows->count - 1 <= style->most_rows || table->sideways)
		return 0;
	cl_sort(rows->at, rows->count, sizeof(cl_id), compare_weights, table->rows.at);
	rows->count = style->most_rows;
	CL_EACH (id, *rows)
		for (size_t i = *id;
		     i < table->rows.count && (i == *id || table->rows.at[i].folded); i++)
			hidden--;
	return hidden;
}

static void
write_table(const struct cl_table *table, const struct cl_table_style *style, struct cl_text *out)
{
	cl_id_vec columns = cl_table_columns(table, style->wide ? CL_FOR_PROGRAMS : CL_FOR_PEOPLE);
	cl_id_vec rows = { 0 };
	size_t hidden = choose_rows(table, style, &rows);
	size_t down = rows.count + 1, across = table->key_count + columns.count;
	struct grid grid = { .rows = table->sideways ? across : down,
		             .columns = table->sideways ? down : across };

	grid.at = cl_calloc(down * across + 1, sizeof(*grid.at));
	grid.numeric = cl_calloc(grid.columns, sizeof(*grid.numeric));
	fill_headings(&grid, table, &columns);
	fill_rows(&grid, table, &columns, &rows);
	cl_text_printf(out, style->colour ? "\033[1m%s\033[0m\n" : "%s\n", table->title);
	write_grid(&grid, out);
	if (hidden)
		cl_text_printf(out, "  and %zu more: --table %s --all\n", hidden, table->name);
	if (table->note)
		cl_text_printf(out, "  %s\n", table->note);
	CL_FREE_ALL(grid.at, grid.numeric);
	cl_arena_free(&grid.arena);
	cl_text_free(&grid.scratch);
	CL_VEC_FREE(columns);
	CL_VEC_FREE(rows);
}

void
cl_write_text(const cl_tables *tables, const struct cl_table_style *style, struct cl_text *out)
{
	CL_EACH (table, *tables) {
		if (out->count)
			cl_text_putc(out, '\n');
		if ((*table)->cells.count)
			write_table(*table, style, out);
		else
			cl_text_printf(out, "%s: none\n", (*table)->title);
	}
}
