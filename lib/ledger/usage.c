#include "ledger/tabs.h"

void
cl_usage_charge(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	struct cl_usage *usage = &ledger->accounts->usage;
	const struct cl_size *size = cl_job_at(ledger, hold->job)->size;
	size_t row = (cl_id)(cl_tenant_of(ledger, hold->job) + 1);
	cl_sum *used;

	/* A tenant or resource that is too new to have a place is counted by the next recount. */
	if (hold->planned || hold->node == CL_NONE || row >= usage->rows)
		return;
	used = usage->at + row * usage->resources;
	CL_EACH (amount, size->requests)
		if (amount->resource < usage->resources)
			used[amount->resource] += (cl_sum)amount->value * (sign * hold->tasks);
	if (hold->pays_node)
		CL_EACH (amount, size->node_requests)
			if (amount->resource < usage->resources)
				used[amount->resource] += (cl_sum)amount->value * sign;
}

const struct cl_usage *
cl_tenant_usage(cl_ledger *ledger)
{
	struct cl_usage *usage = &cl_current_accounts(ledger)->usage;
	size_t rows = ledger->model->tenants.count + 1, resources = cl_resource_count();

	if (usage->rows == rows && usage->resources == resources)
		return usage;
	free(usage->at);
	*usage = (struct cl_usage){ rows, resources, cl_alloc(rows * resources, sizeof(cl_sum)) };
	CL_EACH (hold, ledger->holds)
		if (hold->job != CL_NONE)
			cl_usage_charge(ledger, hold, 1);
	return usage;
}
