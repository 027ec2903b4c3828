#include "rules/rules.h"

#define ADDRESS(ID, name) &cl_##name##_rule,
const struct cl_rule *const cl_rules[CL_RULE_COUNT] = { CL_RULE_TABLE(ADDRESS) };

void
cl_narrow(const struct cl_ask *ask, cl_rule_set rules, uint64_t *nodes)
{
	CL_EACH_RULE (id, rules) {
		if (cl_rules[id]->narrow) {
			cl_rules[id]->narrow(ask, nodes);
			continue;
		}
		CL_EACH_BIT (node, nodes, ask->ledger->words)
			if (cl_rules[id]->room(ask, node, 1, NULL) < 1)
				cl_bit_clear(nodes, node);
	}
}

/* Everything that the static rules look at, as a key of under 60 bits. */
static uint64_t
static_key(const struct cl_ask *ask, enum cl_set_topic *topic)
{
	uint64_t key = cl_pair(ask->rules & CL_STATIC_RULES, ask->job->terms->id);

	*topic = ask->rules & CL_RULE_BIT(CL_RULE_FLAVOR) ? CL_SET_FLAVORED : CL_SET_ALLOWED;
	if (*topic == CL_SET_ALLOWED)
		return key;
	const uint64_t parts[] = { key, cl_pair(ask->job->owner->id, ask->job->flavor) };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static const struct cl_node_set *
allowed_nodes(const struct cl_ask *ask)
{
	cl_ledger *ledger = ask->ledger;
	enum cl_set_topic topic;

	if (!(ask->rules & CL_STATIC_RULES))
		return ledger->census.present;
	uint64_t key = static_key(ask, &topic);
	const struct cl_node_set *known = cl_node_set_recall(ledger, topic, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ledger);

	cl_bits_or(nodes, ledger->census.present->bits, ledger->words);
	cl_narrow(ask, ask->rules & CL_STATIC_RULES, nodes);
	return cl_node_set_remember(ledger, topic, key, nodes);
}

/* The rules that are sure to apply in the low half, and those that must be asked in the high. */
static uint64_t
rules_in_play(const struct cl_ask *ask)
{
	cl_ledger *ledger = ask->ledger;
	cl_id terms = ask->job->terms->id;
	uint64_t rules = 0;

	if (terms < ledger->rules_in_play.count && ledger->rules_in_play.at[terms])
		return ledger->rules_in_play.at[terms];
	for (int id = 0; id < CL_RULE_COUNT; id++)
		if (!cl_rules[id]->in_play || cl_rules[id]->in_play(ask))
			rules |= (uint64_t)CL_RULE_BIT(id) << (cl_rules[id]->applies ? 32 : 0);
	CL_EXTEND(ledger->rules_in_play, (size_t)terms + 1);
	return ledger->rules_in_play.at[terms] = rules;
}

void
cl_ask_open(struct cl_ask *ask, cl_ledger *ledger, cl_id job, struct cl_window window,
            cl_rule_set waived)
{
	ask->ledger = ledger;
	ask->id = job;
	ask->job = cl_job_at(ledger, job);
	ask->window = window;
	ask->needs = cl_needs_of(ledger, ask->job->size);
	cl_take_census(ledger);
	uint64_t in_play = rules_in_play(ask);

	ask->rules = (cl_rule_set)in_play & ~waived;
	CL_EACH_RULE (id, (cl_rule_set)(in_play >> 32) & ~waived)
		if (cl_rules[id]->applies(ask))
			ask->rules |= CL_RULE_BIT(id);
	ask->allowed = allowed_nodes(ask);
}

static int32_t
room_under(const struct cl_ask *ask, cl_rule_set rules, cl_id node, int32_t want, cl_causes *why)
{
	int32_t room = CL_ANY_ROOM;

	CL_EACH_RULE (id, rules) {
		size_t first = why ? why->count : 0;
		int32_t allowed = cl_rules[id]->room(ask, node, want, why);

		room = CL_MIN(room, allowed);
		if (!why && room <= 0)
			break;
		for (size_t i = first; why && i < why->count; i++)
			why->at[i].rule = id;
	}
	return CL_MAX(room, 0);
}

int32_t
cl_job_room(const struct cl_ask *ask, int32_t want, cl_causes *why)
{
	return room_under(ask, ask->rules & CL_JOB_RULES, CL_NONE, want, why);
}

int32_t
cl_node_room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	if (cl_bit(ask->allowed->bits, node))
		return room_under(ask, ask->rules & CL_NODE_RULES, node, want, why);
	if (why)
		room_under(ask, (ask->rules | CL_RULE_BIT(CL_RULE_DOWN)) & ~CL_JOB_RULES, node,
		           want, why);
	return 0;
}

bool
cl_ask_is_stepwise(const struct cl_ask *ask)
{
	CL_EACH_RULE (id, ask->rules)
		if (cl_rules[id]->across_nodes)
			return true;
	return false;
}

bool
cl_is_eligible(cl_ledger *ledger, cl_id job)
{
	struct cl_ask ask = { .ledger = ledger,
		              .id = job,
		              .job = cl_job_at(ledger, job),
		              .window = cl_window_now(ledger, job) };

	CL_EACH_RULE (id, CL_ELIGIBILITY_RULES)
		if (cl_rules[id]->applies(&ask) && cl_rules[id]->room(&ask, CL_NONE, 1, NULL) < 1)
			return false;
	return true;
}

void
cl_keep_passing(const struct cl_ask *ask, const struct cl_rule *rule, enum cl_set_topic topic,
                const void *key, uint64_t *nodes)
{
	cl_ledger *ledger = ask->ledger;
	const struct cl_node_set *passing = cl_node_set_recall(ledger, topic, (uintptr_t)key);

	if (!passing) {
		uint64_t *bits = cl_no_nodes(ledger);

		for (cl_id node = 0; node < ledger->node_count; node++)
			if (rule->room(ask, node, 1, NULL) > 0)
				cl_bit_set(bits, node);
		passing = cl_node_set_remember(ledger, topic, (uintptr_t)key, bits);
	}
	cl_bits_and(nodes, passing->bits, ledger->words);
}
