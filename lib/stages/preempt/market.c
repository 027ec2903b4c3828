/*
 * The cheapest node for one task. Each node has a bound on its price, from one pass over its stock.
 * Nodes are tried in the order of their bounds until none can win or the steps run out. Bounds, and
 * the prices found, are remembered for jobs of the same shape until the node changes.
 */
#include <string.h>

#include "ledger/timeline.h"
#include "rules/bearing.h"
#include "stages/preempt/search.h"

enum {
	MEMOS = 32,
	LOOKAHEAD = 4,
	NODES_TO_TRY = 16,    /* the share of a bid's steps that one node may take */
	KUBE_CANDIDATES = 100 /* kube-scheduler's minCandidateNodesAbsolute */
};

struct entry {
	uint32_t stamp;
	int32_t reach; /* or -1 */
	bool hopeless;
	int8_t bears; /* whether a victim there bears on the job, or -1 */
	struct cl_price price;
};

/* All that an entry depends on, besides its node. It has no padding. */
struct shape {
	const void *size, *terms, *owner;
	int64_t priority, time_limit;
	uint64_t rights, flags;
	uint32_t flavor, waived;
};

struct cl_memo {
	struct shape shape;
	uint64_t used;
	struct entry *entries;
};

struct cl_memos {
	uint64_t clock;
	struct cl_memo at[MEMOS];
};

void
cl_memos_close(struct cl_memos *memos)
{
	for (size_t i = 0; memos && i < MEMOS; i++)
		free(memos->at[i].entries);
	free(memos);
}

static struct cl_memo *
memo_of(struct cl_bid *bid, const struct shape *shape)
{
	if (!bid->memos)
		bid->memos = cl_alloc(1, sizeof(*bid->memos));
	struct cl_memo *memo = bid->memos->at;

	for (struct cl_memo *each = memo; each < bid->memos->at + MEMOS; each++) {
		if (each->entries && !memcmp(&each->shape, shape, sizeof(*shape))) {
			each->used = ++bid->memos->clock;
			return each;
		}
		if (each->used < memo->used)
			memo = each;
	}
	if (!memo->entries)
		memo->entries = cl_alloc(bid->ledger->node_count + 1, sizeof(*memo->entries));
	for (size_t node = 0; node < bid->ledger->node_count; node++)
		memo->entries[node].stamp = 0;
	memo->shape = *shape;
	memo->used = ++bid->memos->clock;
	return memo;
}

/* All the bid's rights as one number, which is 0 if it may take just every lower priority. */
static uint64_t
digest_rights(struct cl_bid *bid, int64_t *lowest_standing)
{
	uint64_t digest = 0;

	for (size_t row = 0; row <= bid->ledger->model->tenants.count; row++) {
		const struct cl_right *right = cl_right_over(bid, (cl_id)(row - 1));
		const uint64_t parts[] = { digest, row, right->granted, (uint64_t)right->up_to,
			                   (uint64_t)right->standing };

		if (!right->granted || right->up_to != bid->priority - 1 || right->standing)
			digest = cl_hash(parts, sizeof(parts)) | 1;
		if (right->granted)
			*lowest_standing = CL_MIN(*lowest_standing, right->standing);
	}
	return digest;
}

void
cl_market_open(struct cl_market *market, struct cl_bid *bid, cl_id id, cl_rule_set waived)
{
	const struct cl_job *job = cl_job_at(bid->ledger, id);
	struct cl_ask ask;

	cl_ask_as_bidder(&ask, bid, id, waived);
	*market = (struct cl_market){
		.bid = bid, .job = id, .waived = waived, .allowed = ask.allowed
	};
	market->has_neighbours = ask.rules & CL_NEIGHBOUR_RULES;
	market->local = cl_is_single(bid) && !bid->by_shares && !market->has_neighbours &&
	                !(ask.rules & (CL_RULE_BIT(CL_RULE_NEAR) | CL_RULE_BIT(CL_RULE_WITHIN) |
	                               CL_RULE_BIT(CL_RULE_RESERVATION)));
	cl_tracked_needs(&bid->stocks, id, 1, cl_is_single(bid), market->needs);
	market->rights = digest_rights(bid, &market->lowest_standing);
	struct shape shape = {
		.size = job->size,
		.terms = job->terms,
		.owner = market->has_neighbours ? job->owner : NULL,
		.priority = bid->priority,
		.time_limit = bid->has_schedule ? job->time_limit : 0,
		.rights = market->rights,
		.flavor = bid->flavor,
		.waived = waived,
		.flags = market->local + 2U * cl_is_single(bid),
	};

	market->memo = memo_of(bid, &shape);
	cl_stocks_follow(&bid->stocks, NULL);
}

