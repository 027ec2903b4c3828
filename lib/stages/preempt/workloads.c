/* Carrying out the preemption of whole workloads. */
#include "base/json.h"
#include "ledger/life.h"
#include "place/evict.h"
#include "rules/verify.h"
#include "stages/preempt/targets.h"

static void
write_why(struct cl_text *note, const cl_ledger *ledger, const struct cl_booking *preemptor,
          const struct cl_target *target)
{
	const struct cl_booking *victim = target->booking;
	const char *ours = cl_name(cl_tenant_at(ledger, preemptor->tenant)->name);
	const char *theirs = cl_name(cl_tenant_at(ledger, victim->tenant)->name);
	struct cl_text why = { 0 };

	if (target->ground == CL_BY_RECLAIM)
		cl_text_printf(&why, "%s was borrowing quota that %s needs back", theirs, ours);
	else if (target->ground == CL_BY_FAIRNESS)
		cl_text_printf(&why, "%s had a larger share than %s will", theirs, ours);
	else if (victim->priority < preemptor->priority)
		cl_text_printf(&why, "%sits priority %lld is below %lld",
		               target->ground == CL_BY_BORROWING ? "it borrows, and " : "",
		               (long long)victim->priority, (long long)preemptor->priority);
	else
		cl_text_printf(&why, "%s lets it be evicted whatever its priority", ours);
	cl_json_printf(note, "why", "%s; workload %s falls whole", why.at, cl_name(victim->name));
	cl_text_free(&why);
}

static void
take_job(const struct cl_run *run, const struct cl_booking *preemptor,
         const struct cl_target *target, cl_id id, struct cl_preempt_totals *totals)
{
	cl_ledger *ledger = run->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_sym by = cl_job_at(ledger, preemptor->jobs.at[0])->name;
	bool runs = job->state == CL_RUNNING;
	int64_t tasks = job->state == CL_ADMITTED ? cl_admitted_tasks(job)
	                                          : cl_held_tasks(ledger, id, false);
	cl_time lost = runs ? cl_work_at_risk(ledger, id) : 0;

	if (runs) {
		cl_evict(ledger, id, by, cl_after(ledger->now, job->lifecycle->grace));
		totals->evicted++;
		totals->lost += (cl_sum)lost * tasks;
	} else {
		cl_unassign(ledger, id);
		totals->revoked++;
		++*cl_map_put(&totals->times_revoked, id);
		if (run->explain)
			cl_block(ledger, id, CL_BLOCKED, "preemption", "gave way to %s",
			         cl_name(by));
	}
	if (!run->notes)
		return;
	struct cl_text *note = cl_note(run->notes, CL_NOTED_JOB, id);

	cl_json_string(note, "action", runs ? "evicted" : "revoked");
	cl_json_string(note, "for", cl_name(by));
	cl_json_string(note, "ground", cl_preempt_grounds[target->ground]);
	cl_json_integer(note, "tasks", tasks);
	cl_json_thousandths(note, "lost", lost);
	write_why(note, ledger, preemptor, target);
}

/* Without allocations a plan has no start of its own. */
static void
await_victims(cl_ledger *ledger, cl_id job, cl_ids victims, cl_time start)
{
	cl_plan(ledger, job, victims, false);
	struct cl_plan plan = *cl_job_at(ledger, job)->extra->plan;

	plan.when.start = start;
	cl_edit_extra(ledger, job)->plan =
		cl_arena_copy(&ledger->model->arena, &plan, sizeof(plan));
}

void
cl_preempt_targets(const struct cl_run *run, const struct cl_booking *preemptor,
                   const cl_targets *targets, struct cl_preempt_totals *totals)
{
	cl_ledger *ledger = run->ledger;
	cl_time start = ledger->now;
	cl_id_vec victims = { 0 };

	CL_EACH (target, *targets)
		CL_EACH (id, target->booking->jobs) {
			const struct cl_job *job = cl_job_at(ledger, *id);

			if (job->state != CL_EVICTING && job->state != CL_QUEUED)
				take_job(run, preemptor, target, *id, totals);
			CL_EACH_JOB_ALLOC (alloc, ledger, *id)
				start = CL_MAX(start, alloc->when.end);
			CL_PUSH(victims, *id);
		}
	cl_sort_ids(&victims);
	CL_EACH (job, preemptor->jobs) {
		cl_drop_plan(ledger, *job);
		await_victims(ledger, *job, CL_IDS(victims), start);
		if (run->explain)
			cl_block_on_victims(ledger, *job);
	}
	free(victims.at);
}

