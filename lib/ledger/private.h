/* The ledger's private state, and the steps that its files share. */
#pragma once

#include "base/map.h"
#include "ledger/fold.h"
#include "ledger/watch.h"

enum cl_job_flag {
	CL_ENTERED = 1,
	CL_NEW_PLACEMENT = 4, /* its allocations differ from its record */
	CL_NEW_PLAN = 8,
	CL_TOUCHED = 16, /* these three say that it is in the list of that name */
	CL_PLANNING = 32,
	CL_LEAVING = 64,
};

enum cl_queue_flag {
	CL_AWAKE = 1, /* a job in the queue has one of these two */
	CL_ASLEEP = 2,
	CL_WAS_LISTED = 4, /* so the lists may have it yet */
	CL_LEADS = 8,
	CL_FOLLOWS = 16,
	CL_SPLIT = 32,      /* the next job no longer follows it, and is in no list yet */
	CL_STIRRED = 64,    /* it may have become like a neighbour */
	CL_WAS_SPLIT = 128, /* since the queue was last folded */
};

enum cl_undo_kind {
	CL_UNDO_TAKE,
	CL_UNDO_RELEASE,
	CL_UNDO_JOB,
	CL_UNDO_EXTRA,
	CL_UNDO_NODE,
	CL_UNDO_TENANT,
	CL_UNDO_LIMIT,
	CL_UNDO_BINDING,
};

struct cl_undo {
	cl_id id;
	uint8_t kind;
	uint8_t flags; /* of an allocation's job, before the change */
};

struct cl_alike_link {
	cl_id next, previous; /* a leader's last follower has no next */
	cl_id last;           /* only a leader has one */
};

struct cl_dependant {
	cl_id job, next; /* next is an index plus 1 */
};

struct cl_surplus {
	CL_VEC(struct cl_job_kind) kinds; /* those that have sleepers */
	size_t least_listed; /* jobs in the queue's list, since it was last sorted so */
};

struct cl_queue_state {
	cl_id_vec jobs;     /* in queue order, but for the ranks that cl_rank gave */
	cl_id_vec arrivals; /* not merged into jobs yet */
	cl_id_vec ranked;   /* the queue while cl_rank's ranks stand */
	cl_id_vec spare, spare_ranks;
	CL_VEC(uint8_t) flags; /* by job */
	size_t length;
	bool unsorted, has_leavers;
	bool sorted_by_rank; /* ranks from elsewhere have a part in the order of jobs */

	bool is_folded, has_unlike_followers;
	CL_VEC(struct cl_alike_link) links; /* by job */
	cl_id_vec split;
	size_t least_since_joined;  /* jobs in the list; 0 once a leader has been split off */
	cl_id_vec newcomers, tried; /* those that no cycle has seen awake, and those that one has */
	CL_VEC(int64_t) sleepers;   /* by tenant plus 1 */
	cl_id_vec stirred_sleepers, until_epoch;
	uint64_t epoch;
	cl_heap alarms;
	struct cl_surplus surplus;
	CL_VEC(struct cl_dependant) dependants;
	cl_id_vec first_dependant; /* by job: an index plus 1 */
};

struct cl_calendar {
	cl_id_vec live;
	size_t known;
	cl_time first_end;
};

struct cl_node_weights {
	cl_task_weight *of;
	CL_VEC(cl_qty) sums; /* by node */
};

struct cl_ledger_private {
	uint64_t trial_takes; /* in the open trials; see settled_takes */
	CL_VEC(struct cl_undo) undo;
	CL_VEC(char) saved; /* a stack of the values that undo puts back */
	cl_id_vec free_allocs;
	CL_VEC(uint8_t) flags; /* by job */
	/* Each list has every job of its kind, and some that have ceased to be. */
	cl_id_vec touched, planning, leaving;
	cl_id_vec suspended; /* likewise, and a job may repeat */
	cl_heap estimates; /* jobs by their expected ends, if those may be outrun; some are over */
	struct cl_map latest_runs; /* by user: the ids of two jobs, each plus 1 */
	bool keeps_latest_runs;
	cl_time retry; /* see cl_retry_at */
	struct cl_queue_state queue;
	struct cl_calendar calendar;
	CL_VEC(struct cl_plan *) plans; /* by job: reused, since a replay plans a job many times */
	cl_id_vec journal;              /* the nodes of recent changes */
	uint64_t journal_start;
	CL_VEC(struct cl_alloc_change)
	changes; /* see cl_settled_changes; a rollback removes its own */
	uint64_t changes_start;
	size_t settled_changes; /* how many there were when the outermost trial began */
	size_t column_length;   /* the length of the columns */
	CL_VEC(struct cl_node_weights) weights;
	CL_VEC(struct cl_placement_entry) entries;
	cl_alloc_watcher *watcher;
	void *watcher_context;
	struct cl_arena arena;
};

