/* The tightest topology domain that holds a group. */
#include "place/job_group.h"
#include "rules/resources.h"

struct candidate {
	cl_id domain;
	int64_t max_tasks;
};

typedef CL_VEC(struct candidate) candidate_vec;

/* How many of the first member's tasks fit stands for the size of a domain. */
struct result {
	const uint64_t *nodes;
	cl_choices roomy;    /* the nodes that take any */
	int64_t least, most; /* tasks that are like the first member's */
};

/* The nodes that are worth asking about: a glance at their resources leaves some hope. */
static uint64_t *
candidate_nodes(cl_placer *placer, const struct cl_query *query, const uint64_t *nodes)
{
	const cl_ledger *ledger = query->ledger;
	uint64_t *candidates = cl_no_nodes(ledger);

	cl_bits_or(candidates, query->allowed->bits, ledger->words);
	if (nodes)
		cl_bits_and(candidates, nodes, ledger->words);
	if (!(query->rules & CL_RULE_BIT(CL_RULE_RESOURCES)) ||
	    query->job->request->node_requests.count)
		return candidates;
	if (query->window.planned) {
		cl_earliest_fit_narrow(placer, query, candidates);
		return candidates;
	}
	cl_keep_roomy(ledger, query->needs, candidates);
	return candidates;
}

/* Whether the resources suffice for that many tasks of the query's request. */
static bool
has_resources(cl_placer *placer, const struct cl_query *query, const uint64_t *nodes, int64_t tasks)
{
	uint64_t *candidates = candidate_nodes(placer, query, nodes);

	for (cl_id node = 0; tasks > 0; node++) {
		node = cl_bit_next(candidates, query->ledger->words, node);
		if (node == CL_NONE)
			break;
		tasks -= cl_window_max_tasks(query->ledger, query->needs, node, query->window);
	}
	free(candidates);
	return tasks <= 0;
}

/*
 * A gang is tried at one instant or on one set of nodes after another, and mostly in vain. Members
 * of one request show that without a search, however else they differ: all share the shortest
 * window.
 */
static bool
is_hopeless(const struct cl_job_group *group, const uint64_t *nodes)
{
	const struct cl_group_member *end = group->members + group->count;

	for (const struct cl_group_member *first = group->members, *member; first < end;
	     first = member) {
		struct cl_query query = first->query;
		int64_t tasks = 0;

		for (member = first;
		     member < end && member->query.job->request == query.job->request; member++) {
			tasks += member->least;
			query.window.span.end =
				CL_MIN(query.window.span.end, member->query.window.span.end);
			if (member->query.allowed != query.allowed)
				query.allowed = query.ledger->node_summary.present;
		}
		if (first == group->members && member == end)
			tasks = group->least;
		if (query.rules & CL_RULE_BIT(CL_RULE_RESOURCES) &&
		    !query.job->request->node_requests.count &&
		    !has_resources(group->placer, &query, nodes, tasks))
			return true;
	}
	return false;
}

static enum cl_answer
fill_with_steps(struct cl_job_group *group, const uint64_t *nodes)
{
	if ((group->how->planned || nodes) && group->count > 1 && is_hopeless(group, nodes))
		return CL_NO;
	group->steps = group->how->steps ? group->how->steps : CL_DEFAULT_STEPS;
	return cl_fill(group, nodes);
}

static struct result
filter_each_node(const struct cl_job_group *group, const uint64_t *nodes)
{
	const struct cl_group_member *lead = &group->members[0];
	const cl_ledger *ledger = lead->query.ledger;
	struct result result = { .nodes = nodes };
	struct cl_query candidates = lead->query;
	size_t alike = 0;

	for (; alike < group->count && cl_members_alike(lead, &group->members[alike]); alike++) {
		result.least += group->members[alike].least;
		result.most += group->members[alike].most;
	}
	if (alike == group->count)
		result.least = group->least;
	if (group->how->least)
		result.most = result.least;
	/* These two can allow more as tasks are placed, and this count must be an upper bound. */
	candidates.rules &= ~(CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR));
	uint64_t *asked = candidate_nodes(group->placer, &candidates, nodes);

	CL_EACH_BIT (node, asked, ledger->words) {
		int32_t max_tasks = cl_node_max_tasks(&candidates, node, 1, NULL);

		if (max_tasks)
			CL_PUSH(result.roomy, (struct cl_choice){ node, max_tasks });
	}
	free(asked);
	return result;
}

