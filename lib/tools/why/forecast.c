#include "tools/why/forecast.h"

#include "ledger/accounts.h"
#include "ledger/queue.h"

/*
 * A search for a later start costs about one step a hold, but less for those that the forecast has
 * added. This many are spent in all.
 */
#define MOST_STEPS INT64_C(30000000)
enum { ADDED_HOLDS_A_STEP = 8 };

struct forecaster {
	struct cl_forecast *forecast;
	cl_placer *placer;
	cl_ledger *ledger;
	bool changes;           /* room may appear later */
	int64_t steps;          /* that are left */
	size_t holds;           /* how many there were at first */
	struct cl_map heads;    /* by strict tenant: the place of its last job so far, plus 1 */
	struct cl_map hopeless; /* shapes that have found no start */
};

const struct cl_prospect *
cl_forecast_of(const struct cl_forecast *forecast, cl_id job)
{
	const uint64_t *place = cl_map_get(&forecast->places, job);

	return place ? &forecast->prospects.at[*place] : NULL;
}

cl_time
cl_idle_from(const cl_ledger *ledger, cl_id node)
{
	cl_time last = CL_UNSET;

	CL_EACH_NODE_HOLD (hold, ledger, node)
		if (!hold->planned && hold->when.end > last &&
		    !cl_job_at(ledger, hold->job)->terms->daemon)
			last = hold->when.end;
	return last;
}

static cl_ids
keep_ids(struct cl_forecast *forecast, cl_id_vec *ids)
{
	cl_ids kept = { 0 };

	cl_sort_ids(ids);
	if (ids->count)
		kept = (cl_ids){ cl_arena_copy(&forecast->arena, ids->at,
			                       ids->count * sizeof(cl_id)),
			         ids->count };
	CL_VEC_FREE(*ids);
	return kept;
}

/* Reads the start and the nodes from the job's holds. False if it has none on a node. */
static bool
read_holds(struct forecaster *forecaster, cl_id job, struct cl_prospect *prospect)
{
	const cl_ledger *ledger = forecaster->ledger;
	cl_id_vec nodes = { 0 }, ending = { 0 };

	CL_EACH_JOB_HOLD (hold, ledger, job) {
		if (hold->node == CL_NONE)
			continue;
		prospect->start =
			hold->planned ? CL_MAX(hold->when.start, ledger->now) : ledger->now;
		CL_PUSH(nodes, hold->node);
		CL_EACH_NODE_HOLD (other, ledger, hold->node)
			if (hold->planned && other->when.end == prospect->start)
				CL_PUSH(ending, other->job);
	}
	prospect->nodes = keep_ids(forecaster->forecast, &nodes);
	prospect->waits_for = keep_ids(forecaster->forecast, &ending);
	return prospect->nodes.count;
}

/* The earliest start that a strict queue and the job's own dependencies leave it. */
static cl_time
earliest_start(struct forecaster *forecaster, cl_id id, struct cl_prospect *prospect)
{
	const cl_ledger *ledger = forecaster->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time from = CL_MAX(ledger->now, CL_MAX(job->submit, job->rare->not_before));
	cl_id tenant = cl_tenant_of(ledger, id);

	CL_EACH (dependency, job->rare->after) {
		const struct cl_job *first =
			dependency->job == CL_NONE ? NULL : cl_job_at(ledger, dependency->job);
		cl_time end = CL_FOREVER;

		if (!first || first->state == CL_COMPLETED ||
		    (dependency->any && cl_is_finished(first)))
			continue;
		CL_EACH_JOB_HOLD (hold, ledger, dependency->job)
			if (hold->node != CL_NONE && !hold->leaving)
				end = hold->when.end;
		from = CL_MAX(from, end);
	}
	if (tenant == CL_NONE || !cl_tenant_at(ledger, tenant)->fifo ||
	    !cl_is_eligible(forecaster->ledger, id))
		return from;
	uint64_t *head = cl_map_put(&forecaster->heads, tenant);
	const struct cl_prospect *before =
		*head ? &forecaster->forecast->prospects.at[*head - 1] : NULL;

	*head = prospect->ahead + 1;
	if (!before || before->start == ledger->now)
		return from;
	prospect->behind = before->behind != CL_NONE
	                           ? before->behind
	                           : forecaster->forecast->waiting.at[before->ahead];
	return before->start == CL_UNSET ? CL_UNSET : CL_MAX(from, before->start);
}

static uint64_t
shape_of(const struct cl_job *job)
{
	const int64_t parts[] = { job->size->id, job->terms->id, job->owner->id,  job->tasks,
		                  job->min,      job->gang,      job->time_limit, job->flavor };

	return (uintptr_t)cl_share(parts, sizeof(parts));
}

