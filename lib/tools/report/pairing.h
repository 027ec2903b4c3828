/* Which runs are seeds of one policy, which run each is compared with, and on which jobs. */
#ifndef CL_TOOLS_REPORT_PAIRING_H
#define CL_TOOLS_REPORT_PAIRING_H

#include "tools/report/report.h"

struct cl_paired {
	const struct cl_view *view;
	uint64_t workload; /* a hash of its jobs' names and submit times */
	cl_id baseline;    /* its partner under the first policy, or CL_NONE */
	cl_id_vec shared;  /* its jobs that started in every run with that partner */
	bool *is_shared;   /* by job */
};

struct cl_policy {
	const char *name;
	cl_id_vec runs;
};

struct cl_pairing {
	CL_VEC(struct cl_paired) runs;
	CL_VEC(struct cl_policy) policies;
};

/* The pairing must be freed even if this fails. */
int cl_pair_runs(struct cl_pairing *, const struct cl_compared *, size_t count, struct cl_notes *,
                 struct cl_error *);
void cl_pairing_free(struct cl_pairing *);

/* Whether it has run, runs, or is assigned. */
bool cl_has_started(const struct cl_view *, const struct cl_job *);

#endif