/* Those that hold every task come first, the tightest of them first; then the roomiest others. */
static int
compare_candidates(const void *first, const void *second, void *most)
{
	const struct candidate *a = first, *b = second;
	bool a_fits_all = a->max_tasks >= *(int64_t *)most,
	     b_fits_all = b->max_tasks >= *(int64_t *)most;

	if (a_fits_all != b_fits_all)
		return b_fits_all - a_fits_all;
	return a_fits_all ? CL_COMPARE(a->max_tasks, b->max_tasks)
	                  : CL_COMPARE(b->max_tasks, a->max_tasks);
}

static candidate_vec
candidates_of(const struct cl_domains *domains, struct result *result, int64_t least)
{
	candidate_vec candidates = { 0 };

	CL_EXTEND(candidates, domains->count);
	CL_EACH (each, result->roomy) {
		cl_id domain = domains->of[each->node];

		if (domain != CL_NONE)
			candidates.at[domain].max_tasks += each->tasks;
	}
	for (cl_id domain = 0; domain < domains->count; domain++)
		candidates.at[domain].domain = domain;
	CL_KEEP_IF(each, candidates, each->max_tasks >= least);
	cl_sort(candidates.at, candidates.count, sizeof(*candidates.at), compare_candidates,
	        &result->most);
	return candidates;
}

static enum cl_answer
try_level(struct cl_job_group *group, cl_sym key, struct result *result, int64_t least)
{
	cl_ledger *ledger = group->placer->ledger;
	const struct cl_domains *domains = cl_domains_of(ledger, key);
	candidate_vec candidates = candidates_of(domains, result, least);
	uint64_t *inside = cl_no_nodes(ledger);
	enum cl_answer answer = CL_NO;

	group->steps = group->how->steps ? group->how->steps : CL_DEFAULT_STEPS;
	for (size_t i = 0; i < candidates.count && answer != CL_YES; i++) {
		memset(inside, 0, ledger->words * sizeof(*inside));
		cl_domain_add(ledger, domains, candidates.at[i].domain, inside);
		if (result->nodes)
			cl_bits_and(inside, result->nodes, ledger->words);
		enum cl_answer here = cl_fill(group, inside);

		answer = CL_MIN(answer, here);
	}
	CL_FREE_ALL(inside, candidates.at);
	return answer;
}

/* The most tasks that the group could get at all: a smaller domain is not worth losing any. */
static int64_t
most_attainable(const struct cl_job_group *group, struct result *result)
{
	cl_ledger *ledger = group->placer->ledger;
	int64_t max_tasks = 0;

	if (group->within) {
		candidate_vec candidates = candidates_of(cl_domains_of(ledger, group->within),
		                                         result, CL_MAX(result->least, 1));

		max_tasks = candidates.count ? candidates.at[0].max_tasks : 0;
		free(candidates.at);
	} else {
		max_tasks = CL_SUM(int64_t, each, result->roomy, each->tasks);
	}
	return CL_MAX(CL_MIN(max_tasks, result->most), result->least);
}

/* The levels that it would like to keep to, narrowest first, short of the one that it must. */
static cl_sym_vec
wished_levels(const struct cl_job_group *group)
{
	cl_syms topology = group->placer->ledger->model->cluster.topology;
	const struct cl_job *lead = group->members[0].query.job;
	bool reached = group->how->tight;
	cl_sym_vec keys = { 0 };

	/* Tasks that must be near each other are stuck with the domain of the first. */
	CL_EACH (term, lead->constraints->near)
		if (!term->weight && cl_selects_running(term->match, lead))
			CL_PUSH(keys, term->by);
	if (group->prefer_within && !cl_syms_have(topology, group->prefer_within))
		CL_PUSH(keys, group->prefer_within);
	for (size_t i = topology.count; i-- > 0 && topology.at[i] != group->within;) {
		reached |= topology.at[i] == group->prefer_within;
		if (reached)
			CL_PUSH(keys, topology.at[i]);
	}
	return keys;
}

enum cl_answer
cl_fill_domain(struct cl_job_group *group, const uint64_t *nodes)
{
	if (group->count == 1 && group->members[0].most == 1)
		return cl_fill(group, nodes);
	cl_sym_vec wished = wished_levels(group);

	if (!wished.count && !group->within)
		return fill_with_steps(group, nodes);
	struct result result = filter_each_node(group, nodes);
	int64_t attainable = wished.count ? most_attainable(group, &result) : 0;
	enum cl_answer answer = CL_NO;

	for (size_t i = 0; i < wished.count && answer != CL_YES; i++)
		answer = try_level(group, wished.at[i], &result, attainable);
	if (answer != CL_YES)
		answer = group->within ? try_level(group, group->within, &result, result.least)
		                       : fill_with_steps(group, nodes);
	CL_FREE_ALL(result.roomy.at, wished.at);
	return answer;
}
