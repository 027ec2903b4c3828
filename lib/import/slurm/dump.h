/*
 * All that Slurm's commands printed, as rows of text. The readers add rows, which merge when they
 * describe one thing. Records are made at the end, since outputs come in any order.
 */
#ifndef CL_IMPORT_SLURM_DUMP_H
#define CL_IMPORT_SLURM_DUMP_H

#include "base/map.h"
#include "import/import.h"
#include "import/slurm/fields.h"
#include "import/slurm/values.h"

/* Where rows disagree, the later of these wins. */
enum slurm_trust { SLURM_CONFIGURED, SLURM_LISTED, SLURM_DETAILED };

/* A row as a reader fills it. A field is 0 if it is absent, and "" if Slurm printed no value. */
struct slurm_draft {
	enum slurm_kind kind;
	enum slurm_trust trust;
	struct cl_origin origin;
	bool is_cut; /* it has been reported for a field that it lost, and the rest is kept */
	cl_sym field[SLURM_MAX_FIELDS];
};

struct slurm_row {
	struct cl_origin origin;
	cl_sym key;
	uint32_t uncounted; /* rows of input, not yet counted as used or reported */
	uint8_t kind, trust;
	uint8_t split; /* of a running job: an enum slurm_split that its nodes' counts imply */
	bool dropped;
	struct slurm_row *earlier; /* of a run: the job's run before it */
	cl_sym field[];
};

struct slurm_dump {
	struct cl_import *import;
	struct cl_arena arena;
	CL_VEC(struct slurm_row *) rows[SLURM_KINDS];
	struct cl_map by_key;                 /* index + 1, by kind and key */
	cl_sym defaults[2][SLURM_MAX_FIELDS]; /* slurm.conf's, for nodes and for partitions */
	cl_sym cluster;                       /* the first that a row named */
	bool lost_jobs;                       /* a job that may be running was dropped */
	size_t records;                       /* emitted */
	struct cl_error first_report;         /* the error, if nothing can be used */
};

/* "(null)", "N/A" and the like become "". */
void slurm_set(struct slurm_draft *, int field, const char *value, size_t size);
void slurm_submit(struct slurm_dump *, struct slurm_draft *);
/* Counts a row that no draft came of. */
void slurm_report(struct slurm_dump *, struct cl_origin, const char *format, ...) CL_PRINTF(3, 4);
/* Counts a stored row as reported. The second also takes it out of use. */
void slurm_flag(struct slurm_dump *, struct slurm_row *, const char *reason);
void slurm_drop(struct slurm_dump *, struct slurm_row *, const char *reason);
/* The reason for a field that cannot be read. */
const char *slurm_unreadable(const struct slurm_row *, int field);

struct slurm_row *slurm_find(const struct slurm_dump *, enum slurm_kind, cl_sym key);
/* NULL if the row is NULL, or the field is absent or has no value. */
const char *slurm_get(const struct slurm_row *, int field);
const char *slurm_config(const struct slurm_dump *, int field);

/* Starts a record's text, and ends and emits it. */
void slurm_open_record(struct cl_text *, const char *kind, const char *name);
int slurm_emit(struct slurm_dump *, struct cl_text *, struct cl_origin, struct cl_error *);
/* In the order of their keys' text; nothing if there are none. */
void slurm_write_unmodelled(struct cl_text *, const char *format, ...) CL_PRINTF(2, 3);
/* Counts every row that is left as used. */
void slurm_settle(struct slurm_dump *);
void slurm_dump_free(struct slurm_dump *);

#endif
