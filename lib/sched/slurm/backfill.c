/*
 * Slurm's backfill scheduler. It keeps whole named nodes for each job that must wait, in a table of
 * time slots that knows nothing of running jobs, and starts the jobs that need none of those.
 */
#include "ledger/limits.h"
#include "rules/resources.h"
#include "sched/slurm/hetjob.h"
#include "sched/slurm/licenses.h"
#include "sched/slurm/preempt.h"
#include "sched/slurm/queue.h"
#include "sched/slurm/reservation.h"
#include "sched/slurm/start.h"
#include "sched/slurm/table.h"

struct backfill {
	struct cl_slurm *slurm;
	const struct cl_slurm_tuning *tuning;
	cl_time window;
	bool only_looks; /* it starts no job, and only estimates for those that have no estimate */
	struct cl_slurm_table table;
	uint64_t *suitable, *offered, *usable, *chosen;
	struct cl_map tested[CL_SLURM_BF_GROUPS], plans; /* plans is by partition */
	cl_slurm_components components;
	int64_t tests, of_array;
	struct cl_slurm_entry previous;
	bool is_cut_short; /* only its starts matter, so it may end with the last job that could */
	cl_id_vec hopeful; /* those jobs, in queue order */
	uint64_t *hope;    /* nodes that would be enough for the last of them */
	bool array_is_refused, is_full;
	size_t started;
};

/* One entry of the queue. */
struct attempt {
	struct cl_slurm_search search;
	const struct cl_slurm_entry *entry;
	struct cl_slurm_refusal refusal;
	struct cl_slurm_outlook outlook;
	cl_time length;
	cl_time from, later; /* the instant being tried, and the next worth trying or CL_FOREVER */
};

enum result { STARTED, PLANNED, REFUSED };

/*
 * The jobs on nodes with too few CPUs or too little memory for this one have no part in its
 * estimate. Those outside its --nodelist have.
 */
static void
find_suitable(struct backfill *backfill, cl_id job)
{
	cl_ledger *ledger = backfill->slurm->ledger;
	struct cl_query query;

	cl_query_open(&query, ledger, job, cl_window_now(ledger, job),
	              cl_slurm_named_nodes(backfill->slurm, job) ? CL_RULE_BIT(CL_RULE_REQUIRE)
	                                                         : 0);
	memcpy(backfill->suitable, query.allowed->bits, ledger->words * sizeof(uint64_t));
	CL_EACH (need, query.needs) {
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;

		if (capacity && need->resource <= CL_MEMORY)
			cl_bits_at_least(backfill->suitable, capacity,
			                 need->per_task + need->per_node, ledger->words);
	}
}

/* Sets the usable nodes for a start from attempt->from. False if reservations rule that out. */
static bool
find_usable(struct backfill *backfill, struct attempt *attempt)
{
	struct cl_slurm *slurm = backfill->slurm;
	const struct cl_slurm_partition *partition = attempt->search.partition;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		backfill->offered[i] = slurm->open[i] & partition->nodes[i];

	enum cl_slurm_access access = cl_slurm_avoid_reservations(
		slurm, attempt->search.job, partition, true, &attempt->from, backfill->offered);

	if (access >= CL_SLURM_MAINTENANCE ||
	    (backfill->tuning->version >= 2411 &&
	     attempt->from > slurm->ledger->now + backfill->window))
		return false;

	struct cl_span when = { attempt->from, cl_after(attempt->from, attempt->length) };
	cl_time restocked = cl_slurm_out_of_stock(&backfill->table, attempt->search.job, when);

	attempt->later = cl_slurm_next_try(&backfill->table, backfill->offered, when);
	memcpy(backfill->usable, backfill->offered, slurm->ledger->words * sizeof(uint64_t));
	cl_slurm_drop_kept(&backfill->table, when, backfill->usable);
	cl_slurm_avoid_kept_topos(slurm, &attempt->search, backfill->offered, backfill->usable);
	for (size_t i = 0; i < slurm->ledger->words; i++)
		backfill->usable[i] &= backfill->suitable[i];
	if (restocked != CL_UNSET) {
		memset(backfill->usable, 0, slurm->ledger->words * sizeof(uint64_t));
		attempt->later = restocked;
		cl_slurm_say(slurm, attempt->search.job, "Licenses", true);
	}
	if (access == CL_SLURM_SOME_RESERVED)
		attempt->later = CL_MIN(attempt->later, cl_slurm_after_reservation(&backfill->table,
		                                                                   attempt->from));
	return true;
}

