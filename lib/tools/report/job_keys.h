/* The keys that --by can group jobs by, and how each is read from a job. */
#ifndef CL_TOOLS_REPORT_JOB_KEYS_H
#define CL_TOOLS_REPORT_JOB_KEYS_H

#include "tools/report/view.h"

struct cl_key_value {
	struct cl_text text;
	double order; /* sorts before the text does */
};

struct cl_key_question {
	const struct cl_view *view;
	const struct cl_job *job;
	cl_sym argument; /* what follows the dot, as in "requests.cpu" */
};

struct cl_job_key {
	const char *name; /* one that ends with a dot takes an argument */
	void (*read)(const struct cl_key_question *, struct cl_key_value *);
};

/* Ends with a row whose name is NULL. */
extern const struct cl_job_key cl_report_keys[];

/* NULL if there is none. A leading "@" is ignored. */
const struct cl_job_key *cl_job_key_find(const char *name);

#endif
