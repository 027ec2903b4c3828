/*
 * Few bins as a set cover. Moves and swaps stall where a bin holds two to four items and nearly all
 * must be filled well. Here the linear relaxation says which patterns are worth taking: its prices
 * come from the volume algorithm of Barahona and Anbil, and a dive takes the patterns that it uses
 * most, prices what is left, and goes on until every item has a bin.
 */
#include <math.h>

#include "base/bitset.h"
#include "base/map.h"
#include "repack/patterns.h"

enum { ROOT_ROUNDS = 4, ITERATIONS = 300, POOL_EACH = 40, CORE_EACH = 3, MOST_DIVES = 200 };

struct column {
	cl_id pattern;
	float use; /* its value in the relaxation */
};

struct offer {
	float value;
	cl_id pattern;
};

struct cover {
	const struct cl_bins *problem;
	const struct cl_bin_kind *kind;
	struct cl_search_budget *search_budget;
	struct cl_patterns patterns;
	size_t count;               /* of items */
	size_t best;                /* bins */
	cl_id_vec pool;             /* the patterns that dives choose from */
	CL_VEC(struct column) core; /* those that the relaxation is solved over */
	cl_id_vec taken;
	bool *in_pool, *in_core;
	bool packed[CL_MOST_IN_PATTERNS];
	/* By item. One that is packed is worth nothing. */
	float prices[CL_MOST_IN_PATTERNS], root_prices[CL_MOST_IN_PATTERNS];
	struct offer offers[CL_MOST_IN_PATTERNS][POOL_EACH];
};

static CL_INLINE float
value_of(const struct cover *cover, const float *prices, cl_id pattern)
{
	float value = 0;

	CL_EACH_IN_PATTERN(item, &cover->patterns, pattern)
	value += prices[*item];
	return value;
}

/* Fills each unpacked item's offers with its dearest patterns, of the pool or of all. */
static void
find_offers(struct cover *cover, size_t each, bool of_all)
{
	size_t count = of_all ? cover->patterns.starts.count - 1 : cover->pool.count;
	float least[CL_MOST_IN_PATTERNS];

	for (size_t item = 0; item < cover->count; item++) {
		least[item] = cover->packed[item] ? INFINITY : -1;
		for (size_t i = 0; i < each; i++)
			cover->offers[item][i] = (struct offer){ -1, CL_NONE };
	}
	for (cl_id i = 0; i < count; i++) {
		cl_id pattern = of_all ? i : cover->pool.at[i];
		float value = value_of(cover, cover->prices, pattern);

		CL_EACH_IN_PATTERN(item, &cover->patterns, pattern)
		{
			struct offer *offers = cover->offers[*item];
			size_t place = each - 1;

			if (value <= least[*item])
				continue;
			for (; place && offers[place - 1].value < value; place--)
				offers[place] = offers[place - 1];
			offers[place] = (struct offer){ value, pattern };
			least[*item] = offers[each - 1].value;
		}
	}
	cover->search_budget->spent += 20 * (int64_t)count;
}

static void
grow_pool(struct cover *cover)
{
	find_offers(cover, POOL_EACH, true);
	for (size_t item = 0; item < cover->count; item++)
		for (size_t i = 0; i < POOL_EACH; i++) {
			cl_id pattern = cover->offers[item][i].pattern;

			if (pattern != CL_NONE && !cover->in_pool[pattern]) {
				cover->in_pool[pattern] = true;
				CL_PUSH(cover->pool, pattern);
			}
		}
}

/* Drops the patterns that are far from worth a bin. */
static void
trim_core(struct cover *cover)
{
	CL_KEEP_IF(column, cover->core,
	           (cover->in_core[column->pattern] =
	                    value_of(cover, cover->prices, column->pattern) > 0.9F));
}

static void
grow_core(struct cover *cover)
{
	find_offers(cover, CORE_EACH, false);
	for (size_t item = 0; item < cover->count; item++)
		for (size_t i = 0; i < CORE_EACH; i++) {
			cl_id pattern = cover->offers[item][i].pattern;

			if (pattern != CL_NONE && !cover->in_core[pattern]) {
				cover->in_core[pattern] = true;
				CL_PUSH(cover->core, (struct column){ pattern, 0 });
			}
		}
}

