/* Assignments are tentative: an ordering stage takes them back, and places in its own order. */
#include "ledger/life.h"
#include "place/pass.h"
#include "place/placer.h"
#include "rules/verify.h"

static int
by_job(const void *a, const void *b)
{
	return CL_COMPARE(((const struct cl_previous *)a)->job,
	                  ((const struct cl_previous *)b)->job);
}

static void
lift_group(cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = placer->ledger;
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (id, group) {
		const struct cl_job *member = cl_job_at(ledger, *id);

		if (member->state != CL_ASSIGNED)
			continue;
		struct cl_previous previous = { *id, member->flavor,
			                        cl_held_placement(ledger, *id, false,
			                                          member->placement) };

		CL_PUSH(placer->previous, previous);
		cl_unassign(ledger, *id);
	}
	placer->previous_sorted = false;
}

size_t
cl_lift_assignments(cl_placer *placer, const struct cl_selector *jobs)
{
	cl_ids queue = cl_queue(placer->ledger);

	placer->previous.count = 0;
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(placer->ledger, *id);

		if (job->state != CL_ASSIGNED)
			continue;
		struct cl_subject subject = cl_job_subject(job);

		if (cl_selects(jobs, &subject))
			lift_group(placer, *id);
	}
	return placer->previous.count;
}

static const struct cl_previous *
previous_of(cl_placer *placer, cl_id job)
{
	if (!placer->previous.count)
		return NULL;
	if (!placer->previous_sorted)
		CL_SORT(placer->previous, by_job);
	placer->previous_sorted = true;
	return bsearch(&(struct cl_previous){ .job = job }, placer->previous.at,
	               placer->previous.count, sizeof(struct cl_previous), by_job);
}

static bool
put_back_one(cl_ledger *ledger, const struct cl_previous *previous)
{
	cl_edit_job(ledger, previous->job)->flavor = previous->flavor;
	if (!cl_take_checked(ledger, previous->job, previous->placement,
	                     cl_window_now(ledger, previous->job), NULL))
		return false;
	cl_assign(ledger, previous->job);
	cl_edit_job(ledger, previous->job)->placement = previous->placement;
	return true;
}

static bool
put_back(cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = placer->ledger;
	cl_ids group = cl_group_of(ledger, &job);
	cl_id gang = cl_job_at(ledger, job)->gang;
	cl_mark mark = cl_trial(ledger);
	bool any = false, all = true;

	CL_EACH (member, group) {
		const struct cl_previous *previous = previous_of(placer, *member);

		if (!previous || !cl_is_waiting(cl_job_at(ledger, *member)))
			continue;
		any = true;
		all = all && put_back_one(ledger, previous);
	}
	bool done = any && all && (gang == CL_NONE || cl_gang_is_whole(ledger, gang, false));

	(done ? cl_keep : cl_rollback)(ledger, mark);
	return done;
}

enum cl_answer
cl_place_again(cl_placer *placer, cl_id job, const struct cl_how *how)
{
	return placer->previous.count && put_back(placer, job) ? CL_YES
	                                                       : cl_place(placer, job, how);
}

void
cl_forget_assignments(cl_placer *placer)
{
	placer->previous.count = 0;
}
