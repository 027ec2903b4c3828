#include "place/walk.h"

#include "ledger/accounts.h"
#include "ledger/life.h"
#include "ledger/queue.h"
#include "place/explain.h"
#include "place/placer.h"
#include "rules/verify.h"

/* A plan that is out of the ledger until its job's turn, so that it binds only those behind. */
struct lifted {
	cl_id job;
	cl_id turn; /* the first member of its gang in the queue, or the job itself */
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
lift_unit(cl_ledger *ledger, cl_id turn, struct progress *progress)
{
	cl_ids unit = cl_unit_of(ledger, &turn);

	CL_EACH (id, unit) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (!cl_is_waiting(job) || !job->rare->plan || !cl_held_tasks(ledger, *id, true))
			continue;
		struct lifted lifted = { *id, turn, cl_planned_span(ledger, *id).start,
			                 cl_held_placement(ledger, *id, true,
			                                   job->rare->plan->placement) };

		CL_PUSH(progress->lifted, lifted);
		cl_release_job(ledger, *id, true);
	}
}

/* A preemptor's plan yields only to a higher priority: its own victims may outrank it. */
static void
lift_plans(cl_ledger *ledger, cl_ids queue, struct progress *progress)
{
	int64_t highest = INT64_MIN;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		const struct cl_plan *plan = job->rare->plan;

		if (!cl_is_waiting(job))
			continue;
		if (plan && cl_held_tasks(ledger, *id, true) &&
		    (!plan->victims.count || highest > job->priority))
			lift_unit(ledger, *id, progress);
		highest = CL_MAX(highest, job->priority);
	}
}

static bool
is_still_out(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return cl_is_waiting(job) && job->rare->plan && !cl_held_tasks(ledger, id, true);
}

