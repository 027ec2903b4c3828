/* Vector bin packing on dense arrays. It knows nothing of the rules: callers check its results. */
#pragma once

#include "base/bits.h"
#include "model/model.h"
#include "repack/search_budget.h"

/* No size or capacity is larger, so that a float holds a few of them exactly. */
enum { CL_LARGEST_SIZE = 1 << 22 };
/* The exact search takes on no more items than this. */
enum { CL_MOST_EXACT = 64 };

struct cl_item {
	const uint64_t *allowed; /* a bitset of bins; equal sets should be one object */
	cl_id bin;               /* or CL_NONE */
	cl_id owner;             /* the caller's */
	bool may_clash;          /* two items can clash only if one of them is */
};

struct cl_bin {
	int64_t cost;     /* of using it at all; CL_UNSET if it may not be used */
	int64_t unseen;   /* further bins just like it, which only bounds count on */
	cl_amounts draws; /* what using it takes of each pool, whose index stands as the resource */
};

/* Bins that no item can tell apart. */
struct cl_bin_kind {
	cl_id_vec bins;
	int64_t available; /* with the unseen ones */
};

struct cl_bins {
	size_t dims;
	CL_VEC(struct cl_item) items;
	CL_VEC(struct cl_bin) bins;
	int32_t *sizes, *capacities; /* dims for each item, and for each bin */
	CL_LIST(int64_t) pools;      /* how much may be drawn from each */
	CL_VEC(struct cl_bin_kind) kinds;
	/* Whether two items may not share a bin. */
	bool (*clash)(void *context, const struct cl_item *, const struct cl_item *);
	/* Is offered a bin for each item, and returns whether that packing is legal. */
	bool (*accept)(void *context, const cl_id *bins);
	void *context;
};

/* bins.c: fills in the kinds, once everything else is there. */
void cl_bins_classify(struct cl_bins *);
void cl_bins_free(struct cl_bins *);
/* Whether the item could be in the bin alone. */
bool cl_bin_suits(const struct cl_bins *, cl_id bin, cl_id item);
/* The items, with the largest first and equal ones together. To be freed. */
cl_id *cl_largest_first(const struct cl_bins *);
/* Every cost is a multiple of this. */
int64_t cl_cost_unit(const struct cl_bins *);
int64_t cl_common_divisor(int64_t, int64_t);

/* bound.c: no packing of all the items costs less. */
int64_t cl_bins_bound(const struct cl_bins *, struct cl_search_budget *);

/* volume.c: no fractions of bins of these kinds cover the demand, by dimension, for less. */
double cl_cost_of_volume(const struct cl_bins *, cl_ids kinds, const double *demand);

/*
 * exact.c: offers ever cheaper packings that cost less than best, until one costs bound or the
 * search budget has reached until. Returns a bound, which is higher if the search was complete.
 */
int64_t cl_bins_exact(const struct cl_bins *, int64_t best, int64_t bound,
                      struct cl_search_budget *, int64_t until);

/*
 * descent.c: from the items' own bins, which must hold them, looks for a packing that saves up to
 * this much, and offers the best. With offer_each set it offers each on the way.
 */
void cl_bins_descend(struct cl_bins *, int64_t saving, bool offer_each, struct cl_search_budget *);
/* cover.c: whether the bins are of one kind, and the items few, placed and free of clashes. */
bool cl_bins_are_alike(const struct cl_bins *);
/* Then, if each bin holds only a few, it too offers packings that save up to this much. */
void cl_bins_cover(const struct cl_bins *, int64_t saving, struct cl_search_budget *);
/* descent.c: makes room for the items that have no bin, one by one. */
void cl_bins_insert(struct cl_bins *, struct cl_search_budget *);

static inline const int32_t *
cl_size_of(const struct cl_bins *problem, cl_id item)
{
	return problem->sizes + item * problem->dims;
}

static inline const int32_t *
cl_capacity_of(const struct cl_bins *problem, cl_id bin)
{
	return problem->capacities + bin * problem->dims;
}

static inline bool
cl_items_clash(const struct cl_bins *problem, cl_id first, cl_id second)
{
	const struct cl_item *a = &problem->items.at[first], *b = &problem->items.at[second];

	return (a->may_clash || b->may_clash) && problem->clash(problem->context, a, b);
}

static inline const struct cl_bin *
cl_bin_of_kind(const struct cl_bins *problem, const struct cl_bin_kind *kind)
{
	return &problem->bins.at[kind->bins.at[0]];
}

/* Adds the bin's draws to drawn, or with a sign of -1 takes them back. */
static inline void
cl_draw(int64_t *drawn, const struct cl_bin *bin, int sign)
{
	CL_EACH (draw, bin->draws)
		drawn[draw->resource] += sign * draw->value;
}

static inline bool
cl_may_draw(const int64_t *drawn, const int64_t *pools, const struct cl_bin *bin)
{
	return CL_ALL(draw, bin->draws,
	              draw->value <= pools[draw->resource] - drawn[draw->resource]);
}
