/* From what was decided in the books to the jobs in the ledger. */
#include "ledger/life.h"
#include "sched/kueue/kueue.h"
#include "stages/quota/admit.h"

typedef CL_VEC(struct cl_grant) grant_vec;

static bool
is_asked(const struct kueue *kueue, const struct kueue_workload *workload)
{
	return CL_ANY(job, workload->booking.jobs, cl_is_asked(kueue->run, *job));
}

static cl_sym
flavor_of(const struct kueue *kueue, const struct kueue_workload *workload, cl_id set)
{
	const struct cl_tenant *queue = kueue_queue_of(kueue, workload);
	cl_sym joined = 0;

	for (int32_t group = -1; (group = cl_next_group(queue, group)) >= 0;)
		CL_EACH (pick, workload->assignment.picks)
			if (pick->set == set && pick->flavor->group == group)
				joined = cl_flavors_joined(joined, pick->flavor->name);
	return joined;
}

/* The seats of so many tasks of a set, from that one on. */
static void
deal_seats(const struct kueue *kueue, const struct kueue_assignment *assignment, cl_id set,
           int64_t first, int64_t tasks, grant_vec *grants)
{
	CL_EACH (seat, assignment->holding.seats) {
		if (seat->pod_set != set)
			continue;
		int64_t here = CL_MIN(first + tasks, seat->tasks) - CL_MAX(first, 0);

		if (here > 0)
			CL_PUSH(*grants,
			        (struct cl_grant){
					kueue_seat_nodes(kueue, kueue_seating_of(assignment, set),
			                                 seat),
					here });
		first -= seat->tasks;
	}
}

/* The set's jobs get their flavor and the terms of an admission, and stay queued. */
static void
write_terms(struct kueue *kueue, const struct kueue_workload *workload, cl_id set, cl_time reserved)
{
	const struct kueue_assignment *assignment = &workload->assignment;
	struct cl_workload terms = { .reserved = reserved };
	grant_vec grants = { 0 };
	int64_t first = 0;

	CL_EACH (pick, assignment->picks)
		CL_EACH (check, pick->flavor->checks)
			terms.checks = cl_syms_with(terms.checks, *check);
	CL_EACH (id, workload->sets.at[set].jobs) {
		const struct cl_job *job = cl_job_at(kueue->ledger, *id);
		int32_t tasks = CL_MIN(job->tasks, assignment->counts.at[set]);

		grants.count = 0;
		deal_seats(kueue, assignment, set, first, tasks, &grants);
		first += tasks;
		terms.domains = (__typeof__(terms.domains))CL_SHARED(grants);
		terms.tasks = job->min >= 0 ? tasks : 0;
		cl_drop_plan(kueue->ledger, *id);
		cl_set_terms(kueue->ledger, *id, terms);
		cl_edit_job(kueue->ledger, *id)->flavor = flavor_of(kueue, workload, set);
	}
	free(grants.at);
}

/* Kueue knows nothing of a ResourceQuota, but the limits of other jobs count from admission. */
static bool
is_within_limits(cl_ledger *ledger, cl_id job)
{
	struct cl_query query;

	if (!ledger->model->limits.count || cl_job_at(ledger, job)->constraints->kube)
		return true;
	cl_query_open(&query, ledger, job, cl_without_plans(cl_window_now(ledger, job)),
	              ~CL_RULE_BIT(CL_RULE_LIMIT));
	return cl_job_max_tasks(&query, 1, NULL) >=
	       CL_MAX(cl_job_least(ledger->model, query.job), 1);
}

bool
kueue_admit(struct kueue *kueue, const struct kueue_workload *workload)
{
	if (!is_asked(kueue, workload))
		return true;
	cl_mark mark = cl_trial(kueue->ledger);

	for (cl_id set = 0; set < workload->sets.count; set++)
		write_terms(kueue, workload, set, kueue->now);
	CL_EACH (job, workload->booking.jobs) {
		if (!is_within_limits(kueue->ledger, *job)) {
			cl_rollback(kueue->ledger, mark);
			return false;
		}
		cl_admit(kueue->ledger, *job, cl_job_at(kueue->ledger, *job)->flavor);
	}
	cl_keep(kueue->ledger, mark);
	return true;
}

