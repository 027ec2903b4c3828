/* A flavor's nodes as a tree of domains, and how many tasks of one ask each has room for. */
#pragma once

#include "sched/kueue/kueue.h"

struct kueue_range {
	cl_id first, end;
};

/* Each count is by whether the leader must fit too. */
struct kueue_domain {
	struct kueue_range children, nodes;
	int64_t pods[2], slices[2];
	int64_t leaders; /* 0 or 1 */
};

/* Domains are in the order of their levels, and then of their labels' values from the top. */
struct kueue_tree {
	const struct cl_flavor *flavor;
	bool has_hosts; /* its leaves are nodes, whose taints and labels then count */
	cl_id_vec nodes;
	CL_VEC(struct kueue_domain) domains;
	CL_VEC(struct kueue_range) levels;
	cl_id *leaf_of; /* by node, or CL_NONE */
};

/* What an ask says, in levels of the tree. */
struct kueue_shape {
	size_t level, slice_level;
	int32_t slice; /* the tasks in one, which is 1 if it asks for none */
	bool required, unconstrained;
};

struct kueue_tree *kueue_tree_of(struct kueue *, const struct cl_flavor *);
struct kueue_shape kueue_shape_of(const struct kueue_ask *);
/* The tasks of the inner slices that are still whole at this level, or 1. */
int32_t kueue_inner_slice(const struct kueue_ask *, size_t level);
/* Fills in every domain's counts. */
void kueue_count_room(struct kueue *, struct kueue_tree *, const struct kueue_ask *);
/* Why only so many slices fit at that level, just after they were counted. */
void kueue_say_no_room(struct cl_text *, struct kueue *, const struct kueue_tree *,
                       const struct kueue_ask *, size_t level, int64_t fit);
