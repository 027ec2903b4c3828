/* The native choice of victims for one task on one node. */
#include "stages/preempt/policy.h"

enum { NODES_TO_TRY = 16 }; /* the share of a preemptor's steps that one node may take */

void
cl_measure_deficit(struct cl_candidates *candidates, struct cl_goal *goal)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	struct cl_window window = cl_window_now(preemptor->ledger, candidates->job);

	for (size_t r = 0; r < preemptor->index.width; r++) {
		cl_qty free = cl_least_free(preemptor->ledger, goal->node,
		                            preemptor->index.resources[r], window);

		goal->deficit[r] =
			candidates->needs[r] > CL_MAX(free, 0) ? candidates->needs[r] - free : 0;
	}
}

/* What is leaving counts as gone. Of that, the job then waits only for what it needs. */
void
cl_choose_on_node(struct cl_candidates *candidates, struct cl_goal *goal,
                  struct cl_victim_choice *choice)
{
	struct cl_preemptor *preemptor = candidates->preemptor;
	struct cl_victim_trial attempt = cl_try_victims(preemptor);
	cl_victims *potential = &candidates->potential, awaited = { 0 };
	size_t kept = 0;

	CL_EACH (victim, *potential) {
		if (victim->loss != CL_AWAIT)
			potential->at[kept++] = *victim;
		else if (cl_remove_victim(preemptor, victim))
			CL_PUSH(awaited, *victim);
	}
	potential->count = kept;
	cl_measure_deficit(candidates, goal);
	cl_choose_cheapest(preemptor, goal, potential, candidates->more,
	                   preemptor->steps > 0 ? preemptor->all_steps / NODES_TO_TRY : 0, choice);
	cl_give_up(preemptor, attempt);
	if (choice->found && awaited.count) {
		memset(goal->deficit, 0, sizeof(goal->deficit));
		cl_order_victims(preemptor, goal, &awaited);
		CL_APPEND(awaited, choice->victims);
		choice->found = false;
		if (cl_reprieve(preemptor, goal, &awaited))
			cl_prefer_victims(preemptor, &awaited, choice);
	}
	CL_VEC_FREE(awaited);
}

const struct cl_preemption cl_native_preemption = {
	.is_immune = cl_is_uninterruptible,
	.cost = cl_cost_victim,
	.select_victims = cl_choose_on_node,
	.reads_more = true,
	.awaits_any = true,
};
