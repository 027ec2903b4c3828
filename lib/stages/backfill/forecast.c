#include "stages/backfill/forecast.h"

#include "base/heap.h"
#include "base/json.h"
#include "ledger/life.h"
#include "ledger/queue.h"

/* The most jobs that leave last, with the first to leave on top. Ids are inverted for ties. */
static cl_heap
last_to_leave(const cl_ledger *ledger, cl_id job, cl_time start, size_t most)
{
	cl_heap kept = { 0 };
	struct cl_map seen = { 0 };

	CL_EACH_JOB_HOLD (own, ledger, job) {
		if (!own->planned || !own->pays_node)
			continue;
		CL_EACH_NODE_HOLD (hold, ledger, own->node) {
			if (hold->when.end > start ||
			    (kept.count >= most && kept.at && hold->when.end < kept.at[0].key) ||
			    (*cl_map_put(&seen, hold->job))++)
				continue;
			cl_heap_push(&kept, (struct cl_heap_item){ .key = hold->when.end,
			                                           .id = ~hold->job });
			if (kept.count > most)
				cl_heap_pop(&kept);
		}
	}
	cl_map_free(&seen);
	return kept;
}

void
cl_note_plan(const struct cl_run *run, cl_id job)
{
	const cl_ledger *ledger = run->ledger;
	cl_time start = cl_planned_span(ledger, job).start;
	cl_heap leavers = last_to_leave(ledger, job, start, run->all ? SIZE_MAX : CL_EXAMPLES);
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, job);
	cl_id_vec order = { 0 };

	while (leavers.count)
		CL_PUSH(order, ~cl_heap_pop(&leavers).id);
	cl_json_thousandths(detail, "wait", start - ledger->now);
	cl_json_array(detail, "waits_for");
	while (order.count)
		cl_json_string(detail, NULL,
		               cl_name(cl_job_at(ledger, order.at[--order.count])->name));
	cl_json_array_end(detail);
	free(order.at);
	free(leavers.at);
}

/* When a job is expected to end, by its holds or else by an earlier forecast. */
static cl_time
expected_end(const cl_ledger *ledger, const struct cl_map *starts, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const uint64_t *start = cl_map_get(starts, id);
	cl_time end = CL_UNSET;

	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (hold->node != CL_NONE && !hold->leaving)
			end = CL_MAX(end, hold->when.end);
	if (end != CL_UNSET)
		return end;
	return start ? cl_after((cl_time)*start, job->time_limit) : CL_FOREVER;
}

static cl_time
dependencies_end(const cl_ledger *ledger, const struct cl_map *starts, const struct cl_job *job)
{
	cl_time last = ledger->now;

	CL_EACH (dependency, job->rare->after) {
		cl_time end = cl_dependency_is_met(ledger, dependency)
		                      ? ledger->now
		                      : expected_end(ledger, starts, dependency->job);

		last = CL_MAX(last, end);
	}
	return last;
}

void
cl_note_unplanned(const struct cl_run *run, cl_time before)
{
	/* Each forecast is a search, and nobody reads this many. */
	enum { MOST_FORECASTS = 1000 };
	const struct cl_how how = { .waived = CL_RULE_BIT(CL_RULE_AFTER), .least = true };
	cl_ledger *ledger = run->ledger;
	cl_ids queue = cl_queue(ledger);
	struct cl_map starts = { 0 };
	size_t tried = 0;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (!cl_is_waiting(job) || job->rare->plan || job->reason == CL_HARDWARE ||
		    !cl_is_asked(run, *id))
			continue;
		if (tried++ == MOST_FORECASTS && !run->all)
			break;
		cl_time from = dependencies_end(ledger, &starts, job);
		cl_mark mark = cl_trial(ledger);
		cl_time start = from < before
		                        ? cl_place_earliest(run->placer, *id, &how, from, before)
		                        : CL_FOREVER;

		cl_rollback(ledger, mark);
		if (start == CL_FOREVER)
			continue;
		*cl_map_put(&starts, *id) = (uint64_t)start;
		cl_json_thousandths(cl_note(run->notes, CL_NOTED_JOB, *id), "earliest", start);
	}
	cl_map_free(&starts);
}
