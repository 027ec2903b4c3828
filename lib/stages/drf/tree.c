#include "stages/drf/tree.h"

#include "base/quantity.h"

/*
 * A group's use is that of its blocked children, plus that of its startable ones scaled down to the
 * least share among them. Otherwise one child that is far ahead would starve its siblings.
 * The arrays are by resource, in shares of the cluster.
 */
struct cl_drf_group {
	struct cl_drf_member member;
	struct cl_drf_heap heaps[2]; /* the children with jobs, by whether they are startable */
	size_t children;
	double *blocked, *per_share, *use, *counted;
	double numbers[];
};

/* Leaves whose shares are this close are compared exactly, and anything else this close is tied. */
#define CLOSE 1e-10
/* Beyond any share with a weight. */
#define WEIGHTLESS 1e60

static inline double
real(cl_sum amount)
{
	return amount == (int64_t)amount ? (double)(int64_t)amount : (double)amount;
}

cl_id
cl_drf_dominant(const cl_drf_resources *resources, const cl_sum *used)
{
	const struct cl_drf_resource *top = NULL;
	double most = 0;

	CL_EACH (each, *resources) {
		double share = real(used[each->id]) * each->scale;

		if (share > most * (1 + CLOSE) ||
		    (top && share > most * (1 - CLOSE) &&
		     cl_ratio_compare(used[each->id], each->total, used[top->id], top->total) >
		             0)) {
			top = each;
			most = share;
		}
	}
	return top ? (cl_id)(top - resources->at) : CL_NONE;
}

static int
compare_closely(const struct cl_drf_tree *tree, const struct cl_drf_member *a,
                const struct cl_drf_member *b)
{
	cl_sum a_whole, b_whole;

	if (a->is_group || b->is_group)
		return 0;
	if (a->dominant == CL_NONE || b->dominant == CL_NONE)
		return CL_COMPARE(a->dominant_use, b->dominant_use);
	if (a->dominant == b->dominant && a->weight == b->weight)
		return CL_COMPARE(a->dominant_use, b->dominant_use);
	if (__builtin_mul_overflow(tree->resources.at[a->dominant].total, CL_MAX(a->weight, 1),
	                           &a_whole) ||
	    __builtin_mul_overflow(tree->resources.at[b->dominant].total, CL_MAX(b->weight, 1),
	                           &b_whole))
		return 0;
	return cl_ratio_compare(a->dominant_use, a_whole, b->dominant_use, b_whole);
}

static inline int
compare_shares(const struct cl_drf_tree *tree, const struct cl_drf_member *a,
               const struct cl_drf_member *b)
{
	double gap = a->share - b->share;

	if (__builtin_fabs(gap) > CLOSE * a->share)
		return gap < 0 ? -1 : 1;
	return compare_closely(tree, a, b);
}

static inline bool
goes_before(const struct cl_drf_tree *tree, const struct cl_drf_member *a,
            const struct cl_drf_member *b)
{
	int order = compare_shares(tree, a, b);

	return order ? order < 0 : a->head < b->head;
}

static void
sink(const struct cl_drf_tree *tree, struct cl_drf_heap *heap, struct cl_drf_member *member)
{
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		child += child + 1 < heap->count &&
		         goes_before(tree, heap->at[child + 1], heap->at[child]);
		if (!goes_before(tree, heap->at[child], member))
			break;
		heap->at[at] = heap->at[child];
	}
	heap->at[at] = member;
}

