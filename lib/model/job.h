/* Jobs, and the decisions that stages record on them. */
#pragma once

#include "model/shape.h"

enum cl_state {
	CL_QUEUED,
	CL_ADMITTED,
	CL_ASSIGNED,
	CL_RUNNING,
	CL_EVICTING,
	CL_COMPLETED,
	CL_FAILED,
	CL_CANCELLED,
	CL_REJECTED,
	CL_STATES,
};

/* Of several that apply, the first is the main one. */
enum cl_reason {
	CL_NO_REASON,
	CL_HELD,
	CL_FUTURE,
	CL_DEPENDENCY,
	CL_HARDWARE,
	CL_PREEMPTING,
	CL_LIMIT,
	CL_QUOTA,
	CL_CONSTRAINT,
	CL_CAPACITY,
	CL_FRAGMENTED,
	CL_GANG,
	CL_RESERVED,
	CL_BLOCKED,
	CL_NOT_READY,
	CL_CONFLICT,
	CL_UNDECIDED,
	CL_REASONS,
};

/* Each ends with NULL. CL_NO_REASON is "". */
extern const char *const cl_state_names[];
extern const char *const cl_reason_names[];
extern const char *const cl_interrupt_names[];

/*
 * Tasks on one node. Tasks that share a device have one bit in devices, and each MIG instance is
 * an entry of one task, so an entry of "placement" may be several entries; they are joined on
 * output.
 */
struct cl_placement_entry {
	cl_id node;
	int32_t tasks;
	uint64_t devices; /* a bit for each index; 0 if none is named */
	cl_time end;      /* of tasks evicted alone, else CL_UNSET */
	int64_t slot;     /* where its MIG instance starts, else -1 */
	const cl_grants
		*grants; /* what each task has for its claims, or NULL if that is not said */
};

/* Immutable. It lives in the model's arena. */
struct cl_placement {
	size_t count;
	struct cl_placement_entry at[];
};

/* Immutable. */
struct cl_plan {
	struct cl_span when; /* an end of CL_FOREVER is not written */
	const struct cl_placement *placement;
	cl_ids victims;
	bool promised; /* it survives commit */
};

struct cl_blocker {
	enum cl_reason code;
	const char *rule, *message;
};

typedef CL_LIST(struct cl_blocker) cl_blockers;

/* What becomes of a victim. With no mode, its interrupt says. */
enum cl_eviction_mode { CL_NO_MODE, CL_MODE_REQUEUE, CL_MODE_CANCEL, CL_MODE_SUSPEND };

extern const char *const cl_eviction_modes[];

struct cl_eviction {
	cl_time time; /* when it was decided */
	cl_sym by;    /* the job, event or edit that caused it */
	const struct cl_placement *placement;
	cl_time lost;  /* work to do again */
	cl_time start; /* of the run that it ended, or CL_UNSET */
	cl_time delay; /* from its requeue until it may start again */
	enum cl_eviction_mode mode;
};

/* A suspended job keeps its nodes, but its request lacks the CPUs and it is not exclusive. */
struct cl_suspension {
	cl_time since;   /* or CL_UNSET, if it has been resumed */
	cl_time resumed; /* or CL_UNSET */
	cl_time total;   /* of this run's past suspensions, by which its time_limit has grown */
	cl_qty cpu;      /* what each task gets back */
	bool exclusive;
};

struct cl_dependency {
	cl_sym name;
	cl_id job; /* CL_NONE if the stream has no such job: a warning, and then taken as met */
	bool any;  /* "on":"any": it need not succeed */
};

/* A run that a trace recorded. Times that it does not give are CL_UNSET. */
struct cl_observed {
	cl_time eligible, start, end, suspended;
	cl_sym state, reason;
	const struct cl_placement *placement;
	CL_LIST(struct cl_observed) earlier;
};

/* A stream shows a release as it would end, and so marks what it has taken as done. */
enum cl_release_role {
	CL_NOT_RELEASED,
	CL_ADDED,    /* it does not exist yet */
	CL_REPLACED, /* it is shown as cancelled, but is still where its placement says, or waiting
	              */
};

/* The keys that most jobs lack. Lists and pointers here are immutable: replace, never edit. */
struct cl_extra {
	cl_time deadline;        /* or CL_UNSET */
	cl_time admitted, ready; /* when replay saw those steps, or CL_UNSET */
	cl_time not_before;      /* a retry backs off until then, or CL_UNSET */
	int64_t bypassed;        /* later jobs that have started ahead of it */
	CL_LIST(struct cl_dependency) after;
	const struct cl_observed *observed;
	const struct cl_plan *plan;
	const struct cl_suspension *suspension; /* NULL unless this run has had one */
	const struct cl_workload *workload;     /* or NULL */
	enum cl_release_role release;
	int64_t ordinal;       /* in its StatefulSet, or CL_UNSET */
	int64_t deletion_cost; /* its controller removes the cheapest first */
	cl_sym unready;        /* why it is placed and yet not ready, or 0 */
	cl_blockers blockers;
	cl_labels scheduler_reason; /* an emulated scheduler's name, and its own words */
	/* An evicting job's last entry is the one under way. */
	CL_LIST(struct cl_eviction) evictions;
	cl_labels slurm; /* the members of "slurm", each as text */
};

