/* Requests must fit in what is free, in every resource and for the whole of the window. */
#include "rules/resources.h"

int32_t
cl_window_max_tasks(cl_ledger *ledger, cl_needs needs, cl_id node, struct cl_window window)
{
	int32_t least = CL_ANY_TASKS;

	for (size_t i = 0; i < needs.count && least; i++) {
		int32_t tasks = cl_tasks_in(
			cl_least_free(ledger, node, needs.at[i].resource, window), &needs.at[i]);

		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
refuse(const struct cl_query *query, cl_id node, const struct cl_need *need, int32_t want,
       cl_causes *why)
{
	const cl_qty *free_now = query->ledger->columns.at[need->resource].free;
	cl_sum amount = (cl_sum)need->per_task * want + need->per_node;
	cl_qty now = free_now ? free_now[node] : 0;

	if (!query->window.planned && now < amount)
		cl_refuse(why, CL_TOO_LITTLE_FREE, need->resource, amount, now);
	else
		cl_refuse(why, query->window.planned ? CL_TOO_LITTLE_FREE : CL_PLANNED_FOR_OTHERS,
		          need->resource, amount,
		          cl_least_free(query->ledger, node, need->resource, query->window));
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_TASKS;

	for (size_t i = 0; i < query->needs.count && (least || why); i++) {
		struct cl_need need = query->needs.at[i];

		if (need.per_node &&
		    cl_alloc_on(query->ledger, query->id, node, query->window.planned))
			need.per_node = 0;
		if ((!need.per_node && !need.per_task) || need.is_claimed)
			continue;
		int32_t tasks = cl_tasks_in(
			cl_least_free(query->ledger, node, need.resource, query->window), &need);

		if (why && tasks < want)
			refuse(query, node, &need, want, why);
		least = CL_MIN(least, tasks);
	}
	return least;
}

void
cl_keep_roomy(const cl_ledger *ledger, cl_needs needs, uint64_t *nodes)
{
	CL_EACH (need, needs) {
		const cl_qty *left = ledger->columns.at[need->resource].free;

		if (left)
			cl_bits_at_least(nodes, left, need->per_task + need->per_node,
			                 ledger->words);
		else
			memset(nodes, 0, ledger->words * sizeof(*nodes));
	}
}

/* Where no plan is, the columns have the answer. */
static void
refuse_sets(const struct cl_query *query, uint64_t *nodes, struct cl_refusals *refusals)
{
	const cl_ledger *ledger = query->ledger;

	if (query->window.planned || query->job->request->node_requests.count)
		return;
	uint64_t *lacking = cl_no_nodes(ledger);

	CL_EACH (need, query->needs) {
		const cl_qty *left = ledger->columns.at[need->resource].free;

		if (!need->per_task || need->is_claimed)
			continue;
		memcpy(lacking, nodes, ledger->words * sizeof(*nodes));
		cl_keep_roomy(ledger, (cl_needs){ need, 1 }, lacking);
		for (size_t word = 0; word < ledger->words; word++)
			lacking[word] =
				nodes[word] & ~lacking[word] & ~ledger->planned_nodes.at[word];
		refusals->refuse(refusals,
		                 (struct cl_cause){ .kind = CL_TOO_LITTLE_FREE,
		                                    .subject = need->resource,
		                                    .need = need->per_task },
		                 lacking, left);
	}
	cl_bits_and(nodes, ledger->planned_nodes.at, ledger->words);
	free(lacking);
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (cause->subject == CL_PODS && cause->kind == CL_TOO_LITTLE_FREE && cause->have <= 0) {
		cl_text_puts(text, "the node has all the pods that it may");
		return;
	}
	cl_text_puts(text, "it needs ");
	cl_text_amount(text, cause->subject, cause->need);
	cl_text_printf(text, " %s, and ", cl_resource_name(cause->subject));
	if (cause->have > 0) {
		cl_text_puts(text, "at most ");
		cl_text_amount(text, cause->subject, cause->have);
	} else {
		cl_text_puts(text, "none");
	}
	cl_text_puts(text, cause->kind == CL_TOO_LITTLE_FREE
	                           ? " is free"
	                           : " stays free of plans for as long as it may run");
}

const struct cl_rule cl_resources_rule = {
	.name = "resources",
	.code = CL_CAPACITY,
	.max_tasks = max_tasks,
	.refuse_sets = refuse_sets,
	.describe = describe,
};
