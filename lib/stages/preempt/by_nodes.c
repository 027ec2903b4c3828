/* Room on nodes for all of a preemptor's tasks: each in turn where it costs least, in the best
 * domain. */
#include "ledger/devices.h"
#include "stages/preempt/search.h"

struct filling {
	struct cl_preemptor *preemptor;
	cl_rule_set waived;
	cl_ids nodes; /* with set, the domain; with no set, every node */
	uint64_t *set;
	uint64_t *used;
	struct cl_victim_choice picked;
};

static int64_t
own_minimum(const struct cl_preemptor *preemptor, cl_id job)
{
	const struct cl_job *record = cl_job_at(preemptor->ledger, job);

	return CL_MAX(cl_job_least(preemptor->ledger->model, record), record->gang == CL_NONE);
}

static size_t
node_count(const struct filling *filling)
{
	return filling->set ? filling->nodes.count : filling->preemptor->ledger->node_count;
}

static bool
is_possible(const struct filling *filling, struct cl_candidates *candidates, int64_t tasks)
{
	for (cl_id i = 0; tasks > 0 && i < node_count(filling); i++)
		tasks -= cl_most_tasks_without_victims(
			candidates, filling->set ? filling->nodes.at[i] : i, tasks);
	return tasks <= 0;
}

/* Removes the picked victims, and takes as many tasks as then fit. */
static int32_t
occupy(struct filling *filling, cl_id job, cl_id node, int32_t want)
{
	struct cl_preemptor *preemptor = filling->preemptor;
	struct cl_query query;

	CL_EACH (victim, filling->picked.victims)
		cl_remove_victim(preemptor, victim);
	cl_bit_set(filling->used, node);
	if (cl_is_single(preemptor))
		return 1;
	cl_query_as_preemptor(&query, preemptor, job, filling->waived);
	want = cl_query_is_stepwise(&query) ? 1 : want;
	int32_t max_tasks = cl_max_tasks_for_preemptor(preemptor, job, node, filling->waived);
	struct cl_alloc alloc = { .job = job,
		                  .node = node,
		                  .tasks = CL_MIN(max_tasks, want),
		                  .slot = -1,
		                  .when = query.window.span };

	if (max_tasks > 0)
		cl_take_with_devices(preemptor->ledger, &alloc);
	return alloc.tasks;
}

/* Returns how many it placed. */
static int64_t
fill_job(struct filling *filling, cl_id job, int64_t tasks, bool all_or_none)
{
	struct cl_candidates candidates;
	int64_t placed = 0;

	if (tasks <= 0)
		return 0;
	cl_candidates_open(&candidates, filling->preemptor, job, filling->waived);
	if (!all_or_none || tasks == 1 || is_possible(filling, &candidates, tasks)) {
		cl_candidates_list(&candidates, filling->nodes, filling->set);
		for (int32_t more = 1; more > 0 && placed < tasks; placed += more) {
			cl_id node = cl_candidates_pick(&candidates, &filling->picked);

			more = node == CL_NONE
			               ? 0
			               : occupy(filling, job, node, (int32_t)(tasks - placed));
		}
	}
	cl_candidates_close(&candidates);
	return placed;
}

/* What the gang lacks of its own minimum. */
static int64_t
gang_lack(const struct cl_preemptor *preemptor)
{
	const cl_ledger *ledger = preemptor->ledger;
	cl_id id = cl_job_at(ledger, preemptor->job)->gang;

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
	struct cl_preemptor *preemptor = filling->preemptor;
	int64_t placed = 0;

	CL_EACH (job, preemptor->members) {
		int64_t tasks = own_minimum(preemptor, *job);

		if (fill_job(filling, *job, tasks, true) < tasks)
			return false;
		placed += tasks;
	}
	/* A latecomer to a gang that runs already asks for one task. */
	int64_t lack = CL_MAX(gang_lack(preemptor), !placed);

	CL_EACH (job, preemptor->members)
		lack -= fill_job(filling, *job,
		                 CL_MIN(lack, cl_job_at(preemptor->ledger, *job)->tasks -
		                                      own_minimum(preemptor, *job)),
		                 false);
	return lack <= 0;
}

