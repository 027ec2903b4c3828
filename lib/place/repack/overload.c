#include "place/repack/overload.h"

#include <float.h>
#include <string.h>

#include "ledger/bitset.h"

enum { BLOCK = 32, MOST_TRIED = 12, WINDOW = 2048, STUCK_BEFORE_FADING = 10 };

struct swap {
	cl_id item, column;
	float gain;
};

static void
refresh_column(struct cl_packing *packing, cl_id bin, cl_id column)
{
	size_t dims = packing->problem->dims;

	for (size_t dim = 0, at = column; dim < dims; dim++, at += packing->stride) {
		packing->rest[at] = (float)packing->excess[bin * dims + dim] - packing->size[at];
		packing->weight[at] = packing->weights[bin * dims + dim];
	}
}

static void
refresh(struct cl_packing *packing, cl_id bin)
{
	struct cl_bin_state *state = &packing->bins[bin];
	size_t dims = packing->problem->dims;
	bool over = false;

	CL_EACH (item, state->items)
		refresh_column(packing, bin, *item);
	if (state->gap != CL_NONE)
		refresh_column(packing, bin, state->gap);
	packing->effort->spent += (int64_t)((state->items.count + 2) * (2 * dims + 2));
	for (size_t dim = 0; dim < dims; dim++)
		over |= packing->excess[bin * dims + dim] > 0;
	if (over && state->place == CL_NONE) {
		state->place = (cl_id)packing->overloaded.count;
		CL_PUSH(packing->overloaded, bin);
	} else if (!over && state->place != CL_NONE) {
		cl_id last = packing->overloaded.at[--packing->overloaded.count];

		packing->overloaded.at[state->place] = last;
		packing->bins[last].place = state->place;
		state->place = CL_NONE;
	}
}

static void
add_load(struct cl_packing *packing, cl_id bin, cl_id item, int64_t sign)
{
	size_t dims = packing->problem->dims;

	for (size_t dim = 0; dim < dims; dim++)
		packing->excess[bin * dims + dim] += sign * cl_size_of(packing->problem, item)[dim];
}

static void
move(struct cl_packing *packing, cl_id item, cl_id to)
{
	cl_id from = packing->bin_of[item];

	if (!packing->journalled[item])
		CL_PUSH(packing->journal, (struct cl_moved){ item, from });
	packing->journalled[item] = true;
	packing->bin_of[item] = to;
	if (from != CL_NONE) {
		cl_id_vec *items = &packing->bins[from].items;
		size_t i = 0;

		while (items->at[i] != item)
			i++;
		items->at[i] = items->at[--items->count];
		add_load(packing, from, item, -1);
		refresh(packing, from);
	}
	if (to != CL_NONE) {
		CL_PUSH(packing->bins[to].items, item);
		add_load(packing, to, item, 1);
		refresh(packing, to);
	}
}

void
cl_open_bin(struct cl_packing *packing, cl_id bin)
{
	if (cl_bin_is_open(packing, bin))
		return;
	packing->bins[bin].gap = (cl_id)packing->columns;
	packing->bin_of[packing->columns++] = bin;
	refresh(packing, bin);
}

void
cl_close_bin(struct cl_packing *packing, cl_id bin)
{
	if (!cl_bin_is_open(packing, bin))
		return;
	cl_id gap = packing->bins[bin].gap, last = packing->bin_of[--packing->columns];

	packing->bin_of[gap] = last;
	packing->bin_of[packing->columns] = CL_NONE;
	packing->bins[last].gap = gap;
	packing->bins[bin].gap = CL_NONE;
	refresh(packing, last);
}

/* Whether the item may be in the bin once the one in the column has left it. */
static bool
admits(struct cl_packing *packing, cl_id bin, cl_id item, cl_id column)
{
	if (!cl_bit(packing->problem->items.at[item].allowed, bin))
		return false;
	if (!packing->any_touchy)
		return true;
	packing->effort->spent += 20 * (int64_t)packing->bins[bin].items.count;
	CL_EACH (other, packing->bins[bin].items)
		if (*other != column && cl_items_clash(packing->problem, item, *other))
			return false;
	return true;
}

static CL_INLINE float
positive(float amount)
{
	return amount > 0 ? amount : 0;
}

