/*
 * Who holds what several nodes can reach: shared claims, volumes, and the devices of pools that are
 * no node's own. What a node has to itself is read off its few allocations.
 */
#pragma once

#include "base/map.h"
#include "ledger/ledger.h"

/* One task's claims on one node. */
struct cl_claimant {
	cl_ledger *ledger;
	const struct cl_request *request;
	cl_id node;
	const struct cl_window *window; /* or NULL, to ask as if nothing were held */
	const cl_grants *only;          /* the grants that it may have, or NULL for any */
};

typedef CL_VEC(struct cl_claim_grant) cl_grant_vec;

/* What a node reaches. It stands for as long as the node keeps these two. */
struct cl_reach {
	cl_sym name;
	cl_labels labels;
	cl_id_vec pools, volumes; /* volumes from the smallest */
};

enum cl_claim_fault {
	CL_TOO_FEW_SELECTED,
	CL_TOO_FEW_TOLERATED,
	CL_TOO_FEW_FREE,
	CL_TOO_MANY_DEVICES, /* for one claim */
	CL_NO_COMBINATION,   /* each request could be met alone */
	CL_SEARCH_GAVE_UP,
	CL_HELD_ELSEWHERE, /* a shared claim has devices that the node does not reach */
	CL_TOO_MANY_SHARERS,
};

struct cl_claim_refusal {
	enum cl_claim_fault fault;
	size_t claim, request; /* indexes; of alternatives, the one that comes nearest */
	int32_t need, have;
};

/* An answer of cl_claim_max_tasks. */
struct cl_claim_answer {
	uint64_t epoch, changed; /* the ledger's and the node's */
	int32_t tasks;
	struct cl_claim_refusal why;
};

typedef CL_VEC(struct cl_claim_answer) cl_claim_answers;

struct cl_holdings {
	struct cl_map places;      /* in holders, plus 1, by key */
	CL_VEC(cl_id_vec) holders; /* allocations, in no order */
	struct cl_map bound;       /* see cl_binding_of */
	CL_VEC(struct cl_reach) reach;
	struct cl_map selected;           /* see cl_selected_devices */
	struct cl_map askers;             /* by list of claims: its place in answers, plus 1 */
	CL_VEC(cl_claim_answers) answers; /* each by node */
	struct cl_arena arena;
};

static inline uint64_t
cl_claim_key(cl_sym claim)
{
	return cl_pair(0, claim);
}

static inline uint64_t
cl_volume_key(cl_sym volume)
{
	return cl_pair(volume, 0);
}

/* The allocations that have the thing of this key. A device's is the pair of its pool and name. */
cl_ids cl_holders_of(const cl_ledger *, uint64_t key);
const struct cl_reach *cl_reach_of(cl_ledger *, cl_id node);
/* A bit for each device of the pool that the request selects. It lasts as the ledger does. */
const uint64_t *cl_selected_devices(cl_ledger *, const struct cl_claim_request *,
                                    const struct cl_device_pool *);
/* Whether the claimant may have the grant. */
bool cl_may_grant(const struct cl_claimant *, const struct cl_claim_grant *);

/*
 * A shared claim keeps for good the volume that a job has started with. This is the one thing that
 * outlasts an allocation, so it is called when a job starts, and when one that has run is entered.
 */
void cl_bind_volumes(cl_ledger *, cl_id job);
/* For a claim's key its volume, or CL_NONE if one was made for it; for a volume's, its claim; or 0.
 */
cl_sym cl_binding_of(const cl_ledger *, uint64_t key);

/* For this folder alone. */
void cl_holdings_apply(cl_ledger *, const struct cl_alloc *, int sign);
void cl_unbind_volume(cl_ledger *, cl_sym claim);
void cl_holdings_close(cl_ledger *);
