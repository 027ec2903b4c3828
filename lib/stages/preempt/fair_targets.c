/* Under fair sharing: always from the largest share, found by walking down from the root. */
#include "stages/preempt/targets.h"

/* A queue's candidates, the first to go last; and the first that the first rule has spared. */
struct pile {
	cl_bookings left;
	struct cl_booking *spared;
	bool is_filled, is_done, is_above_bidder;
};

struct search {
	const struct cl_bid *bid;
	struct cl_books *books;
	cl_id own, root;
	struct pile *piles; /* by tenant */
	cl_targets *targets;
	bool reclaims; /* the bidder stays within its quota */
};

static cl_id
parent_of(const struct search *search, cl_id tenant)
{
	return cl_tenant_at(search->books->ledger, tenant)->parent;
}

static int
last_first(const void *a, const void *b, void *bid)
{
	return cl_candidate_compare(bid, *(struct cl_booking *const *)b,
	                            *(struct cl_booking *const *)a);
}

static struct cl_booking *
next_of(const struct search *search, cl_id queue)
{
	cl_bookings *left = &search->piles[queue].left;

	if (!search->piles[queue].is_filled) {
		search->piles[queue].is_filled = true;
		cl_list_candidates(search->bid, queue, left);
		cl_sort((void *)left->at, left->count, sizeof(*left->at), last_first,
		        (void *)search->bid);
	}
	return left->count ? left->at[left->count - 1] : NULL;
}

/* Of equal shares, a cohort goes before a queue, and queues go as their next candidates do. */
static bool
goes_before(const struct search *search, cl_id a, cl_id b, int by_share)
{
	if (by_share || search->books->of.at[a].height || search->books->of.at[b].height)
		return by_share ? by_share > 0 : search->books->of.at[a].height > 0;
	return cl_candidate_compare(search->bid, next_of(search, a), next_of(search, b)) < 0;
}

/* Beside the bidder's queue, a smaller share has its turn only once neither rule can take from it.
 */
static cl_id
largest_child(struct search *search, cl_id cohort)
{
	const struct cl_book *of = search->books->of.at;
	bool spares_smaller = CL_CACHING && !search->reclaims && !of[search->own].height &&
	                      cohort == parent_of(search, search->own);
	struct cl_weighed_share largest = { 0 }, ours = cl_books_share(search->books, search->own);
	cl_id best = CL_NONE;

	CL_EACH (child, of[cohort].children) {
		struct pile *pile = &search->piles[*child];

		if (pile->is_done)
			continue;
		struct cl_weighed_share share = cl_books_share(search->books, *child);
		int order = best == CL_NONE ? 1 : cl_weighed_share_compare(share, largest);

		pile->is_done = !share.borrows && !pile->is_above_bidder;
		if (pile->is_done || order < 0 ||
		    (spares_smaller && cl_weighed_share_compare(share, ours) < 0))
			continue;
		pile->is_done = !of[*child].height && !next_of(search, *child);
		if (!pile->is_done && goes_before(search, *child, best, order)) {
			best = *child;
			largest = share;
		}
	}
	return best;
}

/* CL_NONE once no queue is left to take from. */
static cl_id
next_queue(struct search *search)
{
	if (!search->books->of.at[search->root].height)
		return next_of(search, search->root) ? search->root : CL_NONE;
	for (cl_id at = search->root; !search->piles[search->root].is_done;) {
		cl_id child = largest_child(search, at);

		if (child != CL_NONE && !search->books->of.at[child].height)
			return child;
		search->piles[at].is_done = child == CL_NONE;
		at = child == CL_NONE ? search->root : child;
	}
	return CL_NONE;
}

/* The shares that are compared are those just below the two queues' common ancestor. */
static int
compare_sides(struct search *search, cl_id queue, const struct cl_booking *without)
{
	cl_id theirs = queue, ours = search->own;

	while (!search->piles[parent_of(search, theirs)].is_above_bidder)
		theirs = parent_of(search, theirs);
	while (parent_of(search, ours) != parent_of(search, theirs) &&
	       parent_of(search, ours) != CL_NONE)
		ours = parent_of(search, ours);
	struct cl_weighed_share share = cl_books_share(search->books, ours);

	if (without)
		cl_books_count(search->books, &without->holding, -1);
	int order = cl_weighed_share_compare(share, cl_books_share(search->books, theirs));

	if (without)
		cl_books_count(search->books, &without->holding, 1);
	return order;
}

