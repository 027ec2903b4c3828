#include "report/grid.h"

#include <ctype.h>

struct filling {
	struct cl_grid *grid;
	const struct cl_table *table;
	const struct cl_table_style *style;
	cl_id_vec keys, columns, rows; /* those that are shown */
	struct cl_text text;           /* of the next cell */
};

static const char *
readers_word(const struct cl_terms *terms, const char *word, size_t size)
{
	const char *const words[][2] = {
		{ "job", terms->job },
		{ "task", terms->system == CL_KUBERNETES ? terms->job : NULL },
		{ "tenant", terms->tenant },
		{ "queued", terms->system ? "pending" : NULL },
	};

	for (size_t i = 0; i < CL_COUNT(words); i++)
		if (size == strlen(words[i][0]) && tolower((unsigned char)*word) == *words[i][0] &&
		    !strncmp(word + 1, words[i][0] + 1, size - 1))
			return words[i][1];
	return NULL;
}

/* Our own words, with the reader's nouns. Commands and options, from a "--" on, stay. */
static void
add_words(struct cl_text *text, const struct cl_terms *terms, const char *words)
{
	while (*words && !cl_starts_with(words, "--")) {
		size_t size = 0;

		while (isalpha((unsigned char)words[size]))
			size++;
		size_t stem = size - (size > 1 && words[size - 1] == 's');
		const char *theirs = readers_word(terms, words, stem);

		if (theirs) {
			cl_text_printf(text, "%c%s%s",
			               isupper((unsigned char)*words)
			                       ? toupper((unsigned char)*theirs)
			                       : *theirs,
			               theirs + 1, stem < size ? "s" : "");
		} else {
			size = CL_MAX(size, 1);
			cl_text_add(text, words, size);
		}
		words += size;
	}
	cl_text_puts(text, words);
}

static const char *
keep(struct filling *filling)
{
	const char *kept = filling->text.count
	                           ? cl_arena_text(&filling->grid->arena, filling->text.at,
	                                           filling->text.count)
	                           : "-";

	cl_text_clear(&filling->text);
	return kept;
}

static void
set(struct filling *filling, size_t row, size_t column)
{
	size_t across = filling->grid->columns;

	filling->grid
		->at[filling->table->sideways ? column * across + row : row * across + column] =
		keep(filling);
}

/* "jobs_waiting" becomes "pods waiting". It may hold the name of a resource or a label. */
static void
add_phrase(struct filling *filling, const char *name)
{
	struct cl_text words = { 0 };

	cl_text_printable(&words, name);
	for (size_t i = 0; i < words.count; i++)
		if (words.at[i] == '_')
			words.at[i] = ' ';
	add_words(&filling->text, &filling->style->terms, cl_text_string(&words));
	cl_text_free(&words);
}

static void
set_heading(struct filling *filling, size_t column, const char *name, const char *member)
{
	if (member) {
		cl_text_printable(&filling->text, cl_short_name(member));
		cl_text_puts(&filling->text, *name ? " " : "");
	}
	/* What --by names stays as it was typed. */
	if (column < filling->keys.count && !strcmp(filling->table->name, "groups"))
		cl_text_printable(&filling->text, name);
	else
		add_phrase(filling, name);
	set(filling, 0, column);
}

static void
fill_headings(struct filling *filling)
{
	const struct cl_table *table = filling->table;
	size_t column = 0;

	CL_EACH (key, filling->keys)
		set_heading(filling, column++, table->keys[*key], NULL);
	CL_EACH (id, filling->columns) {
		const struct cl_field *field = &table->fields.at[*id];

		if (!table->sideways)
			filling->grid->numeric[column] = field->unit != CL_AS_TEXT;
		set_heading(filling, column++, field->name, field->member);
	}
}

/* Any other key is a name, or a word of the log's, and stays as it is. */
static bool
is_our_word(const struct cl_table *table, const struct cl_row *row, cl_id key)
{
	return (row->is_ours && key + 1 == table->key_count) ||
	       (!strcmp(table->keys[key], "state") &&
	        !strcmp(row->keys[key], cl_state_names[CL_QUEUED]));
}

static void
fill_rows(struct filling *filling)
{
	const struct cl_table *table = filling->table;
	const struct cl_cell **cells = cl_calloc(table->fields.count + 1, sizeof(*cells));

	for (size_t r = 0; r < filling->rows.count; r++) {
		const struct cl_row *row = &table->rows.at[filling->rows.at[r]];
		size_t column = 0;

		cl_row_cells(table, row, cells);
		CL_EACH (key, filling->keys) {
			if (is_our_word(table, row, *key))
				add_phrase(filling, row->keys[*key]);
			else
				cl_text_printable(&filling->text, row->label && !*key
				                                          ? row->label
				                                          : row->keys[*key]);
			set(filling, r + 1, column++);
		}
		CL_EACH (id, filling->columns) {
			if (cells[*id])
				cl_text_cell(&filling->text, cells[*id]);
			if (cells[*id] && filling->style->is_page && !cells[*id]->text &&
			    cells[*id]->unit != CL_AS_INSTANT)
				cl_group_digits(&filling->text);
			set(filling, r + 1, column++);
		}
	}
	free(cells);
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
	size_t hidden = 0;

	for (cl_id id = 0; id < table->rows.count; id++)
		CL_PUSH(*rows, id);
	if (table->sideways || table->whole)
		return 0;
	/* A last row takes no more room than a line that says it is left out. */
	bool fits = !rows->count || rows->count - 1 <= style->most_rows;

	if (fits && !style->is_page)
		return 0;
	cl_sort(rows->at, rows->count, sizeof(cl_id), compare_weights, table->rows.at);
	while (!fits && rows->count > style->most_rows)
		hidden += 1 + table->rows.at[rows->at[--rows->count]].others;
	return hidden;
}

void
cl_grid_open(struct cl_grid *grid, const struct cl_table *table, const struct cl_table_style *style)
{
	struct filling filling = { grid, table, style,
		                   .columns = cl_table_columns(
					   table, style->wide ? CL_FOR_PROGRAMS : CL_FOR_PEOPLE) };

	*grid = (struct cl_grid){ .hidden = choose_rows(table, style, &filling.rows),
		                  .has_heading = table->key_count > 0 };
	for (cl_id key = 0; key < table->key_count; key++)
		if (table->key_count == 1 || CL_ANY(row, table->rows, *row->keys[key]))
			CL_PUSH(filling.keys, key);
	size_t down = filling.rows.count + 1, across = filling.keys.count + filling.columns.count;

	grid->rows = table->sideways ? across : down;
	grid->columns = table->sideways ? down : across;
	grid->at = cl_calloc(down * across + 1, sizeof(*grid->at));
	grid->numeric = cl_calloc(grid->columns + 1, sizeof(*grid->numeric));
	fill_headings(&filling);
	fill_rows(&filling);
	add_words(&filling.text, &style->terms, table->title);
	grid->title = keep(&filling);
	if (table->note) {
		add_words(&filling.text, &style->terms, table->note);
		grid->note = keep(&filling);
	}
	CL_FREE_ALL(filling.keys.at, filling.columns.at, filling.rows.at, filling.text.at);
}

void
cl_grid_close(struct cl_grid *grid)
{
	CL_FREE_ALL(grid->at, grid->numeric);
	cl_arena_free(&grid->arena);
}
