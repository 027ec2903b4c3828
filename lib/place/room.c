/* Cheap reasons not to search: a size's room is counted once, and then only where it changed. */
#include "ledger/timeline.h"
#include "place/placer.h"
#include "rules/resources.h"

static const struct cl_reach *
find_reach(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_terms *terms = job->terms;
	cl_id id = (cl_id)(job - ledger->model->jobs.at);
	struct cl_ask ask;

	cl_ask_open(&ask, ledger, id, cl_window_now(ledger, id), CL_RULE_BIT(CL_RULE_FLAVOR));
	struct cl_reach reach = { ask.allowed,
		                  terms->max_per_node ? terms->max_per_node : CL_ANY_ROOM,
		                  terms->exclusive != 0, terms->daemon != 0 };

	CL_EXTEND(placer->reaches, (size_t)terms->id + 1);
	return placer->reaches.at[terms->id] = cl_share(&reach, sizeof(reach));
}

static inline const struct cl_reach *
reach_of(cl_placer *placer, const struct cl_job *job)
{
	cl_id terms = job->terms->id;

	return terms < placer->reaches.count && placer->reaches.at[terms]
	               ? placer->reaches.at[terms]
	               : find_reach(placer, job);
}

static bool
is_shut(const cl_ledger *ledger, const struct cl_reach *reach, cl_id node)
{
	if (!cl_bit(reach->nodes->bits, node))
		return true;
	if (!reach->daemon && (reach->exclusive || ledger->exclusive))
		CL_EACH_NODE_HOLD (hold, ledger, node)
			if (!hold->planned &&
			    cl_shuts_out(cl_job_at(ledger, hold->job)->terms, reach->exclusive))
				return true;
	return false;
}

static inline void
recount(const cl_ledger *ledger, struct cl_room *room, cl_needs needs, cl_id node)
{
	int32_t tasks = cl_column_room(ledger, needs, node, false);

	tasks = tasks && !is_shut(ledger, room->reach, node)
	                ? CL_MIN(tasks, room->reach->most_on_a_node)
	                : 0;
	room->total += tasks - room->on[node];
	room->on[node] = tasks;
}

static struct cl_room *
add_room(cl_placer *placer, const struct cl_size *size, const struct cl_reach *reach)
{
	size_t bytes = sizeof(struct cl_room) + placer->ledger->node_count * sizeof(int32_t);
	struct cl_room *room = cl_alloc(1, bytes);

	cl_placer_trim(placer);
	room->reach = reach;
	room->next = cl_caches_of(placer, size)->rooms;
	placer->cached_bytes += bytes;
	return cl_caches_of(placer, size)->rooms = room;
}

static void
count_room(cl_ledger *ledger, struct cl_room *room, const struct cl_size *size)
{
	cl_needs needs = cl_needs_of(ledger, size);
	cl_ids changed;

	if (cl_changed_nodes(ledger, &room->seen, &changed))
		CL_EACH (node, changed)
			recount(ledger, room, needs, *node);
	else
		CL_EACH_BIT (node, room->reach->nodes->bits, ledger->words)
			recount(ledger, room, needs, node);
	room->version = ledger->version;
}

static inline struct cl_room *
room_of(cl_placer *placer, const struct cl_job *job)
{
	cl_placer_refresh(placer);
	const struct cl_reach *reach = reach_of(placer, job);
	struct cl_room *room = cl_caches_of(placer, job->size)->rooms;

	while (room && room->reach != reach)
		room = room->next;
	if (!room)
		room = add_room(placer, job->size, reach);
	if (room->version != placer->ledger->version)
		count_room(placer->ledger, room, job->size);
	return room;
}

/* The fewest of its own tasks without which its turn is sure to fail. */
static inline int32_t
tasks_needed(const cl_ledger *ledger, const struct cl_job *job)
{
	int32_t least = cl_job_least(ledger->model, job);

	return job->gang == CL_NONE ? CL_MAX(least, 1) : least;
}

