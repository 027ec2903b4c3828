/* The order of admission: work within its quota, and then work that must borrow. */
#include "base/heap.h"
#include "base/json.h"
#include "base/map.h"
#include "ledger/limits.h"
#include "ledger/queue.h"
#include "ledger/quotas.h"
#include "stages/quota/admit.h"
#include "stages/quota/standing.h"
#include "stages/stage.h"

struct config {
	bool borrow_last;
};

/* A job or gang that has been left for the borrowers' turn. */
struct borrower {
	cl_id job, tenant;
	cl_id next; /* its tenant's next borrower, or CL_NONE */
};

struct admission {
	struct cl_admitter admitter;
	CL_VEC(struct borrower) borrowers;
	cl_heap turns;       /* each tenant's next borrower */
	struct cl_map last;  /* from a tenant to its last borrower */
	struct cl_map stuck; /* from a fifo tenant to the job that holds up the rest */
	struct cl_map gangs; /* those that have had their turn */
};

static void
screen_queue(struct cl_admitter *admitter, enum cl_rejection_ground ground)
{
	const struct cl_run *run = admitter->run;
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue)
		if (cl_awaits_admission(run, *job) &&
		    (ground == CL_FOR_ITSELF || cl_turned_away(run->ledger, *job)))
			cl_screen(admitter, *job, ground);
	cl_reject_doomed(admitter);
}

static bool
is_fifo(const cl_ledger *ledger, cl_id tenant)
{
	return tenant != CL_NONE && cl_tenant_at(ledger, tenant)->fifo;
}

static enum cl_admission_outcome
take_turn(struct admission *admission, cl_id job, cl_id tenant, bool may_borrow)
{
	cl_ledger *ledger = admission->admitter.run->ledger;
	const uint64_t *first = cl_map_get(&admission->stuck, tenant);
	enum cl_admission_outcome outcome;

	if (first) {
		cl_hold_behind(&admission->admitter, job, (cl_id)*first);
		return CL_KEPT_WAITING;
	}
	outcome = cl_try_admission(&admission->admitter, job, may_borrow);
	if (outcome == CL_KEPT_WAITING && is_fifo(ledger, tenant) && cl_is_eligible(ledger, job))
		*cl_map_put(&admission->stuck, tenant) = job;
	return outcome;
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
		cl_heap_push(&admission->turns, (struct cl_heap_item){ .key = -1, .id = id });
	*cl_map_put(&admission->last, tenant) = id;
}

static void
admit_within_quota(struct admission *admission)
{
	const struct cl_run *run = admission->admitter.run;
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);
		cl_id tenant = cl_tenant_of(run->ledger, *id);
		bool fifo = is_fifo(run->ledger, tenant);

		if (!cl_awaits_admission(run, *id))
			continue;
		if (job->gang != CL_NONE && (*cl_map_put(&admission->gangs, job->gang))++)
			continue;
		if ((fifo && cl_map_get(&admission->last, tenant)) ||
		    take_turn(admission, *id, tenant, false) == CL_MUST_BORROW)
			defer(admission, *id, tenant);
	}
}

/* Under fair sharing the least share borrows first. Otherwise all are equal, in queue order. */
static int64_t
turn_key(cl_ledger *ledger, cl_id tenant)
{
	struct cl_share_value value;

	if (tenant == CL_NONE || !cl_tenant_at(ledger, tenant)->fair)
		return 0;
	value = cl_share_value(ledger, tenant, CL_AS_HELD);
	value.borrowed = CL_MIN(value.borrowed, CL_UNLIMITED) * 1000000000;
	return cl_share_value_shown(value);
}

static void
admit_borrowers(struct admission *admission)
{
	cl_ledger *ledger = admission->admitter.run->ledger;

	while (admission->turns.count) {
		struct cl_heap_item turn = cl_heap_pop(&admission->turns);
		struct borrower borrower = admission->borrowers.at[turn.id];

		/* A key of -1 only asks for the real one, which was not known while others came in.
		 */
		if (turn.key >= 0) {
			take_turn(admission, borrower.job, borrower.tenant, true);
			turn.id = borrower.next;
		}
		turn.key = turn_key(ledger, borrower.tenant);
		if (turn.id != CL_NONE)
			cl_heap_push(&admission->turns, turn);
	}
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
		if (cl_note_unmodelled(run, *id))
			cl_conclude(run->notes, CL_MAYBE);
	}
	cl_json_integer(&run->notes->totals, "admitted", admitter->admitted);
	cl_json_integer(&run->notes->totals, "waiting", waiting);
	cl_json_integer(&run->notes->totals, "rejected", admitter->rejected);
	cl_note_reasons(run, reasons);
	cl_conclude(run->notes, waiting || admitter->rejected ? CL_NO : CL_YES);
	cl_note_standings(run->ledger, run->notes);
}

static int
run_quota(const struct cl_run *run, const void *options, struct cl_error *err)
{
	const struct config *config = options;
	struct admission admission = { .admitter = { .run = run,
		                                     .borrow_last = config->borrow_last } };

	(void)err;
	/* What is rejected for itself takes no place from a later submission. */
	if (run->ledger->model->limits.count || run->ledger->like == CL_LIKE_SLURM) {
		screen_queue(&admission.admitter, CL_FOR_ITSELF);
		screen_queue(&admission.admitter, CL_FOR_QUEUEING);
	}
	admit_within_quota(&admission);
	admit_borrowers(&admission);
	cl_reject_doomed(&admission.admitter);
	if (run->notes)
		conclude(&admission.admitter);
	cl_admitter_close(&admission.admitter);
	cl_map_free(&admission.last);
	cl_map_free(&admission.stuck);
	cl_map_free(&admission.gangs);
	free(admission.borrowers.at);
	free(admission.turns.at);
	return 0;
}

static const struct cl_option options[] = {
	{ .name = "borrow-last",
	  .type = CL_OPTION_FLAG,
	  .offset = offsetof(struct config, borrow_last),
	  .help = "use a later flavor's own quota before borrowing in an earlier one" },
	{ 0 },
};

const struct cl_stage cl_quota_stage = {
	.name = "clquota",
	.purpose = "admit jobs against quotas and limits, and show borrowing",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.run = run_quota,
};
