#include "place/pass.h"

#include "ledger/fold.h"
#include "ledger/life.h"
#include "place/placer.h"
#include "place/scheduler.h"
#include "rules/quota_or_limit.h"
#include "rules/verify.h"

/* A plan that is out of the ledger until its job is tried, so that it binds only those behind. */
struct lifted {
	cl_id job;
	cl_id leader; /* the first member of its gang in the queue, or the job itself */
	cl_time start;
	const struct cl_placement *placement;
};

struct progress {
	CL_VEC(struct lifted) lifted; /* in queue order */
	size_t restored;
	cl_id_vec hopeful; /* jobs that a later placement could let in */
	bool any_fifo;
};

static void
lift_group(cl_ledger *ledger, cl_id leader, struct progress *progress)
{
	cl_ids group = cl_group_of(ledger, &leader);

	CL_EACH (id, group) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (!cl_is_waiting(job) || !job->extra->plan || !cl_held_tasks(ledger, *id, true))
			continue;
		struct lifted lifted = { *id, leader, cl_planned_span(ledger, *id).start,
			                 cl_held_placement(ledger, *id, true,
			                                   job->extra->plan->placement) };

		CL_PUSH(progress->lifted, lifted);
		cl_release_job(ledger, *id, true);
	}
}

/* False for every job that may sleep in a folded queue, where the pass would not see it. */
static bool
could_use_room(cl_placer *placer, cl_id job)
{
	return cl_is_eligible(placer->ledger, job) && cl_may_ever_fit(placer, job) &&
	       !cl_is_over_quota_or_limit_for_good(placer->ledger, job);
}

/* A preemptor's plan yields only to a higher priority: its own victims may outrank it. */
static void
lift_plans(cl_placer *placer, cl_ids queue, struct progress *progress)
{
	cl_ledger *ledger = placer->ledger;
	int64_t highest = INT64_MIN;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		const struct cl_plan *plan = job->extra->plan;

		if (!cl_is_waiting(job))
			continue;
		if (plan && cl_held_tasks(ledger, *id, true) &&
		    (!plan->victims.count || highest > job->priority))
			lift_group(ledger, *id, progress);
		if (job->priority > highest && could_use_room(placer, *id))
			highest = job->priority;
	}
}

static bool
is_still_out(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return cl_is_waiting(job) && job->extra->plan && !cl_held_tasks(ledger, id, true);
}

/* A gang's plans stand or fall together, and one may need another to be near. */
static void
restore_group(cl_ledger *ledger, struct progress *progress)
{
	const struct lifted *first = &progress->lifted.at[progress->restored], *end = first;
	bool any_out = true, any_back = true;

	for (; progress->restored < progress->lifted.count && end->leader == first->leader; end++)
		progress->restored++;
	while (any_out && any_back) {
		any_out = any_back = false;
		for (const struct lifted *plan = first; plan < end; plan++) {
			if (!is_still_out(ledger, plan->job))
				continue;
			bool back =
				cl_take_checked(ledger, plan->job, plan->placement,
			                        cl_window_at(ledger, plan->job, plan->start), NULL);

			*(back ? &any_back : &any_out) = true;
		}
	}
	for (const struct lifted *plan = first; any_out && plan < end; plan++)
		cl_drop_plan(ledger, plan->job);
}

static bool
is_first_of_gang(cl_placer *placer, cl_id gang)
{
	CL_EXTEND(placer->gang_stamps, (size_t)gang + 1);
	bool first = placer->gang_stamps.at[gang] != placer->stamp;

	placer->gang_stamps.at[gang] = placer->stamp;
	return first;
}

static bool
is_asked(const struct cl_pass *pass, const struct cl_job *job)
{
	if (!pass->jobs)
		return true;
	struct cl_subject subject = cl_job_subject(job);

	return cl_selects(pass->jobs, &subject);
}

/* Returns whether the pass goes on. */
static bool
offer_job(struct cl_pass *pass, struct progress *progress, cl_id id)
{
	cl_placer *placer = pass->placer;
	const struct cl_job *job = cl_job_at(placer->ledger, id);
	cl_id tenant = progress->any_fifo ? cl_fifo_tenant(placer->ledger, id) : CL_NONE;
	bool asked = is_asked(pass, job), more = true;

	if (pass->after_admission && cl_is_withheld(placer, id))
		return true;
	if (asked && job->gang != CL_NONE && !is_first_of_gang(placer, job->gang))
		return true;
	if (tenant != CL_NONE && placer->tenant_stamps.at[tenant] == placer->stamp) {
		if (asked && pass->explain)
			cl_explain_blocked(placer, id, placer->tenant_heads.at[tenant], "fifo");
		return true;
	}
	if (asked && (pass->explain || !pass->only_if_room || cl_may_be_placed(placer, id))) {
		more = pass->try_job(pass, id);
		job = cl_job_at(placer->ledger, id);
		if (pass->retry && cl_is_waiting(job) && tenant == CL_NONE &&
		    (job->constraints->near.count || job->constraints->spread.count))
			CL_PUSH(progress->hopeful, id);
	}
	if (tenant != CL_NONE && cl_blocks_its_tenant(placer, id)) {
		placer->tenant_stamps.at[tenant] = placer->stamp;
		placer->tenant_heads.at[tenant] = id;
	}
	return more;
}

