/* clpreempt: the cheapest victims that really make room. */
#include "base/json.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "stages/preempt/policy.h"
#include "stages/preempt/targets.h"

enum {
	/* By default a queue shares this many steps, within limits for each preemptor. */
	QUEUE_STEPS = 8000000,
	FEWEST_STEPS = 4000,
	MOST_STEPS = 400000,
	/* A job that loses its place after it was tried is tried again, in a further pass. */
	MOST_PASSES = 16,
};

struct config {
	cl_time min_runtime, cooldown;
	int64_t steps;
};

struct preemption {
	const struct config *config;
	struct cl_preemptor preemptor;
	struct cl_preempt_totals totals;
	cl_id_vec queue;
	bool scanned, indexed;
	int64_t lowest; /* the lowest priority that holds anything */
	struct cl_books books;
	uint64_t booked_takes; /* the ledger's settled takes when the books were opened */
};

static const struct cl_option options[] = {
	CL_OPT(DURATION, "min-runtime", config, min_runtime, "DURATION",
	       "evict no job that has run for less than this"),
	CL_OPT(DURATION, "cooldown", config, cooldown, "DURATION",
	       "for this long a victim is not evicted again, and evicts nobody"),
	CL_OPT(INTEGER, "steps", config, steps, "N",
	       "how far to look for cheaper victims, for each preemptor", .min = 1,
	       .max = INT64_C(1) << 40),
	{ 0 },
};

static void
scan_ledger(struct preemption *preemption)
{
	struct cl_preemptor *preemptor = &preemption->preemptor;

	preemption->scanned = true;
	CL_EACH (alloc, preemptor->ledger->allocs) {
		if (alloc->job == CL_NONE)
			continue;
		preemptor->allocs++;
		preemption->lowest = CL_MIN(preemption->lowest,
		                            cl_job_at(preemptor->ledger, alloc->job)->priority);
	}
	CL_EACH (job, preemption->queue) {
		const struct cl_plan *plan = cl_job_at(preemptor->ledger, *job)->extra->plan;

		preemptor->has_schedule |= plan && !plan->victims.count;
		if (plan)
			preemption->lowest = CL_MIN(preemption->lowest,
			                            cl_job_at(preemptor->ledger, *job)->priority);
	}
}

static void
find_evictors(struct cl_preemptor *preemptor)
{
	const cl_ledger *ledger = preemptor->ledger;

	if (!CL_ANY(tenant, ledger->model->tenants, tenant->within == CL_PREEMPT_ANY))
		return;
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE)
			cl_note_evictors(ledger, alloc->job, &preemptor->evictors);
}

static void
set_preemptor(struct cl_preemptor *preemptor, cl_id id)
{
	const cl_ledger *ledger = preemptor->ledger;
	cl_id gang = cl_job_at(ledger, id)->gang;

	preemptor->job = id;
	preemptor->tenant = cl_ruling_tenant(ledger, id);
	preemptor->has_policy = cl_has_policy(ledger, id);
	preemptor->priority = INT64_MAX;
	preemptor->gave_up = false;
	preemptor->members.count = 0;
	CL_PUSH(preemptor->members, id);
	if (gang != CL_NONE)
		CL_EACH (member, ledger->model->gangs.at[gang].members)
			if (*member != id && cl_is_entered(ledger, *member) &&
			    cl_is_waiting(cl_job_at(ledger, *member)))
				CL_PUSH(preemptor->members, *member);
	CL_EACH (member, preemptor->members)
		preemptor->priority =
			CL_MIN(preemptor->priority, cl_job_at(ledger, *member)->priority);
	preemptor->had_turn = cl_had_turn(ledger, CL_IDS(preemptor->members), &preemptor->evictors);
}

/* Why the preemptor may not even look for victims, or NULL. */
static const char *
disqualification(struct preemption *preemption)
{
	struct cl_preemptor *preemptor = &preemption->preemptor;

	CL_EACH (job, preemptor->members) {
		if (cl_job_at(preemptor->ledger, *job)->lifecycle->never_preempts)
			return "it may not evict";
		if (cl_is_cooling(&preemptor->index, *job))
			return "it was evicted less than the cooldown ago";
	}
	if (!preemption->scanned)
		scan_ledger(preemption);
	return preemptor->has_policy || preemptor->priority > preemption->lowest
	               ? NULL
	               : "nothing has a lower priority";
}

static bool
preempt_for_quota(struct preemption *preemption)
{
	cl_ledger *ledger = preemption->preemptor.ledger;
	cl_id job = preemption->preemptor.job;

	if (!cl_awaits_queue(cl_job_at(ledger, job)) || !cl_is_bookable(ledger, job))
		return false;
	if (!CL_CACHING || !preemption->books.ledger ||
	    preemption->booked_takes != ledger->settled_takes) {
		cl_books_close(&preemption->books);
		cl_books_open(&preemption->books, ledger);
		preemption->booked_takes = ledger->settled_takes;
	}
	return cl_preempt_for_quota(&preemption->preemptor, &preemption->books,
	                            &preemption->totals);
}

