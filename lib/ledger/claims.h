/* Choosing devices for claims, as kube-scheduler does: the first choice that meets them all. */
#pragma once

#include "ledger/holdings.h"

/* Appends the devices for one task, if every claim can be met. */
bool cl_grant_devices(const struct cl_claimant *, cl_grant_vec *);
/* How many tasks can have devices. Unless NULL, why gets what stops the next. */
int32_t cl_claim_max_tasks(const struct cl_claimant *, struct cl_claim_refusal *why);
