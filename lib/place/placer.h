/* The placer's private state, and the steps that this folder's files share. */
#pragma once

#include "place/scheduler.h"

enum { CL_DEFAULT_STEPS = 200000 }; /* of the search for a gang */

/* One scorer's view of the nodes for one request, kept current from the ledger's journal. */
struct cl_ranking {
	const struct cl_scorer *scorer;
	void *state;
	uint64_t variant;
	cl_id ties_from; /* a tie goes to the first node from this one on, and round again */
	cl_id next;      /* the next ranking of this request */
	uint64_t seen;
	int32_t *scores;   /* by node; -1 if the resources for a task are not free */
	int32_t *tops;     /* the best score in each word of nodes */
	uint64_t *fits;    /* the nodes whose score is not -1 */
	bool is_loose;     /* it may have others too, which their exact scores tell */
	uint64_t *inexact; /* nodes whose score is only a bound, yet to be worked out */
};

/* The nodes that a job's constraints allow, and how many of its tasks each may have. */
struct cl_eligible_nodes {
	const struct cl_node_set *nodes;
	int32_t most_on_a_node;
	int16_t exclusive, daemon;
	size_t within; /* a cl_sym: the label of which one domain must have them all, or 0 */
};

/* How many tasks of one request fit in what is free on some eligible nodes. */
struct cl_fit_counts {
	const struct cl_eligible_nodes *eligible_nodes;
	struct cl_fit_counts *next; /* of the same request */
	uint64_t seen;
	struct cl_cached_free total;
	struct cl_cached_free
		lasting; /* the part of total that no plan needs before lasting_until */
	cl_time lasting_until;
	struct cl_cached_free in_one_domain; /* the most of total that any one has */
	bool by_nodes;                       /* it counts one task a node, and has no on */
	uint64_t *some;                      /* the nodes where any fits */
	int32_t on[];                        /* by node */
};

/* For one request, an instant before which each node cannot have the resources for a task. */
struct cl_earliest_fit {
	uint64_t seen;
	cl_time *first; /* by node */
	cl_time *tops;  /* the earliest in each word of nodes */
	uint64_t *stale;
};

/* On a single node, amounts serve for every request at once. */
struct cl_one_node_free {
	struct cl_cached_free free, lasting, unreserved;
};

struct cl_request_caches {
	bool used;
	cl_id ranking; /* its first, plus 1 */
	struct cl_fit_counts *fit_counts;
	struct cl_earliest_fit earliest_fit;
};

struct cl_scorer_state {
	const struct cl_scorer *scorer;
	void *state;
};

struct cl_open_scheduler {
	const struct cl_scheduler *scheduler;
	void *config;
};

struct cl_previous {
	cl_id job;
	cl_sym flavor;
	const struct cl_placement *placement;
};

struct cl_placer {
	cl_ledger *ledger;
	struct cl_random *chance; /* see cl_placer_break_ties */
	uint64_t salt;            /* of cl_tie_break */
	const struct cl_scheduler *scheduler;
	CL_VEC(struct cl_open_scheduler) schedulers;
	uint64_t epoch; /* of everything below that depends on the nodes */
	CL_VEC(struct cl_request_caches) requests;
	CL_VEC(struct cl_ranking *) rankings;
	struct cl_ranking *passing; /* for a request that is seen for the first time */
	size_t cached_bytes;
	CL_VEC(struct cl_scorer_state) scorers;
	CL_VEC(const struct cl_eligible_nodes *) eligible; /* by constraints; shared */
	struct cl_map empty_fit;                           /* by request and node set, plus 1 */
	uint64_t *candidates;                              /* a bitset for cl_choose */
	CL_VEC(int64_t) by_domain;                         /* scratch */
	cl_heap node_order; /* of the job in hand: see cl_order_nodes */
	cl_heap node_ends;  /* scratch */
	struct cl_weighted_score *scoring;
	struct cl_start_scan *scan;
	struct cl_one_node_free *one_node; /* by resource, when there is one node */
	struct cl_filter_results *results;
	CL_VEC(struct cl_previous) previous; /* by job id */
	CL_VEC(uint64_t) gang_stamps, tenant_stamps;
	CL_VEC(cl_id) tenant_heads;
	cl_id_vec spare_queue; /* for a pass's copy */
	uint64_t stamp;        /* of the pass under way */
	size_t tenants_seen;
	bool any_fifo, previous_sorted;
};

/* placer.c */
void cl_placer_forget(cl_placer *);
void *cl_scorer_state(cl_placer *, const struct cl_scorer *);
/* Past the budget for caches, it empties them all. Call it before holding any. */
void cl_placer_trim(cl_placer *);

static inline void
cl_placer_refresh(cl_placer *placer)
{
	if (placer->epoch != placer->ledger->epoch)
		cl_placer_forget(placer);
}

static inline struct cl_request_caches *
cl_caches_of(cl_placer *placer, const struct cl_request *request)
{
	CL_EXTEND(placer->requests, (size_t)request->id + 1);
	return &placer->requests.at[request->id];
}

/* caps.c: true only if cl_place would fail now. skip_hint may be set either way. */
bool cl_is_capped(cl_ledger *, cl_id job, struct cl_skip_hint *);
/* No sooner do its limits and quotas leave a job with no plan enough for the whole of its run. */
cl_time cl_uncapped_start(cl_ledger *, cl_id job, cl_time from, cl_time before);

