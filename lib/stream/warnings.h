/* Warnings about input, with repeats folded into one that has a count and its first lines. */
#pragma once

#include "base/map.h"
#include "base/notes.h"
#include "model/model.h"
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
/* Adds to a record's "unmodelled". Past the first 20, one entry stands for all. */
void cl_unmodelled_add(cl_syms *, cl_sym);
/* A warning without its place and count, which change as a stream passes down a pipeline. */
struct cl_slice cl_warning_gist(const char *warning);

/* In a quantity, m is a thousandth and M is a million: one is often typed for the other. */
bool cl_is_suffix_typo(size_t resource, const char *quantity, struct cl_error *advice);
/*
 * Warns of names that match nothing: resources, and the labels in device.within. A limit or quota
 * that seems to be for another resource also gets an entry in its "unmodelled".
 */
void cl_lint(struct cl_model *, struct cl_notes *);
