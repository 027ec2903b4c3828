/* Without fair sharing: first what was lent, then lower priorities elsewhere, then its own. */
#include "stages/preempt/targets.h"

enum standing { LENT, BORROWED, OWN };

struct candidate {
	struct cl_booking *booking;
	enum standing standing;
	cl_id common; /* the lowest tenant above both it and the bidder */
	bool while_borrowing;
};

typedef CL_VEC(struct candidate) candidate_vec;

static const struct cl_tenant *
policy_of(const struct cl_bid *bid)
{
	return cl_tenant_at(bid->books->ledger, bid->bidder->tenant);
}

bool
cl_is_within_quota(const struct cl_bid *bid, cl_id tenant)
{
	CL_EACH (wanted, bid->short_of) {
		cl_id own = cl_quota_node_like(bid->books->ledger, tenant, *wanted);

		if (own != CL_NONE && cl_books_borrows(bid->books, own, 0))
			return false;
	}
	return true;
}

static bool
permits(enum cl_preempt_policy policy, const struct cl_booking *bidder,
        const struct cl_booking *other)
{
	if (policy == CL_PREEMPT_NEWER && bidder->priority == other->priority)
		return bidder->submit < other->submit;
	return policy == CL_PREEMPT_ANY || (policy && bidder->priority > other->priority);
}

static bool
had_turn(const struct cl_bid *bid)
{
	struct cl_map evictors = { 0 };

	CL_EACH (other, bid->books->of.at[bid->bidder->tenant].bookings)
		CL_EACH (job, (*other)->jobs)
			cl_note_evictors(bid->books->ledger, *job, &evictors);
	bool had = cl_had_turn(bid->books->ledger, bid->bidder->jobs, &evictors);

	cl_map_free(&evictors);
	return had;
}

void
cl_list_candidates(const struct cl_bid *bid, cl_id tenant, cl_bookings *found)
{
	bool is_own = tenant == bid->bidder->tenant;
	enum cl_preempt_policy policy = is_own ? policy_of(bid)->within : policy_of(bid)->reclaim;
	cl_id_vec helpful = { 0 };

	if (!policy || (!is_own && (cl_tenant_at(bid->books->ledger, tenant)->unreclaimable ||
	                            cl_is_within_quota(bid, tenant))))
		return;
	cl_books_list(bid->books);
	if (is_own && policy == CL_PREEMPT_ANY && had_turn(bid))
		policy = CL_PREEMPT_LOWER;
	CL_EACH (wanted, bid->short_of)
		CL_PUSH(helpful, cl_quota_node_like(bid->books->ledger, tenant, *wanted));
	CL_EACH (other, bid->books->of.at[tenant].bookings)
		if (permits(policy, bid->bidder, *other) &&
		    CL_ANY(use, (*other)->holding.uses,
		           CL_ANY(id, helpful, *id == use->quota_node)))
			CL_PUSH(*found, *other);
	free(helpful.at);
}

int
cl_candidate_compare(const struct cl_bid *bid, const struct cl_booking *a,
                     const struct cl_booking *b)
{
	CL_ORDER_BY(b->evicted, a->evicted);
	CL_ORDER_BY(a->tenant == bid->bidder->tenant, b->tenant == bid->bidder->tenant);
	CL_ORDER_BY(a->priority, b->priority);
	CL_ORDER_BY(b->reserved, a->reserved);
	return cl_booking_compare(a, b);
}

bool
cl_bid_fits(const struct cl_bid *bid, bool may_borrow)
{
	CL_EACH (use, bid->wanted.uses)
		if (use->amount > cl_books_available(bid->books, use->quota_node) ||
		    (!may_borrow && cl_books_borrows(bid->books, use->quota_node, use->amount)))
			return false;
	return !bid->has_room || bid->has_room(bid->context);
}

void
cl_count_targets(struct cl_books *books, const cl_targets *targets, int sign)
{
	CL_EACH (target, *targets)
		cl_books_count(books, &target->booking->holding, sign);
}

static void
add_candidates(const struct cl_bid *bid, cl_id tenant, struct candidate like, candidate_vec *all)
{
	cl_bookings found = { 0 };

	cl_list_candidates(bid, tenant, &found);
	CL_EACH (booking, found) {
		like.booking = *booking;
		like.while_borrowing = like.standing != BORROWED ||
		                       ((*booking)->priority < bid->bidder->priority &&
		                        (*booking)->priority <= policy_of(bid)->borrow_over);
		CL_PUSH(*all, like);
	}
	free((void *)found.at);
}

static void
add_subtree(const struct cl_bid *bid, cl_id top, struct candidate like, candidate_vec *all)
{
	if (cl_is_within_quota(bid, top))
		return;
	add_candidates(bid, top, like, all);
	CL_EACH (child, bid->books->of.at[top].children)
		add_subtree(bid, *child, like, all);
}

/* Returns whether the asks fit in their tenant's quota, and makes them what its parent would see.
 */
