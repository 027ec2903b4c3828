/*
 * The linear relaxation: the cheapest fractions of bins that cover a demand in every dimension.
 * Any values put on the dimensions give a bound, and the best ones give that of the relaxation.
 */
#include <math.h>

#include "place/repack/bins.h"

enum { CLIMBS = 600 };

struct lot {
	const struct cl_bin_kind *kind;
	double rate, worth; /* cost for each unit of worth, and the worth of one bin */
};

struct market {
	const struct cl_bins *problem;
	cl_ids kinds;
	const double *demand;
	double *values;  /* of the whole demand, by dimension; they sum to 1 */
	double *covered; /* the share of the demand that the bins last bought cover */
	struct lot *lots;
};

static int
by_rate(const void *a, const void *b, void *unused)
{
	return CL_COMPARE(((const struct lot *)a)->rate, ((const struct lot *)b)->rate);
}

static double
share_covered(const struct market *market, const struct cl_bin_kind *kind, size_t dim)
{
	double capacity = cl_capacity_of(market->problem, kind->bins.at[0])[dim];

	return capacity >= market->demand[dim] ? 1 : capacity / market->demand[dim];
}

/* The least that bins worth as much as the demand cost. */
static double
buy(struct market *market)
{
	const struct cl_bins *problem = market->problem;
	double wanted = 1 - 1e-10, cost = 0; /* so that rounding never buys a bin */
	size_t count = 0;

	CL_EACH (index, market->kinds) {
		const struct cl_bin_kind *kind = &problem->kinds.at[*index];
		double worth = 0, price = (double)cl_bin_of_kind(problem, kind)->cost;

		for (size_t dim = 0; dim < problem->dims; dim++)
			worth += market->values[dim] * share_covered(market, kind, dim);
		if (worth > 0)
			market->lots[count++] = (struct lot){ kind, price / worth, worth };
	}
	cl_sort(market->lots, count, sizeof(*market->lots), by_rate, NULL);
	for (size_t dim = 0; dim < problem->dims; dim++)
		market->covered[dim] = 0;
	for (const struct lot *lot = market->lots; lot < market->lots + count && wanted > 0;
	     lot++) {
		double worth = fmin(wanted, lot->worth * (double)lot->kind->supply);

		cost += worth * lot->rate;
		wanted -= worth;
		for (size_t dim = 0; dim < problem->dims; dim++)
			market->covered[dim] +=
				worth / lot->worth * share_covered(market, lot->kind, dim);
	}
	return cost;
}

/* A subgradient step: what the bins bought lack becomes dearer. No value dies out for good. */
static void
revalue(struct market *market, double step)
{
	size_t dims = market->problem->dims;
	double norm = 1e-18, sum = 0;

	for (size_t dim = 0; dim < dims; dim++) {
		double lack = 1 - market->covered[dim];

		norm += market->values[dim] * lack * lack;
	}
	for (size_t dim = 0; dim < dims; dim++) {
		double change = step * (1 - market->covered[dim]) / sqrt(norm);

		market->values[dim] =
			fmax(market->values[dim] * (1 + fmax(fmin(change, 1), -0.5)), 1e-6);
		sum += market->values[dim];
	}
	for (size_t dim = 0; dim < dims; dim++)
		market->values[dim] /= sum;
}

double
cl_cost_of_volume(const struct cl_bins *problem, cl_ids kinds, const double *demand)
{
	size_t dims = problem->dims;
	struct market market = { problem,
		                 kinds,
		                 demand,
		                 cl_alloc(dims + 1, sizeof(double)),
		                 cl_alloc(dims + 1, sizeof(double)),
		                 cl_alloc(kinds.count + 1, sizeof(struct lot)) };
	double best = 0, step = 0.5;

	for (size_t dim = 0; dim < dims; dim++) {
		market.values[dim] = 1;
		best = fmax(best, demand[dim] > 0 ? buy(&market) : 0);
		market.values[dim] = 0;
	}
	for (size_t dim = 0; dim < dims; dim++)
		market.values[dim] = 1 / (double)dims;
	for (int i = 0; i < CLIMBS && dims > 1 && kinds.count > 1; i++) {
		best = fmax(best, buy(&market));
		revalue(&market, step);
		step *= 0.988;
	}
	free(market.values);
	free(market.covered);
	free(market.lots);
	return best;
}
