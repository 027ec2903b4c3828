/* Placing a group on given nodes: greedily, and by a search where greed fails and may be wrong. */
#include "place/job_group.h"

/* Nodes that are set aside for a run of alike members. */
struct allotment {
	cl_choices choices;
	size_t next;
	const struct cl_group_member *owner;
};

void
cl_member_take(struct cl_job_group *group, struct cl_group_member *member, struct cl_choice choice)
{
	cl_take_choice(group->placer, &member->query, group->how, choice);
	member->placed += choice.tasks;
}

static void
allot(const struct cl_job_group *group, struct allotment *allotment,
      const struct cl_group_member *member, const uint64_t *nodes)
{
	int64_t tasks = 0;

	if (allotment->owner && allotment->owner <= member &&
	    cl_members_alike(allotment->owner, member))
		return;
	for (const struct cl_group_member *alike = member;
	     alike < group->members + group->count && cl_members_alike(member, alike); alike++)
		tasks += (group->how->least && alike->least ? alike->least : alike->most) -
		         alike->placed;
	allotment->owner = member;
	allotment->next = allotment->choices.count = 0;
	cl_allot_tightly(&member->query, nodes, tasks, &allotment->choices);
}

static int32_t
tasks_allowed(const struct cl_query *query, int32_t want)
{
	int32_t allowed = query->rules & CL_JOB_RULES ? cl_job_max_tasks(query, want, NULL) : want;

	return CL_MIN(want, allowed);
}

/* Otherwise, what the limits and quotas allow at first stays allowed as the tasks are placed. */
static bool
caps_depend_on_nodes(const struct cl_query *query)
{
	return !CL_CACHING || query->rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT);
}

static int32_t
still_allowed(const struct cl_query *query, int32_t want)
{
	return caps_depend_on_nodes(query) ? tasks_allowed(query, want) : want;
}

static bool
is_wide(const struct cl_query *query, int32_t tasks)
{
	/* For fewer, a start's cached scores find each node sooner than all can be sorted. */
	enum { MANY_TASKS = 16 };

	return tasks >= (query->window.planned ? 2 : MANY_TASKS) && query->ledger->node_count > 1 &&
	       !cl_query_is_stepwise(query);
}

/* Choosing the nodes of a wide job one by one would look at many of them each time. */
static void
grow_in_order(struct cl_job_group *group, struct cl_group_member *member, int32_t tasks,
              const uint64_t *nodes)
{
	const struct cl_query *query = &member->query;
	cl_heap *order = &group->placer->node_order;

	order->count = 0;
	cl_order_nodes(group->placer, query, group->how, nodes, order);
	for (size_t i = 0; i < order->count && member->placed < tasks; i++) {
		int32_t want = still_allowed(query, tasks - member->placed);

		if (want == 0)
			return;
		int32_t max_tasks = cl_node_max_tasks(query, order->at[i].id, want, NULL);

		if (max_tasks > 0)
			cl_member_take(
				group, member,
				(struct cl_choice){ order->at[i].id, CL_MIN(max_tasks, want) });
	}
}

/* The rules may have come to refuse a node since it was allotted. */
static struct cl_choice
next_allotted(struct allotment *allotment, const struct cl_query *query, int32_t want)
{
	for (; allotment->next < allotment->choices.count; allotment->next++) {
		struct cl_choice *choice = &allotment->choices.at[allotment->next];
		int32_t tasks = CL_MIN(want, choice->tasks);
		int32_t max_tasks = tasks ? cl_node_max_tasks(query, choice->node, tasks, NULL) : 0;

		tasks = CL_MIN(tasks, max_tasks);
		choice->tasks -= tasks;
		if (tasks)
			return (struct cl_choice){ choice->node, tasks };
	}
	return (struct cl_choice){ CL_NONE, 0 };
}

/* A member with a domain of its own inside a gang's is a group within the group. */
static bool
needs_own_domain(const struct cl_job_group *group, const struct cl_group_member *member)
{
	const struct cl_constraints *constraints = member->query.job->constraints;

	return !member->placed && member->most > 1 &&
	       (constraints->within || constraints->prefer_within) &&
	       (group->count > 1 || constraints->within != group->within ||
	        constraints->prefer_within != group->prefer_within);
}

static void
grow_in_own_domain(const struct cl_job_group *group, struct cl_group_member *member, int32_t tasks,
                   const uint64_t *nodes)
{
	const struct cl_constraints *constraints = member->query.job->constraints;
	struct cl_group_member part = { .query = member->query,
		                        .least = CL_MAX(member->least, 1),
		                        .most = tasks };
	struct cl_job_group inner = { .placer = group->placer,
		                      .how = group->how,
		                      .members = &part,
		                      .count = 1,
		                      .least = part.least,
		                      .within = constraints->within,
		                      .prefer_within = constraints->prefer_within };

	if (cl_fill_domain(&inner, nodes) == CL_YES)
		member->placed = part.placed;
}

