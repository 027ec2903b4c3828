/* A stream written afresh, with each text that a user may have chosen passed through a function. */
#pragma once

#include "stream/stream.h"

enum cl_text_role {
	CL_PLAIN_TEXT,
	CL_SELECTOR_TEXT,
	CL_MAP_KEY, /* of labels, amounts and the like */
	CL_MAP_VALUE,
};

struct cl_found_text {
	enum cl_text_role role;
	enum cl_kind kind;
	const char *key;    /* of clsched(5), the nearest that it is under */
	const char *member; /* of a CL_MAP_VALUE: its key in the map, as it was */
	const char *text;
};

/* The text to write in its place. NULL for a CL_MAP_KEY leaves the member out. */
typedef const char *cl_rewriter(void *context, const struct cl_found_text *);

/*
 * Appends the records in order, with only the keys that the model knows. Numbers and the words of
 * enumerations stay. Of a summary only the name and "unmodelled" are kept.
 */
void cl_stream_rewrite(const struct cl_stream *, cl_rewriter *, void *context, struct cl_text *);
