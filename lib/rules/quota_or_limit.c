/* How many tasks fit in what a quota or limit has left. */
#include "rules/quota_or_limit.h"

struct cl_quota_check
cl_quota_check_open(const struct cl_query *query, cl_id limit_usage, cl_id node, int32_t want,
                    cl_causes *why)
{
	struct cl_quota_check check = {
		.query = query,
		.node = node,
		.want = want,
		.max_tasks = CL_ANY_TASKS,
		.why = why,
		.first_cause = why ? why->count : 0,
		.held = cl_footprint_of(query->ledger, query->id, limit_usage,
		                        query->window.planned),
	};

	if (check.held.tasks && node != CL_NONE)
		CL_EACH_NODE_ALLOC (alloc, query->ledger, node)
			if (alloc->job == query->id && alloc->planned == query->window.planned)
				check.on_node += alloc->tasks;
	return check;
}

cl_sum
cl_added_use(const struct cl_quota_check *check, struct cl_demand demand, int32_t tasks)
{
	int64_t nodes = !check->on_node;

	if (check->node == CL_NONE)
		nodes = cl_fewest_nodes(check->query->job, check->held.tasks + tasks) -
		        check->held.nodes;
	return demand.per_task * tasks + demand.per_node * CL_MAX(0, nodes) +
	       (check->held.tasks ? 0 : demand.once);
}

int32_t
cl_tasks_within(const struct cl_quota_check *check, struct cl_demand demand, cl_sum left)
{
	cl_sum first = cl_added_use(check, demand, 1);
	int32_t low = 1, high = CL_ANY_TASKS;

	left = CL_MAX(0, left);
	if (first > left)
		return 0;
	if (demand.per_task)
		high = (int32_t)CL_MIN(1 + (left - first) / demand.per_task, CL_ANY_TASKS);
	if (cl_added_use(check, demand, high) <= left)
		return high;
	while (low < high) {
		int32_t middle = low + (high - low) / 2 + (high - low) % 2;

		if (cl_added_use(check, demand, middle) <= left)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

void
cl_cap_tasks(struct cl_quota_check *check, int32_t max_tasks, struct cl_cause cause)
{
	check->max_tasks = CL_MIN(check->max_tasks, max_tasks);
	if (max_tasks >= check->want || !check->why)
		return;
	/* A window has several peaks, and the worst of them speaks for all. */
	for (size_t i = check->first_cause; i < check->why->count; i++) {
		struct cl_cause *known = &check->why->at[i];

		if (known->kind == cause.kind && known->subject == cause.subject) {
			if (cause.need - cause.have > known->need - known->have)
				*known = cause;
			return;
		}
	}
	cl_refuse(check->why, cause.kind, cause.subject, cause.need, cause.have);
}

void
cl_cap_by_amount(struct cl_quota_check *check, struct cl_demand demand, cl_sum left,
                 enum cl_shortfall_kind kind, uint64_t subject)
{
	cl_cap_tasks(check, cl_tasks_within(check, demand, left),
	             (struct cl_cause){ .kind = (int)kind,
	                                .subject = subject,
	                                .need = cl_added_use(check, demand, check->want),
	                                .have = CL_MAX(0, left) });
}
