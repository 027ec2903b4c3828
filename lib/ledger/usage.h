/* What each tenant's own jobs hold on nodes now, whether or not it has a quota. */
#pragma once

#include "ledger/accounts.h"

/* Row 0 is for the jobs that name no tenant, and row t + 1 for tenant t. As many follow for what is
 * leaving. */
struct cl_usage {
	size_t rows, resources;
	cl_sum *at;
};

/* It follows the allocations until the epoch changes or a tenant or resource is added. */
const struct cl_usage *cl_tenant_usage(cl_ledger *);

/* What the tenant's present allocations have used since they began, in thousandths times
 * milliseconds. */
cl_sum cl_tenant_accrued(cl_ledger *, cl_id tenant, size_t resource);

/*
 * The entries of the tenant's history, to write in place, since a shared list would never be freed.
 * No rule reads them, and no trial undoes the change.
 */
struct cl_amount *cl_edit_history(cl_ledger *, cl_id tenant);

/* By resource. tenant may be CL_NONE. */
static inline const cl_sum *
cl_usage_row(const struct cl_usage *usage, cl_id tenant)
{
	return usage->at + (cl_id)(tenant + 1) * usage->resources;
}

/* The part of that which evicted tasks hold. */
static inline const cl_sum *
cl_leaving_row(const struct cl_usage *usage, cl_id tenant)
{
	return cl_usage_row(usage, tenant) + usage->rows * usage->resources;
}
