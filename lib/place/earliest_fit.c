/* When each node first has room for a request, ignoring plans. It follows the journal. */
#include "place/placer.h"

CL_VECTORISED static cl_time
earliest_of(const cl_time *first)
{
	cl_time earliest = CL_FOREVER;

	for (size_t i = 0; i < 64; i++)
		earliest = CL_MIN(earliest, first[i]);
	return earliest;
}

static void
allocate(cl_placer *placer, struct cl_earliest_fit *earliest_fit)
{
	size_t words = placer->ledger->words, count = 65 * words + 1;

	earliest_fit->first = cl_resize(NULL, count, sizeof(cl_time));
	earliest_fit->tops = earliest_fit->first + 64 * words;
	earliest_fit->stale = cl_no_nodes(placer->ledger);
	for (size_t i = 0; i < count; i++)
		earliest_fit->first[i] = CL_FOREVER;
	placer->cached_bytes += count * sizeof(cl_time);
}

/* A timeline shows its plans too, so a node that has one gets no bound until they are gone. */
static void
look_again(struct cl_earliest_fit *earliest_fit, const struct cl_query *query, size_t word)
{
	cl_ledger *ledger = query->ledger;

	CL_EACH_BIT (bit, &earliest_fit->stale[word], 1) {
		cl_id node = (cl_id)(64 * word) + bit;

		earliest_fit->first[node] =
			ledger->nodes.at[node].planned
				? ledger->now
				: cl_first_fit_time(ledger, node, query->needs, 1, 1, ledger->now,
		                                    CL_FOREVER);
	}
	earliest_fit->stale[word] &= ledger->planned_nodes.at[word];
	earliest_fit->tops[word] = earliest_of(earliest_fit->first + 64 * word);
}

const struct cl_earliest_fit *
cl_earliest_fit_of(cl_placer *placer, const struct cl_query *query)
{
	const cl_ledger *ledger = query->ledger;
	cl_ids changed;

	cl_placer_trim(placer);
	struct cl_earliest_fit *earliest_fit =
		&cl_caches_of(placer, query->job->request)->earliest_fit;

	if (!earliest_fit->first)
		allocate(placer, earliest_fit);
	if (cl_changed_nodes(ledger, &earliest_fit->seen, &changed))
		CL_EACH (node, changed)
			cl_bit_set(earliest_fit->stale, *node);
	else
		cl_bits_or(earliest_fit->stale, ledger->node_summary.present->bits, ledger->words);
	for (size_t word = 0; word < ledger->words; word++)
		if (earliest_fit->stale[word])
			look_again(earliest_fit, query, word);
	return earliest_fit;
}

void
cl_earliest_fit_narrow(cl_placer *placer, const struct cl_query *query, uint64_t *nodes)
{
	cl_time when = query->window.span.start;

	/* Once a job has paid for a node, more tasks fit there than the earliest fit expects. */
	if (query->job->request->node_requests.count &&
	    cl_held_tasks(query->ledger, query->id, true))
		return;
	const struct cl_earliest_fit *earliest_fit = cl_earliest_fit_of(placer, query);

	for (size_t word = 0; word < query->ledger->words; word++) {
		uint64_t later = nodes[word];

		if (earliest_fit->tops[word] <= when)
			cl_bits_at_least(&later, earliest_fit->first + 64 * word, cl_after(when, 1),
			                 1);
		nodes[word] &= ~later;
	}
}