/* The Lagrangian bound at these prices. lack gets how far each item is from being covered once. */
static float
relax_at(struct cover *cover, const float *prices, float weight, float *lack)
{
	float bound = 0;

	for (size_t item = 0; item < cover->count; item++) {
		bound += prices[item];
		lack[item] = 1;
	}
	CL_EACH (column, cover->core) {
		float profit = value_of(cover, prices, column->pattern) - 1;

		column->use *= 1 - weight;
		if (profit <= 0)
			continue;
		column->use += weight;
		bound -= profit;
		CL_EACH_IN_PATTERN(item, &cover->patterns, column->pattern)
		lack[*item]--;
	}
	cover->search_budget->spent += 8 * (int64_t)(cover->core.count + cover->count);
	return bound;
}

/* Improves the prices and the columns' uses, and returns about how many more bins are needed. */
static float
relax(struct cover *cover, int iterations)
{
	float trial[CL_MOST_IN_PATTERNS], lack[CL_MOST_IN_PATTERNS],
		mean_lack[CL_MOST_IN_PATTERNS] = { 0 };
	float best = -INFINITY, step = 0.1F;

	grow_core(cover);
	memcpy(trial, cover->prices, sizeof(trial));
	for (int i = 0; i < iterations; i++) {
		float weight = fmaxf(1 / (float)(i + 1), 0.025F), agreement = 0, norm = 1e-6F;
		float bound = relax_at(cover, trial, weight, lack);

		if (bound > best)
			memcpy(cover->prices, trial, cover->count * sizeof(*trial));
		for (size_t item = 0; item < cover->count; item++) {
			if (cover->packed[item])
				continue;
			agreement += lack[item] * mean_lack[item];
			mean_lack[item] += weight * (lack[item] - mean_lack[item]);
			norm += cover->prices[item] > 0 || mean_lack[item] > 0
			                ? mean_lack[item] * mean_lack[item]
			                : 0;
		}
		step = bound <= best ? 0.98F * step : agreement > 0 ? CL_MIN(1.1F * step, 2) : step;
		best = CL_MAX(best, bound);
		float gap = (float)cover->best - (float)cover->taken.count - 0.5F - best;
		float length = step * CL_MAX(gap, 0.5F) / norm;

		for (size_t item = 0; item < cover->count; item++) {
			float price = cover->prices[item] + length * mean_lack[item];

			trial[item] = CL_MIN(CL_MAX(price, 0), 1);
		}
	}
	return best;
}

static void
take(struct cover *cover, cl_id pattern)
{
	CL_PUSH(cover->taken, pattern);
	CL_EACH_IN_PATTERN(item, &cover->patterns, pattern)
	{
		cover->packed[*item] = true;
		cover->prices[*item] = 0;
	}
}

static int
most_used_first(const void *first, const void *second)
{
	const struct column *a = first, *b = second;

	CL_ORDER_BY(b->use, a->use);
	return CL_COMPARE(a->pattern, b->pattern);
}

/* Takes those that the relaxation is sure of, or else a few. noise, from 0 to 1, varies which. */
static bool
take_most_used(struct cover *cover, float needed, float noise)
{
	size_t before = cover->taken.count, wanted = 1 + (size_t)CL_MAX(needed / 20, 0);
	bool was_packed[CL_MOST_IN_PATTERNS];

	memcpy(was_packed, cover->packed, sizeof(was_packed));
	CL_EACH (column, cover->core)
		column->use *=
			1 -
			noise * (float)cl_random_below(&cover->search_budget->random, 1000) / 1000;
	CL_SORT(cover->core, most_used_first);
	CL_EACH (column, cover->core) {
		bool overlaps = false, helps = false;

		if (cover->taken.count >= before + wanted && column->use < 0.85F)
			break;
		CL_EACH_IN_PATTERN(item, &cover->patterns, column->pattern)
		{
			overlaps |= cover->packed[*item] && !was_packed[*item];
			helps |= !cover->packed[*item];
		}
		if (helps && !overlaps && (column->use > 0.05F || cover->taken.count == before))
			take(cover, column->pattern);
	}
	return cover->taken.count > before;
}

/* Returns whether every item is packed, in fewer bins than the best. */
static bool
dive(struct cover *cover, float noise)
{
	while (memchr(cover->packed, false, cover->count)) {
		trim_core(cover);
		float needed = relax(cover, ITERATIONS);

		if ((float)cover->taken.count + CL_MAX(needed, 1) > (float)cover->best - 0.97F ||
		    !cl_can_go_on(cover->search_budget) || !take_most_used(cover, needed, noise))
			return false;
	}
	return cover->taken.count < cover->best;
}