/* reserved.c */
/* What maintenance keeps of the only node's resource then; at least CL_UNLIMITED if it keeps all.
 */
cl_sum cl_under_maintenance(cl_ledger *, size_t resource, cl_time);
/* No sooner can a job with no plan start on these nodes. If that is after from, it may be later. */
cl_time cl_unreserved_start(cl_ledger *, const struct cl_job *, const struct cl_node_set *,
                            cl_time from);

/* ranking.c */
struct cl_ranking *cl_ranking_of(cl_placer *, const struct cl_query *, const struct cl_scorer *);
/* The first of the best of these nodes that fit, or CL_NONE. */
cl_id cl_ranking_best(struct cl_ranking *, const struct cl_query *, const uint64_t *nodes);
int32_t cl_ranking_score(struct cl_ranking *, const struct cl_query *, cl_id node);
void cl_ranking_free(struct cl_ranking *);

/* earliest_fit.c */
const struct cl_earliest_fit *cl_earliest_fit_of(cl_placer *, const struct cl_query *);

/* start_scan.c: the first instant at which the nodes have the resources for that many tasks. */
cl_time cl_scan_for_start(cl_placer *, const struct cl_query *, int32_t tasks, cl_time from,
                          cl_time before);
/* The nodes that have the resources for a task at the start that the last scan found. */
const uint64_t *cl_nodes_of_scan(const cl_placer *);
void cl_start_scan_free(struct cl_start_scan *);

/* choose.c */
struct cl_choice {
	cl_id node;    /* CL_NONE if no node takes a task */
	int32_t tasks; /* how many may go there before choosing again */
};

typedef CL_VEC(struct cl_choice) cl_choices;

/* Among nodes, or all if that is NULL. */
struct cl_choice cl_choose(cl_placer *, const struct cl_query *, const struct cl_how *,
                           const uint64_t *nodes, int32_t want);
/*
 * Appends the nodes in the order in which cl_choose would try them, time after time, if no rule
 * looks across nodes; or none, if each task could change that order.
 */
void cl_order_nodes(cl_placer *, const struct cl_query *, const struct cl_how *,
                    const uint64_t *nodes, cl_heap *order);
/* Takes the allocations, without asking the rules again. */
void cl_take_choice(cl_placer *, const struct cl_query *, const struct cl_how *, struct cl_choice);

/* explain.c */
void cl_filter_results_free(cl_placer *);

/* What the nodes have to say about one job, apart from the rules on the job itself. */
struct cl_filter_result {
	enum cl_reason verdict; /* CL_NO_REASON if they could take it */
	CL_VEC(struct cl_finding) findings;
	uint32_t causes_seen;
	cl_id_vec nodes;
	cl_blockers blockers;
	uint64_t seen;                   /* see cl_settled_changes */
	struct cl_node_answers *by_node; /* or NULL, until it is first brought up to date */
};

/* Asks every node. The job's admission and plan must be released. */
void cl_filter_nodes(cl_placer *, const struct cl_query *, struct cl_filter_result *);
/* Brings up to date a result that was for an identical job, or is zeroed. */
void cl_update_filter_result(cl_placer *, const struct cl_query *, struct cl_filter_result *);
void cl_filter_result_free(struct cl_filter_result *);
/* A finding's cause in words, which last as long as the model. */
struct cl_blocker cl_blocker_of(const struct cl_query *, const struct cl_finding *, enum cl_reason);

/* findings.c */
/* is_first: no earlier rule refuses the node. */
void cl_add_cause(struct cl_filter_result *, const struct cl_cause *, cl_id node, bool is_first);
/* Sets the result's findings and nodes, as if each node were asked. */
void cl_ask_all_nodes(const struct cl_query *, struct cl_filter_result *);

/* Past this many, as when each node has a taint of its own, more would explain nothing. */
enum { CL_MOST_TAINT_CAUSES = 64 };

struct cl_refused_nodes {
	uint64_t *bits;
	size_t count;
	/* No node has a greater margin, nor an earlier node as great a one. */
	cl_id nearest;
	int64_t margin;
};

struct cl_indexed_cause {
	struct cl_cause cause;
	struct cl_refused_nodes all, first; /* first: where no earlier rule refuses */
	int64_t *margins;                   /* by node; NULL while all are 0 */
};

typedef CL_VEC(struct cl_indexed_cause) cl_cause_index;

static inline bool
cl_is_same_cause(const struct cl_cause *a, const struct cl_cause *b)
{
	return a->rule == b->rule && a->kind == b->kind && a->subject == b->subject;
}

/* The greater, the nearer the node comes to taking the job. */
static inline int64_t
cl_margin_of(const struct cl_cause *cause)
{
	return (int64_t)CL_MAX(CL_MIN(cause->have - cause->need, INT64_MAX - 1), INT64_MIN);
}

/* Replaces what is known of the node. */
void cl_index_causes(cl_cause_index *, const cl_ledger *, cl_id node, const cl_causes *);
/* NULL if it has refused on no node. */
struct cl_indexed_cause *cl_find_cause(const cl_cause_index *, const struct cl_cause *);
/* Adds to a bitset the first and the nearest nodes of each cause. */
void cl_add_witnesses(cl_cause_index *, const cl_ledger *, uint64_t *nodes);
void cl_cause_index_free(cl_cause_index *);
