/* Slurm's Fair Tree: all users of a less served account rank above those of its siblings. */
#include <math.h>

#include "base/vec.h"
#include "stages/prio/share_tree.h"

struct contender {
	long double value;
	cl_id node;
	uint32_t users; /* 0 for an account, and more than 1 for idle users taken together */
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
	cl_id_vec idle; /* the users of the level in hand that are not among them yet */
	CL_VEC(struct visit) visits;
};

/* In Slurm's own precision, which decides what ties. */
static inline long double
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

	return a->value != b->value ? CL_COMPARE(b->value, a->value) : !!b->users - !!a->users;
}

static void
add_contender(struct tree *tree, cl_id node, uint32_t users)
{
	CL_PUSH(tree->contenders, (struct contender){ level_value(tree, node), node, users });
}

static void
add_children(struct tree *tree, cl_id account)
{
	for (cl_id i = tree->first_child[account]; i != CL_NONE; i = tree->next_sibling[i])
		if (tree->nodes[i].is_idle)
			CL_PUSH(tree->idle, i);
		else
			add_contender(tree, i, tree->nodes[i].is_user);
}

static void
sort_level(struct tree *tree, size_t first)
{
	cl_sort(tree->contenders.at + first, tree->contenders.count - first,
	        sizeof(struct contender), best_first, NULL);
}

/* The idle users between two other contenders. */
struct gap {
	double floor; /* the value of the one below, rounded, since doubles compare far faster */
	cl_id any;
	uint32_t users;
};

static struct gap *
gap_of(struct gap *gaps, size_t count, double value)
{
	for (; count > 1; count -= count / 2)
		gaps += count / 2 * (gaps[count / 2 - 1].floor > value);
	return gaps;
}

/* Idle users only count, so one stands for all in its gap. Any that may tie stands for itself. */
static void
add_idle_together(struct tree *tree, size_t first)
{
	size_t count = tree->contenders.count - first + 1;
	struct gap *gaps = cl_calloc(count, sizeof(*gaps));

	sort_level(tree, first);
	for (size_t i = 0; i < count; i++)
		gaps[i].floor = i + 1 < count ? (double)tree->contenders.at[first + i].value : -1;
	CL_EACH (node, tree->idle) {
		double value = (double)level_value(tree, *node);
		struct gap *gap = gap_of(gaps, count, value);

		if (gap->floor == value)
			add_contender(tree, *node, 1);
		else
			*gap = (struct gap){ gap->floor, *node, gap->users + 1 };
	}
	for (size_t i = 0; i < count; i++)
		if (gaps[i].users)
			add_contender(tree, gaps[i].any, gaps[i].users);
	free(gaps);
}

static void
enter_level(struct tree *tree, size_t first, bool tied)
{
	/* Taking them together costs a second sort, which a few idle users would not repay. */
	if (tree->idle.count > 2 * (tree->contenders.count - first))
		add_idle_together(tree, first);
	else
		CL_EACH (node, tree->idle)
			add_contender(tree, *node, 1);
	tree->idle.count = 0;
	sort_level(tree, first);
	CL_PUSH(tree->visits, (struct visit){ first, first, tree->contenders.count, tied });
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

		if (one.users) {
			rank = tied ? rank : unranked;
			factor[one.node] = (double)rank / (double)users;
			unranked -= one.users;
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
	CL_RESERVE(tree.contenders, count + 1);
	CL_RESERVE(tree.idle, count);
	add_children(&tree, (cl_id)count);
	enter_level(&tree, 0, false);
	rank_users(&tree, users, factor);
	CL_FREE_ALL(tree.contenders.at, tree.idle.at, tree.visits.at, tree.next_sibling,
	            tree.first_child, tree.levels);
}