void
kueue_preempt(struct kueue *kueue, const struct kueue_workload *workload)
{
	if (kueue->evictions && is_asked(kueue, workload))
		cl_preempt_targets(kueue->run, &workload->booking, &workload->assignment.targets,
		                   kueue->evictions);
}

static void
say_victims(const struct kueue *kueue, const struct kueue_workload *workload, cl_id job)
{
	const cl_targets *targets = &workload->assignment.targets;

	cl_block(kueue->ledger, job, CL_QUOTA, "preemption",
	         "it is admitted once %s%s is preempted, which clpreempt does",
	         cl_name(targets->at[0].booking->name),
	         targets->count > 1 ? cl_name(cl_internf(" with %zu more", targets->count - 1))
	                            : "");
}

bool
kueue_explain_by_rules(const struct kueue *kueue, cl_id job)
{
	struct cl_judgement judgement = { 0 };
	cl_blockers blockers = { 0 };

	cl_judge(&judgement, kueue->ledger, job, false);
	if (judgement.causes.count) {
		enum cl_reason reason = cl_judged_reason(&judgement, &blockers);

		cl_set_reason(kueue->ledger, job, reason, blockers);
	}
	free(judgement.causes.at);
	return blockers.count;
}

static void
explain(const struct kueue *kueue, const struct kueue_workload *workload, cl_id job,
        const struct kueue_workload *head)
{
	const struct kueue_workload *tried = workload->like ? workload->like : workload;
	const char *words = kueue_message(kueue, tried);

	if (workload->outcome != KUEUE_PREEMPTING && kueue_explain_by_rules(kueue, job))
		return;
	if (workload->outcome == KUEUE_PREEMPTING) {
		say_victims(kueue, workload, job);
	} else if (head) {
		cl_block(kueue->ledger, job, CL_BLOCKED, "fifo", "is behind %s in queue %s",
		         cl_name(head->booking.name), cl_name(kueue_queue_of(kueue, head)->name));
	} else if (tried->outcome == KUEUE_INADMISSIBLE && tried->assignment.lacks_room) {
		cl_block(kueue->ledger, job, CL_CONSTRAINT, "topology",
		         "it has quota, but its flavor's topology has no room in the shape that it "
		         "asks");
	} else {
		cl_block(kueue->ledger, job,
		         tried->outcome > KUEUE_PREEMPTING ? CL_BLOCKED : CL_QUOTA, "workload",
		         "its workload is not admitted: %s",
		         words ? words : "one of its jobs is refused");
	}
}

void
kueue_leave_waiting(struct kueue *kueue, const struct kueue_workload *workload,
                    const struct kueue_workload *head)
{
	bool preempts = workload->outcome == KUEUE_PREEMPTING && kueue->evictions;

	if (!is_asked(kueue, workload))
		return;
	for (cl_id set = 0; preempts && set < workload->sets.count; set++)
		write_terms(kueue, workload, set, CL_UNSET);
	if (preempts)
		kueue_preempt(kueue, workload);
	CL_EACH (job, workload->booking.jobs) {
		/* A stage that evicts nobody leaves an earlier one's plan as it is. */
		bool has_plan = workload->outcome == KUEUE_PREEMPTING &&
		                cl_job_at(kueue->ledger, *job)->extra->plan;

		if (!has_plan)
			cl_unassign(kueue->ledger, *job);
		if (!has_plan && kueue->run->explain)
			explain(kueue, workload, *job, head);
		if (kueue->run->notes)
			cl_note_scheduler_reason(kueue->run, *job, kueue_message(kueue, workload));
	}
}