/* Only an admitted job keeps its flavor and its terms while it is placed. */
bool
cl_place_preemptor(const struct cl_run *run, cl_ids jobs)
{
	cl_ledger *ledger = run->ledger;
	struct cl_plan plan = *cl_job_at(ledger, jobs.at[0])->extra->plan;
	struct cl_how how = { .planned = true, .start = plan.when.start };
	CL_VEC(const struct cl_placement *) placements = { 0 };
	cl_mark trial = cl_trial(ledger);
	bool fits = true;

	CL_EACH (job, jobs)
		cl_admit(ledger, *job, cl_job_at(ledger, *job)->flavor);
	CL_EACH (job, jobs)
		fits = fits && (cl_held_tasks(ledger, *job, true) ||
		                cl_place(run->placer, *job, &how) == CL_YES);
	CL_EACH (job, jobs)
		CL_PUSH(placements, cl_held_placement(ledger, *job, true, NULL));
	cl_rollback(ledger, trial);
	trial = cl_trial(ledger);
	for (size_t i = 0; fits && i < placements.count; i++) {
		fits = placements.at[i] &&
		       cl_take_checked(ledger, jobs.at[i], placements.at[i],
		                       cl_window_at(ledger, jobs.at[i], how.start), NULL);
		cl_plan(ledger, jobs.at[i], plan.victims, false);
	}
	(fits ? cl_keep : cl_rollback)(ledger, trial);
	free((void *)placements.at);
	return fits;
}

/* Gives the members the nth flavoring, and makes that the bid. */
static void
bid_in_flavors(struct cl_bid *bid, const struct cl_flavorings *flavorings, size_t n)
{
	cl_ledger *ledger = bid->books->ledger;

	bid->wanted.uses.count = bid->short_of.count = 0;
	CL_EACH (job, bid->bidder->jobs) {
		cl_sym flavor = cl_flavoring(flavorings, ledger, *job, n);

		cl_drop_plan(ledger, *job);
		cl_edit_job(ledger, *job)->flavor = flavor;
		cl_add_uses(&bid->wanted.uses, ledger, *job, flavor,
		            cl_admitted_tasks(cl_job_at(ledger, *job)));
	}
	CL_EACH (use, bid->wanted.uses)
		if (use->amount > cl_books_available(bid->books, use->quota_node))
			CL_PUSH(bid->short_of, use->quota_node);
}

static bool
would_start(const struct cl_run *run, const struct cl_booking *bidder, const cl_targets *targets)
{
	struct cl_run quiet = { .ledger = run->ledger, .placer = run->placer };
	struct cl_preempt_totals totals = { 0 };
	cl_mark trial = cl_trial(run->ledger);

	cl_preempt_targets(&quiet, bidder, targets, &totals);
	bool starts = cl_place_preemptor(&quiet, bidder->jobs);

	cl_rollback(run->ledger, trial);
	cl_map_free(&totals.times_revoked);
	return starts;
}

bool
cl_preempt_for_quota(struct cl_preemptor *preemptor, struct cl_books *books,
                     struct cl_preempt_totals *totals)
{
	cl_ledger *ledger = preemptor->ledger;
	struct cl_booking bidder = cl_first_booking(ledger, CL_IDS(preemptor->members));
	struct cl_bid bid = { .books = books, .bidder = &bidder };
	struct cl_flavorings flavorings;
	cl_targets targets = { 0 };
	bool starts = false;

	bidder.jobs = CL_IDS(preemptor->members);
	cl_count_flavorings(&flavorings, ledger, preemptor->job);
	for (size_t i = 0; i < flavorings.count && !starts; i++) {
		cl_mark trial = cl_trial(ledger);

		bid_in_flavors(&bid, &flavorings, i);
		cl_choose_targets(&bid, &targets);
		starts = targets.count && would_start(preemptor->run, &bidder, &targets);
		(starts ? cl_keep : cl_rollback)(ledger, trial);
	}
	if (starts) {
		cl_preempt_targets(preemptor->run, &bidder, &targets, totals);
		cl_place_preemptor(preemptor->run, bidder.jobs);
		CL_APPEND(preemptor->planners, bidder.jobs);
	}
	CL_FREE_ALL(targets.at, bid.wanted.uses.at, bid.short_of.at);
	return starts;
}