/* Returns why it failed, or NULL. */
static const char *
preempt(struct preemption *preemption)
{
	struct cl_preemptor *preemptor = &preemption->preemptor;
	const char *refusal = disqualification(preemption);
	struct cl_preemption_choice chosen = { 0 };

	if (refusal)
		return refusal;
	if (!preemption->indexed)
		cl_victim_index_open(&preemptor->index, CL_IDS(preemption->queue));
	preemption->indexed = true;
	cl_search_victims(preemptor, &chosen);
	if (!chosen.choice.found || !cl_apply_preemption(preemptor, &chosen, &preemption->totals)) {
		preemptor->gave_up |= chosen.choice.found;
		refusal = preemptor->gave_up
		                  ? "undecided: the search found no victims that make room, "
		                    "but did not try all"
		                  : "no victims that it may take would make room";
	}
	CL_VEC_FREE(chosen.choice.victims);
	free(chosen.nodes);
	return refusal;
}

static void
leave_waiting(struct cl_pass *pass, struct cl_preemptor *preemptor, enum cl_answer answer,
              const char *refusal)
{
	size_t size;

	if (pass->explain)
		cl_explain(pass->placer, preemptor->job, answer);
	if (preemptor->run->notes &&
	    !cl_note_find(preemptor->run->notes, CL_NOTED_JOB, preemptor->job, &size))
		cl_json_string(cl_note(preemptor->run->notes, CL_NOTED_JOB, preemptor->job), "why",
		               refusal);
}

static bool
try_job(struct cl_pass *pass, cl_id job)
{
	struct preemption *preemption = pass->context;
	struct cl_preemptor *preemptor = &preemption->preemptor;
	const char *refusal = NULL;

	set_preemptor(preemptor, job);
	/* A wide job would take all the room there is before it failed. */
	bool hopeless =
		cl_job_at(preemptor->ledger, job)->tasks > 1 && !cl_may_fit(pass->placer, job);
	enum cl_answer answer =
		hopeless ? CL_NO : cl_place(pass->placer, job, &(struct cl_how){ 0 });

	if (answer != CL_YES && !cl_keep_plans(preemptor) && !preempt_for_quota(preemption))
		refusal = preempt(preemption);
	if (answer == CL_YES && pass->explain)
		cl_explain(pass->placer, job, answer);
	pass->goes_on = preemptor->gave_up || cl_map_get(&preemptor->evictors, job);
	if (refusal)
		leave_waiting(pass, preemptor, answer, refusal);
	else
		preemption->lowest =
			CL_MIN(preemption->lowest, cl_job_at(preemptor->ledger, job)->priority);
	return true;
}

static void
close_preemptor(struct cl_preemptor *preemptor)
{
	cl_victim_index_close(&preemptor->index);
	cl_cost_caches_close(preemptor->caches);
	cl_jobs_by_cost_close(preemptor->by_cost);
	cl_map_free(&preemptor->refused);
	cl_map_free(&preemptor->evictors);
	CL_VEC_FREE(preemptor->planners);
	CL_VEC_FREE(preemptor->members);
	CL_VEC_FREE(preemptor->lineage);
	CL_VEC_FREE(preemptor->permissions);
	CL_VEC_FREE(preemptor->held);
	CL_VEC_FREE(preemptor->removed);
	CL_VEC_FREE(preemptor->evictions);
}

static void
write_totals(const struct cl_run *run, const struct cl_preempt_totals *totals, int64_t preempting)
{
	struct cl_text *json = &run->notes->totals;

	cl_conclude_placing(run);
	cl_json_integer(json, "preempting", preempting);
	cl_json_integer(json, "evicted", totals->evicted);
	cl_json_integer(json, "tasks_evicted_alone", totals->shrunk);
	cl_json_integer(json, "revoked", (int64_t)totals->times_revoked.count);
	cl_json_integer(json, "over_budget", totals->broken);
	cl_json_thousandths(json, "lost", totals->lost);
}

static void
copy_queue(struct preemption *preemption)
{
	cl_ids queue = cl_queue(preemption->preemptor.ledger);

	preemption->queue.count = 0;
	CL_APPEND(preemption->queue, queue);
}

static void
pass_once(struct preemption *preemption, struct cl_pass *pass)
{
	struct cl_preemptor *preemptor = &preemption->preemptor;

	preemption->totals.reopened = false;
	preemptor->planners.count = 0;
	preemptor->last_plan = preemptor->ledger->now;
	cl_jobs_by_cost_close(preemptor->by_cost);
	preemptor->by_cost = NULL;
	cl_map_clear(&preemptor->refused);
	CL_EACH (job, preemption->queue)
		if (cl_job_at(preemptor->ledger, *job)->extra->plan)
			cl_export_job(preemptor->ledger, *job);
	int64_t taken =
		preemption->totals.revoked + preemption->totals.evicted + preemption->totals.shrunk;

	cl_run_pass(pass);
	copy_queue(preemption); /* with the followers that were served */
	cl_books_close(&preemption->books);
	if (preemption->totals.revoked + preemption->totals.evicted + preemption->totals.shrunk >
	    taken)
		cl_revoke_orphans(preemptor, CL_IDS(preemption->queue), &preemption->totals);
}