static struct cl_booking *
pop(struct search *search, cl_id queue)
{
	return search->piles[queue].left.at[--search->piles[queue].left.count];
}

/* Returns whether the bid then fits. Meanwhile the books count it as admitted. */
static bool
take(struct search *search, struct cl_booking *booking, enum cl_preempt_reason ground)
{
	CL_PUSH(*search->targets, (struct cl_target){ booking, ground });
	cl_books_count(search->books, &booking->holding, -1);
	cl_books_count(search->books, &search->bid->wanted, -1);
	bool fits = cl_bid_fits(search->bid, true);

	cl_books_count(search->books, &search->bid->wanted, 1);
	return fits;
}

/* The first of the queue's candidates that the rule lets go, or NULL. */
static struct cl_booking *
pop_fairly(struct search *search, cl_id queue, enum cl_fair_rule rule)
{
	while (next_of(search, queue)) {
		struct cl_booking *booking = pop(search, queue);

		if (rule == CL_INITIAL_SHARE ? compare_sides(search, queue, NULL) < 0
		                             : compare_sides(search, queue, booking) <= 0)
			return booking;
		if (!search->piles[queue].spared)
			search->piles[queue].spared = booking;
	}
	return NULL;
}

static bool
take_by_first_rule(struct search *search, enum cl_fair_rule rule)
{
	for (cl_id queue; (queue = next_queue(search)) != CL_NONE;) {
		enum cl_preempt_reason ground = queue == search->own ? CL_BY_PRIORITY
		                                : search->reclaims   ? CL_BY_RECLAIM
		                                                     : CL_BY_FAIRNESS;
		struct cl_booking *booking = ground == CL_BY_FAIRNESS
		                                     ? pop_fairly(search, queue, rule)
		                                     : pop(search, queue);

		if (booking && take(search, booking, ground))
			return true;
	}
	return false;
}

/* It takes at most one from each queue. */
static bool
take_by_second_rule(struct search *search)
{
	for (size_t i = 0; i < search->books->of.count; i++) {
		struct pile *pile = &search->piles[i];

		pile->is_filled = true;
		pile->is_done = !pile->spared && !search->books->of.at[i].height;
		pile->left.count = 0;
		if (pile->spared)
			CL_PUSH(pile->left, pile->spared);
	}
	for (cl_id queue; (queue = next_queue(search)) != CL_NONE;) {
		struct cl_booking *booking = pop(search, queue);

		if (compare_sides(search, queue, NULL) < 0 && take(search, booking, CL_BY_FAIRNESS))
			return true;
	}
	return false;
}

bool
cl_take_fair_targets(const struct cl_bid *bid, cl_targets *targets)
{
	struct cl_books *books = bid->books;
	cl_id own = bid->bidder->tenant;
	enum cl_fair_rule rule = cl_tenant_at(books->ledger, own)->fair_rule;
	struct search search = { .bid = bid,
		                 .books = books,
		                 .own = own,
		                 .root = cl_root_tenant(books->ledger, own),
		                 .piles = cl_calloc(books->of.count, sizeof(struct pile)),
		                 .targets = targets };

	for (cl_id at = own; at != CL_NONE; at = parent_of(&search, at))
		search.piles[at].is_above_bidder = true;
	cl_books_list(books);
	cl_books_count(books, &bid->wanted, 1);
	search.reclaims = cl_is_within_quota(bid, own);
	bool fits = take_by_first_rule(&search, rule) ||
	            (rule == CL_FINAL_THEN_INITIAL && take_by_second_rule(&search));

	cl_books_count(books, &bid->wanted, -1);
	for (size_t i = 0; i < books->of.count; i++)
		free((void *)search.piles[i].left.at);
	free(search.piles);
	return fits;
}