static bool
affords_search(struct forecaster *forecaster)
{
	const cl_ledger *ledger = forecaster->ledger;
	size_t added = ledger->holds.count - forecaster->holds;

	forecaster->steps -=
		(int64_t)(forecaster->holds + added / ADDED_HOLDS_A_STEP + ledger->node_count + 1);
	return forecaster->steps >= 0;
}

static void
look_ahead(struct forecaster *forecaster, cl_id id, cl_time from, struct cl_prospect *prospect)
{
	const struct cl_how how = {
		.planned = true, .waived = CL_RULE_BIT(CL_RULE_AFTER) | CL_RULE_BIT(CL_RULE_SUBMIT)
	};
	const struct cl_job *job = cl_job_at(forecaster->ledger, id);
	uint64_t shape = shape_of(job);

	prospect->start = CL_FOREVER;
	if (from == CL_FOREVER || job->hold || cl_map_get(&forecaster->hopeless, shape) ||
	    (!forecaster->changes && from == forecaster->ledger->now))
		return;
	if (!affords_search(forecaster))
		prospect->start = CL_UNSET;
	else if (cl_place_earliest(forecaster->placer, id, &how, from, CL_FOREVER) != CL_FOREVER)
		read_holds(forecaster, id, prospect);
	else
		cl_map_put(&forecaster->hopeless, shape);
}

static void
foresee(struct forecaster *forecaster, cl_id id, struct cl_prospect *prospect)
{
	cl_ledger *ledger = forecaster->ledger;
	cl_time from = earliest_start(forecaster, id, prospect);

	prospect->planned = cl_job_at(ledger, id)->rare->plan;
	if (!read_holds(forecaster, id, prospect) && from != CL_UNSET) {
		if (from == ledger->now &&
		    cl_place(forecaster->placer, id, &(struct cl_how){ 0 }) == CL_YES)
			read_holds(forecaster, id, prospect);
		else
			look_ahead(forecaster, id, from, prospect);
	}
	forecaster->changes |=
		prospect->nodes.count && cl_job_at(ledger, id)->time_limit != CL_FOREVER;
}

/* Foresees the queue up to the last of the jobs. A second pass finds the same prospects. */
void
cl_forecast_visit(struct cl_forecast *forecast, cl_placer *placer, cl_ids jobs, cl_visit *visit,
                  void *context)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	struct forecaster forecaster = { .forecast = forecast, .placer = placer, .ledger = ledger };
	size_t next = 0;

	forecaster.changes = forecast->has_ends || ledger->model->reservations.count;
	CL_EACH (node, ledger->model->nodes)
		forecaster.changes |= node->ready > ledger->now;
	forecaster.steps = MOST_STEPS;
	forecaster.holds = ledger->holds.count;
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0; next < jobs.count; i++) {
		bool wanted = forecast->waiting.at[i] == jobs.at[next];

		if (wanted && visit)
			visit(context, jobs.at[next]);
		next += wanted;
		foresee(&forecaster, forecast->waiting.at[i], &forecast->prospects.at[i]);
	}
	cl_rollback(ledger, mark);
	cl_map_free(&forecaster.heads);
	cl_map_free(&forecaster.hopeless);
}

void
cl_forecast_open(struct cl_forecast *forecast, cl_placer *placer, cl_ids wanted)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	cl_ids queue = cl_queue(ledger);
	size_t needed = 0;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		forecast->has_history |= cl_is_history(job);
		if (!cl_is_waiting(job) || cl_is_history(job))
			continue;
		*cl_map_put(&forecast->places, *id) = forecast->waiting.count;
		CL_PUSH(forecast->prospects, (struct cl_prospect){ .ahead = forecast->waiting.count,
		                                                   .start = CL_UNSET,
		                                                   .behind = CL_NONE });
		CL_PUSH(forecast->waiting, *id);
	}
	CL_EACH (job, wanted)
		if (cl_forecast_of(forecast, *job))
			needed = CL_MAX(needed, cl_forecast_of(forecast, *job)->ahead + 1);
	CL_EACH (hold, ledger->holds)
		forecast->has_ends |= hold->job != CL_NONE && hold->when.end != CL_FOREVER;
	if (needed)
		cl_forecast_visit(forecast, placer,
		                  (cl_ids){ &forecast->waiting.at[needed - 1], 1 }, NULL, NULL);
}

void
cl_forecast_close(struct cl_forecast *forecast)
{
	CL_VEC_FREE(forecast->waiting);
	CL_VEC_FREE(forecast->prospects);
	cl_map_free(&forecast->places);
	cl_arena_free(&forecast->arena);
}