static cl_time
expected_start(struct backfill *backfill, struct attempt *attempt, bool only_now)
{
	struct cl_slurm *slurm = backfill->slurm;
	const struct cl_job *job = cl_job_at(slurm->ledger, attempt->search.job);

	if (cl_bits_common(backfill->usable, backfill->usable, slurm->ledger->words) <
	    (size_t)cl_slurm_job_nodes(job))
		return CL_FOREVER;
	return cl_slurm_will_run_preempting(slurm, &attempt->search, attempt->from,
	                                    only_now ? slurm->ledger->now : attempt->later,
	                                    &attempt->outlook);
}

static void
note_estimate(struct backfill *backfill, cl_id job, cl_time start, bool keeps_nodes)
{
	struct cl_slurm *slurm = backfill->slurm;
	struct cl_slurm_job *record = cl_slurm_job(slurm, job);
	size_t count = 0;

	if (start >= record->start || (backfill->only_looks && record->start != CL_FOREVER))
		return;

	cl_id *nodes = cl_arena_alloc(&slurm->arena,
	                              (cl_bit_count(backfill->chosen, slurm->ledger->words) + 1) *
	                                      sizeof(*nodes));

	CL_EACH_BIT (node, backfill->chosen, slurm->ledger->words)
		nodes[count++] = node;
	record->start = start;
	record->nodes = (cl_ids){ nodes, keeps_nodes && !backfill->only_looks ? count : 0 };
}

/* Gives the job its nodes from that start, unless a limit is what holds it. */
static enum result
plan(struct backfill *backfill, const struct attempt *attempt, cl_time start)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_id job = attempt->search.job;
	bool is_component = cl_job_at(slurm->ledger, job)->gang != CL_NONE;
	cl_sym qos = cl_slurm_job_desc(slurm->config, job)->qos;
	bool keeps = !cl_slurm_scope(&slurm->config->qos, qos)->no_reserve &&
	             (!attempt->entry->magnet || backfill->tuning->plans_magnets);

	if (attempt->refusal.reason) {
		if (!backfill->only_looks)
			cl_slurm_say(slurm, job, attempt->refusal.reason, true);
		if (!backfill->only_looks && start > slurm->ledger->now)
			note_estimate(backfill, job, start, false);
		return REFUSED;
	}
	cl_slurm_whole_topo(slurm, &attempt->search, backfill->chosen);
	if (is_component)
		cl_slurm_note_component(&backfill->components, attempt->entry, start);
	backfill->is_full = keeps && backfill->table.records >= backfill->tuning->most_slots;
	if (start > slurm->ledger->now || is_component)
		note_estimate(backfill, job, start,
		              keeps && !(backfill->is_full && backfill->tuning->version >= 2505));
	else if (slurm->victims)
		note_estimate(backfill, job, start, false);
	if (!keeps || backfill->is_full)
		return REFUSED;
	cl_slurm_keep(&backfill->table, job, backfill->chosen,
	              cl_slurm_slot_time(slurm, start, attempt->length));
	++*cl_map_put(&backfill->plans, attempt->search.partition->name);
	return PLANNED;
}

/* The table also gets the whole nodes and the licenses that a running job has. */
static void
keep_running(struct backfill *backfill, cl_id job)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_time now = slurm->ledger->now, end = now;
	bool is_whole = cl_job_at(slurm->ledger, job)->constraints->exclusive;

	if (!is_whole &&
	    !(backfill->tuning->plans_licenses && cl_slurm_holds_wanted(slurm, job, job)))
		return;

	uint64_t *nodes = cl_slurm_nodes(slurm, NULL);

	CL_EACH_JOB_ALLOC (alloc, slurm->ledger, job)
		if (alloc->node != CL_NONE && !alloc->planned) {
			if (is_whole)
				cl_bit_set(nodes, alloc->node);
			end = CL_MAX(end, alloc->when.end);
		}
	if (end > now)
		cl_slurm_keep(&backfill->table, job, nodes,
		              cl_slurm_slot_time(slurm, now, end == CL_FOREVER ? end : end - now));
	free(nodes);
}

