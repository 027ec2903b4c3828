/* From the placements in records to allocations. */
#include "ledger/accounts.h"
#include "ledger/devices.h"
#include "ledger/holdings.h"
#include "ledger/private.h"

static struct cl_alloc
alloc_of_placed(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time start =
		job->state == CL_ASSIGNED || job->start == CL_UNSET ? ledger->now : job->start;
	struct cl_alloc alloc = { .job = id,
		                  .when = { start, cl_expected_end(job, start, ledger->now) } };

	if (job->state == CL_EVICTING) {
		alloc.leaving = true;
		alloc.when.end = job->end != CL_UNSET
		                         ? job->end
		                         : cl_after(ledger->now, job->lifecycle->grace);
	}
	return alloc;
}

static void
take_entries(cl_ledger *ledger, const struct cl_placement *placement, struct cl_alloc common)
{
	if (!placement)
		return;
	for (const struct cl_placement_entry *entry = placement->at;
	     entry < placement->at + placement->count; entry++) {
		if (entry->node >= ledger->node_count || entry->tasks < 1)
			continue;
		struct cl_alloc alloc = cl_alloc_of_entry(common, entry);

		if (entry->end != CL_UNSET && !alloc.planned) {
			alloc.leaving = true;
			alloc.when.end = entry->end;
		}
		cl_take_with_devices(ledger, &alloc);
	}
}

/* A plan whose start has passed holds its room from now. */
static struct cl_span
span_of_plan(const cl_ledger *ledger, const struct cl_job *job)
{
	const struct cl_plan *plan = job->extra->plan;
	struct cl_span when =
		cl_span_of(CL_MAX(plan->when.start, ledger->now), cl_expected_run(job));

	if (when.end == CL_FOREVER && plan->when.end > when.start)
		when.end = plan->when.end;
	return when;
}

static void
enter_plan(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	take_entries(
		ledger, job->extra->plan->placement,
		(struct cl_alloc){ .job = id, .planned = true, .when = span_of_plan(ledger, job) });
	cl_list_job(ledger->priv, &ledger->priv->planning, CL_PLANNING, id);
}

void
cl_slip_missed_plans(cl_ledger *ledger)
{
	CL_VEC(struct cl_alloc) missed = { 0 };

	CL_EACH (id, ledger->priv->planning) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (!job->extra->plan || job->extra->plan->when.start >= ledger->now)
			continue;
		missed.count = 0;
		CL_EACH_JOB_ALLOC (alloc, ledger, *id)
			if (alloc->planned)
				CL_PUSH(missed, *alloc);
		cl_release_job(ledger, *id, true);
		CL_EACH (alloc, missed) {
			alloc->when = span_of_plan(ledger, job);
			cl_take(ledger, alloc);
		}
	}
	CL_VEC_FREE(missed);
}

void
cl_enter_allocs(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (cl_is_placed(job))
		take_entries(ledger, job->placement, alloc_of_placed(ledger, id));
	else if (job->state == CL_ADMITTED)
		cl_take_admission(ledger, id);
	if (job->extra->plan && !cl_is_finished(job))
		enter_plan(ledger, id);
	ledger->priv->flags.at[id] &= (uint8_t) ~(CL_NEW_PLACEMENT | CL_NEW_PLAN);
}

void
cl_take_admission(cl_ledger *ledger, cl_id id)
{
	struct cl_alloc alloc = { .job = id,
		                  .node = CL_NONE,
		                  .tasks = cl_admitted_tasks(cl_job_at(ledger, id)),
		                  .slot = -1,
		                  .when = { ledger->now, CL_FOREVER } };

	cl_take(ledger, &alloc);
}

void
cl_enter(cl_ledger *ledger, cl_id id)
{
	struct cl_ledger_private *priv = ledger->priv;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (id >= priv->flags.count)
		cl_count_jobs(ledger);
	if (job->removed || priv->flags.at[id] & CL_ENTERED)
		return;
	priv->flags.at[id] |= CL_ENTERED;
	cl_wipe_skip_hint(ledger, id);
	cl_accounts_job(ledger, id);
	if (job->state != CL_QUEUED || job->extra->plan)
		cl_enter_allocs(ledger, id);
	cl_bind_volumes(ledger, id);
	if (cl_is_suspended(job))
		CL_PUSH(priv->suspended, id);
	if (job->state == CL_ASSIGNED || job->rank || job->flavor || job->reason ||
	    job->extra->blockers.count || job->extra->scheduler_reason.count)
		cl_list_job(priv, &priv->touched, CL_TOUCHED, id);
	if (job->state <= CL_ASSIGNED)
		cl_queue_changed(ledger, id);
}

bool
cl_is_entered(const cl_ledger *ledger, cl_id job)
{
	return job < ledger->priv->flags.count && ledger->priv->flags.at[job] & CL_ENTERED &&
	       !cl_job_at(ledger, job)->removed;
}

/* Devices that a record names are taken before any is chosen for a record that names none. */
void
cl_enter_all(cl_ledger *ledger, struct cl_notes *notes)
{
	const struct cl_model *model = ledger->model;

	for (cl_id id = 0; id < model->jobs.count; id++)
		if (cl_names_devices(model->jobs.at[id].placement))
			cl_enter(ledger, id);
	for (cl_id id = 0; id < model->jobs.count; id++)
		cl_enter(ledger, id);
}
