#include "report/table.h"

struct cl_table *
cl_table_add(cl_tables *tables, const char *name, const char *title, const char *const *keys)
{
	struct cl_table *table = cl_calloc(1, sizeof(*table));

	table->name = name;
	table->title = title;
	for (; keys && keys[table->key_count]; table->key_count++)
		table->keys[table->key_count] = keys[table->key_count];
	if (!table->key_count) {
		table->sideways = true;
		cl_row_add(table, NULL);
	}
	CL_PUSH(*tables, table);
	return table;
}

void
cl_table_free(struct cl_table *table)
{
	CL_VEC_FREE(table->fields);
	CL_VEC_FREE(table->rows);
	CL_VEC_FREE(table->cells);
	cl_map_free(&table->numbers);
	cl_arena_free(&table->arena);
	free(table);
}

void
cl_tables_free(cl_tables *tables)
{
	CL_EACH (table, *tables)
		cl_table_free(*table);
	CL_VEC_FREE(*tables);
}

const char *
cl_table_keep(struct cl_table *table, const char *text)
{
	return cl_arena_text(&table->arena, text, strlen(text));
}

void
cl_table_note(struct cl_table *table, const char *line)
{
	table->note = table->note ? cl_name(cl_internf("%s\n  %s", table->note, line)) : line;
}

struct cl_row *
cl_row_add(struct cl_table *table, const char *const *keys)
{
	struct cl_row row = { .first = table->cells.count };

	for (size_t i = 0; keys && i < table->key_count; i++)
		row.keys[i] = cl_table_keep(table, keys[i]);
	CL_PUSH(table->rows, row);
	return &table->rows.at[table->rows.count - 1];
}

struct cl_cell *
cl_put(struct cl_table *table, struct cl_field field)
{
	cl_sym name = cl_intern(field.name), member = field.member ? cl_intern(field.member) : 0;
	uint64_t *number = cl_map_put(&table->numbers, cl_pair(name, member));

	if (!*number) {
		field.name = cl_name(name);
		field.member = member ? cl_name(member) : NULL;
		CL_PUSH(table->fields, field);
		*number = table->fields.count;
	}
	/* One row that has something to tell people shows them the column. */
	if (field.audience == CL_FOR_ALL)
		table->fields.at[*number - 1].audience = CL_FOR_ALL;
	table->rows.at[table->rows.count - 1].count++;
	CL_PUSH(table->cells,
	        (struct cl_cell){ .field = (cl_id)(*number - 1), .unit = field.unit });
	return &table->cells.at[table->cells.count - 1];
}

static struct cl_cell *
put_plain(struct cl_table *table, const char *name, enum cl_audience audience,
          enum cl_cell_unit unit)
{
	return cl_put(table, (struct cl_field){ .name = name, .unit = unit, .audience = audience });
}

void
cl_put_text(struct cl_table *table, const char *name, enum cl_audience audience, const char *text)
{
	if (text && *text)
		put_plain(table, name, audience, CL_AS_TEXT)->text = cl_table_keep(table, text);
}

void
cl_put_count(struct cl_table *table, const char *name, enum cl_audience audience, int64_t count)
{
	put_plain(table, name, audience, CL_AS_COUNT)->thousandths = (cl_sum)count * CL_UNIT;
}

void
cl_put_time(struct cl_table *table, const char *name, enum cl_audience audience,
            enum cl_cell_unit unit, cl_time time)
{
	if (time != CL_UNSET && time != CL_FOREVER)
		put_plain(table, name, audience, unit)->thousandths = time;
}

cl_sum
cl_thousandths(double value)
{
	return (cl_sum)round(fmax(fmin(value, 1e30), -1e30) * CL_UNIT);
}

static struct cl_cell *
put_real(struct cl_table *table, struct cl_field field, double value)
{
	if (!isfinite(value) || fabs(value) > 1e30)
		return NULL;
	struct cl_cell *cell = cl_put(table, field);

	cell->real = value;
	cell->thousandths = cl_thousandths(value);
	return cell;
}

struct cl_cell *
cl_put_real(struct cl_table *table, const char *name, enum cl_audience audience,
            enum cl_cell_unit unit, double value)
{
	return put_real(table, (struct cl_field){ name, unit, audience, NULL, NULL }, value);
}

void
cl_put_amount(struct cl_table *table, const char *name, enum cl_audience audience, size_t resource,
              cl_sum amount)
{
	const char *member = table->of_resources ? NULL : cl_resource_name(resource);
	struct cl_cell *cell = cl_put(
		table, (struct cl_field){ name, CL_AS_AMOUNT, audience, member, "resource" });

	cell->resource = (cl_id)resource;
	cell->thousandths = amount;
}

void
cl_put_by_resource(struct cl_table *table, const char *name, enum cl_audience audience,
                   enum cl_cell_unit unit, size_t resource, double value)
{
	put_real(table,
	         (struct cl_field){ name, unit, audience, cl_resource_name(resource), "resource" },
	         value);
}

/* Lists the columns in next: each follows the one that precedes it in the first row to have it. */
static void
order_by_rows(const struct cl_table *table, cl_id *next, bool *placed)
{
	size_t head = table->fields.count;

	next[head] = CL_NONE;
	CL_EACH (row, table->rows) {
		size_t previous = head;

		for (size_t i = 0; i < row->count; i++) {
			cl_id field = table->cells.at[row->first + i].field;

			if (!placed[field]) {
				next[field] = next[previous];
				next[previous] = field;
				placed[field] = true;
			}
			previous = field;
		}
	}
}

cl_id_vec
cl_table_columns(const struct cl_table *table, enum cl_audience audience)
{
	size_t count = table->fields.count;
	cl_id *next = cl_calloc(count + 1, sizeof(*next));
	bool *pending = cl_calloc(count + 1, sizeof(*pending));
	cl_id_vec columns = { 0 };

	order_by_rows(table, next, pending);
	for (cl_id first = next[count]; first != CL_NONE; first = next[first])
		for (cl_id id = pending[first] ? first : CL_NONE; id != CL_NONE; id = next[id]) {
			const struct cl_field *field = &table->fields.at[id];

			if (field->name != table->fields.at[first].name)
				continue;
			pending[id] = false;
			if (field->audience == CL_FOR_ALL || field->audience == audience)
				CL_PUSH(columns, id);
		}
	CL_FREE_ALL(next, pending);
	return columns;
}

void
cl_row_cells(const struct cl_table *table, const struct cl_row *row, const struct cl_cell **cells)
{
	for (size_t i = 0; i < table->fields.count; i++)
		cells[i] = NULL;
	for (size_t i = 0; i < row->count; i++)
		cells[table->cells.at[row->first + i].field] = &table->cells.at[row->first + i];
}
