/* The tree of shares and usage that the fair-share methods read. */
#pragma once

#include "base/base.h"

/* Parents come before their children. A lone account at the top is the root. */
struct cl_share_node {
	cl_id parent;  /* an index, or CL_NONE */
	double shares; /* unused if from_parent */
	double usage;  /* its own, without its children's */
	bool is_user;  /* it is given a factor, and has no children */
	/* Slurm's "parent" shares: a user stands for its account, and an account is passed over. */
	bool from_parent;
	bool is_idle; /* a user whose factor nobody will read, so that it may be wrong */
};

/* A node among those that it competes with. The last entry, at index count, is the root. */
struct cl_share_level {
	cl_id above;       /* the nearest ancestor that has shares of its own, else the root */
	long double usage; /* with its descendants' */
	double fraction;   /* of its level's shares */
};

/* count + 1 entries, to be freed. */
struct cl_share_level *cl_share_levels(const struct cl_share_node *, size_t count);

/* Each node's factor, from 0 to 1. It is a half where usage matches the share. */
void cl_classic_share(const struct cl_share_node *, size_t count, double *factor);
/* The same with FairShareDampeningFactor, and with the DEPTH_OBLIVIOUS variant. */
void cl_classic_share_tuned(const struct cl_share_node *, size_t count, double dampening,
                            bool depth_oblivious, double *factor);

/* Each user's rank over the number of users, from above 0 to 1. An account's factor is 0. */
void cl_fair_tree(const struct cl_share_node *, size_t count, double *factor);
