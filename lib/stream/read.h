/* Records on their way into a stream. Every error names the origin. */
#ifndef CL_STREAM_READ_H
#define CL_STREAM_READ_H

#include "stream/keys.h"
#include "stream/stream.h"

struct cl_reader {
	struct cl_stream *stream;
	struct cl_warnings warnings;
	struct cl_decoder decoder;
	int64_t records, max_records;
	int64_t copies; /* how many of the records came from "copies" */
	size_t merged;  /* entries that merging cluster records has copied */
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
/* Resolves names, applies aliases and checks the whole. now is CL_UNSET, or goes in the cluster. */
int cl_reader_finish(struct cl_reader *, cl_time now, struct cl_error *);

#endif
