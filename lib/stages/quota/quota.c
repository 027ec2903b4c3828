/* The order of admission: work within its quota, and then work that must borrow. */
#include "base/json.h"
#include "ledger/limits.h"
#include "ledger/quotas.h"
#include "place/pass.h"
#include "stages/quota/admit.h"

struct config {
	bool borrow_last;
};

/* A job or gang that has been left until the borrowers are tried. */
struct borrower {
	cl_id job, tenant;
	cl_id next; /* its tenant's next borrower, or CL_NONE */
};

struct admission {
	struct cl_admitter admitter;
	CL_VEC(struct borrower) borrowers;
	cl_heap next_borrowers; /* each tenant's next borrower */
	struct cl_map last;     /* from a tenant to its last borrower */
	struct cl_map stuck;    /* from a fifo tenant to the job that holds up the rest */
	struct cl_map gangs;    /* those that have been tried */
};

static void
screen_queue(struct cl_admitter *admitter, enum cl_rejection kind)
{
	const struct cl_run *run = admitter->run;
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (first, queue) {
		if (!cl_awaits_admission(run, *first) ||
		    (kind != CL_FOR_ITSELF && !cl_submit_refusal(run->ledger, *first)))
			continue;
		for (cl_id job = *first; job != CL_NONE && cl_screen(admitter, job, kind);)
			job = cl_next_alike(run->ledger, job);
	}
	cl_reject_marked(admitter);
}

static enum cl_admission_outcome
try_job(struct admission *admission, cl_id job, cl_id tenant, bool may_borrow)
{
	const uint64_t *first = cl_map_get(&admission->stuck, tenant);

	if (first) {
		cl_hold_behind(&admission->admitter, job, (cl_id)*first);
		return CL_KEPT_WAITING;
	}
	enum cl_admission_outcome outcome = cl_try_admission(&admission->admitter, job, may_borrow);
	if (outcome == CL_KEPT_WAITING &&
	    cl_blocks_its_tenant(admission->admitter.run->placer, job))
		*cl_map_put(&admission->stuck, tenant) = job;
	return outcome;
}

static bool
is_settled(enum cl_admission_outcome outcome)
{
	return outcome == CL_WAS_ADMITTED || outcome == CL_WAS_REJECTED;
}

/* Tries the job, and its followers while they are settled. Leaves it at the one that is not. */
static enum cl_admission_outcome
try_alike(struct admission *admission, cl_id *job, cl_id tenant)
{
	cl_ledger *ledger = admission->admitter.run->ledger;

	for (;; *job = cl_next_alike(ledger, *job)) {
		enum cl_admission_outcome outcome = try_job(admission, *job, tenant, false);

		if (!is_settled(outcome) || !cl_has_followers(ledger, *job))
			return outcome;
	}
}

static void
defer(struct admission *admission, cl_id job, cl_id tenant)
{
	const uint64_t *last = cl_map_get(&admission->last, tenant);
	cl_id id = (cl_id)admission->borrowers.count;

	CL_PUSH(admission->borrowers, (struct borrower){ job, tenant, CL_NONE });
	if (last)
		admission->borrowers.at[*last].next = id;
	else
		cl_heap_push(&admission->next_borrowers,
		             (struct cl_heap_item){ .key = -1, .id = id });
	*cl_map_put(&admission->last, tenant) = id;
}

static void
admit_within_quota(struct admission *admission)
{
	const struct cl_run *run = admission->admitter.run;
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);
		cl_id tenant = cl_tenant_of(run->ledger, *id), left = *id;
		bool fifo = cl_fifo_tenant(run->ledger, *id) != CL_NONE;

		if (!cl_awaits_admission(run, *id))
			continue;
		if (job->gang != CL_NONE && (*cl_map_put(&admission->gangs, job->gang))++)
			continue;
		if ((fifo && cl_map_get(&admission->last, tenant)) ||
		    try_alike(admission, &left, tenant) == CL_MUST_BORROW)
			defer(admission, left, tenant);
	}
}

/* Under fair sharing the least share borrows first. Otherwise all are equal, in queue order. */
static int64_t
borrowing_order(cl_ledger *ledger, cl_id tenant)
{
	if (tenant == CL_NONE || !cl_tenant_at(ledger, tenant)->fair)
		return 0;
	struct cl_share_value value = cl_share_value(ledger, tenant, CL_AS_HELD);
	value.borrowed = CL_MIN(value.borrowed, CL_UNLIMITED) * 1000000000;
	return cl_share_value_shown(value);
}

