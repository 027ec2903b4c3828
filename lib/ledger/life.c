#include "ledger/life.h"

#include <stdarg.h>

#include "ledger/accounts.h"
#include "ledger/books.h"
#include "ledger/devices.h"
#include "ledger/queue.h"

void
cl_set_reason(cl_ledger *ledger, cl_id id, enum cl_reason reason, cl_blockers blockers)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	if (job->reason != reason)
		cl_edit_job(ledger, id)->reason = (uint8_t)reason;
	if (job->rare->blockers.at != blockers.at || job->rare->blockers.count != blockers.count)
		cl_edit_rare(ledger, id)->blockers = blockers;
}

void
cl_block(cl_ledger *ledger, cl_id id, enum cl_reason reason, const char *rule, const char *format,
         ...)
{
	struct cl_text words = { 0 };
	va_list arguments;

	va_start(arguments, format);
	cl_text_vprintf(&words, format, arguments);
	va_end(arguments);
	struct cl_blocker *blocker = cl_arena_alloc(&ledger->model->arena, sizeof(*blocker));

	*blocker = (struct cl_blocker){ reason, rule, cl_name(cl_intern(cl_text_string(&words))) };
	cl_text_free(&words);
	cl_set_reason(ledger, id, reason, (cl_blockers){ blocker, 1 });
}

void
cl_admit(cl_ledger *ledger, cl_id id, cl_sym flavor)
{
	cl_drop_plan(ledger, id);
	struct cl_job *job = cl_edit_job(ledger, id);

	job->state = CL_ADMITTED;
	job->flavor = flavor;
	cl_take_admission(ledger, id);
	cl_set_reason(ledger, id, CL_NO_REASON, (cl_blockers){ 0 });
}

void
cl_release_admission(cl_ledger *ledger, cl_id id)
{
	if (cl_job_at(ledger, id)->state != CL_ADMITTED)
		return;
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (hold->node == CL_NONE) {
			cl_release(ledger, cl_hold_id(ledger, hold));
			return;
		}
}

void
cl_restore_admission(cl_ledger *ledger, cl_id id)
{
	if (cl_job_at(ledger, id)->state == CL_ADMITTED)
		cl_take_admission(ledger, id);
}

void
cl_assign(cl_ledger *ledger, cl_id id)
{
	cl_release_admission(ledger, id);
	cl_drop_plan(ledger, id);
	cl_edit_job(ledger, id)->state = CL_ASSIGNED;
	cl_set_reason(ledger, id, CL_NO_REASON, (cl_blockers){ 0 });
}

void
cl_unassign(cl_ledger *ledger, cl_id id)
{
	cl_drop_plan(ledger, id);
	cl_release_job(ledger, id, false);
	struct cl_job *job = cl_edit_job(ledger, id);

	job->state = CL_QUEUED;
	job->placement = NULL;
	job->flavor = 0;
}

/* A trial may have to put the old plan back, so only outside one is it overwritten. */
static struct cl_plan *
blank_plan(cl_ledger *ledger, cl_id id)
{
	struct cl_books *books = ledger->books;

	if (ledger->trials)
		return cl_arena_alloc(&ledger->model->arena, sizeof(struct cl_plan));
	CL_EXTEND(books->plans, (size_t)id + 1);
	if (!books->plans.at[id])
		books->plans.at[id] = cl_arena_alloc(&ledger->model->arena, sizeof(struct cl_plan));
	return books->plans.at[id];
}

void
cl_plan(cl_ledger *ledger, cl_id id, cl_ids victims, bool promised)
{
	struct cl_plan *plan = blank_plan(ledger, id);

	*plan = (struct cl_plan){ .when = cl_planned_span(ledger, id), .promised = promised };
	if (victims.count)
		plan->victims = (cl_ids){ cl_arena_copy(&ledger->model->arena, victims.at,
			                                victims.count * sizeof(cl_id)),
			                  victims.count };
	if (cl_job_at(ledger, id)->rare->plan != plan)
		cl_edit_rare(ledger, id)->plan = plan;
	ledger->books->flags.at[id] |= CL_NEW_PLAN;
	cl_enrol(ledger->books, &ledger->books->planning, CL_PLANNING, id);
}

struct cl_span
cl_planned_span(const cl_ledger *ledger, cl_id id)
{
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (hold->planned)
			return hold->when;
	return (struct cl_span){ CL_FOREVER, CL_FOREVER };
}

void
cl_drop_plan(cl_ledger *ledger, cl_id id)
{
	if (ledger->planned)
		cl_release_job(ledger, id, true);
	if (cl_job_at(ledger, id)->rare->plan)
		cl_edit_rare(ledger, id)->plan = NULL;
}

