#include "when/forest.h"

#include "base/random.h"

enum {
	TREES = 48,
	TRIED = 6,       /* features, at each split */
	BINS = 32,       /* of a feature's values */
	LEAST_LEAF = 12, /* samples */
	MOST_LEAF = 64,  /* a leaf that cannot be split keeps only so many */
	DEEPEST = 24,
	GRAIN = CL_OCTAVE / 16, /* waits are told apart to 4% */
	GRADES = 16 * 32,
	FLOOR = 30, /* seconds added to a wait before it is graded */
	TAIL = 100, /* thousandths, on each side of the range */
};

struct outcome {
	uint16_t grade;
	bool censored;
};

/* A leaf has count outcomes from first. A fork has none, and children at first and first + 1. */
struct branch {
	uint32_t first, count, feature;
	int64_t most; /* of the feature, in the first child */
};

struct cl_forest {
	CL_VEC(struct branch) branches; /* the roots come first */
	CL_VEC(struct outcome) outcomes;
};

struct row {
	uint8_t bins[CL_FEATURES];
	int32_t target;
	struct outcome outcome;
};

struct grower {
	struct cl_forest *forest;
	struct cl_random random;
	int64_t tops[CL_FEATURES][BINS]; /* the greatest value in each bin */
};

struct split {
	int64_t gain;
	uint32_t feature, bin;
};

int64_t
cl_log2(int64_t positive)
{
	int whole = 63 - __builtin_clzll((uint64_t)positive);
	uint64_t mantissa = (uint64_t)positive << (63 - whole) >> 33; /* 1 is 2^30 */
	int64_t result = whole;

	for (int part = 1; part < CL_OCTAVE; part *= 2) {
		mantissa = mantissa * mantissa >> 30;
		result = 2 * result + (int64_t)(mantissa >> 31);
		mantissa >>= mantissa >> 31;
	}
	return result;
}