static void
join(const struct cl_drf_tree *tree, struct cl_drf_member *member)
{
	struct cl_drf_heap *heap = &member->parent->heaps[member->was_startable];
	size_t at = heap->count++;

	for (; at && goes_before(tree, member, heap->at[(at - 1) / 2]); at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = member;
}

static struct cl_drf_member *
first_child(const struct cl_drf_tree *tree, const struct cl_drf_group *group)
{
	const struct cl_drf_heap *a = &group->heaps[0], *b = &group->heaps[1];

	if (!a->count)
		return b->count ? b->at[0] : NULL;
	return b->count && goes_before(tree, b->at[0], a->at[0]) ? b->at[0] : a->at[0];
}

static double
weigh(double share, cl_qty weight)
{
	if (weight == CL_UNIT)
		return share;
	return weight ? share * CL_UNIT / (double)weight : WEIGHTLESS * (1 + share);
}

static void
measure_leaf(const struct cl_drf_tree *tree, struct cl_drf_member *leaf)
{
	const cl_sum *used = cl_usage_row(tree->usage, leaf->tenant);
	double share = 0;

	leaf->dominant = cl_drf_dominant(&tree->resources, used);
	leaf->dominant_use = 0;
	if (leaf->dominant != CL_NONE) {
		leaf->dominant_use = used[tree->resources.at[leaf->dominant].id];
		share = real(leaf->dominant_use) * tree->resources.at[leaf->dominant].scale;
	}
	leaf->share = weigh(share, leaf->weight);
}

static void
measure_group(const struct cl_drf_tree *tree, struct cl_drf_group *group)
{
	const struct cl_drf_member *first = first_child(tree, group);
	size_t startable = group->heaps[1].count;
	double least = startable ? group->heaps[1].at[0]->share : 0, share = 0;

	for (size_t i = 0; i < tree->resources.count; i++) {
		group->use[i] = group->blocked[i] + least * group->per_share[i];
		if (!startable || !tree->resources.at[i].exhausted)
			share = CL_MAX(share, group->use[i]);
	}
	group->member.share = weigh(share, group->member.weight);
	group->member.startable = (uint32_t)startable;
	group->member.head = first ? first->head : CL_NONE;
}

/* Adds the member's use to its group's, in place of what it added before if again is set. */
static void
count_in_parent(const struct cl_drf_tree *tree, struct cl_drf_member *member, bool again)
{
	struct cl_drf_group *parent = member->parent;
	const struct cl_drf_group *group = member->is_group ? (void *)member : NULL;
	const cl_sum *used = cl_usage_row(tree->usage, member->tenant);
	size_t count = tree->resources.count;
	double *counted = group ? group->counted : tree->counted + (member - tree->leaves) * count;

	for (size_t i = 0; i < count; i++) {
		const struct cl_drf_resource *resource = &tree->resources.at[i];

		if (again)
			(member->was_startable ? parent->per_share : parent->blocked)[i] -=
				counted[i];
		counted[i] = group ? group->use[i] : real(used[resource->id]) * resource->scale;
		if (member->startable)
			counted[i] = member->share > 0 ? counted[i] / member->share : 0;
		(member->startable ? parent->per_share : parent->blocked)[i] += counted[i];
	}
}

static bool
is_top(const struct cl_drf_group *group)
{
	return !group->member.parent;
}

static void
enter(const struct cl_drf_tree *tree, struct cl_drf_member *member)
{
	if (!is_top(member->parent))
		count_in_parent(tree, member, false);
	member->was_startable = member->startable > 0;
	if (member->head != CL_NONE)
		join(tree, member);
}

void
cl_drf_measure(struct cl_drf_tree *tree)
{
	CL_EACH (each, tree->groups) {
		struct cl_drf_group *group = *each;

		group->heaps[0].count = group->heaps[1].count = 0;
		memset(group->numbers, 0, 4 * tree->resources.count * sizeof(double));
	}
	for (size_t i = 0; i < tree->leaf_count; i++) {
		struct cl_drf_member *leaf = &tree->leaves[i];

		if (leaf->head != CL_NONE)
			measure_leaf(tree, leaf);
		enter(tree, leaf);
	}
	for (size_t i = tree->groups.count; i-- > 1;) {
		measure_group(tree, tree->groups.at[i]);
		enter(tree, &tree->groups.at[i]->member);
	}
}

struct cl_drf_member *
cl_drf_next(const struct cl_drf_tree *tree)
{
	struct cl_drf_member *member = first_child(tree, tree->groups.at[0]);

	while (member && member->is_group)
		member = first_child(tree, (struct cl_drf_group *)member);
	return member;
}

bool
cl_drf_leads(const struct cl_drf_tree *tree, const struct cl_drf_member *member)
{
	for (; member->parent; member = &member->parent->member) {
		const struct cl_drf_heap *own = &member->parent->heaps[member->was_startable];
		const struct cl_drf_heap *other = &member->parent->heaps[!member->was_startable];

		for (size_t i = 1; i < CL_MIN(own->count, 3); i++)
			if (!compare_shares(tree, member, own->at[i]))
				return false;
		if (other->count && !compare_shares(tree, member, other->at[0]))
			return false;
	}
	return true;
}

/* The member is on top of its heap. */
static void
requeue(const struct cl_drf_tree *tree, struct cl_drf_member *member)
{
	struct cl_drf_heap *heap = &member->parent->heaps[member->was_startable];
	bool stays = member->head != CL_NONE && member->was_startable == (member->startable > 0);

	if (!is_top(member->parent) && member->was_startable)
		count_in_parent(tree, member, true);
	sink(tree, heap, stays ? member : heap->at[--heap->count]);
	member->was_startable = member->startable > 0;
	if (!stays && member->head != CL_NONE)
		join(tree, member);
}

void
cl_drf_served(struct cl_drf_tree *tree, struct cl_drf_member *member)
{
	if (member->head != CL_NONE && member->was_startable)
		measure_leaf(tree, member);
	for (; !is_top(member->parent); member = &member->parent->member) {
		requeue(tree, member);
		measure_group(tree, member->parent);
	}
	requeue(tree, member);
}

static struct cl_drf_group *
add_group(struct cl_drf_tree *tree, cl_id tenant, struct cl_drf_group *parent)
{
	size_t count = tree->resources.count;
	struct cl_drf_group *group = cl_calloc(1, sizeof(*group) + 4 * count * sizeof(double));

	group->member =
		(struct cl_drf_member){ .tenant = tenant, .parent = parent, .is_group = true };
	group->blocked = group->numbers;
	group->per_share = group->blocked + count;
	group->use = group->per_share + count;
	group->counted = group->use + count;
	CL_PUSH(tree->groups, group);
	if (parent) {
		struct cl_drf_member *own_jobs = cl_drf_leaf(tree, tenant);

		/* The weight is the group's, and inside it the tenant's own jobs are one child. */
		group->member.weight = own_jobs->weight;
		own_jobs->weight = CL_UNIT;
		own_jobs->parent = group;
		group->children++;
		parent->children++;
	}
	return group;
}

/* Until every group exists, only the leaves of their tenants have a parent. */
static void
add_ancestors(struct cl_drf_tree *tree, cl_id tenant, cl_id_vec *path)
{
	for (; tenant != CL_NONE && !cl_drf_leaf(tree, tenant)->parent;
	     tenant = cl_tenant_at(tree->ledger, tenant)->parent)
		CL_PUSH(*path, tenant);
	struct cl_drf_group *group =
		tenant == CL_NONE ? tree->groups.at[0] : cl_drf_leaf(tree, tenant)->parent;
	while (path->count)
		group = add_group(tree, path->at[--path->count], group);
}

static void
link_leaves(struct cl_drf_tree *tree, bool flat)
{
	struct cl_drf_group *top = add_group(tree, CL_NONE, NULL);
	const struct cl_tenant *tenants = tree->ledger->model->tenants.at;
	cl_id_vec path = { 0 };

	for (size_t i = 1; i < tree->leaf_count && !flat; i++)
		if (tenants[i - 1].parent != CL_NONE)
			add_ancestors(tree, tenants[i - 1].parent, &path);
	free(path.at);
	for (size_t i = 0; i < tree->leaf_count; i++) {
		struct cl_drf_member *leaf = &tree->leaves[i];
		cl_id parent = i && !flat ? tenants[i - 1].parent : CL_NONE;

		if (leaf->parent)
			continue;
		leaf->parent = parent == CL_NONE ? top : cl_drf_leaf(tree, parent)->parent;
		leaf->parent->children++;
	}
}

void
cl_drf_tree_open(struct cl_drf_tree *tree, cl_ledger *ledger, cl_drf_resources resources, bool flat)
{
	const struct cl_usage *usage = cl_tenant_usage(ledger);
	struct cl_drf_member **slots;

	*tree = (struct cl_drf_tree){ .ledger = ledger,
		                      .usage = usage,
		                      .resources = resources,
		                      .leaves = cl_resize(NULL, usage->rows, sizeof(*tree->leaves)),
		                      .leaf_count = usage->rows };
	for (cl_id i = 0; i < usage->rows; i++)
		tree->leaves[i] = (struct cl_drf_member){
			.head = CL_NONE,
			.tenant = i - 1,
			.weight = i ? cl_tenant_at(ledger, i - 1)->weight : CL_UNIT,
		};
	link_leaves(tree, flat);
	if (tree->groups.count > 1)
		tree->counted = cl_calloc(tree->leaf_count * resources.count, sizeof(double));
	slots = tree->slots = cl_resize(NULL, 2 * (tree->leaf_count + tree->groups.count),
	                                sizeof(struct cl_drf_member *));
	CL_EACH (group, tree->groups)
		for (size_t i = 0; i < 2; i++, slots += (*group)->children)
			(*group)->heaps[i].at = slots;
}

void
cl_drf_tree_close(struct cl_drf_tree *tree)
{
	CL_EACH (group, tree->groups)
		free(*group);
	CL_FREE_ALL(tree->groups.at, tree->resources.at, tree->leaves, tree->slots, tree->counted);
}
