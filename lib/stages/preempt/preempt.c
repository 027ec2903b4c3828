/* clpreempt: the cheapest victims that really make room. */
#include "base/json.h"
#include "ledger/queue.h"
#include "place/explain.h"
#include "place/walk.h"
#include "stages/preempt/search.h"
#include "stages/stage.h"

enum {
	/* By default a queue shares this many steps, within limits for each preemptor. */
	QUEUE_STEPS = 8000000,
	FEWEST_STEPS = 4000,
	MOST_STEPS = 400000,
	/* A job that loses its place after its turn gets another, in a further walk. */
	MOST_WALKS = 16,
};

struct config {
	cl_time min_runtime, cooldown;
	int64_t steps;
};

struct preemption {
	const struct config *config;
	struct cl_bid bid;
	struct cl_preempt_totals toll;
	cl_id_vec queue;
	bool surveyed, stocked;
	int64_t lowest; /* the lowest priority that holds anything */
};

static const struct cl_option options[] = {
	{ .name = "min-runtime",
	  .type = CL_OPTION_DURATION,
	  .offset = offsetof(struct config, min_runtime),
	  .argument = "DURATION",
	  .help = "evict no job that has run for less than this" },
	{ .name = "cooldown",
	  .type = CL_OPTION_DURATION,
	  .offset = offsetof(struct config, cooldown),
	  .argument = "DURATION",
	  .help = "for this long a victim is not evicted again, and evicts nobody" },
	{ .name = "steps",
	  .type = CL_OPTION_INTEGER,
	  .offset = offsetof(struct config, steps),
	  .argument = "N",
	  .help = "how far to look for cheaper victims, for each preemptor",
	  .min = 1,
	  .max = INT64_C(1) << 40 },
	{ 0 },
};

static void
survey(struct preemption *preemption)
{
	struct cl_bid *bid = &preemption->bid;

	preemption->surveyed = true;
	CL_EACH (hold, bid->ledger->holds) {
		if (hold->job == CL_NONE)
			continue;
		bid->holds++;
		preemption->lowest =
			CL_MIN(preemption->lowest, cl_job_at(bid->ledger, hold->job)->priority);
	}
	CL_EACH (job, preemption->queue) {
		const struct cl_plan *plan = cl_job_at(bid->ledger, *job)->rare->plan;

		bid->has_schedule |= plan && !plan->victims.count;
		if (plan)
			preemption->lowest =
				CL_MIN(preemption->lowest, cl_job_at(bid->ledger, *job)->priority);
	}
}

static void
enrol(struct cl_bid *bid, cl_id id)
{
	const cl_ledger *ledger = bid->ledger;
	cl_id gang = cl_job_at(ledger, id)->gang;

	bid->job = id;
	bid->tenant = cl_tenant_of(ledger, id);
	bid->has_policy = cl_has_policy(ledger, id);
	bid->priority = INT64_MAX;
	bid->was_evicted = bid->gave_up = false;
	bid->members.count = 0;
	CL_PUSH(bid->members, id);
	if (gang != CL_NONE)
		CL_EACH (member, ledger->model->gangs.at[gang].members)
			if (*member != id && cl_is_entered(ledger, *member) &&
			    cl_is_waiting(cl_job_at(ledger, *member)))
				CL_PUSH(bid->members, *member);
	CL_EACH (member, bid->members) {
		bid->priority = CL_MIN(bid->priority, cl_job_at(ledger, *member)->priority);
		bid->was_evicted |= cl_job_at(ledger, *member)->rare->evictions.count > 0;
	}
}

/* Why the bid may not even look for victims, or NULL. */
static const char *
disqualification(struct preemption *preemption)
{
	struct cl_bid *bid = &preemption->bid;

	CL_EACH (job, bid->members) {
		if (cl_job_at(bid->ledger, *job)->traits->never_preempts)
			return "it may not evict";
		if (cl_is_cooling(&bid->stocks, *job))
			return "it was evicted less than the cooldown ago";
	}
	if (!preemption->surveyed)
		survey(preemption);
	return bid->has_policy || bid->priority > preemption->lowest
	               ? NULL
	               : "nothing has a lower priority";
}

/* Returns why it failed, or NULL. */
static const char *
preempt(struct preemption *preemption)
{
	struct cl_bid *bid = &preemption->bid;
	const char *refusal = disqualification(preemption);
	struct cl_verdict verdict = { 0 };

	if (refusal)
		return refusal;
	if (!preemption->stocked)
		cl_stocks_open(&bid->stocks, CL_IDS(preemption->queue));
	preemption->stocked = true;
	cl_search_victims(bid, &verdict);
	if (!verdict.choice.found || !cl_enact(bid, &verdict, &preemption->toll)) {
		bid->gave_up |= verdict.choice.found;
		refusal = bid->gave_up ? "undecided: the search found no victims that make room, "
		                         "but did not try all"
		                       : "no victims that it may take would make room";
	}
	CL_VEC_FREE(verdict.choice.victims);
	free(verdict.nodes);
	return refusal;
}

