/* Where JSON values begin and end. This reads punctuation only: jansson judges the rest. */
#pragma once

#include "base/text.h"

struct cl_slice {
	const char *at;
	size_t size;
};

/* A search for the end of one value. It starts zeroed, and can resume when more text arrives. */
struct cl_frame {
	size_t size;      /* bytes passed so far */
	int depth, above; /* levels open in the value, and around it */
	bool in_string;
	bool multiline;
};

enum cl_framed { CL_FRAME_WHOLE, CL_FRAME_OPEN, CL_FRAME_TOO_DEEP, CL_FRAME_BROKEN };

/* The text starts at the value's first byte. */
enum cl_framed cl_frame_value(struct cl_frame *, struct cl_slice text);

/* One member of an object. The key is without its quotes, and still escaped. */
struct cl_member {
	struct cl_slice key, value, whole;
};

/* Takes the next member from rest. It starts as a whole object, and the member zeroed. */
bool cl_next_member(struct cl_slice *rest, struct cl_member *);
/* The same in two steps. */
bool cl_next_key(struct cl_slice *rest, struct cl_member *);
bool cl_next_value(struct cl_slice *rest, struct cl_member *);
/* Appends the value without the white space between its tokens. */
void cl_text_compact(struct cl_text *, struct cl_slice value);

bool cl_slice_is(struct cl_slice, const char *text);

static inline struct cl_slice
cl_slice_after(struct cl_slice text, size_t size)
{
	return (struct cl_slice){ text.at + size, text.size - size };
}

static inline bool
cl_slice_starts(struct cl_slice text, const char *prefix)
{
	return text.size && *text.at == *prefix && text.size >= strlen(prefix) &&
	       memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static inline bool
cl_is_json_space(char byte)
{
	return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}
