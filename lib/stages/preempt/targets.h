/* Whole workloads as victims for another's quota, under the policies that its tenant states. */
#pragma once

#include "stages/preempt/books.h"
#include "stages/preempt/search.h"

/* What a waiting workload asks. */
struct cl_bid {
	struct cl_books *books;
	const struct cl_booking *bidder;
	struct cl_holding wanted; /* without seats */
	cl_id_vec short_of;       /* the quota nodes, of those, for which it preempts */
	/* Optional: whether its topology has room for it, as the books are. */
	bool (*has_room)(void *context);
	void *context;
};

struct cl_target {
	struct cl_booking *booking;
	enum cl_preempt_reason ground;
};

typedef CL_VEC(struct cl_target) cl_targets;

/* Fills the list, or empties it if no victims would do. The books end as they were. */
void cl_choose_targets(const struct cl_bid *, cl_targets *);
/* sign is -1 to suppose them gone, and 1 to put them back. */
void cl_count_targets(struct cl_books *, const cl_targets *, int sign);

/* workloads.c */

/*
 * Evicts the targets, or takes back what they have not started. The preemptor's jobs get a plan
 * that names them, and has no placement yet.
 */
void cl_preempt_targets(const struct cl_run *, const struct cl_booking *preemptor,
                        const cl_targets *, struct cl_preempt_totals *);
/* Gives such a plan the nodes that it will find, in the flavors that the jobs have. */
bool cl_place_preemptor(const struct cl_run *, cl_ids jobs);
/* The native preemption for quota by a job that awaits its queue. False if nothing has changed. */
bool cl_preempt_for_quota(struct cl_preemptor *, struct cl_books *, struct cl_preempt_totals *);

/* The rest is for targets.c and fair_targets.c. */

/* Whether the tenant is within its quota of all that the bid is short of. */
bool cl_is_within_quota(const struct cl_bid *, cl_id tenant);
/* Appends the tenant's workloads that the bidder's policy lets it take, and that would help. */
void cl_list_candidates(const struct cl_bid *, cl_id tenant, cl_bookings *);
/* The first to go is the least. */
int cl_candidate_compare(const struct cl_bid *, const struct cl_booking *,
                         const struct cl_booking *);
bool cl_bid_fits(const struct cl_bid *, bool may_borrow);
/* Takes out targets until the bid fits, and returns whether it does. */
bool cl_take_fair_targets(const struct cl_bid *, cl_targets *);
