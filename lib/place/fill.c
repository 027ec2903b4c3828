/* Placing a unit on given nodes: greedily, and by a search where greed fails and may be wrong. */
#include "place/unit.h"

/* Nodes that are set aside for a run of alike members. */
struct allotment {
	cl_choices choices;
	size_t next;
	const struct cl_unit_member *owner;
};

void
cl_member_take(struct cl_unit *unit, struct cl_unit_member *member, struct cl_choice choice)
{
	cl_take_choice(unit->placer, &member->ask, unit->how, choice);
	member->placed += choice.tasks;
}

static void
allot(const struct cl_unit *unit, struct allotment *allotment, const struct cl_unit_member *member,
      const uint64_t *nodes)
{
	int64_t tasks = 0;

	if (allotment->owner && allotment->owner <= member &&
	    cl_members_alike(allotment->owner, member))
		return;
	for (const struct cl_unit_member *alike = member;
	     alike < unit->members + unit->count && cl_members_alike(member, alike); alike++)
		tasks += (unit->how->least && alike->least ? alike->least : alike->most) -
		         alike->placed;
	allotment->owner = member;
	allotment->next = allotment->choices.count = 0;
	cl_allot_tightly(&member->ask, nodes, tasks, &allotment->choices);
}

/* Choosing the nodes of a wide plan one by one would look at every node each time. */
static void
allot_plan(const struct cl_unit *unit, struct allotment *allotment, const struct cl_ask *ask,
           const uint64_t *nodes, int32_t tasks)
{
	allotment->next = allotment->choices.count = 0;
	if (tasks > 1 && !unit->how->scorer && !cl_ask_is_stepwise(ask))
		cl_allot_later(unit->placer, ask, nodes, tasks, &allotment->choices);
}

/* The rules may have come to refuse a node since it was allotted. */
static struct cl_choice
next_allotted(struct allotment *allotment, const struct cl_ask *ask, int32_t want)
{
	for (; allotment->next < allotment->choices.count; allotment->next++) {
		struct cl_choice *choice = &allotment->choices.at[allotment->next];
		int32_t tasks = CL_MIN(want, choice->tasks);
		int32_t room = tasks ? cl_node_room(ask, choice->node, tasks, NULL) : 0;

		tasks = CL_MIN(tasks, room);
		choice->tasks -= tasks;
		if (tasks)
			return (struct cl_choice){ choice->node, tasks };
	}
	return (struct cl_choice){ CL_NONE, 0 };
}

/* A member with a domain of its own inside a gang's is a unit within the unit. */
static bool
needs_own_domain(const struct cl_unit *unit, const struct cl_unit_member *member)
{
	const struct cl_terms *terms = member->ask.job->terms;

	return !member->placed && member->most > 1 && (terms->within || terms->prefer_within) &&
	       (unit->count > 1 || terms->within != unit->within ||
	        terms->prefer_within != unit->prefer_within);
}

static void
grow_in_own_domain(const struct cl_unit *unit, struct cl_unit_member *member, int32_t tasks,
                   const uint64_t *nodes)
{
	const struct cl_terms *terms = member->ask.job->terms;
	struct cl_unit_member part = { .ask = member->ask,
		                       .least = CL_MAX(member->least, 1),
		                       .most = tasks };
	struct cl_unit inner = { .placer = unit->placer,
		                 .how = unit->how,
		                 .members = &part,
		                 .count = 1,
		                 .least = part.least,
		                 .within = terms->within,
		                 .prefer_within = terms->prefer_within };

	if (cl_fill_domain(&inner, nodes) == CL_YES)
		member->placed = part.placed;
}

/* Places as many as it can of the member's tasks, up to this many in all. */
static void
grow(struct cl_unit *unit, struct cl_unit_member *member, int32_t tasks, const uint64_t *nodes,
     struct allotment *allotment)
{
	const struct cl_ask *ask = &member->ask;

