#include "import/csv/rows.h"

#include <string.h>

static bool
ends_row(char c)
{
	return c == '\n' || c == '\r';
}

/* From after the opening quote to after the closing one. */
static void
read_quoted(struct cl_csv_cursor *cursor, struct cl_csv_row *row)
{
	while (cursor->at < cursor->end) {
		char c = *cursor->at++;

		if (c == '"') {
			if (cursor->at == cursor->end || *cursor->at != '"')
				return;
			cursor->at++;
		}
		cursor->line += c == '\n';
		cl_text_putc(&row->text, c);
	}
	row->unclosed = true;
}

/* Drops spaces, tabs and no-break spaces from both ends of the cell that starts at *start. */
static void
trim(struct cl_text *text, size_t *start)
{
	while (*start < text->count) {
		const char *first = text->at + *start, *last = text->at + text->count - 1;

		if (*first == ' ' || *first == '\t')
			++*start;
		else if (*last == ' ' || *last == '\t')
			text->count--;
		else if (last > first && memcmp(first, "\xc2\xa0", 2) == 0)
			*start += 2;
		else if (last > first && memcmp(last - 1, "\xc2\xa0", 2) == 0)
			text->count -= 2;
		else
			break;
	}
}

static void
read_cell(struct cl_csv_cursor *cursor, struct cl_csv_row *row)
{
	size_t start = row->text.count;
	const char *from;

	while (cursor->at < cursor->end && *cursor->at == ' ')
		cursor->at++;
	if (cursor->at < cursor->end && *cursor->at == '"') {
		cursor->at++;
		read_quoted(cursor, row);
	}
	from = cursor->at;
	while (cursor->at < cursor->end && *cursor->at != cursor->separator &&
	       !ends_row(*cursor->at))
		cursor->at++;
	cl_text_add(&row->text, from, (size_t)(cursor->at - from));
	trim(&row->text, &start);
	row->filled += row->text.count > start;
	cl_text_putc(&row->text, '\0');
	CL_PUSH(row->cells, start);
}

bool
cl_csv_next(struct cl_csv_cursor *cursor, struct cl_csv_row *row)
{
	while (cursor->at < cursor->end) {
		cl_text_clear(&row->text);
		row->cells.count = row->filled = 0;
		row->unclosed = false;
		row->line = cursor->line++;
		do
			read_cell(cursor, row);
		while (cursor->at < cursor->end && !ends_row(*cursor->at++));
		if (row->filled)
			return true;
	}
	return false;
}

bool
cl_csv_ends_in_quotes(const char *line, size_t size, bool in_quotes)
{
	const char *end = line + size;

	for (const char *at = line; (at = memchr(at, '"', (size_t)(end - at))); at++) {
		const char *before = at;

		while (before > line && before[-1] == ' ')
			before--;
		if (in_quotes && at + 1 < end && at[1] == '"')
			at++;
		else
			in_quotes = !in_quotes &&
			            (before == line || strchr(CL_CSV_SEPARATORS, before[-1]));
	}
	return in_quotes;
}

const char *
cl_csv_cell(const struct cl_csv_row *row, size_t index)
{
	return index < row->cells.count ? row->text.at + row->cells.at[index] : "";
}

void
cl_csv_row_free(struct cl_csv_row *row)
{
	cl_text_free(&row->text);
	CL_VEC_FREE(row->cells);
}
