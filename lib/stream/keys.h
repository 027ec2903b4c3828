/*
 * Key tables. A row ties a JSON key to a field of the model, and its type says how to decode,
 * compare and encode that field. Reading, writing and splicing all walk the same rows.
 */
#pragma once

#include <jansson.h>

#include "base/clock.h"
#include "stream/warnings.h"

/* A job's keys are spread over several structs. Every other object has only the first. */
enum cl_key_part {
	CL_OWN,
	CL_REQUEST,
	CL_CONSTRAINTS,
	CL_OWNER,
	CL_LIFECYCLE,
	CL_EXTRA,
	CL_KUBE,
	CL_PARTS
};

struct cl_parts {
	const void *at[CL_PARTS];
};

/* A bit for each row of a table. */
__extension__ typedef unsigned __int128 cl_key_set;

enum cl_key_flags {
	CL_REQUIRED = 1,  /* such rows come first in their table */
	CL_LATE = 2,      /* decoded after the other keys, which it reads */
	CL_CEILING = 4,   /* a quota or limit: too large means unlimited */
	CL_POSITIVE = 8,  /* zero is refused */
	CL_INVERTED = 16, /* the field is true when the key is false */
	CL_UNSHARED = 32, /* a list that lives in the model's arena, since it holds references */
	CL_ALWAYS = 64,   /* written even at its default */
	CL_FAR = 128, /* a time that is a sum of many limits, and so may be as late as CL_LONGEST */
};

struct cl_key {
	const char *name;
	const struct cl_type *type;
	enum cl_key_part part;
	unsigned flags;
	size_t offset, size;
	int64_t min, max;                 /* of an integer */
	const char *const *words;         /* of an enumeration; ends with NULL */
	const struct cl_key_table *table; /* of an object or a group */
	const struct cl_key *item;        /* of a list */
};

#define CL_FIELD(tag, member)                                                                      \
	.offset = offsetof(struct tag, member), .size = sizeof(((struct tag *)0)->member)
#define CL_KEYS(rows) .keys = (rows), .count = CL_COUNT(rows)

struct cl_key_table {
	const struct cl_key *keys;
	size_t count;
	const void *blank; /* the object with every key at its default */
	size_t size;
	bool open; /* unknown keys are kept without a warning */
};

#define CL_BLANK(object) .blank = &(object), .size = sizeof(object)

/* A name that may belong to a later record. The load's end writes the answer to slot. */
struct cl_reference {
	enum {
		CL_TO_HOST,
		CL_TO_PAST_HOST,
		CL_TO_DEPENDENCY,
		CL_TO_VICTIM,
		CL_TO_PARENT,
		CL_TO_MIG_MODEL,
		CL_TO_MIG_PROFILE
	} to;
	cl_sym name;
	void *slot;
	struct cl_origin origin;
};

enum { CL_MAX_PATH = 12, CL_KEY_CACHE = 1024, CL_VALUE_CACHE = 512, CL_MAX_COUNT = 1000000 };

/* Zeroed but for model and warnings, it is ready. */
struct cl_decoder {
	struct cl_model *model;
	struct cl_warnings *warnings;
	const struct cl_zone *zone; /* of --timezone, which records do not follow */
	CL_VEC(struct cl_reference) references;
	struct cl_map selectors; /* by the cl_sym of their text */
	struct cl_arena scratch; /* for one record */
	struct {
		const struct cl_key_table *table;
		const struct cl_key *key;
	} recent_keys[CL_KEY_CACHE];

	struct cl_decoded {
		const struct cl_key *key;
		const json_t *value;
		uint64_t generation;
		char field[2 * sizeof(void *)];
	} recent_values[CL_VALUE_CACHE];
	uint64_t warning_count;
	/* For the cluster's "unmodelled". Each reading finds these again, so none is written. */
	cl_syms doubts;

	/* About the record in hand. */
	struct cl_origin origin;
	struct cl_error *err;
	const struct cl_parts *record;
	struct {
		const char *key; /* or NULL for an item */
		size_t index;
	} path[CL_MAX_PATH];
	size_t depth;
	unsigned touched;     /* a bit for each part that was written */
	int64_t copies;       /* or CL_UNSET */
	cl_syms unknown_keys; /* as "unmodelled" words them */
	bool has_state, has_detail;
};

struct cl_encoder {
	struct cl_text *out;
	const struct cl_model *model;
	const struct cl_parts *record;
	struct cl_text scratch;
	const char *out_of_range; /* a key whose value decoding would refuse, or NULL */
};

struct cl_type {
	/* The value is not null, which means that the key is absent. */
	int (*decode)(struct cl_decoder *, const struct cl_key *, const json_t *, void *field);
	/* NULL compares the bytes. */
	bool (*same)(const struct cl_key *, const void *field, const void *other);
	/* Writes a member, or an item if the key has no name. NULL for a key that is only read. */
	void (*encode)(struct cl_encoder *, const struct cl_key *, const void *field);
};

void cl_decoder_close(struct cl_decoder *);
/* Fills the parts, which must be writable. seen may be NULL. */
int cl_decode_members(struct cl_decoder *, const struct cl_key_table *, const json_t *object,
                      const struct cl_parts *, cl_key_set *seen);
/* Each adds the path of the key in hand to the message. The failures return -1. */
int cl_decode_fail(struct cl_decoder *, const char *format, ...) CL_PRINTF(2, 3);
int cl_decode_expected(struct cl_decoder *, const char *what, const json_t *found);
int cl_decode_locate(struct cl_decoder *);
/* Warnings with the same format are folded. */
void cl_decode_warn(struct cl_decoder *, const char *format, ...) CL_PRINTF(2, 3);
void cl_refer(struct cl_decoder *, int to, cl_sym name, void *slot);

static inline void
cl_path_enter(struct cl_decoder *decoder, const char *key, size_t index)
{
	decoder->path[decoder->depth].key = key;
	decoder->path[decoder->depth++].index = index;
}

static inline void
cl_path_leave(struct cl_decoder *decoder)
{
	decoder->depth--;
}

static inline void
cl_encode_check(struct cl_encoder *encoder, const char *key, bool is_in_range)
{
	if (!is_in_range)
		encoder->out_of_range = key ? key : "an item";
}

/* NULL if the table has no such key. */
const struct cl_key *cl_key_find(const struct cl_key_table *, struct cl_slice name);
/* Whether a key holds what one of our programs said about a record. */
bool cl_is_detail_key(struct cl_slice name);
/* Whether it starts with "x-", which makes it the user's own. */
bool cl_is_extension_key(struct cl_slice name);
/* Whether it is neither one of the table's nor detail. */
bool cl_is_unknown_key(const struct cl_key_table *, struct cl_slice name);
bool cl_key_same(const struct cl_key *, const struct cl_parts *, const struct cl_parts *);
cl_key_set cl_keys_changed(const struct cl_key_table *, const struct cl_parts *,
                           const struct cl_parts *);
/* Writes the member, unless it is at its default. */
void cl_encode_key(struct cl_encoder *, const struct cl_key *, const struct cl_parts *,
                   const struct cl_parts *blank);
void cl_encode_members(struct cl_encoder *, const struct cl_key_table *, const struct cl_parts *,
                       const struct cl_parts *blank);