static bool
is_tested_only_now(struct backfill *backfill, const struct cl_slurm_entry *entry)
{
	int64_t most = backfill->tuning->most_plans;

	return cl_slurm_may_not_reserve(backfill->slurm, entry->job) ||
	       (most > 0 &&
	        *cl_map_put(&backfill->plans, entry->partition->name) >= (uint64_t)most) ||
	       (backfill->tuning->plans_once &&
	        cl_slurm_job(backfill->slurm, entry->job)->start != CL_FOREVER);
}

static enum result
try_starts(struct backfill *backfill, struct attempt *attempt)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_id job = attempt->search.job;
	cl_time now = slurm->ledger->now;
	bool only_now = is_tested_only_now(backfill, attempt->entry);
	bool may_start = !attempt->refusal.reason && !backfill->only_looks &&
	                 cl_job_at(slurm->ledger, job)->gang == CL_NONE;

	for (; attempt->from != CL_FOREVER && find_usable(backfill, attempt);
	     attempt->from = attempt->later) {
		cl_time start = expected_start(backfill, attempt, only_now);
		enum cl_slurm_outcome outcome = start == now && may_start
		                                        ? cl_slurm_start(slurm, &attempt->search)
		                                        : CL_SLURM_BUSY;

		if (outcome == CL_SLURM_STARTED)
			keep_running(backfill, job);
		if (outcome != CL_SLURM_BUSY || (only_now && start != now))
			return outcome == CL_SLURM_STARTED ? STARTED : REFUSED;
		if (start == CL_FOREVER)
			continue;

		bool is_far = start > now + backfill->window;

		if (start != attempt->from &&
		    cl_slurm_any_kept(&backfill->table, job, backfill->chosen,
		                      cl_slurm_slot_time(slurm, start, attempt->length))) {
			attempt->later = start;
			continue;
		}
		if (!is_far)
			return plan(backfill, attempt, start);
		note_estimate(backfill, job, start, false);
		break;
	}
	return REFUSED;
}

/* Counts the entry in each group that bf_max_job_* limits, unless one is full. */
static bool
is_over_limit(struct backfill *backfill, const struct cl_slurm_entry *entry)
{
	const uint64_t keys[CL_SLURM_BF_GROUPS] = {
		[CL_SLURM_BF_USER] = entry->owner->user,
		[CL_SLURM_BF_PARTITION] = entry->partition->name,
		[CL_SLURM_BF_ASSOCIATION] = cl_pair(entry->owner->tenant, entry->owner->user),
		[CL_SLURM_BF_USER_PARTITION] = cl_pair(entry->owner->user, entry->partition->name),
	};
	const int64_t *most = backfill->tuning->most_in_group;

	for (size_t i = 0; i < CL_SLURM_BF_GROUPS; i++)
		if (most[i] > 0 && *cl_map_put(&backfill->tested[i], keys[i]) >= (uint64_t)most[i])
			return true;
	for (size_t i = 0; i < CL_SLURM_BF_GROUPS; i++)
		if (most[i] > 0)
			++*cl_map_put(&backfill->tested[i], keys[i]);
	return false;
}

/* How many tasks of the job's array may have plans. From 23.11 on, its throttle counts too. */
static int64_t
most_array_plans(const struct backfill *backfill, cl_id job)
{
	cl_ledger *ledger = backfill->slurm->ledger;
	cl_ids usages = cl_limit_usages_of(ledger, job);
	int64_t most = backfill->tuning->most_for_array;

	CL_EACH (id, usages) {
		const struct cl_limit_usage *usage = cl_limit_usage_at(ledger, *id);
		const struct cl_limit *limit = cl_limit_at(ledger, usage->limit);

		if (backfill->tuning->version >= 2311 && cl_slurm_limit_of(limit).is_throttle)
			most = CL_MIN(most, limit->max_running - usage->running);
	}
	return most;
}