int64_t
cl_exp2(int64_t logarithm)
{
	int64_t low = INT64_C(1) << CL_MIN(logarithm / CL_OCTAVE, 61), high = 2 * low;

	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		if (cl_log2(middle) < logarithm)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int64_t
cl_log_wait(cl_time wait)
{
	return cl_log2(CL_MAX(wait, 0) / CL_SECOND + 600);
}

static uint16_t
grade_of(cl_time wait)
{
	int64_t grade = (cl_log2(wait / CL_SECOND + FLOOR) - cl_log2(FLOOR) + GRAIN / 2) / GRAIN;

	return (uint16_t)CL_MIN(grade, GRADES - 1);
}

static cl_time
wait_of(int64_t grade)
{
	return (cl_exp2(grade * GRAIN + cl_log2(FLOOR)) - FLOOR) * CL_SECOND;
}

static int
ascending(const void *a, const void *b)
{
	return CL_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Cuts a feature's values into bins of about equal counts. */
static void
bin_feature(struct grower *grower, const cl_wait_samples *samples, size_t feature, struct row *rows)
{
	CL_VEC(int64_t) values = { 0 };
	int64_t *tops = grower->tops[feature];

	CL_RESERVE(values, 2048);
	for (size_t i = 0; i < samples->count; i += samples->count / 2048 + 1)
		CL_PUSH(values, samples->at[i].features.at[feature]);
	CL_SORT(values, ascending);
	for (size_t bin = 0; bin < BINS; bin++)
		tops[bin] = values.at[(bin + 1) * (values.count - 1) / BINS];
	for (size_t i = 0; i < samples->count; i++) {
		size_t bin = 0;

		for (size_t step = BINS / 2; step; step /= 2)
			bin += tops[bin + step - 1] < samples->at[i].features.at[feature] ? step
			                                                                  : 0;
		rows[i].bins[feature] = (uint8_t)bin;
	}
	CL_VEC_FREE(values);
}

/* Keeps the cut of this feature that leaves the least variance, if it beats the best. */
static bool
try_feature(const struct row *rows, int64_t count, uint32_t feature, struct split *best)
{
	int64_t counts[BINS] = { 0 }, sums[BINS] = { 0 }, total = 0, below = 0, sum = 0;
	bool can_cut = false;

	for (const struct row *row = rows; row < rows + count; row++) {
		counts[row->bins[feature]]++;
		sums[row->bins[feature]] += row->target;
		total += row->target;
	}
	for (uint32_t bin = 0; bin < BINS; bin++) {
		below += counts[bin];
		sum += sums[bin];
		if (!counts[bin] || below < LEAST_LEAF || count - below < LEAST_LEAF)
			continue;
		int64_t excess = sum - total * below / count;
		int64_t gain = excess * excess / below + excess * excess / (count - below);

		can_cut = true;
		if (gain > best->gain)
			*best = (struct split){ gain, feature, bin };
	}
	return can_cut;
}

/* The best of the first feature and some others at random. One that has no cut does not count. */
static struct split
choose_split(struct grower *grower, const struct row *rows, size_t count)
{
	struct split best = { 0 };
	uint32_t untried[CL_FEATURES], left = CL_FEATURES - 1;

	for (uint32_t i = 0; i < left; i++)
		untried[i] = i + 1;
	try_feature(rows, (int64_t)count, 0, &best);
	for (int tried = 0; tried < TRIED && left; left--) {
		uint32_t *next = &untried[cl_random_below(&grower->random, left)];

		tried += try_feature(rows, (int64_t)count, *next, &best);
		*next = untried[left - 1];
	}
	return best;
}

static void
grow_branch(struct grower *grower, size_t at, struct row *rows, size_t count, int depth)
{
	struct cl_forest *forest = grower->forest;
	struct split best = count / 2 >= LEAST_LEAF && depth < DEEPEST
	                            ? choose_split(grower, rows, count)
	                            : (struct split){ 0 };
	size_t below = 0, first = forest->branches.count;

	if (!best.gain) {
		size_t kept = CL_MIN(count, MOST_LEAF);

		forest->branches.at[at] =
			(struct branch){ .first = (uint32_t)forest->outcomes.count,
			                 .count = (uint32_t)kept };
		for (size_t i = 0; i < kept; i++)
			CL_PUSH(forest->outcomes, rows[i * count / kept].outcome);
		return;
	}
	for (size_t i = 0; i < count; i++)
		if (rows[i].bins[best.feature] <= best.bin) {
			struct row row = rows[i];

			rows[i] = rows[below];
			rows[below++] = row;
		}
	CL_EXTEND(forest->branches, first + 2);
	forest->branches.at[at] = (struct branch){ .first = (uint32_t)first,
		                                   .feature = best.feature,
		                                   .most = grower->tops[best.feature][best.bin] };
	grow_branch(grower, first, rows, below, depth + 1);
	grow_branch(grower, first + 1, rows + below, count - below, depth + 1);
}

/* Each tree sees half of the blocks. */
static void
grow_tree(struct grower *grower, size_t tree, const cl_wait_samples *samples,
          const struct row *rows, struct row *bag)
{
	size_t count = 0;

	for (bool taken = false; !count;)
		for (size_t i = 0; i < samples->count; i++) {
			if (!i || samples->at[i].block != samples->at[i - 1].block)
				taken = cl_random_below(&grower->random, 2);
			if (taken)
				bag[count++] = rows[i];
		}
	grow_branch(grower, tree, bag, count, 0);
}

struct cl_forest *
cl_forest_grow(const cl_wait_samples *samples, uint64_t seed)
{
	struct grower grower = { .forest = cl_calloc(1, sizeof(struct cl_forest)),
		                 .random = { seed } };
	struct row *rows = cl_calloc(2 * samples->count, sizeof(*rows));

	for (size_t i = 0; i < samples->count; i++) {
		const struct cl_wait_sample *sample = &samples->at[i];

		/* To choose splits, a wait that is not over is taken to be half over. */
		rows[i].target = (int32_t)cl_log_wait(sample->rest * (1 + sample->censored));
		rows[i].outcome = (struct outcome){ grade_of(sample->rest), sample->censored };
	}
	for (size_t feature = 0; feature < CL_FEATURES; feature++)
		bin_feature(&grower, samples, feature, rows);
	CL_EXTEND(grower.forest->branches, TREES);
	for (size_t tree = 0; tree < TREES; tree++)
		grow_tree(&grower, tree, samples, rows, rows + samples->count);
	free(rows);
	return grower.forest;
}

/* The weight of the samples that share a leaf with the question, by grade. */
struct neighbours {
	int64_t started[GRADES], censored[GRADES], total;
};

/* Kaplan and Meier's estimate of the wait that only so many thousandths outlast. */
static cl_time
outlasted_by(const struct neighbours *near, int64_t thousandths)
{
	int64_t waiting = thousandths << 20, surviving = INT64_C(1000) << 20, left = near->total;
	int64_t grade = 0;

	for (; left; grade++) {
		if (near->started[grade])
			surviving -= surviving * near->started[grade] / left;
		if (surviving <= waiting)
			return wait_of(grade);
		left -= near->started[grade] + near->censored[grade];
	}
	/* More than that have not started. Of such, half are taken to last twice as long. */
	return wait_of(CL_MIN(grade + (cl_log2(surviving) - cl_log2(waiting)) / GRAIN, GRADES));
}

struct cl_range
cl_forest_ask(const struct cl_forest *forest, const struct cl_features *features)
{
	struct neighbours near = { 0 };

	for (size_t tree = 0; tree < TREES; tree++) {
		const struct branch *at = &forest->branches.at[tree];

		while (!at->count)
			at = &forest->branches
			              .at[at->first + (features->at[at->feature] > at->most)];
		int64_t weight = 65536 / at->count;

		for (size_t i = at->first; i < at->first + at->count; i++) {
			struct outcome outcome = forest->outcomes.at[i];

			(outcome.censored ? near.censored : near.started)[outcome.grade] += weight;
			near.total += weight;
		}
	}
	return (struct cl_range){ outlasted_by(&near, 1000 - TAIL), outlasted_by(&near, 500),
		                  outlasted_by(&near, TAIL) };
}

void
cl_forest_free(struct cl_forest *forest)
{
	if (forest)
		CL_FREE_ALL(forest->branches.at, forest->outcomes.at, forest);
}
