/* Rewrites the changed members of a record's text, and keeps the bytes of the others. */
#ifndef CL_STREAM_SPLICE_H
#define CL_STREAM_SPLICE_H

#include "stream/frame.h"
#include "stream/keys.h"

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

#endif