static void
leave_waiting(struct cl_walk *walk, struct cl_bid *bid, enum cl_answer answer, const char *refusal)
{
	size_t size;

	if (walk->explain)
		cl_explain(walk->placer, bid->job, answer);
	if (bid->run->notes && !cl_note_find(bid->run->notes, CL_NOTED_JOB, bid->job, &size))
		cl_json_string(cl_note(bid->run->notes, CL_NOTED_JOB, bid->job), "why", refusal);
}

static void
touch_plans(struct cl_bid *bid)
{
	CL_EACH (job, bid->members)
		cl_stocks_touch_plan(&bid->stocks, *job);
}

static bool
take_turn(struct cl_walk *walk, cl_id job)
{
	struct preemption *preemption = walk->context;
	struct cl_bid *bid = &preemption->bid;
	const char *refusal = NULL;

	/* The plans of the last turn have come since, and those of this one may go. */
	touch_plans(bid);
	enrol(bid, job);
	touch_plans(bid);
	/* A wide job would take all the room there is before it failed. */
	bool hopeless = cl_job_at(bid->ledger, job)->tasks > 1 && !cl_may_fit(walk->placer, job);
	enum cl_answer answer =
		hopeless ? CL_NO : cl_place(walk->placer, job, &(struct cl_how){ 0 });

	if (answer != CL_YES && !cl_keep_plans(bid))
		refusal = preempt(preemption);
	if (answer == CL_YES && walk->explain)
		cl_explain(walk->placer, job, answer);
	if (refusal)
		leave_waiting(walk, bid, answer, refusal);
	else
		preemption->lowest =
			CL_MIN(preemption->lowest, cl_job_at(bid->ledger, job)->priority);
	return true;
}

static void
close_bid(struct cl_bid *bid)
{
	cl_stocks_close(&bid->stocks);
	cl_memos_close(bid->memos);
	cl_holders_close(bid->holders);
	CL_VEC_FREE(bid->planners);
	CL_VEC_FREE(bid->members);
	CL_VEC_FREE(bid->lineage);
	CL_VEC_FREE(bid->rights);
	CL_VEC_FREE(bid->held);
	CL_VEC_FREE(bid->struck);
	CL_VEC_FREE(bid->casualties);
}

static void
write_totals(const struct cl_run *run, const struct preemption *preemption)
{
	struct cl_text *totals = &run->notes->totals;
	const struct cl_preempt_totals *toll = &preemption->toll;
	int64_t preempting = 0;

	CL_EACH (job, preemption->bid.planners)
		preempting += cl_held_tasks(run->ledger, *job, true) > 0;
	cl_conclude_placing(run);
	cl_json_integer(totals, "preempting", preempting);
	cl_json_integer(totals, "evicted", toll->evicted);
	cl_json_integer(totals, "tasks_evicted_alone", toll->shrunk);
	cl_json_integer(totals, "revoked", (int64_t)toll->times_revoked.count);
	cl_json_integer(totals, "over_budget", toll->broken);
	cl_json_thousandths(totals, "lost", toll->lost);
}

static void
walk_once(struct preemption *preemption, struct cl_walk *walk)
{
	struct cl_bid *bid = &preemption->bid;

	preemption->toll.reopened = false;
	bid->planners.count = 0;
	bid->horizon = bid->ledger->now;
	cl_holders_close(bid->holders);
	bid->holders = NULL;
	CL_EACH (job, preemption->queue) {
		if (!cl_job_at(bid->ledger, *job)->rare->plan)
			continue;
		cl_export_job(bid->ledger, *job);
		cl_stocks_touch_plan(&bid->stocks, *job); /* the walk is about to lift it */
	}
	int64_t taken =
		preemption->toll.revoked + preemption->toll.evicted + preemption->toll.shrunk;

	cl_walk(walk);
	if (preemption->toll.revoked + preemption->toll.evicted + preemption->toll.shrunk > taken)
		cl_revoke_orphans(bid, CL_IDS(preemption->queue), &preemption->toll);
}

static int
run_preempt(const struct cl_run *run, const void *given, struct cl_error *err)
{
	const struct config *config = given;
	struct preemption preemption = { .config = config, .lowest = INT64_MAX };
	struct cl_bid *bid = &preemption.bid;
	struct cl_walk walk = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .turn = take_turn,
		                .context = &preemption };
	cl_ids queue = cl_queue(run->ledger);
	int64_t steps = QUEUE_STEPS / (int64_t)(queue.count + 1);

	(void)err;
	CL_EACH (job, queue)
		CL_PUSH(preemption.queue, *job);
	bid->run = run;
	bid->ledger = run->ledger;
	bid->stocks = (struct cl_stocks){ .ledger = run->ledger,
		                          .min_runtime = config->min_runtime,
		                          .cooldown = config->cooldown };
	bid->all_steps =
		config->steps ? config->steps : CL_MAX(FEWEST_STEPS, CL_MIN(steps, MOST_STEPS));
	for (int walks = 0; walks < MOST_WALKS && (!walks || preemption.toll.reopened); walks++)
		walk_once(&preemption, &walk);
	if (run->notes)
		write_totals(run, &preemption);
	close_bid(bid);
	cl_map_free(&preemption.toll.times_revoked);
	CL_VEC_FREE(preemption.queue);
	return 0;
}

const struct cl_stage cl_preempt_stage = {
	.name = "clpreempt",
	.purpose = "choose the cheapest victims that really make room",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.run = run_preempt,
};
