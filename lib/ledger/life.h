/* The steps in a job's life. Each keeps state, allocations and queue in step, and can be undone. */
#pragma once

#include "ledger/ledger.h"

/* Queued to admitted. */
void cl_admit(cl_ledger *, cl_id job, cl_sym flavor);
/* Gives the job the part of this that belongs to an admission. Before cl_admit. */
void cl_set_terms(cl_ledger *, cl_id job, struct cl_workload terms);
/* Waiting to assigned, once its allocations are taken. Drops its admission, plan and reason. */
void cl_assign(cl_ledger *, cl_id job);
/* Assigned or admitted back to queued, free of cost. */
void cl_unassign(cl_ledger *, cl_id job);

/* Records a plan, once its planned allocations are taken. victims is copied. */
void cl_plan(cl_ledger *, cl_id job, cl_ids victims, bool promised);
void cl_drop_plan(cl_ledger *, cl_id job);

/* The work that an eviction now would lose: since its last checkpoint, else since its start. */
cl_time cl_work_at_risk(const cl_ledger *, cl_id job);
/* Running to evicting until end, with an entry in its evictions. */
void cl_evict(cl_ledger *, cl_id job, cl_sym by, cl_time end);
/* Likewise for some tasks of one allocation; the job keeps running. */
void cl_evict_tasks(cl_ledger *, cl_id alloc, int32_t tasks, cl_sym by, cl_time end);
/* Gives the eviction that was just recorded the mode and delay of that one. */
void cl_set_eviction_mode(cl_ledger *, cl_id job, const struct cl_eviction *like);
/* The mode of the eviction under way. */
enum cl_eviction_mode cl_leaving_mode(const struct cl_job *);
/* Ends the grace of an evicting job: it is suspended, or else as cl_requeue says. */
void cl_leave(cl_ledger *, cl_id job);
/* Running or evicting to queued, as a new attempt; or to cancelled if nothing starts it again. */
void cl_requeue(cl_ledger *, cl_id job);
/* Cancelled to queued, as a job that is submitted now. */
void cl_revive(cl_ledger *, cl_id job);
/* Cancelled to what it was: running where its placement says, or else queued. */
void cl_resume(cl_ledger *, cl_id job);
/* Lets the tasks go that a running job is losing. */
void cl_release_leaving(cl_ledger *, cl_id job);
/* To a finished state, now. A job that was placed keeps its placement if keep_placement is set. */
void cl_finish(cl_ledger *, cl_id job, enum cl_state, bool keep_placement);

/* Sets why a job waits. The blockers must last as long as the model. */
void cl_set_reason(cl_ledger *, cl_id job, enum cl_reason, cl_blockers);
/* Clears the reason, the blockers and an emulated scheduler's words. */
void cl_clear_reason(cl_ledger *, cl_id job);
/* Sets a reason with one blocker. */
void cl_block(cl_ledger *, cl_id job, enum cl_reason, const char *rule, const char *format, ...)
	CL_PRINTF(5, 6);

/* The span of the job's planned allocations; from CL_FOREVER if it has none. */
struct cl_span cl_planned_span(const cl_ledger *, cl_id job);
/* Releases the quota of an admitted job, and leaves its state, for a trial that places it. */
void cl_release_admission(cl_ledger *, cl_id job);

/* Takes it again, for a job that was only planned. */
void cl_restore_admission(cl_ledger *, cl_id job);
