/*
 * What an importer sees. It turns an outside format into record text, which then takes the same
 * path as any line of a stream. Every row that it reads is either used or reported.
 */
#pragma once

#include "import/options.h"
#include "stream/read.h"

/* The loader's. Importers use options and notes, and leave the rest to the functions below. */
struct cl_import {
	struct cl_import_options options;
	struct cl_notes *notes;
	struct cl_reader reader;
	struct cl_load_totals totals;
};

/* A line that only one format has: it starts so, and holds the sign. A list ends with NULL. */
struct cl_opener {
	const char *start, *sign;
};

/*
 * An importer reads text, JSON or both. The loader owns JSON syntax: it walks each top-level
 * object's big arrays ("items", "jobs", "nodes"...) an item at a time. YAML documents arrive by
 * the same route. state is zeroed memory of state_size bytes that lasts for the whole load.
 */
struct cl_importer {
	const char *name;
	size_t state_size;
	/* Where such a line comes, another format's text has ended. NULL for none. */
	const struct cl_opener *openers;
	bool quotes_span_lines;
	/* Whether text that starts so (up to 64 KiB of it) is in this format. */
	bool (*recognises)(const struct cl_import *, const char *head, size_t size);
	/* Reads to the end of the source, which is valid UTF-8 and has no prompts in it. */
	int (*read)(struct cl_import *, void *state, struct cl_source *, struct cl_error *);
	/*
	 * Offers one object. list is the key of the top-level array that holds it, or NULL for a
	 * whole document; envelope has the members that came before that array, or is NULL. Last
	 * comes the document itself, with those arrays emptied. Neither tree outlives the call.
	 * Returns 1 if it was this format's, 0 if not, or -1.
	 */
	int (*object)(struct cl_import *, void *state, const json_t *object, const char *list,
	              const json_t *envelope, struct cl_origin, struct cl_error *);
	/* After the last file, if it read anything: emit what had to wait for the rest. */
	int (*finish)(struct cl_import *, void *state, struct cl_error *);
	/* Frees what state points to. Always called. */
	void (*close)(void *state);
};

/* The records so far. Names are not resolved until the load ends. */
struct cl_model *cl_import_model(struct cl_import *);

/* Starts the text of a record afresh. The cluster's name is 0. */
void cl_write_start(struct cl_text *, const char *kind, cl_sym name);
/* Each of these three writes nothing for a value that is 0, empty or CL_UNSET. */
void cl_write_sym(struct cl_text *, const char *key, cl_sym);
void cl_write_syms(struct cl_text *, const char *key, cl_syms);
void cl_write_time(struct cl_text *, const char *key, cl_time);
/* A map of one resource. */
void cl_write_amount(struct cl_text *, const char *key, const char *resource, cl_qty);
/* Writes an "unmodelled" of one entry, for a loss that touches only that record. */
void cl_write_unmodelled(struct cl_text *json, cl_sym rule);
/* One record, as JSON text written with base/json.h. An error names the origin. */
int cl_import_record(struct cl_import *, const struct cl_text *json, struct cl_origin,
                     struct cl_error *);
/*
 * A job without the cost of JSON, for logs of millions of rows. Its gang and nodes are ids that the
 * model has already, and "after" is resolved by name. What it points to must last as the model
 * does.
 */
int cl_import_job(struct cl_import *, const struct cl_job *, struct cl_origin, struct cl_error *);

#define CL_NO_BREAK_SPACE "\xc2\xa0"
#define CL_NO_BREAK_ADVICE "a no-break space, as web pages have; replace each with a plain one"

/* Fails if that many more records would pass the limit. Ask before gathering them. */
int cl_import_has_room(const struct cl_import *, int64_t count, struct cl_error *);

/* Counts a row as read and used. */
void cl_import_used(struct cl_import *);
/*
 * Each of these two counts a row as read and reported. A reason gives one warning, with its count
 * and first lines. Skip a row only if no answer could depend on it; to drop one is a loss.
 */
void cl_import_skip(struct cl_import *, struct cl_origin, const char *reason);
void cl_import_drop(struct cl_import *, struct cl_origin, const char *reason);
/* A warning that counts no row. Repeats are folded as for reasons. */
void cl_import_warn(struct cl_import *, struct cl_origin, const char *message);
/* The same, about something an answer could depend on. It goes in the cluster's "unmodelled". */
void cl_import_lose(struct cl_import *, struct cl_origin, const char *message);