	if (member->placed >= tasks)
		return;
	if (needs_own_domain(unit, member)) {
		grow_in_own_domain(unit, member, tasks, nodes);
		return;
	}
	if (unit->how->tight && (unit->count > 1 || member->most > 1))
		allot(unit, allotment, member, nodes);
	else if (ask->window.planned && ask->ledger->node_count > 1)
		allot_plan(unit, allotment, ask, nodes, tasks - member->placed);
	while (member->placed < tasks) {
		int32_t want = tasks - member->placed;
		int32_t allowed = ask->rules & CL_JOB_RULES ? cl_job_room(ask, want, NULL) : want;

		want = CL_MIN(want, allowed);
		if (want == 0)
			return;
		struct cl_choice choice = next_allotted(allotment, ask, want);

		if (choice.node == CL_NONE)
			choice = cl_choose(unit->placer, ask, unit->how, nodes, want);
		if (choice.node == CL_NONE)
			return;
		cl_member_take(unit, member, choice);
	}
}

/* Every member's own minimum comes before any member's further tasks. */
static bool
meet_minimums(struct cl_unit *unit, const uint64_t *nodes, struct allotment *allotment)
{
	int64_t missing = unit->least;

	for (struct cl_unit_member *member = unit->members; member < unit->members + unit->count;
	     member++) {
		/* With no other member to leave room for, it may as well take its fill at once. */
		grow(unit, member,
		     unit->count == 1 && !unit->how->least ? member->most : member->least, nodes,
		     allotment);
		if (member->placed < member->least)
			return false;
		missing -= member->placed;
	}
	for (struct cl_unit_member *member = unit->members;
	     missing > 0 && member < unit->members + unit->count; member++) {
		int32_t before = member->placed;

		grow(unit, member, (int32_t)CL_MIN(before + missing, member->most), nodes,
		     allotment);
		missing -= member->placed - before;
	}
	return missing <= 0;
}

/* Alike tasks under at most one rule across domains: taking any that fits never costs another. */
static bool
greed_is_exact(const struct cl_unit *unit)
{
	const struct cl_unit_member *lead = &unit->members[0];
	const struct cl_terms *terms = lead->ask.job->terms;
	bool counts_per_job = terms->within || terms->max_per_node || terms->exclusive ||
	                      lead->ask.job->size->node_requests.count;
	size_t crossing = 0;

	for (size_t i = 0; unit->count > 1 && i < unit->count; i++)
		if (!cl_members_alike(lead, &unit->members[i]) ||
		    (counts_per_job && unit->members[i].most > 1))
			return false;
	CL_EACH (term, terms->spread)
		crossing += !term->soft;
	CL_EACH (term, terms->apart)
		crossing += !term->weight && term->by &&
		            !cl_domains_of(lead->ask.ledger, term->by)->single;
	return unit->least == 1 || crossing <= 1;
}

static void
start_again(struct cl_unit *unit, cl_mark mark)
{
	cl_rollback(unit->placer->ledger, mark);
	for (size_t i = 0; i < unit->count; i++)
		unit->members[i].placed = 0;
}

static bool
try_greedily(struct cl_unit *unit, const uint64_t *nodes, struct allotment *allotment)
{
	cl_mark mark = cl_trial(unit->placer->ledger);

	if (meet_minimums(unit, nodes, allotment)) {
		cl_keep(unit->placer->ledger, mark);
		return true;
	}
	start_again(unit, mark);
	allotment->owner = NULL;
	allotment->choices.count = 0;
	return false;
}

/* A limit on the number of nodes can refuse the nodes that a score picks, and allow the fewest. */
static bool
try_fewest_nodes(struct cl_unit *unit, const uint64_t *nodes, struct allotment *allotment)
{
	const struct cl_how *given = unit->how;
	struct cl_how tight = *given;

	if (given->tight || unit->least == 1 ||
	    !(unit->members[0].ask.rules & CL_RULE_BIT(CL_RULE_NODE_LIMIT)))
		return false;
	tight.tight = true;
	unit->how = &tight;
	bool met = try_greedily(unit, nodes, allotment);

	unit->how = given;
	return met;
}

enum cl_answer
cl_fill(struct cl_unit *unit, const uint64_t *nodes)
{
	struct allotment allotment = { 0 };
	enum cl_answer answer = CL_YES;

	if (!try_greedily(unit, nodes, &allotment) && !try_fewest_nodes(unit, nodes, &allotment))
		answer = greed_is_exact(unit) ? CL_NO : cl_search(unit, nodes);
	if (answer == CL_YES && !unit->how->least && unit->count > 1)
		for (struct cl_unit_member *member = unit->members;
		     member < unit->members + unit->count; member++)
			grow(unit, member, member->most, nodes, &allotment);
	free(allotment.choices.at);
	return answer;
}