struct cl_job {
	cl_sym name;
	cl_id gang;                       /* or CL_NONE */
	const struct cl_request *request; /* none of these four is NULL */
	const struct cl_constraints *constraints;
	const struct cl_owner *owner;
	const struct cl_lifecycle *lifecycle;
	int32_t tasks;
	int32_t min; /* as written, or -1: see cl_job_least */
	int64_t priority;
	cl_time submit, duration, start, end; /* or CL_UNSET */
	cl_time time_limit, estimate;         /* or CL_FOREVER */
	uint32_t rank;                        /* or 0 */
	uint32_t attempt;
	cl_sym flavor;
	uint8_t state;  /* enum cl_state */
	uint8_t reason; /* enum cl_reason */
	bool hold : 1;
	bool removed : 1;                     /* no part of the cluster, and not written */
	bool owns_extra : 1;                  /* see cl_job_extra */
	const struct cl_placement *placement; /* or NULL; see ledger.h for when it is current */
	const struct cl_extra *extra;         /* never NULL */
};

extern const struct cl_extra cl_blank_extra;
extern const struct cl_observed cl_blank_observed;

/* A job with every key at its default. */
struct cl_job cl_job_default(cl_sym name);
/* Copies what a user writes, and nothing of what has been decided or has happened. */
void cl_job_copy_request(struct cl_job *to, const struct cl_job *from);
struct cl_subject cl_job_subject(const struct cl_job *);
/* Replaces what a suspension takes from it. */
void cl_job_set_cpu(struct cl_job *, cl_qty cpu, bool exclusive);
/* 0 for NULL. */
int64_t cl_placement_tasks(const struct cl_placement *);

static inline bool
cl_names_devices(const struct cl_placement *placement)
{
	return placement && placement->count &&
	       (placement->at[0].devices || placement->at[0].grants);
}

/* How long plans take it to run. */
static inline cl_time
cl_expected_run(const struct cl_job *job)
{
	return CL_MIN(job->estimate, job->time_limit);
}

static inline bool
cl_may_outrun(const struct cl_job *job)
{
	return job->estimate < job->time_limit;
}

/*
 * When plans take a run that began then to end. An estimate that it outruns is doubled, and past
 * its limit it holds on for a second.
 */
cl_time cl_expected_end(const struct cl_job *, cl_time start, cl_time now);

static inline bool
cl_is_waiting(const struct cl_job *job)
{
	return job->state <= CL_ADMITTED;
}

/* Assigned, running or evicting: it takes room on nodes. */
static inline bool
cl_is_placed(const struct cl_job *job)
{
	return job->state >= CL_ASSIGNED && job->state <= CL_EVICTING;
}

static inline bool
cl_is_finished(const struct cl_job *job)
{
	return job->state >= CL_COMPLETED;
}

/* A queue has yet to admit its workload, and until then it has no pods to schedule. */
static inline bool
cl_awaits_queue(const struct cl_job *job)
{
	return job->lifecycle->pod_set.name && job->state == CL_QUEUED;
}

static inline int64_t
cl_queue_priority(const struct cl_job *job)
{
	return cl_awaits_queue(job) ? job->lifecycle->pod_set.priority : job->priority;
}

/* The terms on which it is admitted, or NULL. */
static inline const struct cl_workload *
cl_admission_of(const struct cl_job *job)
{
	return job->state == CL_ADMITTED ? job->extra->workload : NULL;
}

/* The tasks that an elastic job is admitted with, and must start with; else 0. */
static inline int32_t
cl_granted_tasks(const struct cl_job *job)
{
	return cl_admission_of(job) ? CL_MIN(job->extra->workload->tasks, job->tasks) : 0;
}

static inline bool
cl_is_suspended(const struct cl_job *job)
{
	return job->extra->suspension && job->extra->suspension->since != CL_UNSET;
}

/* Since when it has held what it holds. Its evictions have the parts of its run before that. */
static inline cl_time
cl_held_since(const struct cl_job *job)
{
	const struct cl_suspension *suspension = job->extra->suspension;

	return suspension ? CL_MAX(job->start, CL_MAX(suspension->since, suspension->resumed))
	                  : job->start;
}

/* The unmodelled rule of a job that must have just that many nodes. */
cl_sym cl_exact_nodes_rule(size_t nodes);
/* Its unmodelled rules, less that one if its placement happens to meet it. */
cl_syms cl_job_unmodelled(const struct cl_job *);