/* An entry that is within its limits wipes out the Reason that an earlier one got from others. */
static void
note_clearing(struct backfill *backfill, const struct attempt *attempt)
{
	struct cl_slurm_job *record = cl_slurm_job(backfill->slurm, attempt->search.job);

	record->is_cleared = !attempt->refusal.reason && record->was_limited;
	record->was_limited |= attempt->refusal.reason != NULL;
}

static void
visit(struct backfill *backfill, const struct cl_slurm_entry *entry)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_id id = entry->job;
	bool same_array = cl_slurm_same_array(slurm, entry, &backfill->previous);
	struct attempt attempt = {
		.search = { id, entry->partition, backfill->usable, backfill->chosen },
		.entry = entry,
		.refusal = cl_slurm_judge(slurm, id),
		.length = cl_expected_run(cl_job_at(slurm->ledger, id)),
		.from = slurm->ledger->now,
	};

	if (attempt.refusal.check <= CL_SLURM_PARTITION)
		return;
	if (cl_job_at(slurm->ledger, id)->gang != CL_NONE) {
		cl_slurm_note_component(&backfill->components, entry, CL_FOREVER);
		attempt.from = cl_slurm_others_start(slurm, &backfill->components, id);
		if (!cl_slurm_job(slurm, id)->reason)
			cl_slurm_job(slurm, id)->reason = "Resources";
	}
	if (entry->choice > 0)
		note_clearing(backfill, &attempt);
	if (attempt.refusal.check == CL_SLURM_JOB_COUNT) {
		cl_slurm_say(slurm, id, attempt.refusal.reason, true);
		return;
	}
	if (attempt.refusal.check == CL_SLURM_LICENSES && backfill->tuning->plans_licenses)
		attempt.refusal = (struct cl_slurm_refusal){ CL_SLURM_PASSES, NULL };
	backfill->of_array = same_array ? backfill->of_array : 0;
	if ((same_array && (backfill->array_is_refused ||
	                    backfill->of_array >= most_array_plans(backfill, id))) ||
	    is_over_limit(backfill, entry) || attempt.refusal.check == CL_SLURM_LICENSES)
		return;
	find_suitable(backfill, id);

	enum result result = try_starts(backfill, &attempt);

	cl_slurm_close_outlook(slurm, &attempt.outlook);
	backfill->tests += !entry->magnet || backfill->tuning->plans_magnets;
	backfill->previous = *entry;
	backfill->array_is_refused = result == REFUSED;
	backfill->of_array += result == PLANNED;
	backfill->started += result == STARTED;
}

/* False only if the nodes that no plan keeps have too little free for the job now. */
static bool
may_start(struct backfill *backfill, cl_id id)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);

	memcpy(backfill->hope, slurm->open, ledger->words * sizeof(uint64_t));
	if (!cl_is_waiting(job))
		return false;
	if (cl_slurm_tasks_in_share(slurm, id) > 1 ||
	    (slurm->victims &&
	     (slurm->entries.count > 0 || cl_slurm_might_preempt(slurm, id, slurm->open))))
		return true;
	if (!cl_may_fit(slurm->run->placer, id))
		return false;
	if (job->gang != CL_NONE)
		return true;

	cl_needs needs = cl_needs_of(ledger, job->request);
	cl_slurm_partitions partitions = cl_slurm_partitions_of(slurm, id);
	int64_t lack = CL_MAX(cl_job_least(ledger->model, job), 1);

	memcpy(slurm->ready, partitions.count == 1 ? partitions.at->nodes : slurm->open,
	       ledger->words * sizeof(uint64_t));
	cl_keep_roomy(ledger, needs, slurm->ready);
	cl_slurm_drop_kept(&backfill->table, cl_window_now(ledger, id).span, slurm->ready);
	memset(backfill->hope, 0, ledger->words * sizeof(uint64_t));
	CL_EACH_BIT (node, slurm->ready, ledger->words) {
		cl_bit_set(backfill->hope, node);
		if ((lack -= cl_column_max_tasks(ledger, needs, node, false)) <= 0)
			return true;
	}
	return false;
}

