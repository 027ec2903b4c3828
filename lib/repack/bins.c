#include "repack/bins.h"

#include "base/map.h"

struct sorting {
	const struct cl_bins *problem;
	const cl_id *classes;
	const double *bulk;
};

/* Numbers the bins so that those with one number are in the same items' allowed sets. */
static cl_id *
split_by_allowed(const struct cl_bins *problem)
{
	cl_id *classes = cl_calloc(problem->bins.count + 1, sizeof(*classes)), count = 1;
	struct cl_map seen = { 0 }, split = { 0 };

	CL_EACH (item, problem->items) {
		if ((*cl_map_put(&seen, (uintptr_t)item->allowed))++)
			continue;
		cl_map_clear(&split);
		CL_EACH_BIT (bin, item->allowed, cl_words(problem->bins.count)) {
			uint64_t *part = cl_map_put(&split, classes[bin]);

			if (!*part)
				*part = count++;
			classes[bin] = (cl_id)*part;
		}
	}
	cl_map_free(&seen);
	cl_map_free(&split);
	return classes;
}

static int
compare_vectors(const int32_t *a, const int32_t *b, size_t dims)
{
	for (size_t dim = 0; dim < dims; dim++)
		if (a[dim] != b[dim])
			return CL_COMPARE(b[dim], a[dim]);
	return 0;
}

static int
compare_bins(const void *first, const void *second, void *context)
{
	const struct sorting *sorting = context;
	const struct cl_bins *problem = sorting->problem;
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;
	const struct cl_bin *x = &problem->bins.at[a], *y = &problem->bins.at[b];
	int order = compare_vectors(cl_capacity_of(problem, a), cl_capacity_of(problem, b),
	                            problem->dims);

	CL_ORDER_BY(x->cost, y->cost);
	if (order)
		return order;
	CL_ORDER_BY(y->draws.count, x->draws.count);
	for (size_t i = 0; i < x->draws.count; i++) {
		CL_ORDER_BY(x->draws.at[i].resource, y->draws.at[i].resource);
		CL_ORDER_BY(x->draws.at[i].value, y->draws.at[i].value);
	}
	return CL_COMPARE(sorting->classes[a], sorting->classes[b]);
}

void
cl_bins_classify(struct cl_bins *problem)
{
	cl_id *classes = split_by_allowed(problem);
	struct sorting sorting = { .problem = problem, .classes = classes };
	cl_id_vec order = { 0 };

	for (cl_id bin = 0; bin < problem->bins.count; bin++)
		if (problem->bins.at[bin].cost != CL_UNSET && classes[bin])
			CL_PUSH(order, bin);
	cl_sort(order.at, order.count, sizeof(cl_id), compare_bins, &sorting);
	CL_EACH (bin, order) {
		if (bin == order.at || compare_bins(bin - 1, bin, &sorting))
			CL_PUSH(problem->kinds, (struct cl_bin_kind){ 0 });
		struct cl_bin_kind *kind = &problem->kinds.at[problem->kinds.count - 1];

		CL_PUSH(kind->bins, *bin);
		kind->available += 1 + CL_MIN(problem->bins.at[*bin].unseen, INT32_MAX);
	}
	CL_FREE_ALL(order.at, classes);
}

void
cl_bins_free(struct cl_bins *problem)
{
	CL_EACH (kind, problem->kinds)
		free(kind->bins.at);
	CL_FREE_ALL(problem->kinds.at, problem->items.at, problem->bins.at, problem->sizes,
	            problem->capacities);
}

bool
cl_bin_suits(const struct cl_bins *problem, cl_id bin, cl_id item)
{
	const int32_t *size = cl_size_of(problem, item), *capacity = cl_capacity_of(problem, bin);

	if (!cl_bit(problem->items.at[item].allowed, bin))
		return false;
	for (size_t dim = 0; dim < problem->dims; dim++)
		if (size[dim] > capacity[dim])
			return false;
	return true;
}

static int
compare_items(const void *first, const void *second, void *context)
{
	const struct sorting *sorting = context;
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;

	CL_ORDER_BY(sorting->bulk[b], sorting->bulk[a]);
	return compare_vectors(cl_size_of(sorting->problem, a), cl_size_of(sorting->problem, b),
	                       sorting->problem->dims);
}

cl_id *
cl_largest_first(const struct cl_bins *problem)
{
	size_t count = problem->items.count;
	cl_id *order = cl_calloc(count + 1, sizeof(*order));
	double *bulk = cl_calloc(count + 1, sizeof(*bulk));

	for (size_t dim = 0; dim < problem->dims; dim++) {
		int32_t most = 1;

		CL_EACH (kind, problem->kinds)
			most = CL_MAX(most, cl_capacity_of(problem, kind->bins.at[0])[dim]);
		for (cl_id item = 0; item < count; item++)
			bulk[item] += (double)cl_size_of(problem, item)[dim] / most;
	}
	for (cl_id item = 0; item < count; item++)
		order[item] = item;
	cl_sort(order, count, sizeof(*order), compare_items,
	        &(struct sorting){ .problem = problem, .bulk = bulk });
	free(bulk);
	return order;
}

int64_t
cl_common_divisor(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

int64_t
cl_cost_unit(const struct cl_bins *problem)
{
	int64_t unit = 0;

	CL_EACH (kind, problem->kinds)
		unit = cl_common_divisor(unit, cl_bin_of_kind(problem, kind)->cost);
	return CL_MAX(unit, 1);
}
