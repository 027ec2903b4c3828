/*
 * The state of the cluster: who holds what, where and when, with one undo log.
 *
 * While a ledger is open its allocations are the truth. A job's placement and the placement inside
 * its plan are current only after cl_ledger_export or cl_export_job. Every other key of a job is
 * always current, and is changed only through cl_edit_job or cl_edit_extra, so that a trial can
 * undo it. Fields here are for reading.
 */
#pragma once

#include "base/bitset.h"
#include "base/notes.h"
#include "model/model.h"

typedef struct cl_ledger cl_ledger;
typedef size_t cl_mark;

/* Tasks of one job on one node. With node CL_NONE it is an admission: it holds only quota. */
struct cl_alloc {
	cl_id job, node;
	int32_t tasks;
	int8_t slot;             /* as in struct cl_placement_entry */
	bool planned;            /* part of a plan: it takes nothing now, even if it starts now */
	bool leaving;            /* evicted: it goes at when.end */
	uint64_t devices;        /* as in struct cl_placement_entry */
	const cl_grants *grants; /* likewise */
	struct cl_span when;
	/* The rest is the ledger's own. */
	bool pays_node; /* it carries the job's node_requests on this node */
	cl_id next_on_node, previous_on_node, next_of_job;
};

/* One resource over all nodes. A node that is not up has none of anything. */
struct cl_column {
	cl_qty *capacity,
		*free; /* by node; NULL if no node has any. free is negative if overfull */
	cl_sum total, total_free;         /* an overfull node adds 0 to total_free */
	cl_qty largest;                   /* no node has had more */
	struct cl_full_plans *full_plans; /* or NULL; see cl_wait_out_full_plans */
	bool cluster_wide; /* no node has it and a limit counts it, as with licences */
};

/* The pods column of a node that lists no such capacity. */
#define CL_ANY_PODS (INT64_C(1) << 50)

/* What a request takes of one resource on a node, with its pod and less cluster-wide resources. */
struct cl_need {
	cl_qty per_task, per_node;
	cl_id resource;
	bool is_claimed; /* only the least that its claims take, which their own rule judges */
};

typedef CL_LIST(struct cl_need) cl_needs;

/* The most that any one device of a node has free now; see cl_devices_may_take. */
struct cl_device_slack {
	uint64_t stamp;    /* the epoch plus 1, or 0 once the node's allocations have changed */
	uint64_t profiles; /* a bit for each MIG profile that fits, by its name modulo 64 */
	cl_qty share, memory;
	cl_id resource;
	int32_t max_tasks;              /* the last answer of cl_device_max_tasks_now, */
	const struct cl_request *asked; /* and its question, or NULL */
};

struct cl_node_state {
	cl_id first_alloc;
	int32_t planned;              /* how many of its allocations are */
	cl_time planned_until;        /* if any is, none of those ends later */
	cl_time held_until;           /* nor does any of the others */
	uint64_t changed;             /* the version at which one that is not last came or went */
	struct cl_timeline *timeline; /* made on demand */
	struct cl_device_slack slack; /* likewise */
};

/* An amount that was right at one version of the ledger. */
struct cl_cached_free {
	uint64_t version;
	int64_t level;
	bool is_cap; /* of something other than the nodes' resources: see cl_may_be_placed */
};

/*
 * The placer's note that a job cannot start while a cached amount is below its need, which lets a
 * scan of the queue skip the job's record. The ledger wipes it whenever that record may have
 * changed.
 */
struct cl_skip_hint {
	const struct cl_cached_free *cached_free;
	int64_t need;
};

/* What is true of the nodes as a whole. It is current after cl_summarise_nodes. */
struct cl_node_summary {
	const struct cl_node_set *present; /* all that are not removed */
	bool down, cordoned, tainted, softly_tainted, has_images;
	cl_time last_ready;
};

