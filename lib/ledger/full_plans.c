/*
 * An outline of the plans that take all that a node has of a resource, which tells at a glance that
 * a job is too long to run between them. It is a bound, so it may forget any of them.
 */
#include "ledger/private.h"

struct cl_full_plans {
	/* By node: the first start, the last end, and no less than the longest gap in between. */
	cl_time *start, *end, *gap;
	cl_time times[];
};

void
cl_forget_full_plans(struct cl_full_plans *full, cl_id node)
{
	if (!full)
		return;
	full->start[node] = CL_FOREVER;
	full->end[node] = INT64_MIN;
	full->gap[node] = 0;
}

static struct cl_full_plans *
new_full_plans(size_t nodes)
{
	struct cl_full_plans *full = cl_calloc(1, sizeof(*full) + 3 * nodes * sizeof(cl_time));

	full->start = full->times;
	full->end = full->start + nodes;
	full->gap = full->end + nodes;
	for (cl_id node = 0; node < nodes; node++)
		cl_forget_full_plans(full, node);
	return full;
}

static void
add_plan(struct cl_full_plans *full, cl_id node, struct cl_span when)
{
	if (full->start[node] != CL_FOREVER)
		full->gap[node] = CL_MAX(full->gap[node], CL_MAX(when.start - full->end[node],
		                                                 full->start[node] - when.end));
	full->start[node] = CL_MIN(full->start[node], when.start);
	full->end[node] = CL_MAX(full->end[node], when.end);
}

/* One resource is enough, and it is the same one when the plan is released. */
void
cl_full_plans_apply(cl_ledger *ledger, const struct cl_alloc *alloc, int sign)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);
	struct cl_column *columns = ledger->columns.at;
	const struct cl_need *need =
		CL_FIND(each, needs,
	                columns[each->resource].capacity &&
	                        cl_alloc_takes(alloc, each) >=
	                                columns[each->resource].capacity[alloc->node]);

	if (!need || alloc->when.start < 0 || alloc->when.end <= alloc->when.start)
		return;
	struct cl_full_plans **full = &columns[need->resource].full_plans;

	if (!*full)
		*full = new_full_plans(ledger->priv->column_length);
	if (sign > 0)
		add_plan(*full, alloc->node, alloc->when);
	else
		cl_forget_full_plans(*full, alloc->node);
}

CL_VECTORISED void
cl_wait_out_full_plans(const struct cl_full_plans *full, size_t word, cl_time from, cl_time length,
                       cl_time *restrict first)
{
	const cl_time *start = full->start + 64 * word, *end = full->end + 64 * word,
		      *gap = full->gap + 64 * word;

	for (size_t i = 0; i < 64; i++) {
		cl_time opens = start[i], closes = end[i], own = first[i];
		cl_time later = gap[i] < length ? closes : opens;
		bool waits = (opens - length < own) | (opens - length < from);

		first[i] = (waits & (later > own)) ? later : own;
	}
}
