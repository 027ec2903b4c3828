/* Limits, counted apart for each value of their "per" labels. All lasts until the epoch changes. */
#pragma once

#include "ledger/accounts.h"
#include "ledger/nodes.h"

/* What a limit usage's jobs hold of a resource in max_hours. */
struct cl_hours {
	cl_sum rate, ends; /* the sums of each amount, and of each amount times its end */
	cl_sum admitted;   /* of each admitted amount times its time limit */
	int64_t endless;   /* allocations that have no end */
};

/* The jobs that one limit counts together. */
struct cl_limit_usage {
	cl_id limit;
	const struct cl_node_set *nodes; /* NULL for every node */
	const cl_sym *values;            /* of the limit's "per" labels; 0 where absent */
	int64_t running;                 /* jobs */
	cl_sum *used;                    /* by entry of max */
	struct cl_cached_free *left;     /* for skip hints: max_running, then each entry of max */
	struct cl_hours *hours;          /* by entry of max_hours */
};

/* The limit usages that count the job, in the order of their limits. */
cl_ids cl_limit_usages_of(cl_ledger *, cl_id job);
const struct cl_limit_usage *cl_limit_usage_at(const cl_ledger *, cl_id limit_usage);
/* Whether the limit usage may refuse a job that it counts. */
bool cl_limit_usage_binds(const cl_ledger *, cl_id limit_usage, cl_id job);
/* Whether the job's require keeps it to the limit usage's nodes, so that it counts wherever it
 * runs. */
bool cl_limit_usage_confines(cl_ledger *, const struct cl_limit_usage *, cl_id job);
/* Whether all these nodes, of which there is at least one, are the limit usage's. */
bool cl_limit_usage_covers(const cl_ledger *, const struct cl_limit_usage *,
                           const struct cl_node_set *);
/* Whether the limit usage has a task on the node. Known only if its limit's max lists "nodes". */
bool cl_limit_usage_uses_node(const cl_ledger *, cl_id limit_usage, cl_id node);
/* Thousandths of resource-milliseconds still to run after the instant; CL_PLENTY if endless. */
cl_sum cl_hours_left(const struct cl_hours *, cl_time instant);

/* Whether what the limit has left changes only as its jobs come and go, wherever they run. */
bool cl_limit_is_plain(const struct cl_limit *);

/* Why a job may not be in the queue at all. */
struct cl_submit_refusal {
	cl_id limit;
	cl_id resource; /* of max_requested, or CL_NONE for max_submitted */
	cl_sum need, have;
};

/*
 * NULL unless max_submitted or max_requested refuses the job. Jobs that are or were admitted or
 * placed count first, then the others in order of submission, so that the newest are refused.
 */
const struct cl_submit_refusal *cl_submit_refusal(cl_ledger *, cl_id job);
