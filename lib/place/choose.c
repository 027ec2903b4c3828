/* The node for a job's next task. */
#include "ledger/devices.h"
#include "place/weighted_score.h"
#include "rules/resources.h"

/* After this many of the best nodes have been refused, it pays to ask about all the rest. */
enum { LAZY_TRIES = 8 };
/* Asking this many nodes costs less than bringing the earliest fit of all up to date. */
enum { FEW_NODES = 16 };

static uint64_t *
allowed_among(cl_placer *placer, const struct cl_query *query, const uint64_t *nodes)
{
	size_t words = query->ledger->words;

	memcpy(placer->candidates, query->allowed->bits, words * sizeof(uint64_t));
	if (nodes)
		cl_bits_and(placer->candidates, nodes, words);
	return placer->candidates;
}

/* Applies the rules that can judge many nodes at once, and returns those that are left to ask. */
static cl_rule_set
narrow_quickly(const struct cl_query *query, uint64_t *nodes)
{
	cl_rule_set slow = query->rules & CL_NODE_RULES;

	CL_EACH_RULE (id, slow)
		if (cl_rules[id]->narrow) {
			cl_rules[id]->narrow(query, nodes);
			slow &= ~CL_RULE_BIT(id);
		}
	return slow;
}

static struct cl_choice
best_by_score(const struct cl_query *query, struct cl_ranking *ranking, uint64_t *nodes,
              cl_rule_set slow, int32_t want)
{
	for (int tries = 0;; tries++) {
		/* A ranking knows only requests, and would offer one full device after another. */
		if (tries == 1 && slow & CL_RULE_BIT(CL_RULE_DEVICES) &&
		    cl_device_use(query->job->request) > CL_WHOLE_DEVICES)
			cl_drop_full_devices(query->ledger, query->job->request, nodes);
		if (tries == LAZY_TRIES)
			cl_narrow(query, slow, nodes);
		cl_id node = cl_ranking_best(ranking, query, nodes);

		if (node == CL_NONE)
			return (struct cl_choice){ CL_NONE, 0 };
		int32_t max_tasks = cl_node_max_tasks(query, node, want, NULL);

		if (max_tasks > 0)
			return (struct cl_choice){ node, ranking->scorer->packs
				                                 ? CL_MIN(max_tasks, want)
				                                 : 1 };
		cl_bit_clear(nodes, node);
	}
}

static const struct cl_scorer *
scorer_for(const cl_placer *placer, const struct cl_query *query, const struct cl_scorer *asked)
{
	if (placer->scheduler->scorer)
		return placer->scheduler->scorer(asked);
	if (asked)
		return asked;
	return cl_query_profile(query) == &cl_blank_profile ? cl_scorers[0] : &cl_profile_scorer;
}

static struct cl_choice
choose_now(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
           uint64_t *nodes, int32_t want)
{
	struct cl_ranking *ranking =
		cl_ranking_of(placer, query, scorer_for(placer, query, how->scorer));
	struct cl_notes *scores =
		how->scores && !cl_held_tasks(query->ledger, query->id, false) ? how->scores : NULL;
	unsigned preferences = cl_preferences_of(query);

	ranking->ties_from = placer->chance
	                             ? (cl_id)cl_random_below(placer->chance,
	                                                      CL_MAX(query->ledger->node_count, 1))
	                             : 0;
	cl_bits_and(nodes, ranking->fits, query->ledger->words);
	cl_rule_set slow = narrow_quickly(query, nodes);

	if (!preferences && !scores)
		return best_by_score(query, ranking, nodes, slow, want);
	if (!ranking->is_loose && !query->ledger->planned &&
	    !query->job->request->node_requests.count)
		slow &= ~CL_RULE_BIT(
			CL_RULE_RESOURCES); /* the ranking has said all that it would */
	cl_narrow(query, slow, nodes);
	return (struct cl_choice){
		cl_weighted_score_best(placer, query, ranking, nodes, preferences, scores), 1
	};
}

/* A plan prefers nodes that are of no use now, which leaves the most for backfill. */
static int32_t
planning_score(const struct cl_query *query, cl_id node)
{
	double idle = 0;

	CL_EACH (need, query->needs) {
		const struct cl_column *column = &query->ledger->columns.at[need->resource];

		if (need->resource != CL_PODS && column->free && column->free[node] > 0)
			idle += (double)column->free[node] / (double)column->capacity[node];
	}
	return CL_TOP_SCORE - (int32_t)(CL_TOP_SCORE * idle / (double)(query->needs.count + 1));
}

