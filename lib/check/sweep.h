/*
 * For this folder alone. Everything that a job holds is a stay. A sweep enters stays in order of
 * time, a batch for each instant and phase. Every part counts the whole batch and then judges each
 * stay in it, so no answer depends on an order of placement.
 */
#ifndef CL_CHECK_SWEEP_H
#define CL_CHECK_SWEEP_H

#include "base/map.h"
#include "check/check.h"

/* Tasks of a job on one node for a time. With spot.node CL_NONE it is an admission. */
struct cl_stay {
	cl_id job;
	enum cl_phase phase;
	struct cl_spot spot;
	struct cl_span when;
	const struct cl_placement *placement; /* that it is a part of, or NULL */
	bool leads;                           /* it is the first stay of that placement */
	bool earlier; /* of a run that was cut short, whose flavor is forgotten */
	bool leaving; /* evicted */
	bool gone;    /* evicted, and its time has come: it holds nothing */
	bool active;  /* the sweep is inside its span */
};

/* A stay that begins (sign 1) or ends (sign -1). */
struct cl_turn {
	const struct cl_stay *stay;
	const struct cl_job *job;
	int sign;
	bool turns_job;  /* the job has no other active stay */
	bool turns_node; /* the job has no other on this node */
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
	CL_VEC(struct cl_stay) stays; /* by start, then phase */
	cl_time time;                 /* these three describe the batch */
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
	bool sees_gone; /* it counts stays that are gone */
	/* Returns false if the part has nothing to check in this sweep. */
	bool (*open)(struct cl_sweep *, void *state);
	void (*count)(struct cl_sweep *, void *state, const struct cl_turn *);
	void (*judge)(struct cl_sweep *, void *state, const struct cl_stay *);
	void (*close)(void *state);
};

extern const struct cl_part cl_job_part, cl_terms_part, cl_reservation_part, cl_room_part,
	cl_device_part, cl_affinity_part, cl_spread_part, cl_gang_part, cl_quota_part,
	cl_limit_part;

/* Replaces the sweep's stays with those of the past, or with those from now on. */
void cl_list_stays(struct cl_sweep *, bool past);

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
/* Ends those words. If the record is not the stay's job, the job is named after them. */
void cl_fault_end(struct cl_sweep *, const struct cl_stay *);
/* Both steps at once. */
void cl_fault(struct cl_sweep *, const struct cl_stay *, struct cl_fault, const char *format, ...)
	CL_PRINTF(4, 5);
/* Likewise, worded "LEAD 17 cpu, over BOUND of 8". */
void cl_fault_amount(struct cl_sweep *, const struct cl_stay *, struct cl_fault, size_t resource,
                     const char *lead, cl_sum have, const char *bound, cl_sum most);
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
bool cl_meets_require(const struct cl_terms *, const struct cl_node *);
/* The first taint that keeps the job off, or NULL. NoSchedule counts only for a starting job. */
const struct cl_taint *cl_repelling_taint(const struct cl_terms *, const struct cl_node *,
                                          bool starting);

/* What a turn adds to, or takes from, the job's use of resources. A resource may repeat. */
typedef void cl_charge(void *context, size_t resource, cl_sum change);
void cl_each_charge(const struct cl_turn *, cl_charge *, void *context);
/* The fewest nodes that can take so many of the job's tasks. */
int64_t cl_nodes_at_least(const struct cl_job *, int64_t tasks);

static inline const struct cl_job *
cl_stay_job(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return &sweep->model->jobs.at[stay->job];
}

/* NULL for an admission's CL_NONE, and for a node that the stream only names. */
static inline const struct cl_node *
cl_known_node(const struct cl_model *model, cl_id node)
{
	return node == CL_NONE || model->nodes.at[node].removed ? NULL : &model->nodes.at[node];
}

static inline const struct cl_node *
cl_stay_node(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return cl_known_node(sweep->model, stay->spot.node);
}

static inline bool
cl_is_asked(const struct cl_sweep *sweep, const struct cl_job *job)
{
	struct cl_subject subject;

	if (!sweep->options->jobs)
		return true;
	subject = cl_job_subject(job);
	return cl_selects(sweep->options->jobs, &subject);
}

/* Whether a stay was surely decided before the batch. Plans are not made in order of time. */
static inline bool
cl_came_before(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return stay->phase == CL_PRESENT ||
	       (stay->phase == CL_PAST && stay->when.start < sweep->time);
}

/* Whether the rules that bind only at the moment of scheduling apply to the stay. */
static inline bool
cl_is_starting(const struct cl_sweep *sweep, const struct cl_stay *stay)
{
	return stay->phase >= CL_DECIDED || (stay->phase == CL_PAST && sweep->options->every_rule);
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

#endif
