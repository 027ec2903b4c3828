/*
 * A stream: the model, and the text that it was read from. Programs edit the model alone. Writing
 * compares each record with what was loaded and replaces only the members that changed; records
 * added to the model are written whole, and removed ones are dropped.
 */
#pragma once

#include "base/notes.h"
#include "model/model.h"

/* Where output goes: a descriptor, plain or as zstd with a checksum, or memory. */
struct cl_sink;

/* The name is for messages. The descriptor stays the caller's. */
struct cl_sink *cl_sink_open(int fd, const char *name, bool zstd);
/* Appends to the text. */
struct cl_sink *cl_sink_open_memory(struct cl_text *);
/* After a failure, writes do nothing and return false; cl_sink_close reports it. */
bool cl_sink_write(struct cl_sink *, const char *bytes, size_t size);
/* Makes cl_sink_close fail with this error, which must last. */
void cl_sink_refuse(struct cl_sink *, const char *why);
/* Flushes and frees. On failure errno is that of the write, so that EPIPE can be told apart. */
int cl_sink_close(struct cl_sink *, struct cl_error *);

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

/*
 * Sets the members of one JSON object on a record, which is a copy and not a row of the model.
 * Objects merge member by member, and null restores a default. Names and aliases are resolved,
 * and whatever a stream would only warn about is an error. The record is unchanged on failure.
 */
int cl_patch(struct cl_model *, enum cl_kind, void *record, const char *json, struct cl_error *);
/* Appends the record as JSON, with the keys that the model knows. */
void cl_text_record(struct cl_text *, const struct cl_model *, enum cl_kind, const void *record);

/* One value. An array's members have no keys. What is not there has no text, number or members. */
struct cl_detail {
	cl_sym key;
	cl_sym text;   /* of a string, "true" or "false"; else 0 */
	double number; /* or NAN */
	CL_LIST(struct cl_detail) members;
};

/* A member of a record, as it was read. Its own members are in the arena. */
struct cl_detail cl_read_detail(struct cl_stream *, enum cl_kind, cl_id, const char *key,
                                struct cl_arena *);
struct cl_detail cl_detail_at(struct cl_detail, const char *key);
