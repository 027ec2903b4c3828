/*
 * The quotas of the tenant tree, with borrowing and lending as in Kueue.
 *
 * A tenant has a quota node for each flavor and resource that it or a descendant lists. Flavor 0 is
 * the tenant's own "quota", which counts its jobs of every flavor. Where a tenant has no quota node
 * it is unlimited, and neither borrows nor lends. Ids and pointers last until the epoch changes.
 */
#pragma once

#include "ledger/flavors.h"

enum cl_usage_view {
	CL_AS_HELD,    /* what is held now: admitted, assigned, running and leaving */
	CL_AS_SETTLED, /* once victims are gone, and plans with victims or not yet recorded start */
	CL_USAGE_VIEWS,
};

struct cl_quota_node {
	cl_id tenant, parent; /* parent is a quota node, or CL_NONE */
	cl_sym flavor;
	size_t resource;
	cl_sum own;                  /* what the tenant's record lists, or 0 */
	cl_sum total;                /* that, and what its children lend */
	cl_sum kept;                 /* the part of total that it does not lend */
	cl_sum borrow;               /* how far use may go above total, or CL_PLENTY */
	cl_sum used[CL_USAGE_VIEWS]; /* by its jobs, and by its children above what they keep */
	cl_sum lendable;             /* 0 until cl_lendable is asked */
	struct cl_cached_free left;  /* for skip hints */
};

/* Whether a job of that flavor is charged to it. */
static inline bool
cl_quota_node_counts(const struct cl_quota_node *quota_node, cl_sym flavor)
{
	return !quota_node->flavor || cl_is_among_flavors(quota_node->flavor, flavor);
}

/* The flavor that a job with allocations is charged to, though its record may name none. */
cl_sym cl_charged_flavor(cl_ledger *, cl_id job);

/* Makes used[CL_AS_SETTLED] current, until the next change. */
void cl_settle_quota_nodes(cl_ledger *);

/* Quota nodes are numbered from 0, each after its parent. */
size_t cl_quota_node_count(cl_ledger *);
bool cl_has_quotas(cl_ledger *);
bool cl_has_flavors(cl_ledger *);
/* A tenant's quota nodes, its flavors' included. Empty for CL_NONE. */
cl_ids cl_quota_nodes_of(cl_ledger *, cl_id tenant);
const struct cl_quota_node *cl_quota_node_at(const cl_ledger *, cl_id quota_node);
struct cl_cached_free *cl_quota_node_left(cl_ledger *, cl_id quota_node);
/* The tenant's own for the same flavor and resource, or CL_NONE. */
cl_id cl_quota_node_like(cl_ledger *, cl_id tenant, cl_id quota_node);

/*
 * How much more the quota node's tenant may use. *binding gets the quota node that stops it there:
 * one with a borrowing limit, or the root.
 */
cl_sum cl_quota_node_available(const cl_ledger *, cl_id quota_node, enum cl_usage_view,
                               cl_id *binding);
/* The most that it could use if nothing at all were held. */
cl_sum cl_quota_node_ceiling(const cl_ledger *, cl_id quota_node);

/* Whether the tenant's subtree is over quota in what the job requests, in this flavor or in 0. */
bool cl_tenant_borrows_for(cl_ledger *, cl_id tenant, cl_id job, cl_sym flavor, enum cl_usage_view);
/* Whether this many more of the job's tasks would take its tenant above its quota. */
bool cl_would_borrow(cl_ledger *, cl_id job, cl_sym flavor, int32_t tasks, enum cl_usage_view);
/* The top of the tenant's tree. Only tenants with the same one can borrow from each other. */
cl_id cl_root_tenant(cl_ledger *, cl_id tenant);

/* What its tenant's parent could make available of its resource, over all flavors. Not for a root.
 */
cl_sum cl_lendable(cl_ledger *, cl_id quota_node);
/* What a tenant with these quota nodes borrows of a resource, over all flavors. */
cl_sum cl_borrowed_of(const cl_ledger *, cl_ids quota_nodes, size_t resource, enum cl_usage_view);

/* Kueue's fair-sharing value: the largest borrowed / lendable of a resource, over the weight. */
struct cl_share_value {
	cl_sum borrowed, lendable; /* 0 and 1 for a tenant that borrows nothing */
	cl_qty weight;
	cl_id resource; /* or CL_NONE */
};

struct cl_share_value cl_share_value(cl_ledger *, cl_id tenant, enum cl_usage_view);
/* Exact. A borrower of weight 0 is above every other. */
int cl_share_value_compare(struct cl_share_value, struct cl_share_value);
/* In thousandths, rounded up, as Kueue shows it. INT64_MAX for a borrower of weight 0. */
int64_t cl_share_value_shown(struct cl_share_value);
