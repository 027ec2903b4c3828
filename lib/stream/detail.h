/* What an earlier program wrote under its own name, or in its totals. The model holds neither. */
#ifndef CL_STREAM_DETAIL_H
#define CL_STREAM_DETAIL_H

#include "stream/stream.h"

/* One value. An array's members have no keys. What is not there has no text, number or members. */
struct cl_detail {
	cl_sym key;
	cl_sym text;   /* of a string, "true" or "false"; else 0 */
	double number; /* or NAN */
	CL_LIST(struct cl_detail) members;
};

/* A member of a record, as it was read. Its own members are in the arena. */
struct cl_detail cl_read_detail(struct cl_stream *, enum cl_kind, cl_id, const char *key,
                                struct cl_arena *);
struct cl_detail cl_detail_at(struct cl_detail, const char *key);

#endif
