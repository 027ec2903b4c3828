/* Tenants, and the limits on groups of jobs. */
#pragma once

#include "base/selector.h"
#include "model/node.h"

/* A resource map whose unlisted resources get rest: the amount under "*", else CL_UNSET. */
struct cl_allowance {
	cl_amounts listed;
	cl_qty rest;
};

struct cl_quota {
	struct cl_allowance quota, borrow, lend;
};

#define CL_BLANK_QUOTA                                                                             \
	{                                                                                          \
		.quota.rest = CL_UNSET, .borrow.rest = CL_UNSET, .lend.rest = CL_UNSET             \
	}

struct cl_flavor {
	cl_sym name;
	int32_t group; /* 0 is for every job, and another for those that ask what its quota lists */
	const struct cl_selector *nodes;
	struct cl_quota quota;
	cl_taints taints;   /* that a job must tolerate to get it */
	cl_taints tolerate; /* what its jobs then tolerate besides */
	cl_syms levels;     /* of its topology, widest first */
	cl_syms checks;     /* that a workload must pass once it has its quota */
	cl_sym topology;    /* the name of that */
	bool provisioned;   /* a check adds its nodes, so they cannot be chosen before */
};

/* The most ways in which a job could take a flavor from each of its tenant's groups. */
enum { CL_MAX_JOINED_FLAVORS = 65536 };

/* The last is a lower priority, or an equal one that came later. */
enum cl_preempt_policy { CL_PREEMPT_NEVER, CL_PREEMPT_LOWER, CL_PREEMPT_ANY, CL_PREEMPT_NEWER };
/* Which share of a victim's tenant a fair preemptor's must stay under: after, or before. */
enum cl_fair_rule { CL_FINAL_THEN_INITIAL, CL_FINAL_SHARE, CL_INITIAL_SHARE };
/* Which victims must be tasks that their jobs and gangs can spare. */
enum cl_keep_min { CL_KEEP_NO_MIN, CL_KEEP_MIN_WITHIN, CL_KEEP_MIN_ALWAYS };

struct cl_tenant {
	cl_sym name;
	cl_id parent; /* or CL_NONE */
	cl_qty weight;
	struct cl_quota quota;
	CL_LIST(struct cl_flavor) flavors;
	enum cl_preempt_policy within, reclaim;
	enum cl_keep_min keep_min;
	bool confined;        /* priority gives its jobs no right over another tenant's */
	bool assumed;         /* the input does not say that its scheduler evicts at all */
	bool unreclaimable;   /* it keeps what it has borrowed */
	cl_amounts guarantee; /* what a reclaim must leave it, of resources that its quota lists */
	/* The highest priority that a workload may take from others while it borrows, or CL_UNSET.
	 */
	int64_t borrow_over;
	enum cl_fair_rule fair_rule;
	bool fair, fifo;
	bool listed_only;   /* it refuses a request for what no quota of its own lists */
	bool borrow_last;   /* a flavor that must borrow does not end the search for one */
	bool preempt_first; /* a flavor with victims does end it */
	bool prefers_own;   /* to preempt without borrowing is better than to borrow */
	bool implied;       /* only jobs or children name it; it is not written unless it changes */
	int32_t sized_for;  /* how many nodes its quota was worked out from, or 0 */
	cl_amounts history; /* past use, in resource-seconds */
	cl_time history_at; /* when history was last decayed, or CL_UNSET */
	cl_syms unmodelled;
	cl_labels slurm; /* the members of "slurm", each as text */
};

/* The label of a job that Kubernetes refuses. Its value is why, and names the job's limit. */
#define CL_REFUSED "clsched/refused"

/* Counts and times that the record omits are CL_UNLIMITED. */
struct cl_limit {
	cl_sym name;
	const struct cl_selector *match, *nodes;
	/* Every job that matches is counted, but only these are refused. NULL is all of them. */
	const struct cl_selector *binds;
	cl_syms per;
	cl_amounts max, max_per_job, max_hours;
	cl_amounts max_per_node, min_per_job; /* of one job */
	/* Over every unfinished job, and refuses only new ones: ResourceQuota. */
	cl_amounts max_requested;
	int64_t max_running, max_submitted;
	cl_time max_time;
	bool rejects; /* "on_exceed":"reject" */
	bool removed; /* it binds nothing, and is not written */
	cl_syms unmodelled;
	cl_labels slurm; /* the members of "slurm", each as text */
};

extern const struct cl_tenant cl_blank_tenant;
extern const struct cl_limit cl_blank_limit;

/* A tenant with every key at its default. */
struct cl_tenant cl_tenant_default(cl_sym name);

/* Whether its own quota or a flavor's lists the resource. */
bool cl_tenant_lists(const struct cl_tenant *, size_t resource);
/* "a+b". The first may be 0. */
cl_sym cl_flavors_joined(cl_sym first, cl_sym second);
/* Whether a job's flavor is this one, or joins it with others. */
bool cl_is_among_flavors(cl_sym flavor, cl_sym joined);
cl_taints cl_tolerations_joined(cl_taints, cl_taints more);

/* Whether it counts all jobs together, wherever they run, as it does a licence. */
static inline bool
cl_limit_is_general(const struct cl_limit *limit)
{
	return !limit->match && !limit->binds && !limit->nodes && !limit->per.count;
}
