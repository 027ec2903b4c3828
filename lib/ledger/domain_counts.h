/*
 * Tasks of a group of jobs, counted by domain, for affinity and spread. A count is made when it is
 * first asked for, and follows the allocations from then until the epoch ends.
 */
#pragma once

#include "base/map.h"
#include "ledger/nodes.h"

struct cl_domain_count {
	cl_id domain;
	int64_t tasks;
};

/* What is counted: tasks in the domains of by, on the given nodes or on all. */
struct cl_domain_counts_key {
	const struct cl_node_set *on;
	cl_sym by;
	bool skip_leaving;
};

struct cl_domain_counts {
	struct cl_domain_counts_key key;
	const struct cl_domains *domains;
	size_t eligible;                        /* domains with a node that counts */
	size_t occupied;                        /* domains with a task */
	CL_VEC(struct cl_domain_count) entries; /* in no order; some may be 0 */
	/* The rest is private. */
	struct cl_map index;
	size_t planned;
	int64_t least; /* or -1 */
	struct cl_domain_counts *timed;
	struct cl_window window;
	uint64_t version;
};

/* A near or apart term that some job with an allocation carries. */
struct cl_carried {
	struct cl_affinity term;
	bool apart;
	struct cl_domain_counts_group *carriers;
};

typedef CL_LIST(struct cl_carried) cl_carried_terms;

/* Each count is true until the next change to the ledger. */
const struct cl_domain_counts *cl_domain_counts_matching(cl_ledger *, const struct cl_selector *,
                                                         struct cl_domain_counts_key,
                                                         struct cl_window);
const struct cl_domain_counts *cl_domain_counts_carriers(cl_ledger *, const struct cl_carried *,
                                                         struct cl_window);
/* The terms of other jobs that match this one. The list lasts until the next call. */
cl_carried_terms cl_terms_aimed_at(cl_ledger *, cl_id job);
/* The tasks in the node's domain; 0 if it has none. */
int64_t cl_domain_count_at(const struct cl_domain_counts *, cl_id node);
/* The fewest tasks in any eligible domain. */
int64_t cl_domain_counts_least(const struct cl_domain_counts *);
/* Clears the nodes of every domain that has a task. */
void cl_domain_counts_remove_occupied(const cl_ledger *, const struct cl_domain_counts *,
                                      uint64_t *nodes);
/* Whether a selector matches the job as it will be once it runs. */
bool cl_selects_running(const struct cl_selector *, const struct cl_job *);

/* The rest is for the ledger. */
struct cl_counters {
	bool active;     /* someone has asked, so allocations are indexed */
	size_t carrying; /* allocations of jobs with near or apart terms */
	struct cl_groups *groups;
	CL_VEC(struct cl_domain_counts_group *) counted; /* the groups that have counts */
	CL_VEC(struct cl_carried) aimed;
};

void cl_counters_open(cl_ledger *);
void cl_counters_close(cl_ledger *);
void cl_counters_apply(cl_ledger *, const struct cl_alloc *, int sign);
void cl_counters_forget(cl_ledger *);
