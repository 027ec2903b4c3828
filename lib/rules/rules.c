#include "rules/rules.h"

#include "ledger/flavors.h"

#define ADDRESS(ID, name) &cl_##name##_rule,
const struct cl_rule *const cl_rules[CL_RULE_COUNT] = { CL_RULE_TABLE(ADDRESS) };

void
cl_narrow(const struct cl_query *query, cl_rule_set rules, uint64_t *nodes)
{
	CL_EACH_RULE (id, rules) {
		if (cl_rules[id]->narrow) {
			cl_rules[id]->narrow(query, nodes);
			continue;
		}
		CL_EACH_BIT (node, nodes, query->ledger->words)
			if (cl_rules[id]->max_tasks(query, node, 1, NULL) < 1)
				cl_bit_clear(nodes, node);
	}
}

/* Everything that the static rules look at, as a key of under 60 bits. */
static uint64_t
static_key(const struct cl_query *query, enum cl_set_topic *topic)
{
	uint64_t key = cl_pair(query->rules & CL_STATIC_RULES, query->job->constraints->id);

	*topic = query->rules & CL_RULE_BIT(CL_RULE_FLAVOR) ? CL_SET_FLAVORED : CL_SET_ALLOWED;
	if (*topic == CL_SET_ALLOWED)
		return key;
	const uint64_t parts[] = { key, (uintptr_t)cl_possible_flavors(query->ledger, query->id).at,
		                   cl_pair(query->job->owner->tenant, query->job->flavor) };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static const struct cl_node_set *
allowed_nodes(const struct cl_query *query)
{
	cl_ledger *ledger = query->ledger;
	enum cl_set_topic topic;

	if (!(query->rules & CL_STATIC_RULES))
		return ledger->node_summary.present;
	uint64_t key = static_key(query, &topic);
	const struct cl_node_set *known = cl_node_set_recall(ledger, topic, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ledger);

	cl_bits_or(nodes, ledger->node_summary.present->bits, ledger->words);
	cl_narrow(query, query->rules & CL_STATIC_RULES, nodes);
	return cl_node_set_remember(ledger, topic, key, nodes);
}

/* The rules that are sure to apply in the low half, and those that must be asked in the high. */
static uint64_t
rules_in_play(const struct cl_query *query)
{
	cl_ledger *ledger = query->ledger;
	cl_id constraints_id = query->job->constraints->id;
	uint64_t rules = 0;

	if (CL_CACHING && constraints_id < ledger->rules_in_play.count &&
	    ledger->rules_in_play.at[constraints_id])
		return ledger->rules_in_play.at[constraints_id];
	CL_EACH_RULE (id, CL_RULES_BEFORE(CL_RULE_COUNT) &
	                          ~cl_rules_turned_off(cl_query_profile(query)))
		if (!cl_rules[id]->in_play || cl_rules[id]->in_play(query))
			rules |= (uint64_t)CL_RULE_BIT(id) << (cl_rules[id]->applies ? 32 : 0);
	CL_EXTEND(ledger->rules_in_play, (size_t)constraints_id + 1);
	return ledger->rules_in_play.at[constraints_id] = rules;
}

void
cl_query_open(struct cl_query *query, cl_ledger *ledger, cl_id job, struct cl_window window,
              cl_rule_set waived)
{
	query->ledger = ledger;
	query->id = job;
	query->job = cl_job_at(ledger, job);
	query->window = window;
	query->needs = cl_needs_of(ledger, query->job->request);
	cl_summarise_nodes(ledger);
	uint64_t in_play = rules_in_play(query);

	query->rules = (cl_rule_set)in_play & ~waived;
	CL_EACH_RULE (id, (cl_rule_set)(in_play >> 32) & ~waived)
		if (cl_rules[id]->applies(query))
			query->rules |= CL_RULE_BIT(id);
	query->allowed = allowed_nodes(query);
}

static int32_t
max_tasks_under(const struct cl_query *query, cl_rule_set rules, cl_id node, int32_t want,
                cl_causes *why)
{
	int32_t max_tasks = CL_ANY_TASKS;

	CL_EACH_RULE (id, rules) {
		size_t first = why ? why->count : 0;
		int32_t allowed = cl_rules[id]->max_tasks(query, node, want, why);

		max_tasks = CL_MIN(max_tasks, allowed);
		if (!why && max_tasks <= 0)
			break;
		for (size_t i = first; why && i < why->count; i++)
			why->at[i].rule = id;
	}
	return CL_MAX(max_tasks, 0);
}

int32_t
cl_job_max_tasks(const struct cl_query *query, int32_t want, cl_causes *why)
{
	return max_tasks_under(query, query->rules & CL_JOB_RULES, CL_NONE, want, why);
}

int32_t
cl_node_max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	if (cl_bit(query->allowed->bits, node))
		return max_tasks_under(query, query->rules & CL_NODE_RULES, node, want, why);
	if (why)
		max_tasks_under(query, (query->rules | CL_RULE_BIT(CL_RULE_DOWN)) & ~CL_JOB_RULES,
		                node, want, why);
	return 0;
}

bool
cl_query_is_stepwise(const struct cl_query *query)
{
	CL_EACH_RULE (id, query->rules)
		if (cl_rules[id]->across_nodes)
			return true;
	return false;
}

bool
cl_is_eligible(cl_ledger *ledger, cl_id job)
{
	struct cl_query query = { .ledger = ledger,
		                  .id = job,
		                  .job = cl_job_at(ledger, job),
		                  .window = cl_window_now(ledger, job) };

	CL_EACH_RULE (id, CL_ELIGIBILITY_RULES)
		if (cl_rules[id]->applies(&query) &&
		    cl_rules[id]->max_tasks(&query, CL_NONE, 1, NULL) < 1)
			return false;
	return true;
}

void
cl_keep_passing(const struct cl_query *query, const struct cl_rule *rule, enum cl_set_topic topic,
                const void *key, uint64_t *nodes)
{
	cl_ledger *ledger = query->ledger;
	const struct cl_node_set *passing = cl_node_set_recall(ledger, topic, (uintptr_t)key);

	if (!passing) {
		uint64_t *bits = cl_no_nodes(ledger);

		for (cl_id node = 0; node < ledger->node_count; node++)
			if (rule->max_tasks(query, node, 1, NULL) > 0)
				cl_bit_set(bits, node);
		passing = cl_node_set_remember(ledger, topic, (uintptr_t)key, bits);
	}
	cl_bits_and(nodes, passing->bits, ledger->words);
}

void
cl_describe_cause(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	if (cl_rules[cause->rule]->words)
		cl_text_puts(text, cl_rules[cause->rule]->words);
	else
		cl_rules[cause->rule]->describe(query, cause, text);
}
