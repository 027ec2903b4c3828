/* What a set of victims costs, and which of two sets is cheaper. */
#ifndef CL_STAGES_PREEMPT_PRICE_H
#define CL_STAGES_PREEMPT_PRICE_H

#include "base/base.h"

/* Compared field by field. Each only grows as victims are added. */
struct cl_price {
	int64_t broken;   /* tasks beyond what budgets allow */
	int64_t standing; /* the highest: tenants that borrow most stand lowest */
	int64_t priority; /* the highest */
	cl_time lost;
	int64_t tasks, jobs;
	int64_t priorities; /* the sum, counted from 2^31 below zero */
	cl_time wait;       /* the longest */
	int64_t revoked;
};

#define CL_NO_PRICE ((struct cl_price){ .standing = INT64_MIN, .priority = INT64_MIN })

/* A priority as a positive number, so that more victims always weigh more. */
static inline int64_t
cl_priority_weight(int64_t priority)
{
	return CL_MAX(INT32_MIN, CL_MIN(priority, INT32_MAX)) - INT32_MIN;
}

int cl_price_compare(const struct cl_price *, const struct cl_price *);
void cl_price_add(struct cl_price *, const struct cl_price *);

/* Sums stay far enough below the largest integer that a few can be added unchecked. */
#define CL_MOST_SUM (INT64_MAX / 4)

static inline int64_t
cl_capped(cl_sum sum)
{
	return (int64_t)CL_MIN(sum, CL_MOST_SUM);
}

#endif
