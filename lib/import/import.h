/*
 * What an importer sees. It turns an outside format into record text, which then takes the same
 * path as any line of a stream. Every row that it reads is either used or reported.
 */
#ifndef CL_IMPORT_IMPORT_H
#define CL_IMPORT_IMPORT_H

#include <jansson.h>

#include "import/load.h"
#include "stream/source.h"

/*
 * An importer reads text, JSON or both. The loader owns JSON syntax: it walks each top-level
 * object's big arrays ("items", "jobs", "nodes"...) an item at a time. YAML documents arrive by
 * the same route. state is zeroed memory of state_size bytes that lasts for the whole load.
 */
struct cl_importer {
	const char *name;
	size_t state_size;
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

/* Text goes to the first that recognises it, so the least particular comes last. */
/* clang-format off */
#define CL_IMPORTER_TABLE(ROW) \
	ROW(kube) \
	ROW(slurm) \
	ROW(swf) \
	ROW(csv)
/* clang-format on */

#define CL_DECLARE_IMPORTER(name) extern const struct cl_importer cl_##name##_importer;
CL_IMPORTER_TABLE(CL_DECLARE_IMPORTER)

const struct cl_import_options *cl_import_options(const struct cl_import *);
struct cl_notes *cl_import_notes(struct cl_import *);
/* The records so far. Names are not resolved until the load ends. */
struct cl_model *cl_import_model(struct cl_import *);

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
/* The input has turned out not to suit a backlog: loads what is there, and takes it away. */
int cl_import_abandon_backlog(struct cl_import *, struct cl_origin, struct cl_error *);

/* Counts a row as read and used. */
void cl_import_used(struct cl_import *);
/* Counts a row as read and reported. Each reason gives one warning, with its count and first lines.
 */
void cl_import_report(struct cl_import *, struct cl_origin, const char *reason);
/* A warning about a row that is used all the same. Repeats are folded as for reports. */
void cl_import_warn(struct cl_import *, struct cl_origin, const char *message);

/* libyaml's documents as JSON objects, each handed to offer; a List's items go one at a time. */
bool cl_yaml_recognises(const char *head, size_t size);
int cl_yaml_read(struct cl_source *,
                 int (*offer)(void *context, const json_t *object, const char *list,
                              const json_t *envelope, struct cl_origin, struct cl_error *),
                 void *context, struct cl_error *);

#endif
