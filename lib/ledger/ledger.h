/*
 * The state of the cluster: who holds what, where and when, with one undo log.
 *
 * While a ledger is open its holds are the truth. A job's placement and the placement inside its
 * plan are current only after cl_ledger_export or cl_export_job. Every other key of a job is always
 * current, and is changed only through cl_edit_job or cl_edit_rare, so that a trial can undo it.
 * Fields here are for reading.
 */
#ifndef CL_LEDGER_LEDGER_H
#define CL_LEDGER_LEDGER_H

#include "base/notes.h"
#include "ledger/bitset.h"
#include "model/model.h"

typedef struct cl_ledger cl_ledger;
typedef size_t cl_mark;

/* Whose quirks and words to copy. */
enum cl_like { CL_LIKE_NONE, CL_LIKE_KUBE, CL_LIKE_SLURM };

/* Tasks of one job on one node. With node CL_NONE it is an admission: it holds only quota. */
struct cl_hold {
	cl_id job, node;
	int32_t tasks;
	int8_t slot;      /* as in struct cl_spot */
	bool planned;     /* part of a plan: it takes nothing now, even if it starts now */
	bool leaving;     /* evicted: it goes at when.end */
	uint64_t devices; /* as in struct cl_spot */
	struct cl_span when;
	/* The rest is the ledger's own. */
	bool pays_node; /* it carries the job's node_requests on this node */
	cl_id next_on_node, previous_on_node, next_of_job;
};

/* One resource over all nodes. A node that is not up has none of anything. */
struct cl_column {
	cl_qty *capacity,
		*free; /* by node; NULL if no node has any. free is negative if overfull */
	cl_sum total, total_free; /* an overfull node adds 0 to total_free */
	bool cluster_wide;        /* no node has it and a limit counts it, as with licences */
};

/* The pods column of a node that lists no such capacity. */
#define CL_ANY_PODS (INT64_C(1) << 50)

/* What a size takes of one resource on a node, with its pod and without cluster-wide resources. */
struct cl_need {
	cl_qty per_task, per_node;
	size_t resource;
};

typedef CL_LIST(struct cl_need) cl_needs;

/* The most that any one device of a node has free now; see cl_devices_may_take. */
struct cl_device_slack {
	uint64_t stamp;    /* the epoch plus 1, or 0 once the node's holds have changed */
	uint64_t profiles; /* a bit for each MIG profile that fits, by its name modulo 64 */
	cl_qty share, memory;
	cl_id resource;
	int32_t room;                /* the last answer of cl_device_room_now, */
	const struct cl_size *asked; /* and its question, or NULL */
};

struct cl_node_state {
	cl_id first_hold;
	int32_t planned;              /* how many of its holds are */
	struct cl_timeline *timeline; /* made on demand */
	struct cl_device_slack slack; /* likewise */
};

/* An amount that was right at one version of the ledger. */
struct cl_gauge {
	uint64_t version;
	int64_t level;
};

/*
 * The placer's note that a job cannot start while a gauge is below its need, which lets a scan of
 * the queue skip the job's record. The ledger wipes it whenever that record may have changed.
 */
struct cl_gate {
	const struct cl_gauge *gauge;
	int64_t need;
};

/* What holds of the nodes as a whole. It is current after cl_take_census. */
struct cl_census {
	const struct cl_node_set *present; /* all that are not removed */
	bool down, cordoned, tainted, softly_tainted, has_images;
	cl_time last_ready;
};

struct cl_ledger {
	struct cl_model *model;
	cl_time now;
	enum cl_like like;
	size_t node_count, words; /* words in a bitset of nodes */
	CL_VEC(struct cl_column) columns;
	CL_VEC(struct cl_node_state) nodes;
	CL_VEC(struct cl_hold) holds; /* a slot whose job is CL_NONE is free */
	cl_id_vec first_hold;         /* by job */
	size_t planned, exclusive; /* how many holds are planned, and how many are of whole nodes */
	size_t shared_devices;     /* how many hold a part of a device */
	uint64_t version;          /* grows with every change, an undo included */
	uint64_t releases;         /* grows whenever room may have appeared */
	uint64_t epoch;            /* grows when a node, tenant or limit record changes */
	uint64_t settled_takes;    /* these two leave out trials that were rolled back, */
	uint64_t settled_releases; /* and admissions; the clock and the epoch count as releases */
	size_t trials;             /* how many are open */
	CL_VEC(cl_needs) needs;    /* by size */
	CL_VEC(uint64_t) planned_nodes; /* a bitset */
	cl_time last_plan;              /* no planned hold starts later */
	CL_VEC(struct cl_gate) gates;   /* by job */
	CL_VEC(uint64_t) rules_in_play; /* by terms: the rule check's cache for this epoch */
	struct cl_census census;
	cl_qty *unstated[2];          /* see cl_unstated */
	struct cl_accounts *accounts; /* ledger/accounts.h */
	struct cl_tallies *tallies;   /* ledger/tally.h */
	struct cl_node_sets *sets;    /* ledger/nodes.h */
	struct cl_books *books;       /* ledger/books.h, for this folder alone */
};

/* A ledger of the model's nodes, with no job entered yet. */
cl_ledger *cl_ledger_open(struct cl_model *, cl_time now);
/* Enters jobs with the holds that their records give them. Not inside a trial. */
void cl_enter_all(cl_ledger *, struct cl_notes *);
void cl_enter(cl_ledger *, cl_id job);
bool cl_is_entered(const cl_ledger *, cl_id job);
/* Writes holds back into placements and plans. */
void cl_export_job(cl_ledger *, cl_id job);
void cl_ledger_export(cl_ledger *);
void cl_ledger_close(cl_ledger *);
/* Moves the clock forward. It ends nothing. Not inside a trial. */
void cl_advance(cl_ledger *, cl_time now);