static CL_INLINE bool
may_fit(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	int32_t tasks = tasks_needed(ledger, job);
	cl_needs needs = cl_needs_of(ledger, job->size);

	for (size_t i = 0; i < needs.count; i++)
		if ((cl_sum)needs.at[i].per_task * tasks >
		    ledger->columns.at[needs.at[i].resource].total_free)
			return false;
	return ledger->node_count == 1 || room_of(placer, job)->total >= tasks;
}

bool
cl_may_fit(cl_placer *placer, cl_id job)
{
	return may_fit(placer, cl_job_at(placer->ledger, job));
}

size_t
cl_count_unfit(cl_placer *placer, cl_ids jobs)
{
	const struct cl_job *all = placer->ledger->model->jobs.at;
	size_t count = 0;

	while (count < jobs.count &&
	       !(cl_is_waiting(&all[jobs.at[count]]) && may_fit(placer, &all[jobs.at[count]])))
		count++;
	return count;
}

static cl_time
last_plan_start(cl_placer *placer)
{
	const cl_ledger *ledger = placer->ledger;

	if (placer->plans_version == ledger->version)
		return placer->last_plan;
	placer->plans_version = ledger->version;
	placer->last_plan = ledger->now;
	CL_EACH_BIT (node, ledger->planned_nodes.at, ledger->words)
		CL_EACH_NODE_HOLD (hold, ledger, node)
			if (hold->planned)
				placer->last_plan = CL_MAX(placer->last_plan, hold->when.start);
	return placer->last_plan;
}

/* The room for tasks that would still be running when every plan has started. */
static int64_t
lasting_room(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_room *room = room_of(placer, job);
	struct cl_window always = { { ledger->now, CL_FOREVER }, false };

	if (room->lasting_version == ledger->version)
		return room->lasting;
	room->lasting_version = ledger->version;
	room->lasting = room->total;
	CL_EACH_BIT (node, ledger->planned_nodes.at, ledger->words) {
		int32_t left = room->on[node]
		                       ? cl_window_room(ledger, cl_needs_of(ledger, job->size),
		                                        node, always)
		                       : 0;

		room->lasting -= CL_MAX(room->on[node] - left, 0);
	}
	return room->lasting;
}

bool
cl_may_start(cl_placer *placer, cl_id id)
{
	/* Past this many planned holds, counting what they leave costs more than it saves. */
	enum { FEW_PLANS = 64 };
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (!may_fit(placer, job))
		return false;
	if (!ledger->planned || job->gang != CL_NONE)
		return true;
	if (job->rare->plan)
		return true; /* its own plan is no obstacle to it */
	if (ledger->node_count == 1)
		return cl_first_room(ledger, 0, cl_needs_of(ledger, job->size),
		                     tasks_needed(ledger, job), CL_MAX(job->time_limit, 1),
		                     ledger->now, ledger->now + 1) != CL_FOREVER;
	return ledger->planned > FEW_PLANS ||
	       cl_after(ledger->now, job->time_limit) <= last_plan_start(placer) ||
	       lasting_room(placer, job) >= tasks_needed(ledger, job);
}

bool
cl_may_ever_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	cl_placer_refresh(placer);
	const struct cl_reach *reach = reach_of(placer, job);
	const uint64_t key[] = { job->size->id, (uintptr_t)reach };
	uint64_t *room = cl_map_put(&placer->empty_room, (uintptr_t)cl_share(key, sizeof(key)));

	if (!*room) {
		*room = 1;
		CL_EACH_BIT (node, reach->nodes->bits, ledger->words) {
			int32_t tasks =
				cl_column_room(ledger, cl_needs_of(ledger, job->size), node, true);

			*room += (uint64_t)CL_MIN(tasks, reach->most_on_a_node);
		}
	}
	return *room > (uint64_t)tasks_needed(ledger, job);
}