/* A queue's preemptors get what room is left once the pods that it has admitted have theirs. */
static int64_t
place_queue_preemptors(const struct cl_run *run, cl_ids queue)
{
	cl_ledger *ledger = run->ledger;
	struct cl_map seen = { 0 };
	cl_id_vec all = { 0 }, jobs = { 0 };

	CL_EACH (id, queue)
		if (cl_job_at(ledger, *id)->extra->plan && cl_is_asked(run, *id) &&
		    cl_job_at(ledger, *id)->state == CL_QUEUED && cl_is_withheld(run->placer, *id))
			CL_PUSH(all, *id);
	CL_EACH (lead, all) {
		uint64_t key = cl_workload_key(ledger, *lead);

		if ((*cl_map_put(&seen, key))++)
			continue;
		jobs.count = 0;
		CL_EACH (id, all)
			if (cl_workload_key(ledger, *id) == key)
				CL_PUSH(jobs, *id);
		cl_place_preemptor(run, CL_IDS(jobs));
	}
	cl_map_free(&seen);
	CL_FREE_ALL(all.at, jobs.at);
	return (int64_t)all.count;
}

static void
note_victim(const struct cl_run *run, cl_id id, struct cl_preempt_totals *totals)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);
	const struct cl_eviction *eviction =
		&job->extra->evictions.at[job->extra->evictions.count - 1];
	struct cl_text *note = cl_note(run->notes, CL_NOTED_JOB, id);
	int64_t tasks = cl_placement_tasks(eviction->placement);

	totals->evicted++;
	totals->lost += (cl_sum)eviction->lost * tasks;
	cl_json_string(note, "action", "evicted");
	cl_json_string(note, "for", cl_name(eviction->by));
	cl_json_integer(note, "tasks", tasks);
	cl_json_thousandths(note, "lost", eviction->lost);
	cl_json_printf(note, "why", "the cluster's settings let %s %s it", cl_name(eviction->by),
	               cl_eviction_modes[eviction->mode]);
}

/* Such a scheduler preempts in the course of its own pass, and so all of that is run. */
static int
run_scheduler(const struct cl_run *run, const struct config *config, struct cl_error *err)
{
	cl_ledger *ledger = run->ledger;
	struct cl_preempt_totals totals = { 0 };

	if (config->min_runtime || config->cooldown || config->steps)
		return cl_error_set(err,
		                    "--like %s is tuned by the cluster's settings, and takes no "
		                    "--min-runtime, --cooldown or --steps",
		                    cl_scheduler_of(run->placer)->name);
	cl_run_scheduler(run);
	if (!run->notes)
		return 0;

	cl_ids queue = cl_queue(ledger), leaving = cl_leaving_jobs(ledger);

	CL_EACH (job, leaving)
		if (cl_leaving_mode(cl_job_at(ledger, *job)))
			note_victim(run, *job, &totals);
	write_totals(run, &totals, CL_SUM(int64_t, job, queue, cl_awaits_victims(ledger, *job)));
	return 0;
}

static int
run_preempt(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;

	if (cl_scheduler_of(run->placer)->schedule)
		return run_scheduler(run, config, err);

	struct preemption preemption = { .config = config, .lowest = INT64_MAX };
	struct cl_preemptor *preemptor = &preemption.preemptor;
	struct cl_pass pass = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .try_job = try_job,
		                .context = &preemption };
	const struct cl_preemption *policy = cl_scheduler_of(run->placer)->preemption;

	pass.after_admission = cl_run_admission(run, &preemption.totals);
	int64_t steps = QUEUE_STEPS / (int64_t)(cl_queue_length(run->ledger) + 1);

	preemptor->run = run;
	preemptor->ledger = run->ledger;
	copy_queue(&preemption);
	find_evictors(preemptor);
	preemptor->index =
		(struct cl_victim_index){ .ledger = run->ledger,
		                          .policy = policy ? policy : &cl_native_preemption,
		                          .min_runtime = config->min_runtime,
		                          .cooldown = config->cooldown };
	preemptor->all_steps =
		config->steps ? config->steps : CL_MAX(FEWEST_STEPS, CL_MIN(steps, MOST_STEPS));
	for (int passes = 0; passes < MOST_PASSES && (!passes || preemption.totals.reopened);
	     passes++)
		pass_once(&preemption, &pass);
	int64_t preempting =
		pass.after_admission ? place_queue_preemptors(run, CL_IDS(preemption.queue)) : 0;

	if (run->notes)
		write_totals(run, &preemption.totals,
		             preempting + CL_SUM(int64_t, job, preemptor->planners,
		                                 cl_held_tasks(run->ledger, *job, true) > 0));
	close_preemptor(preemptor);
	cl_map_free(&preemption.totals.times_revoked);
	CL_VEC_FREE(preemption.queue);
	return 0;
}

static unsigned
minds(const void *given, const struct cl_model *model)
{
	return CL_MINDS_HOLDERS;
}

const struct cl_stage cl_preempt_stage = {
	.name = "clpreempt",
	.purpose = "choose the cheapest victims that really make room",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.run = run_preempt,
	.minds = minds,
};
