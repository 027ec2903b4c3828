/* A depth-first search for a group's minimums, a task at a time, bounded in steps. */
#include "ledger/devices.h"
#include "place/job_group.h"

/* The search recurses once for each task. */
enum { MOST_TASKS = 2000 };

/* Under these rules, what a node can take depends on nothing but its free amounts. */
#define SYMMETRIC_RULES (CL_JOB_RULES | CL_STATIC_RULES | CL_RULE_BIT(CL_RULE_RESOURCES))
/* These can allow more once another task is placed. */
#define GROWING_RULES (CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR))

struct search {
	struct cl_job_group *group;
	cl_id_vec nodes; /* those that some member can use */
	bool symmetric, ordered;
	bool incomplete; /* it does not try every device */
	cl_id_vec tried; /* a stack: the nodes that each open level has tried */
};

static bool
is_plain(const struct cl_group_member *member)
{
	const struct cl_query *query = &member->query;
	cl_rule_set idle = CL_RULE_BIT(CL_RULE_EXCLUSIVE) | CL_RULE_BIT(CL_RULE_OTHERS_APART) |
	                   CL_RULE_BIT(CL_RULE_DEVICES);

	/* Those three apply to every gang, in case; here is whether they have anything to say. */
	if (query->job->constraints->exclusive || query->ledger->exclusive ||
	    query->ledger->counters->carrying || query->ledger->shared_devices ||
	    cl_device_use(query->job->request) > CL_WHOLE_DEVICES ||
	    query->job->request->device_memory || query->job->request->device_within)
		return false;
	return !(query->rules & ~(SYMMETRIC_RULES | idle | CL_RULE_BIT(CL_RULE_WITHIN))) &&
	       !query->job->constraints->within && !query->job->request->node_requests.count &&
	       !query->window.planned && !query->ledger->planned;
}

/* Adds the nodes with room for the member, and returns how many tasks that is at most. */
static int64_t
mark_usable(const struct cl_group_member *member, const uint64_t *nodes, uint64_t *usable)
{
	struct cl_query relaxed = member->query;
	int64_t total = 0;

	relaxed.rules &= ~GROWING_RULES;
	CL_EACH_BIT (node, nodes ? nodes : relaxed.allowed->bits, relaxed.ledger->words) {
		int32_t max_tasks = cl_node_max_tasks(&relaxed, node, 1, NULL);

		if (max_tasks > 0)
			cl_bit_set(usable, node);
		total += max_tasks;
	}
	return total;
}

/* Whether each run of alike members has room, taken by itself. */
static bool
enough_tasks_fit(const struct cl_job_group *group, const uint64_t *nodes, uint64_t *usable)
{
	int64_t possible = 0;

	for (size_t i = 0, end; i < group->count; i = end) {
		int64_t max_tasks = mark_usable(&group->members[i], nodes, usable), least = 0,
			most = 0;

		for (end = i; end < group->count &&
		              cl_members_alike(&group->members[i], &group->members[end]);
		     end++) {
			least += group->members[end].least;
			most += cl_job_max_tasks(&group->members[end].query, 1, NULL)
			                ? group->members[end].most
			                : 0;
		}
		/* A cap on each node is each member's own, so alike members do not share it. */
		if (group->members[i].query.job->constraints->max_per_node)
			max_tasks *= (int64_t)(end - i);
		if (max_tasks < least)
			return false;
		possible += CL_MIN(max_tasks, most);
	}
	return possible >= group->least;
}

static cl_qty
per_task(const struct cl_query *query, size_t resource)
{
	CL_EACH (need, query->needs)
		if (need->resource == resource)
			return need->per_task;
	return 0;
}

static bool
totals_suffice(const struct search *search)
{
	const struct cl_job_group *group = search->group;
	const cl_ledger *ledger = group->placer->ledger;

	for (size_t resource = 0; resource < ledger->columns.count; resource++) {
		const struct cl_column *column = &ledger->columns.at[resource];
		cl_sum left = 0;

		if (!column->free)
			continue;
		CL_EACH (node, search->nodes)
			left += CL_MAX(
				(group->how->planned ? column->capacity : column->free)[*node], 0);
		for (size_t i = 0; i < group->count; i++)
			left -= (cl_sum)per_task(&group->members[i].query, resource) *
			        group->members[i].least;
		if (left < 0)
			return false;
	}
	return true;
}

static bool
are_equivalent(const struct cl_job_group *group, cl_id a, cl_id b)
{
	CL_EACH (column, group->placer->ledger->columns)
		if (column->free && column->free[a] != column->free[b])
			return false;
	for (size_t i = 0; i < group->count; i++)
		if (cl_bit(group->members[i].query.allowed->bits, a) !=
		    cl_bit(group->members[i].query.allowed->bits, b))
			return false;
	return true;
}

