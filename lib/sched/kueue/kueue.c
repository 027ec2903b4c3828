/* Kueue admits workloads, and kube-scheduler then places their pods. */
#include "sched/kueue/kueue.h"

#include "ledger/life.h"
#include "place/explain.h"

static bool
recognises(const struct cl_model *model)
{
	return CL_ANY(job, model->jobs, job->lifecycle->pod_set.name);
}

static bool
awaits_checks(const struct cl_job *job)
{
	return cl_admission_of(job) && cl_admission_of(job)->checks.count;
}

static bool
withholds(cl_ledger *ledger, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);

	return awaits_checks(job) || (job->state == CL_QUEUED && cl_is_bookable(ledger, id));
}

static void
play(struct kueue *kueue, cl_id_vec *jobs)
{
	static const char *const emulated[] = { "admission check ", "a topology for slices",
		                                "the topology of a group", NULL };

	kueue->ledger->model->emulated = emulated;
	kueue->now = kueue->ledger->now;
	CL_EACH (booking, kueue->books.listed)
		if (booking->reserved != CL_FOREVER && booking->reserved > kueue->now)
			kueue->now = booking->reserved + 1;
	kueue_gather(kueue, jobs);
	kueue_play(kueue);
	kueue_workloads_free(kueue);
	kueue_trees_free(kueue);
	cl_books_close(&kueue->books);
}

/* A pod that a drain or a failure takes from an admitted workload comes back on the same terms. */
static bool
rejoin(cl_ledger *ledger, const struct cl_booking *booking, cl_id id)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	const cl_id *peer = CL_FIND(each, booking->jobs,
	                            cl_job_at(ledger, *each)->lifecycle->pod_set.name ==
	                                    job->lifecycle->pod_set.name);
	cl_flavors flavors = cl_flavors_of(ledger, id);

	if (booking->evicted || !job->lifecycle->pod_set.name)
		return false;
	cl_drop_plan(ledger, id);
	cl_set_terms(ledger, id,
	             (struct cl_workload){ .reserved = booking->reserved == CL_FOREVER
	                                                       ? CL_UNSET
	                                                       : booking->reserved });
	cl_admit(ledger, id,
	         peer            ? cl_charged_flavor(ledger, *peer)
	         : flavors.count ? flavors.at[0].name
	                         : 0);
	return true;
}

/* Leaves those that are in a queue now. Returns whether the ledger has changed. */
static bool
screen(struct kueue *kueue, cl_id_vec *jobs)
{
	cl_ledger *ledger = kueue->ledger;
	struct cl_map absent = { 0 };
	bool changed = false;

	CL_EACH (job, *jobs) {
		const struct cl_booking *booking = cl_find_booking(&kueue->books, *job);

		if (booking && cl_is_asked(kueue->run, *job) && rejoin(ledger, booking, *job))
			changed = true;
		else if ((booking && booking->evicted) || !cl_is_eligible(ledger, *job))
			cl_map_put(&absent, cl_workload_key(ledger, *job));
	}
	CL_EACH (job, *jobs) {
		if (!kueue->run->explain || !cl_is_asked(kueue->run, *job) ||
		    !cl_map_get(&absent, cl_workload_key(ledger, *job)))
			continue;
		if (cl_is_eligible(ledger, *job))
			cl_block(ledger, *job, CL_GANG, "workload",
			         "the rest of workload %s is held, or has yet to leave its nodes",
			         cl_name(cl_workload_name(ledger, *job)));
		else
			kueue_explain_by_rules(kueue, *job);
	}
	CL_KEEP_IF(job, *jobs,
	           cl_job_at(ledger, *job)->state == CL_QUEUED &&
	                   !cl_map_get(&absent, cl_workload_key(ledger, *job)));
	cl_map_free(&absent);
	return changed;
}

/* A preemptor's old plan is made again, and must not stand in its own way. */
static void
admit(const struct cl_run *run, struct cl_preempt_totals *evictions)
{
	cl_ledger *ledger = run->ledger;
	struct kueue kueue = { .run = run, .ledger = ledger, .evictions = evictions };
	cl_ids queue = cl_queue(ledger);
	cl_id_vec jobs = { 0 };

	CL_EACH (job, queue)
		if (cl_job_at(ledger, *job)->state == CL_QUEUED && cl_is_bookable(ledger, *job))
			CL_PUSH(jobs, *job);
	if (jobs.count) {
		cl_books_open(&kueue.books, ledger);
		if (screen(&kueue, &jobs)) {
			cl_books_close(&kueue.books);
			cl_books_open(&kueue.books, ledger);
			cl_books_list(&kueue.books);
		}
	}
	play(&kueue, &jobs);
	CL_EACH (job, queue)
		if (run->explain && awaits_checks(cl_job_at(ledger, *job)))
			cl_block(ledger, *job, CL_UNDECIDED, "hold",
			         "it has its quota, and waits for admission check %s",
			         cl_name(cl_job_at(ledger, *job)->extra->workload->checks.at[0]));
	free(jobs.at);
}

static bool
admit_alone(cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	struct cl_run run = { .ledger = ledger, .placer = placer };
	struct kueue kueue = { .run = &run, .ledger = ledger };
	cl_ids group = cl_group_of(ledger, &job);
	cl_id_vec jobs = { 0 };
	struct cl_query query;

	/* The rules refuse sooner, and Kueue admits nothing that they do. */
	cl_query_open(&query, ledger, job, cl_without_plans(cl_window_now(ledger, job)),
	              ~CL_RULE_BIT(CL_RULE_QUOTA));
	if (cl_job_max_tasks(&query, 1, NULL) < CL_MAX(cl_job_least(ledger->model, query.job), 1))
		return false;
	CL_EACH (member, group)
		if (cl_job_at(ledger, *member)->state == CL_QUEUED &&
		    cl_is_entered(ledger, *member) && cl_is_bookable(ledger, *member))
			CL_PUSH(jobs, *member);
	cl_books_open(&kueue.books, ledger);
	play(&kueue, &jobs);
	free(jobs.at);
	return cl_job_at(ledger, job)->state == CL_ADMITTED;
}

const struct cl_scheduler cl_kueue_scheduler = {
	.name = "kueue",
	.title = "Kueue",
	.stage = "clpreempt",
	.cycle = "clpreempt",
	.emulated =
		(const char *const[]){ "clfeas", "clquota", "clpack", "clpreempt", "clroll", NULL },
	.missing = (const char *const[]){ NULL },
	.runs_controllers = true,
	.recognises = recognises,
	.withholds = withholds,
	.admit = admit,
	.admit_alone = admit_alone,
	.stands_on = "kube",
	.words_key = "message",
};
