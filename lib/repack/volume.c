/*
 * The linear relaxation: the cheapest fractions of bins that cover a demand in every dimension.
 * Any values put on the dimensions give a bound, and the best ones give that of the relaxation.
 */
#include <math.h>

#include "repack/bins.h"

enum { CLIMBS = 600 };

struct lot {
	const struct cl_bin_kind *kind;
	double rate, worth; /* cost for each unit of worth, and the worth of one bin */
};

struct cover {
	const struct cl_bins *problem;
	cl_ids kinds;
	const double *demand;
	double *values;  /* of the whole demand, by dimension; they sum to 1 */
	double *covered; /* the share of the demand that the bins last bought cover */
	struct lot *lots;
};

CL_ASCENDING(by_rate, struct lot, rate)

static double
share_covered(const struct cover *cover, const struct cl_bin_kind *kind, size_t dim)
{
	double capacity = cl_capacity_of(cover->problem, kind->bins.at[0])[dim];

	return capacity >= cover->demand[dim] ? 1 : capacity / cover->demand[dim];
}

/* The least that bins worth as much as the demand cost. */
static double
buy(struct cover *cover)
{
	const struct cl_bins *problem = cover->problem;
	double wanted = 1 - 1e-10, cost = 0; /* so that rounding never buys a bin */
	size_t count = 0;

	CL_EACH (index, cover->kinds) {
		const struct cl_bin_kind *kind = &problem->kinds.at[*index];
		double worth = 0, price = (double)cl_bin_of_kind(problem, kind)->cost;

		for (size_t dim = 0; dim < problem->dims; dim++)
			worth += cover->values[dim] * share_covered(cover, kind, dim);
		if (worth > 0)
			cover->lots[count++] = (struct lot){ kind, price / worth, worth };
	}
	cl_sort(cover->lots, count, sizeof(*cover->lots), by_rate, NULL);
	for (size_t dim = 0; dim < problem->dims; dim++)
		cover->covered[dim] = 0;
	for (const struct lot *lot = cover->lots; lot < cover->lots + count && wanted > 0; lot++) {
		double worth = fmin(wanted, lot->worth * (double)lot->kind->available);

		cost += worth * lot->rate;
		wanted -= worth;
		for (size_t dim = 0; dim < problem->dims; dim++)
			cover->covered[dim] +=
				worth / lot->worth * share_covered(cover, lot->kind, dim);
	}
	return cost;
}

/* A subgradient step: what the bins bought lack becomes dearer. No value dies out for good. */
static void
revalue(struct cover *cover, double step)
{
	size_t dims = cover->problem->dims;
	double norm = 1e-18, sum = 0;

	for (size_t dim = 0; dim < dims; dim++) {
		double lack = 1 - cover->covered[dim];

		norm += cover->values[dim] * lack * lack;
	}
	for (size_t dim = 0; dim < dims; dim++) {
		double change = step * (1 - cover->covered[dim]) / sqrt(norm);

		cover->values[dim] =
			fmax(cover->values[dim] * (1 + fmax(fmin(change, 1), -0.5)), 1e-6);
		sum += cover->values[dim];
	}
	for (size_t dim = 0; dim < dims; dim++)
		cover->values[dim] /= sum;
}

double
cl_cost_of_volume(const struct cl_bins *problem, cl_ids kinds, const double *demand)
{
	size_t dims = problem->dims;
	struct cover cover = { problem,
		               kinds,
		               demand,
		               cl_calloc(dims + 1, sizeof(double)),
		               cl_calloc(dims + 1, sizeof(double)),
		               cl_calloc(kinds.count + 1, sizeof(struct lot)) };
	double best = 0, step = 0.5;

	for (size_t dim = 0; dim < dims; dim++) {
		cover.values[dim] = 1;
		best = fmax(best, demand[dim] > 0 ? buy(&cover) : 0);
		cover.values[dim] = 0;
	}
	for (size_t dim = 0; dim < dims; dim++)
		cover.values[dim] = 1 / (double)dims;
	for (int i = 0; i < CLIMBS && dims > 1 && kinds.count > 1; i++) {
		best = fmax(best, buy(&cover));
		revalue(&cover, step);
		step *= 0.988;
	}
	CL_FREE_ALL(cover.values, cover.covered, cover.lots);
	return best;
}
