/* The tables of sacct, sacctmgr, sshare, squeue and sinfo, read by their titles. */
#pragma once

#include "import/cells.h"
#include "import/rows.h"
#include "import/slurm/dump.h"

/* How far a record of key=value pairs got. Zeroed, it has no lines. */
struct slurm_progress {
	bool is_verbatim; /* it has a key that only scontrol prints, and that excerpts leave out */
	bool is_closed;   /* an empty line follows it */
	bool is_open;     /* its last line has no newline */
	bool ends_in_key; /* its last word has no "=" yet */
	int last_field;   /* or -1 */
	int closing_keys; /* how many it has of the keys that come last */
};

void slurm_note_progress(struct slurm_progress *, enum slurm_kind, const char *line);
void slurm_note_blank(struct slurm_progress *, bool is_open);
/* before is of the record just before it, if that is of the same kind; else NULL. */
bool slurm_record_is_cut(const struct slurm_raw_row *, const struct slurm_progress *,
                         const struct slurm_progress *before);
/* For the last value of a table that has no final newline. above is "" in the first row. */
bool slurm_value_is_cut(enum slurm_kind, int field, const char *value, const char *above);

/* Each replaces the cells. */
void slurm_split_words(const char *line, cl_cells *);
/* By the columns of a rule of dashes. False if text lies between them, or the line ends early. */
bool slurm_split_ruled(const char *line, const cl_cells *rule, cl_cells *);
/* By the titles that values line up with, on the left or the right. False if they do not. */
bool slurm_split_aligned(const char *line, const cl_cells *titles, cl_cells *);

struct slurm_column {
	int field;              /* or -1 */
	bool is_free;           /* its text may hold the separator */
	enum cl_cell_type type; /* CL_CELL_TEXT unless a spreadsheet may have rewritten it */
	const char *tres;       /* the one resource of the field that it gives, or NULL */
};

/* Zeroed, it is no table. */
struct slurm_table {
	struct slurm_dump *dump; /* needed only for rows */
	bool is_open;
	enum slurm_kind kind;
	const char *advice;    /* if not NULL, the table is of no use, and this says what to run */
	const char *separator; /* NULL if spaces line the columns up */
	bool may_quote;
	bool is_ruled;    /* spans are those of a line of dashes, and not of the titles */
	bool is_indented; /* an account's indent shows its parent */
	bool is_padded;   /* the row before was as wide as the header, and ended in a space */
	struct cl_text header;
	struct cl_text above; /* the last value of the row before */
	cl_cells spans;
	struct cl_text_row row;
	CL_VEC(struct slurm_column) columns;
	slurm_names parents; /* by indent */
	/* From the first cell that is not as Slurm prints it, rows wait for the table's end. */
	CL_VEC(struct slurm_raw_row) waiting;
};

/* Starts a new table if the line is a header; else changes nothing. */
bool slurm_table_header(struct slurm_table *, const char *line);
/* is_open says that the line has no newline. */
void slurm_table_row(struct slurm_table *, const char *line, struct cl_origin, bool is_open);
/* Adds the rows that wait. */
void slurm_table_end(struct slurm_table *);
void slurm_table_close(struct slurm_table *);

/* spreadsheet.c: the dates and numbers of a table that has been through a spreadsheet. */
enum cl_cell_type slurm_cell_type(enum slurm_kind, int field);
bool slurm_needs_respelling(const struct slurm_table *, const struct slurm_raw_row *);
/* Rewrites those of waiting rows as Slurm would print them, where the table makes them clear. */
void slurm_respell(struct slurm_table *);

/* The record being read, which may span lines. */
struct slurm_pairs {
	struct slurm_dump *dump;
	struct slurm_raw_row raw;
	struct slurm_progress progress, before;
	bool has_before; /* the record before it is of its kind */
	bool is_open;
	bool continues;        /* its last line ended with a backslash */
	bool in_free_text;     /* its last value may hold anything */
	bool in_detail;        /* inside a job's "Nodes=... CPU_IDs=..." */
	struct cl_text detail; /* for JOB_DETAIL or RESERVATION_CORES */
};

/* Whether the line starts a record, and whether it is a setting, which may be of no interest. */
bool slurm_starts_record(const char *line);
bool slurm_is_setting(const char *line, bool *is_read);

/* False if the line is none of those, and continues no record. The line is overwritten. */
bool slurm_pairs_line(struct slurm_pairs *, char *line, struct cl_origin);
/* Adds the open record, or reports that it is cut. */
void slurm_pairs_end(struct slurm_pairs *);