/* The follower that is worth a try, now that the job has had one; or CL_NONE. */
static cl_id
next_to_try(struct cl_pass *pass, cl_id id)
{
	cl_ledger *ledger = pass->placer->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	bool goes_on = pass->goes_on || !cl_is_waiting(job) || job->extra->plan;

	pass->goes_on = false;
	return goes_on ? cl_next_alike(ledger, id) : CL_NONE;
}

/* Each follower takes its leader's place in the pass's own copy of the queue. */
static bool
offer_alike(struct cl_pass *pass, struct progress *progress, cl_id *place)
{
	for (;;) {
		bool more = offer_job(pass, progress, *place);
		cl_id next = next_to_try(pass, *place);

		if (!more || next == CL_NONE)
			return more;
		*place = next;
	}
}

/* Returns the first of the job and its followers that still waits, or CL_NONE. */
static cl_id
retry_alike(struct cl_pass *pass, cl_id job)
{
	const cl_ledger *ledger = pass->placer->ledger;

	for (; job != CL_NONE; job = next_to_try(pass, job)) {
		if (cl_is_waiting(cl_job_at(ledger, job)))
			pass->try_job(pass, job);
		if (cl_is_waiting(cl_job_at(ledger, job)))
			break;
	}
	return job;
}

static void
retry_hopeful(struct cl_pass *pass, cl_id_vec *hopeful, uint64_t takes_before)
{
	const cl_ledger *ledger = pass->placer->ledger;

	while (hopeful->count && ledger->settled_takes != takes_before) {
		takes_before = ledger->settled_takes;
		CL_KEEP_IF(job, *hopeful, (*job = retry_alike(pass, *job)) != CL_NONE);
	}
}

static bool
any_fifo(cl_placer *placer)
{
	const struct cl_model *model = placer->ledger->model;

	cl_placer_refresh(placer);
	for (; placer->tenants_seen < model->tenants.count; placer->tenants_seen++)
		placer->any_fifo |= model->tenants.at[placer->tenants_seen].fifo;
	if (placer->any_fifo) {
		CL_EXTEND(placer->tenant_stamps, model->tenants.count);
		CL_EXTEND(placer->tenant_heads, model->tenants.count);
	}
	return placer->any_fifo;
}

static cl_id_vec
copy_queue(cl_placer *placer)
{
	cl_ids queue = cl_queue(placer->ledger);
	cl_id_vec copy = placer->spare_queue;

	placer->spare_queue = (cl_id_vec){ 0 };
	CL_RESERVE(copy, queue.count);
	if (queue.count)
		memcpy(copy.at, queue.at, queue.count * sizeof(*queue.at));
	copy.count = queue.count;
	return copy;
}

void
cl_run_pass(struct cl_pass *pass)
{
	cl_ledger *ledger = pass->placer->ledger;
	cl_id_vec queue = copy_queue(pass->placer);
	struct progress progress = { .any_fifo = !pass->any_order && any_fifo(pass->placer) };
	uint64_t takes = ledger->settled_takes;
	bool more = true;

	pass->placer->stamp++;
	if (ledger->planned && !pass->keep_plans)
		lift_plans(pass->placer, CL_IDS(queue), &progress);
	for (size_t i = 0; i < queue.count && (more || progress.restored < progress.lifted.count);
	     i++) {
		pass->rest = (cl_ids){ queue.at + i, queue.count - i };
		if (!pass->explain && !progress.any_fifo &&
		    progress.restored == progress.lifted.count) {
			i += pass->skip           ? pass->skip(pass)
			     : pass->only_if_room ? cl_count_unfit(pass->placer, pass->rest, false)
			                          : 0;
			if (i == queue.count)
				break;
			pass->rest = (cl_ids){ queue.at + i, queue.count - i };
		}
		if (more && cl_is_waiting(cl_job_at(ledger, queue.at[i])))
			more = offer_alike(pass, &progress, &queue.at[i]);
		if (progress.restored < progress.lifted.count &&
		    progress.lifted.at[progress.restored].leader == queue.at[i])
			restore_group(ledger, &progress);
	}
	retry_hopeful(pass, &progress.hopeful, takes);
	free(pass->placer->spare_queue.at);
	pass->placer->spare_queue = queue;
	CL_FREE_ALL(progress.lifted.at, progress.hopeful.at);
}

enum cl_answer
cl_pass_place(struct cl_pass *pass, cl_id job, const struct cl_how *how)
{
	enum cl_answer answer = cl_place(pass->placer, job, how);
	const struct cl_job *record = cl_job_at(pass->placer->ledger, job);

	/* A preemptor has its reason, and a gang that started may have left members behind. */
	if (record->extra->plan && record->extra->plan->victims.count &&
	    record->reason == CL_PREEMPTING)
		return answer;
	if (pass->explain && (answer != CL_YES || record->gang != CL_NONE))
		cl_explain(pass->placer, job, answer);
	return answer;
}
