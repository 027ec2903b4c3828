/* When a job can start: the timelines give a bound, and the whole rule check has the last word. */
#include "base/heap.h"
#include "ledger/timeline.h"
#include "place/placer.h"
#include "rules/resources.h"

/* A sweep forward in time over the nodes' room for one job. */
struct sweep {
	struct cl_ask *ask;
	int32_t tasks;
	cl_time before;
	int32_t *room; /* by node, when it was last looked at */
	int64_t total;
	cl_heap rises;        /* when each node's room next grows past the tag */
	cl_id_vec shrinkable; /* counted nodes that have plans, and so can lose room again */
};

static cl_time
first_room(const struct cl_ask *ask, cl_id node, int32_t tasks, cl_time from, cl_time before)
{
	return cl_first_room(ask->ledger, node, ask->needs, tasks, CL_MAX(ask->job->time_limit, 1),
	                     from, before);
}

static int32_t
most_on_a_node(const struct sweep *sweep)
{
	int32_t cap = sweep->ask->job->terms->max_per_node;

	return cap ? CL_MIN(cap, sweep->tasks) : sweep->tasks;
}

static void
await_rise(struct sweep *sweep, cl_id node, cl_time from)
{
	int32_t room = sweep->room[node];
	cl_time rise = room < most_on_a_node(sweep)
	                       ? first_room(sweep->ask, node, room + 1, from, sweep->before)
	                       : CL_FOREVER;

	if (rise != CL_FOREVER)
		cl_heap_push(&sweep->rises, (struct cl_heap_item){ rise, node, (uint32_t)room });
}

static void
look_at(struct sweep *sweep, cl_id node, cl_time when)
{
	const struct cl_ask *ask = sweep->ask;
	struct cl_window window = cl_window_at(ask->ledger, ask->id, when);
	int32_t room = most_on_a_node(sweep);

	CL_EACH (need, ask->needs) {
		int32_t tasks =
			cl_tasks_in(cl_least_free(ask->ledger, node, need->resource, window), need);

		room = CL_MIN(room, tasks);
	}
	if (room == sweep->room[node])
		return;
	if (!sweep->room[node] && ask->ledger->nodes.at[node].planned)
		CL_PUSH(sweep->shrinkable, node);
	sweep->total += room - sweep->room[node];
	sweep->room[node] = room;
	await_rise(sweep, node, when);
}

static bool
total_holds(struct sweep *sweep, cl_time when)
{
	size_t kept = 0, count = sweep->shrinkable.count;

	for (size_t i = 0; i < count; i++) {
		cl_id node = sweep->shrinkable.at[i];

		look_at(sweep, node, when);
		if (sweep->room[node])
			sweep->shrinkable.at[kept++] = node;
	}
	sweep->shrinkable.count = kept;
	return sweep->total >= sweep->tasks;
}

static cl_time
sweep_nodes(struct cl_ask *ask, int32_t tasks, cl_time from, cl_time before)
{
	struct sweep sweep = { .ask = ask, .tasks = tasks, .before = before };
	cl_time found = CL_FOREVER;

	sweep.room = cl_alloc(ask->ledger->node_count + 1, sizeof(*sweep.room));
	CL_EACH_BIT (node, ask->allowed->bits, ask->ledger->words)
		await_rise(&sweep, node, from);
	while (sweep.rises.count && found == CL_FOREVER) {
		struct cl_heap_item rise = cl_heap_pop(&sweep.rises);

		if (rise.tag != (uint32_t)sweep.room[rise.id])
			continue;
		look_at(&sweep, rise.id, rise.key);
		if (sweep.total >= tasks && total_holds(&sweep, rise.key))
			found = rise.key;
	}
	free(sweep.room);
	free(sweep.rises.at);
	free(sweep.shrinkable.at);
	return found;
}

