/* Day-first dates, day numbers and decimal commas, each decided over the whole table. */
#include "base/quantity.h"
#include "import/slurm/table.h"

enum cl_cell_type
slurm_cell_type(enum slurm_kind kind, int field)
{
	if (kind == SLURM_NODE)
		return field >= NODE_EFFECTIVE_CPUS && field <= NODE_SPECIAL_MEMORY ? CL_CELL_AMOUNT
		                                                                    : CL_CELL_TEXT;
	if (kind < SLURM_JOB)
		return (field >= POLICY_SHARES && field <= POLICY_PRIORITY) ||
		                       (field >= POLICY_USAGE_THRESHOLD &&
		                        field <= POLICY_LIMIT_FACTOR)
		               ? CL_CELL_AMOUNT
		               : CL_CELL_TEXT;
	if (field >= JOB_SUBMIT && field <= JOB_EVALUATED)
		return CL_CELL_TIME;
	if (field == JOB_ELAPSED || field == JOB_SUSPENDED || field == JOB_LIMIT ||
	    field == JOB_CPU_TIME)
		return CL_CELL_DURATION;
	return field == JOB_PRIORITY || field == JOB_MOST_MEMORY || field == JOB_MEAN_MEMORY ||
	                       (field >= JOB_ELAPSED_SECONDS && field <= JOB_LEAST_MEMORY)
	               ? CL_CELL_AMOUNT
	               : CL_CELL_TEXT;
}

/* Slurm prints ISO dates or seconds since 1970, and a point only before a unit. */
static bool
is_slurms(const char *cell, enum cl_cell_type type)
{
	size_t digits = strspn(cell, "0123456789");

	if (type == CL_CELL_TIME)
		return !*cell || (digits == 4 && cell[4] == '-') || (digits == 10 && !cell[10]);
	return type != CL_CELL_AMOUNT || !cell[digits] || strchr("KMGTcn-", cell[digits]) ||
	       (cell[digits] == '.' && strpbrk(cell, "KMGT"));
}

bool
slurm_needs_respelling(const struct slurm_table *table, const struct slurm_raw_row *raw)
{
	return CL_ANY(column, table->columns,
	              column->type && !is_slurms(cl_name(raw->field[column->field]), column->type));
}

static const char *
plain_cell(struct cl_text *plain, cl_sym cell)
{
	cl_text_clear(plain);
	cl_cell_plain(plain, cl_name(cell));
	return cl_text_string(plain);
}

/* False if the cell is to stay as it is. A duration is rewritten only where it is in days. */
static bool
respell_cell(const struct cl_cell_reader *reader, const char *cell, struct cl_text *text)
{
	struct cl_error unused;
	cl_time time;

	if (reader->type == CL_CELL_AMOUNT)
		return cl_cell_respell(reader, cell, text);
	if ((reader->type == CL_CELL_DURATION && (!reader->unit || strpbrk(cell, ":-"))) ||
	    cl_cell_value(reader, cell, &time, &unused) < 0)
		return false;
	if (reader->type == CL_CELL_DURATION)
		cl_text_printf(text, "0:%lld",
		               (long long)(cl_after(time, CL_SECOND / 2) / CL_SECOND));
	else
		cl_text_thousandths(text, time);
	return true;
}

void
slurm_respell(struct slurm_table *table)
{
	struct cl_cell_reader readers[CL_CELL_TIME + 1], *times = &readers[CL_CELL_TIME];
	struct cl_text plain = { 0 }, text = { 0 };
	struct cl_error unused;

	for (enum cl_cell_type type = 0; type <= CL_CELL_TIME; type++)
		readers[type] =
			(struct cl_cell_reader){ .type = type,
			                         .separator =
			                                 table->separator ? *table->separator : ' ',
			                         .zone = table->dump->import->options.zone };
	CL_EACH (raw, table->waiting)
		CL_EACH (column, table->columns)
			if (column->type)
				cl_cell_observe(&readers[column->type],
				                plain_cell(&plain, raw->field[column->field]));
	/* Slurm's clock does not start at 0, so these are no seconds. */
	if (times->format.numbers && !times->format.other_than_days) {
		times->unit = cl_cell_unit("serial", CL_CELL_TIME);
		readers[CL_CELL_DURATION].unit = cl_cell_unit("days", CL_CELL_DURATION);
	}
	/* Where the dates disagree, each is read alone, and an ambiguous one is reported later. */
	cl_cell_infer_unit(times, &unused);
	CL_EACH (raw, table->waiting) {
		const struct slurm_raw_row given = *raw;

		CL_EACH (column, table->columns) {
			cl_text_clear(&text);
			if (column->type &&
			    respell_cell(&readers[column->type],
			                 plain_cell(&plain, given.field[column->field]), &text))
				raw->field[column->field] = cl_intern(text.at);
		}
	}
	cl_text_free(&plain);
	cl_text_free(&text);
}
