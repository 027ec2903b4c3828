/* The tightest topology domain that holds a unit. */
#include <string.h>

#include "ledger/tally.h"
#include "place/unit.h"
#include "rules/resources.h"

enum { DEFAULT_STEPS = 200000 };

struct candidate {
	cl_id domain;
	int64_t room;
};

typedef CL_VEC(struct candidate) candidate_vec;

/* The room for the first member's tasks stands for the size of a domain. */
struct survey {
	const uint64_t *nodes;
	int32_t *room;       /* by node */
	int64_t least, most; /* tasks that are like the first member's */
};

/* The nodes that are worth asking about: a glance at their resources leaves some hope. */
static uint64_t *
hopeful_nodes(cl_placer *placer, const struct cl_ask *ask, const uint64_t *nodes)
{
	const cl_ledger *ledger = ask->ledger;
	uint64_t *hopeful = cl_no_nodes(ledger);

	cl_bits_or(hopeful, ask->allowed->bits, ledger->words);
	if (nodes)
		cl_bits_and(hopeful, nodes, ledger->words);
	if (!(ask->rules & CL_RULE_BIT(CL_RULE_RESOURCES)) || ask->job->size->node_requests.count)
		return hopeful;
	if (ask->window.planned) {
		cl_horizon_narrow(placer, ask, hopeful);
		return hopeful;
	}
	CL_EACH_BIT (node, hopeful, ledger->words)
		if (!cl_column_room(ledger, ask->needs, node, false))
			cl_bit_clear(hopeful, node);
	return hopeful;
}

/* Whether the resources suffice for that many tasks of the ask's size. */
static bool
has_resources(cl_placer *placer, const struct cl_ask *ask, const uint64_t *nodes, int64_t tasks)
{
	uint64_t *hopeful = hopeful_nodes(placer, ask, nodes);

	for (cl_id node = 0; tasks > 0; node++) {
		node = cl_bit_next(hopeful, ask->ledger->words, node);
		if (node == CL_NONE)
			break;
		tasks -= cl_window_room(ask->ledger, ask->needs, node, ask->window);
	}
	free(hopeful);
	return tasks <= 0;
}

/*
 * A gang is tried at one instant or on one set of nodes after another, and mostly in vain. Members
 * of one size show that without a search, however else they differ: all share the shortest window.
 */
static bool
is_hopeless(const struct cl_unit *unit, const uint64_t *nodes)
{
	const struct cl_unit_member *end = unit->members + unit->count;

	for (const struct cl_unit_member *first = unit->members, *member; first < end;
	     first = member) {
		struct cl_ask ask = first->ask;
		int64_t tasks = 0;

		for (member = first; member < end && member->ask.job->size == ask.job->size;
		     member++) {
			tasks += member->least;
			ask.window.span.end =
				CL_MIN(ask.window.span.end, member->ask.window.span.end);
			if (member->ask.allowed != ask.allowed)
				ask.allowed = ask.ledger->census.present;
		}
		if (first == unit->members && member == end)
			tasks = unit->least;
		if (ask.rules & CL_RULE_BIT(CL_RULE_RESOURCES) &&
		    !ask.job->size->node_requests.count &&
		    !has_resources(unit->placer, &ask, nodes, tasks))
			return true;
	}
	return false;
}

static enum cl_answer
fill_with_steps(struct cl_unit *unit, const uint64_t *nodes)
{
	if ((unit->how->planned || nodes) && unit->count > 1 && is_hopeless(unit, nodes))
		return CL_NO;
	unit->steps = unit->how->steps ? unit->how->steps : DEFAULT_STEPS;
	return cl_fill(unit, nodes);
}

static struct survey
survey_nodes(const struct cl_unit *unit, const uint64_t *nodes)
{
	const struct cl_unit_member *lead = &unit->members[0];
	const cl_ledger *ledger = lead->ask.ledger;
	struct survey survey = { .nodes = nodes,
		                 .room = cl_alloc(ledger->node_count + 1, sizeof(int32_t)) };
	struct cl_ask hopeful = lead->ask;
	size_t alike = 0;

	for (; alike < unit->count && cl_members_alike(lead, &unit->members[alike]); alike++) {
		survey.least += unit->members[alike].least;
		survey.most += unit->members[alike].most;
	}
	if (alike == unit->count)
		survey.least = unit->least;
	if (unit->how->least)
		survey.most = survey.least;
	/* These two can allow more as tasks are placed, and this room must be an upper bound. */
	hopeful.rules &= ~(CL_RULE_BIT(CL_RULE_SPREAD) | CL_RULE_BIT(CL_RULE_NEAR));
	uint64_t *asked = hopeful_nodes(unit->placer, &hopeful, nodes);

	CL_EACH_BIT (node, asked, ledger->words)
		survey.room[node] = cl_node_room(&hopeful, node, 1, NULL);
	free(asked);
	return survey;
}

