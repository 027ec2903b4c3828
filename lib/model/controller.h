/* What keeps a set of alike jobs running, and replaces them when their template changes. */
#pragma once

#include "base/selector.h"

/* A number of tasks, or with percent set a share of some whole, written "25%". */
struct cl_portion {
	int64_t value; /* or CL_UNSET */
	bool percent;
};

enum cl_controller_type {
	CL_DEPLOYMENT,
	CL_REPLICA_SET, /* it keeps a count, and never replaces a job for its revision */
	CL_STATEFUL_SET,
	CL_DAEMON_SET,
	CL_BATCH_JOB,
};

/* How "unready" starts for a pod whose phase is Pending, which no budget protects. */
#define CL_STILL_PENDING "Pending: "

enum { CL_BACKOFF_LIMIT = 6 }; /* the retries of a Job that gives none */

enum cl_strategy { CL_ROLLING_UPDATE, CL_RECREATE, CL_ON_DELETE };

struct cl_controller {
	cl_sym name;
	enum cl_controller_type type;
	cl_sym revision;  /* of its template: a job with another is out of date */
	int64_t replicas; /* a DaemonSet's is its jobs of that revision, and unused */
	enum cl_strategy strategy;
	struct cl_portion max_surge,
		max_unavailable;          /* unset is Kubernetes' default for the type */
	int64_t first_ordinal, partition; /* of a StatefulSet */
	bool parallel; /* a StatefulSet makes its jobs without waiting for each to be ready */
	bool paused;
	int64_t retries;       /* how many failures a Job still forgives, among all its jobs */
	bool counts_evictions; /* as failures; with no retries, against those of each job */
	bool released;         /* a release has changed it, and is not committed yet */
	bool reapplied;        /* a release names it, and leaves it as it is */
	cl_selectors require;  /* the nodes of a DaemonSet: one must hold, if there is any */
	bool has_claims;       /* each job of a StatefulSet has volumes of its own */
	int64_t min_replicas, max_replicas; /* of its autoscaler, or CL_UNSET */
};

extern const struct cl_controller cl_blank_controller;

static inline int64_t
cl_portion_of(struct cl_portion portion, int64_t whole, bool round_up)
{
	return portion.percent
	               ? (int64_t)(((cl_sum)portion.value * whole + (round_up ? 99 : 0)) / 100)
	               : portion.value;
}