void
cl_market_close(struct cl_market *market)
{
	CL_VEC_FREE(market->heap);
	CL_VEC_FREE(market->aside);
	CL_VEC_FREE(market->candidates);
	CL_VEC_FREE(market->trying.victims);
}

static bool
covers(const struct cl_supply *supply, const double *deficit)
{
	bool covered = true;

	for (size_t r = 0; r < CL_TRACKED; r++)
		covered &= supply->frees[r] >= deficit[r];
	return covered;
}

/* Takes whole levels of priority, lowest first, until they could cover the deficit. */
static bool
find_supply(struct cl_market *market, const struct cl_stock *stock, const double *deficit,
            bool guarded, struct cl_supply *supply)
{
	struct cl_bid *bid = market->bid;
	bool covered = false;

	if (!guarded && !market->rights && !stock->has_tentative) {
		CL_EACH (level, stock->levels) {
			if (covers(level, deficit)) {
				*supply = *level;
				return level->priority < bid->priority;
			}
		}
		return false;
	}
	*supply = CL_NO_SUPPLY;
	for (size_t i = 0; i < stock->victims.count; i++) {
		const struct cl_victim *victim = &stock->victims.at[i];

		if (!cl_outranks(bid, stock->exposures.at[i].tenant,
		                 stock->exposures.at[i].priority))
			continue;
		if (victim->loss >= CL_SHRINK && covered && victim->priority > supply->priority)
			break;
		if (victim->loss == CL_AWAIT || (victim->guarded && !guarded))
			continue;
		cl_supply_add(supply, victim);
		covered = covers(supply, deficit);
	}
	return covered;
}

static bool
bound_price(struct cl_market *market, const struct cl_stock *stock, const double *deficit,
            bool guarded, struct cl_price *price)
{
	struct cl_supply supply;

	*price = CL_NO_PRICE;
	price->broken = guarded;
	if (!find_supply(market, stock, deficit, guarded, &supply))
		return false;
	if (supply.least_lost == CL_FOREVER)
		return true;
	price->standing = market->lowest_standing;
	price->priority = supply.priority;
	price->lost = supply.least_lost;
	for (size_t r = 0; r < CL_TRACKED; r++) {
		if (deficit[r] <= 0 || supply.by_tasks[r] > 1e25)
			continue;
		price->tasks = CL_MAX(price->tasks, cl_safe_bound(deficit[r] / supply.by_tasks[r]));
		if (supply.by_lost[r] < 1e25)
			price->lost =
				CL_MAX(price->lost, cl_safe_bound(deficit[r] / supply.by_lost[r]));
	}
	/* See price_like_kube. */
	if (market->bid->ledger->like == CL_LIKE_KUBE && stock->victims.at[0].loss >= CL_SHRINK)
		price->lost = price->tasks * cl_priority_weight(stock->victims.at[0].priority) *
		              (price->tasks < INT32_MAX / 4);
	return true;
}

/* Nodes are mostly bounded in order, and the time goes on waiting for their stocks. */
static void
prefetch(const struct cl_market *market, const struct cl_stock *stock)
{
	size_t count = CL_MIN(stock->exposures.count, 32);

	if (!market->rights) {
		__builtin_prefetch(stock->levels.at);
		return;
	}
	for (size_t i = 0; i < count; i += 64 / sizeof(struct cl_exposure))
		__builtin_prefetch(&stock->exposures.at[i]);
	for (size_t i = 0; i < count / 4; i++)
		__builtin_prefetch(&stock->victims.at[i]);
}

static struct entry *
entry_of(struct cl_market *market, cl_id node)
{
	struct cl_stocks *stocks = &market->bid->stocks;
	struct entry *entry = &market->memo->entries[node];

	if (entry->stamp && entry->stamp == stocks->stamps[node])
		return entry;
	const struct cl_stock *stock = cl_stock_of(stocks, node);
	double deficit[CL_TRACKED];
	bool lacking = false;

	if (entry->stamp == stocks->stamps[node])
		return entry;
	if (node + LOOKAHEAD < stocks->ledger->node_count)
		prefetch(market, &stocks->nodes[node + LOOKAHEAD]);
	*entry = (struct entry){ stocks->stamps[node], -1, false, -1, CL_NO_PRICE };
	for (size_t r = 0; r < CL_TRACKED; r++) {
		deficit[r] = market->needs[r]
		                     ? (double)(market->needs[r] - stock->free[r]) * (1 - 1e-12)
		                     : 0;
		lacking |= deficit[r] > 0;
	}
	entry->hopeless = lacking && !bound_price(market, stock, deficit, false, &entry->price) &&
	                  !(market->bid->ledger->model->budgets.count &&
	                    bound_price(market, stock, deficit, true, &entry->price));
	return entry;
}

