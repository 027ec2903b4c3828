#include "repack/overload.h"

#include <float.h>

#include "base/bitset.h"

enum { BLOCK = 32, MOST_TRIED = 12, WINDOW = 2048, STUCK_BEFORE_FADING = 10 };

struct swap {
	cl_id item, column;
	float gain;
};

static void
refresh_column(struct cl_overload *overload, cl_id bin, cl_id column)
{
	size_t dims = overload->problem->dims;

	for (size_t dim = 0, at = column; dim < dims; dim++, at += overload->stride) {
		overload->rest[at] = (float)overload->excess[bin * dims + dim] - overload->size[at];
		overload->weight[at] = overload->weights[bin * dims + dim];
	}
}

static void
refresh(struct cl_overload *overload, cl_id bin)
{
	struct cl_bin_state *state = &overload->bins[bin];
	size_t dims = overload->problem->dims;
	bool over = false;

	CL_EACH (item, state->items)
		refresh_column(overload, bin, *item);
	if (state->gap != CL_NONE)
		refresh_column(overload, bin, state->gap);
	overload->search_budget->spent += (int64_t)((state->items.count + 2) * (2 * dims + 2));
	for (size_t dim = 0; dim < dims; dim++)
		over |= overload->excess[bin * dims + dim] > 0;
	if (over && state->place == CL_NONE) {
		state->place = (cl_id)overload->overloaded.count;
		CL_PUSH(overload->overloaded, bin);
	} else if (!over && state->place != CL_NONE) {
		cl_id last = overload->overloaded.at[--overload->overloaded.count];

		overload->overloaded.at[state->place] = last;
		overload->bins[last].place = state->place;
		state->place = CL_NONE;
	}
}

static void
add_load(struct cl_overload *overload, cl_id bin, cl_id item, int64_t sign)
{
	size_t dims = overload->problem->dims;

	for (size_t dim = 0; dim < dims; dim++)
		overload->excess[bin * dims + dim] +=
			sign * cl_size_of(overload->problem, item)[dim];
}

static void
move(struct cl_overload *overload, cl_id item, cl_id to)
{
	cl_id from = overload->bin_of[item];

	if (!overload->journalled[item])
		CL_PUSH(overload->journal, (struct cl_moved){ item, from });
	overload->journalled[item] = true;
	overload->bin_of[item] = to;
	if (from != CL_NONE) {
		cl_id_vec *items = &overload->bins[from].items;
		size_t i = 0;

		while (items->at[i] != item)
			i++;
		items->at[i] = items->at[--items->count];
		add_load(overload, from, item, -1);
		refresh(overload, from);
	}
	if (to != CL_NONE) {
		CL_PUSH(overload->bins[to].items, item);
		add_load(overload, to, item, 1);
		refresh(overload, to);
	}
}

void
cl_open_bin(struct cl_overload *overload, cl_id bin)
{
	if (cl_bin_is_open(overload, bin))
		return;
	overload->bins[bin].gap = (cl_id)overload->columns;
	overload->bin_of[overload->columns++] = bin;
	refresh(overload, bin);
}

void
cl_close_bin(struct cl_overload *overload, cl_id bin)
{
	if (!cl_bin_is_open(overload, bin))
		return;
	cl_id gap = overload->bins[bin].gap, last = overload->bin_of[--overload->columns];

	overload->bin_of[gap] = last;
	overload->bin_of[overload->columns] = CL_NONE;
	overload->bins[last].gap = gap;
	overload->bins[bin].gap = CL_NONE;
	refresh(overload, last);
}

/* Whether the item may be in the bin once the one in the column has left it. */
static bool
admits(struct cl_overload *overload, cl_id bin, cl_id item, cl_id column)
{
	if (!cl_bit(overload->problem->items.at[item].allowed, bin))
		return false;
	if (!overload->any_may_clash)
		return true;
	overload->search_budget->spent += 20 * (int64_t)overload->bins[bin].items.count;
	return CL_ALL(other, overload->bins[bin].items,
	              *other == column || !cl_items_clash(overload->problem, item, *other));
}

static CL_INLINE float
positive(float amount)
{
	return amount > 0 ? amount : 0;
}

