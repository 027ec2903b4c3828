/* No domain may get more than max_skew ahead of the emptiest one. */
#include "rules/rules.h"

/* Kubernetes' default spread scores a node for the labels that it has, and needs none. */
static bool
spread_is_default(const struct cl_constraints *constraints)
{
	return constraints->kube && constraints->kube->default_spread;
}

void
cl_spread_keep_labelled(const struct cl_query *query, bool soft, uint64_t *nodes)
{
	if (soft && spread_is_default(query->job->constraints))
		return;
	CL_EACH (term, query->job->constraints->spread)
		if (!!term->soft == soft)
			cl_bits_and(nodes, cl_domains_of(query->ledger, term->by)->labelled->bits,
			            query->ledger->words);
}

static const struct cl_node_set *
counted_nodes(const struct cl_query *query, const struct cl_spread *term)
{
	cl_ledger *ledger = query->ledger;
	const struct cl_constraints *constraints = query->job->constraints;
	uint64_t key = cl_pair((uint32_t)(term - constraints->spread.at), constraints->id);
	const struct cl_node_set *known = cl_node_set_recall(ledger, CL_SET_SPREAD, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ledger);
	cl_selectors own = term->ignore_require ? (cl_selectors){ 0 } : cl_own_require(constraints);
	cl_rule_set rules = 0;

	if (own.count && own.at == constraints->require.at)
		rules |= CL_RULE_BIT(CL_RULE_REQUIRE);
	if (term->honor_taints)
		rules |= CL_RULE_BIT(CL_RULE_TAINTS);
	cl_bits_or(nodes, ledger->node_summary.present->bits, ledger->words);
	cl_spread_keep_labelled(query, term->soft, nodes);
	cl_narrow(query, rules, nodes);
	if (own.count && own.at != constraints->require.at)
		CL_EACH_BIT (node, nodes, ledger->words) {
			struct cl_subject subject = cl_node_subject(cl_node_at(ledger, node));

			if (!cl_reaches(own, &subject))
				cl_bit_clear(nodes, node);
		}
	return cl_node_set_remember(ledger, CL_SET_SPREAD, key, nodes);
}

const struct cl_domain_counts *
cl_spread_domain_counts(const struct cl_query *query, const struct cl_spread *term)
{
	struct cl_domain_counts_key key = { .on = counted_nodes(query, term),
		                            .by = term->by,
		                            .skip_leaving = true };

	return cl_domain_counts_matching(query->ledger, term->match, key,
	                                 cl_opening(query->window));
}

static bool
in_play(const struct cl_query *query)
{
	return cl_has_hard_spread(query->job->constraints);
}

/* The most tasks that a domain may have. */
static int64_t
ceiling_of(const struct cl_spread *term, const struct cl_domain_counts *counts)
{
	return term->max_skew +
	       (counts->eligible < (size_t)term->min_domains ? 0 : cl_domain_counts_least(counts));
}

static int32_t
max_tasks_under_term(const struct cl_query *query, cl_id node, size_t index, int32_t want,
                     cl_causes *why)
{
	const struct cl_spread *term = &query->job->constraints->spread.at[index];
	const struct cl_domain_counts *counts = cl_spread_domain_counts(query, term);

	if (counts->domains->of[node] == CL_NONE)
		return cl_refused(why, CL_SPREAD_NO_LABEL, index);
	int64_t ceiling = ceiling_of(term, counts), there = cl_domain_count_at(counts, node);
	int64_t added = cl_selects_running(term->match, query->job) ? want : 0;

	if (there + added > ceiling)
		cl_refuse(why, CL_SPREAD_SKEWED, index, there + added, ceiling);
	if (there > ceiling)
		return 0;
	return cl_selects_running(term->match, query->job)
	               ? (int32_t)CL_MIN(ceiling - there, CL_ANY_TASKS)
	               : CL_ANY_TASKS;
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_TASKS;

	for (size_t i = 0; i < query->job->constraints->spread.count; i++) {
		int32_t tasks = query->job->constraints->spread.at[i].soft
		                        ? CL_ANY_TASKS
		                        : max_tasks_under_term(query, node, i, want, why);

		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
narrow(const struct cl_query *query, uint64_t *nodes)
{
	cl_spread_keep_labelled(query, false, nodes);
	CL_EACH (term, query->job->constraints->spread) {
		if (term->soft)
			continue;
		const struct cl_domain_counts *counts = cl_spread_domain_counts(query, term);
		int64_t most =
			ceiling_of(term, counts) - cl_selects_running(term->match, query->job);

		CL_EACH (entry, counts->entries)
			if (entry->tasks > most)
				cl_domain_remove(query->ledger, counts->domains, entry->domain,
				                 nodes);
	}
}

static void
refuse_by_term(const struct cl_query *query, const struct cl_spread *term, const uint64_t *nodes,
               struct cl_refusals *refusals)
{
	const cl_ledger *ledger = query->ledger;
	const struct cl_domain_counts *counts = cl_spread_domain_counts(query, term);
	struct cl_cause cause = { .kind = CL_SPREAD_NO_LABEL,
		                  .subject =
		                          (uint64_t)(term - query->job->constraints->spread.at) };
	uint64_t *refused = cl_no_nodes(ledger);
	bool added = cl_selects_running(term->match, query->job);

	cl_bits_or(refused, nodes, ledger->words);
	cl_bits_remove(refused, counts->domains->labelled->bits, ledger->words);
	refusals->refuse(refusals, cause, refused, NULL);
	cause.kind = CL_SPREAD_SKEWED;
	cause.have = ceiling_of(term, counts);
	CL_EACH (entry, counts->entries) {
		if ((cause.need = entry->tasks + added) <= cause.have)
			continue;
		memset(refused, 0, ledger->words * sizeof(*refused));
		cl_domain_add(ledger, counts->domains, entry->domain, refused);
		cl_bits_and(refused, nodes, ledger->words);
		refusals->refuse(refusals, cause, refused, NULL);
	}
	free(refused);
}

static void
refuse_sets(const struct cl_query *query, uint64_t *nodes, struct cl_refusals *refusals)
{
	CL_EACH (term, query->job->constraints->spread)
		if (!term->soft)
			refuse_by_term(query, term, nodes, refusals);
	memset(nodes, 0, query->ledger->words * sizeof(*nodes));
}

void
cl_text_by(struct cl_text *text, cl_sym key)
{
	cl_text_printf(text, " by %s", key ? cl_name(key) : "node");
}

static void
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_spread *term = &query->job->constraints->spread.at[cause->subject];

	cl_text_puts(text, "it spreads ");
	cl_text_selector(text, term->match);
	cl_text_by(text, term->by);
	if (cause->kind == CL_SPREAD_NO_LABEL)
		cl_text_puts(text, ", and the node has no such label");
	else
		cl_text_printf(text, ", and the skew would be %lld where %d is allowed",
		               (long long)(cause->need - cause->have + term->max_skew),
		               term->max_skew);
}

const struct cl_rule cl_spread_rule = {
	.name = "spread",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.max_tasks = max_tasks,
	.narrow = narrow,
	.refuse_sets = refuse_sets,
	.describe = describe,
};
