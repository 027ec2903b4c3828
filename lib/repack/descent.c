/* Ever cheaper sets of bins: close some, perhaps open cheaper ones, and relieve the overload. */
#include "repack/overload.h"

enum { MOST_CLOSED = 3, MOST_OPENED = 4, PROPOSALS = 24, MOST_REFUSALS = 24 };

/* A change to the set of open bins. */
struct trade {
	cl_id closed[MOST_CLOSED], opened[MOST_OPENED];
	size_t closes, opens;
	int64_t saving;
	double displacement; /* the load that it displaces for each unit saved */
};

struct descent {
	struct cl_overload overload;
	struct cl_bins *problem;
	cl_id_vec paid;   /* open bins that cost something */
	cl_id_vec spares; /* closed bins that cost something, a few of each kind */
	int64_t *slack;   /* by dimension, in all open bins */
	int64_t *pooled;  /* what open bins draw, by pool */
	bool uniform;     /* no trade can open a bin */
};

static int64_t
cost_of(const struct descent *descent, cl_id bin)
{
	return descent->problem->bins.at[bin].cost;
}

static void
count_open(struct descent *descent, cl_id bin)
{
	const struct cl_bins *problem = descent->problem;

	if (cost_of(descent, bin))
		CL_PUSH(descent->paid, bin);
	cl_draw(descent->pooled, &problem->bins.at[bin], 1);
	for (size_t dim = 0; dim < problem->dims; dim++)
		descent->slack[dim] -= descent->overload.excess[bin * problem->dims + dim];
}

/* Closes the bins that cost something and hold nothing, and returns what the rest cost. */
static int64_t
list_candidates(struct descent *descent)
{
	const struct cl_bins *problem = descent->problem;
	struct cl_overload *overload = &descent->overload;
	int64_t cost = 0;

	descent->paid.count = descent->spares.count = 0;
	memset(descent->slack, 0, problem->dims * sizeof(*descent->slack));
	memset(descent->pooled, 0, problem->pools.count * sizeof(*descent->pooled));
	overload->search_budget->spent += (int64_t)(problem->bins.count * (4 + problem->dims));
	CL_EACH (kind, problem->kinds) {
		size_t spares = 0;

		CL_EACH (bin, kind->bins) {
			if (overload->bins[*bin].items.count ||
			    (!cost_of(descent, *bin) && !problem->bins.at[*bin].draws.count)) {
				cl_open_bin(overload, *bin);
				count_open(descent, *bin);
				cost += cost_of(descent, *bin);
				continue;
			}
			cl_close_bin(overload, *bin);
			if (spares++ < MOST_OPENED)
				CL_PUSH(descent->spares, *bin);
		}
	}
	return cost;
}

static bool
is_among(const cl_id *bins, size_t count, cl_id bin)
{
	for (size_t i = 0; i < count; i++)
		if (bins[i] == bin)
			return true;
	return false;
}

static void
draw_for_trade(const struct descent *descent, const struct trade *trade, int sign)
{
	const struct cl_bin *bins = descent->problem->bins.at;

	for (size_t i = 0; i < trade->closes; i++)
		cl_draw(descent->pooled, &bins[trade->closed[i]], -sign);
	for (size_t i = 0; i < trade->opens; i++)
		cl_draw(descent->pooled, &bins[trade->opened[i]], sign);
}

static bool
pool_allows(const struct descent *descent, const struct trade *trade, cl_id bin)
{
	const struct cl_bins *problem = descent->problem;

	draw_for_trade(descent, trade, 1);
	bool allows = cl_may_draw(descent->pooled, problem->pools.at, &problem->bins.at[bin]);

	draw_for_trade(descent, trade, -1);
	return allows;
}

/* Works out the displacement. Returns false if too little volume would be left. */
static bool
weigh(const struct descent *descent, struct trade *trade)
{
	const struct cl_bins *problem = descent->problem;
	double displaced = 0.05;

	for (size_t dim = 0; dim < problem->dims; dim++) {
		int64_t lost = 0, load = 0;

		for (size_t i = 0; i < trade->closes; i++) {
			lost += cl_capacity_of(problem, trade->closed[i])[dim];
			load += descent->overload.excess[trade->closed[i] * problem->dims + dim];
		}
		for (size_t i = 0; i < trade->opens; i++)
			lost -= cl_capacity_of(problem, trade->opened[i])[dim];
		if (lost > descent->slack[dim])
			return false;
		displaced += (double)CL_MAX(load + lost, 0) * descent->overload.units[dim];
	}
	trade->displacement = displaced / (double)trade->saving;
	return true;
}

static bool
propose(struct descent *descent, struct trade *trade)
{
	struct cl_random *random = &descent->overload.search_budget->random;
	size_t closes = descent->uniform ? 1 : 1 + cl_random_below(random, MOST_CLOSED);
	size_t opens = descent->uniform ? 0 : cl_random_below(random, MOST_OPENED + 1);

	*trade = (struct trade){ 0 };
	descent->overload.search_budget->spent += 150;
	for (size_t i = 0; i < closes && (opens || !i); i++) {
		cl_id bin = descent->paid.at[cl_random_below(random, descent->paid.count)];

		if (is_among(trade->closed, trade->closes, bin))
			continue;
		trade->closed[trade->closes++] = bin;
		trade->saving += cost_of(descent, bin);
	}
	for (size_t i = 0; descent->spares.count && i < 3 * opens && trade->opens < opens; i++) {
		cl_id bin = descent->spares.at[cl_random_below(random, descent->spares.count)];

		if (cost_of(descent, bin) >= trade->saving || !pool_allows(descent, trade, bin) ||
		    is_among(trade->opened, trade->opens, bin))
			continue;
		trade->opened[trade->opens++] = bin;
		trade->saving -= cost_of(descent, bin);
	}
	return weigh(descent, trade);
}