/* For a block of columns, the weighted overload that a swap with the item would remove. */
static CL_INLINE bool
judge_block(const struct cl_packing *packing, cl_id item, size_t first, float floor)
{
	float gain[BLOCK] = { 0 };
	int better = 0;

	for (size_t row = 0; row < packing->problem->dims * packing->stride;
	     row += packing->stride) {
		const float *size = packing->size + row, *rest = packing->rest + row,
			    *weight = packing->weight + row;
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
		memcpy(packing->gain, gain, sizeof(gain));
	return better;
}

/* The first block from first on with a gain above floor, which is then in packing->gain. */
CL_VECTORISED static size_t
next_promising(const struct cl_packing *packing, cl_id item, size_t first, size_t end, float floor)
{
	while (first < end && !judge_block(packing, item, first, floor))
		first += BLOCK;
	return first;
}

static void
find_swap(struct cl_packing *packing, cl_id item, size_t first, size_t end, struct swap *best)
{
	cl_id home = packing->bin_of[item];

	packing->effort->spent +=
		(int64_t)((end - first + BLOCK) * (packing->problem->dims + 1) / 3);
	for (; (first = next_promising(packing, item, first, end, best->gain)) < end;
	     first += BLOCK)
		for (cl_id column = (cl_id)first; column < first + BLOCK; column++) {
			float gain = packing->gain[column - first];
			cl_id bin = packing->bin_of[column];

			if (gain > best->gain && bin != home && bin != CL_NONE &&
			    admits(packing, bin, item, column) &&
			    (column >= packing->problem->items.count ||
			     admits(packing, home, column, item)))
				*best = (struct swap){ item, column, gain };
		}
}

/* Among many items it looks at a window of them, and at every plain move. */
static struct swap
best_swap(struct cl_packing *packing, cl_id bin)
{
	struct cl_random *random = &packing->effort->random;
	const cl_id_vec *items = &packing->bins[bin].items;
	size_t count = packing->problem->items.count;
	size_t start = cl_random_below(random, items->count);
	struct swap best = { CL_NONE, CL_NONE, 1e-7F };

	for (size_t i = 0; i < CL_MIN(items->count, (size_t)MOST_TRIED); i++) {
		cl_id item = items->at[(start + i) % items->count];
		size_t first =
			count > WINDOW ? cl_random_below(random, count / WINDOW + 1) * WINDOW : 0;
		size_t gaps = count > WINDOW ? count / BLOCK * BLOCK : 0;

		find_swap(packing, item, gaps, packing->columns, &best);
		if (first < gaps)
			find_swap(packing, item, first, CL_MIN(first + WINDOW, gaps), &best);
	}
	return best;
}

static void
add_weight(struct cl_packing *packing, cl_id bin)
{
	size_t dims = packing->problem->dims;

	for (size_t dim = 0; dim < dims; dim++)
		if (packing->excess[bin * dims + dim] > 0)
			packing->weights[bin * dims + dim] += packing->units[dim];
	if (!packing->bins[bin].weighted)
		CL_PUSH(packing->weighted, bin);
	packing->bins[bin].weighted = true;
	refresh(packing, bin);
}

/* Keeps that share of the weight that was added. */
static void
fade_weights(struct cl_packing *packing, float share)
{
	size_t dims = packing->problem->dims;

	CL_EACH (bin, packing->weighted) {
		float *weights = packing->weights + *bin * dims;

		for (size_t dim = 0; dim < dims; dim++)
			weights[dim] =
				packing->units[dim] + (weights[dim] - packing->units[dim]) * share;
		packing->bins[*bin].weighted = share > 0;
		refresh(packing, *bin);
	}
	if (share <= 0)
		packing->weighted.count = 0;
}

bool
cl_relieve(struct cl_packing *packing, int64_t until)
{
	struct cl_effort *effort = packing->effort;
	size_t stuck = 0;

	while (packing->overloaded.count && effort->spent < until && cl_can_go_on(effort)) {
		cl_id bin =
			packing->overloaded
				.at[cl_random_below(&effort->random, packing->overloaded.count)];
		struct swap swap = best_swap(packing, bin);

		if (swap.item == CL_NONE) {
			add_weight(packing, bin);
			if (++stuck > STUCK_BEFORE_FADING *
			                      (packing->columns - packing->problem->items.count)) {
				fade_weights(packing, 0.8F);
				stuck = 0;
			}
			continue;
		}
		move(packing, swap.item, packing->bin_of[swap.column]);
		if (swap.column < packing->problem->items.count)
			move(packing, swap.column, bin);
	}
	return !packing->overloaded.count;
}

bool
cl_rehouse(struct cl_packing *packing, cl_id item)
{
	size_t dims = packing->problem->dims, first = packing->problem->items.count;
	const int32_t *size = cl_size_of(packing->problem, item);
	cl_id best = CL_NONE;
	float least = FLT_MAX;

	packing->effort->spent += (int64_t)((packing->columns - first) * (2 * dims + 2));
	for (size_t gap = first; gap < packing->columns; gap++) {
		float harm = 0;

		/* Of the bins where it fits, the tightest. */
		for (size_t dim = 0; dim < dims; dim++) {
			float before = packing->rest[dim * packing->stride + gap];
			float after = before + (float)size[dim];

			harm += packing->units[dim] *
			        (positive(after) - positive(before) + positive(-after) / 4096);
		}
		if (harm < least && cl_bin_suits(packing->problem, packing->bin_of[gap], item) &&
		    admits(packing, packing->bin_of[gap], item, CL_NONE)) {
			least = harm;
			best = packing->bin_of[gap];
		}
	}
	if (best != CL_NONE)
		move(packing, item, best);
	return best != CL_NONE;
}

void
cl_packing_settle(struct cl_packing *packing, bool keep)
{
	CL_EACH (moved, packing->journal) {
		if (!keep && packing->bin_of[moved->item] != moved->from)
			move(packing, moved->item, moved->from);
		packing->journalled[moved->item] = false;
	}
	packing->journal.count = 0;
	fade_weights(packing, 0);
}

/* Overload is measured against the mean item, so that every dimension counts alike. */
static void
fill_dimension(struct cl_packing *packing, size_t dim)
{
	const struct cl_bins *problem = packing->problem;
	double sum = 1, users = 1;

	for (cl_id item = 0; item < problem->items.count; item++) {
		packing->size[dim * packing->stride + item] = (float)cl_size_of(problem, item)[dim];
		sum += cl_size_of(problem, item)[dim];
		users += cl_size_of(problem, item)[dim] > 0;
	}
	packing->units[dim] = (float)(users / sum);
	for (cl_id bin = 0; bin < problem->bins.count; bin++) {
		packing->excess[bin * problem->dims + dim] = -cl_capacity_of(problem, bin)[dim];
		packing->weights[bin * problem->dims + dim] = packing->units[dim];
	}
}

void
cl_packing_open(struct cl_packing *packing, const struct cl_bins *problem, struct cl_effort *effort)
{
	size_t items = problem->items.count, bins = problem->bins.count, dims = problem->dims;
	size_t stride = (items + bins) / BLOCK * BLOCK + BLOCK;

	*packing = (struct cl_packing){
		.problem = problem,
		.effort = effort,
		.bins = cl_alloc(bins + 1, sizeof(*packing->bins)),
		.bin_of = cl_alloc(stride, sizeof(cl_id)),
		.columns = items,
		.stride = stride,
		.excess = cl_alloc(bins * dims + 1, sizeof(int64_t)),
		.weights = cl_alloc((bins + 1 + 3 * stride) * dims + BLOCK, sizeof(float)),
		.journalled = cl_alloc(items + 1, sizeof(bool)),
	};
	packing->units = packing->weights + bins * dims;
	packing->size = packing->units + dims;
	packing->rest = packing->size + stride * dims;
	packing->weight = packing->rest + stride * dims;
	packing->gain = packing->weight + stride * dims;
	memset(packing->bin_of, 0xff, stride * sizeof(cl_id));
	for (size_t dim = 0; dim < dims; dim++)
		fill_dimension(packing, dim);
	for (cl_id bin = 0; bin < bins; bin++)
		packing->bins[bin].gap = packing->bins[bin].place = CL_NONE;
	for (cl_id item = 0; item < items; item++) {
		cl_id bin = packing->bin_of[item] = problem->items.at[item].bin;

		packing->any_touchy |= problem->items.at[item].touchy;
		if (bin != CL_NONE) {
			CL_PUSH(packing->bins[bin].items, item);
			add_load(packing, bin, item, 1);
		}
	}
	for (cl_id bin = 0; bin < bins; bin++)
		if (packing->bins[bin].items.count)
			cl_open_bin(packing, bin);
}

void
cl_packing_close(struct cl_packing *packing)
{
	for (cl_id bin = 0; bin < packing->problem->bins.count; bin++)
		free(packing->bins[bin].items.at);
	free(packing->bins);
	free(packing->bin_of);
	free(packing->excess);
	free(packing->weights);
	free(packing->journalled);
	free(packing->journal.at);
	free(packing->overloaded.at);
	free(packing->weighted.at);
}
