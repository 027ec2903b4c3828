/* Tables of typed cells. A report fills them once, and each format reads the same ones. */
#pragma once

#include "base/map.h"
#include "metrics/groups.h"

/* People get this many rows of a table, unless they ask for all. */
enum { CL_ROWS_SHOWN = 20 };

enum cl_cell_unit {
	CL_AS_TEXT,
	CL_AS_GAUGE, /* text that is set like a number */
	CL_AS_COUNT,
	CL_AS_NUMBER,
	CL_AS_SHARE,   /* of 1; a percentage for people */
	CL_AS_SECONDS, /* a length of time */
	CL_AS_INSTANT,
	CL_AS_AMOUNT, /* of a resource */
};

/* Who sees a column. */
enum cl_audience { CL_FOR_ALL, CL_FOR_PROGRAMS, CL_FOR_PEOPLE };

struct cl_field {
	const char *name;
	enum cl_cell_unit unit;
	enum cl_audience audience;
	const char *member; /* a resource or label, for a column that is one of a family; or NULL */
	const char *member_kind;
};

struct cl_cell {
	cl_id field;
	enum cl_cell_unit unit; /* its field's, but for the odd row */
	cl_id resource;         /* of an amount */
	bool has_margin;
	bool is_change; /* people are shown its sign */
	const char *text;
	cl_sum thousandths; /* of a count, time or amount */
	double real;        /* a number or share */
	double margin;      /* half its 95% confidence interval, in seconds or plain units */
};

struct cl_row {
	const char *keys[CL_MAX_KEYS];
	size_t first, count; /* its cells */
	double weight;       /* where there are too many rows, people are shown the weightiest */
	const char *label;   /* for people, in place of the first key; or NULL */
	bool is_ours;        /* its last key is no name but our own words, such as "jobs_waiting" */
	size_t others;       /* jobs besides one that it stands for */
};

/* Rows with the same leading keys are adjacent. A table with no keys has one row. */
struct cl_table {
	const char *name, *title;
	const char *keys[CL_MAX_KEYS];
	size_t key_count;
	bool sideways;     /* for people, each row is a column */
	bool of_resources; /* a row or a column names the resource, so amounts need not */
	bool whole;        /* people get every row, in order */
	bool dull;         /* it would tell people nothing */
	const char *note;  /* for people, under the table; or NULL */
	const char *unfit; /* why the input cannot fill it, in place of "none"; or NULL */
	CL_VEC(struct cl_field) fields;
	CL_VEC(struct cl_row) rows;
	CL_VEC(struct cl_cell) cells;
	struct cl_map numbers;
	struct cl_arena arena;
};

typedef CL_VEC(struct cl_table *) cl_tables;

/* keys names the key columns, and ends with NULL. Strings given to this function are not copied. */
struct cl_table *cl_table_add(cl_tables *, const char *name, const char *title,
                              const char *const *keys);
#define CL_KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })
void cl_table_free(struct cl_table *);
void cl_tables_free(cl_tables *);

/* Starts a row, with a value for each key. The functions below fill the last row. */
struct cl_row *cl_row_add(struct cl_table *, const char *const *keys);
/* A column exists from its first cell on. */
struct cl_cell *cl_put(struct cl_table *, struct cl_field);
/* These add nothing for NULL or empty text, a real that is not finite, or an unset time. */
void cl_put_text(struct cl_table *, const char *name, enum cl_audience, const char *);
void cl_put_count(struct cl_table *, const char *name, enum cl_audience, int64_t);
void cl_put_time(struct cl_table *, const char *name, enum cl_audience, enum cl_cell_unit, cl_time);
/* In plain units or seconds. Returns the cell, or NULL. */
struct cl_cell *cl_put_real(struct cl_table *, const char *name, enum cl_audience,
                            enum cl_cell_unit, double);
void cl_put_amount(struct cl_table *, const char *name, enum cl_audience, size_t resource, cl_sum);
void cl_put_by_resource(struct cl_table *, const char *name, enum cl_audience, enum cl_cell_unit,
                        size_t resource, double);
/* Adds a line to the note. */
void cl_table_note(struct cl_table *, const char *);
/* A copy that lasts as long as the table. */
const char *cl_table_keep(struct cl_table *, const char *);

/* The ids of the columns for one audience, with each family together. The caller frees it. */
cl_id_vec cl_table_columns(const struct cl_table *, enum cl_audience);
/* Fills cells, which is indexed by field, with the row's cells or NULL. */
void cl_row_cells(const struct cl_table *, const struct cl_row *, const struct cl_cell **cells);

cl_sum cl_thousandths(double);

/* An amount to three digits or so. */
void cl_text_rough_amount(struct cl_text *, size_t resource, cl_sum);
/* Adds an amount, unless it is 0, to a list such as "4 cpu, 8Gi, 1 gpu". */
void cl_text_list_amount(struct cl_text *, size_t resource, cl_sum);
/* "gpu" for "nvidia.com/gpu". */
const char *cl_short_name(const char *);
/* A length of time in its two largest units. */
void cl_text_rough_seconds(struct cl_text *, double);

void cl_text_cell(struct cl_text *, const struct cl_cell *);
/* Puts commas in the number that the text starts with. */
void cl_group_digits(struct cl_text *);

struct cl_table_style {
	size_t most_rows; /* of each table */
	bool wide;        /* show the columns meant for programs too */
	bool colour;
	bool is_page;          /* digits are grouped, and the weightiest rows come first */
	struct cl_terms terms; /* the reader's words, or zeroed */
};

void cl_write_text(const cl_tables *, const struct cl_table_style *, struct cl_text *);
void cl_write_markdown(const cl_tables *, const struct cl_table_style *, struct cl_text *);
void cl_write_json(const cl_tables *, struct cl_text *);
/* One table as it is; several as rows of table, key, column and value. */
void cl_write_csv(const cl_tables *, struct cl_text *);
void cl_write_prometheus(const cl_tables *, struct cl_text *);
