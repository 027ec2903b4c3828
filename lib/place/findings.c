/* What the nodes say of one job, added up by cause: node by node, or for whole sets at once. */
#include "place/placer.h"

struct tally {
	struct cl_refusals refusals; /* first, so that its callback finds the rest */
	struct cl_filter_result *result;
	size_t words;
	enum cl_rule_id rule;
	const uint64_t *open;        /* the nodes that no earlier rule refuses */
	uint64_t *refused, *scratch; /* refused: by this rule */
};

/* NULL for one taint too many. */
static struct cl_finding *
finding_for(struct cl_filter_result *result, const struct cl_cause *cause, cl_id node)
{
	size_t taints = 0;

	result->causes_seen++;
	CL_EACH (finding, result->findings) {
		taints += finding->cause.rule == CL_RULE_TAINTS;
		if (!cl_is_same_cause(&finding->cause, cause))
			continue;
		if (node < finding->place >> 32)
			finding->place = cl_pair(node, result->causes_seen);
		return finding;
	}
	if (cause->rule == CL_RULE_TAINTS && taints == CL_MOST_TAINT_CAUSES)
		return NULL;
	CL_PUSH(result->findings,
	        (struct cl_finding){ .cause = *cause,
	                             .place = cl_pair(node, result->causes_seen) });
	return &result->findings.at[result->findings.count - 1];
}

/* Of nodes that come equally near, the earliest is the example. */
static void
count_nodes(size_t *count, struct cl_cause *nearest, cl_id *example, const struct cl_cause *cause,
            cl_id node, size_t nodes)
{
	if (!*count || cl_margin_of(cause) > cl_margin_of(nearest) ||
	    (cl_margin_of(cause) == cl_margin_of(nearest) && node < *example)) {
		*nearest = *cause;
		*example = node;
	}
	*count += nodes;
}

void
cl_add_cause(struct cl_filter_result *result, const struct cl_cause *cause, cl_id node,
             bool is_first)
{
	struct cl_finding *finding = finding_for(result, cause, node);

	if (finding)
		count_nodes(&finding->nodes, &finding->cause, &finding->example, cause, node, 1);
	if (finding && is_first)
		count_nodes(&finding->first_on, &finding->first_cause, &finding->first_example,
		            cause, node, 1);
}

/* The first of the nodes that have most, whose amount goes in the cause. */
static cl_id
nearest_of(const uint64_t *nodes, size_t words, const cl_qty *have, struct cl_cause *cause)
{
	cl_id nearest = cl_bit_next(nodes, words, 0);

	if (!have || nearest == CL_NONE)
		return nearest;
	cl_qty most = have[nearest];

	CL_EACH_BIT (node, nodes, words)
		if (have[node] > most)
			most = have[nearest = node];
	cause->have = most;
	return nearest;
}

static void
refuse_set(struct cl_refusals *refusals, struct cl_cause cause, const uint64_t *nodes,
           const cl_qty *have)
{
	struct tally *tally = (struct tally *)refusals;
	size_t words = tally->words;
	cl_id node = nearest_of(nodes, words, have, &cause);

	cause.rule = tally->rule;
	struct cl_finding *finding =
		node == CL_NONE ? NULL
				: finding_for(tally->result, &cause, cl_bit_next(nodes, words, 0));

	cl_bits_or(tally->refused, nodes, words);
	if (!finding)
		return;
	count_nodes(&finding->nodes, &finding->cause, &finding->example, &cause, node,
	            cl_bits_common(nodes, nodes, words));
	for (size_t word = 0; word < words; word++)
		tally->scratch[word] = nodes[word] & tally->open[word];
	if ((node = nearest_of(tally->scratch, words, have, &cause)) != CL_NONE)
		count_nodes(&finding->first_on, &finding->first_cause, &finding->first_example,
		            &cause, node, cl_bits_common(nodes, tally->open, words));
}

static void
ask_each(struct tally *tally, const struct cl_query *query, const uint64_t *nodes,
         cl_causes *causes)
{
	const struct cl_rule *rule = cl_rules[tally->rule];

	CL_EACH_BIT (node, nodes, tally->words) {
		causes->count = 0;
		if (rule->max_tasks(query, node, 1, causes) < 1)
			cl_bit_set(tally->refused, node);
		CL_EACH (cause, *causes) {
			cause->rule = tally->rule;
			cl_add_cause(tally->result, cause, node, cl_bit(tally->open, node));
		}
	}
}

/* nodes is used up. */
static void
ask_rule(struct tally *tally, const struct cl_query *query, uint64_t *nodes, cl_causes *causes)
{
	const struct cl_rule *rule = cl_rules[tally->rule];
	size_t words = tally->words;

	if (rule->refuse_sets) {
		rule->refuse_sets(query, nodes, &tally->refusals);
	} else if (rule->narrow || rule->has_one_cause) {
		memcpy(tally->scratch, nodes, words * sizeof(*nodes));
		cl_narrow(query, CL_RULE_BIT(tally->rule), tally->scratch);
		cl_bits_remove(nodes, tally->scratch, words);
	}
	cl_id first = cl_bit_next(nodes, words, 0);

	if (!rule->has_one_cause || first == CL_NONE) {
		ask_each(tally, query, nodes, causes);
		return;
	}
	causes->count = 0;
	rule->max_tasks(query, first, 1, causes);
	CL_EACH (cause, *causes)
		refuse_set(&tally->refusals, *cause, nodes, NULL);
}

CL_ASCENDING(by_place, struct cl_finding, place)

void
cl_ask_all_nodes(const struct cl_query *query, struct cl_filter_result *result)
{
	size_t words = query->ledger->words, bytes = words * sizeof(uint64_t);
	uint64_t *up = cl_calloc(5 * words + 1, sizeof(*up)), *open = up + words,
		 *asked = open + words;
	struct tally tally = { { refuse_set },
		               result,
		               words,
		               .open = open,
		               .refused = asked + words,
		               .scratch = asked + 2 * words };
	cl_causes causes = { 0 };

	result->findings.count = result->nodes.count = 0;
	memcpy(up, query->ledger->node_summary.present->bits, bytes);
	memcpy(open, up, bytes);
	CL_EACH_RULE (id, (query->rules | CL_RULE_BIT(CL_RULE_DOWN)) & ~CL_JOB_RULES) {
		tally.rule = id;
		memcpy(asked, up, bytes);
		if (CL_RULE_BIT(id) & CL_STATIC_RULES)
			cl_bits_remove(asked, query->allowed->bits, words);
		ask_rule(&tally, query, asked, &causes);
		cl_bits_remove(open, tally.refused, words);
		/* A node that is down lacks everything, which is beside the point. */
		if (id == CL_RULE_DOWN)
			memcpy(up, open, bytes);
	}
	cl_sort(result->findings.at, result->findings.count, sizeof(struct cl_finding), by_place,
	        NULL);
	CL_EACH_BIT (node, open, words)
		CL_PUSH(result->nodes, node);
	CL_FREE_ALL(up, causes.at);
}
