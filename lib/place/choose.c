/* The node for a job's next task. */
#include <string.h>

#include "ledger/devices.h"
#include "place/blend.h"

/* After this many of the best nodes have been refused, it pays to ask about all the rest. */
enum { LAZY_TRIES = 8 };
/* Asking this many nodes costs less than bringing the horizon of all up to date. */
enum { FEW_NODES = 16 };

static uint64_t *
allowed_among(cl_placer *placer, const struct cl_ask *ask, const uint64_t *nodes)
{
	size_t words = ask->ledger->words;

	memcpy(placer->candidates, ask->allowed->bits, words * sizeof(uint64_t));
	if (nodes)
		cl_bits_and(placer->candidates, nodes, words);
	return placer->candidates;
}

/* Applies the rules that can judge many nodes at once, and returns those that are left to ask. */
static cl_rule_set
narrow_quickly(const struct cl_ask *ask, uint64_t *nodes)
{
	cl_rule_set slow = ask->rules & CL_NODE_RULES;

	CL_EACH_RULE (id, slow)
		if (cl_rules[id]->narrow) {
			cl_rules[id]->narrow(ask, nodes);
			slow &= ~CL_RULE_BIT(id);
		}
	return slow;
}

static struct cl_choice
best_by_score(const struct cl_ask *ask, struct cl_ranking *ranking, uint64_t *nodes,
              cl_rule_set slow, int32_t want)
{
	for (int tries = 0;; tries++) {
		/* A ranking knows only requests, and would offer one full device after another. */
		if (tries == 1 && slow & CL_RULE_BIT(CL_RULE_DEVICES) &&
		    cl_device_use(ask->job->size) > CL_WHOLE_DEVICES)
			cl_drop_full_devices(ask->ledger, ask->job->size, nodes);
		if (tries == LAZY_TRIES)
			cl_narrow(ask, slow, nodes);
		cl_id node = cl_ranking_best(ranking, ask, nodes);

		if (node == CL_NONE)
			return (struct cl_choice){ CL_NONE, 0 };
		int32_t room = cl_node_room(ask, node, want, NULL);

		if (room > 0)
			return (struct cl_choice){ node, ranking->scorer->packs ? CL_MIN(room, want)
				                                                : 1 };
		cl_bit_clear(nodes, node);
	}
}

static struct cl_choice
choose_now(cl_placer *placer, const struct cl_ask *ask, const struct cl_how *how, uint64_t *nodes,
           int32_t want)
{
	struct cl_ranking *ranking =
		cl_ranking_of(placer, ask, cl_scorer_for(ask->ledger, how->scorer));
	struct cl_notes *scores =
		how->scores && !cl_held_tasks(ask->ledger, ask->id, false) ? how->scores : NULL;
	unsigned wishes = cl_wishes_of(ask);

	cl_bits_and(nodes, ranking->fits, ask->ledger->words);
	cl_rule_set slow = narrow_quickly(ask, nodes);

	if (!wishes && !scores)
		return best_by_score(ask, ranking, nodes, slow, want);
	if (!ask->ledger->planned && !ask->job->size->node_requests.count)
		slow &= ~CL_RULE_BIT(
			CL_RULE_RESOURCES); /* the ranking has said all that it would */
	cl_narrow(ask, slow, nodes);
	return (struct cl_choice){ cl_blend_best(placer, ask, ranking, nodes, wishes, scores), 1 };
}

/* A plan prefers nodes that are of no use now, which leaves the most for backfill. */
static int32_t
planning_score(const struct cl_ask *ask, cl_id node)
{
	double idle = 0;

	CL_EACH (need, ask->needs) {
		const struct cl_column *column = &ask->ledger->columns.at[need->resource];

		if (need->resource != CL_PODS && column->free && column->free[node] > 0)
			idle += (double)column->free[node] / (double)column->capacity[node];
	}
	return CL_TOP_SCORE - (int32_t)(CL_TOP_SCORE * idle / (double)(ask->needs.count + 1));
}