/* A gang's plans stand or fall together, and one may need another to be near. */
static void
restore_unit(cl_ledger *ledger, struct progress *progress)
{
	const struct lifted *first = &progress->lifted.at[progress->restored], *end = first;
	bool any_out = true, any_back = true;

	for (; progress->restored < progress->lifted.count && end->turn == first->turn; end++)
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

/* The job's tenant if it is strict about order and the job is not admitted yet; else CL_NONE. */
static cl_id
fifo_tenant(cl_placer *placer, cl_id job)
{
	const cl_ledger *ledger = placer->ledger;
	cl_id tenant = cl_tenant_of(ledger, job);

	if (tenant == CL_NONE || !cl_tenant_at(ledger, tenant)->fifo ||
	    cl_job_at(ledger, job)->state != CL_QUEUED)
		return CL_NONE;
	CL_EXTEND(placer->tenant_stamps, (size_t)tenant + 1);
	CL_EXTEND(placer->tenant_heads, (size_t)tenant + 1);
	return tenant;
}

bool
cl_holds_its_place(cl_placer *placer, cl_id job)
{
	return cl_is_waiting(cl_job_at(placer->ledger, job)) &&
	       cl_is_eligible(placer->ledger, job) && cl_may_ever_fit(placer, job);
}

static bool
is_asked(const struct cl_walk *walk, const struct cl_job *job)
{
	if (!walk->jobs)
		return true;
	struct cl_subject subject = cl_job_subject(job);

	return cl_selects(walk->jobs, &subject);
}

/* Returns whether the turns go on. */
static bool
give_turn(struct cl_walk *walk, struct progress *progress, cl_id id)
{
	cl_placer *placer = walk->placer;
	const struct cl_job *job = cl_job_at(placer->ledger, id);
	cl_id tenant = progress->any_fifo ? fifo_tenant(placer, id) : CL_NONE;
	bool asked = is_asked(walk, job), more = true;

	if (asked && job->gang != CL_NONE && !is_first_of_gang(placer, job->gang))
		return true;
	if (tenant != CL_NONE && placer->tenant_stamps.at[tenant] == placer->stamp) {
		if (asked && walk->explain)
			cl_explain_blocked(placer, id, placer->tenant_heads.at[tenant], "fifo");
		return true;
	}
	if (asked && (walk->explain || !walk->only_if_room || cl_may_fit(placer, id))) {
		more = walk->turn(walk, id);
		job = cl_job_at(placer->ledger, id);
		if (walk->retry && cl_is_waiting(job) && tenant == CL_NONE &&
		    (job->terms->near.count || job->terms->spread.count))
			CL_PUSH(progress->hopeful, id);
	}
	if (tenant != CL_NONE && cl_job_at(placer->ledger, id)->state == CL_QUEUED &&
	    cl_holds_its_place(placer, id)) {
		placer->tenant_stamps.at[tenant] = placer->stamp;
		placer->tenant_heads.at[tenant] = id;
	}
	return more;
}

static void
retry_hopeful(struct cl_walk *walk, cl_id_vec *hopeful, uint64_t takes_before)
{
	const cl_ledger *ledger = walk->placer->ledger;

	while (hopeful->count && ledger->settled_takes != takes_before) {
		size_t kept = 0;

		takes_before = ledger->settled_takes;
		CL_EACH (job, *hopeful) {
			if (cl_is_waiting(cl_job_at(ledger, *job)))
				walk->turn(walk, *job);
			if (cl_is_waiting(cl_job_at(ledger, *job)))
				hopeful->at[kept++] = *job;
		}
		hopeful->count = kept;
	}
}

static bool
any_fifo(cl_placer *placer)
{
	const struct cl_model *model = placer->ledger->model;

	cl_placer_refresh(placer);
	for (; placer->tenants_seen < model->tenants.count; placer->tenants_seen++)
		placer->any_fifo |= model->tenants.at[placer->tenants_seen].fifo;
	return placer->any_fifo;
}

void
cl_walk(struct cl_walk *walk)
{
	cl_ledger *ledger = walk->placer->ledger;
	cl_ids queue = cl_queue(ledger);
	struct progress progress = { .any_fifo = !walk->any_order && any_fifo(walk->placer) };
	uint64_t takes = ledger->settled_takes;
	bool more = true;

	walk->placer->stamp++;
	if (ledger->planned && !walk->keep_plans)
		lift_plans(ledger, queue, &progress);
	for (size_t i = 0; i < queue.count && (more || progress.restored < progress.lifted.count);
	     i++) {
		walk->rest = (cl_ids){ queue.at + i, queue.count - i };
		if (!walk->explain && !progress.any_fifo &&
		    progress.restored == progress.lifted.count) {
			i += walk->skip           ? walk->skip(walk)
			     : walk->only_if_room ? cl_count_unfit(walk->placer, walk->rest)
			                          : 0;
			if (i == queue.count)
				break;
			walk->rest = (cl_ids){ queue.at + i, queue.count - i };
		}
		if (more && cl_is_waiting(cl_job_at(ledger, queue.at[i])))
			more = give_turn(walk, &progress, queue.at[i]);
		if (progress.restored < progress.lifted.count &&
		    progress.lifted.at[progress.restored].turn == queue.at[i])
			restore_unit(ledger, &progress);
	}
	retry_hopeful(walk, &progress.hopeful, takes);
	free(progress.lifted.at);
	free(progress.hopeful.at);
}

enum cl_answer
cl_walk_place(struct cl_walk *walk, cl_id job, const struct cl_how *how)
{
	cl_ledger *ledger = walk->placer->ledger;
	enum cl_answer answer = cl_place(walk->placer, job, how);
	const struct cl_job *record = cl_job_at(ledger, job);

	/* A preemptor has its reason, and a gang that started may have left members behind. */
	if (record->rare->plan && record->rare->plan->victims.count &&
	    record->reason == CL_PREEMPTING)
		return answer;
	if (walk->explain && (answer != CL_YES || record->gang != CL_NONE))
		cl_explain(walk->placer, job, answer);
	return answer;
}