/* Those that hold every task come first, the tightest of them first; then the roomiest others. */
static int
compare_candidates(const void *first, const void *second, void *most)
{
	const struct candidate *a = first, *b = second;
	bool a_holds_all = a->room >= *(int64_t *)most, b_holds_all = b->room >= *(int64_t *)most;

	if (a_holds_all != b_holds_all)
		return b_holds_all - a_holds_all;
	return a_holds_all ? CL_COMPARE(a->room, b->room) : CL_COMPARE(b->room, a->room);
}

static candidate_vec
candidates_of(const struct cl_domains *domains, struct survey *survey, int64_t least)
{
	candidate_vec candidates = { 0 };

	for (cl_id domain = 0; domain < domains->count; domain++) {
		int64_t room = 0;

		for (cl_id i = domains->first[domain]; i < domains->first[domain + 1]; i++)
			room += survey->room[domains->nodes[i]];
		if (room >= least)
			CL_PUSH(candidates, (struct candidate){ domain, room });
	}
	cl_sort(candidates.at, candidates.count, sizeof(*candidates.at), compare_candidates,
	        &survey->most);
	return candidates;
}

static enum cl_answer
try_level(struct cl_unit *unit, cl_sym key, struct survey *survey, int64_t least)
{
	cl_ledger *ledger = unit->placer->ledger;
	const struct cl_domains *domains = cl_domains_of(ledger, key);
	candidate_vec candidates = candidates_of(domains, survey, least);
	uint64_t *inside = cl_no_nodes(ledger);
	enum cl_answer answer = CL_NO;

	unit->steps = unit->how->steps ? unit->how->steps : DEFAULT_STEPS;
	for (size_t i = 0; i < candidates.count && answer != CL_YES; i++) {
		memset(inside, 0, ledger->words * sizeof(*inside));
		cl_domain_add(ledger, domains, candidates.at[i].domain, inside);
		if (survey->nodes)
			cl_bits_and(inside, survey->nodes, ledger->words);
		enum cl_answer here = cl_fill(unit, inside);

		answer = CL_MIN(answer, here);
	}
	free(inside);
	free(candidates.at);
	return answer;
}

/* The most tasks that the unit could get at all: a smaller domain is not worth losing any. */
static int64_t
most_attainable(const struct cl_unit *unit, struct survey *survey)
{
	cl_ledger *ledger = unit->placer->ledger;
	int64_t room = 0;

	if (unit->within) {
		candidate_vec candidates =
			candidates_of(cl_domains_of(ledger, unit->within), survey, 0);

		room = candidates.count ? candidates.at[0].room : 0;
		free(candidates.at);
	} else {
		for (size_t node = 0; node < ledger->node_count; node++)
			room += survey->room[node];
	}
	return CL_MAX(CL_MIN(room, survey->most), survey->least);
}

/* The levels that it would like to keep to, narrowest first, short of the one that it must. */
static cl_sym_vec
wished_levels(const struct cl_unit *unit)
{
	cl_syms topology = unit->placer->ledger->model->cluster.topology;
	const struct cl_job *lead = unit->members[0].ask.job;
	bool reached = unit->how->tight;
	cl_sym_vec keys = { 0 };

	/* Tasks that must be near each other are stuck with the domain of the first. */
	CL_EACH (term, lead->terms->near)
		if (!term->weight && cl_selects_running(term->match, lead))
			CL_PUSH(keys, term->by);
	if (unit->prefer_within && !cl_syms_have(topology, unit->prefer_within))
		CL_PUSH(keys, unit->prefer_within);
	for (size_t i = topology.count; i-- > 0 && topology.at[i] != unit->within;) {
		reached |= topology.at[i] == unit->prefer_within;
		if (reached)
			CL_PUSH(keys, topology.at[i]);
	}
	return keys;
}

enum cl_answer
cl_fill_domain(struct cl_unit *unit, const uint64_t *nodes)
{
	if (unit->count == 1 && unit->members[0].most == 1)
		return cl_fill(unit, nodes);
	cl_sym_vec wished = wished_levels(unit);

	if (!wished.count && !unit->within)
		return fill_with_steps(unit, nodes);
	struct survey survey = survey_nodes(unit, nodes);
	int64_t attainable = most_attainable(unit, &survey);
	enum cl_answer answer = CL_NO;

	for (size_t i = 0; i < wished.count && answer != CL_YES; i++)
		answer = try_level(unit, wished.at[i], &survey, attainable);
	if (answer != CL_YES)
		answer = unit->within ? try_level(unit, unit->within, &survey, survey.least)
		                      : fill_with_steps(unit, nodes);
	free(survey.room);
	free(wished.at);
	return answer;
}
