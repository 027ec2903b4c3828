/* What a load is told, and what it counts. */
#pragma once

#include "base/clock.h"
#include "base/intern.h"

struct cl_import_options {
	const char *timezone;  /* as typed; the loader resolves it into zone */
	const char *map;       /* KEY=COLUMN,... */
	const char *columns;   /* a missing header */
	const char *format;    /* an importer's name, to skip recognition */
	const char *namespace; /* for manifests that name none, or NULL */
	/*
	 * May be NULL. Called before those go to their workloads' namespace instead, which true
	 * prevents. Otherwise it may leave a doubt, for the cluster's "unmodelled".
	 */
	bool (*keeps_default)(void *context, cl_sym *doubt);
	void *context;
	const struct cl_zone *zone;
	cl_time now;       /* --now, or CL_UNSET; the loader records it in the cluster */
	bool lean;         /* no record will be written or graded, so "observed" may be left out */
	bool wants_past;   /* given a log and a queue, and no --now, read the log as a trace */
	bool may_be_empty; /* input with no records is not an error */
	int64_t max_records; /* --max-records; 0 for the default */
	int64_t max_bytes;   /* --max-input, after decompression; 0 for the default */
};

/* Rows, lines or objects. read is always used plus reported. */
struct cl_load_totals {
	int64_t read, used, reported;
	bool foreign; /* it had more than the stream's own records, so writing those loses some of
	                 it */
};