static void
admit_borrowers(struct admission *admission)
{
	while (admission->next_borrowers.count) {
		struct cl_heap_item item = cl_heap_pop(&admission->next_borrowers);
		struct borrower borrower = admission->borrowers.at[item.id];

		/* A key of -1 only asks for the real one, unknown while others came in. */
		if (item.key >= 0) {
			cl_id next =
				is_settled(try_job(admission, borrower.job, borrower.tenant, true))
					? cl_next_alike(admission->admitter.run->ledger,
			                                borrower.job)
					: CL_NONE;

			admission->borrowers.at[item.id].job = next;
			item.id = next == CL_NONE ? borrower.next : item.id;
		}
		item.key = borrowing_order(admission->admitter.run->ledger, borrower.tenant);
		if (item.id != CL_NONE)
			cl_heap_push(&admission->next_borrowers, item);
	}
}

static void
admit_by_scheduler(struct cl_admitter *admitter)
{
	const struct cl_run *run = admitter->run;
	cl_ids queue = cl_queue(run->ledger);
	cl_id_vec queued = { 0 };

	CL_EACH (id, queue)
		if (cl_job_at(run->ledger, *id)->state == CL_QUEUED)
			CL_PUSH(queued, *id);
	cl_scheduler_of(run->placer)->admit(run, NULL);
	CL_KEEP_IF(id, queued, cl_job_at(run->ledger, *id)->state == CL_ADMITTED);
	admitter->admitted += (int64_t)queued.count;
	CL_EACH (id, queued)
		if (run->notes)
			cl_json_bool(cl_note(run->notes, CL_NOTED_JOB, *id), "borrows",
			             cl_tenant_borrows_for(
					     run->ledger, cl_tenant_of(run->ledger, *id), *id,
					     cl_job_at(run->ledger, *id)->flavor, CL_AS_HELD));
	free(queued.at);
}

static void
conclude(const struct cl_admitter *admitter)
{
	const struct cl_run *run = admitter->run;
	size_t reasons[CL_REASONS] = { 0 };
	int64_t waiting = 0;
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);

		if (job->state != CL_ADMITTED && !cl_is_asked(run, *id))
			continue;
		waiting += job->state == CL_QUEUED;
		reasons[job->reason] += job->state == CL_QUEUED;
		cl_note_unmodelled(run, *id, (cl_ids){ 0 });
		if (job->state == CL_QUEUED || cl_is_withheld(run->placer, *id))
			cl_conclude_waiting(run->notes, job, job->reason, job->extra->blockers);
	}
	cl_json_integer(&run->notes->totals, "admitted", admitter->admitted);
	cl_json_integer(&run->notes->totals, "waiting", waiting);
	cl_json_integer(&run->notes->totals, "rejected", admitter->rejected);
	cl_note_reasons(run, reasons);

	cl_note_standings(run->ledger, run->notes);
}

static int
run_quota(const struct cl_run *run, const void *options, struct cl_error *err)
{
	const struct config *config = options;
	struct admission admission = { .admitter = { .run = run,
		                                     .borrow_last = config->borrow_last } };

	/* What is rejected for itself takes no place from a later submission. */
	if (run->ledger->model->limits.count || cl_scheduler_of(run->placer)->impossible) {
		screen_queue(&admission.admitter, CL_FOR_ITSELF);
		screen_queue(&admission.admitter, CL_FOR_QUEUEING);
	}
	if (cl_scheduler_of(run->placer)->admit)
		admit_by_scheduler(&admission.admitter);
	admit_within_quota(&admission);
	admit_borrowers(&admission);
	cl_reject_marked(&admission.admitter);
	if (run->notes)
		conclude(&admission.admitter);
	cl_admitter_close(&admission.admitter);
	cl_map_free(&admission.last);
	cl_map_free(&admission.stuck);
	cl_map_free(&admission.gangs);
	CL_FREE_ALL(admission.borrowers.at, admission.next_borrowers.at);
	return 0;
}

static const struct cl_option options[] = {
	CL_OPT_FLAG("borrow-last", config, borrow_last,
	            "use a later flavor's own quota before borrowing in an earlier one"),
	{ 0 },
};

static unsigned
minds(const void *given, const struct cl_model *model)
{
	return CL_MINDS_ADMISSION;
}

const struct cl_stage cl_quota_stage = {
	.name = "clquota",
	.purpose = "admit jobs against quotas and limits, and show borrowing",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.run = run_quota,
	.minds = minds,
};
