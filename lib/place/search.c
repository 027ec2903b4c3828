/* A depth-first search for a unit's minimums, a task at a time, bounded in steps. */
#include "ledger/devices.h"
#include "ledger/tally.h"
#include "place/unit.h"

/* The search recurses once for each task. */
enum { MOST_TASKS = 2000 };

/* Under these rules, what a node can take depends on nothing but its free amounts. */
#define SYMMETRIC_RULES (CL_JOB_RULES | CL_STATIC_RULES | CL_RULE_BIT(CL_RULE_RESOURCES))
/* These can allow more once another task is placed. */
#define GROWING_RULES (CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR))

struct search {
	struct cl_unit *unit;
	cl_id_vec nodes; /* those that some member can use */
	bool symmetric, ordered;
	bool incomplete; /* it does not try every device */
	cl_id_vec tried; /* a stack: the nodes that each open level has tried */
};

static bool
is_plain(const struct cl_unit_member *member)
{
	const struct cl_ask *ask = &member->ask;
	cl_rule_set idle = CL_RULE_BIT(CL_RULE_EXCLUSIVE) | CL_RULE_BIT(CL_RULE_OTHERS_APART) |
	                   CL_RULE_BIT(CL_RULE_DEVICES);

	/* Those three apply to every gang, in case; here is whether they have anything to say. */
	if (ask->job->terms->exclusive || ask->ledger->exclusive ||
	    ask->ledger->tallies->carrying || ask->ledger->shared_devices ||
	    cl_device_use(ask->job->size) > CL_WHOLE_DEVICES || ask->job->size->device_memory ||
	    ask->job->size->device_within)
		return false;
	return !(ask->rules & ~(SYMMETRIC_RULES | idle | CL_RULE_BIT(CL_RULE_WITHIN))) &&
	       !ask->job->terms->within && !ask->job->size->node_requests.count &&
	       !ask->window.planned && !ask->ledger->planned;
}

/* Adds the nodes with room for the member, and returns how many tasks that is at most. */
static int64_t
mark_usable(const struct cl_unit_member *member, const uint64_t *nodes, uint64_t *usable)
{
	struct cl_ask hopeful = member->ask;
	int64_t total = 0;

	hopeful.rules &= ~GROWING_RULES;
	CL_EACH_BIT (node, nodes ? nodes : hopeful.allowed->bits, hopeful.ledger->words) {
		int32_t room = cl_node_room(&hopeful, node, 1, NULL);

		if (room > 0)
			cl_bit_set(usable, node);
		total += room;
	}
	return total;
}

/* Whether each run of alike members has room, taken by itself. */
static bool
rooms_suffice(const struct cl_unit *unit, const uint64_t *nodes, uint64_t *usable)
{
	int64_t possible = 0;

	for (size_t i = 0, end; i < unit->count; i = end) {
		int64_t room = mark_usable(&unit->members[i], nodes, usable), least = 0, most = 0;

		for (end = i;
		     end < unit->count && cl_members_alike(&unit->members[i], &unit->members[end]);
		     end++) {
			least += unit->members[end].least;
			most += cl_job_room(&unit->members[end].ask, 1, NULL)
			                ? unit->members[end].most
			                : 0;
		}
		/* A cap on each node is each member's own, so alike members do not share that room.
		 */
		if (unit->members[i].ask.job->terms->max_per_node)
			room *= (int64_t)(end - i);
		if (room < least)
			return false;
		possible += CL_MIN(room, most);
	}
	return possible >= unit->least;
}

static cl_qty
per_task(const struct cl_ask *ask, size_t resource)
{
	CL_EACH (need, ask->needs)
		if (need->resource == resource)
			return need->per_task;
	return 0;
}

static bool
totals_suffice(const struct search *search)
{
	const struct cl_unit *unit = search->unit;
	const cl_ledger *ledger = unit->placer->ledger;

	for (size_t resource = 0; resource < ledger->columns.count; resource++) {
		const struct cl_column *column = &ledger->columns.at[resource];
		cl_sum left = 0;

		if (!column->free)
			continue;
		CL_EACH (node, search->nodes)
			left += CL_MAX(
				(unit->how->planned ? column->capacity : column->free)[*node], 0);
		for (size_t i = 0; i < unit->count; i++)
			left -= (cl_sum)per_task(&unit->members[i].ask, resource) *
			        unit->members[i].least;
		if (left < 0)
			return false;
	}
	return true;
}

