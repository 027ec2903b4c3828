/*
 * A stream: the model, and the text that it was read from. Programs edit the model alone. Writing
 * compares each record with what was loaded and replaces only the members that changed; records
 * added to the model are written whole, and removed ones are dropped.
 */
#ifndef CL_STREAM_STREAM_H
#define CL_STREAM_STREAM_H

#include "base/notes.h"
#include "model/model.h"
#include "stream/sink.h"

struct cl_stream;

/* What a program adds to the stream besides its edits: its notes' detail, and its summary. */
struct cl_signature {
	struct cl_notes *notes; /* notes->program names the summary and the detail */
	const char *version;
	const struct cl_text *options; /* JSON members without braces, or NULL */
};

/*
 * An empty stream; import/load.h fills it. A lean one keeps no text for its jobs, which saves most
 * of the memory: if they are written after all, it is from the model, without unknown keys.
 */
struct cl_stream *cl_stream_open(bool lean);
void cl_stream_close(struct cl_stream *);
struct cl_model *cl_stream_model(struct cl_stream *);

/* Every record, then the summary. With a NULL signature there is no summary and no new detail. */
void cl_stream_write(struct cl_stream *, const struct cl_signature *, struct cl_sink *);
void cl_stream_write_summary(const struct cl_signature *, struct cl_sink *);
/*
 * What a stage inside a replay may see: of the jobs only these, in this order, without "duration"
 * and "observed"; no events and no summaries; and a cluster record with this now.
 */
void cl_stream_write_view(struct cl_stream *, cl_ids jobs, cl_time now, struct cl_sink *);

/*
 * Gives each record of to the unknown members that the record of its kind and name has in from.
 * The records of unknown kinds become those of from.
 */
void cl_stream_copy_extensions(struct cl_stream *to, const struct cl_stream *from);

/* Whether a summary in the stream has this warning, which is then neither shown nor kept again. */
bool cl_stream_has_warned(const struct cl_stream *, const char *warning);

#endif