static void
fill(struct filling *filling, struct cl_victim_choice *choice, uint64_t *nodes)
{
	struct cl_preemptor *preemptor = filling->preemptor;
	struct cl_victim_trial attempt = cl_try_victims(preemptor);
	size_t bytes = preemptor->ledger->words * sizeof(*nodes);

	memset(filling->used, 0, bytes);
	if (fill_members(filling) && cl_prefer_removed(preemptor, attempt, choice)) {
		memcpy(nodes, filling->used, bytes);
		choice->overlooked = filling->picked.overlooked;
	}
	cl_give_up(preemptor, attempt);
}

static cl_ids
nodes_in(const struct cl_domains *domains, cl_id domain)
{
	return (cl_ids){ domains->nodes + domains->first[domain],
		         domains->first[domain + 1] - domains->first[domain] };
}

/* A guess at each domain's cost, as if every task cost what the first does on its node. */
static void
rank_domains(struct filling *filling, const struct cl_domains *domains, cl_node_costs *ranking)
{
	struct cl_preemptor *preemptor = filling->preemptor;
	struct cl_candidates candidates;
	cl_node_costs costs = { 0 };
	struct cl_node_cost candidate;

	int64_t tasks = CL_SUM(int64_t, job, preemptor->members, own_minimum(preemptor, *job));
	cl_candidates_open(&candidates, preemptor, preemptor->job, filling->waived);
	for (cl_id domain = 0; domain < domains->count; domain++) {
		struct cl_node_cost guess = { CL_NO_COST, domain };
		cl_ids nodes = nodes_in(domains, domain);
		int64_t left = CL_MAX(tasks, 1);

		costs.count = 0;
		CL_EACH (node, nodes)
			if (cl_bound_node(&candidates, *node, &candidate))
				CL_PUSH(costs, candidate);
		CL_SORT(costs, cl_node_cost_compare);
		for (size_t i = 0; i < costs.count && left > 0; i++) {
			cl_cost_add(&guess.cost, &costs.at[i].cost);
			left -= costs.count >= (size_t)tasks
			                ? 1
			                : cl_most_tasks_without_victims(&candidates,
			                                                costs.at[i].node, left);
		}
		if (left <= 0 || preemptor->members.count > 1)
			CL_PUSH(*ranking, guess);
		if (left > 0 && preemptor->members.count > 1)
			ranking->at[ranking->count - 1].cost.broken = INT32_MAX;
	}
	CL_SORT(*ranking, cl_node_cost_compare);
	CL_VEC_FREE(costs);
	cl_candidates_close(&candidates);
}

static void
fill_best_domain(struct filling *filling, cl_sym key, struct cl_victim_choice *choice,
                 uint64_t *nodes)
{
	struct cl_preemptor *preemptor = filling->preemptor;
	const struct cl_domains *domains = cl_domains_of(preemptor->ledger, key);
	cl_node_costs ranking = { 0 };

	rank_domains(filling, domains, &ranking);
	filling->set = cl_calloc(preemptor->ledger->words + 1, sizeof(*filling->set));
	for (size_t i = 0; i < ranking.count && (!choice->found || preemptor->steps > 0); i++) {
		cl_id domain = ranking.at[i].node;

		filling->nodes = nodes_in(domains, domain);
		cl_domain_add(preemptor->ledger, domains, domain, filling->set);
		fill(filling, choice, nodes);
		cl_domain_remove(preemptor->ledger, domains, domain, filling->set);
	}
	free(filling->set);
	CL_VEC_FREE(ranking);
}

static cl_sym
domain_key(const struct cl_preemptor *preemptor)
{
	const struct cl_job *job = cl_job_at(preemptor->ledger, preemptor->job);
	cl_sym key =
		job->gang == CL_NONE ? 0 : preemptor->ledger->model->gangs.at[job->gang].within;

	if (cl_is_single(preemptor))
		return 0;
	return key || preemptor->members.count > 1 ? key : job->constraints->within;
}

void
cl_choose_by_nodes(struct cl_preemptor *preemptor, cl_rule_set waived,
                   struct cl_victim_choice *choice, uint64_t *nodes)
{
	struct filling filling = { .preemptor = preemptor, .waived = waived };
	cl_sym key = domain_key(preemptor);

	filling.used = cl_calloc(preemptor->ledger->words + 1, sizeof(*filling.used));
	if (key)
		fill_best_domain(&filling, key, choice, nodes);
	else
		fill(&filling, choice, nodes);
	free(filling.used);
	CL_VEC_FREE(filling.picked.victims);
}