static bool
are_twins(const struct cl_unit *unit, cl_id a, cl_id b)
{
	cl_ledger *ledger = unit->placer->ledger;

	CL_EACH (column, ledger->columns)
		if (column->free && column->free[a] != column->free[b])
			return false;
	for (size_t i = 0; i < unit->count; i++)
		if (cl_bit(unit->members[i].ask.allowed->bits, a) !=
		    cl_bit(unit->members[i].ask.allowed->bits, b))
			return false;
	return true;
}

static bool
has_twin_tried(struct search *search, size_t first, cl_id node)
{
	for (size_t i = first; search->symmetric && i < search->tried.count; i++)
		if (are_twins(search->unit, search->tried.at[i], node))
			return true;
	return false;
}

static bool descend(struct search *, size_t index, size_t from, int64_t spare);

static bool
try_node(struct search *search, size_t index, size_t position, int64_t spare)
{
	struct cl_unit *unit = search->unit;
	struct cl_unit_member *member = &unit->members[index];
	cl_mark mark = cl_trial(unit->placer->ledger);

	spare -= member->placed >= member->least;
	cl_member_take(unit, member, (struct cl_choice){ search->nodes.at[position], 1 });
	if (descend(search, index, search->ordered ? position : 0, spare)) {
		cl_keep(unit->placer->ledger, mark);
		return true;
	}
	member->placed--;
	cl_rollback(unit->placer->ledger, mark);
	return false;
}

static bool
place_another(struct search *search, size_t index, size_t from, int64_t spare)
{
	const struct cl_ask *ask = &search->unit->members[index].ask;
	size_t first = search->tried.count;
	bool found = false;

	if (cl_job_room(ask, 1, NULL) < 1)
		return false;
	for (size_t i = from; i < search->nodes.count && !found && search->unit->steps-- > 0; i++) {
		cl_id node = search->nodes.at[i];

		if (cl_node_room(ask, node, 1, NULL) < 1 || has_twin_tried(search, first, node))
			continue;
		CL_PUSH(search->tried, node);
		found = try_node(search, index, i, spare);
	}
	search->tried.count = first;
	return found;
}

/*
 * spare is how many tasks the unit needs beyond its members' own minimums. Alike tasks take nodes
 * in order, from the one at from, since swapping two of them changes nothing.
 */
static bool
descend(struct search *search, size_t index, size_t from, int64_t spare)
{
	struct cl_unit *unit = search->unit;

	for (; index < unit->count && unit->steps > 0; index++) {
		const struct cl_unit_member *member = &unit->members[index], *next = member + 1;

		if (member->placed < member->least)
			return place_another(search, index, from, spare);
		if (spare > 0 && member->placed < member->most &&
		    place_another(search, index, from, spare))
			return true;
		if (index + 1 == unit->count || member->most > 1 || next->most > 1 ||
		    !member->least || !next->least || !cl_members_alike(member, next))
			from = 0;
	}
	return index == unit->count && spare <= 0;
}

static enum cl_answer
run(struct search *search)
{
	struct cl_unit *unit = search->unit;
	int64_t spare = unit->least;

	if (!totals_suffice(search))
		return CL_NO;
	if (unit->least > MOST_TASKS)
		return CL_MAYBE;
	for (const struct cl_unit_member *member = unit->members;
	     member < unit->members + unit->count; member++) {
		spare -= member->least;
		search->symmetric &= is_plain(member);
		search->ordered &= !(member->ask.rules & GROWING_RULES);
		search->incomplete |= cl_device_use(member->ask.job->size) > CL_WHOLE_DEVICES;
	}
	if (descend(search, 0, 0, spare))
		return CL_YES;
	return unit->steps <= 0 || search->incomplete ? CL_MAYBE : CL_NO;
}

enum cl_answer
cl_search(struct cl_unit *unit, const uint64_t *nodes)
{
	cl_ledger *ledger = unit->placer->ledger;
	struct search search = { .unit = unit, .symmetric = true, .ordered = true };
	uint64_t *usable = cl_no_nodes(ledger);
	enum cl_answer answer = CL_NO;

	if (rooms_suffice(unit, nodes, usable)) {
		CL_EACH_BIT (node, usable, ledger->words)
			CL_PUSH(search.nodes, node);
		answer = run(&search);
	}
	free(usable);
	free(search.nodes.at);
	free(search.tried.at);
	return answer;
}
