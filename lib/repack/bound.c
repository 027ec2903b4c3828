/* Lower bounds: on how many bins the items need, and on what bins with enough volume cost. */
#include <math.h>

#include "base/bitset.h"
#include "repack/bins.h"

enum { MOST_IN_GRAPH = 1024, CLIQUE_STARTS = 64, MOST_PARTS = 12, THRESHOLDS = 48 };

/* Some of the items, and the kinds of bin that can take any of them. */
struct part {
	const struct cl_bins *problem;
	cl_id_vec items;  /* the largest first */
	cl_id_vec kinds;  /* the cheapest first */
	int32_t *largest; /* capacity, by dimension */
};

static int64_t
divide_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

/* Fekete and Schepers' dual feasible function: sizes are rounded down to parts of a bin. */
static int64_t
bins_by_rounding(const struct part *part, size_t dim, int64_t parts)
{
	int64_t capacity = part->largest[dim], sum = 0;

	CL_EACH (item, part->items) {
		int64_t scaled = cl_size_of(part->problem, *item)[dim] * (parts + 1);

		sum += scaled / capacity * (scaled % capacity ? parts + 1 : parts);
	}
	return divide_up(sum, parts * (parts + 1));
}

/* An item that leaves less than the threshold fills its bin, if those below it are left out. */
static int64_t
bins_by_threshold(const struct part *part, size_t dim, int64_t threshold)
{
	int64_t capacity = part->largest[dim], sum = 0;

	CL_EACH (item, part->items) {
		int64_t size = cl_size_of(part->problem, *item)[dim];

		sum += size > capacity - threshold ? capacity : size >= threshold ? size : 0;
	}
	return divide_up(sum, capacity);
}

static int64_t
bins_by_volume(const struct part *part, size_t dim)
{
	int64_t best = bins_by_threshold(part, dim, 0), capacity = part->largest[dim];

	for (int64_t parts = 1; parts <= MOST_PARTS; parts++) {
		int64_t bins = bins_by_rounding(part, dim, parts);

		best = CL_MAX(best, bins);
	}
	for (size_t i = 0; i < part->items.count; i += part->items.count / THRESHOLDS + 1) {
		int64_t size = cl_size_of(part->problem, part->items.at[i])[dim];
		int64_t threshold = CL_MIN(size, capacity - size + 1);
		int64_t bins =
			2 * threshold <= capacity ? bins_by_threshold(part, dim, threshold) : 0;

		best = CL_MAX(best, bins);
	}
	return best;
}

static bool
exclude_each_other(const struct part *part, cl_id first, cl_id second)
{
	const int32_t *a = cl_size_of(part->problem, first), *b = cl_size_of(part->problem, second);

	for (size_t dim = 0; dim < part->problem->dims; dim++)
		if (a[dim] + b[dim] > part->largest[dim])
			return true;
	return cl_items_clash(part->problem, first, second);
}

/* Grows a clique by the candidate that keeps the most others. */
static int64_t
clique_from(const uint64_t *graph, size_t words, cl_id first,
            struct cl_search_budget *search_budget)
{
	uint64_t left[MOST_IN_GRAPH / 64];
	int64_t size = 1;

	memcpy(left, graph + first * words, words * sizeof(*left));
	for (size_t count; (count = cl_bit_count(left, words));) {
		cl_id best = CL_NONE;
		size_t most = 0;

		search_budget->spent += (int64_t)(count * (words + 8));
		CL_EACH_BIT (item, left, words) {
			size_t kept = cl_bits_common(left, graph + item * words, words) + 1;

			if (kept == count) {
				cl_bit_clear(left, item);
				count--;
				size++;
			} else if (kept > most) {
				most = kept;
				best = item;
			}
		}
		if (best != CL_NONE) {
			cl_bits_and(left, graph + best * words, words);
			size++;
		}
	}
	return size;
}

/* Items of which no two can share a bin. */
static int64_t
bins_by_clique(const struct part *part, struct cl_search_budget *search_budget)
{
	size_t count = CL_MIN(part->items.count, (size_t)MOST_IN_GRAPH), words = cl_words(count);
	uint64_t *graph = cl_calloc(count * words, sizeof(*graph));
	int64_t best = 0, until = search_budget->spent + 20000000;

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			if (exclude_each_other(part, part->items.at[i], part->items.at[j])) {
				cl_bit_set(graph + i * words, j);
				cl_bit_set(graph + j * words, i);
			}
	for (cl_id first = 0;
	     first < CL_MIN(count, (size_t)CLIQUE_STARTS) && search_budget->spent < until;
	     first++) {
		int64_t size = clique_from(graph, words, first, search_budget);

		best = CL_MAX(best, size);
	}
	free(graph);
	return best;
}

