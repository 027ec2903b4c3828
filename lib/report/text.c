/* Tables for people, in a terminal or in Markdown. */
#include <ctype.h>

#include "report/grid.h"

static size_t
width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += ((unsigned char)*text & 0xc0) != 0x80;
	return width;
}

static void
write_grid(const struct cl_grid *grid, bool capitals, struct cl_text *out)
{
	size_t *widths = cl_calloc(grid->columns + 1, sizeof(*widths));

	for (size_t i = 0; i < grid->rows * grid->columns; i++)
		widths[i % grid->columns] =
			CL_MAX(widths[i % grid->columns], width_of(grid->at[i]));
	for (size_t i = 0; i < grid->rows * grid->columns; i++) {
		size_t column = i % grid->columns, start = out->count;
		int gap = (int)(widths[column] - width_of(grid->at[i]));
		bool last = column + 1 == grid->columns, right = grid->numeric[column];

		cl_text_printf(out, "  %*s%s%*s%s", right ? gap : 0, "", grid->at[i],
		               right || last ? 0 : gap, "", last ? "\n" : "");
		for (; capitals && i < grid->columns && start < out->count; start++)
			out->at[start] = (char)toupper((unsigned char)out->at[start]);
	}
	free(widths);
}

static void
write_plain(const struct cl_table *table, const struct cl_grid *grid, bool colour,
            struct cl_text *out)
{
	cl_text_printf(out, colour ? "\033[1m%s\033[0m\n" : "%s\n", grid->title);
	write_grid(grid, !table->sideways, out);
	if (grid->hidden)
		cl_text_printf(out, "  and %zu more: --table %s --all\n", grid->hidden,
		               table->name);
	if (grid->note)
		cl_text_printf(out, "  %s\n", grid->note);
}

void
cl_write_text(const cl_tables *tables, const struct cl_table_style *style, struct cl_text *out)
{
	CL_EACH (table, *tables) {
		struct cl_grid grid;

		cl_grid_open(&grid, *table, style);
		cl_text_puts(out, out->count ? "\n" : "");
		if ((*table)->cells.count)
			write_plain(*table, &grid, style->colour, out);
		else
			cl_text_printf(out, "%s: %s\n", grid.title,
			               (*table)->unfit ? (*table)->unfit : "none");
		cl_grid_close(&grid);
	}
}

/* A forge also makes links of addresses, and of "@name" and "#1", which no backslash prevents. */
static void
add_markdown(struct cl_text *out, const char *text)
{
	for (const char *c = text; *c; c++) {
		bool in_word =
			c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);

		if (strchr("<>&", *c))
			cl_text_puts(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
		else if (strchr("@#", *c))
			cl_text_printf(out, "%c&#8203;", *c);
		else if (strchr("\\`*[]|~$", *c) || (*c == '_' && !in_word) ||
		         (*c == ':' && c[1] == '/') ||
		         (*c == '.' && c > text && tolower((unsigned char)c[-1]) == 'w'))
			cl_text_printf(out, "\\%c", *c);
		else
			cl_text_putc(out, *c);
	}
}

static void
write_markdown_grid(const struct cl_grid *grid, struct cl_text *out)
{
	for (size_t row = 0; row < grid->rows + !grid->has_heading; row++) {
		for (size_t column = 0; column < grid->columns; column++) {
			cl_text_puts(out, column ? " | " : "| ");
			if (row || grid->has_heading)
				add_markdown(out,
				             grid->at[(row - !grid->has_heading) * grid->columns +
				                      column]);
		}
		cl_text_puts(out, " |\n");
		for (size_t column = 0; !row && column < grid->columns; column++)
			cl_text_puts(out, grid->numeric[column] ? "| ---: " : "| --- ");
		cl_text_puts(out, row ? "" : "|\n");
	}
}

void
cl_write_markdown(const cl_tables *tables, const struct cl_table_style *style, struct cl_text *out)
{
	CL_EACH (table, *tables) {
		struct cl_grid grid;

		cl_grid_open(&grid, *table, style);
		cl_text_printf(out, "%s### %s\n\n", out->count ? "\n" : "", grid.title);
		if ((*table)->cells.count)
			write_markdown_grid(&grid, out);
		else
			cl_text_printf(out, "%s\n", (*table)->unfit ? (*table)->unfit : "None.");
		if (grid.hidden)
			cl_text_printf(out, "\nAnd %zu more.\n", grid.hidden);
		if (grid.note && (*table)->cells.count)
			cl_text_printf(out, "\n%s\n", grid.note);
		cl_grid_close(&grid);
	}
}
