/* The tree of shares and usage that the fair-share methods read. */
#ifndef CL_STAGES_PRIO_SHARE_TREE_H
#define CL_STAGES_PRIO_SHARE_TREE_H

#include "base/base.h"

/* Parents come before their children. A lone account at the top is the root. */
struct cl_share_node {
	cl_id parent;  /* an index, or CL_NONE */
	double shares; /* unused if from_parent */
	double usage;  /* its own, without its children's */
	bool is_user;  /* it is given a factor, and has no children */
	/* Slurm's "parent" shares: a user stands for its account, and an account is passed over. */
	bool from_parent;
};

/* A node among those that it competes with. The last entry, at index count, is the root. */
struct cl_share_level {
	cl_id above;       /* the nearest ancestor that has shares of its own, else the root */
	long double usage; /* with its descendants' */
	double fraction;   /* of its level's shares */
};

/* count + 1 entries, to be freed. */
struct cl_share_level *cl_share_levels(const struct cl_share_node *, size_t count);

#endif
