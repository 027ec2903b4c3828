/* Warnings about input, with repeats folded into one that has a count and its first lines. */
#ifndef CL_STREAM_WARNINGS_H
#define CL_STREAM_WARNINGS_H

#include "base/map.h"
#include "base/notes.h"
#include "stream/frame.h"
#include "stream/source.h"

/* Zeroed means empty. */
struct cl_warnings {
	CL_VEC(struct cl_folded) list;
	struct cl_map by_topic;
	int64_t unlisted;
};

/* Counts a repeat if the topic was seen before. Otherwise the caller should add a warning. */
bool cl_warnings_repeat(struct cl_warnings *, const char *topic, struct cl_origin);
/* Warnings of one topic are folded, under the first one's message. */
void cl_warnings_add(struct cl_warnings *, const char *topic, struct cl_origin,
                     const char *message);
/* Moves them to the notes. */
void cl_warnings_flush(struct cl_warnings *, struct cl_notes *);
/* A warning without its place and count, which change as a stream passes down a pipeline. */
struct cl_slice cl_warning_gist(const char *warning);

#endif
