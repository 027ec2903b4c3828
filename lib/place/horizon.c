/* When each node first has room for a size, ignoring plans: kept, like scores, by the journal. */
#include "ledger/timeline.h"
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
allocate(cl_placer *placer, struct cl_horizon *horizon)
{
	size_t words = placer->ledger->words, count = 65 * words + 1;

	horizon->first = cl_resize(NULL, count, sizeof(cl_time));
	horizon->tops = horizon->first + 64 * words;
	horizon->stale = cl_no_nodes(placer->ledger);
	for (size_t i = 0; i < count; i++)
		horizon->first[i] = CL_FOREVER;
	placer->cached_bytes += count * sizeof(cl_time);
}

/* A timeline shows its plans too, so a node that has one gets no bound until they are gone. */
static void
look_again(struct cl_horizon *horizon, const struct cl_ask *ask, size_t word)
{
	cl_ledger *ledger = ask->ledger;

	CL_EACH_BIT (bit, &horizon->stale[word], 1) {
		cl_id node = (cl_id)(64 * word) + bit;

		horizon->first[node] = ledger->nodes.at[node].planned
		                               ? ledger->now
		                               : cl_first_room(ledger, node, ask->needs, 1, 1,
		                                               ledger->now, CL_FOREVER);
	}
	horizon->stale[word] &= ledger->planned_nodes.at[word];
	horizon->tops[word] = earliest_of(horizon->first + 64 * word);
}

const struct cl_horizon *
cl_horizon_of(cl_placer *placer, const struct cl_ask *ask)
{
	const cl_ledger *ledger = ask->ledger;
	cl_ids changed;

	cl_placer_trim(placer);
	struct cl_horizon *horizon = &cl_caches_of(placer, ask->job->size)->horizon;

	if (!horizon->first)
		allocate(placer, horizon);
	if (cl_changed_nodes(ledger, &horizon->seen, &changed))
		CL_EACH (node, changed)
			cl_bit_set(horizon->stale, *node);
	else
		cl_bits_or(horizon->stale, ledger->census.present->bits, ledger->words);
	for (size_t word = 0; word < ledger->words; word++)
		if (horizon->stale[word])
			look_again(horizon, ask, word);
	return horizon;
}

CL_VECTORISED static uint64_t
open_by(const cl_time *first, cl_time when)
{
	uint64_t nodes = 0;

	for (uint64_t i = 0; i < 64; i++)
		nodes |= (uint64_t)(first[i] <= when) << i;
	return nodes;
}

void
cl_horizon_narrow(cl_placer *placer, const struct cl_ask *ask, uint64_t *nodes)
{
	cl_time when = ask->window.span.start;

	/* Once a job has paid for a node, more tasks fit there than the horizon expects. */
	if (ask->job->size->node_requests.count && cl_held_tasks(ask->ledger, ask->id, true))
		return;
	const struct cl_horizon *horizon = cl_horizon_of(placer, ask);

	for (size_t word = 0; word < ask->ledger->words; word++)
		nodes[word] &=
			horizon->tops[word] <= when ? open_by(horizon->first + 64 * word, when) : 0;
}
