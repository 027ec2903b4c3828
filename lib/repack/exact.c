/* Branch and bound: each item, largest first, goes in a bin that is in use or in a new one. */
#include "repack/bins.h"

enum { STEPS_A_PACKING = 2000 };

struct tree {
	const struct cl_bins *problem;
	struct cl_search_budget *search_budget;
	int64_t until, unit;
	int64_t best, bound;
	int64_t refused; /* the least cost of a packing that was not accepted */
	bool cut_short, any_may_clash;
	cl_id *order;
	size_t used;                                   /* slots, each a bin in use */
	cl_id kind[CL_MOST_EXACT], bin[CL_MOST_EXACT]; /* by slot; bin is CL_NONE if it is unseen */
	cl_id slot[CL_MOST_EXACT];                     /* by depth */
	int64_t *taken, *pooled;                       /* by kind and by pool */
	int32_t *left;                                 /* by slot and dimension */
	int64_t *demand, *smallest;                    /* by depth and dimension, from there on */
	int64_t *costless;                             /* by dimension: in unused bins of no cost */
	double *rate;                                  /* by dimension: the least cost of a unit */
};

static void branch(struct tree *, size_t depth, int64_t cost);

static bool
fits_in(const int32_t *left, const int32_t *size, size_t dims)
{
	for (size_t dim = 0; dim < dims; dim++)
		if (size[dim] > left[dim])
			return false;
	return true;
}

static bool
is_of_use(const struct tree *tree, size_t depth, size_t slot)
{
	size_t dims = tree->problem->dims;

	for (size_t dim = 0; dim < dims; dim++)
		if (tree->left[slot * dims + dim] < tree->smallest[depth * dims + dim])
			return false;
	return true;
}

/* Whether the volume that is still to buy leaves any hope of a cheaper packing. */
static bool
is_promising(const struct tree *tree, size_t depth, int64_t cost)
{
	size_t dims = tree->problem->dims;
	int64_t spare = tree->best - tree->unit - cost;
	uint64_t useful = 0;

	for (size_t slot = 0; slot < tree->used; slot++)
		useful |= (uint64_t)is_of_use(tree, depth, slot) << slot;
	for (size_t dim = 0; dim < dims && spare >= 0; dim++) {
		int64_t missing = tree->demand[depth * dims + dim] - tree->costless[dim];

		CL_EACH_BIT (slot, &useful, 1)
			missing -= tree->left[slot * dims + dim];
		if ((double)missing * tree->rate[dim] > (double)spare * (1 + 1e-9))
			return false;
	}
	return spare >= 0;
}

static void
offer(struct tree *tree, int64_t cost)
{
	const struct cl_bins *problem = tree->problem;
	cl_id bins[CL_MOST_EXACT];
	bool seen = true;

	for (size_t depth = 0; depth < problem->items.count; depth++) {
		bins[tree->order[depth]] = tree->bin[tree->slot[depth]];
		seen &= tree->bin[tree->slot[depth]] != CL_NONE;
	}
	tree->search_budget->spent += STEPS_A_PACKING * (int64_t)problem->items.count;
	if (seen && problem->accept(problem->context, bins))
		tree->best = cost;
	else
		tree->refused = CL_MIN(tree->refused, cost);
}

static void
descend(struct tree *tree, size_t depth, size_t slot, int64_t cost)
{
	size_t dims = tree->problem->dims;
	const int32_t *size = cl_size_of(tree->problem, tree->order[depth]);

	tree->slot[depth] = (cl_id)slot;
	for (size_t dim = 0; dim < dims; dim++)
		tree->left[slot * dims + dim] -= size[dim];
	branch(tree, depth + 1, cost);
	for (size_t dim = 0; dim < dims; dim++)
		tree->left[slot * dims + dim] += size[dim];
}

static bool
may_join(const struct tree *tree, size_t depth, size_t first, size_t slot)
{
	const struct cl_bins *problem = tree->problem;
	cl_id item = tree->order[depth];
	const int32_t *left = tree->left + slot * problem->dims;

	if (!fits_in(left, cl_size_of(problem, item), problem->dims) ||
	    !cl_bit(problem->items.at[item].allowed,
	            problem->kinds.at[tree->kind[slot]].bins.at[0]))
		return false;
	for (size_t i = 0; tree->any_may_clash && i < depth; i++)
		if (tree->slot[i] == slot && cl_items_clash(problem, item, tree->order[i]))
			return false;
	/* An earlier bin in the very same state has been tried. */
	for (size_t i = first; !tree->any_may_clash && i < slot; i++)
		if (tree->kind[i] == tree->kind[slot] &&
		    !memcmp(tree->left + i * problem->dims, left, problem->dims * sizeof(*left)))
			return false;
	return true;
}

static void
count_bin(struct tree *tree, cl_id index, int sign)
{
	const struct cl_bin_kind *kind = &tree->problem->kinds.at[index];
	const struct cl_bin *bin = cl_bin_of_kind(tree->problem, kind);

	tree->taken[index] += sign;
	tree->used += (size_t)sign;
	cl_draw(tree->pooled, bin, sign);
	for (size_t dim = 0; !bin->cost && dim < tree->problem->dims; dim++)
		tree->costless[dim] -=
			(int64_t)sign * cl_capacity_of(tree->problem, kind->bins.at[0])[dim];
}

