/* Room on nodes for all of a bid's tasks: each in turn where it costs least, in the best domain. */
#include <string.h>

#include "ledger/devices.h"
#include "stages/preempt/search.h"

struct filling {
	struct cl_bid *bid;
	cl_rule_set waived;
	cl_ids nodes; /* with set, the domain; with no set, every node */
	uint64_t *set;
	uint64_t *used;
	struct cl_victim_choice picked;
};

static int64_t
own_minimum(const struct cl_bid *bid, cl_id job)
{
	const struct cl_job *record = cl_job_at(bid->ledger, job);

	return CL_MAX(cl_job_least(bid->ledger->model, record), record->gang == CL_NONE);
}

static size_t
node_count(const struct filling *filling)
{
	return filling->set ? filling->nodes.count : filling->bid->ledger->node_count;
}

static bool
is_in_reach(const struct filling *filling, struct cl_market *market, int64_t tasks)
{
	for (cl_id i = 0; tasks > 0 && i < node_count(filling); i++)
		tasks -= cl_reach(market, filling->set ? filling->nodes.at[i] : i);
	return tasks <= 0;
}

/* Strikes the picked victims, and takes as many tasks as then fit. */
static int32_t
occupy(struct filling *filling, cl_id job, cl_id node, int32_t want)
{
	struct cl_bid *bid = filling->bid;
	struct cl_ask ask;

	CL_EACH (victim, filling->picked.victims)
		cl_strike(bid, victim);
	cl_bit_set(filling->used, node);
	if (cl_is_single(bid))
		return 1;
	cl_ask_as_bidder(&ask, bid, job, filling->waived);
	want = cl_ask_is_stepwise(&ask) ? 1 : want;
	int32_t room = cl_room_for_bidder(bid, job, node, filling->waived);
	struct cl_hold hold = { .job = job,
		                .node = node,
		                .tasks = CL_MIN(room, want),
		                .slot = -1,
		                .when = ask.window.span };

	if (room > 0)
		cl_take_with_devices(bid->ledger, &hold);
	return hold.tasks;
}

/* Returns how many it placed. */
static int64_t
fill_job(struct filling *filling, cl_id job, int64_t tasks, bool all_or_none)
{
	struct cl_market market;
	int64_t placed = 0;

	if (tasks <= 0)
		return 0;
	cl_market_open(&market, filling->bid, job, filling->waived);
	if (!all_or_none || tasks == 1 || is_in_reach(filling, &market, tasks)) {
		cl_market_list(&market, filling->nodes, filling->set);
		for (int32_t more = 1; more > 0 && placed < tasks; placed += more) {
			cl_id node = cl_market_pick(&market, &filling->picked);

			more = node == CL_NONE
			               ? 0
			               : occupy(filling, job, node, (int32_t)(tasks - placed));
		}
	}
	cl_market_close(&market);
	return placed;
}

/* What the gang lacks of its own minimum. */
static int64_t
gang_lack(const struct cl_bid *bid)
{
	const cl_ledger *ledger = bid->ledger;
	cl_id id = cl_job_at(ledger, bid->job)->gang;

	if (id == CL_NONE || ledger->model->gangs.at[id].min == CL_UNSET)
		return 0;
	int64_t lack = ledger->model->gangs.at[id].min;

	CL_EACH (member, ledger->model->gangs.at[id].members) {
		if (cl_job_at(ledger, *member)->state == CL_COMPLETED)
			lack -= cl_job_at(ledger, *member)->tasks;
		else if (cl_is_entered(ledger, *member))
			lack -= cl_held_tasks(ledger, *member, false);
	}
	return lack;
}

static bool
fill_members(struct filling *filling)
{
	struct cl_bid *bid = filling->bid;
	int64_t placed = 0;

	CL_EACH (job, bid->members) {
		int64_t tasks = own_minimum(bid, *job);

		if (fill_job(filling, *job, tasks, true) < tasks)
			return false;
		placed += tasks;
	}
	/* A latecomer to a gang that runs already asks for one task. */
	int64_t lack = CL_MAX(gang_lack(bid), !placed);

	CL_EACH (job, bid->members)
		lack -= fill_job(
			filling, *job,
			CL_MIN(lack, cl_job_at(bid->ledger, *job)->tasks - own_minimum(bid, *job)),
			false);
	return lack <= 0;
}

