#include "stages/preempt/price.h"

int
cl_price_compare(const struct cl_price *a, const struct cl_price *b)
{
	if (a->broken != b->broken)
		return CL_COMPARE(a->broken, b->broken);
	if (a->standing != b->standing)
		return CL_COMPARE(a->standing, b->standing);
	if (a->priority != b->priority)
		return CL_COMPARE(a->priority, b->priority);
	if (a->lost != b->lost)
		return CL_COMPARE(a->lost, b->lost);
	if (a->tasks != b->tasks)
		return CL_COMPARE(a->tasks, b->tasks);
	if (a->jobs != b->jobs)
		return CL_COMPARE(a->jobs, b->jobs);
	if (a->priorities != b->priorities)
		return CL_COMPARE(a->priorities, b->priorities);
	if (a->wait != b->wait)
		return CL_COMPARE(a->wait, b->wait);
	return CL_COMPARE(a->revoked, b->revoked);
}

void
cl_price_add(struct cl_price *sum, const struct cl_price *more)
{
	sum->broken += more->broken;
	sum->standing = CL_MAX(sum->standing, more->standing);
	sum->priority = CL_MAX(sum->priority, more->priority);
	sum->lost = cl_capped((cl_sum)sum->lost + more->lost);
	sum->tasks += more->tasks;
	sum->jobs += more->jobs;
	sum->priorities = cl_capped((cl_sum)sum->priorities + more->priorities);
	sum->wait = CL_MAX(sum->wait, more->wait);
	sum->revoked += more->revoked;
}
