/* How many tasks fit in what a quota or limit has left. */
#include "rules/allowance.h"

struct cl_claim
cl_claim_open(const struct cl_ask *ask, cl_id bucket, cl_id node, int32_t want, cl_causes *why)
{
	struct cl_claim claim = {
		.ask = ask,
		.node = node,
		.want = want,
		.room = CL_ANY_ROOM,
		.why = why,
		.first_cause = why ? why->count : 0,
		.held = cl_stake_of(ask->ledger, ask->id, bucket, ask->window.planned),
	};

	if (claim.held.tasks && node != CL_NONE)
		CL_EACH_NODE_HOLD (hold, ask->ledger, node)
			if (hold->job == ask->id && hold->planned == ask->window.planned)
				claim.on_node += hold->tasks;
	return claim;
}

cl_sum
cl_claim_cost(const struct cl_claim *claim, struct cl_demand demand, int32_t tasks)
{
	int64_t nodes = !claim->on_node;

	if (claim->node == CL_NONE)
		nodes = cl_fewest_nodes(claim->ask->job, claim->held.tasks + tasks) -
		        claim->held.nodes;
	return demand.per_task * tasks + demand.per_node * CL_MAX(0, nodes) +
	       (claim->held.tasks ? 0 : demand.once);
}

int32_t
cl_claim_fit(const struct cl_claim *claim, struct cl_demand demand, cl_sum left)
{
	cl_sum first = cl_claim_cost(claim, demand, 1);
	int32_t low = 1, high = CL_ANY_ROOM;

	left = CL_MAX(0, left);
	if (first > left)
		return 0;
	if (demand.per_task)
		high = (int32_t)CL_MIN(1 + (left - first) / demand.per_task, CL_ANY_ROOM);
	if (cl_claim_cost(claim, demand, high) <= left)
		return high;
	while (low < high) {
		int32_t middle = low + (high - low) / 2 + (high - low) % 2;

		if (cl_claim_cost(claim, demand, middle) <= left)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

void
cl_claim_cap(struct cl_claim *claim, int32_t room, struct cl_cause cause)
{
	claim->room = CL_MIN(claim->room, room);
	if (room >= claim->want || !claim->why)
		return;
	/* A window has several peaks, and the worst of them speaks for all. */
	for (size_t i = claim->first_cause; i < claim->why->count; i++) {
		struct cl_cause *known = &claim->why->at[i];

		if (known->kind == cause.kind && known->subject == cause.subject) {
			if (cause.need - cause.have > known->need - known->have)
				*known = cause;
			return;
		}
	}
	cl_refuse(claim->why, cause.kind, cause.subject, cause.need, cause.have);
}

void
cl_claim_spend(struct cl_claim *claim, struct cl_demand demand, cl_sum left,
               enum cl_allowance_kind kind, uint64_t subject)
{
	cl_claim_cap(claim, cl_claim_fit(claim, demand, left),
	             (struct cl_cause){ .kind = (int)kind,
	                                .subject = subject,
	                                .need = cl_claim_cost(claim, demand, claim->want),
	                                .have = CL_MAX(0, left) });
}
