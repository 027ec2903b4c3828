/* The tables of sacct, sacctmgr, sshare, squeue and sinfo, read by their titles. */
#ifndef CL_IMPORT_SLURM_TABLE_H
#define CL_IMPORT_SLURM_TABLE_H

#include "import/slurm/cells.h"
#include "import/slurm/dump.h"

struct slurm_column {
	int field;        /* or -1 */
	bool is_free;     /* its text may hold the separator */
	const char *tres; /* the one resource of the field that it gives, or NULL */
};

/* Zeroed, it is no table. */
struct slurm_table {
	bool is_open;
	enum slurm_kind kind;
	const char *advice; /* if not NULL, the table is of no use, and this says what to run */
	char separator;     /* 0 if spaces line the columns up */
	bool is_ruled;      /* spans are those of a line of dashes, and not of the titles */
	bool is_indented;   /* an account's indent shows its parent */
	bool is_padded;     /* the row before was as wide as the header, and ended in a space */
	struct cl_text header;
	struct cl_text above; /* the last value of the row before */
	slurm_cells spans, cells;
	CL_VEC(struct slurm_column) columns;
	slurm_names parents; /* by indent */
};

/* Starts a new table if the line is a header; else changes nothing. */
bool slurm_table_header(struct slurm_table *, const char *line);
/* is_open says that the line has no newline. */
void slurm_table_row(struct slurm_table *, struct slurm_dump *, const char *line, struct cl_origin,
                     bool is_open);
void slurm_table_close(struct slurm_table *);

#endif