/* Places as many as it can of the member's tasks, up to this many in all. */
static void
grow(struct cl_job_group *group, struct cl_group_member *member, int32_t tasks,
     const uint64_t *nodes, struct allotment *allotment)
{
	const struct cl_query *query = &member->query;

	if (member->placed >= tasks)
		return;
	if (needs_own_domain(group, member)) {
		grow_in_own_domain(group, member, tasks, nodes);
		return;
	}
	if (!caps_depend_on_nodes(query))
		tasks = member->placed + tasks_allowed(query, tasks - member->placed);
	if (group->how->tight && (group->count > 1 || member->most > 1))
		allot(group, allotment, member, nodes);
	else if (is_wide(query, tasks - member->placed))
		grow_in_order(group, member, tasks, nodes);
	while (member->placed < tasks) {
		int32_t want = still_allowed(query, tasks - member->placed);

		if (want == 0)
			return;
		struct cl_choice choice = next_allotted(allotment, query, want);

		if (choice.node == CL_NONE)
			choice = cl_choose(group->placer, query, group->how, nodes, want);
		if (choice.node == CL_NONE)
			return;
		cl_member_take(group, member, choice);
	}
}

/* Every member's own minimum comes before any member's further tasks. */
static bool
meet_minimums(struct cl_job_group *group, const uint64_t *nodes, struct allotment *allotment)
{
	int64_t missing = group->least;

	for (struct cl_group_member *member = group->members;
	     member < group->members + group->count; member++) {
		/* With no other member to leave room for, it may as well take its fill at once. */
		grow(group, member,
		     group->count == 1 && !group->how->least ? member->most : member->least, nodes,
		     allotment);
		if (member->placed < member->least)
			return false;
		missing -= member->placed;
	}
	for (struct cl_group_member *member = group->members;
	     missing > 0 && member < group->members + group->count; member++) {
		int32_t before = member->placed;

		grow(group, member, (int32_t)CL_MIN(before + missing, member->most), nodes,
		     allotment);
		missing -= member->placed - before;
	}
	return missing <= 0;
}

/* Alike tasks under at most one rule across domains: taking any that fits never costs another. */
static bool
greed_is_exact(const struct cl_job_group *group)
{
	const struct cl_group_member *lead = &group->members[0];
	const struct cl_constraints *constraints = lead->query.job->constraints;
	bool counts_per_job = constraints->within || constraints->max_per_node ||
	                      constraints->exclusive ||
	                      lead->query.job->request->node_requests.count;

	for (size_t i = 0; group->count > 1 && i < group->count; i++)
		if (!cl_members_alike(lead, &group->members[i]) ||
		    (counts_per_job && group->members[i].most > 1))
			return false;
	size_t crossing = CL_SUM(size_t, term, constraints->spread, !term->soft);
	CL_EACH (term, constraints->apart)
		crossing += !term->weight && term->by &&
		            !cl_domains_of(lead->query.ledger, term->by)->single;
	return group->least == 1 || crossing <= 1;
}

static void
start_again(struct cl_job_group *group, cl_mark mark)
{
	cl_rollback(group->placer->ledger, mark);
	for (size_t i = 0; i < group->count; i++)
		group->members[i].placed = 0;
}

static bool
try_greedily(struct cl_job_group *group, const uint64_t *nodes, struct allotment *allotment)
{
	cl_mark mark = cl_trial(group->placer->ledger);

	if (meet_minimums(group, nodes, allotment)) {
		cl_keep(group->placer->ledger, mark);
		return true;
	}
	start_again(group, mark);
	allotment->owner = NULL;
	allotment->choices.count = 0;
	return false;
}

/* A limit on the number of nodes can refuse the nodes that a score picks, and allow the fewest. */
static bool
try_fewest_nodes(struct cl_job_group *group, const uint64_t *nodes, struct allotment *allotment)
{
	const struct cl_how *given = group->how;
	struct cl_how tight = *given;

	if (given->tight || group->least == 1 ||
	    !(group->members[0].query.rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT)))
		return false;
	tight.tight = true;
	group->how = &tight;
	bool met = try_greedily(group, nodes, allotment);

	group->how = given;
	return met;
}

enum cl_answer
cl_fill(struct cl_job_group *group, const uint64_t *nodes)
{
	struct allotment allotment = { 0 };
	enum cl_answer answer = CL_YES;

	if (!try_greedily(group, nodes, &allotment) && !try_fewest_nodes(group, nodes, &allotment))
		answer = greed_is_exact(group) ? CL_NO : cl_search(group, nodes);
	if (answer == CL_YES && !group->how->least && group->count > 1)
		for (struct cl_group_member *member = group->members;
		     member < group->members + group->count; member++)
			grow(group, member, member->most, nodes, &allotment);
	free(allotment.choices.at);
	return answer;
}
