/*
 * Each cycle nominates the head of every queue against the same books, and then serves them in
 * turn. Victims keep their quota meanwhile, so a preemptor stays at the head of its queue.
 */
#include "sched/kueue/kueue.h"

struct queue {
	struct kueue_workload **head, **end;
	struct cl_map failed; /* by shape: the workload whose failure stands for its like */
};

struct cycle {
	struct kueue *kueue;
	struct cl_books *books;
	CL_VEC(struct queue) queues;
	CL_VEC(uint64_t) changes;                 /* by root: admissions and evictions so far */
	CL_VEC(struct kueue_workload *) entry_of; /* by tenant: its head, until that is served */
	struct cl_map stirred;                    /* the roots of trees to try again */
	kueue_workloads entries;
	CL_VEC(struct cl_holding) held; /* what this cycle has added to the books */
	cl_targets doomed;              /* its victims */
};

static int
by_age(const struct kueue_workload *a, const struct kueue_workload *b)
{
	CL_ORDER_BY(b->booking.priority, a->booking.priority);
	CL_ORDER_BY(a->booking.submit, b->booking.submit);
	return cl_booking_compare(&a->booking, &b->booking);
}

static int
by_queue(const void *first, const void *second, void *kueue)
{
	const struct kueue_workload *a = *(struct kueue_workload *const *)first,
				    *b = *(struct kueue_workload *const *)second;

	CL_ORDER_BY(a->booking.tenant, b->booking.tenant);
	if (!kueue_queue_of(kueue, a)->fifo)
		CL_ORDER_BY(b->was_preempting, a->was_preempting);
	return by_age(a, b);
}

static int
by_borrowing(const void *first, const void *second, void *unused)
{
	const struct kueue_workload *a = *(struct kueue_workload *const *)first,
				    *b = *(struct kueue_workload *const *)second;

	CL_ORDER_BY(a->assignment.borrowing, b->assignment.borrowing);
	return by_age(a, b);
}

/* Trees that share a topology's nodes count as one. */
static uint64_t *
changes_of(struct cycle *cycle, const struct kueue_workload *workload)
{
	return &cycle->changes.at[cycle->books->seated ? 0
	                                               : cl_root_tenant(cycle->kueue->ledger,
	                                                                workload->booking.tenant)];
}

static bool
has_flavors_left(const struct kueue_workload *workload)
{
	return CL_ANY(pick, workload->tried, pick->next);
}

static void
remember_picks(struct kueue_workload *workload, kueue_picks *picks)
{
	picks->count = 0;
	CL_APPEND(*picks, workload->assignment.picks);
}

static void
nominate(struct cycle *cycle, struct kueue_workload *workload)
{
	uint64_t changes = has_flavors_left(workload) ? 0 : *changes_of(cycle, workload) + 1;

	if (!CL_CACHING || !changes || workload->nominated_at != changes)
		kueue_nominate(cycle->kueue, workload);
	workload->nominated_at = changes;
	remember_picks(workload, &workload->tried);
}

static bool
is_doomed(const struct cycle *cycle, const struct cl_booking *booking)
{
	return CL_ANY(each, cycle->doomed, each->booking == booking);
}

static void
count_all_targets(struct cycle *cycle, const struct kueue_assignment *assignment, int sign)
{
	cl_count_targets(cycle->books, &cycle->doomed, sign);
	CL_EACH (target, assignment->targets)
		if (!is_doomed(cycle, target->booking))
			cl_books_count(cycle->books, &target->booking->holding, sign);
}

enum lack { NOTHING, QUOTA, SEATS };

/* Once its own victims and those of the cycle so far have gone. */
static enum lack
lack_of(struct cycle *cycle, const struct kueue_assignment *assignment)
{
	enum lack lack = NOTHING;

	count_all_targets(cycle, assignment, -1);
	if (CL_ANY(use, assignment->holding.uses,
	           use->amount > cl_books_available(cycle->books, use->quota_node)))
		lack = QUOTA;
	else if (CL_ANY(seat, assignment->holding.seats,
	                !kueue_seat_is_free(cycle->kueue,
	                                    kueue_seating_of(assignment, seat->pod_set), seat)))
		lack = SEATS;
	count_all_targets(cycle, assignment, 1);
	return lack;
}

