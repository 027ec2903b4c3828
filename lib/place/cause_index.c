/*
 * The nodes on which each cause refuses one job. When a few nodes change, only those are asked
 * again, and a handful of witnesses then give the same findings as all the nodes would.
 */
#include "place/placer.h"

struct cl_indexed_cause *
cl_find_cause(const cl_cause_index *index, const struct cl_cause *cause)
{
	return CL_FIND(known, *index, cl_is_same_cause(&known->cause, cause));
}

/* NULL for one taint too many. */
static struct cl_indexed_cause *
find_or_add(cl_cause_index *index, const cl_ledger *ledger, const struct cl_cause *cause)
{
	size_t taints = 0;

	CL_EACH (known, *index) {
		if (cl_is_same_cause(&known->cause, cause))
			return known;
		taints += known->cause.rule == CL_RULE_TAINTS;
	}
	if (cause->rule == CL_RULE_TAINTS && taints == CL_MOST_TAINT_CAUSES)
		return NULL;
	CL_PUSH(*index, (struct cl_indexed_cause){
				.cause = *cause,
				.all = { cl_no_nodes(ledger), 0, CL_NONE, INT64_MIN },
				.first = { cl_no_nodes(ledger), 0, CL_NONE, INT64_MIN } });
	return &index->at[index->count - 1];
}

static inline void
add_node(struct cl_refused_nodes *set, cl_id node, int64_t margin)
{
	set->count += !cl_bit(set->bits, node);
	cl_bit_set(set->bits, node);
	if (margin > set->margin || (margin == set->margin && node < set->nearest)) {
		set->nearest = node;
		set->margin = margin;
	}
}

static inline void
remove_node(struct cl_refused_nodes *set, cl_id node)
{
	set->count -= cl_bit(set->bits, node);
	cl_bit_clear(set->bits, node);
}

void
cl_index_causes(cl_cause_index *index, const cl_ledger *ledger, cl_id node, const cl_causes *causes)
{
	CL_EACH (known, *index) {
		remove_node(&known->all, node);
		remove_node(&known->first, node);
	}
	CL_EACH (cause, *causes) {
		struct cl_indexed_cause *known = find_or_add(index, ledger, cause);

		if (!known)
			continue;
		int64_t margin = cl_margin_of(cause);

		if (!known->margins && margin)
			known->margins = cl_calloc(ledger->node_count, sizeof(*known->margins));
		if (known->margins)
			known->margins[node] = margin;
		add_node(&known->all, node, margin);
		if (cause->rule == causes->at[0].rule)
			add_node(&known->first, node, margin);
	}
}

/* The set's first node from this one on with at least this margin, or CL_NONE. */
static cl_id
next_as_near(const uint64_t *set, const int64_t *margins, size_t count, size_t from, int64_t margin)
{
	for (size_t node = from; node < count; node++)
		if (margins[node] >= margin && cl_bit(set, node))
			return (cl_id)node;
	return CL_NONE;
}

/* The nearest node may have changed since, and then it is mostly a later one that ties with it. */
static void
find_nearest(struct cl_refused_nodes *set, const int64_t *margins, size_t count)
{
	set->nearest = next_as_near(set->bits, margins, count, set->nearest, set->margin);
	if (set->nearest != CL_NONE)
		return;
	for (cl_id node = next_as_near(set->bits, margins, count, 0, INT64_MIN); node != CL_NONE;
	     node = next_as_near(set->bits, margins, count, node + 1, set->margin + 1)) {
		set->nearest = node;
		set->margin = margins[node];
	}
}

static void
add_witnesses(struct cl_refused_nodes *set, const int64_t *margins, const cl_ledger *ledger,
              uint64_t *nodes)
{
	if (!set->count)
		return;
	cl_bit_set(nodes, cl_bit_next(set->bits, ledger->words, 0));
	if (!margins)
		return;
	find_nearest(set, margins, ledger->node_count);
	cl_bit_set(nodes, set->nearest);
}

void
cl_add_witnesses(cl_cause_index *index, const cl_ledger *ledger, uint64_t *nodes)
{
	CL_EACH (known, *index) {
		add_witnesses(&known->all, known->margins, ledger, nodes);
		add_witnesses(&known->first, known->margins, ledger, nodes);
	}
}

void
cl_cause_index_free(cl_cause_index *index)
{
	CL_EACH (known, *index)
		CL_FREE_ALL(known->all.bits, known->first.bits, known->margins);
	CL_VEC_FREE(*index);
}