static void
try_new_bin(struct tree *tree, size_t depth, cl_id index, int64_t cost)
{
	const struct cl_bins *problem = tree->problem;
	const struct cl_bin_kind *kind = &problem->kinds.at[index];
	const struct cl_bin *bin = cl_bin_of_kind(problem, kind);
	size_t slot = tree->used, taken = (size_t)tree->taken[index];

	if (cost + bin->cost >= tree->best || tree->taken[index] >= kind->available ||
	    !cl_may_draw(tree->pooled, problem->pools.at, bin) ||
	    !cl_bin_suits(problem, kind->bins.at[0], tree->order[depth]))
		return;
	tree->kind[slot] = index;
	tree->bin[slot] = taken < kind->bins.count ? kind->bins.at[taken] : CL_NONE;
	memcpy(tree->left + slot * problem->dims, cl_capacity_of(problem, kind->bins.at[0]),
	       problem->dims * sizeof(*tree->left));
	count_bin(tree, index, 1);
	descend(tree, depth, slot, cost + bin->cost);
	count_bin(tree, index, -1);
}

/* Of equal items, a later one never goes in an earlier bin. */
static size_t
first_slot(const struct tree *tree, size_t depth)
{
	const struct cl_bins *problem = tree->problem;

	if (!depth || tree->any_may_clash)
		return 0;
	cl_id a = tree->order[depth - 1], b = tree->order[depth];
	bool equal = problem->items.at[a].allowed == problem->items.at[b].allowed &&
	             !memcmp(cl_size_of(problem, a), cl_size_of(problem, b),
	                     problem->dims * sizeof(int32_t));

	return equal ? tree->slot[depth - 1] : 0;
}

static void
branch(struct tree *tree, size_t depth, int64_t cost)
{
	const struct cl_bins *problem = tree->problem;

	if (tree->best <= tree->bound || tree->cut_short)
		return;
	tree->search_budget->spent +=
		(int64_t)(30 + (3 * tree->used + problem->kinds.count) * (problem->dims + 3));
	tree->cut_short =
		tree->search_budget->spent > tree->until || !cl_can_go_on(tree->search_budget);
	if (!is_promising(tree, depth, cost))
		return;
	if (depth == problem->items.count) {
		offer(tree, cost);
		return;
	}
	for (size_t first = first_slot(tree, depth), slot = first; slot < tree->used; slot++)
		if (may_join(tree, depth, first, slot))
			descend(tree, depth, slot, cost);
	for (cl_id kind = 0; kind < problem->kinds.count; kind++)
		try_new_bin(tree, depth, kind, cost);
}

static void
measure(struct tree *tree, size_t dim)
{
	const struct cl_bins *problem = tree->problem;
	size_t dims = problem->dims;

	tree->smallest[problem->items.count * dims + dim] = INT32_MAX;
	for (size_t depth = problem->items.count; depth-- > 0;) {
		int64_t size = cl_size_of(problem, tree->order[depth])[dim];
		size_t here = depth * dims + dim;

		tree->demand[here] = tree->demand[here + dims] + size;
		tree->smallest[here] = CL_MIN(tree->smallest[here + dims], size);
	}
	tree->rate[dim] = (double)INT64_MAX;
	CL_EACH (kind, problem->kinds) {
		int64_t cost = cl_bin_of_kind(problem, kind)->cost;
		int32_t capacity = cl_capacity_of(problem, kind->bins.at[0])[dim];

		if (!cost)
			tree->costless[dim] += capacity * CL_MIN(kind->available, CL_MOST_EXACT);
		else if (capacity)
			tree->rate[dim] = CL_MIN(tree->rate[dim], (double)cost / capacity);
	}
}

int64_t
cl_bins_exact(const struct cl_bins *problem, int64_t best, int64_t bound,
              struct cl_search_budget *search_budget, int64_t until)
{
	size_t dims = problem->dims, cells = (CL_MOST_EXACT + 1) * dims + 1;
	struct cl_arena arena = { 0 };

	if (problem->items.count > CL_MOST_EXACT || best <= bound)
		return bound;
	struct tree tree = {
		.problem = problem,
		.search_budget = search_budget,
		.until = until,
		.unit = cl_cost_unit(problem),
		.bound = bound,
		.refused = INT64_MAX,
		.order = cl_largest_first(problem),
		.taken = cl_arena_alloc(&arena, (problem->kinds.count + 1) * sizeof(int64_t)),
		.pooled = cl_arena_alloc(&arena, (problem->pools.count + 1) * sizeof(int64_t)),
		.demand = cl_arena_alloc(&arena, cells * sizeof(int64_t)),
		.smallest = cl_arena_alloc(&arena, cells * sizeof(int64_t)),
		.costless = cl_arena_alloc(&arena, (dims + 1) * sizeof(int64_t)),
		.rate = cl_arena_alloc(&arena, (dims + 1) * sizeof(double)),
		.left = cl_arena_alloc(&arena, cells * sizeof(int32_t)),
	};

	tree.best = (best + tree.unit - 1) / tree.unit * tree.unit;
	CL_EACH (item, problem->items)
		tree.any_may_clash |= item->may_clash;
	for (size_t dim = 0; dim < dims; dim++)
		measure(&tree, dim);
	branch(&tree, 0, 0);
	free(tree.order);
	cl_arena_free(&arena);
	return tree.cut_short ? bound : CL_MIN(best, CL_MIN(tree.best, tree.refused));
}
