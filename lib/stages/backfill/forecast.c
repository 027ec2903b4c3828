/* What clbackfill tells a person about when each waiting job will start. */
#include "base/json.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "stages/backfill/planner.h"

CL_ASCENDING(by_end, struct cl_heap_item, key)

cl_ends
cl_ends_until(struct cl_node_ends *all, cl_id node, cl_time time)
{
	if (!all->by_node)
		all->by_node = cl_calloc(all->ledger->node_count, sizeof(*all->by_node));

	cl_heap *ends = &all->by_node[node];

	if (!ends->count) {
		CL_EACH_NODE_ALLOC (alloc, all->ledger, node)
			CL_PUSH(*ends,
			        (struct cl_heap_item){ .key = alloc->when.end, .id = ~alloc->job });
		cl_sort(ends->at, ends->count, sizeof(*ends->at), by_end, NULL);
	}
	size_t low = 0, high = ends->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ends->at[middle].key <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return (cl_ends){ ends->at, low };
}

void
cl_node_ends_free(struct cl_node_ends *all)
{
	for (cl_id node = 0; all->by_node && node < all->ledger->node_count; node++)
		free(all->by_node[node].at);
	free(all->by_node);
}

/* The most jobs that leave last, with the first to leave on top. Ids are inverted for ties. */
static cl_heap
last_to_leave(struct cl_node_ends *all, cl_id job, cl_time start, size_t most)
{
	cl_heap kept = { 0 };
	struct cl_map seen = { 0 };

	CL_EACH_JOB_ALLOC (own, all->ledger, job) {
		if (!own->planned || !own->pays_node)
			continue;

		cl_ends ends = cl_ends_until(all, own->node, start);

		for (size_t i = ends.count; i-- > 0;) {
			if (kept.count >= most && kept.at && ends.at[i].key < kept.at[0].key)
				break;
			if ((*cl_map_put(&seen, ends.at[i].id))++)
				continue;
			cl_heap_push(&kept, ends.at[i]);
			if (kept.count > most)
				cl_heap_pop(&kept);
		}
	}
	cl_map_free(&seen);
	return kept;
}

static void
note_plan(const struct cl_run *run, struct cl_node_ends *ends, cl_id job)
{
	const cl_ledger *ledger = run->ledger;
	cl_time start = cl_planned_span(ledger, job).start;
	cl_heap leavers = last_to_leave(ends, job, start, run->all ? SIZE_MAX : CL_EXAMPLES);
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, job);
	cl_id_vec order = { 0 };

	while (leavers.count)
		CL_PUSH(order, ~cl_heap_pop(&leavers).id);
	cl_json_thousandths(detail, "wait", start - ledger->now);
	cl_json_array(detail, "waits_for");
	while (order.count)
		cl_json_string(detail, NULL, cl_job_name(ledger, order.at[--order.count]));
	cl_json_array_end(detail);
	CL_FREE_ALL(order.at, leavers.at);
}

void
cl_note_plans(const struct cl_run *run, cl_ids jobs)
{
	struct cl_node_ends ends = { .ledger = run->ledger };

	CL_EACH (job, jobs)
		note_plan(run, &ends, *job);
	cl_node_ends_free(&ends);
}

/* When a job is expected to end, by its allocations or else by an earlier forecast. */
static cl_time
expected_end(const cl_ledger *ledger, const struct cl_map *starts, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const uint64_t *start = cl_map_get(starts, id);
	cl_time end = CL_UNSET;

	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (alloc->node != CL_NONE && !alloc->leaving)
			end = CL_MAX(end, alloc->when.end);
	if (end != CL_UNSET)
		return end;
	return start ? cl_after((cl_time)*start, cl_expected_run(job)) : CL_FOREVER;
}

static cl_time
dependencies_end(const cl_ledger *ledger, const struct cl_map *starts, const struct cl_job *job)
{
	cl_time last = ledger->now;

	CL_EACH (dependency, job->extra->after) {
		cl_time end = cl_dependency_is_met(ledger, dependency)
		                      ? ledger->now
		                      : expected_end(ledger, starts, dependency->job);

		last = CL_MAX(last, end);
	}
	return last;
}

/* The first start that the plans leave the job from then, or CL_FOREVER. */
static cl_time
foresee(const struct cl_run *run, cl_id job, cl_time from, cl_time before)
{
	/* A member that its gang can do without is no part of the gang's minimum. */
	bool needed = cl_job_least(run->ledger->model, cl_job_at(run->ledger, job)) > 0;
	const struct cl_how how = { .waived = CL_RULE_BIT(CL_RULE_AFTER), .least = needed };
	cl_mark mark = cl_trial(run->ledger);
	cl_time start = from < before ? cl_place_earliest(run->placer, job, &how, from, before)
	                              : CL_FOREVER;

	if (!cl_held_tasks(run->ledger, job, true))
		start = CL_FOREVER;
	if (start != CL_FOREVER && run->foreseen)
		run->foreseen(run->context, job);
	cl_rollback(run->ledger, mark);
	return start;
}

/* The members that a gang needs start together, so one search in vain answers for them all. */
static cl_time
foresee_once(const struct cl_run *run, struct cl_map *in_vain, cl_id id, cl_time from,
             cl_time before)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);
	bool is_needed = job->gang != CL_NONE && cl_job_least(run->ledger->model, job) > 0;
	const uint64_t *since = is_needed ? cl_map_get(in_vain, job->gang) : NULL;

	if (since && (cl_time)*since <= from)
		return CL_FOREVER;
	cl_time start = foresee(run, id, from, before);

	if (is_needed && start == CL_FOREVER)
		*cl_map_put(in_vain, job->gang) = (uint64_t)from;
	return start;
}

void
cl_note_unplanned(const struct cl_run *run, cl_time before)
{
	/* Each forecast is a search, and nobody reads this many. */
	enum { MOST_FORECASTS = 1000 };
	cl_ledger *ledger = run->ledger;
	cl_ids queue = cl_queue(ledger);
	struct cl_map starts = { 0 }, in_vain = { 0 };
	/* By tenant: the start of its latest job that others are behind. */
	struct cl_map fifo = { 0 };
	size_t tried = 0;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		cl_id tenant = cl_fifo_tenant(ledger, *id);
		const uint64_t *ahead = cl_map_get(&fifo, tenant);
		cl_time start = job->extra->plan ? job->extra->plan->when.start : CL_FOREVER;

		if (cl_is_waiting(job) && !job->extra->plan && job->reason != CL_HARDWARE &&
		    cl_is_asked(run, *id)) {
			if (tried++ == MOST_FORECASTS && !run->all)
				break;
			start = foresee_once(run, &in_vain, *id,
			                     CL_MAX(dependencies_end(ledger, &starts, job),
			                            ahead ? (cl_time)*ahead : CL_UNSET),
			                     before);
			*cl_map_put(&starts, *id) = (uint64_t)start;
			if (start != CL_FOREVER)
				cl_json_thousandths(cl_note(run->notes, CL_NOTED_JOB, *id),
				                    "earliest", start);
		}
		if (cl_blocks_its_tenant(run->placer, *id))
			*cl_map_put(&fifo, tenant) = (uint64_t)start;
	}
	cl_map_free(&starts);
	cl_map_free(&in_vain);
	cl_map_free(&fifo);
}
