/*
 * A sweep forward in time over the nodes' room for one job. A node joins only when the earliest fit
 * says that it could matter, so a near start costs a few nodes and not the cluster.
 */
#include "place/placer.h"
#include "rules/resources.h"

/* The tag of a heap item that stands for a word of nodes that have not joined. */
#define WORD_TAG UINT32_MAX
/* The same, before any of them has been looked at. */
#define NEW_WORD_TAG (UINT32_MAX - 1)

struct cl_start_scan {
	const struct cl_query *query;
	const struct cl_earliest_fit *earliest_fit;
	int32_t most_on_a_node;
	cl_time before;
	cl_time *first;     /* by node, once its word is looked at: it has no room before this */
	uint64_t *outside;  /* the nodes that have not joined */
	uint64_t *roomy;    /* those that have, and take a task */
	int32_t *max_tasks; /* by node that has, when it was last looked at */
	int32_t tasks;
	const struct cl_domains *domains; /* one of which must hold the tasks, unless NULL */
	CL_VEC(int64_t) totals;           /* of tasks that fit, by domain or else in all */
	size_t enough;                    /* how many of the totals are */
	cl_heap rises;                    /* when each node's count next grows past the tag */
	cl_id_vec shrinkable; /* counted nodes that have plans, and so can lose room again */
};

void
cl_start_scan_free(struct cl_start_scan *scan)
{
	if (!scan)
		return;
	CL_FREE_ALL(scan->first, scan->outside, scan->roomy, scan->max_tasks, scan->totals.at,
	            scan->rises.at, scan->shrinkable.at, scan);
}

static inline bool
has_plans_after(const struct cl_start_scan *scan, cl_id node, cl_time when)
{
	const struct cl_node_state *state = &scan->query->ledger->nodes.at[node];

	return state->planned && state->planned_until > when;
}

static inline void
await_rise(struct cl_start_scan *scan, cl_id node, cl_time from)
{
	const struct cl_query *query = scan->query;
	int32_t max_tasks = scan->max_tasks[node];

	if (max_tasks >= scan->most_on_a_node)
		return;
	cl_time rise =
		cl_first_fit_time(query->ledger, node, query->needs, max_tasks + 1,
	                          CL_MAX(cl_expected_run(query->job), 1), from, scan->before);

	if (rise != CL_FOREVER)
		cl_heap_push(&scan->rises,
		             (struct cl_heap_item){ rise, node, (uint32_t)max_tasks });
}

static void
set_max_tasks(struct cl_start_scan *scan, cl_id node, int32_t max_tasks)
{
	int64_t *total = &scan->totals.at[scan->domains ? scan->domains->of[node] : 0];

	scan->enough -= *total >= scan->tasks;
	*total += max_tasks - scan->max_tasks[node];
	scan->enough += *total >= scan->tasks;
	scan->max_tasks[node] = max_tasks;
	cl_bit_put(scan->roomy, node, max_tasks);
}

static void
recount(struct cl_start_scan *scan, cl_id node, int32_t max_tasks, cl_time when)
{
	if (max_tasks == scan->max_tasks[node])
		return;
	if (!scan->max_tasks[node] && has_plans_after(scan, node, when))
		CL_PUSH(scan->shrinkable, node);
	set_max_tasks(scan, node, max_tasks);
	await_rise(scan, node, when);
}

static void
look_at(struct cl_start_scan *scan, cl_id node, cl_time when)
{
	const struct cl_query *query = scan->query;
	int32_t max_tasks = cl_window_max_tasks(query->ledger, query->needs, node,
	                                        cl_window_at(query->ledger, query->id, when));

	recount(scan, node, CL_MIN(max_tasks, scan->most_on_a_node), when);
}

/* The node has room for at least one task more. */
static void
note_rise(struct cl_start_scan *scan, cl_id node, cl_time when)
{
	if (scan->max_tasks[node] + 1 < scan->most_on_a_node)
		look_at(scan, node, when);
	else
		recount(scan, node, scan->most_on_a_node, when);
}

/* The first of these instants that is after that one, of which there must be one. */
CL_VECTORISED static cl_time
next_after(const cl_time *first, cl_time when)
{
	uint64_t after = (uint64_t)when + 1, least = UINT64_MAX;

	/* Those that are not after it wrap round to the greatest differences. */
	for (size_t i = 0; i < 64; i++)
		least = CL_MIN(least, (uint64_t)first[i] - after);
	return (cl_time)(after + least);
}

/* The earliest fit ignores plans, and most jobs are too long for the gaps that those leave. */
static void
bound_nodes(struct cl_start_scan *scan, cl_id word, cl_time when)
{
	const struct cl_query *query = scan->query;
	cl_time *first = scan->first + 64 * (size_t)word;

	memcpy(first, scan->earliest_fit->first + 64 * (size_t)word, 64 * sizeof(*first));
	CL_EACH (need, query->needs) {
		const struct cl_full_plans *full =
			query->ledger->columns.at[need->resource].full_plans;

		if (full && query->ledger->planned_nodes.at[word])
			cl_wait_out_full_plans(full, word, when,
			                       CL_MAX(cl_expected_run(query->job), 1), first);
	}
}