cl_time
cl_work_at_risk(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_traits *traits = job->traits;

	if (job->start == CL_UNSET)
		return 0;
	cl_time since = job->rare->ready >= job->start ? job->rare->ready : job->start;
	cl_time run = ledger->now - since;

	if (traits->interrupt != CL_CHECKPOINT)
		return CL_MAX(run, 0);
	if (job->attempt > 0)
		run -= traits->restart_cost;
	return traits->checkpoint > 0 && run > 0 ? run % traits->checkpoint : 0;
}

static void
record_eviction(cl_ledger *ledger, cl_id id, cl_sym by, const struct cl_placement *placement)
{
	struct cl_rare *rare = cl_edit_rare(ledger, id);
	size_t count = rare->evictions.count;
	struct cl_eviction *all = cl_arena_alloc(&ledger->model->arena, (count + 1) * sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = rare->evictions.at[i];
	all[count] = (struct cl_eviction){ .time = ledger->now,
		                           .by = by,
		                           .placement = placement,
		                           .lost = cl_work_at_risk(ledger, id),
		                           .start = cl_job_at(ledger, id)->start };
	rare->evictions.at = all;
	rare->evictions.count = count + 1;
}

void
cl_evict(cl_ledger *ledger, cl_id id, cl_sym by, cl_time end)
{
	CL_VEC(struct cl_hold) holds = { 0 };
	CL_VEC(struct cl_spot) rest = { 0 }; /* what no earlier eviction has recorded */

	cl_drop_plan(ledger, id);
	cl_export_job(ledger, id);
	CL_EACH_JOB_HOLD (hold, ledger, id)
		CL_PUSH(holds, *hold);
	uint8_t flags = ledger->books->flags.at[id];
	struct cl_job *job = cl_edit_job(ledger, id);
	bool some_were_leaving = false;

	cl_release_job(ledger, id, false);
	job->state = CL_EVICTING;
	job->end = end;
	CL_EACH (hold, holds) {
		some_were_leaving |= hold->leaving;
		if (!hold->leaving)
			CL_PUSH(rest, (struct cl_spot){ hold->node, hold->tasks, hold->devices,
			                                CL_UNSET, hold->slot });
		hold->leaving = true;
		hold->when.end = end;
		cl_take(ledger, hold);
	}
	/* The tasks are where they were, so the record's own spelling of that still stands. */
	if (!some_were_leaving && !(flags & CL_NEW_PLACEMENT))
		ledger->books->flags.at[id] &= (uint8_t)~CL_NEW_PLACEMENT;
	record_eviction(ledger, id, by,
	                some_were_leaving && rest.count
	                        ? cl_placement_new(ledger->model, rest.at, rest.count)
	                        : cl_held_placement(ledger, id, false, job->placement));
	CL_VEC_FREE(holds);
	CL_VEC_FREE(rest);
}

void
cl_evict_tasks(cl_ledger *ledger, cl_id id, int32_t tasks, cl_sym by, cl_time end)
{
	struct cl_hold going = *cl_hold_at(ledger, id);
	const struct cl_size *size = cl_job_at(ledger, going.job)->size;

	cl_release_tasks(ledger, id, tasks);
	if (tasks < going.tasks && cl_device_use(size) == CL_WHOLE_DEVICES)
		going.devices &= ~cl_devices_kept(size, going.devices, going.tasks - tasks);
	going.tasks = CL_MIN(tasks, going.tasks);
	going.leaving = true;
	going.when.end = end;
	cl_take(ledger, &going);
	struct cl_spot spot = { going.node, going.tasks, going.devices, CL_UNSET, going.slot };

	record_eviction(ledger, going.job, by, cl_placement_new(ledger->model, &spot, 1));
}

void
cl_requeue(cl_ledger *ledger, cl_id id)
{
	if (cl_job_at(ledger, id)->traits->interrupt == CL_CANCEL) {
		cl_finish(ledger, id, CL_CANCELLED, true);
		return;
	}
	cl_unassign(ledger, id);
	struct cl_job *job = cl_edit_job(ledger, id);

	job->attempt++;
	job->start = job->end = CL_UNSET;
	job->rank = 0;
	if (job->rare->ready != CL_UNSET)
		cl_edit_rare(ledger, id)->ready = CL_UNSET;
	cl_queue_changed(ledger, id);
}

void
cl_finish(cl_ledger *ledger, cl_id id, enum cl_state state, bool keep_placement)
{
	struct cl_job *job = cl_edit_job(ledger, id);
	bool was_queued = job->state <= CL_ASSIGNED;

	cl_drop_plan(ledger, id);
	if (keep_placement && !was_queued)
		cl_export_job(ledger, id);
	else
		job->placement = NULL;
	cl_release_job(ledger, id, false);
	job->state = (uint8_t)state;
	job->rank = 0;
	if (state != CL_REJECTED)
		job->end = ledger->now;
	cl_accounts_job(ledger, id);
	if (was_queued)
		cl_queue_changed(ledger, id);
}