/* Trials nest. Each ends with exactly one cl_rollback or cl_keep, innermost first. */
cl_mark cl_trial(cl_ledger *);
void cl_rollback(cl_ledger *, cl_mark);
void cl_keep(cl_ledger *, cl_mark);

/* These check no rule and leave the job's state alone. An undone release gets its id back. */
cl_id cl_take(cl_ledger *, const struct cl_hold *);
void cl_release(cl_ledger *, cl_id hold);
/* Releases some of a hold's tasks; the rest may get another id. */
void cl_release_tasks(cl_ledger *, cl_id hold, int32_t tasks);
/* Releases all the job's planned holds, or all its others. */
void cl_release_job(cl_ledger *, cl_id job, bool planned);

/* The record, to change. A job's shape, tasks and flavor may change only while it has no hold. */
struct cl_job *cl_edit_job(cl_ledger *, cl_id job);
struct cl_rare *cl_edit_rare(cl_ledger *, cl_id job);
/* Replaces a record. These are slow: they void every cache. */
void cl_set_node(cl_ledger *, cl_id node, const struct cl_node *);
void cl_set_tenant(cl_ledger *, cl_id tenant, const struct cl_tenant *);
void cl_set_limit(cl_ledger *, cl_id limit, const struct cl_limit *);
/* CL_NONE if the name is taken. Undone, a record stays in the model, marked removed. */
cl_id cl_add_node(cl_ledger *, const struct cl_node *);
cl_id cl_add_job(cl_ledger *, const struct cl_job *);

/* One of the job's holds on the node, or NULL. */
const struct cl_hold *cl_hold_on(const cl_ledger *, cl_id job, cl_id node, bool planned);
/* The job's holds as a placement: same itself if that says the same, else a new one. */
const struct cl_placement *cl_held_placement(cl_ledger *, cl_id job, bool planned,
                                             const struct cl_placement *same);
cl_needs cl_work_out_needs(cl_ledger *, const struct cl_size *);
/* Tasks in the job's planned holds, or in those on nodes now that are not leaving. */
int64_t cl_held_tasks(const cl_ledger *, cl_id job, bool planned);

/*
 * The nodes whose holds changed since *seen, which is then brought up to date; a node may repeat.
 * Returns false if that is too long ago, or *seen is 0, and then any node may have changed.
 */
bool cl_changed_nodes(const cl_ledger *, uint64_t *seen, cl_ids *changed);

static inline cl_needs
cl_needs_of(cl_ledger *ledger, const struct cl_size *size)
{
	if (size->id < ledger->needs.count && ledger->needs.at[size->id].at)
		return ledger->needs.at[size->id];
	return cl_work_out_needs(ledger, size);
}

static inline const struct cl_job *
cl_job_at(const cl_ledger *ledger, cl_id job)
{
	return &ledger->model->jobs.at[job];
}

static inline const struct cl_node *
cl_node_at(const cl_ledger *ledger, cl_id node)
{
	return &ledger->model->nodes.at[node];
}

/* NULL for CL_NONE. It lasts until the next cl_take. */
static inline const struct cl_hold *
cl_hold_at(const cl_ledger *ledger, cl_id hold)
{
	return hold == CL_NONE ? NULL : &ledger->holds.at[hold];
}

static inline cl_id
cl_hold_id(const cl_ledger *ledger, const struct cl_hold *hold)
{
	return (cl_id)(hold - ledger->holds.at);
}

/* The order depends on history, so no decision may. Nothing may be taken or released meanwhile. */
#define CL_EACH_NODE_HOLD(hold, ledger, node)                                                      \
	for (const struct cl_hold *hold = cl_hold_at(ledger, (ledger)->nodes.at[node].first_hold); \
	     hold; hold = cl_hold_at(ledger, hold->next_on_node))
#define CL_EACH_JOB_HOLD(hold, ledger, job)                                                        \
	for (const struct cl_hold *hold = cl_hold_at(ledger, (ledger)->first_hold.at[job]); hold;  \
	     hold = cl_hold_at(ledger, hold->next_of_job))

/* When a job wants room: from now on, or as a plan, which sees leaving holds go on time. */
struct cl_window {
	struct cl_span span;
	bool planned;
};

/* Whether a hold is in the way at some instant of the window. */
static inline bool
cl_hold_meets(const struct cl_hold *hold, struct cl_window window)
{
	return (!hold->planned && !window.planned) ||
	       (hold->planned ? cl_overlap(hold->when, window.span)
	                      : hold->when.end > window.span.start);
}

/* The span of a job that starts then. Even one with no time to run takes an instant. */
static inline struct cl_span
cl_span_of(cl_time start, cl_time length)
{
	return (struct cl_span){ start, cl_after(start, CL_MAX(length, 1)) };
}

static inline struct cl_hold
cl_hold_of_spot(struct cl_hold common, const struct cl_spot *spot)
{
	common.node = spot->node;
	common.tasks = spot->tasks;
	common.devices = spot->devices;
	common.slot = (int8_t)spot->slot;
	return common;
}

/* What a hold takes of one resource, capped where no node could be expected to have more. */
static inline cl_qty
cl_hold_takes(const struct cl_hold *hold, const struct cl_need *need)
{
	cl_sum amount =
		(cl_sum)need->per_task * hold->tasks + (hold->pays_node ? need->per_node : 0);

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

#endif