/* The first instant at which the nodes have the resources for the job's own minimum. */
static cl_time
resource_bound(struct cl_ask *ask, cl_time from, cl_time before)
{
	int32_t tasks = cl_job_least(ask->ledger->model, ask->job);
	cl_time first = before;

	if (tasks == 0 && ask->job->gang != CL_NONE)
		return from;
	if (tasks > 1 && ask->allowed->count > 1)
		return sweep_nodes(ask, tasks, from, before);
	for (cl_id node = cl_bit_next(ask->allowed->bits, ask->ledger->words, 0);
	     node != CL_NONE && first > from;
	     node = cl_bit_next(ask->allowed->bits, ask->ledger->words, node + 1)) {
		cl_time start = first_room(ask, node, CL_MAX(tasks, 1), from, first);

		first = CL_MIN(first, start);
	}
	return first < before ? first : CL_FOREVER;
}

static void
add_change(cl_heap *changes, cl_time when, cl_time from)
{
	if (when > from && when != CL_FOREVER)
		cl_heap_push(changes, (struct cl_heap_item){ .key = when });
}

/* Every instant after from at which some rule may begin to allow what it refused. */
static void
list_changes(const cl_ledger *ledger, const struct cl_job *job, cl_time from, cl_heap *changes)
{
	CL_EACH (hold, ledger->holds) {
		if (hold->job == CL_NONE)
			continue;
		add_change(changes, hold->when.end, from);
		if (hold->planned && (job->terms->near.count || job->terms->spread.count))
			add_change(changes, hold->when.start, from);
	}
	CL_EACH (reservation, ledger->model->reservations)
		add_change(changes, reservation->when.end, from);
	if (ledger->census.last_ready > from)
		CL_EACH (node, ledger->model->nodes)
			add_change(changes, node->ready, from);
	if (job->gang != CL_NONE)
		CL_EACH (member, ledger->model->gangs.at[job->gang].members)
			add_change(changes, cl_first_start(cl_job_at(ledger, *member)), from);
}

/* Whether the job could be planned once everything that ends has ended. */
static bool
fits_in_the_end(cl_placer *placer, cl_id job, struct cl_how how, const cl_heap *changes)
{
	const struct cl_terms *terms = cl_job_at(placer->ledger, job)->terms;

	if (!changes->count)
		return false;
	if (terms->near.count || terms->spread.count)
		return true; /* these can allow for a while what they later refuse */
	CL_EACH (change, *changes)
		how.start = CL_MAX(how.start, change->key);
	return cl_would_place(placer, job, &how) != CL_NO;
}

static cl_time
try_changes(cl_placer *placer, struct cl_ask *ask, struct cl_how how, cl_time before)
{
	cl_heap changes = { 0 };
	cl_time found = CL_FOREVER;

	list_changes(ask->ledger, ask->job, how.start, &changes);
	if (changes.count > 8 && !fits_in_the_end(placer, ask->id, how, &changes))
		changes.count = 0;
	while (changes.count && found == CL_FOREVER && how.start < before) {
		cl_time next = cl_heap_pop(&changes).key;

		if (next <= how.start)
			continue;
		how.start = resource_bound(ask, next, before);
		if (how.start < before && cl_place(placer, ask->id, &how) == CL_YES)
			found = how.start;
	}
	free(changes.at);
	return found;
}

cl_time
cl_place_earliest(cl_placer *placer, cl_id job, const struct cl_how *given, cl_time from,
                  cl_time before)
{
	cl_ledger *ledger = placer->ledger;
	struct cl_how how = *given;
	cl_mark mark = cl_trial(ledger);
	struct cl_ask ask;

	cl_release_job(ledger, job, true);
	from = CL_MAX(CL_MAX(from, ledger->now), cl_first_start(cl_job_at(ledger, job)));
	cl_ask_open(&ask, ledger, job, cl_window_at(ledger, job, from),
	            how.waived | CL_RULE_BIT(CL_RULE_FLAVOR));
	ask.rules &= CL_ELIGIBILITY_RULES;
	how.planned = true;
	how.start = !ask.rules || cl_job_room(&ask, 1, NULL) ? resource_bound(&ask, from, before)
	                                                     : CL_FOREVER;
	if (how.start != CL_FOREVER && cl_place(placer, job, &how) != CL_YES)
		how.start = try_changes(placer, &ask, how, before);
	(how.start == CL_FOREVER ? cl_rollback : cl_keep)(ledger, mark);
	return how.start;
}
