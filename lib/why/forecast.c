#include "why/forecast.h"

#include "cycle/registry.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "rules/verify.h"
#include "stages/backfill/planner.h"

struct forecaster {
	struct cl_forecast *forecast;
	cl_ledger *ledger;
};

const struct cl_start_estimate *
cl_forecast_of(const struct cl_forecast *forecast, cl_id job)
{
	const uint64_t *place = cl_map_get(&forecast->places, job);

	return place ? &forecast->estimates.at[*place] : NULL;
}

cl_time
cl_idle_from(const cl_ledger *ledger, cl_id node)
{
	cl_time last = CL_UNSET;

	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		if (!alloc->planned && alloc->when.end > last &&
		    !cl_job_at(ledger, alloc->job)->constraints->daemon)
			last = alloc->when.end;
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

/* For the starts that the input has planned, or else for the others: the jobs that end just then.
 */
static void
read_waits(struct cl_forecast *forecast, const cl_ledger *ledger, bool planned)
{
	struct cl_node_ends all = { .ledger = ledger };

	CL_EACH (estimate, forecast->estimates) {
		cl_id_vec ending = { 0 };

		if (!estimate->is_later || estimate->planned != planned)
			continue;
		CL_EACH (node, estimate->nodes) {
			cl_ends ends = cl_ends_until(&all, *node, estimate->start);

			while (ends.count-- > 0 && ends.at[ends.count].key == estimate->start)
				CL_PUSH(ending, ~ends.at[ends.count].id);
		}
		CL_KEEP_IF(other, ending, *other != forecast->waiting.at[estimate->ahead]);
		estimate->waits_for = keep_ids(forecast, &ending);
	}
	cl_node_ends_free(&all);
}

/* Reads the start and the nodes from the job's allocations, if it has any on a node. */
static void
read_allocs(void *context, cl_id job)
{
	struct forecaster *forecaster = context;
	const cl_ledger *ledger = forecaster->ledger;
	const uint64_t *place = cl_map_get(&forecaster->forecast->places, job);
	struct cl_start_estimate *estimate =
		place ? &forecaster->forecast->estimates.at[*place] : NULL;
	cl_id_vec nodes = { 0 };

	if (!estimate || estimate->planned)
		return;
	CL_EACH_JOB_ALLOC (alloc, ledger, job) {
		if (alloc->node == CL_NONE)
			continue;
		estimate->start =
			alloc->planned ? CL_MAX(alloc->when.start, ledger->now) : ledger->now;
		CL_PUSH(nodes, alloc->node);
		estimate->is_later = alloc->planned;
	}
	if (nodes.count)
		estimate->nodes = keep_ids(forecaster->forecast, &nodes);
}

static void
read_bound(void *context, cl_id job)
{
	struct cl_forecast *forecast = ((struct forecaster *)context)->forecast;

	read_allocs(context, job);
	forecast->estimates.at[*cl_map_get(&forecast->places, job)].is_bound = true;
}

/* A job may also start in the room that another's victims leave. */
static void
sort_victims(struct forecaster *forecaster, cl_id id, struct cl_start_estimate *estimate)
{
	cl_sym name = cl_job_at(forecaster->ledger, id)->name;

	for (size_t mode = 0; mode < CL_COUNT(estimate->evicts); mode++) {
		cl_id_vec own = { 0 };

		CL_EACH (victim, estimate->victims) {
			const struct cl_job *job = cl_job_at(forecaster->ledger, *victim);

			if (cl_leaving_mode(job) == mode &&
			    (!mode ||
			     job->extra->evictions.at[job->extra->evictions.count - 1].by == name))
				CL_PUSH(own, *victim);
		}
		estimate->evicts[mode] = keep_ids(forecaster->forecast, &own);
	}
}

/* A plan may be an estimate alone, which keeps no room. */
static void
read_decision(struct forecaster *forecaster, cl_id id, struct cl_start_estimate *estimate)
{
	cl_ledger *ledger = forecaster->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_plan *plan = job->extra->plan;
	cl_id_vec victims = { 0 };

	if (plan) {
		estimate->start = CL_MAX(plan->when.start, ledger->now);
		CL_APPEND(victims, plan->victims);
		estimate->victims = keep_ids(forecaster->forecast, &victims);
		sort_victims(forecaster, id, estimate);
	}
	read_allocs(forecaster, id);
	estimate->placement = cl_held_placement(ledger, id, cl_is_waiting(job), NULL);
	estimate->flavor = job->flavor;
}

static void
list_waiting(struct forecaster *forecaster)
{
	struct cl_forecast *forecast = forecaster->forecast;
	cl_ledger *ledger = forecaster->ledger;
	cl_ids queue = cl_queue(ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		size_t place = forecast->waiting.count;

		forecast->has_history |= cl_is_history(job);
		if (!cl_is_waiting(job) || cl_is_history(job))
			continue;
		*cl_map_put(&forecast->places, *id) = place;
		CL_PUSH(forecast->waiting, *id);
		CL_PUSH(forecast->estimates, (struct cl_start_estimate){ .ahead = place,
		                                                         .start = CL_FOREVER,
		                                                         .behind = CL_NONE });
		/* The stage that made a plan knew the policy, so that one stands. */
		if (job->extra->plan)
			read_decision(forecaster, *id, &forecast->estimates.at[place]);
		forecast->estimates.at[place].planned = job->extra->plan;
	}
	CL_EACH (alloc, ledger->allocs)
		forecast->has_ends |= alloc->job != CL_NONE && alloc->when.end != CL_FOREVER;
}

static void
read_decisions(struct forecaster *forecaster, cl_placer *placer)
{
	struct cl_map heads = { 0 }; /* by fifo tenant: the job that keeps back the others */

	CL_EACH (estimate, forecaster->forecast->estimates) {
		cl_id id = forecaster->forecast->waiting.at[estimate->ahead];
		const struct cl_job *job = cl_job_at(forecaster->ledger, id);
		cl_id tenant = cl_fifo_tenant(forecaster->ledger, id);
		const uint64_t *head = cl_map_get(&heads, tenant);

		if (!estimate->planned)
			read_decision(forecaster, id, estimate);
		estimate->reason = job->reason;
		estimate->blockers = job->extra->blockers;
		estimate->scheduler_reason = job->extra->scheduler_reason;
		if (head)
			estimate->behind = (cl_id)*head;
		else if (cl_blocks_its_tenant(placer, id))
			*cl_map_put(&heads, tenant) = id;
	}
	cl_map_free(&heads);
}

/* The jobs of a log are in the queue only to be replayed. */
static void
set_history_aside(cl_ledger *ledger)
{
	for (cl_id id = 0; id < ledger->model->jobs.count; id++)
		if (cl_is_history(cl_job_at(ledger, id)))
			cl_finish(ledger, id, CL_COMPLETED, false);
}

int
cl_forecast_open(struct cl_forecast *forecast, const struct cl_run *asked, struct cl_error *err)
{
	const struct cl_scheduler *scheduler = forecast->scheduler = cl_scheduler_of(asked->placer);
	const struct cl_stage *stage = cl_stage_find(scheduler->stage)->stage;
	struct forecaster forecaster = { forecast, asked->ledger };
	struct cl_notes notes;
	struct cl_run run = { .ledger = asked->ledger,
		              .placer = asked->placer,
		              .notes = &notes,
		              .explain = true,
		              .all = asked->all,
		              .foreseen = read_allocs,
		              .context = &forecaster };

	if (scheduler->order)
		scheduler->order(cl_scheduler_config(run.placer), &run);
	list_waiting(&forecaster);
	if (!forecast->waiting.count)
		return 0;
	read_waits(forecast, run.ledger, true);
	cl_notes_open(&notes, stage->name);
	cl_mark mark = cl_dry_run(run.ledger);

	if (forecast->has_history)
		set_history_aside(run.ledger);
	int status = stage->run(&run, stage->defaults, err);

	read_decisions(&forecaster, run.placer);
	/* Where an emulated scheduler expects nothing, the time limits still give a bound. */
	if (scheduler->emulated && forecast->has_ends) {
		run.foreseen = read_bound;
		cl_note_unplanned(&run, CL_FOREVER);
	}
	read_waits(forecast, run.ledger, false);
	cl_end_dry_run(run.ledger, mark);
	CL_EACH (what, notes.unmodelled)
		cl_not_emulated(asked->notes, *what);
	cl_notes_close(&notes);
	return status;
}

enum cl_answer
cl_would_start(const struct cl_run *asked, cl_id id)
{
	const struct cl_stage *stage = cl_stage_find(cl_scheduler_of(asked->placer)->stage)->stage;
	struct cl_run run = { .ledger = asked->ledger, .placer = asked->placer };
	cl_mark mark = cl_dry_run(run.ledger);
	struct cl_error unused;

	set_history_aside(run.ledger);
	stage->run(&run, stage->defaults, &unused);
	const struct cl_job *job = cl_job_at(run.ledger, id);
	enum cl_answer answer = job->state == CL_ASSIGNED                             ? CL_YES
	                        : job->extra->plan && job->extra->plan->victims.count ? CL_MAYBE
	                                                                              : CL_NO;

	cl_end_dry_run(run.ledger, mark);
	return answer;
}

static void
repeat_decision(cl_ledger *ledger, cl_id job, const struct cl_start_estimate *estimate)
{
	if (!estimate || !estimate->placement || estimate->planned)
		return;
	bool later = estimate->reason != CL_NO_REASON;

	CL_EACH (victim, estimate->victims)
		if (cl_job_at(ledger, *victim)->state == CL_RUNNING)
			cl_evict(ledger, *victim, cl_job_at(ledger, job)->name, estimate->start);
	if (cl_job_at(ledger, job)->state == CL_QUEUED)
		cl_edit_job(ledger, job)->flavor = estimate->flavor;
	if (!cl_take_checked(ledger, job, estimate->placement,
	                     later ? cl_window_at(ledger, job, estimate->start)
	                           : cl_window_now(ledger, job),
	                     NULL))
		return;
	if (later)
		cl_plan(ledger, job, estimate->victims, false);
	else
		cl_assign(ledger, job);
}

void
cl_forecast_visit(const struct cl_forecast *forecast, cl_ledger *ledger, cl_ids jobs,
                  cl_visit *visit, void *context)
{
	struct cl_map gangs = { 0 };
	cl_mark mark = cl_trial(ledger);

	for (size_t i = 0, next = 0; next < jobs.count; i++) {
		if (forecast->waiting.at[i] == jobs.at[next])
			visit(context, jobs.at[next++]);
		cl_ids group = cl_group_of(ledger, &forecast->waiting.at[i]);

		/* A gang takes its room when its first member is tried. */
		if (group.count == 1 ||
		    !(*cl_map_put(&gangs, cl_job_at(ledger, *group.at)->gang))++)
			CL_EACH (member, group)
				repeat_decision(ledger, *member, cl_forecast_of(forecast, *member));
	}
	cl_rollback(ledger, mark);
	cl_map_free(&gangs);
}

void
cl_forecast_close(struct cl_forecast *forecast)
{
	CL_VEC_FREE(forecast->waiting);
	CL_VEC_FREE(forecast->estimates);
	cl_map_free(&forecast->places);
	cl_arena_free(&forecast->arena);
}
