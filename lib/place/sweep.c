/*
 * A sweep forward in time over the nodes' room for one job. A node joins only when the horizon
 * says that it could matter, so a near start costs a few nodes and not the cluster.
 */
#include <string.h>

#include "base/heap.h"
#include "ledger/timeline.h"
#include "place/placer.h"
#include "rules/resources.h"

/* The tag of a heap item that stands for a word of nodes that have not joined. */
#define WORD_TAG UINT32_MAX

struct cl_room_sweep {
	const struct cl_ask *ask;
	const struct cl_horizon *horizon;
	int32_t most_on_a_node;
	cl_time before;
	uint64_t *outside; /* the nodes that have not joined */
	int32_t *room;     /* by node that has, when it was last looked at */
	int32_t tasks;
	const struct cl_domains *domains; /* one of which must hold the tasks, unless NULL */
	CL_VEC(int64_t) totals;           /* of room, by domain or else in all */
	size_t enough;                    /* how many of the totals are */
	cl_heap rises;                    /* when each node's room next grows past the tag */
	cl_id_vec shrinkable; /* counted nodes that have plans, and so can lose room again */
};

void
cl_sweep_free(struct cl_room_sweep *sweep)
{
	if (!sweep)
		return;
	free(sweep->outside);
	free(sweep->room);
	free(sweep->totals.at);
	free(sweep->rises.at);
	free(sweep->shrinkable.at);
	free(sweep);
}

static void
await_rise(struct cl_room_sweep *sweep, cl_id node, cl_time from)
{
	const struct cl_ask *ask = sweep->ask;
	int32_t room = sweep->room[node];

	if (room >= sweep->most_on_a_node)
		return;
	cl_time rise = cl_first_room(ask->ledger, node, ask->needs, room + 1,
	                             CL_MAX(ask->job->time_limit, 1), from, sweep->before);

	if (rise != CL_FOREVER)
		cl_heap_push(&sweep->rises, (struct cl_heap_item){ rise, node, (uint32_t)room });
}

/* Lets in the word's nodes that could have room by then, and awaits the next of the others. */
static void
admit_nodes(struct cl_room_sweep *sweep, cl_id word, cl_time when)
{
	cl_time next = CL_FOREVER;

	for (uint64_t left = sweep->outside[word]; left; left &= left - 1) {
		cl_id node = 64 * word + (cl_id)__builtin_ctzll(left);
		cl_time first = sweep->horizon->first[node];

		if (first > when) {
			next = CL_MIN(next, first);
			continue;
		}
		cl_bit_clear(sweep->outside, node);
		sweep->room[node] = 0;
		await_rise(sweep, node, when);
	}
	if (next < sweep->before)
		cl_heap_push(&sweep->rises, (struct cl_heap_item){ next, word, WORD_TAG });
}

static void
add_room(struct cl_room_sweep *sweep, cl_id node, int32_t room)
{
	int64_t *total = &sweep->totals.at[sweep->domains ? sweep->domains->of[node] : 0];

	sweep->enough -= *total >= sweep->tasks;
	*total += room;
	sweep->enough += *total >= sweep->tasks;
}

static void
look_at(struct cl_room_sweep *sweep, cl_id node, cl_time when)
{
	const struct cl_ask *ask = sweep->ask;
	int32_t room = cl_window_room(ask->ledger, ask->needs, node,
	                              cl_window_at(ask->ledger, ask->id, when));

	room = CL_MIN(room, sweep->most_on_a_node);
	if (room == sweep->room[node])
		return;
	if (!sweep->room[node] && ask->ledger->nodes.at[node].planned)
		CL_PUSH(sweep->shrinkable, node);
	add_room(sweep, node, room - sweep->room[node]);
	sweep->room[node] = room;
	await_rise(sweep, node, when);
}

static void
recount_shrinkable(struct cl_room_sweep *sweep, cl_time when)
{
	size_t kept = 0, count = sweep->shrinkable.count;

	for (size_t i = 0; i < count; i++) {
		cl_id node = sweep->shrinkable.at[i];

		look_at(sweep, node, when);
		if (sweep->room[node])
			sweep->shrinkable.at[kept++] = node;
	}
	sweep->shrinkable.count = kept;
}

static void
open_totals(struct cl_room_sweep *sweep, int32_t tasks)
{
	const struct cl_ask *ask = sweep->ask;
	cl_sym within = tasks > 1 && ask->job->gang == CL_NONE ? ask->job->terms->within : 0;

	sweep->tasks = tasks;
	sweep->domains = within ? cl_domains_of(ask->ledger, within) : NULL;
	sweep->enough = sweep->totals.count = 0;
	CL_EXTEND(sweep->totals, within ? sweep->domains->count : 1);
	if (within)
		cl_bits_and(sweep->outside, sweep->domains->labelled->bits, ask->ledger->words);
}

static struct cl_room_sweep *
begin(cl_placer *placer, const struct cl_ask *ask, int32_t tasks, cl_time from, cl_time before)
{
	const cl_ledger *ledger = ask->ledger;
	int32_t cap = ask->job->terms->max_per_node;

	if (!placer->sweep) {
		placer->sweep = cl_alloc(1, sizeof(*placer->sweep));
		placer->sweep->outside = cl_no_nodes(ledger);
		placer->sweep->room = cl_alloc(ledger->node_count + 1, sizeof(int32_t));
	}
	struct cl_room_sweep *sweep = placer->sweep;

	sweep->ask = ask;
	sweep->horizon = cl_horizon_of(placer, ask);
	sweep->most_on_a_node = cap ? CL_MIN(cap, tasks) : tasks;
	sweep->before = before;
	sweep->rises.count = sweep->shrinkable.count = 0;
	memcpy(sweep->outside, ask->allowed->bits, ledger->words * sizeof(uint64_t));
	open_totals(sweep, tasks);
	for (cl_id word = 0; word < ledger->words; word++) {
		cl_time first = CL_MAX(sweep->horizon->tops[word], from);

		if (sweep->outside[word] && first < before)
			cl_heap_push(&sweep->rises, (struct cl_heap_item){ first, word, WORD_TAG });
	}
	return sweep;
}

cl_time
cl_sweep(cl_placer *placer, const struct cl_ask *ask, int32_t tasks, cl_time from, cl_time before)
{
	struct cl_room_sweep *sweep = begin(placer, ask, tasks, from, before);

	while (sweep->rises.count) {
		struct cl_heap_item rise = cl_heap_pop(&sweep->rises);

		if (rise.tag == WORD_TAG)
			admit_nodes(sweep, rise.id, rise.key);
		else if (rise.tag == (uint32_t)sweep->room[rise.id])
			look_at(sweep, rise.id, rise.key);
		if (sweep->enough)
			recount_shrinkable(sweep, rise.key);
		if (sweep->enough)
			return rise.key;
	}
	return CL_FOREVER;
}
