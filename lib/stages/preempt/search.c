/* The whole search for one preemptor: room on nodes, then whatever else stands in the way. */
#include "stages/preempt/search.h"

#include "ledger/commit.h"
#include "ledger/life.h"
#include "rules/quota_or_limit.h"
#include "stages/preempt/policy.h"

enum {
	FEW_ALLOCS = 128,   /* up to which any set of victims in the cluster may be tried */
	SOME_ALLOCS = 1024, /* up to which that is the last resort */
	MOST_TO_SPARE = 512 /* more victims than this are not gone through again together */
};

bool
cl_is_single(const struct cl_preemptor *preemptor)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, preemptor->job);

	return job->gang == CL_NONE && cl_job_least(preemptor->ledger->model, job) <= 1;
}

/* Whether a job rule that no eviction can satisfy refuses a task that the preemptor must have.
 * A workload gets quota only from other workloads, which is no search over nodes. */
static bool
is_futile(struct cl_preemptor *preemptor, cl_rule_set *rules)
{
	cl_causes causes = { 0 };
	bool futile = false;

	CL_EACH (job, preemptor->members) {
		int32_t least =
			cl_job_least(preemptor->ledger->model, cl_job_at(preemptor->ledger, *job));
		struct cl_query query;

		causes.count = 0;
		cl_query_as_preemptor(&query, preemptor, *job, 0);
		*rules |= query.rules;
		cl_job_max_tasks(&query, CL_MAX(least, preemptor->members.count == 1), &causes);
		CL_EACH (cause, causes)
			futile |= !(CL_RULE_BIT(cause->rule) & CL_QUOTA_OR_LIMIT_RULES) ||
			          cl_awaits_queue(query.job) || cl_cause_is_lasting(&query, cause);
	}
	CL_VEC_FREE(causes);
	return futile;
}

static bool
are_enough(struct cl_preemptor *preemptor, const struct cl_goal *goal, const cl_victims *victims)
{
	struct cl_victim_trial attempt = cl_try_victims(preemptor);

	CL_EACH (victim, *victims)
		cl_remove_victim(preemptor, victim);
	bool met = cl_goal_is_met(preemptor, goal);

	cl_give_up(preemptor, attempt);
	return met;
}

static void
accept(struct cl_preemption_choice *chosen, uint64_t *nodes)
{
	free(chosen->nodes);
	chosen->nodes = nodes;
}

/* Returns whether the answer is as good as a search of the whole cluster would give. */
static bool
search_from_nodes(struct cl_preemptor *preemptor, cl_rule_set waived,
                  struct cl_preemption_choice *chosen)
{
	uint64_t *nodes = cl_calloc(preemptor->ledger->words + 1, sizeof(*nodes));
	struct cl_goal goal = { .job = preemptor->job, .node = CL_NONE, .nodes = nodes };
	struct cl_victim_choice choice = { 0 };

	cl_choose_by_nodes(preemptor, waived, &choice, nodes);
	chosen->choice.overlooked = goal.waived = choice.overlooked;
	bool enough = choice.found && are_enough(preemptor, &goal, &choice.victims);
	bool settled = cl_is_single(preemptor) && (enough || !choice.found);

	if (choice.found && !enough) {
		free(nodes);
		goal.nodes = nodes = NULL;
		enough = cl_add_remote_victims(preemptor, &choice.victims);
	}
	if (enough && !settled && (choice.victims.count <= MOST_TO_SPARE || !nodes)) {
		cl_order_victims(preemptor, &goal, &choice.victims);
		cl_reprieve(preemptor, &goal, &choice.victims);
	}
	if (enough && cl_prefer_victims(preemptor, &choice.victims, &chosen->choice))
		accept(chosen, nodes);
	else
		free(nodes);
	CL_VEC_FREE(choice.victims);
	return settled;
}

/* What the members need beyond all that is free. */
static void
measure_total_deficit(struct cl_preemptor *preemptor, struct cl_goal *goal)
{
	cl_sum total[CL_TRACKED] = { 0 };
	cl_qty needs[CL_TRACKED];

	CL_EACH (job, preemptor->members) {
		cl_tracked_needs(
			&preemptor->index, *job,
			cl_job_least(preemptor->ledger->model, cl_job_at(preemptor->ledger, *job)),
			false, needs);
		for (size_t r = 0; r < CL_TRACKED; r++)
			total[r] += needs[r];
	}
	for (size_t r = 0; r < preemptor->index.width; r++) {
		total[r] -= preemptor->ledger->columns.at[preemptor->index.resources[r]].total_free;
		goal->deficit[r] = (cl_qty)CL_MAX(0, CL_MIN(total[r], INT64_MAX >> 24));
	}
}

