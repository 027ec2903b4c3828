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

/* When the allocations that are not planned have left that much of a resource. */
static cl_time
first_freed(cl_placer *placer, cl_id node, const struct cl_need *need)
{
	cl_ledger *ledger = placer->ledger;
	const cl_qty *free_now = ledger->columns.at[need->resource].free;
	cl_sum lacking = (cl_sum)need->per_task + need->per_node - (free_now ? free_now[node] : 0);
	cl_heap *ends = &placer->node_ends;
	cl_time first = ledger->now;

	ends->count = 0;
	if (lacking > 0 && free_now)
		CL_EACH_NODE_ALLOC (alloc, ledger, node)
			if (!alloc->planned)
				cl_heap_push(ends, (struct cl_heap_item){
							   alloc->when.end,
							   cl_alloc_id(ledger, alloc), 0 });
	while (lacking > 0 && ends->count) {
		const struct cl_alloc *alloc = cl_alloc_at(ledger, cl_heap_pop(ends).id);
		cl_needs held = cl_needs_of(ledger, cl_job_at(ledger, alloc->job)->request);

		first = CL_MAX(first, alloc->when.end);
		CL_EACH (each, held)
			lacking -=
				each->resource == need->resource ? cl_alloc_takes(alloc, each) : 0;
	}
	return lacking > 0 ? CL_FOREVER : first;
}

/* A timeline is quicker, but shows the plans too. */
static cl_time
first_room(cl_placer *placer, cl_id node, cl_needs needs)
{
	cl_ledger *ledger = placer->ledger;
	cl_time first = ledger->now;

	if (!ledger->nodes.at[node].planned)
		return cl_first_fit_time(ledger, node, needs, 1, 1, first, CL_FOREVER);
	CL_EACH (need, needs) {
		cl_time freed = first_freed(placer, node, need);

		first = CL_MAX(first, freed);
	}
	return first;
}

static void
look_again(cl_placer *placer, struct cl_earliest_fit *earliest_fit, cl_needs needs, size_t word)
{
	CL_EACH_BIT (bit, &earliest_fit->stale[word], 1)
		earliest_fit->first[64 * word + bit] =
			first_room(placer, (cl_id)(64 * word) + bit, needs);
	earliest_fit->stale[word] = 0;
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
			look_again(placer, earliest_fit, query->needs, word);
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
