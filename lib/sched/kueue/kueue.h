/* The parts of the emulation of Kueue's scheduler. They decide in the books, not in the ledger. */
#pragma once

#include "stages/preempt/targets.h"

/* How a resource fits in a flavor, the worst first. */
enum kueue_mode { KUEUE_NO_FIT, KUEUE_NO_VICTIMS, KUEUE_PREEMPT, KUEUE_RECLAIM, KUEUE_FIT };

struct kueue_set {
	cl_ids jobs; /* the first speaks for all; only a set of one job is elastic */
	int32_t count, min;
};

/* A pod set's flavor in one group. */
struct kueue_pick {
	const struct cl_flavor *flavor;
	cl_id set;
	int32_t next; /* where in its group another try would go on, or 0 after the last */
};

typedef CL_VEC(struct kueue_pick) kueue_picks;

/* What a pod set would use of one quota node. */
struct kueue_line {
	struct cl_use use;
	cl_id set;
	bool preempts;
};

struct kueue_reason {
	cl_id set;
	const char *words;
};

struct kueue_assignment {
	enum kueue_mode mode;   /* no fit, preempt or fit */
	int borrowing;          /* the height of the highest subtree that it borrows in */
	CL_VEC(int32_t) counts; /* by set */
	kueue_picks picks;
	CL_VEC(struct kueue_line) lines;
	CL_VEC(struct kueue_reason) reasons; /* if they are wanted */
	const char *error;
	bool lacks_victims; /* none would free one of its lines */
	bool lacks_room;    /* it has quota, and its topology is too full */
	struct cl_holding holding;
	cl_targets targets;
};

enum kueue_outcome {
	KUEUE_UNTRIED,
	KUEUE_ADMITTED,
	KUEUE_REFUSED,
	KUEUE_INADMISSIBLE,
	KUEUE_PREEMPTING,
	KUEUE_OVERLAPS,
	KUEUE_OVERTAKEN,
};

/* One that waits. */
struct kueue_workload {
	struct cl_booking booking;
	CL_LIST(struct kueue_set) sets;
	const void *shape;     /* the same for workloads that Kueue takes to be equivalent */
	bool was_preempting;   /* it keeps the head of its queue */
	bool is_refused;       /* before any flavor is tried */
	bool is_done;          /* it has left the queue, admitted or not */
	kueue_picks tried;     /* those of its last try, if the next is to go on from them */
	kueue_picks only;      /* unless empty, no other flavors are tried */
	uint64_t nominated_at; /* the changes to its tree when the assignment was made, or 0 */
	struct kueue_assignment assignment;
	enum kueue_outcome outcome;
	const struct kueue_workload
		*like; /* the equivalent one whose failure is its own, or NULL */
};

typedef CL_VEC(struct kueue_workload *) kueue_workloads;

struct kueue {
	const struct cl_run *run;
	cl_ledger *ledger;
	struct cl_preempt_totals *evictions; /* NULL to evict nobody */
	struct cl_books books;
	kueue_workloads waiting;
	CL_VEC(struct kueue_workload) workloads; /* what those point to; these two never move */
	CL_VEC(struct kueue_set) sets;
	cl_time now; /* later than every admission so far */
	CL_VEC(struct kueue_tree *) trees;
};

static inline const struct cl_job *
kueue_job_of(const struct kueue *kueue, const struct kueue_workload *workload, size_t set)
{
	return cl_job_at(kueue->ledger, workload->sets.at[set].jobs.at[0]);
}

static inline const struct cl_tenant *
kueue_queue_of(const struct kueue *kueue, const struct kueue_workload *workload)
{
	return cl_tenant_at(kueue->ledger, workload->booking.tenant);
}

/* waiting.c */

/* Puts each of these queued jobs in its workload, which keeps a part of the list, reordered. */
void kueue_gather(struct kueue *, cl_id_vec *jobs);
void kueue_workloads_free(struct kueue *);
/* The set and those of its group, in order; nothing unless it is the first of them. */
void kueue_group_of(const struct kueue *, const struct kueue_workload *, cl_id set, cl_id_vec *);

/* cycles.c: plays scheduling cycles until nothing changes. */
void kueue_play(struct kueue *);

/* nominate.c: makes the workload's assignment, with its targets and its seats. */
void kueue_nominate(struct kueue *, struct kueue_workload *);
void kueue_assignment_free(struct kueue_assignment *);

/* flavors.c: the picks, lines, uses and mode of an assignment that has its counts. */
void kueue_assign_flavors(struct kueue *, const struct kueue_workload *, struct kueue_assignment *);

/* topology.c and tree.c */

/* One pod set, and any leader of its group, in a flavor's topology. */
struct kueue_ask {
	const struct cl_flavor *flavor;
	const struct cl_job *workers, *leader;
	cl_id worker_set, leader_set;
	int32_t count;
	bool empty; /* as if no workload had a seat */
};

/* Appends the seats, or returns false and, unless why is NULL, says why not. */
bool kueue_find_seats(struct kueue *, const struct kueue_ask *, cl_seats *, struct cl_text *why);
/* Whether its domain has room for it, whatever the limit on pods. */
bool kueue_seat_is_free(struct kueue *, const struct cl_flavor *, const struct cl_seat *);
/* The nodes of its domain. */
const struct cl_selector *kueue_seat_nodes(const struct kueue *, const struct cl_flavor *,
                                           const struct cl_seat *);
void kueue_trees_free(struct kueue *);

/* The set's flavor that has a topology, or NULL. */
static inline const struct cl_flavor *
kueue_seating_of(const struct kueue_assignment *assignment, cl_id set)
{
	const struct kueue_pick *pick =
		CL_FIND(each, assignment->picks, each->set == set && each->flavor->levels.count);

	return pick ? pick->flavor : NULL;
}

/* outcomes.c: what becomes of the jobs. Those that --jobs leaves out do not change. */

/* False, with nothing changed, if a limit refuses it. */
bool kueue_admit(struct kueue *, const struct kueue_workload *);
void kueue_preempt(struct kueue *, const struct kueue_workload *);
/* Gives a queued job the reason that the rules give it by itself. False if they give none. */
bool kueue_explain_by_rules(const struct kueue *, cl_id job);
/* For one that was not admitted. head is the one that ended first in its queue, or NULL. */
void kueue_leave_waiting(struct kueue *, const struct kueue_workload *,
                         const struct kueue_workload *head);

/* words.c */

/* As Kubernetes spells quantities. It lasts. */
const char *kueue_quantity(size_t resource, cl_sum);
const char *kueue_misfit_words(const struct cl_flavor *, const struct cl_job *, enum cl_misfit);
/* The message of its condition QuotaReserved, or NULL if it has none. */
const char *kueue_message(const struct kueue *, const struct kueue_workload *);
