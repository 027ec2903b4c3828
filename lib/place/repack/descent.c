/* Ever cheaper sets of bins: close some, perhaps open cheaper ones, and relieve the overload. */
#include <string.h>

#include "place/repack/overload.h"

enum { MOST_CLOSED = 3, MOST_OPENED = 4, PROPOSALS = 24, MOST_REFUSALS = 24 };

/* A change to the set of open bins. */
struct trade {
	cl_id closed[MOST_CLOSED], opened[MOST_OPENED];
	size_t closes, opens;
	int64_t saving;
	double strain; /* the load that it displaces for each unit saved */
};

struct descent {
	struct cl_packing packing;
	struct cl_bins *problem;
	cl_id_vec paid;   /* open bins that cost something */
	cl_id_vec spares; /* closed bins that cost something, a few of each kind */
	int64_t *slack;   /* by dimension, in all open bins */
	int64_t *pooled;  /* open bins, by pool */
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
	if (problem->bins.at[bin].pool != CL_NONE)
		descent->pooled[problem->bins.at[bin].pool]++;
	for (size_t dim = 0; dim < problem->dims; dim++)
		descent->slack[dim] -= descent->packing.excess[bin * problem->dims + dim];
}

/* Closes the bins that cost something and hold nothing, and returns what the rest cost. */
static int64_t
take_stock(struct descent *descent)
{
	const struct cl_bins *problem = descent->problem;
	struct cl_packing *packing = &descent->packing;
	int64_t cost = 0;

	descent->paid.count = descent->spares.count = 0;
	memset(descent->slack, 0, problem->dims * sizeof(*descent->slack));
	memset(descent->pooled, 0, problem->pools.count * sizeof(*descent->pooled));
	packing->effort->spent += (int64_t)(problem->bins.count * (4 + problem->dims));
	CL_EACH (kind, problem->kinds) {
		size_t spares = 0;

		CL_EACH (bin, kind->bins) {
			if (packing->bins[*bin].items.count ||
			    (!cost_of(descent, *bin) && problem->bins.at[*bin].pool == CL_NONE)) {
				cl_open_bin(packing, *bin);
				count_open(descent, *bin);
				cost += cost_of(descent, *bin);
				continue;
			}
			cl_close_bin(packing, *bin);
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

static bool
pool_allows(const struct descent *descent, const struct trade *trade, cl_id bin)
{
	const struct cl_bin *bins = descent->problem->bins.at;
	cl_id pool = bins[bin].pool;

	if (pool == CL_NONE)
		return true;
	int64_t open = descent->pooled[pool];

	for (size_t i = 0; i < trade->closes; i++)
		open -= bins[trade->closed[i]].pool == pool;
	for (size_t i = 0; i < trade->opens; i++)
		open += bins[trade->opened[i]].pool == pool;
	return open < descent->problem->pools.at[pool];
}

/* Works out the strain. Returns false if too little volume would be left. */
static bool
weigh(const struct descent *descent, struct trade *trade)
{
	const struct cl_bins *problem = descent->problem;
	double displaced = 0.05;

	for (size_t dim = 0; dim < problem->dims; dim++) {
		int64_t lost = 0, load = 0;

		for (size_t i = 0; i < trade->closes; i++) {
			lost += cl_capacity_of(problem, trade->closed[i])[dim];
			load += descent->packing.excess[trade->closed[i] * problem->dims + dim];
		}
		for (size_t i = 0; i < trade->opens; i++)
			lost -= cl_capacity_of(problem, trade->opened[i])[dim];
		if (lost > descent->slack[dim])
			return false;
		displaced += (double)CL_MAX(load + lost, 0) * descent->packing.units[dim];
	}
	trade->strain = displaced / (double)trade->saving;
	return true;
}

static bool
propose(struct descent *descent, struct trade *trade)
{
	struct cl_random *random = &descent->packing.effort->random;
	size_t closes = descent->uniform ? 1 : 1 + cl_random_below(random, MOST_CLOSED);
	size_t opens = descent->uniform ? 0 : cl_random_below(random, MOST_OPENED + 1);

	*trade = (struct trade){ 0 };
	descent->packing.effort->spent += 150;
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

/* The least straining of some proposals. After failures it looks at fewer, for variety. */
static bool
choose_trade(struct descent *descent, size_t failures, struct trade *best)
{
	size_t wanted = failures % 2 ? 2 : PROPOSALS * (descent->uniform ? 4 : 1), found = 0;
	struct trade trade;

	for (size_t i = 0; i < 40 * PROPOSALS && found < wanted; i++)
		if (propose(descent, &trade) && (!found++ || trade.strain < best->strain))
			*best = trade;
	return found;
}

static bool
try_trade(struct descent *descent, const struct trade *trade, int64_t patience)
{
	struct cl_packing *packing = &descent->packing;

	for (size_t i = 0; i < trade->opens; i++)
		cl_open_bin(packing, trade->opened[i]);
	for (size_t i = 0; i < trade->closes; i++)
		cl_close_bin(packing, trade->closed[i]);
	for (size_t i = 0; i < trade->closes; i++)
		for (cl_id_vec *items = &packing->bins[trade->closed[i]].items; items->count;)
			if (!cl_rehouse(packing, items->at[0]))
				return false;
	return cl_relieve(packing, packing->effort->spent + patience);
}

static void
open_descent(struct descent *descent, struct cl_bins *problem, struct cl_effort *effort)
{
	size_t paid_kinds = 0;

	*descent =
		(struct descent){ .problem = problem,
		                  .slack = cl_alloc(problem->dims + 1, sizeof(int64_t)),
		                  .pooled = cl_alloc(problem->pools.count + 1, sizeof(int64_t)) };
	cl_packing_open(&descent->packing, problem, effort);
	CL_EACH (kind, problem->kinds)
		paid_kinds += cl_bin_of_kind(problem, kind)->cost > 0;
	descent->uniform = paid_kinds <= 1;
}

static void
close_descent(struct descent *descent)
{
	cl_packing_close(&descent->packing);
	free(descent->paid.at);
	free(descent->spares.at);
	free(descent->slack);
	free(descent->pooled);
}

/* About what this many swaps cost to find. */
static int64_t
steps_for(const struct cl_bins *problem, int64_t swaps)
{
	return swaps * (int64_t)((CL_MIN(problem->items.count, 3000) + 100) * (problem->dims + 1));
}

void
cl_bins_descend(struct cl_bins *problem, int64_t saving, bool wary, struct cl_effort *effort)
{
	struct descent descent;
	struct trade trade = { 0 };
	size_t failures = 0, refusals = 0;

	open_descent(&descent, problem, effort);
	int64_t cost = take_stock(&descent), start = cost;
	int64_t patience =
		steps_for(problem, descent.uniform && !descent.packing.any_touchy ? 50000 : 100);

	while (start - cost < saving && descent.paid.count && refusals < MOST_REFUSALS &&
	       cl_can_go_on(effort) && choose_trade(&descent, failures, &trade)) {
		bool done =
			try_trade(&descent, &trade, patience + patience / 8 * (int64_t)failures);

		if (done && wary && !problem->accept(problem->context, descent.packing.bin_of)) {
			done = false;
			refusals++;
		}
		cl_packing_settle(&descent.packing, done);
		failures = done ? failures / 2 : failures + 1;
		cost = take_stock(&descent);
	}
	if (!wary && cost < start)
		problem->accept(problem->context, descent.packing.bin_of);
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
cl_bins_squeeze(struct cl_bins *problem, struct cl_effort *effort)
{
	int64_t until = cl_effort_part(effort, 3, 400000000);
	struct descent descent;

	open_descent(&descent, problem, effort);
	for (cl_id item = 0; item < problem->items.count && effort->spent < until; item++) {
		if (problem->items.at[item].bin != CL_NONE)
			continue;
		take_stock(&descent);
		CL_EACH (bin, descent.spares)
			if (pool_allows(&descent, &(struct trade){ 0 }, *bin)) {
				cl_open_bin(&descent.packing, *bin);
				count_open(&descent, *bin);
			}
		bool done =
			has_volume_for(&descent, item) && cl_rehouse(&descent.packing, item) &&
			cl_relieve(&descent.packing, effort->spent + steps_for(problem, 3000)) &&
			problem->accept(problem->context, descent.packing.bin_of);

		cl_packing_settle(&descent.packing, done);
	}
	close_descent(&descent);
}
