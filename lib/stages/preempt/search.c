/* The whole search for one bid: room on nodes, then whatever else stands in the way. */
#include "stages/preempt/search.h"

#include "ledger/life.h"
#include "rules/allowance.h"

enum {
	FEW_HOLDS = 128,    /* up to which any set of victims in the cluster may be tried */
	SOME_HOLDS = 1024,  /* up to which that is the last resort */
	MOST_TO_SPARE = 512 /* more victims than this are not gone through again together */
};

bool
cl_is_single(const struct cl_bid *bid)
{
	const struct cl_job *job = cl_job_at(bid->ledger, bid->job);

	return job->gang == CL_NONE && cl_job_least(bid->ledger->model, job) <= 1;
}

/* Whether a job rule that no eviction can satisfy refuses a task that the bid must have. */
static bool
is_futile(struct cl_bid *bid, cl_rule_set *rules)
{
	cl_causes causes = { 0 };
	bool futile = false;

	CL_EACH (job, bid->members) {
		int32_t least = cl_job_least(bid->ledger->model, cl_job_at(bid->ledger, *job));
		struct cl_ask ask;

		causes.count = 0;
		cl_ask_as_bidder(&ask, bid, *job, 0);
		*rules |= ask.rules;
		cl_job_room(&ask, CL_MAX(least, bid->members.count == 1), &causes);
		CL_EACH (cause, causes)
			futile |= !(CL_RULE_BIT(cause->rule) & CL_ALLOWANCE_RULES) ||
			          cl_cause_is_lasting(&ask, cause);
	}
	CL_VEC_FREE(causes);
	return futile;
}

static bool
are_enough(struct cl_bid *bid, const struct cl_goal *goal, const cl_victims *victims)
{
	struct cl_attempt attempt = cl_attempt(bid);

	CL_EACH (victim, *victims)
		cl_strike(bid, victim);
	bool met = cl_goal_is_met(bid, goal);

	cl_give_up(bid, attempt);
	return met;
}

static void
accept(struct cl_verdict *verdict, uint64_t *nodes)
{
	free(verdict->nodes);
	verdict->nodes = nodes;
}

/* Returns whether the answer is as good as a search of the whole cluster would give. */
static bool
search_from_nodes(struct cl_bid *bid, cl_rule_set waived, struct cl_verdict *verdict)
{
	uint64_t *nodes = cl_alloc(bid->ledger->words + 1, sizeof(*nodes));
	struct cl_goal goal = { .job = bid->job, .node = CL_NONE, .nodes = nodes };
	struct cl_victim_choice choice = { 0 };

	cl_choose_by_nodes(bid, waived, &choice, nodes);
	verdict->choice.overlooked = goal.waived = choice.overlooked;
	bool enough = choice.found && are_enough(bid, &goal, &choice.victims);
	bool settled = cl_is_single(bid) && (enough || !choice.found);

	if (choice.found && !enough) {
		free(nodes);
		goal.nodes = nodes = NULL;
		enough = cl_widen(bid, &choice.victims);
	}
	if (enough && !settled && (choice.victims.count <= MOST_TO_SPARE || !nodes)) {
		cl_order_victims(bid, &goal, &choice.victims);
		cl_reprieve(bid, &goal, &choice.victims);
	}
	if (enough && cl_prefer_victims(bid, &choice.victims, &verdict->choice))
		accept(verdict, nodes);
	else
		free(nodes);
	CL_VEC_FREE(choice.victims);
	return settled;
}

/* What the members need beyond all that is free. */
static void
measure_total_deficit(struct cl_bid *bid, struct cl_goal *goal)
{
	cl_sum total[CL_TRACKED] = { 0 };
	cl_qty needs[CL_TRACKED];

	CL_EACH (job, bid->members) {
		cl_tracked_needs(&bid->stocks, *job,
		                 cl_job_least(bid->ledger->model, cl_job_at(bid->ledger, *job)),
		                 false, needs);
		for (size_t r = 0; r < CL_TRACKED; r++)
			total[r] += needs[r];
	}
	for (size_t r = 0; r < bid->stocks.width; r++) {
		total[r] -= bid->ledger->columns.at[bid->stocks.resources[r]].total_free;
		goal->deficit[r] = (cl_qty)CL_MAX(0, CL_MIN(total[r], INT64_MAX >> 24));
	}
}

static void
search_everywhere(struct cl_bid *bid, struct cl_verdict *verdict)
{
	struct cl_goal goal = { .job = bid->job, .node = CL_NONE };
	struct cl_victim_choice choice = { 0 };
	cl_victims victims = { 0 };

	measure_total_deficit(bid, &goal);
	cl_all_victims(bid, &victims);
	cl_choose_cheapest(bid, &goal, &victims, bid->all_steps, &choice);
	if (choice.found && cl_reprieve(bid, &goal, &choice.victims) &&
	    cl_prefer_victims(bid, &choice.victims, &verdict->choice))
		accept(verdict, NULL);
	CL_VEC_FREE(victims);
	CL_VEC_FREE(choice.victims);
}

static void
search_in_flavor(struct cl_bid *bid, struct cl_verdict *verdict)
{
	cl_rule_set rules = 0;

	if (is_futile(bid, &rules))
		return;
	cl_rights_open(bid);
	bool settled = search_from_nodes(bid, CL_ALLOWANCE_RULES, verdict);

	if (bid->ledger->like == CL_LIKE_KUBE && cl_is_single(bid))
		return;
	if (rules & CL_NEIGHBOUR_RULES && !verdict->choice.found)
		search_from_nodes(bid, CL_ALLOWANCE_RULES | CL_NEIGHBOUR_RULES, verdict);
	if (settled && !(rules & CL_NEIGHBOUR_RULES))
		return;
	if (bid->holds <= (verdict->choice.found ? FEW_HOLDS : SOME_HOLDS))
		search_everywhere(bid, verdict);
	else
		bid->gave_up |= bid->members.count > 1;
}

static cl_sym
admitted_flavor(const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->state == CL_ADMITTED ? cl_job_at(ledger, job)->flavor : 0;
}

void
cl_search_victims(struct cl_bid *bid, struct cl_verdict *verdict)
{
	cl_ledger *ledger = bid->ledger;
	cl_sym named = admitted_flavor(ledger, bid->job);
	cl_flavors flavors = named ? (cl_flavors){ 0 } : cl_flavors_of(ledger, bid->job);

	for (size_t i = 0; i < CL_MAX(flavors.count, 1); i++) {
		struct cl_attempt attempt = cl_attempt(bid);

		bid->flavor = flavors.count ? flavors.at[i].name : named;
		bid->steps = bid->all_steps;
		CL_EACH (job, bid->members) {
			cl_sym own = admitted_flavor(ledger, *job);

			cl_release_job(ledger, *job, true);
			cl_release_admission(ledger, *job);
			cl_edit_job(ledger, *job)->flavor = own ? own : bid->flavor;
		}
		search_in_flavor(bid, verdict);
		cl_give_up(bid, attempt);
	}
}
