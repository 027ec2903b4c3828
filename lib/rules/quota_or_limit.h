/* The causes of the limit, quota and node-limit rules, and the arithmetic that they share. */
#pragma once

#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "rules/rules.h"

/* A cause's kind. Unless noted, need is what the job would add and have is what is left. */
enum cl_shortfall_kind {
	CL_OVER_MAX_TIME,      /* need is its time limit, and have the maximum */
	CL_OVER_MAX_PER_JOB,   /* need is its whole size, and have the maximum */
	CL_OVER_MAX_PER_NODE,  /* need is its share of a node, and have the maximum */
	CL_UNDER_MIN_PER_JOB,  /* need is the minimum, and have its whole size */
	CL_OVER_MAX_SUBMITTED, /* in jobs */
	CL_OVER_MAX_REQUESTED,
	CL_OVER_MAX_RUNNING, /* in jobs */
	CL_OVER_MAX,
	CL_OVER_MAX_HOURS, /* in thousandths of resource-hours; need is CL_PLENTY if endless */
	CL_OVER_QUOTA,     /* the quota of a tenant with no parent, or of its whole tree */
	CL_OVER_BORROW,    /* a tenant's borrowing limit */
	CL_NO_SUCH_FLAVOR, /* its tenant lacks the flavor that the job names; for 0, one that suits
	                      it */
};

/* What a cause is about. Whatever does not apply is CL_NONE, or a flavor of 0. */
struct cl_shortfall {
	cl_id limit;
	cl_id tenant; /* whose "quota" or "borrow" to raise: the job's tenant or an ancestor */
	cl_sym flavor;
	cl_id resource;
};

/* For a cause of any of the three rules, in the epoch in which it was found. */
struct cl_shortfall cl_shortfall_of(const cl_ledger *, const struct cl_cause *);
/* Whether the job would be refused so even if no other job held anything. */
bool cl_cause_is_lasting(const struct cl_query *, const struct cl_cause *);
/* Whether the job has such a cause. */
bool cl_is_over_quota_or_limit_for_good(cl_ledger *, cl_id job);
/* Whether it comes from a limit that only stands for a refusal, which is the limit's name. */
bool cl_cause_is_refusal(const cl_ledger *, const struct cl_cause *);
void cl_describe_shortfall(const struct cl_query *, const struct cl_cause *, struct cl_text *);

/* The rest is for those rules. A subject is a quota node, or a pair of a limit and a resource. */

/* A question to one quota or limit, and the fewest tasks that it has found to fit so far. */
struct cl_quota_check {
	const struct cl_query *query;
	cl_id node; /* or CL_NONE, and then the tasks are taken to be on the fewest nodes */
	int32_t want, max_tasks;
	cl_causes *why;
	size_t first_cause;
	struct cl_footprint held; /* what the job holds there already */
	int64_t on_node;          /* its tasks among those that are on this node */
};

/* On a limit usage, or for CL_NONE on the job's quota. */
struct cl_quota_check cl_quota_check_open(const struct cl_query *, cl_id limit_usage, cl_id node,
                                          int32_t want, cl_causes *why);
/* What that many more tasks would add. */
cl_sum cl_added_use(const struct cl_quota_check *, struct cl_demand, int32_t tasks);
/* The most tasks that add no more than left. */
int32_t cl_tasks_within(const struct cl_quota_check *, struct cl_demand, cl_sum left);
/* Lowers the check's max_tasks, and records the cause if that is under what it wants. */
void cl_cap_tasks(struct cl_quota_check *, int32_t max_tasks, struct cl_cause);
/* Caps the check at the tasks that fit in what is left. */
void cl_cap_by_amount(struct cl_quota_check *, struct cl_demand, cl_sum left,
                      enum cl_shortfall_kind, uint64_t subject);

/* How many more tasks the job's quota allows. node may be CL_NONE. */
int32_t cl_quota_max_tasks(const struct cl_query *, cl_id node, int32_t want, cl_causes *why);
/* Likewise under one limit usage. */
int32_t cl_limit_max_tasks(const struct cl_query *, cl_id limit_usage, cl_id node, int32_t want,
                           cl_causes *why);