static bool
tried_equivalent(struct search *search, size_t first, cl_id node)
{
	for (size_t i = first; search->symmetric && i < search->tried.count; i++)
		if (are_equivalent(search->group, search->tried.at[i], node))
			return true;
	return false;
}

static bool descend(struct search *, size_t index, size_t from, int64_t spare);

static bool
try_node(struct search *search, size_t index, size_t position, int64_t spare)
{
	struct cl_job_group *group = search->group;
	struct cl_group_member *member = &group->members[index];
	cl_mark mark = cl_trial(group->placer->ledger);

	spare -= member->placed >= member->least;
	cl_member_take(group, member, (struct cl_choice){ search->nodes.at[position], 1 });
	if (descend(search, index, search->ordered ? position : 0, spare)) {
		cl_keep(group->placer->ledger, mark);
		return true;
	}
	member->placed--;
	cl_rollback(group->placer->ledger, mark);
	return false;
}

static bool
place_another(struct search *search, size_t index, size_t from, int64_t spare)
{
	const struct cl_query *query = &search->group->members[index].query;
	size_t first = search->tried.count;
	bool found = false;

	if (cl_job_max_tasks(query, 1, NULL) < 1)
		return false;
	for (size_t i = from; i < search->nodes.count && !found && search->group->steps-- > 0;
	     i++) {
		cl_id node = search->nodes.at[i];

		if (cl_node_max_tasks(query, node, 1, NULL) < 1 ||
		    tried_equivalent(search, first, node))
			continue;
		CL_PUSH(search->tried, node);
		found = try_node(search, index, i, spare);
	}
	search->tried.count = first;
	return found;
}

/*
 * spare is how many tasks the group needs beyond its members' own minimums. Alike tasks take nodes
 * in order, from the one at from, since swapping two of them changes nothing.
 */
static bool
descend(struct search *search, size_t index, size_t from, int64_t spare)
{
	struct cl_job_group *group = search->group;

	for (; index < group->count && group->steps > 0; index++) {
		const struct cl_group_member *member = &group->members[index], *next = member + 1;

		if (member->placed < member->least)
			return place_another(search, index, from, spare);
		if (spare > 0 && member->placed < member->most &&
		    place_another(search, index, from, spare))
			return true;
		if (index + 1 == group->count || member->most > 1 || next->most > 1 ||
		    !member->least || !next->least || !cl_members_alike(member, next))
			from = 0;
	}
	return index == group->count && spare <= 0;
}

/* Each task takes the first devices that suit it, which may be the only ones that suit another. */
static bool
claim_alike(const struct cl_job_group *group, const struct cl_group_member *member)
{
	const struct cl_request *own = member->query.job->request;

	for (const struct cl_group_member *other = group->members; other < member; other++)
		if (cl_has_claims(other->query.job->request))
			return other->query.job->request->claims.at == own->claims.at &&
			       other->query.job->request->volumes.at == own->volumes.at;
	return true;
}

static enum cl_answer
run(struct search *search)
{
	struct cl_job_group *group = search->group;
	int64_t spare = group->least;

	if (!totals_suffice(search))
		return CL_NO;
	if (group->least > MOST_TASKS)
		return CL_MAYBE;
	for (const struct cl_group_member *member = group->members;
	     member < group->members + group->count; member++) {
		spare -= member->least;
		search->symmetric &= is_plain(member);
		search->ordered &= !(member->query.rules & GROWING_RULES);
		search->incomplete |=
			cl_device_use(member->query.job->request) > CL_WHOLE_DEVICES ||
			(cl_has_claims(member->query.job->request) && !claim_alike(group, member));
	}
	if (descend(search, 0, 0, spare))
		return CL_YES;
	return group->steps <= 0 || search->incomplete ? CL_MAYBE : CL_NO;
}

enum cl_answer
cl_search(struct cl_job_group *group, const uint64_t *nodes)
{
	cl_ledger *ledger = group->placer->ledger;
	struct search search = { .group = group, .symmetric = true, .ordered = true };
	uint64_t *usable = cl_no_nodes(ledger);
	enum cl_answer answer = CL_NO;

	if (enough_tasks_fit(group, nodes, usable)) {
		CL_EACH_BIT (node, usable, ledger->words)
			CL_PUSH(search.nodes, node);
		answer = run(&search);
	}
	CL_FREE_ALL(usable, search.nodes.at, search.tried.at);
	return answer;
}
