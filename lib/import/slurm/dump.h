/*
 * All that Slurm's commands printed, as rows of text. The readers add rows, which merge when they
 * describe one thing. Records are made at the end, since outputs come in any order.
 */
#pragma once

#include "import/importer.h"
#include "import/slurm/fields.h"
#include "import/slurm/values.h"

/* Where rows disagree, the later of these wins. */
enum slurm_precedence { SLURM_CONFIGURED, SLURM_LISTED, SLURM_DETAILED };

/* A row as a reader fills it. A field is 0 if it is absent, and "" if Slurm printed no value. */
struct slurm_raw_row {
	enum slurm_kind kind;
	enum slurm_precedence precedence;
	struct cl_origin origin;
	bool is_cut; /* it has been reported for a field that it lost, and the rest is kept */
	cl_sym unknown_key; /* as "unmodelled" words the first, or 0 */
	cl_sym field[SLURM_MAX_FIELDS];
};

struct slurm_row {
	struct cl_origin origin;
	cl_sym key, unknown_key;
	uint32_t uncounted; /* rows of input, not yet counted as used or reported */
	uint8_t kind, precedence;
	uint8_t split; /* of a running job: an enum slurm_split that its nodes' counts imply */
	bool dropped;
	struct slurm_row *earlier; /* of a run: the job's run before it */
	cl_sym field[];
};

/* What a step of a run used, or the run by its own row. Each figure is 0 if it is unknown. */
struct slurm_step {
	cl_sym name;         /* "batch", "0" and so on; "" for the run's own row */
	cl_id earlier;       /* the index + 1 of the job's step before it, or 0 */
	struct cl_span when; /* a time that is not given is CL_UNSET */
	cl_time cpu_time;
	cl_qty memory, node_memory, task_memory; /* peaks: in all, on a node and of a task */
	cl_qty gpus;                             /* busy at the peak, or CL_UNSET */
};

struct slurm_dump {
	struct cl_import *import;
	struct cl_arena arena;
	CL_VEC(struct slurm_row *) rows[SLURM_KINDS];
	struct cl_map by_key;                  /* index + 1 or 0, by kind and key */
	cl_sym defaults[2][SLURM_MAX_FIELDS];  /* slurm.conf's, for nodes and for partitions */
	cl_sym cluster;                        /* see slurm_lists_elsewhere */
	bool is_cluster_listed;                /* it is that of a queue or of nodes */
	CL_VEC(struct slurm_raw_row) deferred; /* until the cluster is known */
	CL_VEC(struct slurm_step) steps;
	struct cl_map last_steps;     /* index + 1, by cluster and job */
	bool lost_jobs;               /* a job that may be running was dropped */
	bool hides_exclusive;         /* its JSON does not say which waiting jobs are */
	bool hides_flags;             /* nor which flags partitions have */
	cl_sym usual_partition;       /* of a job that named none, or 0 */
	cl_time printed;              /* when an output says that it was, or 0 */
	cl_sym release;               /* of the command that printed JSON, or 0 */
	cl_labels settings;           /* those of cluster records that came before the last row */
	size_t records;               /* emitted */
	struct cl_error first_report; /* the error, if nothing can be used */
};

/* "(null)", "N/A" and the like become "". */
void slurm_set(struct slurm_raw_row *, int field, const char *value, size_t size);
void slurm_add_row(struct slurm_dump *, struct slurm_raw_row *);
/* Without the configuration, the version is that of the JSON, or else of the newest node. */
void slurm_infer_version(struct slurm_dump *);
/*
 * The dump is of the cluster in the configuration, else of the first whose queue or nodes are
 * listed, else of the first that a row names. True, and reported, if a listing's row is of another.
 */
bool slurm_lists_elsewhere(struct slurm_dump *, cl_sym cluster, struct cl_origin);
/* Once all is read: adds the associations and events, which sacctmgr prints for every cluster. */
void slurm_add_deferred(struct slurm_dump *);
/* Each counts a line that gave no row: the first as cl_import_skip does, the second as a loss. */
void slurm_skip(struct slurm_dump *, struct cl_origin, const char *reason);
void slurm_report(struct slurm_dump *, struct cl_origin, const char *format, ...) CL_PRINTF(3, 4);
/* Counts a stored row as a loss. The second also takes it out of use. */
void slurm_flag(struct slurm_dump *, struct slurm_row *, const char *reason);
void slurm_drop(struct slurm_dump *, struct slurm_row *, const char *reason);
/* Counts it as reported, where no answer could depend on it or its own record says what is lost. */
void slurm_skip_row(struct slurm_dump *, struct slurm_row *, const char *reason);
/* The reason for a field that cannot be read. */
const char *slurm_unreadable(const struct slurm_row *, int field);

struct slurm_row *slurm_find(const struct slurm_dump *, enum slurm_kind, cl_sym key);
/* NULL if the row is NULL, or the field is absent or has no value. */
const char *slurm_get(const struct slurm_row *, int field);
const char *slurm_config(const struct slurm_dump *, int field);

/* Ends a record's text, emits it and frees it. */
int slurm_emit(struct slurm_dump *, struct cl_text *, struct cl_origin, struct cl_error *);
/* unknown.c: keys and values that are not understood. */

/* Whether a key that has no field, with this value, may be a rule. */
bool slurm_is_unknown_rule(enum slurm_kind, cl_sym key, const char *value, size_t size);
/* Reports the words and numbers that would otherwise pass for their defaults. */
void slurm_check_rows(struct slurm_dump *);

/* usage.c: keeps what a row of sacct, a step's or a run's, says was used. */
void slurm_note_usage(struct slurm_dump *, const struct slurm_raw_row *);

/* Counts every row that is left as used. */
void slurm_count_used(struct slurm_dump *);
void slurm_dump_free(void *dump);

/* The --json forms of Slurm's commands, from schema v0.0.38 to v0.0.45. */

/* False if the object is not Slurm's. list is as for an importer's object function. */
bool slurm_read_json(struct slurm_dump *, const json_t *object, const char *list, struct cl_origin);
/* Once all is read: makes up for what the JSON lacks and no text has given, or warns of it. */
void slurm_finish_json(struct slurm_dump *);
/* units.c: an item of topology.yaml. False if the object is none. */
bool slurm_read_topology(struct slurm_dump *, const json_t *object, struct cl_origin);
