#include "repack/patterns.h"

enum { MOST_SETS = 2500000, MOST_DEPTH = 8, MOST_DIMS = 16, WORDS = CL_MOST_IN_PATTERNS / 64 };

struct listing {
	const struct cl_bins *problem;
	struct cl_search_budget *search_budget;
	struct cl_patterns *patterns;
	size_t count, words;
	int32_t *sizes;     /* by dimension: those of the items, ascending */
	uint64_t *smallest; /* by dimension and number: a bitset of that many of the smallest */
	int64_t slack[MOST_DIMS];
	uint16_t chosen[MOST_DEPTH];
	int64_t sets;
};

struct ranked {
	int32_t size;
	cl_id item;
};

CL_ASCENDING(compare_sizes, struct ranked, size)

static void
rank_items(struct listing *listing, size_t dim, int64_t room)
{
	size_t count = listing->count, words = listing->words;
	struct ranked *all = cl_calloc(count, sizeof(*all));
	uint64_t *sets = listing->smallest + dim * (count + 1) * words;

	for (cl_id item = 0; item < count; item++) {
		all[item] = (struct ranked){ cl_size_of(listing->problem, item)[dim], item };
		room -= all[item].size;
	}
	cl_sort(all, count, sizeof(*all), compare_sizes, NULL);
	for (size_t i = 0; i < count; i++) {
		listing->sizes[dim * count + i] = all[i].size;
		memcpy(sets + (i + 1) * words, sets + i * words, words * sizeof(*sets));
		cl_bit_set(sets + (i + 1) * words, all[i].item);
	}
	listing->slack[dim] = room;
	free(all);
}

/* Narrows the set to the items that fit the room, and returns whether any does. */
static bool
keep_fitting(const struct listing *listing, const int32_t *room, uint64_t *set)
{
	size_t count = listing->count;
	uint64_t any = 1;

	for (size_t dim = 0; dim < listing->problem->dims && any; dim++) {
		const int32_t *sizes = listing->sizes + dim * count;
		size_t low = 0;

		for (size_t left = count; left > 1; left -= left / 2)
			low += sizes[low + left / 2] <= room[dim] ? left / 2 : 0;
		const uint64_t *fitting =
			listing->smallest +
			(dim * (count + 1) + low + (sizes[low] <= room[dim])) * listing->words;

		any = 0;
		for (size_t i = 0; i < listing->words; i++)
			any |= set[i] &= fitting[i];
		listing->search_budget->spent += 30;
	}
	return any;
}

static void
add_pattern(struct listing *listing, size_t depth, const int32_t *room)
{
	for (size_t dim = 0; dim < listing->problem->dims; dim++)
		if (room[dim] > listing->slack[dim])
			return;
	for (size_t i = 0; i < depth; i++)
		CL_PUSH(listing->patterns->items, listing->chosen[i]);
	CL_PUSH(listing->patterns->starts, (cl_id)listing->patterns->items.count);
}

/* Most sets hold one of the first items, so it soon shows if there will be too many. */
static bool
is_affordable(struct listing *listing, size_t depth)
{
	int64_t share = (int64_t)CL_MIN(6 * ((size_t)listing->chosen[0] + 2), listing->count);

	return depth < MOST_DEPTH &&
	       ++listing->sets * (int64_t)listing->count <= MOST_SETS * share &&
	       cl_can_go_on(listing->search_budget);
}

/* Each set is reached once, by adding its items in order. */
static bool
extend(struct listing *listing, size_t depth, const int32_t *room, const uint64_t *others)
{
	uint64_t set[WORDS];
	int32_t left[MOST_DIMS] = { 0 };

	memcpy(set, others, sizeof(set));
	if (depth)
		cl_bit_clear(set, listing->chosen[depth - 1]);
	if (!keep_fitting(listing, room, set)) {
		add_pattern(listing, depth, room);
		return true;
	}
	CL_EACH_BIT (item, set, listing->words) {
		if (depth && item < listing->chosen[depth - 1])
			continue;
		if (!is_affordable(listing, depth))
			return false;
		for (size_t dim = 0; dim < listing->problem->dims; dim++)
			left[dim] = room[dim] - cl_size_of(listing->problem, item)[dim];
		listing->chosen[depth] = (uint16_t)item;
		if (!extend(listing, depth + 1, left, set))
			return false;
	}
	return true;
}

bool
cl_list_patterns(const struct cl_bins *problem, const int32_t *capacity, int64_t bins,
                 struct cl_search_budget *search_budget, struct cl_patterns *patterns)
{
	size_t count = problem->items.count, words = cl_words(count), dims = problem->dims;
	struct listing listing = { problem, search_budget, patterns, count, .words = words };
	uint64_t all[WORDS];

	if (!count || count > CL_MOST_IN_PATTERNS || !dims || dims > MOST_DIMS)
		return false;
	listing.sizes = cl_calloc(dims * count, sizeof(*listing.sizes));
	listing.smallest = cl_calloc(dims * (count + 1) * words, sizeof(*listing.smallest));
	for (size_t dim = 0; dim < dims; dim++)
		rank_items(&listing, dim, bins * capacity[dim]);
	memset(all, 0xff, sizeof(all));
	CL_PUSH(patterns->starts, 0);
	bool listed = extend(&listing, 0, capacity, all);

	CL_FREE_ALL(listing.sizes, listing.smallest);
	return listed;
}
