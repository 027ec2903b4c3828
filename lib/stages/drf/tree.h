/*
 * Which tenant is served next, under hierarchical DRF (Bhattacharya et al., SoCC 2013).
 *
 * Each tenant's own jobs are a leaf, and each tenant with children is a group as well. The choice
 * goes down from the top, each time to the child with the least weighted dominant share.
 */
#pragma once

#include "ledger/usage.h"

struct cl_drf_resource {
	size_t id;
	cl_sum total;
	double scale;   /* 1 / total */
	bool exhausted; /* then it is no part of a startable group's share */
};

typedef CL_VEC(struct cl_drf_resource) cl_drf_resources;

/* A heap of children, with the next to be served on top. */
struct cl_drf_heap {
	struct cl_drf_member **at;
	size_t count;
};

/* A leaf or a group. The caller keeps head and startable in each leaf; the rest is the tree's. */
struct cl_drf_member {
	double share;       /* weighted */
	uint32_t head;      /* the queue position of the job that it would send next, or CL_NONE */
	uint32_t startable; /* how many of its jobs, or children, may yet start */
	cl_id tenant;       /* or CL_NONE */
	cl_id dominant;     /* of a leaf: an index of resources, or CL_NONE */
	cl_qty weight;
	cl_sum dominant_use;
	struct cl_drf_group *parent;
	bool is_group, was_startable;
	bool is_held_up; /* the caller's: it is fifo, and a job of its cannot start */
};

struct cl_drf_tree {
	cl_ledger *ledger;
	const struct cl_usage *usage;
	cl_drf_resources resources;
	struct cl_drf_member *leaves; /* by the rows of usage */
	size_t leaf_count;
	CL_VEC(struct cl_drf_group *) groups; /* parents first, and the top first of all */
	struct cl_drf_member **slots;         /* of every heap */
	double *counted;                      /* by leaf and resource: what its group has added */
};

/* Takes over resources. With flat set, parents are ignored. */
void cl_drf_tree_open(struct cl_drf_tree *, cl_ledger *, cl_drf_resources, bool flat);
void cl_drf_tree_close(struct cl_drf_tree *);
/* Works out every share. Needed first, and after any change that cl_drf_served does not cover. */
void cl_drf_measure(struct cl_drf_tree *);
/* NULL once no leaf has a job. */
struct cl_drf_member *cl_drf_next(const struct cl_drf_tree *);
/* Whether the leaf stays first for as long as it is not charged and stays as startable. */
bool cl_drf_leads(const struct cl_drf_tree *, const struct cl_drf_member *);
/* The leaf that was served has changed. */
void cl_drf_served(struct cl_drf_tree *, struct cl_drf_member *);
/* The index of the resource of which these amounts are the largest share, or CL_NONE. */
cl_id cl_drf_dominant(const cl_drf_resources *, const cl_sum *used);

static inline struct cl_drf_member *
cl_drf_leaf(const struct cl_drf_tree *tree, cl_id tenant)
{
	return &tree->leaves[(cl_id)(tenant + 1)];
}

/* shares.c: what cldrf shows of each tenant's shares. */

/* A copy of what each tenant holds now, its descendants' included, for the caller to free. */
struct cl_usage cl_drf_snapshot(const struct cl_drf_tree *);
/* Writes "share", and "dominant" unless nothing is used. */
void cl_drf_write_share(struct cl_text *, const cl_drf_resources *, const cl_sum *used);
/* Each tenant's shares before and after the filling, on its record and in the totals. */
void cl_drf_note_tenants(const struct cl_drf_tree *, const struct cl_usage *before,
                         struct cl_notes *);