/* Keeps some of the patterns that were taken first, in which the relaxation had most faith. */
static void
back_up(struct cover *cover)
{
	struct cl_random *random = &cover->search_budget->random;
	size_t kept = cover->taken.count * cl_random_below(random, 85) / 100;

	memset(cover->packed, false, sizeof(cover->packed));
	memcpy(cover->prices, cover->root_prices, sizeof(cover->prices));
	cover->taken.count = 0;
	for (size_t i = 0; i < kept; i++)
		if (cl_random_below(random, 10))
			take(cover, cover->taken.at[i]);
	relax(cover, ITERATIONS / 3);
}

static bool
offer_packing(const struct cover *cover)
{
	cl_id *bins = cl_calloc(cover->count, sizeof(*bins));

	for (size_t i = cover->taken.count; i-- > 0;)
		CL_EACH_IN_PATTERN(item, &cover->patterns, cover->taken.at[i])
	bins[*item] = cover->kind->bins.at[i];
	bool accepted = cover->problem->accept(cover->problem->context, bins);

	free(bins);
	return accepted;
}

/* An item starts at its mean share of a bin. Returns about how many bins are needed. */
static float
price_root(struct cover *cover, const int32_t *capacity)
{
	size_t dims = cover->problem->dims;
	float needed = 0;

	for (cl_id item = 0; item < cover->count; item++)
		for (size_t dim = 0; dim < dims; dim++)
			cover->prices[item] += (float)cl_size_of(cover->problem, item)[dim] /
			                       (float)CL_MAX(capacity[dim], 1) / (float)dims;
	for (int round = 0; round < ROOT_ROUNDS && cl_can_go_on(cover->search_budget); round++) {
		grow_pool(cover);
		for (int i = 0; i < 3; i++)
			needed = relax(cover, ITERATIONS / 4);
	}
	memcpy(cover->root_prices, cover->prices, sizeof(cover->prices));
	return needed;
}

static void
search(struct cover *cover, const int32_t *capacity, size_t fewest)
{
	cover->in_pool = cl_calloc(cover->patterns.starts.count, sizeof(bool));
	cover->in_core = cl_calloc(cover->patterns.starts.count, sizeof(bool));
	float needed = price_root(cover, capacity);

	for (int dives = 0;
	     dives < MOST_DIVES && cover->best > fewest && needed < (float)cover->best - 0.97F &&
	     cl_can_go_on(cover->search_budget);
	     dives++) {
		if (dive(cover, dives ? 0.2F : 0)) {
			if (!offer_packing(cover))
				break;
			cover->best = cover->taken.count;
		}
		back_up(cover);
	}
	CL_FREE_ALL(cover->in_pool, cover->in_core, cover->pool.at, cover->core.at,
	            cover->taken.at);
}

bool
cl_bins_are_alike(const struct cl_bins *problem)
{
	return problem->kinds.count == 1 && problem->items.count <= CL_MOST_IN_PATTERNS &&
	       cl_bin_of_kind(problem, problem->kinds.at)->cost > 0 &&
	       CL_ALL(item, problem->items, !item->may_clash && item->bin != CL_NONE);
}

void
cl_bins_cover(const struct cl_bins *problem, int64_t saving, struct cl_search_budget *search_budget)
{
	if (!cl_bins_are_alike(problem))
		return;
	struct cover *cover = cl_calloc(1, sizeof(*cover));
	const struct cl_bin_kind *kind = problem->kinds.at;
	const int32_t *capacity = cl_capacity_of(problem, kind->bins.at[0]);
	struct cl_map used = { 0 };

	CL_EACH (item, problem->items)
		cl_map_put(&used, item->bin);
	cover->problem = problem;
	cover->kind = kind;
	cover->search_budget = search_budget;
	cover->count = problem->items.count;
	cover->best = used.count;
	if (cl_list_patterns(problem, capacity, (int64_t)used.count - 1, search_budget,
	                     &cover->patterns))
		search(cover, capacity,
		       used.count - CL_MIN((size_t)(saving / cl_bin_of_kind(problem, kind)->cost),
		                           used.count));
	cl_map_free(&used);
	CL_FREE_ALL(cover->patterns.items.at, cover->patterns.starts.at, cover);
}
