/* Splits a line into cells, in a table whose columns are lined up with spaces. */
#include "import/slurm/table.h"

void
slurm_split_words(const char *line, cl_cells *cells)
{
	cells->count = 0;
	for (size_t start = strspn(line, " "); line[start]; start += strspn(line + start, " ")) {
		CL_PUSH(*cells, (struct cl_text_cell){ start, start + strcspn(line + start, " ") });
		start = cells->at[cells->count - 1].end;
	}
}

bool
slurm_split_ruled(const char *line, const cl_cells *rule, cl_cells *cells)
{
	size_t size = strlen(line);

	cells->count = 0;
	CL_EACH (column, *rule) {
		/* Trailing spaces may have been trimmed, but no value stops short on the right. */
		bool stops = size > column->start && size < column->end &&
		             line[column->start] == ' ' && line[size - 1] != ' ';

		if ((column->end < size && line[column->end] != ' ') ||
		    (stops && column != rule->at))
			return false;
		CL_PUSH(*cells, (struct cl_text_cell){ CL_MIN(column->start, size),
		                                       CL_MIN(column->end, size) });
	}
	return true;
}

/* The column of a word that is not under a title is that of the words that it is written with. */
static size_t
column_of(const cl_cells *words, size_t word, const cl_cells *titles, size_t column)
{
	const struct cl_text_cell *own = &words->at[word];
	bool follows = word > 0 && own[-1].end + 1 == own->start;
	size_t next = column;

	while (next + 1 < titles->count && titles->at[next].end <= own->start)
		next++;
	if (titles->at[next].start < own->end)
		return next;
	return follows && own[-1].end != titles->at[column].end ? column : next;
}

bool
slurm_split_aligned(const char *line, const cl_cells *titles, cl_cells *cells)
{
	cl_cells words = { 0 };
	size_t column = 0;
	bool aligned = true;

	slurm_split_words(line, &words);
	cells->count = 0;
	CL_EXTEND(*cells, titles->count);
	for (size_t i = 0; i < words.count; i++) {
		column = column_of(&words, i, titles, column);

		struct cl_text_cell *cell = &cells->at[column];

		cell->start = cell->end ? cell->start : words.at[i].start;
		cell->end = words.at[i].end;
	}
	for (size_t i = 0; i < titles->count; i++) {
		const struct cl_text_cell *cell = &cells->at[i], *title = &titles->at[i];

		if (cell->end && cell->start != title->start && cell->end != title->end)
			aligned = false;
		if (i + 1 < titles->count && cell->end > title[1].start)
			aligned = false;
	}
	CL_VEC_FREE(words);
	return aligned;
}