static inline void
cl_list_job(struct cl_ledger_private *priv, cl_id_vec *list, enum cl_job_flag flag, cl_id job)
{
	if (priv->flags.at[job] & flag)
		return;
	priv->flags.at[job] |= flag;
	CL_PUSH(*list, job);
}

static inline void
cl_wipe_skip_hint(cl_ledger *ledger, cl_id job)
{
	if (job < ledger->skip_hints.count)
		ledger->skip_hints.at[job].cached_free = NULL;
}

/* Leaves every reader of cl_settled_changes too far behind. */
static inline void
cl_forget_changes(struct cl_ledger_private *priv)
{
	priv->changes_start += priv->changes.count + 1;
	priv->changes.count = priv->settled_changes = 0;
}

/* ledger.c: makes room for jobs that the model has gained. */
void cl_count_jobs(cl_ledger *);

/* allocs.c: a change to the allocations with no undo entry. */
cl_id cl_link_alloc(cl_ledger *, const struct cl_alloc *);
void cl_unlink_alloc(cl_ledger *, cl_id alloc);

/* For undo.c. Outside a trial, nothing is logged. */
static inline void
cl_log(cl_ledger *ledger, struct cl_undo entry, const void *value, size_t size)
{
	struct cl_ledger_private *priv = ledger->priv;

	if (!ledger->trials)
		return;
	CL_PUSH(priv->undo, entry);
	if (!size)
		return;
	CL_RESERVE(priv->saved, priv->saved.count + size);
	memcpy(priv->saved.at + priv->saved.count, value, size);
	priv->saved.count += size;
}

/* columns.c */
void cl_columns_build(cl_ledger *);
void cl_columns_free(cl_ledger *);
void cl_columns_apply(cl_ledger *, const struct cl_alloc *, int sign);
/* Apart from the columns, which are filled afresh when a node changes. */
void cl_weights_apply(cl_ledger *, const struct cl_alloc *, int sign);
/* Each follows a change to a record, and starts an epoch. */
void cl_node_changed(cl_ledger *, cl_id node);
void cl_policy_changed(cl_ledger *);

/* timeline.c */
void cl_timeline_apply(cl_ledger *, const struct cl_alloc *, int sign);
void cl_timeline_drop(cl_ledger *, cl_id node);

/* full_plans.c */
void cl_full_plans_apply(cl_ledger *, const struct cl_alloc *, int sign);
void cl_forget_full_plans(struct cl_full_plans *, cl_id node);

/* nodes.c */
void cl_node_sets_reset(cl_ledger *);
void cl_node_sets_close(cl_ledger *);

/* queue.c */
void cl_unrank(cl_ledger *);
void cl_queue_free(struct cl_queue_state *);

/* fold.c */
/* Cuts off the leader's followers that belong behind the arrival, and returns their leader. */
cl_id cl_cut_followers(cl_ledger *, cl_id leader, cl_id arrival);
void cl_split_all(cl_ledger *);
void cl_put_to_sleep(cl_ledger *, cl_id job, struct cl_alarm);
/* Takes a sleeper out of the queue. */
void cl_end_sleep(cl_ledger *, cl_id job);
void cl_stir_dependants(cl_ledger *, cl_id job);

/* surplus.c */
void cl_fold_surplus(cl_ledger *, const struct cl_folding *);
void cl_surplus_free(struct cl_surplus *);

/* enter.c */
void cl_enter_allocs(cl_ledger *, cl_id job);
void cl_take_admission(cl_ledger *, cl_id job);
void cl_slip_missed_plans(cl_ledger *);

/* estimates.c */
void cl_correct_estimates(cl_ledger *);
void cl_note_run(cl_ledger *, cl_id job);