/* Of some proposals, the one that displaces least. After failures it sees fewer, for variety. */
static bool
choose_trade(struct descent *descent, size_t failures, struct trade *best)
{
	size_t wanted = failures % 2 ? 2 : PROPOSALS * (descent->uniform ? 4 : 1), found = 0;
	struct trade trade;

	for (size_t i = 0; i < 40 * PROPOSALS && found < wanted; i++)
		if (propose(descent, &trade) &&
		    (!found++ || trade.displacement < best->displacement))
			*best = trade;
	return found;
}

static bool
try_trade(struct descent *descent, const struct trade *trade, int64_t max_steps)
{
	struct cl_overload *overload = &descent->overload;

	for (size_t i = 0; i < trade->opens; i++)
		cl_open_bin(overload, trade->opened[i]);
	for (size_t i = 0; i < trade->closes; i++)
		cl_close_bin(overload, trade->closed[i]);
	for (size_t i = 0; i < trade->closes; i++)
		for (cl_id_vec *items = &overload->bins[trade->closed[i]].items; items->count;)
			if (!cl_reassign_item(overload, items->at[0]))
				return false;
	return cl_relieve(overload, overload->search_budget->spent + max_steps);
}

static void
open_descent(struct descent *descent, struct cl_bins *problem,
             struct cl_search_budget *search_budget)
{
	*descent =
		(struct descent){ .problem = problem,
		                  .slack = cl_calloc(problem->dims + 1, sizeof(int64_t)),
		                  .pooled = cl_calloc(problem->pools.count + 1, sizeof(int64_t)) };
	cl_overload_open(&descent->overload, problem, search_budget);
	size_t paid_kinds =
		CL_SUM(size_t, kind, problem->kinds, cl_bin_of_kind(problem, kind)->cost > 0);
	descent->uniform = paid_kinds <= 1;
}

static void
close_descent(struct descent *descent)
{
	cl_overload_close(&descent->overload);
	CL_FREE_ALL(descent->paid.at, descent->spares.at, descent->slack, descent->pooled);
}

/* About what this many swaps cost to find. */
static int64_t
steps_for(const struct cl_bins *problem, int64_t swaps)
{
	return swaps * (int64_t)((CL_MIN(problem->items.count, 3000) + 100) * (problem->dims + 1));
}

void
cl_bins_descend(struct cl_bins *problem, int64_t saving, bool offer_each,
                struct cl_search_budget *search_budget)
{
	struct descent descent;
	struct trade trade = { 0 };
	size_t failures = 0, refusals = 0;

	open_descent(&descent, problem, search_budget);
	int64_t cost = list_candidates(&descent), start = cost;
	int64_t max_steps = steps_for(
		problem, descent.uniform && !descent.overload.any_may_clash ? 50000 : 100);

	while (start - cost < saving && descent.paid.count && refusals < MOST_REFUSALS &&
	       cl_can_go_on(search_budget) && choose_trade(&descent, failures, &trade)) {
		bool done =
			try_trade(&descent, &trade, max_steps + max_steps / 8 * (int64_t)failures);

		if (done && offer_each &&
		    !problem->accept(problem->context, descent.overload.bin_of)) {
			done = false;
			refusals++;
		}
		cl_overload_settle(&descent.overload, done);
		failures = done ? failures / 2 : failures + 1;
		cost = list_candidates(&descent);
	}
	if (!offer_each && cost < start)
		problem->accept(problem->context, descent.overload.bin_of);
	close_descent(&descent);
}

static bool
has_volume_for(const struct descent *descent, cl_id item)
{
	for (size_t dim = 0; dim < descent->problem->dims; dim++)
		if (cl_size_of(descent->problem, item)[dim] > descent->slack[dim])
			return false;
	return true;
}

void
cl_bins_insert(struct cl_bins *problem, struct cl_search_budget *search_budget)
{
	int64_t until = cl_search_budget_part(search_budget, 3, 400000000);
	struct descent descent;

	open_descent(&descent, problem, search_budget);
	for (cl_id item = 0; item < problem->items.count && search_budget->spent < until; item++) {
		if (problem->items.at[item].bin != CL_NONE)
			continue;
		list_candidates(&descent);
		CL_EACH (bin, descent.spares)
			if (pool_allows(&descent, &(struct trade){ 0 }, *bin)) {
				cl_open_bin(&descent.overload, *bin);
				count_open(&descent, *bin);
			}
		bool done = has_volume_for(&descent, item) &&
		            cl_reassign_item(&descent.overload, item) &&
		            cl_relieve(&descent.overload,
		                       search_budget->spent + steps_for(problem, 3000)) &&
		            problem->accept(problem->context, descent.overload.bin_of);

		cl_overload_settle(&descent.overload, done);
	}
	close_descent(&descent);
}
