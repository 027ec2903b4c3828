#include "import/rows.h"

#include <ctype.h>

#include "import/cells.h"
#include "import/importer.h"

/* From after the opening quote to after the closing one. */
static void
read_quoted(struct cl_row_cursor *cursor, struct cl_text_row *row)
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

/* Returns whether another cell follows. */
static bool
read_cell(struct cl_row_cursor *cursor, struct cl_text_row *row)
{
	const char *at = cursor->at, *separator = cursor->separator;
	size_t start = row->text.count, size = strlen(separator);
	bool more = false;

	while (at < cursor->end && *at == ' ')
		at++;
	if (at < cursor->end && *at == '"' && !cursor->is_literal) {
		cursor->at = at + 1;
		read_quoted(cursor, row);
	}
	for (at = cursor->at; at < cursor->end; at++)
		if (*at == '\n' || (*at == '\r' && !cursor->is_literal) ||
		    (more = *at == *separator && (size_t)(cursor->end - at) >= size &&
		            (size == 1 || memcmp(at, separator, size) == 0)))
			break;
	size_t length = (size_t)(at - cursor->at);

	CL_PUSH(row->cells, (struct cl_text_cell){ start, row->text.count + length });
	cl_text_add(&row->text, cursor->at, length + (more ? size : 0));
	cursor->at = at + (more ? size : at < cursor->end);
	return more;
}

void
cl_row_read(struct cl_row_cursor *cursor, struct cl_text_row *row)
{
	cl_text_clear(&row->text);
	row->cells.count = 0;
	row->unclosed = false;
	row->line = cursor->line++;
	while (read_cell(cursor, row))
		continue;
}

struct cl_text_cell
cl_cell_trim(const char *text, struct cl_text_cell cell)
{
	while (cell.start < cell.end) {
		const char *first = text + cell.start, *last = text + cell.end - 1;

		if (*first == ' ' || *first == '\t')
			cell.start++;
		else if (*last == ' ' || *last == '\t')
			cell.end--;
		else if (last > first && memcmp(first, CL_NO_BREAK_SPACE, 2) == 0)
			cell.start += 2;
		else if (last > first && memcmp(last - 1, CL_NO_BREAK_SPACE, 2) == 0)
			cell.end -= 2;
		else
			break;
	}
	return cell;
}

bool
cl_row_next(struct cl_row_cursor *cursor, struct cl_text_row *row)
{
	bool is_filled = false;

	while (cursor->at < cursor->end && !is_filled) {
		cl_row_read(cursor, row);
		CL_EACH (cell, row->cells) {
			*cell = cl_cell_trim(row->text.at, *cell);
			row->text.at[cell->end] = '\0';
			is_filled |= cell->end > cell->start;
		}
	}
	return is_filled;
}

const char *
cl_row_cell(const struct cl_text_row *row, size_t index)
{
	return index < row->cells.count ? row->text.at + row->cells.at[index].start : "";
}

void
cl_row_free(struct cl_text_row *row)
{
	cl_text_free(&row->text);
	CL_VEC_FREE(row->cells);
}

bool
cl_is_prose(const char *line)
{
	int64_t letters_over_digits = 0;

	for (const char *at = line; *at; at++)
		letters_over_digits +=
			!!isalpha((unsigned char)*at) - !!isdigit((unsigned char)*at);
	return *line == '#' || (!isdigit((unsigned char)*line) && strchr(line, ' ') &&
	                        !strpbrk(line, "|=;\t") && letters_over_digits > -8);
}

const char *
cl_row_why_not_data(const struct cl_text_row *row)
{
	char first[64] = "";
	size_t filled = 0;
	bool is_rule = true;

	CL_EACH (each, row->cells) {
		struct cl_text_cell cell = cl_cell_trim(row->text.at, *each);
		size_t size = cell.end - cell.start;

		if (size && !filled++)
			memcpy(first, row->text.at + cell.start, CL_MIN(size, sizeof(first) - 1));
		is_rule = is_rule && strspn(row->text.at + cell.start, "-=:+ ") >= size;
		if (filled > 1 && !is_rule)
			break;
	}
	/* Markdown rules off its header with one, and a row of units may have only dashes. */
	if (is_rule)
		return filled ? "a row of dashes" : "";
	if (cl_is_among(first, " total totals total: sum subtotal ") ||
	    !strcmp(first, "Grand Total"))
		return "a row of totals";
	return filled == 1 && cl_is_prose(first) ? "text outside the table" : NULL;
}

/* How often the first size bytes occur in the line; 0 if their first byte also stands elsewhere. */
static size_t
count_separators(const char *line, size_t size)
{
	size_t count = 0;

	for (const char *at = line; (at = strchr(at, *line)); at += size, count++)
		if (strncmp(at, line, size) != 0)
			return 0;
	return count;
}

const char *
cl_header_separator(const char *line)
{
	enum { LONGEST = 64 };
	size_t best = 0, needed = 1;

	while (isalnum((unsigned char)*line) || (*line && strchr("\"_ ", *line)))
		line++;
	if (cl_starts_with(line, CL_NO_BREAK_SPACE))
		return NULL;
	for (size_t size = 1; size <= LONGEST && line[size - 1] && line[size - 1] != '"'; size++)
		/* Letters are part of one, as in <SEP>, only if they come again. */
		if (isalnum((unsigned char)line[size - 1]))
			needed = 2;
		else if (line[size - 1] != ' ' && count_separators(line, size) >= needed)
			best = size;
	return best ? cl_name(cl_intern_bytes(line, best)) : NULL;
}

bool
cl_row_ends_in_quotes(const char *line, size_t size, bool in_quotes)
{
	const char *end = line + size;

	for (const char *at = line; (at = memchr(at, '"', (size_t)(end - at))); at++) {
		const char *before = at;

		while (before > line && before[-1] == ' ')
			before--;
		if (in_quotes && at + 1 < end && at[1] == '"')
			at++;
		else
			in_quotes =
				!in_quotes && (before == line || strchr(CL_SEPARATORS, before[-1]));
	}
	return in_quotes;
}
