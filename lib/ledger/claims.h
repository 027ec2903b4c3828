/* Choosing devices for claims, as kube-scheduler does: the first choice that meets them all. */
#pragma once

#include "ledger/holdings.h"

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

/* Appends the devices for one task, if every claim can be met. */
bool cl_grant_devices(const struct cl_claimant *, cl_grant_vec *);
/* How many tasks can have devices. Unless NULL, why gets what stops the next. */
int32_t cl_claim_max_tasks(const struct cl_claimant *, struct cl_claim_refusal *why);
