/* Cheap reasons not to search: a size's room is counted once, and then only where it changed. */
#include "ledger/timeline.h"
#include "place/placer.h"
#include "rules/resources.h"

static void
recount(const cl_ledger *ledger, struct cl_room *room, cl_needs needs, cl_id node)
{
	int32_t tasks = cl_column_room(ledger, needs, node, false);

	room->total += tasks - room->on[node];
	room->on[node] = tasks;
}

static int64_t
total_room(cl_placer *placer, const struct cl_size *size, cl_needs needs)
{
	const cl_ledger *ledger = placer->ledger;
	cl_ids changed;

	cl_placer_refresh(placer);
	cl_placer_trim(placer);
	struct cl_room *room = &cl_caches_of(placer, size)->room;

	if (!room->on) {
		room->on = cl_alloc(ledger->node_count + 1, sizeof(*room->on));
		placer->cached_bytes += ledger->node_count * sizeof(*room->on);
	}
	if (cl_changed_nodes(ledger, &room->seen, &changed))
		CL_EACH (node, changed)
			recount(ledger, room, needs, *node);
	else
		for (cl_id node = 0; node < ledger->node_count; node++)
			recount(ledger, room, needs, node);
	return room->total;
}

/* The fewest of its own tasks without which its turn is sure to fail. */
static int32_t
tasks_needed(const cl_ledger *ledger, const struct cl_job *job)
{
	int32_t least = cl_job_least(ledger->model, job);

	return job->gang == CL_NONE ? CL_MAX(least, 1) : least;
}

bool
cl_may_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	int32_t tasks = tasks_needed(ledger, job);
	cl_needs needs = cl_needs_of(ledger, job->size);

	CL_EACH (need, needs)
		if ((cl_sum)need->per_task * tasks > ledger->columns.at[need->resource].total_free)
			return false;
	return ledger->node_count == 1 || total_room(placer, job->size, needs) >= tasks;
}

bool
cl_may_start(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!cl_may_fit(placer, id))
		return false;
	if (ledger->node_count != 1 || !ledger->planned || job->gang != CL_NONE || job->rare->plan)
		return true;
	return cl_first_room(ledger, 0, cl_needs_of(ledger, job->size), tasks_needed(ledger, job),
	                     CL_MAX(job->time_limit, 1), ledger->now,
	                     ledger->now + 1) != CL_FOREVER;
}

bool
cl_may_ever_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_ask ask;

	cl_placer_refresh(placer);
	cl_ask_open(&ask, ledger, id, cl_window_now(ledger, id), 0);
	int32_t most = ask.job->terms->max_per_node ? ask.job->terms->max_per_node : CL_ANY_ROOM;
	const uint32_t key[] = { ask.job->size->id, ask.allowed->id, (uint32_t)most };
	uint64_t *room = cl_map_put(&placer->empty_room, (uintptr_t)cl_share(key, sizeof(key)));

	if (!*room) {
		*room = 1;
		CL_EACH_BIT (node, ask.allowed->bits, ledger->words)
			*room += (uint64_t)CL_MIN(cl_column_room(ledger, ask.needs, node, true),
			                          most);
	}
	return *room > (uint64_t)tasks_needed(ledger, ask.job);
}