static void
narrow_for_plan(cl_placer *placer, const struct cl_query *query, uint64_t *nodes)
{
	if (cl_bits_common(nodes, nodes, query->ledger->words) > FEW_NODES)
		cl_earliest_fit_narrow(placer, query, nodes);
	narrow_quickly(query, nodes);
}

static struct cl_choice
choose_later(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
             uint64_t *nodes, int32_t want)
{
	void *state = how->scorer ? cl_scorer_state(placer, how->scorer) : NULL;
	struct cl_choice choice = { CL_NONE, 0 };
	int32_t best = -1;

	narrow_for_plan(placer, query, nodes);
	CL_EACH_BIT (node, nodes, query->ledger->words) {
		int32_t score = how->scorer ? CL_TOP_SCORE : planning_score(query, node);

		if (score <= best)
			continue;
		int32_t max_tasks = cl_node_max_tasks(query, node, want, NULL);

		if (max_tasks && how->scorer)
			score = how->scorer->score(state, query, node);
		if (!max_tasks || score <= best)
			continue;
		best = score;
		choice = (struct cl_choice){ node, !how->scorer || how->scorer->packs
			                                   ? CL_MIN(max_tasks, want)
			                                   : 1 };
		if (best == CL_TOP_SCORE)
			break;
	}
	return choice;
}

static void
order_now(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
          uint64_t *nodes, cl_heap *order)
{
	const struct cl_scorer *scorer = scorer_for(placer, query, how->scorer);

	if ((!scorer->packs && !cl_fills_a_node(query->ledger, query->needs)) || placer->chance ||
	    how->scores || cl_preferences_of(query))
		return;
	struct cl_ranking *ranking = cl_ranking_of(placer, query, scorer);

	cl_bits_and(nodes, ranking->fits, query->ledger->words);
	narrow_quickly(query, nodes);
	CL_EACH_BIT (node, nodes, query->ledger->words)
		CL_PUSH(*order,
		        (struct cl_heap_item){ -cl_ranking_score(ranking, query, node), node, 0 });
}

void
cl_order_nodes(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
               const uint64_t *among, cl_heap *order)
{
	uint64_t *nodes = allowed_among(placer, query, among);

	if (!query->window.planned) {
		order_now(placer, query, how, nodes, order);
	} else if (!how->scorer) {
		narrow_for_plan(placer, query, nodes);
		CL_EACH_BIT (node, nodes, query->ledger->words)
			CL_PUSH(*order,
			        (struct cl_heap_item){ -planning_score(query, node), node, 0 });
	}
	cl_heap_sort(order);
}

struct cl_choice
cl_choose(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
          const uint64_t *nodes, int32_t want)
{
	/* With one node there is nothing to score. */
	if (query->ledger->node_count == 1 && !how->scores) {
		int32_t max_tasks =
			!nodes || nodes[0] ? cl_node_max_tasks(query, 0, want, NULL) : 0;

		return (struct cl_choice){ max_tasks ? 0 : CL_NONE, CL_MIN(max_tasks, want) };
	}
	uint64_t *candidates = allowed_among(placer, query, nodes);

	return (query->window.planned ? choose_later : choose_now)(placer, query, how, candidates,
	                                                           want);
}

void
cl_take_choice(cl_placer *placer, const struct cl_query *query, const struct cl_how *how,
               struct cl_choice choice)
{
	const struct cl_scorer *scorer = how->scorer;
	struct cl_alloc alloc = { .job = query->id,
		                  .node = choice.node,
		                  .tasks = choice.tasks,
		                  .slot = -1,
		                  .planned = query->window.planned,
		                  .when = query->window.span };

	if (!alloc.planned)
		alloc.when = cl_span_of(alloc.when.start, cl_expected_run(query->job));
	if (cl_device_use(query->job->request) == CL_NO_DEVICE &&
	    !cl_has_claims(query->job->request)) {
		cl_take(query->ledger, &alloc);
		return;
	}
	if (scorer && scorer->device && alloc.tasks == 1 &&
	    cl_device_use(query->job->request) > CL_WHOLE_DEVICES) {
		int index = scorer->device(cl_scorer_state(placer, scorer), query, choice.node);

		alloc.devices = index < 0 ? 0 : UINT64_C(1) << index;
		if (!cl_devices_are_free(query->ledger, &alloc))
			alloc.devices = 0;
	}
	cl_take_with_devices(query->ledger, &alloc);
}