/* What the cheapest bins cost, if there must be as many as the largest would have to be. */
static int64_t
cost_by_count(const struct part *part, struct cl_search_budget *search_budget)
{
	int64_t bins = bins_by_clique(part, search_budget), cost = 0;

	for (size_t dim = 0; dim < part->problem->dims; dim++) {
		int64_t needed = part->largest[dim] ? bins_by_volume(part, dim) : 0;

		bins = CL_MAX(bins, needed);
	}
	CL_EACH (index, part->kinds) {
		const struct cl_bin_kind *kind = &part->problem->kinds.at[*index];

		cost += CL_MIN(bins, kind->available) * cl_bin_of_kind(part->problem, kind)->cost;
		bins -= CL_MIN(bins, kind->available);
	}
	return cost;
}

static double
cost_by_volume(const struct part *part)
{
	double *demand = cl_calloc(part->problem->dims + 1, sizeof(*demand));

	CL_EACH (item, part->items)
		for (size_t dim = 0; dim < part->problem->dims; dim++)
			demand[dim] += cl_size_of(part->problem, *item)[dim];
	double cost = cl_cost_of_volume(part->problem, CL_IDS(part->kinds), demand);

	free(demand);
	return cost;
}

static bool
takes_any(const struct part *part, cl_id bin)
{
	return CL_ANY(item, part->items, cl_bin_suits(part->problem, bin, *item));
}

static int64_t
bound_of(struct part *part, struct cl_search_budget *search_budget)
{
	const struct cl_bins *problem = part->problem;
	int64_t unit = cl_cost_unit(problem);

	if (!part->items.count)
		return 0;
	part->kinds.count = 0;
	memset(part->largest, 0, problem->dims * sizeof(*part->largest));
	for (cl_id kind = 0; kind < problem->kinds.count; kind++) {
		cl_id bin = problem->kinds.at[kind].bins.at[0];

		if (!takes_any(part, bin))
			continue;
		CL_PUSH(part->kinds, kind);
		for (size_t dim = 0; dim < problem->dims; dim++)
			part->largest[dim] =
				CL_MAX(part->largest[dim], cl_capacity_of(problem, bin)[dim]);
	}
	int64_t by_count = cost_by_count(part, search_budget);
	int64_t by_volume = unit * (int64_t)ceil(cost_by_volume(part) / (double)unit);

	return CL_MAX(by_count, by_volume);
}

/* What the cheapest bin that suits the item costs. */
static int64_t
least_cost_for(const struct cl_bins *problem, cl_id item)
{
	CL_EACH (kind, problem->kinds)
		if (cl_bin_suits(problem, kind->bins.at[0], item))
			return cl_bin_of_kind(problem, kind)->cost;
	return 0;
}

/* Bounds all the items, then only those that the cheapest bins do not suit, and so on. */
int64_t
cl_bins_bound(const struct cl_bins *problem, struct cl_search_budget *search_budget)
{
	size_t count = problem->items.count;
	struct part part = { .problem = problem,
		             .items = { cl_largest_first(problem), count, count },
		             .largest = cl_calloc(problem->dims + 1, sizeof(int32_t)) };
	int64_t *least = cl_calloc(count + 1, sizeof(*least)), best = 0;

	for (cl_id item = 0; item < count; item++) {
		least[item] = least_cost_for(problem, item);
		best = CL_MAX(best, least[item]);
	}
	for (int round = 0; round < 4 && part.items.count; round++) {
		int64_t bound = bound_of(&part, search_budget), cheapest = INT64_MAX;

		best = CL_MAX(best, bound);
		CL_EACH (item, part.items)
			cheapest = CL_MIN(cheapest, least[*item]);
		CL_KEEP_IF(item, part.items, least[*item] > cheapest);
	}
	CL_FREE_ALL(part.items.at, part.kinds.at, part.largest, least);
	return best;
}