static void
warn_of_chance(const struct cycle *cycle, const struct kueue_workload *workload)
{
	const struct kueue *kueue = cycle->kueue;
	cl_id root = cl_root_tenant(kueue->ledger, workload->booking.tenant);

	if (kueue->run->notes && kueue_queue_of(kueue, workload)->fair &&
	    CL_ANY(other, cycle->entries,
	           (*other)->assignment.holding.seats.count &&
	                   cl_root_tenant(kueue->ledger, (*other)->booking.tenant) != root))
		cl_warn(kueue->run->notes,
		        "Kueue serves separate cohorts in a random order, so %s may fare otherwise",
		        cl_name(workload->booking.name));
}

/* Seats that an earlier entry took are looked for again, in the same flavors. */
static bool
still_fits(struct cycle *cycle, struct kueue_workload *workload)
{
	enum lack lack = lack_of(cycle, &workload->assignment);

	if (lack != SEATS)
		return lack == NOTHING;
	warn_of_chance(cycle, workload);
	remember_picks(workload, &workload->only);
	workload->tried.count = workload->nominated_at = 0;
	kueue_nominate(cycle->kueue, workload);
	workload->only.count = 0;
	remember_picks(workload, &workload->tried);
	return lack_of(cycle, &workload->assignment) == NOTHING;
}

/* One that finds no victims keeps what it could have from the rest of the cycle. */
static cl_sum
to_reserve(const struct cycle *cycle, const struct kueue_assignment *assignment, struct cl_use use)
{
	const struct cl_quota_node *quota_node =
		cl_quota_node_at(cycle->books->ledger, use.quota_node);
	cl_sum unused = quota_node->own - cycle->books->used[use.quota_node];

	return CL_MIN(use.amount,
	              assignment->borrowing ? unused + quota_node->borrow : CL_MAX(unused, 0));
}

static void
hold(struct cycle *cycle, const struct kueue_assignment *assignment, bool reserves)
{
	struct cl_holding holding = { 0 };

	CL_EACH (use, assignment->holding.uses)
		cl_add_use(&holding.uses, use->quota_node,
		           reserves ? to_reserve(cycle, assignment, *use) : use->amount);
	CL_APPEND(holding.seats, assignment->holding.seats);
	cl_books_count(cycle->books, &holding, 1);
	CL_PUSH(cycle->held, holding);
}

static enum kueue_outcome
decide(struct cycle *cycle, struct kueue_workload *workload)
{
	const struct kueue_assignment *assignment = &workload->assignment;
	bool fits = assignment->mode && still_fits(cycle, workload);

	if (assignment->mode != KUEUE_FIT && !assignment->targets.count) {
		if (assignment->mode &&
		    kueue_queue_of(cycle->kueue, workload)->reclaim != CL_PREEMPT_ANY)
			hold(cycle, assignment, true);
		return KUEUE_INADMISSIBLE;
	}
	if (CL_ANY(target, assignment->targets, is_doomed(cycle, target->booking)))
		return KUEUE_OVERLAPS;
	if (!fits)
		return KUEUE_OVERTAKEN;
	CL_APPEND(cycle->doomed, assignment->targets);
	hold(cycle, assignment, false);
	return assignment->targets.count ? KUEUE_PREEMPTING : KUEUE_ADMITTED;
}

static void
serve(struct cycle *cycle, struct kueue_workload *workload)
{
	workload->outcome = decide(cycle, workload);
	cycle->entry_of.at[workload->booking.tenant] = NULL;
}

/* A contender of a tournament, with its side's share once it is admitted. */
struct contender {
	struct kueue_workload *workload;
	struct cl_weighed_share share;
	bool borrows; /* in a flavor and resource that it asks for */
};

static struct contender
contender_of(struct cycle *cycle, struct kueue_workload *workload, cl_id side)
{
	struct cl_holding quota = { .uses = workload->assignment.holding.uses };
	struct contender contender = { .workload = workload };

	cl_books_count(cycle->books, &quota, 1);
	contender.share = cl_books_share(cycle->books, side);
	CL_EACH (use, quota.uses)
		contender.borrows |=
			use->amount &&
			cl_books_borrows(
				cycle->books,
				cl_quota_node_like(cycle->books->ledger, side, use->quota_node), 0);
	cl_books_count(cycle->books, &quota, -1);
	return contender;
}