/* Plans and starts only take room, so a job that is ruled out stays so. */
static bool
any_may_start(struct backfill *backfill, cl_id tried)
{
	cl_id_vec *hopeful = &backfill->hopeful;
	/* A job with several entries has no one place in the queue. */
	bool is_in_order = backfill->slurm->entries.count == 0;
	bool is_in_doubt =
		tried == CL_NONE || !is_in_order ||
		cl_bits_meet(backfill->hope, backfill->chosen, backfill->slurm->ledger->words);

	while (is_in_doubt && hopeful->count &&
	       !may_start(backfill, hopeful->at[hopeful->count - 1]))
		hopeful->count--;
	return hopeful->count && (tried == CL_NONE || !is_in_order ||
	                          cl_queue_compare(backfill->slurm->ledger->model, tried,
	                                           hopeful->at[hopeful->count - 1]) < 0);
}

static bool
try_entry(void *context, const struct cl_slurm_entry *entry)
{
	struct backfill *backfill = context;
	const struct cl_slurm_tuning *tuning = backfill->tuning;

	if (!cl_job_at(backfill->slurm->ledger, entry->job)->extra->plan)
		visit(backfill, entry);
	if (tuning->starts_hetjobs_at_once && !backfill->only_looks)
		backfill->started += cl_slurm_start_hetjobs(backfill->slurm, &backfill->components);
	return !backfill->is_full &&
	       (!backfill->is_cut_short || any_may_start(backfill, entry->job)) &&
	       (tuning->most_tests == 0 || backfill->tests < tuning->most_tests) &&
	       (tuning->most_starts == 0 || backfill->started < (size_t)tuning->most_starts);
}

static size_t
run_backfill(struct cl_slurm *slurm, cl_time window, bool only_looks)
{
	struct backfill backfill = { .slurm = slurm,
		                     .tuning = &slurm->config->tuning,
		                     .window = window,
		                     .only_looks = only_looks,
		                     .previous.job = CL_NONE,
		                     .is_cut_short = !slurm->run->explain && slurm->run->last };
	cl_ids queue = cl_queue(slurm->ledger);

	backfill.suitable = cl_slurm_nodes(slurm, NULL);
	backfill.offered = cl_slurm_nodes(slurm, NULL);
	backfill.usable = cl_slurm_nodes(slurm, NULL);
	backfill.chosen = cl_slurm_nodes(slurm, NULL);
	backfill.hope = cl_slurm_nodes(slurm, NULL);
	backfill.table = cl_slurm_table_open(slurm, window);
	CL_EACH (alloc, slurm->ledger->allocs)
		if ((backfill.tuning->keeps_running || backfill.tuning->plans_licenses) &&
		    alloc->job != CL_NONE && alloc->next_of_job == CL_NONE)
			keep_running(&backfill, alloc->job);
	if (backfill.is_cut_short)
		CL_APPEND(backfill.hopeful, queue);
	if (!backfill.is_cut_short || any_may_start(&backfill, CL_NONE))
		cl_slurm_walk(slurm, try_entry, &backfill);
	if (!only_looks)
		backfill.started += cl_slurm_start_hetjobs(slurm, &backfill.components);
	cl_slurm_table_close(&backfill.table);
	for (size_t i = 0; i < CL_SLURM_BF_GROUPS; i++)
		cl_map_free(&backfill.tested[i]);
	cl_map_free(&backfill.plans);
	CL_FREE_ALL(backfill.suitable, backfill.offered, backfill.usable, backfill.chosen,
	            backfill.hope, backfill.components.at, backfill.hopeful.at);
	return backfill.started;
}

size_t
cl_slurm_backfill_pass(struct cl_slurm *slurm)
{
	CL_EACH (record, slurm->jobs)
		record->start = CL_FOREVER;
	return run_backfill(slurm, slurm->config->tuning.window, false);
}

void
cl_slurm_look_further(struct cl_slurm *slurm)
{
	const cl_time longest_window = 30 * 24 * CL_HOUR;

	run_backfill(slurm, longest_window, true);
}