/* Lets in the word's nodes that could have room by then, and awaits the next of the others. */
static void
admit_nodes(struct cl_start_scan *scan, cl_id word, cl_time when)
{
	const cl_time *first = scan->first + 64 * (size_t)word;
	uint64_t later = scan->outside[word];

	cl_bits_at_least(&later, first, cl_after(when, 1), 1);
	for (uint64_t due = scan->outside[word] & ~later; due; due &= due - 1) {
		cl_id node = 64 * word + (cl_id)__builtin_ctzll(due);

		scan->max_tasks[node] = 0;
		/* With no plan to come, a node keeps the room that the earliest fit has found. */
		if (has_plans_after(scan, node, when))
			await_rise(scan, node, when);
		else
			note_rise(scan, node, when);
	}
	scan->outside[word] = later;
	cl_time next = later ? next_after(first, when) : CL_FOREVER;

	if (next < scan->before)
		cl_heap_push(&scan->rises, (struct cl_heap_item){ next, word, WORD_TAG });
}

static void
recount_shrinkable(struct cl_start_scan *scan, cl_time when)
{
	size_t kept = 0, count = scan->shrinkable.count;

	for (size_t i = 0; i < count; i++) {
		cl_id node = scan->shrinkable.at[i];

		look_at(scan, node, when);
		if (scan->max_tasks[node])
			scan->shrinkable.at[kept++] = node;
	}
	scan->shrinkable.count = kept;
}

static void
open_totals(struct cl_start_scan *scan, int32_t tasks)
{
	const struct cl_query *query = scan->query;
	cl_sym within =
		tasks > 1 && query->job->gang == CL_NONE ? query->job->constraints->within : 0;

	scan->tasks = tasks;
	scan->domains = within ? cl_domains_of(query->ledger, within) : NULL;
	scan->enough = scan->totals.count = 0;
	CL_EXTEND(scan->totals, within ? scan->domains->count : 1);
	if (within)
		cl_bits_and(scan->outside, scan->domains->labelled->bits, query->ledger->words);
}

static struct cl_start_scan *
begin(cl_placer *placer, const struct cl_query *query, int32_t tasks, cl_time from, cl_time before)
{
	const cl_ledger *ledger = query->ledger;
	int32_t cap =
		cl_fills_a_node(ledger, query->needs) ? 1 : query->job->constraints->max_per_node;

	if (!placer->scan) {
		placer->scan = cl_calloc(1, sizeof(*placer->scan));
		placer->scan->first = cl_calloc(64 * ledger->words + 1, sizeof(cl_time));
		placer->scan->outside = cl_no_nodes(ledger);
		placer->scan->roomy = cl_no_nodes(ledger);
		placer->scan->max_tasks = cl_calloc(ledger->node_count + 1, sizeof(int32_t));
	}
	struct cl_start_scan *scan = placer->scan;

	scan->query = query;
	scan->earliest_fit = cl_earliest_fit_of(placer, query);
	scan->most_on_a_node = cap ? CL_MIN(cap, tasks) : tasks;
	scan->before = before;
	scan->rises.count = scan->shrinkable.count = 0;
	memcpy(scan->outside, query->allowed->bits, ledger->words * sizeof(uint64_t));
	memset(scan->roomy, 0, ledger->words * sizeof(uint64_t));
	open_totals(scan, tasks);
	for (cl_id word = 0; word < ledger->words; word++) {
		cl_time first = CL_MAX(scan->earliest_fit->tops[word], from);

		if (scan->outside[word] && first < before)
			cl_heap_push(&scan->rises,
			             (struct cl_heap_item){ first, word, NEW_WORD_TAG });
	}
	return scan;
}

cl_time
cl_scan_for_start(cl_placer *placer, const struct cl_query *query, int32_t tasks, cl_time from,
                  cl_time before)
{
	query->ledger->outlines_plans |= CL_CACHING && query->ledger->planned;
	struct cl_start_scan *scan = begin(placer, query, tasks, from, before);

	while (scan->rises.count) {
		struct cl_heap_item rise = cl_heap_pop(&scan->rises);

		if (rise.tag == NEW_WORD_TAG)
			bound_nodes(scan, rise.id, rise.key);
		if (rise.tag >= NEW_WORD_TAG)
			admit_nodes(scan, rise.id, rise.key);
		else if (rise.tag == (uint32_t)scan->max_tasks[rise.id])
			note_rise(scan, rise.id, rise.key);
		if (scan->rises.count && scan->rises.at[0].key == rise.key)
			continue;
		if (scan->enough)
			recount_shrinkable(scan, rise.key);
		if (scan->enough)
			return rise.key;
	}
	return CL_FOREVER;
}

const uint64_t *
cl_nodes_of_scan(const cl_placer *placer)
{
	return placer->scan->roomy;
}
