/* No domain may get more than max_skew ahead of the emptiest one. */
#include "rules/spread.h"

enum { SKEWED, NO_LABEL };

/* Kubernetes' default spread scores a node for the labels that it has, and needs none. */
static bool
spread_is_default(const struct cl_terms *terms)
{
	return terms->kube && terms->kube->default_spread;
}

void
cl_spread_keep_labelled(const struct cl_ask *ask, bool soft, uint64_t *nodes)
{
	if (soft && spread_is_default(ask->job->terms))
		return;
	CL_EACH (term, ask->job->terms->spread)
		if (!!term->soft == soft)
			cl_bits_and(nodes, cl_domains_of(ask->ledger, term->by)->labelled->bits,
			            ask->ledger->words);
}

static const struct cl_node_set *
counted_nodes(const struct cl_ask *ask, const struct cl_spread *term)
{
	cl_ledger *ledger = ask->ledger;
	const struct cl_terms *terms = ask->job->terms;
	uint64_t key = cl_pair((uint32_t)(term - terms->spread.at), terms->id);
	const struct cl_node_set *known = cl_node_set_recall(ledger, CL_SET_SPREAD, key);

	if (known)
		return known;
	uint64_t *nodes = cl_no_nodes(ledger);
	cl_rule_set rules = 0;

	if (!term->ignore_require && terms->require.count)
		rules |= CL_RULE_BIT(CL_RULE_REQUIRE);
	if (term->honor_taints)
		rules |= CL_RULE_BIT(CL_RULE_TAINTS);
	cl_bits_or(nodes, ledger->census.present->bits, ledger->words);
	cl_spread_keep_labelled(ask, term->soft, nodes);
	cl_narrow(ask, rules, nodes);
	return cl_node_set_remember(ledger, CL_SET_SPREAD, key, nodes);
}

const struct cl_tally *
cl_spread_tally(const struct cl_ask *ask, const struct cl_spread *term)
{
	struct cl_tally_key key = { .on = counted_nodes(ask, term),
		                    .by = term->by,
		                    .skip_leaving = true };

	return cl_tally_matching(ask->ledger, term->match, key, cl_opening(ask->window));
}

static bool
in_play(const struct cl_ask *ask)
{
	return cl_has_hard_spread(ask->job->terms);
}

/* The most tasks that a domain may have. */
static int64_t
ceiling_of(const struct cl_spread *term, const struct cl_tally *tally)
{
	return term->max_skew +
	       (tally->eligible < (size_t)term->min_domains ? 0 : cl_tally_least(tally));
}

static int32_t
term_room(const struct cl_ask *ask, cl_id node, size_t index, int32_t want, cl_causes *why)
{
	const struct cl_spread *term = &ask->job->terms->spread.at[index];
	const struct cl_tally *tally = cl_spread_tally(ask, term);

	if (tally->domains->of[node] == CL_NONE)
		return cl_refused(why, NO_LABEL, index);
	int64_t ceiling = ceiling_of(term, tally), there = cl_tally_at(tally, node);
	int64_t added = cl_selects_running(term->match, ask->job) ? want : 0;

	if (there + added > ceiling)
		cl_refuse(why, SKEWED, index, there + added, ceiling);
	if (there > ceiling)
		return 0;
	return cl_selects_running(term->match, ask->job)
	               ? (int32_t)CL_MIN(ceiling - there, CL_ANY_ROOM)
	               : CL_ANY_ROOM;
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t least = CL_ANY_ROOM;

	for (size_t i = 0; i < ask->job->terms->spread.count; i++) {
		int32_t tasks = ask->job->terms->spread.at[i].soft
		                        ? CL_ANY_ROOM
		                        : term_room(ask, node, i, want, why);

		least = CL_MIN(least, tasks);
	}
	return least;
}

static void
narrow(const struct cl_ask *ask, uint64_t *nodes)
{
	cl_spread_keep_labelled(ask, false, nodes);
	CL_EACH (term, ask->job->terms->spread) {
		if (term->soft)
			continue;
		const struct cl_tally *tally = cl_spread_tally(ask, term);
		int64_t most = ceiling_of(term, tally) - cl_selects_running(term->match, ask->job);

		CL_EACH (entry, tally->entries)
			if (entry->tasks > most)
				cl_domain_remove(ask->ledger, tally->domains, entry->domain, nodes);
	}
}

void
cl_text_by(struct cl_text *text, cl_sym key)
{
	cl_text_printf(text, " by %s", key ? cl_name(key) : "node");
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_spread *term = &ask->job->terms->spread.at[cause->subject];

	cl_text_puts(text, "it spreads ");
	cl_text_selector(text, term->match);
	cl_text_by(text, term->by);
	if (cause->kind == NO_LABEL)
		cl_text_puts(text, ", and the node has no such label");
	else
		cl_text_printf(text, ", and the skew would be %lld where %d is allowed",
		               (long long)(cause->need - cause->have + term->max_skew),
		               term->max_skew);
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_text_puts(text, "node(s) didn't match pod topology spread constraints");
	if (cause->kind == NO_LABEL)
		cl_text_puts(text, " (missing required label)");
}

const struct cl_rule cl_spread_rule = {
	.name = "spread",
	.code = CL_CONSTRAINT,
	.across_nodes = true,
	.in_play = in_play,
	.room = room,
	.narrow = narrow,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