/* For a block of columns, the weighted overload that a swap with the item would remove. */
static CL_INLINE bool
judge_block(const struct cl_overload *overload, cl_id item, size_t first, float floor)
{
	float gain[BLOCK] = { 0 };
	int better = 0;

	for (size_t row = 0; row < overload->problem->dims * overload->stride;
	     row += overload->stride) {
		const float *size = overload->size + row, *rest = overload->rest + row,
			    *weight = overload->weight + row;
		float own_size = size[item], own_rest = rest[item], own_weight = weight[item];
		float over = positive(own_rest + own_size);

		for (size_t i = 0; i < BLOCK; i++)
			gain[i] +=
				own_weight * (over - positive(own_rest + size[first + i])) +
				weight[first + i] * (positive(rest[first + i] + size[first + i]) -
			                             positive(rest[first + i] + own_size));
	}
	for (size_t i = 0; i < BLOCK; i++)
		better |= gain[i] > floor;
	if (better)
		memcpy(overload->gain, gain, sizeof(gain));
	return better;
}

/* The first block from first on with a gain above floor, which is then in packing->gain. */
CL_VECTORISED static size_t
next_promising(const struct cl_overload *overload, cl_id item, size_t first, size_t end,
               float floor)
{
	while (first < end && !judge_block(overload, item, first, floor))
		first += BLOCK;
	return first;
}

static void
find_swap(struct cl_overload *overload, cl_id item, size_t first, size_t end, struct swap *best)
{
	cl_id home = overload->bin_of[item];

	overload->search_budget->spent +=
		(int64_t)((end - first + BLOCK) * (overload->problem->dims + 1) / 3);
	for (; (first = next_promising(overload, item, first, end, best->gain)) < end;
	     first += BLOCK)
		for (cl_id column = (cl_id)first; column < first + BLOCK; column++) {
			float gain = overload->gain[column - first];
			cl_id bin = overload->bin_of[column];

			if (gain > best->gain && bin != home && bin != CL_NONE &&
			    admits(overload, bin, item, column) &&
			    (column >= overload->problem->items.count ||
			     admits(overload, home, column, item)))
				*best = (struct swap){ item, column, gain };
		}
}

/* Among many items it looks at a window of them, and at every plain move. */
static struct swap
best_swap(struct cl_overload *overload, cl_id bin)
{
	struct cl_random *random = &overload->search_budget->random;
	const cl_id_vec *items = &overload->bins[bin].items;
	size_t count = overload->problem->items.count;
	size_t start = cl_random_below(random, items->count);
	struct swap best = { CL_NONE, CL_NONE, 1e-7F };

	for (size_t i = 0; i < CL_MIN(items->count, (size_t)MOST_TRIED); i++) {
		cl_id item = items->at[(start + i) % items->count];
		size_t first =
			count > WINDOW ? cl_random_below(random, count / WINDOW + 1) * WINDOW : 0;
		size_t gaps = count > WINDOW ? count / BLOCK * BLOCK : 0;

		find_swap(overload, item, gaps, overload->columns, &best);
		if (first < gaps)
			find_swap(overload, item, first, CL_MIN(first + WINDOW, gaps), &best);
	}
	return best;
}

static void
add_weight(struct cl_overload *overload, cl_id bin)
{
	size_t dims = overload->problem->dims;

	for (size_t dim = 0; dim < dims; dim++)
		if (overload->excess[bin * dims + dim] > 0)
			overload->weights[bin * dims + dim] += overload->units[dim];
	if (!overload->bins[bin].weighted)
		CL_PUSH(overload->weighted, bin);
	overload->bins[bin].weighted = true;
	refresh(overload, bin);
}

/* Keeps that share of the weight that was added. */
static void
fade_weights(struct cl_overload *overload, float share)
{
	size_t dims = overload->problem->dims;

	CL_EACH (bin, overload->weighted) {
		float *weights = overload->weights + *bin * dims;

		for (size_t dim = 0; dim < dims; dim++)
			weights[dim] = overload->units[dim] +
			               (weights[dim] - overload->units[dim]) * share;
		overload->bins[*bin].weighted = share > 0;
		refresh(overload, *bin);
	}
	if (share <= 0)
		overload->weighted.count = 0;
}

bool
cl_relieve(struct cl_overload *overload, int64_t until)
{
	struct cl_search_budget *search_budget = overload->search_budget;
	size_t stuck = 0;

	while (overload->overloaded.count && search_budget->spent < until &&
	       cl_can_go_on(search_budget)) {
		cl_id bin = overload->overloaded.at[cl_random_below(&search_budget->random,
		                                                    overload->overloaded.count)];
		struct swap swap = best_swap(overload, bin);

		if (swap.item == CL_NONE) {
			add_weight(overload, bin);
			if (++stuck > STUCK_BEFORE_FADING * (overload->columns -
			                                     overload->problem->items.count)) {
				fade_weights(overload, 0.8F);
				stuck = 0;
			}
			continue;
		}
		move(overload, swap.item, overload->bin_of[swap.column]);
		if (swap.column < overload->problem->items.count)
			move(overload, swap.column, bin);
	}
	return !overload->overloaded.count;
}

