/* Slurm's Fair Tree: all users of a less served account rank above those of its siblings. */
#include <math.h>

#include "base/vec.h"
#include "stages/prio/share_tree.h"

struct contender {
	long double value;
	cl_id node;
	bool is_user;
};

/* The contenders of one level that are still to be visited. */
struct visit {
	size_t first, next, end;
	bool tied; /* the first of them ties with the last user ranked */
};

struct tree {
	const struct cl_share_node *nodes;
	struct cl_share_level *levels;
	cl_id *first_child, *next_sibling;
	CL_VEC(struct contender) contenders;
	CL_VEC(struct visit) visits;
};

/* In Slurm's own precision, which decides what ties. */
static long double
level_value(const struct tree *tree, cl_id node)
{
	const struct cl_share_level *level = &tree->levels[node];

	if (tree->nodes[node].from_parent)
		return INFINITY;
	if (level->fraction <= 0)
		return 0;
	if (level->usage <= 0)
		return INFINITY;
	return level->fraction / (level->usage / tree->levels[level->above].usage);
}

static int
best_first(const void *first, const void *second, void *context)
{
	const struct contender *a = first, *b = second;

	return a->value != b->value ? CL_COMPARE(b->value, a->value) : b->is_user - a->is_user;
}

static void
add_children(struct tree *tree, cl_id account)
{
	for (cl_id i = tree->first_child[account]; i != CL_NONE; i = tree->next_sibling[i])
		CL_PUSH(tree->contenders,
		        (struct contender){ level_value(tree, i), i, tree->nodes[i].is_user });
}

static void
enter_level(struct tree *tree, size_t first, bool tied)
{
	size_t end = tree->contenders.count;

	if (first == end)
		return;
	cl_sort(tree->contenders.at + first, end - first, sizeof(struct contender), best_first,
	        NULL);
	CL_PUSH(tree->visits, (struct visit){ first, first, end, tied });
}

static size_t
link_children(struct tree *tree, size_t count)
{
	size_t users = 0;

	for (size_t i = 0; i <= count; i++)
		tree->first_child[i] = CL_NONE;
	for (size_t i = count; i-- > 0;) {
		cl_id above = tree->levels[i].above;

		users += tree->nodes[i].is_user;
		tree->next_sibling[i] = tree->first_child[above];
		if (tree->nodes[i].is_user || !tree->nodes[i].from_parent)
			tree->first_child[above] = (cl_id)i;
	}
	return users;
}

static void
rank_users(struct tree *tree, size_t users, double *factor)
{
	size_t rank = users, unranked = users;

	while (tree->visits.count > 0) {
		struct visit *visit = &tree->visits.at[tree->visits.count - 1];

		if (visit->next == visit->end) {
			tree->visits.count--;
			continue;
		}
		size_t at = visit->next++, children = tree->contenders.count;
		struct contender one = tree->contenders.at[at];
		bool tied = at == visit->first ? visit->tied
		                               : tree->contenders.at[at - 1].value == one.value;

		if (one.is_user) {
			rank = tied ? rank : unranked;
			factor[one.node] = (double)rank / (double)users;
			unranked--;
			continue;
		}
		/* Tied accounts pool their children. */
		add_children(tree, one.node);
		while (visit->next < visit->end &&
		       tree->contenders.at[visit->next].value == one.value)
			add_children(tree, tree->contenders.at[visit->next++].node);
		enter_level(tree, children, tied);
	}
}

void
cl_fair_tree(const struct cl_share_node *nodes, size_t count, double *factor)
{
	struct tree tree = {
		.nodes = nodes,
		.levels = cl_share_levels(nodes, count),
		.first_child = cl_calloc(count + 1, sizeof(cl_id)),
		.next_sibling = cl_calloc(count + 1, sizeof(cl_id)),
	};
	size_t users = link_children(&tree, count);

	for (size_t i = 0; i < count; i++)
		factor[i] = 0;
	add_children(&tree, (cl_id)count);
	enter_level(&tree, 0, false);
	rank_users(&tree, users, factor);
	CL_FREE_ALL(tree.contenders.at, tree.visits.at, tree.next_sibling, tree.first_child,
	            tree.levels);
}
