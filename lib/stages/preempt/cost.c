/* What a set of victims costs, and which of two sets is cheaper. */
#include "stages/preempt/victims.h"

int
cl_cost_compare(const struct cl_cost *a, const struct cl_cost *b)
{
	CL_ORDER_BY(a->broken, b->broken);
	CL_ORDER_BY(a->tenant_rank, b->tenant_rank);
	CL_ORDER_BY(a->priority, b->priority);
	CL_ORDER_BY(a->lost, b->lost);
	CL_ORDER_BY(a->tasks, b->tasks);
	CL_ORDER_BY(a->jobs, b->jobs);
	CL_ORDER_BY(a->priorities, b->priorities);
	CL_ORDER_BY(a->wait, b->wait);
	return CL_COMPARE(a->revoked, b->revoked);
}

void
cl_cost_add(struct cl_cost *sum, const struct cl_cost *more)
{
	sum->broken += more->broken;
	sum->tenant_rank = CL_MAX(sum->tenant_rank, more->tenant_rank);
	sum->priority = CL_MAX(sum->priority, more->priority);
	sum->lost = cl_capped((cl_sum)sum->lost + more->lost);
	sum->tasks += more->tasks;
	sum->jobs += more->jobs;
	sum->priorities = cl_capped((cl_sum)sum->priorities + more->priorities);
	sum->wait = CL_MAX(sum->wait, more->wait);
	sum->revoked += more->revoked;
}