static void
fill(struct filling *filling, struct cl_victim_choice *choice, uint64_t *nodes)
{
	struct cl_bid *bid = filling->bid;
	struct cl_attempt attempt = cl_attempt(bid);
	size_t bytes = bid->ledger->words * sizeof(*nodes);

	memset(filling->used, 0, bytes);
	if (fill_members(filling) && cl_prefer_struck(bid, attempt, choice)) {
		memcpy(nodes, filling->used, bytes);
		choice->overlooked = filling->picked.overlooked;
	}
	cl_give_up(bid, attempt);
}

static cl_ids
nodes_in(const struct cl_domains *domains, cl_id domain)
{
	return (cl_ids){ domains->nodes + domains->first[domain],
		         domains->first[domain + 1] - domains->first[domain] };
}

/* A guess at each domain's price, as if every task cost what the first does on its node. */
static void
rank_domains(struct filling *filling, const struct cl_domains *domains, cl_quotes *ranking)
{
	struct cl_bid *bid = filling->bid;
	struct cl_market market;
	cl_quotes quotes = { 0 };
	struct cl_quote quote;
	int64_t tasks = 0;

	CL_EACH (job, bid->members)
		tasks += own_minimum(bid, *job);
	cl_market_open(&market, bid, bid->job, filling->waived);
	for (cl_id domain = 0; domain < domains->count; domain++) {
		struct cl_quote guess = { CL_NO_PRICE, domain };
		cl_ids nodes = nodes_in(domains, domain);
		int64_t left = CL_MAX(tasks, 1);

		quotes.count = 0;
		CL_EACH (node, nodes)
			if (cl_quote(&market, *node, &quote))
				CL_PUSH(quotes, quote);
		CL_SORT(quotes, cl_quote_compare);
		for (size_t i = 0; i < quotes.count && left > 0; i++) {
			cl_price_add(&guess.price, &quotes.at[i].price);
			left -= quotes.count >= (size_t)tasks
			                ? 1
			                : cl_reach(&market, quotes.at[i].node);
		}
		if (left <= 0 || bid->members.count > 1)
			CL_PUSH(*ranking, guess);
		if (left > 0 && bid->members.count > 1)
			ranking->at[ranking->count - 1].price.broken = INT32_MAX;
	}
	CL_SORT(*ranking, cl_quote_compare);
	CL_VEC_FREE(quotes);
	cl_market_close(&market);
}

static void
fill_best_domain(struct filling *filling, cl_sym key, struct cl_victim_choice *choice,
                 uint64_t *nodes)
{
	struct cl_bid *bid = filling->bid;
	const struct cl_domains *domains = cl_domains_of(bid->ledger, key);
	cl_quotes ranking = { 0 };

	rank_domains(filling, domains, &ranking);
	filling->set = cl_alloc(bid->ledger->words + 1, sizeof(*filling->set));
	for (size_t i = 0; i < ranking.count && (!choice->found || bid->steps > 0); i++) {
		cl_id domain = ranking.at[i].node;

		filling->nodes = nodes_in(domains, domain);
		cl_domain_add(bid->ledger, domains, domain, filling->set);
		fill(filling, choice, nodes);
		cl_domain_remove(bid->ledger, domains, domain, filling->set);
	}
	free(filling->set);
	CL_VEC_FREE(ranking);
}

static cl_sym
domain_key(const struct cl_bid *bid)
{
	const struct cl_job *job = cl_job_at(bid->ledger, bid->job);
	cl_sym key = job->gang == CL_NONE ? 0 : bid->ledger->model->gangs.at[job->gang].within;

	if (cl_is_single(bid))
		return 0;
	return key || bid->members.count > 1 ? key : job->terms->within;
}

void
cl_choose_by_nodes(struct cl_bid *bid, cl_rule_set waived, struct cl_victim_choice *choice,
                   uint64_t *nodes)
{
	struct filling filling = { .bid = bid, .waived = waived };
	cl_sym key = domain_key(bid);

	filling.used = cl_alloc(bid->ledger->words + 1, sizeof(*filling.used));
	if (key)
		fill_best_domain(&filling, key, choice, nodes);
	else
		fill(&filling, choice, nodes);
	free(filling.used);
	CL_VEC_FREE(filling.picked.victims);
}
