/* The inside of a stream, which its reader fills and its writer walks. */
#pragma once

#include "stream/keys.h"
#include "stream/stream.h"

/* One record in input order. */
struct cl_entry {
	const char *text; /* one line; NULL if the record came as a struct */
	uint64_t keys;    /* for each row that the text has, the bit of its index modulo 64 */
	uint32_t size;
	cl_id id;
	uint8_t kind;    /* enum cl_kind; CL_KINDS if it is unknown */
	bool is_copy;    /* the text has "copies", and the name that the copies share */
	bool has_detail; /* the text has a program's detail */
};

struct cl_stream {
	struct cl_model model;
	bool lean; /* jobs have no entries */
	CL_VEC(struct cl_entry) entries;
	size_t last_cluster; /* its entry + 1, or 0 */
	struct cl_arena texts;
	char *loaded[CL_KINDS]; /* the model's tables as the entries describe them */
	struct cl_map warned;   /* for each gist, the summary that has it, or 0 if several do */
	CL_VEC(struct cl_text) extensions; /* unknown members that replace a record's own */
	struct cl_map extended;            /* an index into them, by kind and id */
	bool replaces_unknown;
	struct cl_text unknown_records; /* the lines that then replace those of unknown kinds */
	/* See cl_stream_index. */
	bool indexed;
	cl_id_vec entries_by_id[CL_KINDS]; /* entry + 1 */
	cl_id_vec shown_entries;           /* those that every view has, in order */
};

/* Notes what the model is now, so that later changes can be found. */
void cl_stream_remember(struct cl_stream *);
/* Builds the indexes once, so that a view costs what it shows and not what the trace holds. */
void cl_stream_index(struct cl_stream *);
/* NULL if the record has none. The cluster's is its last. */
const struct cl_entry *cl_stream_entry(struct cl_stream *, enum cl_kind, cl_id);

/* NULL unless cl_stream_copy_extensions has replaced the record's. */
const struct cl_text *cl_stream_extensions(const struct cl_stream *, enum cl_kind, cl_id);
/* Whether a summary other than this program's has the warning. */
bool cl_stream_warned_elsewhere(const struct cl_stream *, const char *warning, cl_sym program);

/* Rewrites the changed members of a record's text, and keeps the bytes of the others. */
struct cl_splice {
	const struct cl_key_table *table;
	const struct cl_parts *before, *after, *blank;
	cl_key_set changed;
	bool only_replaces; /* changed keys that the text lacks are not added */
	bool drops_detail;  /* of every program */
	bool drops_extensions;
	const char *stale_key; /* or NULL: one more member to drop */
};

/* The key as jansson reads it, which may lie in scratch. */
struct cl_slice cl_plain_key(struct cl_text *scratch, const struct cl_member *);
/* Both write the object without its closing brace. */
void cl_splice(struct cl_encoder *, const struct cl_splice *, struct cl_slice object);
/* Faster, for a text that has nothing to replace or drop. */
void cl_splice_append(struct cl_encoder *, const struct cl_splice *, struct cl_slice object);
