/*
 * The later jobs of a long log, packed into a few bytes each, for a replay that needs only totals
 * and so can take them a batch at a time. They are plain jobs in order of submission, named by
 * rising numbers.
 */
#ifndef CL_IMPORT_BACKLOG_H
#define CL_IMPORT_BACKLOG_H

#include "model/job.h"

/* The last job packed, or unpacked. The next is stored as a difference from it. */
struct cl_backlog_place {
	int64_t number;
	cl_time submit;
	size_t jobs, offset;
};

/* Zeroed means empty. */
struct cl_backlog {
	CL_VEC(uint8_t) bytes;
	CL_VEC(const struct cl_size *) sizes; /* by id */
	CL_VEC(const struct cl_owner *) owners;
	struct cl_backlog_place end, next;
	struct cl_arena arena; /* the model's as it was loaded, once the replay has renewed that */
	bool renewed;
};

/* Keeps its submit, duration, time limit, size and owner. Neither number nor submit may fall. */
void cl_backlog_add(struct cl_backlog *, int64_t number, const struct cl_job *);
/* Sets those keys, and the name, from the next job; there must be one. */
void cl_backlog_take(struct cl_backlog *, struct cl_job *);
void cl_backlog_free(struct cl_backlog *);

static inline size_t
cl_backlog_count(const struct cl_backlog *backlog)
{
	return backlog ? backlog->end.jobs - backlog->next.jobs : 0;
}

#endif
