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
	room->total.level += tasks - room->on[node];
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
	room->total.version = ledger->version;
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
	if (room->total.version != placer->ledger->version)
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

static inline bool
is_closed(const cl_ledger *ledger, struct cl_gate gate)
{
	return gate.gauge && gate.gauge->version == ledger->version &&
	       gate.gauge->level < gate.need;
}

static inline struct cl_pool_gauges *
pool_gauges(cl_placer *placer, size_t resource)
{
	const cl_ledger *ledger = placer->ledger;

	if (!placer->pool)
		placer->pool = cl_alloc(CL_MAX_RESOURCES, sizeof(*placer->pool));
	placer->pool[resource].free =
		(struct cl_gauge){ ledger->version,
		                   (int64_t)ledger->columns.at[resource].total_free };
	return &placer->pool[resource];
}

static int64_t
total_need(const struct cl_need *need, int32_t tasks)
{
	int64_t amount;

	return __builtin_mul_overflow(need->per_task, (int64_t)tasks, &amount) ? INT64_MAX : amount;
}

/* If the job does not fit, gate may get a note of why. */
static bool
may_fit(cl_placer *placer, const struct cl_job *job, struct cl_gate *gate)
{
	cl_ledger *ledger = placer->ledger;
	int32_t tasks = tasks_needed(ledger, job);
	cl_needs needs = cl_needs_of(ledger, job->size);

	for (size_t i = 0; i < needs.count; i++) {
		int64_t amount = total_need(&needs.at[i], tasks);

		if (amount <= ledger->columns.at[needs.at[i].resource].total_free)
			continue;
		if (ledger->node_count == 1)
			*gate = (struct cl_gate){ &pool_gauges(placer, needs.at[i].resource)->free,
				                  amount };
		/* On many nodes, the room is worth counting only if it is kept already. */
		if (ledger->node_count == 1 || !cl_caches_of(placer, job->size)->rooms)
			return false;
	}
	if (ledger->node_count == 1)
		return true;
	*gate = (struct cl_gate){ &room_of(placer, job)->total, tasks };
	return gate->gauge->level >= tasks;
}

bool
cl_may_fit(cl_placer *placer, cl_id id)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_gate gate = { 0 };

	if (id < ledger->gates.count && is_closed(ledger, ledger->gates.at[id]))
		return false;
	if (may_fit(placer, cl_job_at(ledger, id), &gate))
		return true;
	CL_EXTEND(ledger->gates, (size_t)id + 1);
	ledger->gates.at[id] = gate;
	return false;
}

static size_t
count_closed(const cl_ledger *ledger, const cl_id *jobs, size_t most)
{
	const struct cl_gate *gates = ledger->gates.at;
	size_t count = 0, known = ledger->gates.count;

	while (count < most && jobs[count] < known && is_closed(ledger, gates[jobs[count]]))
		count++;
	return count;
}

size_t
cl_count_unfit(cl_placer *placer, cl_ids jobs)
{
	const cl_ledger *ledger = placer->ledger;

	for (size_t count = 0;; count++) {
		count += count < jobs.count
		                 ? count_closed(ledger, jobs.at + count, jobs.count - count)
		                 : 0;
		if (count == jobs.count || (cl_is_waiting(cl_job_at(ledger, jobs.at[count])) &&
		                            cl_may_fit(placer, jobs.at[count])))
			return count;
	}
}

static struct cl_window
from_now_on(const cl_ledger *ledger)
{
	return (struct cl_window){ { ledger->now, CL_FOREVER }, false };
}

/* The room for tasks that would still be running when every plan has started. */
static int64_t
lasting_room(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_room *room = room_of(placer, job);

	if (room->lasting.version == ledger->version)
		return room->lasting.level;
	room->lasting = room->total;
	CL_EACH_BIT (node, ledger->planned_nodes.at, ledger->words) {
		int32_t left = room->on[node]
		                       ? cl_window_room(ledger, cl_needs_of(ledger, job->size),
		                                        node, from_now_on(ledger))
		                       : 0;

		room->lasting.level -= CL_MAX(room->on[node] - left, 0);
	}
	return room->lasting.level;
}

static bool
pool_lasts(cl_placer *placer, const struct cl_job *job)
{
	cl_ledger *ledger = placer->ledger;
	cl_needs needs = cl_needs_of(ledger, job->size);

	for (size_t i = 0; i < needs.count; i++) {
		struct cl_gauge *lasting = &pool_gauges(placer, needs.at[i].resource)->lasting;
		struct cl_window until_all_start = {
			{ ledger->now, CL_MAX(ledger->last_plan, ledger->now) + 1 }, false
		};

		if (lasting->version != ledger->version)
			*lasting = (struct cl_gauge){ ledger->version,
				                      cl_least_free(ledger, 0, needs.at[i].resource,
				                                    until_all_start) };
		if (total_need(&needs.at[i], tasks_needed(ledger, job)) > lasting->level)
			return false;
	}
	return true;
}

bool
cl_may_pass_plans(cl_placer *placer, cl_id id)
{
	/* Past this many planned holds, counting what they leave costs more than it saves. */
	enum { FEW_PLANS = 64 };
	cl_ledger *ledger = placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	bool outlasts_starts = cl_after(ledger->now, job->time_limit) > ledger->last_plan;

	/* A job's own plan is no obstacle to it. */
	if (!ledger->planned || job->gang != CL_NONE || job->rare->plan)
		return true;
	if (ledger->node_count > 1)
		return ledger->planned > FEW_PLANS || !outlasts_starts ||
		       lasting_room(placer, job) >= tasks_needed(ledger, job);
	if (ledger->planned == 1)
		return !outlasts_starts || pool_lasts(placer, job);
	return cl_first_room(ledger, 0, cl_needs_of(ledger, job->size), tasks_needed(ledger, job),
	                     CL_MAX(job->time_limit, 1), ledger->now,
	                     ledger->now + 1) != CL_FOREVER;
}

bool
cl_may_start(cl_placer *placer, cl_id job)
{
	return cl_may_fit(placer, job) && cl_may_pass_plans(placer, job);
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
