/*
 * For this folder alone. Everything that a job holds is an interval. A sweep enters intervals in
 * order of time, a batch for each instant and phase. Every part counts the whole batch and then
 * judges each interval in it, so no answer depends on an order of placement.
 */
#pragma once

#include "base/map.h"
#include "check/check.h"

/* Tasks of a job on one node for a time. With entry.node CL_NONE it is an admission. */
struct cl_interval {
	cl_id job;
	enum cl_phase phase;
	struct cl_placement_entry entry;
	struct cl_span when;
	const struct cl_placement *placement; /* that it is a part of, or NULL */
	bool leads;                           /* it is the first interval of that placement */
	bool earlier; /* of a run that was cut short, whose flavor is forgotten */
	bool leaving; /* evicted */
	bool gone;    /* evicted, and its time has come: it holds nothing */
	bool active;  /* the sweep is inside its span */
};

/* An interval that begins (sign 1) or ends (sign -1). */
struct cl_endpoint {
	const struct cl_interval *interval;
	const struct cl_job *job;
	int sign;
	bool toggles_job;  /* the job has no other active interval */
	bool toggles_node; /* the job has no other on this node */
};

/* Sums by key, which start at 0. Zeroed means empty. */
struct cl_counts {
	struct cl_map index;
	CL_VEC(cl_sum) sums;
};

struct cl_sweep {
	const struct cl_model *model;
	const struct cl_check_options *options;
	struct cl_check_verdict *verdict;
	cl_time now;
	CL_VEC(struct cl_interval) intervals; /* by start, then phase */
	cl_time time;                         /* these three describe the batch */
	enum cl_phase phase;
	uint64_t batch;
	struct cl_counts tasks; /* active, by job and node */
	bool has_lost_runs;     /* the past is incomplete: events or evictions cut runs short */
	bool *cluster_wide;     /* by resource */
	struct cl_map found;    /* what has been reported */
	struct cl_text words;   /* the finding being written */
};

/* Some related rules. state is zeroed memory of state_size. Only judge is required. */
struct cl_part {
	size_t state_size;
	bool sees_gone; /* it counts intervals that are gone */
	/* Returns false if the part has nothing to check in this sweep. */
	bool (*open)(struct cl_sweep *, void *state);
	void (*count)(struct cl_sweep *, void *state, const struct cl_endpoint *);
	void (*judge)(struct cl_sweep *, void *state, const struct cl_interval *);
	void (*close)(void *state);
};

extern const struct cl_part cl_job_part, cl_constraints_part, cl_reservation_part, cl_capacity_part,
	cl_device_part, cl_claim_part, cl_affinity_part, cl_spread_part, cl_gang_part,
	cl_quota_part, cl_limit_part;

/* Replaces the sweep's intervals with those of the past, or with those from now on. */
void cl_list_intervals(struct cl_sweep *, bool past);

/* Where a finding points. Within a phase, one with the same members is reported only once. */
struct cl_fault {
	const char *kind;
	cl_sym name;
	const char *rule;
	uint64_t subject; /* tells apart the faults of one rule on one record */
	bool doubtful;
};

/* Counts a fault. If it is new and will be kept, returns where to write its words, else NULL. */
struct cl_text *cl_fault_begin(struct cl_sweep *, struct cl_fault);
/* Ends those words. If the record is not the interval's job, the job is named after them. */
void cl_fault_end(struct cl_sweep *, const struct cl_interval *);
/* Both steps at once. */
void cl_fault(struct cl_sweep *, const struct cl_interval *, struct cl_fault, const char *format,
              ...) CL_PRINTF(4, 5);
/* Likewise, worded "LEAD 17 cpu, over BOUND of 8". */
void cl_fault_amount(struct cl_sweep *, const struct cl_interval *, struct cl_fault,
                     size_t resource, const char *lead, cl_sum have, const char *bound,
                     cl_sum most);
/* Doubts whatever rests on a record's unmodelled rules. */
void cl_doubt_unmodelled(struct cl_sweep *, const char *kind, cl_sym name, cl_syms unmodelled);

cl_sum cl_counts_add(struct cl_counts *, uint64_t key, cl_sum change);
cl_sum cl_counts_get(const struct cl_counts *, uint64_t key);
void cl_counts_free(struct cl_counts *);
/* A dense number for the key, in order of first use. */
cl_id cl_number_key(struct cl_map *, uint64_t key);
/* Whether this is the first time in the batch that the key is seen. */
bool cl_first_in_batch(const struct cl_sweep *, struct cl_map *seen, uint64_t key);

/* The value of a node's label, or for a key of 0 its name. 0 if it has no such label. */
cl_sym cl_domain_of(const struct cl_node *, cl_sym key);
bool cl_meets_require(const struct cl_constraints *, const struct cl_node *);
/* The first taint that keeps the job off, or NULL. NoSchedule counts only for a starting job. */
const struct cl_taint *cl_untolerated_taint_of(const struct cl_constraints *,
                                               const struct cl_node *, bool starting);

/* What an endpoint adds to, or takes from, the job's use of resources. A resource may repeat. */
typedef void cl_charge(void *context, size_t resource, cl_sum change);
void cl_each_charge(const struct cl_endpoint *, cl_charge *, void *context);
/* The fewest nodes that can take so many of the job's tasks. */
int64_t cl_nodes_at_least(const struct cl_job *, int64_t tasks);

static inline const struct cl_job *
cl_interval_job(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return &sweep->model->jobs.at[interval->job];
}

/* NULL for an admission's CL_NONE, and for a node that the stream only names. */
static inline const struct cl_node *
cl_known_node(const struct cl_model *model, cl_id node)
{
	return node == CL_NONE || model->nodes.at[node].removed ? NULL : &model->nodes.at[node];
}

static inline const struct cl_node *
cl_interval_node(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return cl_known_node(sweep->model, interval->entry.node);
}

static inline bool
cl_is_asked(const struct cl_sweep *sweep, const struct cl_job *job)
{
	if (!sweep->options->jobs)
		return true;
	struct cl_subject subject = cl_job_subject(job);
	return cl_selects(sweep->options->jobs, &subject);
}

/* Whether an interval was surely decided before the batch. Plans are not made in order of time. */
static inline bool
cl_came_before(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return interval->phase == CL_PRESENT ||
	       (interval->phase == CL_PAST && interval->when.start < sweep->time);
}

/* Whether the rules that bind only at the moment of scheduling apply to the interval. */
static inline bool
cl_is_starting(const struct cl_sweep *sweep, const struct cl_interval *interval)
{
	return interval->phase >= CL_DECIDED ||
	       (interval->phase == CL_PAST && sweep->options->every_rule);
}

static inline struct cl_fault
cl_job_fault(const struct cl_job *job, const char *rule, uint64_t subject)
{
	return (struct cl_fault){ "job", job->name, rule, subject, false };
}

static inline struct cl_fault
cl_node_fault(const struct cl_node *node, const char *rule, uint64_t subject)
{
	return (struct cl_fault){ "node", node->name, rule, subject, false };
}

/* Finds which of many selectors match a job, without trying them all. Zeroed means empty. */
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

/* Whether the job's scheduler runs that filter. */
static inline bool
cl_is_filtered(const struct cl_sweep *sweep, const struct cl_job *job, enum cl_filter_plugin filter)
{
	return !sweep->model->profiles.count ||
	       cl_profile_runs(cl_profile_of(sweep->model, job), filter);
}