bool
cl_reassign_item(struct cl_overload *overload, cl_id item)
{
	size_t dims = overload->problem->dims, first = overload->problem->items.count;
	const int32_t *size = cl_size_of(overload->problem, item);
	cl_id best = CL_NONE;
	float least = FLT_MAX;

	overload->search_budget->spent += (int64_t)((overload->columns - first) * (2 * dims + 2));
	for (size_t gap = first; gap < overload->columns; gap++) {
		float penalty = 0;

		/* Of the bins where it fits, the tightest. */
		for (size_t dim = 0; dim < dims; dim++) {
			float before = overload->rest[dim * overload->stride + gap];
			float after = before + (float)size[dim];

			penalty += overload->units[dim] *
			           (positive(after) - positive(before) + positive(-after) / 4096);
		}
		if (penalty < least &&
		    cl_bin_suits(overload->problem, overload->bin_of[gap], item) &&
		    admits(overload, overload->bin_of[gap], item, CL_NONE)) {
			least = penalty;
			best = overload->bin_of[gap];
		}
	}
	if (best != CL_NONE)
		move(overload, item, best);
	return best != CL_NONE;
}

void
cl_overload_settle(struct cl_overload *overload, bool keep)
{
	CL_EACH (moved, overload->journal) {
		if (!keep && overload->bin_of[moved->item] != moved->from)
			move(overload, moved->item, moved->from);
		overload->journalled[moved->item] = false;
	}
	overload->journal.count = 0;
	fade_weights(overload, 0);
}

/* Overload is measured against the mean item, so that every dimension counts alike. */
static void
fill_dimension(struct cl_overload *overload, size_t dim)
{
	const struct cl_bins *problem = overload->problem;
	double sum = 1, users = 1;

	for (cl_id item = 0; item < problem->items.count; item++) {
		overload->size[dim * overload->stride + item] =
			(float)cl_size_of(problem, item)[dim];
		sum += cl_size_of(problem, item)[dim];
		users += cl_size_of(problem, item)[dim] > 0;
	}
	overload->units[dim] = (float)(users / sum);
	for (cl_id bin = 0; bin < problem->bins.count; bin++) {
		overload->excess[bin * problem->dims + dim] = -cl_capacity_of(problem, bin)[dim];
		overload->weights[bin * problem->dims + dim] = overload->units[dim];
	}
}

void
cl_overload_open(struct cl_overload *overload, const struct cl_bins *problem,
                 struct cl_search_budget *search_budget)
{
	size_t items = problem->items.count, bins = problem->bins.count, dims = problem->dims;
	size_t stride = (items + bins) / BLOCK * BLOCK + BLOCK;

	*overload = (struct cl_overload){
		.problem = problem,
		.search_budget = search_budget,
		.bins = cl_calloc(bins + 1, sizeof(*overload->bins)),
		.bin_of = cl_calloc(stride, sizeof(cl_id)),
		.columns = items,
		.stride = stride,
		.excess = cl_calloc(bins * dims + 1, sizeof(int64_t)),
		.weights = cl_calloc((bins + 1 + 3 * stride) * dims + BLOCK, sizeof(float)),
		.journalled = cl_calloc(items + 1, sizeof(bool)),
	};
	overload->units = overload->weights + bins * dims;
	overload->size = overload->units + dims;
	overload->rest = overload->size + stride * dims;
	overload->weight = overload->rest + stride * dims;
	overload->gain = overload->weight + stride * dims;
	memset(overload->bin_of, 0xff, stride * sizeof(cl_id));
	for (size_t dim = 0; dim < dims; dim++)
		fill_dimension(overload, dim);
	for (cl_id bin = 0; bin < bins; bin++)
		overload->bins[bin].gap = overload->bins[bin].place = CL_NONE;
	for (cl_id item = 0; item < items; item++) {
		cl_id bin = overload->bin_of[item] = problem->items.at[item].bin;

		overload->any_may_clash |= problem->items.at[item].may_clash;
		if (bin != CL_NONE) {
			CL_PUSH(overload->bins[bin].items, item);
			add_load(overload, bin, item, 1);
		}
	}
	for (cl_id bin = 0; bin < bins; bin++)
		if (overload->bins[bin].items.count)
			cl_open_bin(overload, bin);
}

void
cl_overload_close(struct cl_overload *overload)
{
	for (cl_id bin = 0; bin < overload->problem->bins.count; bin++)
		free(overload->bins[bin].items.at);
	CL_FREE_ALL(overload->bins, overload->bin_of, overload->excess, overload->weights,
	            overload->journalled, overload->journal.at, overload->overloaded.at,
	            overload->weighted.at);
}
