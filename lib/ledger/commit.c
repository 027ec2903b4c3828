#include "ledger/commit.h"

#include "ledger/books.h"
#include "ledger/life.h"
#include "ledger/queue.h"

/* When the last of the job's leaving holds goes, or CL_UNSET if it has none. */
static cl_time
leaves_at(const cl_ledger *ledger, cl_id job)
{
	cl_time last = CL_UNSET;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->leaving)
			last = CL_MAX(last, hold->when.end);
	return last;
}

static bool
is_leaving(const cl_ledger *ledger, cl_id job)
{
	return leaves_at(ledger, job) != CL_UNSET;
}

static bool
has_plan(const cl_ledger *ledger, cl_id job)
{
	return cl_job_at(ledger, job)->rare->plan;
}

/* A trial may bring a job back, so rosters shrink only outside one. */
static void
prune(cl_ledger *ledger, cl_id_vec *roster, enum cl_job_flag flag,
      bool (*stays)(const cl_ledger *, cl_id))
{
	size_t kept = 0;

	if (ledger->trials)
		return;
	CL_EACH (job, *roster) {
		if (stays(ledger, *job))
			roster->at[kept++] = *job;
		else
			ledger->books->flags.at[*job] &= (uint8_t)~flag;
	}
	roster->count = kept;
}

cl_ids
cl_leaving_jobs(cl_ledger *ledger)
{
	cl_id_vec *roster = &ledger->books->leaving;
	size_t count = 0;

	prune(ledger, roster, CL_LEAVING, is_leaving);
	for (size_t i = 0; i < roster->count; i++) {
		cl_id job = roster->at[i];

		if (!is_leaving(ledger, job))
			continue;
		roster->at[i] = roster->at[count];
		roster->at[count++] = job;
	}
	return (cl_ids){ roster->at, count };
}

static void
start_assigned(cl_ledger *ledger, const struct cl_commit *commit)
{
	const cl_id_vec *touched = &ledger->books->touched;

	for (size_t i = 0; i < touched->count; i++) {
		cl_id id = touched->at[i];
		struct cl_job *job = &ledger->model->jobs.at[id];

		if (job->state != CL_ASSIGNED)
			continue;
		job->state = CL_RUNNING;
		job->start = ledger->now;
		job->rank = 0;
		if (job->rare->bypassed)
			cl_edit_rare(ledger, id)->bypassed = 0;
		cl_queue_changed(ledger, id);
		if (commit->started)
			commit->started(commit->context, id);
	}
}

static bool
release_one_due(cl_ledger *ledger, cl_id job)
{
	CL_EACH_JOB_HOLD (hold, ledger, job)
		if (hold->leaving && hold->when.end <= ledger->now) {
			cl_release(ledger, cl_hold_id(ledger, hold));
			return true;
		}
	return false;
}

static void
remove_victims(cl_ledger *ledger, const struct cl_commit *commit)
{
	const cl_id_vec *leaving = &ledger->books->leaving;

	for (size_t i = 0; i < leaving->count; i++) {
		cl_id job = leaving->at[i];

		if (cl_job_at(ledger, job)->state != CL_EVICTING) {
			while (release_one_due(ledger, job))
				continue;
		} else if (leaves_at(ledger, job) <= ledger->now) {
			cl_requeue(ledger, job);
			if (commit->requeued)
				commit->requeued(commit->context, job);
		}
	}
	prune(ledger, &ledger->books->leaving, CL_LEAVING, is_leaving);
}

bool
cl_awaits_victims(const cl_ledger *ledger, cl_id job)
{
	const struct cl_plan *plan = cl_job_at(ledger, job)->rare->plan;

	if (!plan)
		return false;
	CL_EACH (victim, plan->victims)
		if (*victim != CL_NONE && is_leaving(ledger, *victim))
			return true;
	return false;
}

/* With spare_due, the plans whose victims have gone stay too, to be started. */
static void
drop_passing_plans(cl_ledger *ledger, bool spare_due)
{
	CL_EACH (job, ledger->books->planning) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->rare->plan;

		if (plan && !plan->promised &&
		    !(spare_due ? plan->victims.count > 0 : cl_awaits_victims(ledger, *job)))
			cl_drop_plan(ledger, *job);
	}
	prune(ledger, &ledger->books->planning, CL_PLANNING, has_plan);
}

static bool
is_due(const cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const struct cl_plan *plan = job->rare->plan;

	return plan && plan->victims.count && cl_is_waiting(job) && !cl_awaits_victims(ledger, id);
}

static void
start_due_plans(cl_ledger *ledger, const struct cl_commit *commit)
{
	bool any = false;

	CL_EACH (job, ledger->books->planning)
		any |= is_due(ledger, *job);
	if (!any)
		return;
	drop_passing_plans(ledger, true);
	cl_ids queue = cl_queue(ledger);

	CL_EACH (job, queue)
		if (is_due(ledger, *job))
			commit->start_plan(ledger, *job);
	start_assigned(ledger, commit);
}

void
cl_clear_cycle(cl_ledger *ledger)
{
	struct cl_books *books = ledger->books;
	size_t kept = 0;

	ledger->model->cycle_ended = true;
	cl_unrank(ledger);
	drop_passing_plans(ledger, false);
	CL_EACH (id, books->touched) {
		struct cl_job *job = &ledger->model->jobs.at[*id];

		job->rank = 0;
		/* The flavor of a plan that has gone would otherwise bind the next cycle. */
		if (job->flavor && job->state == CL_QUEUED && !job->rare->plan)
			job->flavor = 0;
		if (job->state != CL_REJECTED && (job->reason || job->rare->blockers.count))
			cl_set_reason(ledger, *id, CL_NO_REASON, (cl_blockers){ 0 });
		if (job->state == CL_ASSIGNED)
			books->touched.at[kept++] = *id;
		else
			books->flags.at[*id] &= (uint8_t)~CL_TOUCHED;
	}
	books->touched.count = kept;
}

void
cl_commit(cl_ledger *ledger, const struct cl_commit *commit)
{
	start_assigned(ledger, commit);
	if (ledger->books->leaving.count)
		remove_victims(ledger, commit);
	if (ledger->books->planning.count)
		start_due_plans(ledger, commit);
	cl_clear_cycle(ledger);
}

cl_time
cl_next_commit(cl_ledger *ledger)
{
	cl_time next = CL_FOREVER;

	CL_EACH (job, ledger->books->leaving)
		CL_EACH_JOB_HOLD (hold, ledger, *job)
			if (hold->leaving && hold->when.end > ledger->now)
				next = CL_MIN(next, hold->when.end);
	CL_EACH (job, ledger->books->planning) {
		const struct cl_plan *plan = cl_job_at(ledger, *job)->rare->plan;

		if (plan && plan->when.start > ledger->now)
			next = CL_MIN(next, plan->when.start);
	}
	return next;
}
