#include "stages/prio/share_tree.h"

#include "base/memory.h"

static cl_id
lone_top(const struct cl_share_node *nodes, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (nodes[i].parent == CL_NONE)
			return CL_NONE;
	return count > 0 && !nodes[0].is_user ? 0 : CL_NONE;
}

struct cl_share_level *
cl_share_levels(const struct cl_share_node *nodes, size_t count)
{
	struct cl_share_level *levels = cl_calloc(count + 1, sizeof(*levels));
	double *shares_below = cl_calloc(count + 1, sizeof(*shares_below));
	cl_id root = (cl_id)count, top = lone_top(nodes, count);

	for (size_t i = 0; i < count; i++) {
		cl_id parent = nodes[i].parent;

		if (parent == CL_NONE || parent == top)
			levels[i].above = root;
		else
			levels[i].above = nodes[parent].from_parent ? levels[parent].above : parent;
		if (!nodes[i].from_parent && i != top)
			shares_below[levels[i].above] += nodes[i].shares;
	}
	for (size_t i = count; i-- > 0;) {
		double level = shares_below[levels[i].above];

		levels[i].usage += nodes[i].usage;
		levels[nodes[i].parent == CL_NONE ? root : nodes[i].parent].usage +=
			levels[i].usage;
		if (!nodes[i].from_parent && i != top && level > 0)
			levels[i].fraction = nodes[i].shares / level;
	}
	levels[root].above = CL_NONE;
	levels[root].fraction = 1;
	free(shares_below);
	return levels;
}
