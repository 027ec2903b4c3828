#include "when/plans.h"

#include "cycle/registry.h"
#include "ledger/limits.h"
#include "when/past.h"
#include "why/forecast.h"

/* Leaves what was asked for, and takes away all that was decided or happened. */
static void
forget(struct cl_model *model, struct cl_job *job)
{
	struct cl_extra *extra = cl_job_extra(model, job), old = *extra;

	*extra = cl_blank_extra;
	extra->after = old.after;
	extra->slurm = old.slurm;
	job->state = CL_QUEUED;
	job->reason = CL_NO_REASON;
	job->rank = 0;
	job->start = job->end = job->duration = CL_UNSET;
	job->placement = NULL;
}

/* Makes the job what it was then. One that ran, but nobody says where, is left queued. */
static void
rewind_job(const struct cl_plan_request *request, struct cl_job *job, struct cl_stay stay)
{
	const struct cl_observed *seen = job->extra->observed;
	const struct cl_placement *placement =
		seen && seen->placement ? seen->placement : job->placement;

	job->owns_extra = false;
	job->removed = !stay.known || (request->is_past && job->submit > request->now);
	if (job->removed)
		return;
	if (stay.end != CL_FOREVER) {
		if (job->extra->plan)
			forget(request->model, job);
		job->state = cl_is_finished(job) ? job->state : CL_COMPLETED;
		job->start = stay.started ? stay.left : CL_UNSET;
		job->end = stay.end;
	} else if (stay.started && (request->is_past || !cl_is_placed(job))) {
		forget(request->model, job);
		job->placement = placement;
		job->state = placement ? CL_RUNNING : CL_QUEUED;
		job->start = placement ? stay.left : CL_UNSET;
	} else if (!stay.started && (request->is_past || stay.recorded)) {
		forget(request->model, job);
		job->hold |= stay.joined == CL_FOREVER;
	}
}

/* Finds nodes for those that are left queued. What does not fit is left out. */
static int
seat(const struct cl_plan_request *request, const struct cl_stay *stays, struct cl_error *err)
{
	struct cl_model *model = request->model;
	const struct cl_stage *pack = &cl_pack_stage;
	cl_id_vec unseated = { 0 };

	for (cl_id id = 0; id < model->jobs.count; id++)
		if (stays[id].started && !model->jobs.at[id].removed &&
		    cl_is_waiting(&model->jobs.at[id]))
			CL_PUSH(unseated, id);
	if (!unseated.count)
		return 0;
	struct cl_run run = { .ledger = cl_ledger_open(model, request->now) };

	for (cl_id id = 0; id < model->jobs.count; id++)
		if (stays[id].started && stays[id].end == CL_FOREVER)
			cl_enter(run.ledger, id);
	run.placer = cl_placer_open(run.ledger);
	int status = pack->run(&run, pack->defaults, err);

	cl_ledger_export(run.ledger);
	cl_placer_close(run.placer);
	cl_ledger_close(run.ledger);
	CL_EACH (id, unseated) {
		struct cl_job *job = &model->jobs.at[*id];

		job->removed = job->state != CL_ASSIGNED;
		job->state = CL_RUNNING;
		job->start = stays[*id].left;
	}
	CL_VEC_FREE(unseated);
	return status;
}

static int
plan(const struct cl_plan_request *request, cl_planned_starts *starts, struct cl_error *err)
{
	struct cl_run run = { .ledger = cl_ledger_open(request->model, request->now),
		              .notes = request->notes };
	struct cl_forecast forecast = { 0 };
	bool all_end = CL_ALL(job, request->model->jobs,
	                      job->removed || cl_is_finished(job) || job->time_limit != CL_FOREVER);

	cl_enter_all(run.ledger, run.notes);
	run.placer = cl_placer_open(run.ledger);
	cl_placer_use(run.placer, request->scheduler);
	int status = cl_forecast_open(&forecast, &run, err);

	CL_EACH (estimate, forecast.estimates) {
		struct cl_planned_start start = { forecast.waiting.at[estimate->ahead],
			                          estimate->start, estimate->reason, false };

		start.never =
			start.start == CL_FOREVER &&
			(start.reason == CL_HELD || start.reason == CL_HARDWARE ||
		         (all_end && start.reason >= CL_LIMIT && start.reason <= CL_FRAGMENTED) ||
		         cl_submit_refusal(run.ledger, start.job));
		CL_PUSH(*starts, start);
	}
	cl_forecast_close(&forecast);
	cl_placer_close(run.placer);
	cl_ledger_close(run.ledger);
	return status;
}

int
cl_plan_as_of(const struct cl_plan_request *request, cl_planned_starts *starts,
              struct cl_error *err)
{
	struct cl_model *model = request->model;
	__typeof__(model->jobs) records = model->jobs, then = records;
	struct cl_stay *stays = cl_calloc(records.count + 1, sizeof(*stays));

	then.room = records.count + 1;
	then.at = cl_calloc(then.room, sizeof(*then.at));
	for (cl_id id = 0; id < records.count; id++) {
		then.at[id] = records.at[id];
		stays[id] = cl_stay_of(model, &records.at[id], request->now);
		rewind_job(request, &then.at[id], stays[id]);
	}
	CL_EACH (id, request->without)
		then.at[*id].removed = true;
	model->jobs = then;
	int status = seat(request, stays, err) < 0 ? -1 : plan(request, starts, err);

	CL_FREE_ALL(model->jobs.at, stays);
	model->jobs = records;
	return status;
}
