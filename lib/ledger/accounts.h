/*
 * What tenants and limits have been charged. The ledger reports each allocation, and undoes the
 * same way. Nothing is counted until somebody asks. See quotas.h, limits.h and usage.h for the
 * questions.
 */
#pragma once

#include "ledger/ledger.h"

void cl_accounts_open(cl_ledger *);
void cl_accounts_close(cl_ledger *);
/* Has them counted again before they next answer. */
void cl_accounts_forget(cl_ledger *);
/*
 * sign is 1 just after the allocation is linked to its job, and -1 just before it is unlinked. When
 * a tenant or a limit has changed, the accounts recount from the ledger's allocations before they
 * next answer.
 */
void cl_accounts_apply(cl_ledger *, const struct cl_alloc *, int sign);
/* The job has joined or left the entered, unfinished jobs, or is about to. */
void cl_accounts_job(cl_ledger *, cl_id job);

/* The tasks that an admission holds: an elastic job is sure only of its minimum. */
static inline int32_t
cl_admitted_tasks(const struct cl_job *job)
{
	return job->min > 0 || cl_granted_tasks(job) ? CL_MAX(job->min, cl_granted_tasks(job))
	                                             : job->tasks;
}

/* CL_NONE if the job names no tenant. */
static inline cl_id
cl_tenant_of(const cl_ledger *ledger, cl_id job)
{
	return cl_model_find(ledger->model, CL_KIND_TENANT, cl_job_at(ledger, job)->owner->tenant);
}

static inline const struct cl_tenant *
cl_tenant_at(const cl_ledger *ledger, cl_id tenant)
{
	return &ledger->model->tenants.at[tenant];
}

static inline const struct cl_limit *
cl_limit_at(const cl_ledger *ledger, cl_id limit)
{
	return &ledger->model->limits.at[limit];
}

/* Every tenant, each after its parent. It lasts until the epoch changes or a tenant is added. */
cl_ids cl_tenants_downward(cl_ledger *);

/* What a job is charged of one resource. Each task is one of "pods", each node one of "nodes". */
struct cl_demand {
	cl_sum per_task, per_node, once;
};

struct cl_demand cl_demand_of(const struct cl_request *, size_t resource);
/* The same, as its tenant's quota counts it. */
struct cl_demand cl_quota_demand_of(const struct cl_request *, size_t resource);
/* The fewest nodes that this many of the job's tasks can be on. */
int64_t cl_fewest_nodes(const struct cl_job *, int64_t tasks);
/* The charge for this many of the job's tasks on that fewest. */
cl_sum cl_least_charge(const struct cl_job *, size_t resource, int64_t tasks);
cl_sum cl_least_quota_charge(const struct cl_job *, size_t resource, int64_t tasks);

struct cl_footprint {
	int64_t tasks, nodes;
};

/* The job's planned tasks, or its others on nodes, in a limit usage; for CL_NONE, in its quota. */
struct cl_footprint cl_footprint_of(cl_ledger *, cl_id job, cl_id limit_usage, bool planned);

/* More than any use adds up to: what is left of something unlimited. */
#define CL_PLENTY ((cl_sum)1 << 100)