static void
narrow_for_plan(cl_placer *placer, const struct cl_ask *ask, uint64_t *nodes)
{
	if (cl_bit_count(nodes, ask->ledger->words) > FEW_NODES)
		cl_horizon_narrow(placer, ask, nodes);
	narrow_quickly(ask, nodes);
}

static struct cl_choice
choose_later(cl_placer *placer, const struct cl_ask *ask, const struct cl_how *how, uint64_t *nodes,
             int32_t want)
{
	void *state = how->scorer ? cl_scorer_state(placer, how->scorer) : NULL;
	struct cl_choice choice = { CL_NONE, 0 };
	int32_t best = -1;

	narrow_for_plan(placer, ask, nodes);
	CL_EACH_BIT (node, nodes, ask->ledger->words) {
		int32_t score = how->scorer ? CL_TOP_SCORE : planning_score(ask, node);

		if (score <= best)
			continue;
		int32_t room = cl_node_room(ask, node, want, NULL);

		if (room && how->scorer)
			score = how->scorer->score(state, ask, node);
		if (!room || score <= best)
			continue;
		best = score;
		choice = (struct cl_choice){ node, !how->scorer || how->scorer->packs
			                                   ? CL_MIN(room, want)
			                                   : 1 };
		if (best == CL_TOP_SCORE)
			break;
	}
	return choice;
}

void
cl_allot_later(cl_placer *placer, const struct cl_ask *ask, const uint64_t *among, int32_t tasks,
               cl_choices *choices)
{
	uint64_t *nodes = allowed_among(placer, ask, among);
	cl_heap *order = &placer->by_planning_score;

	narrow_for_plan(placer, ask, nodes);
	order->count = 0;
	CL_EACH_BIT (node, nodes, ask->ledger->words)
		cl_heap_push(order, (struct cl_heap_item){ -planning_score(ask, node), node, 0 });
	while (tasks && order->count) {
		cl_id node = cl_heap_pop(order).id;
		int32_t room = cl_node_room(ask, node, tasks, NULL);

		room = CL_MIN(room, tasks);
		if (room)
			CL_PUSH(*choices, (struct cl_choice){ node, room });
		tasks -= room;
	}
}

struct cl_choice
cl_choose(cl_placer *placer, const struct cl_ask *ask, const struct cl_how *how,
          const uint64_t *nodes, int32_t want)
{
	/* With one node there is nothing to score. */
	if (ask->ledger->node_count == 1 && !how->scores) {
		int32_t room = !nodes || nodes[0] ? cl_node_room(ask, 0, want, NULL) : 0;

		return (struct cl_choice){ room ? 0 : CL_NONE, CL_MIN(room, want) };
	}
	uint64_t *candidates = allowed_among(placer, ask, nodes);

	return (ask->window.planned ? choose_later : choose_now)(placer, ask, how, candidates,
	                                                         want);
}

void
cl_take_choice(cl_placer *placer, const struct cl_ask *ask, const struct cl_how *how,
               struct cl_choice choice)
{
	const struct cl_scorer *scorer = how->scorer;
	struct cl_hold hold = { .job = ask->id,
		                .node = choice.node,
		                .tasks = choice.tasks,
		                .slot = -1,
		                .planned = ask->window.planned,
		                .when = ask->window.span };

	if (!hold.planned)
		hold.when = cl_span_of(hold.when.start, ask->job->time_limit);
	if (scorer && scorer->device && hold.tasks == 1 &&
	    cl_device_use(ask->job->size) > CL_WHOLE_DEVICES) {
		int index = scorer->device(cl_scorer_state(placer, scorer), ask, choice.node);

		hold.devices = index < 0 ? 0 : UINT64_C(1) << index;
		if (!cl_devices_are_free(ask->ledger, &hold))
			hold.devices = 0;
	}
	cl_take_with_devices(ask->ledger, &hold);
}