static int
by_share(const struct contender *a, const struct contender *b)
{
	CL_ORDER_BY(a->borrows, b->borrows);
	CL_ORDER_BY(cl_weighed_share_compare(a->share, b->share), 0);
	return by_age(a->workload, b->workload);
}

/* Each cohort sends up the entry whose child would have the least share. NULL if it has none. */
static struct kueue_workload *
run_tournament(struct cycle *cycle, cl_id top)
{
	struct contender best = { 0 };

	if (cycle->entry_of.at[top])
		return cycle->entry_of.at[top];
	CL_EACH (child, cycle->books->of.at[top].children) {
		struct kueue_workload *winner = run_tournament(cycle, *child);

		if (!winner)
			continue;
		struct contender contender = contender_of(cycle, winner, *child);

		if (!best.workload || by_share(&contender, &best) < 0)
			best = contender;
	}
	return best.workload;
}

static void
serve_entries(struct cycle *cycle)
{
	struct kueue *kueue = cycle->kueue;

	cl_sort((void *)cycle->entries.at, cycle->entries.count, sizeof(*cycle->entries.at),
	        by_borrowing, NULL);
	CL_EACH (entry, cycle->entries) {
		cl_id tenant = (*entry)->booking.tenant,
		      root = cl_root_tenant(kueue->ledger, tenant);
		bool is_fair = kueue_queue_of(kueue, *entry)->fair;

		while (cycle->entry_of.at[tenant])
			serve(cycle, is_fair ? run_tournament(cycle, root) : *entry);
	}
}

/* An arrival or an admission in a queue of an inner cohort has its whole tree tried again. */
static void
stir(struct cycle *cycle, const struct kueue_workload *workload)
{
	cl_id root = cl_root_tenant(cycle->kueue->ledger, workload->booking.tenant);

	if (root != workload->booking.tenant &&
	    root != kueue_queue_of(cycle->kueue, workload)->parent)
		cl_map_put(&cycle->stirred, root);
}

static void
book(struct cycle *cycle, struct kueue_workload *workload)
{
	struct cl_booking *booking = &workload->booking;

	stir(cycle, workload);
	booking->reserved = cycle->kueue->now;
	CL_APPEND(booking->holding.uses, workload->assignment.holding.uses);
	CL_APPEND(booking->holding.seats, workload->assignment.holding.seats);
	cl_books_count(cycle->books, &booking->holding, 1);
	CL_PUSH(cycle->books->of.at[booking->tenant].bookings, booking);
}

/* Makes an entry's outcome last. Returns whether that changes the books. */
static bool
settle(struct cycle *cycle, struct kueue_workload *workload)
{
	if (workload->outcome == KUEUE_ADMITTED && !kueue_admit(cycle->kueue, workload))
		workload->outcome = KUEUE_REFUSED;
	bool is_new = workload->outcome == KUEUE_ADMITTED;

	if (is_new)
		book(cycle, workload);
	if (workload->outcome == KUEUE_PREEMPTING) {
		workload->tried.count = 0;
		CL_EACH (target, workload->assignment.targets) {
			is_new |= !target->booking->evicted;
			target->booking->evicted = true;
		}
		if (is_new)
			kueue_preempt(cycle->kueue, workload);
	}
	workload->is_done =
		workload->outcome == KUEUE_ADMITTED || workload->outcome == KUEUE_REFUSED ||
		(workload->outcome == KUEUE_INADMISSIBLE && !has_flavors_left(workload) &&
	         !kueue_queue_of(cycle->kueue, workload)->fifo);
	*changes_of(cycle, workload) += is_new;
	return is_new;
}

/* A workload that is like one that has failed takes no turn. */
static struct kueue_workload *
next_head(struct queue *queue)
{
	for (; queue->head < queue->end; queue->head++) {
		struct kueue_workload *head = *queue->head;
		const uint64_t *like = cl_map_get(&queue->failed, (uintptr_t)head->shape);

		if (head->is_done && head->outcome == KUEUE_INADMISSIBLE)
			*cl_map_put(&queue->failed, (uintptr_t)head->shape) =
				(uint64_t)(queue->end - queue->head);
		else if (!head->is_done && !like)
			return head;
		else if (!head->is_done)
			head->like = *(queue->end - *like);
	}
	return NULL;
}

