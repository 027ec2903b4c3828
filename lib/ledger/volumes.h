/* Matching claims with free volumes, as kube-scheduler does. */
#pragma once

#include "ledger/holdings.h"

struct cl_volume_refusal {
	bool is_bound; /* to a volume that the node does not reach; else none that is free suits it
	                */
	size_t claim;  /* its index */
};

/* Appends the volumes for one task, if every claim can have one. */
bool cl_grant_volumes(const struct cl_claimant *, cl_grant_vec *);
/* How many tasks can have volumes. If that is not INT32_MAX, it says what stops the next. */
int32_t cl_volume_max_tasks(const struct cl_claimant *, struct cl_volume_refusal *);