bool
cl_quote(struct cl_market *market, cl_id node, struct cl_quote *quote)
{
	if (!cl_bit(market->allowed->bits, node))
		return false;
	const struct entry *entry = entry_of(market, node);

	*quote = (struct cl_quote){ entry->price, node };
	return !entry->hopeless;
}

int32_t
cl_reach(struct cl_market *market, cl_id node)
{
	struct cl_quote quote;

	if (!cl_quote(market, node, &quote))
		return 0;
	struct entry *entry = &market->memo->entries[node];
	const struct cl_stock *stock = cl_stock_of(&market->bid->stocks, node);
	int32_t most = cl_job_at(market->bid->ledger, market->job)->terms->max_per_node;
	cl_sum room[CL_TRACKED] = { 0 };

	if (entry->reach >= 0)
		return entry->reach;
	CL_EACH (victim, stock->victims)
		if (victim->loss != CL_AWAIT &&
		    cl_outranks(market->bid, victim->tenant, victim->priority))
			for (size_t r = 0; r < CL_TRACKED; r++)
				room[r] += victim->frees[r];
	entry->reach = most ? most : CL_ANY_ROOM;
	for (size_t r = 0; r < CL_TRACKED; r++)
		if (market->needs[r])
			entry->reach =
				(int32_t)CL_MIN(entry->reach, CL_MAX(0, room[r] + stock->free[r]) /
			                                              market->needs[r]);
	return entry->reach;
}

int
cl_quote_compare(const void *first, const void *second)
{
	const struct cl_quote *a = first, *b = second;
	int order = cl_price_compare(&a->price, &b->price);

	return order ? order : CL_COMPARE(a->node, b->node);
}

/* A price is too wide a key for base/heap.h. */
static void
sift_down(cl_quotes *heap, size_t at)
{
	struct cl_quote quote = heap->at[at];

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
		         cl_quote_compare(&heap->at[child + 1], &heap->at[child]) < 0;
		if (cl_quote_compare(&quote, &heap->at[child]) <= 0)
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = quote;
}