static bool
climb(const struct cl_books *books, cl_uses *asks)
{
	bool fit = true;

	CL_EACH (ask, *asks) {
		fit &= !cl_books_borrows(books, ask->quota_node, ask->amount);
		ask->amount = CL_MAX(0, ask->amount - cl_books_kept(books, ask->quota_node));
		ask->quota_node = cl_quota_node_at(books->ledger, ask->quota_node)->parent;
	}
	return fit;
}

static int
compare_candidates(const void *first, const void *second, void *bid)
{
	const struct candidate *a = first, *b = second;

	CL_ORDER_BY(b->booking->evicted, a->booking->evicted);
	CL_ORDER_BY(a->standing, b->standing);
	return cl_candidate_compare(bid, a->booking, b->booking);
}

/* Once a subtree has quota for the bid, whatever is borrowed outside that subtree is its due. */
static void
gather(const struct cl_bid *bid, candidate_vec *all)
{
	const cl_ledger *ledger = bid->books->ledger;
	cl_id at = bid->bidder->tenant;
	cl_uses asks = { 0 };
	bool is_due = false;

	add_candidates(bid, at, (struct candidate){ .standing = OWN, .common = at }, all);
	CL_APPEND(asks, bid->wanted.uses);
	for (cl_id parent;
	     policy_of(bid)->reclaim && (parent = cl_tenant_at(ledger, at)->parent) != CL_NONE;
	     at = parent) {
		is_due |= climb(bid->books, &asks);
		CL_EACH (child, bid->books->of.at[parent].children)
			if (*child != at)
				add_subtree(
					bid, *child,
					(struct candidate){ .standing = is_due ? LENT : BORROWED,
				                            .common = parent },
					all);
	}
	cl_sort(all->at, all->count, sizeof(*all->at), compare_candidates, (void *)bid);
	free(asks.at);
}

static bool
still_borrows(const struct cl_bid *bid, const struct candidate *candidate)
{
	for (cl_id at = candidate->booking->tenant; at != candidate->common;
	     at = cl_tenant_at(bid->books->ledger, at)->parent)
		if (cl_is_within_quota(bid, at))
			return false;
	return true;
}

static bool
take_until_fit(const struct cl_bid *bid, const candidate_vec *all, bool may_borrow,
               cl_targets *targets)
{
	CL_EACH (candidate, *all) {
		struct cl_target target = { candidate->booking, CL_BY_RECLAIM };

		if ((may_borrow && !candidate->while_borrowing) || !still_borrows(bid, candidate))
			continue;
		if (candidate->standing == OWN)
			target.ground = CL_BY_PRIORITY;
		else if (candidate->standing == BORROWED && candidate->while_borrowing)
			target.ground = CL_BY_BORROWING;
		cl_books_count(bid->books, &target.booking->holding, -1);
		CL_PUSH(*targets, target);
		if (cl_bid_fits(bid, may_borrow))
			return true;
	}
	cl_count_targets(bid->books, targets, 1);
	targets->count = 0;
	return false;
}

/* It tries with borrowing and without, in an order that depends on who the candidates are. */
static bool
take_targets(const struct cl_bid *bid, cl_targets *targets, bool *may_borrow)
{
	bool never_borrowing = policy_of(bid)->borrow_over == CL_UNSET;
	bool has_spare = CL_ALL(id, bid->short_of, !cl_books_borrows(bid->books, *id, 1));
	candidate_vec all = { 0 };

	gather(bid, &all);
	bool once = CL_ALL(each, all, each->standing == OWN) || (never_borrowing && !has_spare);

	*may_borrow = once || !never_borrowing || CL_ANY(each, all, each->standing == LENT);
	bool fits = take_until_fit(bid, &all, *may_borrow, targets);

	if (!fits && !once) {
		*may_borrow = !*may_borrow;
		fits = take_until_fit(bid, &all, *may_borrow, targets);
	}
	free(all.at);
	return fits;
}

/* The last one taken was needed. */
static void
reprieve(const struct cl_bid *bid, cl_targets *targets, bool may_borrow)
{
	for (size_t i = targets->count - 1; i--;) {
		cl_books_count(bid->books, &targets->at[i].booking->holding, 1);
		if (cl_bid_fits(bid, may_borrow))
			targets->at[i] = targets->at[--targets->count];
		else
			cl_books_count(bid->books, &targets->at[i].booking->holding, -1);
	}
}

void
cl_choose_targets(const struct cl_bid *bid, cl_targets *targets)
{
	bool may_borrow = true;

	targets->count = 0;
	bool fits = policy_of(bid)->fair ? cl_take_fair_targets(bid, targets)
	                                 : take_targets(bid, targets, &may_borrow);

	if (fits)
		reprieve(bid, targets, may_borrow);
	cl_count_targets(bid->books, targets, 1);
	if (!fits)
		targets->count = 0;
}
