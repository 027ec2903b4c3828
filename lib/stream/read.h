/* Records on their way into a stream. Every error names the origin. */
#pragma once

#include "stream/keys.h"
#include "stream/stream.h"

struct cl_reader {
	struct cl_stream *stream;
	struct cl_warnings warnings;
	struct cl_decoder decoder;
	int64_t records, max_records;
	int64_t copies; /* how many of the records came from "copies" */
	size_t merged;  /* entries that merging cluster records has copied */
	cl_syms lost;   /* what the importers add to the cluster's "unmodelled" */
	bool amends; /* from here on, a policy record may take the place of the one of its name */
	CL_VEC(struct cl_amendment) amendments;
	struct cl_text scratch;
};

void cl_reader_open(struct cl_reader *, struct cl_stream *, int64_t max_records);
/* Its warnings must have been flushed. */
void cl_reader_close(struct cl_reader *);

/* Fails if that many more records would pass the limit. */
int cl_reader_has_room(const struct cl_reader *, int64_t count, struct cl_error *);
/* The object has a string for its kind, and the text is that object on one line. */
int cl_read_record(struct cl_reader *, const json_t *object, struct cl_slice text, struct cl_origin,
                   struct cl_error *);
/* Of the names in the job, only those in "after" are resolved. */
int cl_read_job(struct cl_reader *, const struct cl_job *, struct cl_origin, struct cl_error *);
/* When the load ends, the record takes the place of that one, and so is written as an edit. */
void cl_amend(struct cl_reader *, enum cl_kind, cl_id, const void *record);
/* The text of the next record of an unknown kind, or NULL for now. The cursor starts at 0. */
const char *cl_next_unknown_record(const struct cl_reader *, size_t *cursor);
/* Until the load ends, only these two can tell the node of a placement's entry. */
void cl_index_hosts(const struct cl_reader *, struct cl_map *hosts);
cl_sym cl_host_name(const struct cl_reader *, const struct cl_map *hosts,
                    const struct cl_placement_entry *);
/* Resolves names, applies aliases and checks the whole. now is CL_UNSET, or goes in the cluster. */
int cl_reader_finish(struct cl_reader *, cl_time now, struct cl_notes *, struct cl_error *);

/* Names that records use for each other, settled once all the records are in. */

/* Settles the decoder's references, and refuses cycles of parents and of dependencies. */
int cl_resolve(struct cl_decoder *);
/* Takes out of the job's plan the victims that cl_resolve did not find. */
void cl_drop_unknown_victims(const struct cl_job *);

/* Fails if one map gives different amounts under a short name and its long one. */
int cl_apply_aliases(struct cl_model *, struct cl_error *);
/* The same for one record, which need not be in the model. */
int cl_alias_record(struct cl_model *, enum cl_kind, void *record, struct cl_error *);