static void
push(cl_quotes *heap, struct cl_quote quote)
{
	size_t at = heap->count;

	CL_PUSH(*heap, quote);
	for (; at && cl_quote_compare(&quote, &heap->at[(at - 1) / 2]) < 0; at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = quote;
}

static struct cl_quote
pop(cl_quotes *heap)
{
	struct cl_quote top = heap->at[0];

	heap->at[0] = heap->at[--heap->count];
	sift_down(heap, 0);
	return top;
}

void
cl_market_list(struct cl_market *market, cl_ids nodes, const uint64_t *set)
{
	size_t count = set ? nodes.count : market->bid->ledger->node_count;
	cl_quotes *heap = &market->heap;

	market->nodes = set;
	heap->count = market->aside.count = 0;
	CL_RESERVE(*heap, count + 1);
	for (cl_id i = 0; i < count; i++)
		heap->count += cl_quote(market, set ? nodes.at[i] : i, &heap->at[heap->count]);
	for (size_t i = heap->count / 2; i--;)
		sift_down(heap, i);
}

/* Whether the job's neighbours keep it off the node, and none of them is a victim there. */
static bool
is_barred(struct cl_market *market, cl_id node)
{
	struct entry *entry = entry_of(market, node);

	if (entry->bears < 0) {
		const struct cl_stock *stock = cl_stock_of(&market->bid->stocks, node);

		entry->bears = 0;
		CL_EACH (victim, stock->victims)
			if (victim->loss == CL_STOP_GANG ||
			    (cl_may_strike(market->bid, victim) &&
			     cl_bears_on(market->bid->ledger, market->job, victim->job)))
				entry->bears = 1;
	}
	return !entry->bears &&
	       !cl_room_for_bidder(market->bid, market->job, node, ~CL_NEIGHBOUR_RULES);
}

static void
measure_deficit(struct cl_market *market, struct cl_goal *goal)
{
	struct cl_bid *bid = market->bid;
	struct cl_window window = cl_window_now(bid->ledger, market->job);

	for (size_t r = 0; r < bid->stocks.width; r++) {
		cl_qty free =
			cl_least_free(bid->ledger, goal->node, bid->stocks.resources[r], window);

		goal->deficit[r] = market->needs[r] > CL_MAX(free, 0) ? market->needs[r] - free : 0;
	}
}

/* What is leaving counts as gone. Of that, the job then waits only for what it needs. */
static void
choose_on_node(struct cl_market *market, struct cl_goal *goal, struct cl_victim_choice *choice)
{
	struct cl_bid *bid = market->bid;
	struct cl_attempt attempt = cl_attempt(bid);
	cl_victims *candidates = &market->candidates, awaited = { 0 };
	size_t kept = 0;

	CL_EACH (victim, *candidates) {
		if (victim->loss != CL_AWAIT)
			candidates->at[kept++] = *victim;
		else if (cl_strike(bid, victim))
			CL_PUSH(awaited, *victim);
	}
	candidates->count = kept;
	measure_deficit(market, goal);
	cl_choose_cheapest(bid, goal, candidates,
	                   bid->steps > 0 ? bid->all_steps / NODES_TO_TRY : 0, choice);
	cl_give_up(bid, attempt);
	if (choice->found && awaited.count) {
		memset(goal->deficit, 0, sizeof(goal->deficit));
		cl_order_victims(bid, goal, &awaited);
		CL_EACH (victim, choice->victims)
			CL_PUSH(awaited, *victim);
		choice->found = false;
		if (cl_reprieve(bid, goal, &awaited))
			cl_prefer_victims(bid, &awaited, choice);
	}
	CL_VEC_FREE(awaited);
}

static bool
try_node(struct cl_market *market, cl_id node)
{
	struct cl_bid *bid = market->bid;
	struct cl_goal goal = { .job = market->job, .node = node, .waived = market->waived };
	struct cl_victim_choice *choice = &market->trying;

	cl_stocks_follow(&bid->stocks, NULL);
	if (market->has_neighbours && is_barred(market, node))
		return false;
	struct entry *entry = entry_of(market, node);
	const struct cl_stock *stock = cl_stock_of(&bid->stocks, node);

	choice->found = false;
	market->candidates.count = 0;
	CL_EACH (victim, stock->victims)
		if (cl_may_strike(bid, victim))
			CL_PUSH(market->candidates, *victim);
	if (bid->ledger->like == CL_LIKE_KUBE) {
		measure_deficit(market, &goal);
		cl_choose_like_kube(bid, &goal, &market->candidates, choice);
	} else {
		choose_on_node(market, &goal, choice);
	}
	if (market->local) {
		entry->hopeless = !choice->found;
		entry->price = choice->price;
	}
	return choice->found;
}

/* Sparing a budget is worth many more steps than saving some work is. */
static bool
may_go_on(const struct cl_market *market, const struct cl_quote *best, size_t found)
{
	const struct cl_bid *bid = market->bid;
	const struct cl_quote *next = &market->heap.at[0];

	if (cl_quote_compare(next, best) >= 0)
		return false;
	if (bid->ledger->like == CL_LIKE_KUBE)
		return found < KUBE_CANDIDATES;
	return bid->steps > (next->price.broken < best->price.broken ? -16 * bid->all_steps : 0);
}

/* Nodes that were tried, or that victims have left, come back with fresh bounds. */
static void
relist(struct cl_market *market)
{
	cl_id_vec changed = { 0 };
	struct cl_quote quote;

	cl_stocks_follow(&market->bid->stocks, &changed);
	CL_EACH (each, market->aside)
		push(&market->heap, *each);
	market->aside.count = 0;
	CL_EACH (node, changed)
		if ((!market->nodes || cl_bit(market->nodes, *node)) &&
		    cl_quote(market, *node, &quote))
			push(&market->heap, quote);
	CL_VEC_FREE(changed);
}

cl_id
cl_market_pick(struct cl_market *market, struct cl_victim_choice *choice)
{
	struct cl_quote best = { .node = CL_NONE };
	size_t found = 0;

	relist(market);
	while (market->heap.count && (!found || may_go_on(market, &best, found))) {
		struct cl_quote quote = pop(&market->heap);

		if (!try_node(market, quote.node)) {
			if (market->has_neighbours)
				CL_PUSH(market->aside, quote);
			continue;
		}
		quote.price = market->trying.price;
		CL_PUSH(market->aside, quote);
		if (!found++ || cl_quote_compare(&quote, &best) < 0) {
			struct cl_victim_choice worse = *choice;

			*choice = market->trying;
			market->trying = worse;
			best = quote;
		}
	}
	/* So that the next pick hears of just the nodes that the caller changes. */
	cl_stocks_follow(&market->bid->stocks, NULL);
	CL_EACH (tried, market->aside)
		cl_stock_of(&market->bid->stocks, tried->node);
	return best.node;
}