/* What a tenant cannot lose alone, it cannot lose with more. */
static bool
can_go_alone(struct cl_preemptor *preemptor, const struct cl_victim *victim)
{
	struct cl_victim_trial attempt = cl_try_victims(preemptor);
	bool can = cl_remove_victim(preemptor, victim);

	cl_give_up(preemptor, attempt);
	return can;
}

static void
search_everywhere(struct cl_preemptor *preemptor, struct cl_preemption_choice *chosen)
{
	struct cl_goal goal = { .job = preemptor->job, .node = CL_NONE };
	struct cl_victim_choice choice = { .found = chosen->choice.found,
		                           .cost = chosen->choice.cost };
	cl_victims victims = { 0 };

	measure_total_deficit(preemptor, &goal);
	cl_all_victims(preemptor, &victims);
	if (preemptor->by_shares)
		CL_KEEP_IF(victim, victims, can_go_alone(preemptor, victim));
	if (chosen->choice.found || cl_could_make_room(preemptor, &victims))
		cl_choose_cheapest(preemptor, &goal, &victims, (cl_victim_list){ 0 },
		                   preemptor->all_steps, &choice);
	bool is_better = choice.found && (!chosen->choice.found ||
	                                  cl_cost_compare(&choice.cost, &chosen->choice.cost) < 0);

	if (is_better && cl_reprieve(preemptor, &goal, &choice.victims) &&
	    cl_prefer_victims(preemptor, &choice.victims, &chosen->choice))
		accept(chosen, NULL);
	CL_VEC_FREE(victims);
	CL_VEC_FREE(choice.victims);
}

static void
search_in_flavor(struct cl_preemptor *preemptor, struct cl_preemption_choice *chosen)
{
	cl_rule_set rules = 0;

	if (cl_was_out_of_reach(preemptor) || is_futile(preemptor, &rules))
		return;
	cl_permissions_open(preemptor);
	/* One task is soon searched for, until a search of this pass has had to look beyond nodes.
	 */
	if (preemptor->by_shares && preemptor->allocs <= SOME_ALLOCS &&
	    (preemptor->by_cost || !cl_is_single(preemptor)) && cl_is_out_of_reach(preemptor)) {
		cl_jobs_by_cost_open(preemptor);
		return;
	}
	bool settled = search_from_nodes(preemptor, CL_QUOTA_OR_LIMIT_RULES, chosen);

	if (preemptor->index.policy->one_node && cl_is_single(preemptor))
		return;
	if (rules & CL_NEIGHBOUR_RULES && !chosen->choice.found)
		search_from_nodes(preemptor, CL_QUOTA_OR_LIMIT_RULES | CL_NEIGHBOUR_RULES, chosen);
	if (settled && !(rules & CL_NEIGHBOUR_RULES))
		return;
	if (preemptor->allocs <= (chosen->choice.found ? FEW_ALLOCS : SOME_ALLOCS))
		search_everywhere(preemptor, chosen);
	else
		preemptor->gave_up |= preemptor->members.count > 1;
}

void
cl_search_victims(struct cl_preemptor *preemptor, struct cl_preemption_choice *chosen)
{
	cl_ledger *ledger = preemptor->ledger;
	struct cl_flavorings flavorings;

	cl_count_flavorings(&flavorings, ledger, preemptor->job);
	for (size_t i = 0; i < flavorings.count; i++) {
		struct cl_victim_trial attempt = cl_try_victims(preemptor);

		preemptor->flavor = cl_flavoring(&flavorings, ledger, preemptor->job, i);
		preemptor->steps = preemptor->all_steps;
		CL_EACH (job, preemptor->members) {
			cl_sym flavor = cl_flavoring(&flavorings, ledger, *job, i);

			cl_release_job(ledger, *job, true);
			cl_release_admission(ledger, *job);
			cl_edit_job(ledger, *job)->flavor = flavor;
		}
		search_in_flavor(preemptor, chosen);
		cl_give_up(preemptor, attempt);
	}
}