struct cl_ledger {
	struct cl_model *model;
	cl_time now;
	size_t node_count, words; /* words in a bitset of nodes */
	CL_VEC(struct cl_column) columns;
	CL_VEC(struct cl_node_state) nodes;
	CL_VEC(struct cl_alloc) allocs; /* a slot whose job is CL_NONE is free */
	cl_id_vec first_alloc;          /* by job */
	size_t planned,
		exclusive; /* how many allocations are planned, and how many are of whole nodes */
	size_t ending;     /* how many on nodes have an end */
	size_t shared_devices;  /* how many take a part of a device */
	uint64_t version;       /* grows with every change, an undo included */
	uint64_t epoch;         /* grows when a node, tenant or limit record changes */
	uint64_t settled_takes; /* allocations taken on nodes, outside trials or in those kept */
	size_t trials;          /* how many are open */
	size_t dry_runs;        /* how many of those are */
	CL_VEC(cl_needs) needs; /* by request */
	CL_VEC(uint64_t) planned_nodes; /* a bitset */
	bool outlines_plans; /* once a search has met a plan: see cl_wait_out_full_plans */
	cl_time last_plan;   /* no planned allocation starts later */
	CL_VEC(struct cl_skip_hint) skip_hints; /* by job */
	CL_VEC(uint64_t) rules_in_play; /* by constraints: the rule check's cache for this epoch */
	struct cl_node_summary node_summary;
	struct cl_accounts *accounts;   /* ledger/accounts.h */
	struct cl_counters *counters;   /* ledger/domain_counts.h */
	struct cl_node_sets *sets;      /* ledger/nodes.h */
	struct cl_holdings *holdings;   /* ledger/holdings.h */
	struct cl_ledger_private *priv; /* ledger/private.h, for this folder alone */
};

/* A ledger of the model's nodes, with no job entered yet. */
cl_ledger *cl_ledger_open(struct cl_model *, cl_time now);
/* Enters jobs with the allocations that their records give them. Not inside a trial. */
void cl_enter_all(cl_ledger *, struct cl_notes *);
void cl_enter(cl_ledger *, cl_id job);
bool cl_is_entered(const cl_ledger *, cl_id job);
/* Writes allocations back into placements and plans. */
void cl_export_job(cl_ledger *, cl_id job);
void cl_ledger_export(cl_ledger *);
void cl_ledger_close(cl_ledger *);
/* Moves the clock forward. It ends nothing, and corrects outrun estimates. Not inside a trial. */
void cl_advance(cl_ledger *, cl_time now);

/* Trials nest. Each ends with exactly one cl_rollback or cl_keep, innermost first. */
cl_mark cl_trial(cl_ledger *);
void cl_rollback(cl_ledger *, cl_mark);
void cl_keep(cl_ledger *, cl_mark);
/*
 * A trial in which a whole stage can run as it would for real: what it keeps counts as settled.
 * Only dry runs may be open around it.
 */
cl_mark cl_dry_run(cl_ledger *);
void cl_end_dry_run(cl_ledger *, cl_mark);

static inline bool
cl_is_settled(const cl_ledger *ledger)
{
	return ledger->trials == ledger->dry_runs;
}

/* These check no rule and leave the job's state alone. An undone release gets its id back. */
cl_id cl_take(cl_ledger *, const struct cl_alloc *);
void cl_release(cl_ledger *, cl_id alloc);
/* Releases some of an allocation's tasks; the rest may get another id. */
void cl_release_tasks(cl_ledger *, cl_id alloc, int32_t tasks);
/* Releases all the job's planned allocations, or all its others. */
void cl_release_job(cl_ledger *, cl_id job, bool planned);

/* The record, to change. A job's shape, tasks and flavor may change only while it has no
 * allocation. */
struct cl_job *cl_edit_job(cl_ledger *, cl_id job);
struct cl_extra *cl_edit_extra(cl_ledger *, cl_id job);
/* Replaces a record. These are slow: they void every cache. */
void cl_set_node(cl_ledger *, cl_id node, const struct cl_node *);
void cl_set_tenant(cl_ledger *, cl_id tenant, const struct cl_tenant *);
void cl_set_limit(cl_ledger *, cl_id limit, const struct cl_limit *);
/* CL_NONE if the name is taken. Undone, a record stays in the model, marked removed. */
cl_id cl_add_node(cl_ledger *, const struct cl_node *);
cl_id cl_add_job(cl_ledger *, const struct cl_job *);

/* One of the job's allocations on the node, or NULL. */
const struct cl_alloc *cl_alloc_on(const cl_ledger *, cl_id job, cl_id node, bool planned);
/* The job's allocations as a placement: same itself if that says the same, else a new one. */
const struct cl_placement *cl_held_placement(cl_ledger *, cl_id job, bool planned,
                                             const struct cl_placement *same);
