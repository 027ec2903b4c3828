/* Finds which of many selectors match a job, without trying them all. Zeroed means empty. */
#ifndef CL_CHECK_MATCHER_H
#define CL_CHECK_MATCHER_H

#include "base/map.h"
#include "model/job.h"

struct cl_matcher {
	CL_VEC(const struct cl_selector *) selectors;
	struct cl_map by_label;  /* a list's number, for a key and a value */
	CL_VEC(cl_id_vec) lists; /* selectors that need that label */
	cl_id_vec others;        /* selectors that need no one label */
	cl_sym_vec pseudo;       /* the pseudo-labels among the keys */
	cl_id_vec found;
};

/* A job as rules see it while it holds something, whatever its state is now. */
struct cl_subject cl_running_subject(const struct cl_job *);

/* Selectors are numbered from 0, in the order added. */
cl_id cl_matcher_add(struct cl_matcher *, const struct cl_selector *);
/* The numbers of those that match, ascending. It lasts until the next call. */
cl_ids cl_matcher_find(struct cl_matcher *, const struct cl_job *);
void cl_matcher_free(struct cl_matcher *);

#endif
