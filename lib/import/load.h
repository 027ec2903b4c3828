/* The one loader: any number of files, in any formats, become one stream. */
#ifndef CL_IMPORT_LOAD_H
#define CL_IMPORT_LOAD_H

#include "base/clock.h"
#include "stream/stream.h"

#define CL_DEFAULT_MAX_RECORDS INT64_C(20000000)
#define CL_DEFAULT_MAX_BYTES (INT64_C(16) << 30)

struct cl_import;

struct cl_import_options {
	const char *timezone; /* as typed; the loader resolves it into zone */
	const char *map;      /* KEY=COLUMN,... */
	const char *columns;  /* a missing header */
	const char *format;   /* an importer's name, to skip recognition */
	const struct cl_zone *zone;
	struct cl_backlog *backlog; /* where a long log may leave its later jobs, or NULL */
	cl_time now;                /* --now, or CL_UNSET; the loader records it in the cluster */
	bool lean;         /* no record will be written or graded, so "observed" may be left out */
	bool may_be_empty; /* input with no records is not an error */
	int64_t max_records; /* --max-records; 0 for the default */
	int64_t max_bytes;   /* --max-input, after decompression; 0 for the default */
};

/* Rows, lines or objects. read is always used plus reported. */
struct cl_load_totals {
	int64_t read, used, reported;
};

/*
 * Starts to fill an empty stream. Warnings go to notes. NULL, with an error, for a bad time zone
 * or format. The options are copied.
 */
struct cl_import *cl_load_open(struct cl_stream *, const struct cl_import_options *,
                               struct cl_notes *, struct cl_error *);
/* Each reads one file to its end. The name is for messages. */
int cl_load_fd(struct cl_import *, int fd, const char *name, struct cl_error *);
int cl_load_memory(struct cl_import *, const char *bytes, size_t size, const char *name,
                   struct cl_error *);
/* Resolves names and checks the whole. Only then is the model ready. */
int cl_load_finish(struct cl_import *, struct cl_error *);
struct cl_load_totals cl_load_totals(const struct cl_import *);
/* So far, with copies counted. */
int64_t cl_load_records(const struct cl_import *);
/* The stream lives on. NULL is allowed. */
void cl_load_close(struct cl_import *);

/* The names that options.format takes; NULL past the last. */
const char *cl_load_format(size_t index);

#endif