cl_needs cl_work_out_needs(cl_ledger *, const struct cl_request *);
/* Tasks in the job's planned allocations, or in those on nodes now that are not leaving. */
int64_t cl_held_tasks(const cl_ledger *, cl_id job, bool planned);

/*
 * The nodes whose allocations changed since *seen, which is then brought up to date; a node may
 * repeat. Returns false if that is too long ago, or *seen is 0, and then any node may have changed.
 */
bool cl_changed_nodes(const cl_ledger *, uint64_t *seen, cl_ids *changed);

typedef cl_qty cl_task_weight(const struct cl_job *);

/* Its sum over the node's tasks that are not planned. The first call starts to keep count. */
cl_qty cl_weight_on(cl_ledger *, cl_id node, cl_task_weight *);

/* An allocation of any kind that was taken for a job, or with job CL_NONE, released. */
struct cl_alloc_change {
	cl_id node, job;
};

typedef CL_LIST(struct cl_alloc_change) cl_alloc_changes;

/*
 * Likewise, with plans and admissions, and without the trials that are open or were rolled back.
 * It also returns false if the clock has moved. The list lasts until the next change.
 */
bool cl_settled_changes(const cl_ledger *, uint64_t *seen, cl_alloc_changes *);

/* Whether what was worked out at this version of the ledger may be used again. */
static inline bool
cl_is_current(const cl_ledger *ledger, uint64_t version)
{
	return CL_CACHING && version == ledger->version;
}

static inline cl_needs
cl_needs_of(cl_ledger *ledger, const struct cl_request *request)
{
	if (CL_CACHING && request->id < ledger->needs.count && ledger->needs.at[request->id].at)
		return ledger->needs.at[request->id];
	return cl_work_out_needs(ledger, request);
}

static inline const struct cl_job *
cl_job_at(const cl_ledger *ledger, cl_id job)
{
	return &ledger->model->jobs.at[job];
}

static inline const char *
cl_job_name(const cl_ledger *ledger, cl_id job)
{
	return cl_name(ledger->model->jobs.at[job].name);
}

static inline const struct cl_node *
cl_node_at(const cl_ledger *ledger, cl_id node)
{
	return &ledger->model->nodes.at[node];
}

static inline const char *
cl_node_name(const cl_ledger *ledger, cl_id node)
{
	return cl_name(cl_node_at(ledger, node)->name);
}

/* NULL for CL_NONE. It lasts until the next cl_take. */
static inline const struct cl_alloc *
cl_alloc_at(const cl_ledger *ledger, cl_id alloc)
{
	return alloc == CL_NONE ? NULL : &ledger->allocs.at[alloc];
}

static inline cl_id
cl_alloc_id(const cl_ledger *ledger, const struct cl_alloc *alloc)
{
	return (cl_id)(alloc - ledger->allocs.at);
}

/* The order depends on history, so no decision may. Nothing may be taken or released meanwhile. */
#define CL_EACH_NODE_ALLOC(alloc, ledger, node)                                                    \
	for (const struct cl_alloc *alloc =                                                        \
	             cl_alloc_at(ledger, (ledger)->nodes.at[node].first_alloc);                    \
	     alloc; alloc = cl_alloc_at(ledger, alloc->next_on_node))
#define CL_EACH_JOB_ALLOC(alloc, ledger, job)                                                      \
	for (const struct cl_alloc *alloc = cl_alloc_at(ledger, (ledger)->first_alloc.at[job]);    \
	     alloc; alloc = cl_alloc_at(ledger, alloc->next_of_job))

/* When a job wants room: from now on, or as a plan, which sees leaving allocations go on time. */
struct cl_window {
	struct cl_span span;
	bool planned;
};

/* Whether an allocation is in the way at some instant of the window. */
static inline bool
cl_alloc_meets(const struct cl_alloc *alloc, struct cl_window window)
{
	return (!alloc->planned && !window.planned) ||
	       (alloc->planned ? cl_overlap(alloc->when, window.span)
	                       : alloc->when.end > window.span.start);
}

/* The span of a job that starts then. Even one with no time to run takes an instant. */
static inline struct cl_span
cl_span_of(cl_time start, cl_time length)
{
	return (struct cl_span){ start, cl_after(start, CL_MAX(length, 1)) };
}

/* A span that its estimate sets, as far as its limit: reservations and caps do not trust one. */
static inline struct cl_span
cl_span_to_limit(const struct cl_job *job, struct cl_span span)
{
	if (cl_may_outrun(job) && span.end >= cl_after(span.start, job->estimate))
		span.end = CL_MAX(span.end, cl_after(span.start, job->time_limit));
	return span;
}