/* Returns whether anything came of it. */
static bool
play_cycle(struct cycle *cycle)
{
	bool progress = false;

	cycle->entries.count = cycle->doomed.count = 0;
	CL_EACH (queue, cycle->queues) {
		struct kueue_workload *head = next_head(queue);

		if (head && head->is_refused) {
			head->outcome = KUEUE_REFUSED;
			progress = head->is_done = true;
		} else if (head) {
			nominate(cycle, head);
			CL_PUSH(cycle->entries, head);
			cycle->entry_of.at[head->booking.tenant] = head;
		}
	}
	serve_entries(cycle);
	while (cycle->held.count) {
		struct cl_holding *last = &cycle->held.at[--cycle->held.count];

		cl_books_count(cycle->books, last, -1);
		CL_FREE_ALL(last->uses.at, last->seats.at);
	}
	CL_EACH (entry, cycle->entries)
		progress |= settle(cycle, *entry) || (*entry)->is_done;
	return progress;
}

/* Heads that go round their flavors may need this many cycles to meet in a new way. */
static size_t
patience_of(const struct cycle *cycle)
{
	size_t most = 0;

	CL_EACH (entry, cycle->entries)
		if (has_flavors_left(*entry) || !(*entry)->nominated_at)
			most = CL_MAX(most,
			              1 + 2 * kueue_queue_of(cycle->kueue, *entry)->flavors.count);
	return most;
}

/* A moment later, all that were set aside in a stirred tree are back in their queues. */
static bool
retry_failed(struct cycle *cycle)
{
	struct kueue_workload **first = cycle->kueue->waiting.at;
	bool any = cycle->stirred.count;

	CL_EACH (queue, cycle->queues) {
		if (first &&
		    cl_map_get(&cycle->stirred,
		               cl_root_tenant(cycle->kueue->ledger, (*first)->booking.tenant))) {
			cl_map_free(&queue->failed);
			*queue = (struct queue){ .head = first, .end = queue->end };
			for (; first < queue->end; first++) {
				(*first)->is_done &= (*first)->outcome != KUEUE_INADMISSIBLE;
				(*first)->like = NULL;
				(*first)->nominated_at = 0;
			}
		}
		first = queue->end;
	}
	cl_map_free(&cycle->stirred);
	cycle->stirred = (struct cl_map){ 0 };
	return any;
}

static void
close_queue(struct kueue *kueue, struct queue *queue, struct kueue_workload **first)
{
	for (; first < queue->end; first++)
		if ((*first)->outcome != KUEUE_ADMITTED)
			kueue_leave_waiting(kueue, *first,
			                    first > queue->head ? *queue->head : NULL);
	cl_map_free(&queue->failed);
}

void
kueue_play(struct kueue *kueue)
{
	struct cycle cycle = { .kueue = kueue, .books = &kueue->books };
	struct kueue_workload **first = kueue->waiting.at;

	CL_EXTEND(cycle.changes, kueue->books.of.count);
	CL_EXTEND(cycle.entry_of, kueue->books.of.count);
	cl_sort((void *)kueue->waiting.at, kueue->waiting.count, sizeof(*first), by_queue, kueue);
	CL_EACH (each, kueue->waiting) {
		if (!cycle.queues.count || each[-1]->booking.tenant != (*each)->booking.tenant)
			CL_PUSH(cycle.queues, (struct queue){ .head = each });
		cycle.queues.at[cycle.queues.count - 1].end = each + 1;
		stir(&cycle, *each);
	}
	do {
		for (size_t idle = 0; idle <= patience_of(&cycle);)
			idle = play_cycle(&cycle) ? 0 : idle + 1;
	} while (retry_failed(&cycle));
	CL_EACH (queue, cycle.queues) {
		close_queue(kueue, queue, first);
		first = queue->end;
	}
	CL_FREE_ALL(cycle.queues.at, cycle.changes.at, (void *)cycle.entry_of.at,
	            (void *)cycle.entries.at, cycle.held.at, cycle.doomed.at);
}
