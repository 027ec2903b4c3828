/* From the placements in records to holds. */
#include "ledger/accounts.h"
#include "ledger/books.h"
#include "ledger/devices.h"
#include "ledger/queue.h"

static struct cl_hold
hold_of_placed(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_time start =
		job->state == CL_ASSIGNED || job->start == CL_UNSET ? ledger->now : job->start;
	struct cl_hold hold = { .job = id, .when = cl_span_of(start, job->time_limit) };

	if (job->state == CL_EVICTING) {
		hold.leaving = true;
		hold.when.end =
			job->end != CL_UNSET ? job->end : cl_after(ledger->now, job->traits->grace);
	} else if (hold.when.end <= ledger->now) {
		hold.when.end = ledger->now + CL_SECOND;
	}
	return hold;
}

static void
take_spots(cl_ledger *ledger, const struct cl_placement *placement, struct cl_hold common)
{
	if (!placement)
		return;
	for (const struct cl_spot *spot = placement->at; spot < placement->at + placement->count;
	     spot++) {
		if (spot->node >= ledger->node_count || spot->tasks < 1)
			continue;
		struct cl_hold hold = cl_hold_of_spot(common, spot);

		if (spot->end != CL_UNSET && !hold.planned) {
			hold.leaving = true;
			hold.when.end = spot->end;
		}
		cl_take_with_devices(ledger, &hold);
	}
}

static void
enter_plan(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_plan *plan = job->rare->plan;
	struct cl_span when = cl_span_of(CL_MAX(plan->when.start, ledger->now), job->time_limit);

	if (when.end == CL_FOREVER && plan->when.end > when.start)
		when.end = plan->when.end;
	take_spots(ledger, plan->placement,
	           (struct cl_hold){ .job = id, .planned = true, .when = when });
	cl_enrol(ledger->books, &ledger->books->planning, CL_PLANNING, id);
}

static void
enter_holds(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (cl_is_placed(job))
		take_spots(ledger, job->placement, hold_of_placed(ledger, id));
	else if (job->state == CL_ADMITTED)
		cl_take_admission(ledger, id);
	if (job->rare->plan && !cl_is_finished(job))
		enter_plan(ledger, id);
	ledger->books->flags.at[id] &= (uint8_t) ~(CL_NEW_PLACEMENT | CL_NEW_PLAN);
}

void
cl_take_admission(cl_ledger *ledger, cl_id id)
{
	struct cl_hold hold = { .job = id,
		                .node = CL_NONE,
		                .tasks = cl_admitted_tasks(cl_job_at(ledger, id)),
		                .slot = -1,
		                .when = { ledger->now, CL_FOREVER } };

	cl_take(ledger, &hold);
}

void
cl_enter(cl_ledger *ledger, cl_id id)
{
	struct cl_books *books = ledger->books;
	const struct cl_job *job = cl_job_at(ledger, id);

	if (id >= books->flags.count)
		cl_count_jobs(ledger);
	if (job->removed || books->flags.at[id] & CL_ENTERED)
		return;
	books->flags.at[id] |= CL_ENTERED;
	cl_wipe_gate(ledger, id);
	cl_accounts_job(ledger, id);
	if (job->state != CL_QUEUED || job->rare->plan)
		enter_holds(ledger, id);
	if (job->state == CL_ASSIGNED || job->rank || job->flavor || job->reason ||
	    job->rare->blockers.count)
		cl_enrol(books, &books->touched, CL_TOUCHED, id);
	if (job->state <= CL_ASSIGNED)
		cl_queue_changed(ledger, id);
}

bool
cl_is_entered(const cl_ledger *ledger, cl_id job)
{
	return job < ledger->books->flags.count && ledger->books->flags.at[job] & CL_ENTERED &&
	       !cl_job_at(ledger, job)->removed;
}

/* Devices that a record names are taken before any is chosen for a record that names none. */
void
cl_enter_all(cl_ledger *ledger, struct cl_notes *notes)
{
	const struct cl_model *model = ledger->model;

	(void)notes;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_placement *placement = model->jobs.at[id].placement;

		if (placement && placement->count && placement->at[0].devices)
			cl_enter(ledger, id);
	}
	for (cl_id id = 0; id < model->jobs.count; id++)
		cl_enter(ledger, id);
}