static inline struct cl_alloc
cl_alloc_of_entry(struct cl_alloc common, const struct cl_placement_entry *entry)
{
	common.node = entry->node;
	common.tasks = entry->tasks;
	common.devices = entry->devices;
	common.grants = entry->grants;
	common.slot = (int8_t)entry->slot;
	return common;
}

static inline struct cl_placement_entry
cl_entry_of_alloc(const struct cl_alloc *alloc, cl_time end)
{
	return (struct cl_placement_entry){ alloc->node, alloc->tasks, alloc->devices,
		                            end,         alloc->slot,  alloc->grants };
}

/* What an allocation takes of one resource, capped where no node could be expected to have more. */
static inline cl_qty
cl_alloc_takes(const struct cl_alloc *alloc, const struct cl_need *need)
{
	cl_sum amount =
		(cl_sum)need->per_task * alloc->tasks + (alloc->pays_node ? need->per_node : 0);

	return (cl_qty)CL_MIN(amount, INT64_MAX);
}

/* The window's first instant. */
static inline struct cl_window
cl_opening(struct cl_window window)
{
	window.span.end = CL_MIN(window.span.end, window.span.start + 1);
	return window;
}

/* A window from now that is empty, and so meets no plan. */
static inline struct cl_window
cl_without_plans(struct cl_window window)
{
	window.span.end = window.span.start;
	return window;
}

/* The queue: every entered job that is waiting or assigned. */

/*
 * The queue in queue order. The list lasts until the next call, and a job stays in it meanwhile
 * whatever becomes of its state. Not to be called while an outer caller walks it.
 */
cl_ids cl_queue(cl_ledger *);
/* With the jobs that a folded queue leaves out. */
size_t cl_queue_length(const cl_ledger *);
/* Ranks these jobs from 1, in this order, and unranks the rest of the queue. Not in a trial. */
void cl_rank(cl_ledger *, cl_ids order);
/* To be called after changing a queued job's rank, priority or submit, or putting a job into or out
 * of the queue. */
void cl_queue_changed(cl_ledger *, cl_id job);

/* What is free on a node over time, given that every allocation ends when it says it will. */

cl_qty cl_least_on_timeline(cl_ledger *, cl_id node, size_t resource, struct cl_window);

/* The least that is free of a resource at any instant of the window. */
static inline cl_qty
cl_least_free(cl_ledger *ledger, cl_id node, size_t resource, struct cl_window window)
{
	const struct cl_column *column = &ledger->columns.at[resource];
	const struct cl_node_state *state = &ledger->nodes.at[node];

	if (!column->free)
		return 0;
	if (!window.planned && (!state->planned || window.span.end <= window.span.start))
		return column->free[node];
	if (CL_CACHING && window.planned && window.span.start >= state->held_until &&
	    (!state->planned || window.span.start >= state->planned_until))
		return column->capacity[node];
	return cl_least_on_timeline(ledger, node, resource, window);
}

/*
 * The first instant, from `from` and before `before`, at which the node has the resources for that
 * many tasks for that long; else CL_FOREVER.
 */
cl_time cl_first_fit_time(cl_ledger *, cl_id node, cl_needs, int32_t tasks, cl_time length,
                          cl_time from, cl_time before);

/*
 * For a word of nodes, raises each bound on a start, from `from` on, where a job of that length
 * that needs the column's resource cannot run before or between the plans that take all of it.
 */
void cl_wait_out_full_plans(const struct cl_full_plans *, size_t word, cl_time from, cl_time length,
                            cl_time *first);

/*
 * As cl_first_fit_time from now, for tasks whose own plan is in the ledger from `planned` on. It
 * looks no further than that, so no start before its answer could serve.
 */
cl_time cl_first_fit_before_plan(cl_ledger *, cl_id node, cl_needs, int32_t tasks, cl_time length,
                                 cl_time planned);

/*
 * A bound on the same, where some of the node is set aside for a while: the first instant of
 * that span at which the tasks have room beside that, until they or that span end; else its end.
 */
cl_time cl_first_fit_beside(cl_ledger *, cl_id node, const struct cl_need *, int32_t tasks,
                            cl_qty set_aside, struct cl_span when, cl_time length);
