/* The inside of a stream, which its reader fills and its writer walks. */
#ifndef CL_STREAM_STORE_H
#define CL_STREAM_STORE_H

#include "base/map.h"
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
	/* For views, and built by the first. */
	bool indexed;
	cl_id_vec job_entries;   /* entry + 1, by job */
	cl_id_vec other_entries; /* in order */
};

/* Notes what the model is now, so that later changes can be found. */
void cl_stream_remember(struct cl_stream *);
/* Whether a summary other than this program's has the warning. */
bool cl_stream_warned_elsewhere(const struct cl_stream *, const char *warning, cl_sym program);

#endif
