/* A workload is the jobs that a queue admits, and preempts, only together. Each is of a pod set. */
#pragma once

#include "base/selector.h"

enum { CL_MAX_POD_SETS = 64 };

/* Each run of this many tasks is within one domain of a node label. */
struct cl_slicing {
	cl_sym within;
	int32_t tasks;
};

/* It has no padding, and is all zero for a job that no queue manages. */
struct cl_pod_set {
	cl_sym name;
	int32_t index;                     /* its place among the workload's sets */
	int64_t priority;                  /* "workload_priority": for its queue alone */
	CL_LIST(struct cl_slicing) slices; /* the widest first */
	cl_sym group;                      /* the sets of a group share a flavor and a domain */
	int32_t unconstrained;             /* it asks for a topology, though for no level of it */
};

/* Tasks that an admission has put in one domain. */
struct cl_grant {
	const struct cl_selector *nodes;
	int64_t tasks;
};

/* Immutable. */
struct cl_workload {
	cl_sym name;    /* or 0, and then it is the job's gang, or the job alone */
	cl_sym uid;     /* breaks ties, or 0 */
	cl_time submit; /* or CL_UNSET for the job's own */

	/* These belong to its admission, and go with it. */
	cl_time reserved; /* when it got its quota, or CL_UNSET */
	int32_t tasks;    /* how many of an elastic job's were admitted, or 0 */
	CL_LIST(struct cl_grant) domains;
	cl_syms checks; /* that it must yet pass */
};

#define CL_BLANK_WORKLOAD                                                                          \
	{                                                                                          \
		.submit = CL_UNSET, .reserved = CL_UNSET                                           \
	}
