/*
 * Slurm's backfill scheduler. It keeps whole named nodes for each job that must wait, in a table of
 * time slots that knows nothing of running jobs, and starts the jobs that need none of those.
 */
#include "place/pass.h"
#include "sched/slurm/reservation.h"
#include "sched/slurm/start.h"

struct slot {
	struct cl_span when;
	uint64_t *nodes; /* not kept for any job */
};

struct backfill {
	struct cl_slurm *slurm;
	cl_time window;
	bool only_looks; /* it starts no job, and only estimates for those that have no estimate */
	CL_VEC(struct slot) slots; /* in order, up to the end of the window */
	uint64_t *suitable, *offered, *usable, *chosen;
	struct cl_map of_user, of_partition; /* jobs tested */
	int64_t tests, of_array;
	cl_id previous, last; /* the job tried before, and the last that matters */
	bool array_is_refused;
	size_t started;
};

/* One job in one partition. */
struct attempt {
	struct cl_slurm_search search;
	struct cl_slurm_refusal refusal;
	cl_time length;
	cl_time from, later; /* the instant being tried, and the next worth trying or CL_FOREVER */
};

static cl_time
round_down(const struct backfill *backfill, cl_time time)
{
	cl_time step = backfill->slurm->config->tuning.resolution;

	return time == CL_FOREVER ? time : time - (time % step + step) % step;
}

/* The index of the slot that starts at that time, made if need be; past the window, the count. */
static size_t
split_at(struct backfill *backfill, cl_time time)
{
	size_t i = 0;

	while (i < backfill->slots.count && backfill->slots.at[i].when.end <= time)
		i++;
	if (i == backfill->slots.count || backfill->slots.at[i].when.start >= time)
		return i;

	struct slot slot = backfill->slots.at[i];

	CL_PUSH(backfill->slots, slot);
	memmove(&backfill->slots.at[i + 1], &backfill->slots.at[i],
	        (backfill->slots.count - 1 - i) * sizeof(slot));
	backfill->slots.at[i].when.end = backfill->slots.at[i + 1].when.start = time;
	backfill->slots.at[i + 1].nodes = cl_slurm_nodes(backfill->slurm, slot.nodes);
	return i + 1;
}

/* Slurm joins only the first two neighbours that have become alike, and later tries see that. */
static void
join_first_pair(struct backfill *backfill, size_t from, size_t end)
{
	struct slot *slots = backfill->slots.at;

	for (size_t i = from; i < end && i + 1 < backfill->slots.count; i++) {
		if (memcmp(slots[i].nodes, slots[i + 1].nodes,
		           backfill->slurm->ledger->words * sizeof(uint64_t)) != 0)
			continue;
		slots[i].when.end = slots[i + 1].when.end;
		free(slots[i + 1].nodes);
		memmove(&slots[i + 1], &slots[i + 2],
		        (--backfill->slots.count - 1 - i) * sizeof(*slots));
		return;
	}
}

static void
keep_nodes(struct backfill *backfill, struct cl_span when)
{
	size_t first = split_at(backfill, when.start);
	size_t end =
		split_at(backfill,
	                 CL_MAX(when.end, when.start + backfill->slurm->config->tuning.resolution));

	for (size_t i = first; i < end; i++)
		for (size_t word = 0; word < backfill->slurm->ledger->words; word++)
			backfill->slots.at[i].nodes[word] &= ~backfill->chosen[word];
	join_first_pair(backfill, first - CL_MIN(first, 2), end);
}

static bool
are_kept(const struct backfill *backfill, struct cl_span when)
{
	return CL_ANY(slot, backfill->slots,
	              cl_overlap(slot->when, when) &&
	                      !cl_slurm_within(backfill->slurm, backfill->chosen, slot->nodes));
}

/* Whether the slot after this one has a node that the job cannot use so far. */
static bool
gains_a_node(const struct backfill *backfill, const struct slot *slot)
{
	for (size_t i = 0; i < backfill->slurm->ledger->words; i++)
		if (backfill->offered[i] & slot[1].nodes[i] &
		    ~(backfill->usable[i] & slot->nodes[i]))
			return true;
	return false;
}

/* Slurm also counts a slot that starts at the very instant when the job would end. */
static void
avoid_kept_nodes(struct backfill *backfill, struct attempt *attempt)
{
	size_t words = backfill->slurm->ledger->words;
	cl_time end = cl_after(attempt->from, attempt->length);

	memcpy(backfill->usable, backfill->offered, words * sizeof(uint64_t));
	for (size_t i = 0; i < backfill->slots.count; i++) {
		const struct slot *slot = &backfill->slots.at[i];

		if (slot->when.end <= attempt->from)
			continue;
		if (attempt->later == CL_FOREVER && i + 1 < backfill->slots.count &&
		    gains_a_node(backfill, slot))
			attempt->later = slot->when.end;
		if (slot->when.start > end || (attempt->later != CL_FOREVER &&
		                               cl_bit_next(backfill->usable, words, 0) == CL_NONE))
			return;
		for (size_t word = 0; word < words; word++)
			backfill->usable[word] &= slot->nodes[word];
	}
}

/* The jobs on nodes that this one could never use have no part in its estimate. */
static void
find_suitable(struct backfill *backfill, cl_id job)
{
	cl_ledger *ledger = backfill->slurm->ledger;
	struct cl_query query;

	cl_query_open(&query, ledger, job, cl_window_now(ledger, job), 0);
	memcpy(backfill->suitable, query.allowed->bits, ledger->words * sizeof(uint64_t));
	CL_EACH (need, query.needs) {
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;

		CL_EACH_BIT (node, query.allowed->bits, ledger->words)
			if (capacity && capacity[node] - need->per_node < need->per_task)
				cl_bit_clear(backfill->suitable, node);
	}
}

/* A second past the next end of any reservation, rounded up; CL_FOREVER if beyond the window. */
static cl_time
after_next_reservation(const struct backfill *backfill, cl_time from)
{
	cl_time end = CL_FOREVER;

	CL_EACH (reservation, backfill->slurm->ledger->model->reservations)
		if (reservation->when.end >= from)
			end = CL_MIN(end, reservation->when.end);
	end = cl_after(
		round_down(backfill, cl_after(end, backfill->slurm->config->tuning.resolution - 1)),
		CL_SECOND);
	return end < backfill->slots.at[backfill->slots.count - 1].when.end ? end : CL_FOREVER;
}

/* Sets the usable nodes for a start from attempt->from. False if reservations rule that out. */
static bool
find_usable(struct backfill *backfill, struct attempt *attempt)
{
	struct cl_slurm *slurm = backfill->slurm;
	const struct cl_slurm_partition *partition = attempt->search.partition;
	bool alone = cl_job_at(slurm->ledger, attempt->search.job)->gang == CL_NONE;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		backfill->offered[i] =
			slurm->open[i] & (alone ? partition->nodes[i] : ~UINT64_C(0));

	enum cl_slurm_access access = cl_slurm_avoid_reservations(
		slurm, attempt->search.job, partition, true, &attempt->from, backfill->offered);

	attempt->later = CL_FOREVER;
	if (access >= CL_SLURM_MAINTENANCE)
		return false;
	avoid_kept_nodes(backfill, attempt);
	for (size_t i = 0; alone && i < slurm->ledger->words; i++)
		backfill->usable[i] &= backfill->suitable[i];
	if (access == CL_SLURM_SOME_RESERVED)
		attempt->later =
			CL_MIN(attempt->later, after_next_reservation(backfill, attempt->from));
	return true;
}

static cl_time
expected_start(struct backfill *backfill, const struct attempt *attempt, bool only_now)
{
	struct cl_slurm *slurm = backfill->slurm;
	const struct cl_job *job = cl_job_at(slurm->ledger, attempt->search.job);
	cl_time now = slurm->ledger->now;

	/* A start after the next try would be given up for that try. */
	if (cl_bit_count(backfill->usable, slurm->ledger->words) <
	            (size_t)cl_slurm_job_nodes(job) ||
	    !cl_slurm_might_fit(slurm, &attempt->search, attempt->later))
		return CL_FOREVER;
	if (only_now)
		return cl_slurm_choose(slurm, &attempt->search, now) ? attempt->from : CL_FOREVER;

	cl_time start = cl_slurm_foresee(slurm, &attempt->search, attempt->later);

	return CL_MAX(start, attempt->from);
}

static void
note_estimate(struct backfill *backfill, cl_id job, cl_time start, bool keeps_nodes)
{
	struct cl_slurm *slurm = backfill->slurm;
	struct cl_slurm_job *record = cl_slurm_job(slurm, job);
	size_t count = 0;

	if (start >= record->start)
		return;

	cl_id *nodes = cl_arena_alloc(&slurm->arena,
	                              (cl_bit_count(backfill->chosen, slurm->ledger->words) + 1) *
	                                      sizeof(*nodes));

	CL_EACH_BIT (node, backfill->chosen, slurm->ledger->words)
		nodes[count++] = node;
	record->start = start;
	record->nodes = (cl_ids){ nodes, keeps_nodes ? count : 0 };
}

enum result { STARTED, PLANNED, REFUSED };

/* Gives the job its nodes from that start, unless a limit is what holds it. */
static enum result
plan(struct backfill *backfill, const struct attempt *attempt, cl_time start, struct cl_span when)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_id job = attempt->search.job;
	cl_sym qos = cl_slurm_job_desc(slurm->config, job)->qos;
	bool keeps = !cl_slurm_scope(&slurm->config->qos, qos)->no_reserve;

	if (attempt->refusal.reason && !backfill->only_looks)
		cl_slurm_say(slurm, job, attempt->refusal.reason, true);
	if (attempt->refusal.reason)
		return REFUSED;
	if (start > slurm->ledger->now &&
	    !(backfill->only_looks && cl_slurm_job(slurm, job)->start != CL_FOREVER))
		note_estimate(backfill, job, start, keeps && !backfill->only_looks);
	if (keeps)
		keep_nodes(backfill, when);
	return keeps ? PLANNED : REFUSED;
}

static enum result
try_partition(struct backfill *backfill, struct attempt *attempt)
{
	struct cl_slurm *slurm = backfill->slurm;
	cl_id job = attempt->search.job;
	cl_time now = slurm->ledger->now;
	bool only_now = cl_slurm_may_not_reserve(slurm, job);

	for (attempt->from = now; attempt->from != CL_FOREVER && find_usable(backfill, attempt);
	     attempt->from = attempt->later) {
		if (cl_job_at(slurm->ledger, job)->gang != CL_NONE)
			return attempt->from == now && !backfill->only_looks &&
			                       cl_slurm_start(slurm, &attempt->search) ==
			                               CL_SLURM_STARTED
			               ? STARTED
			               : REFUSED;

		cl_time start = expected_start(backfill, attempt, only_now);
		enum cl_slurm_outcome outcome =
			start == now && !attempt->refusal.reason && !backfill->only_looks
				? cl_slurm_start(slurm, &attempt->search)
				: CL_SLURM_BUSY;

		/* For the rest of the pass, the table also has the whole nodes that it gave out. */
		if (outcome == CL_SLURM_STARTED &&
		    cl_job_at(slurm->ledger, job)->constraints->exclusive)
			keep_nodes(backfill,
			           (struct cl_span){
					   round_down(backfill, now),
					   round_down(backfill, cl_after(now, attempt->length)) });
		if (outcome != CL_SLURM_BUSY || (only_now && start != now))
			return outcome == CL_SLURM_STARTED ? STARTED : REFUSED;
		if (start == CL_FOREVER || start > attempt->later)
			continue;

		struct cl_span when = { round_down(backfill, start),
			                round_down(backfill, cl_after(start, attempt->length)) };

		if (start > now + backfill->window) {
			note_estimate(backfill, job, start, false);
			break;
		}
		if (start == attempt->from || !are_kept(backfill, when))
			return plan(backfill, attempt, start, when);
		attempt->later = start;
	}
	return REFUSED;
}

static bool
is_over(struct cl_map *counts, cl_sym key, int64_t most)
{
	return most > 0 && ++*cl_map_put(counts, key) > (uint64_t)most;
}

static enum result
try_partitions(struct backfill *backfill, cl_id id, struct cl_slurm_refusal refusal)
{
	const struct cl_slurm_tuning *tuning = &backfill->slurm->config->tuning;
	cl_slurm_partitions partitions = cl_slurm_partitions_of(backfill->slurm, id);
	enum result best = REFUSED;

	find_suitable(backfill, id);
	CL_EACH (partition, partitions) {
		const struct cl_job *job = cl_job_at(backfill->slurm->ledger, id);
		struct attempt attempt = { { id, partition, backfill->usable, backfill->chosen },
			                   refusal,
			                   job->time_limit,
			                   0,
			                   0 };

		if (best == STARTED ||
		    is_over(&backfill->of_partition, partition->name, tuning->most_for_partition) ||
		    is_over(&backfill->of_user, job->owner->user, tuning->most_for_user))
			continue;
		backfill->tests++;

		enum result result = try_partition(backfill, &attempt);

		best = CL_MIN(best, result);
	}
	return best;
}

static void
visit_job(struct backfill *backfill, cl_id id)
{
	struct cl_slurm *slurm = backfill->slurm;
	bool same_array = cl_slurm_same_array(slurm, id, backfill->previous);
	struct cl_slurm_refusal refusal = cl_slurm_judge(slurm, id);

	if (refusal.check <= CL_SLURM_PARTITION || refusal.check == CL_SLURM_LICENSES)
		return;
	if (refusal.check == CL_SLURM_JOB_COUNT) {
		cl_slurm_say(slurm, id, refusal.reason, true);
		return;
	}
	backfill->of_array = same_array ? backfill->of_array : 0;
	if (same_array && (backfill->array_is_refused ||
	                   backfill->of_array >= slurm->config->tuning.most_for_array))
		return;

	enum result result = try_partitions(backfill, id, refusal);

	backfill->previous = id;
	backfill->array_is_refused = result == REFUSED;
	backfill->of_array += result == PLANNED;
	backfill->started += result == STARTED;
}

static bool
try_job(struct cl_pass *pass, cl_id id)
{
	struct backfill *backfill = pass->context;
	const struct cl_slurm_tuning *tuning = &backfill->slurm->config->tuning;

	if (!cl_job_at(backfill->slurm->ledger, id)->extra->plan)
		visit_job(backfill, id);
	return id != backfill->last &&
	       (tuning->most_tests == 0 || backfill->tests < tuning->most_tests) &&
	       (tuning->most_starts == 0 || backfill->started < (size_t)tuning->most_starts);
}

/* full has, by shape, the fewest tasks that are known not to fit. */
static bool
may_start(struct cl_slurm *slurm, cl_id id, struct cl_map *full)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	uint64_t *least = cl_map_put(full, cl_pair(job->request->id, job->constraints->id));
	uint64_t tasks = (uint64_t)CL_MAX(cl_job_least(slurm->ledger->model, job), 1);

	if (!cl_is_waiting(job) || (*least && tasks >= *least) ||
	    !cl_may_fit(slurm->run->placer, id))
		return false;
	if (job->gang != CL_NONE || slurm->ledger->planned)
		return true;

	/* These rules look only at the job's shape, so that their answer serves its likes. */
	cl_rule_set kept = CL_RULE_BIT(CL_RULE_REQUIRE) | CL_RULE_BIT(CL_RULE_RESOURCES) |
	                   CL_RULE_BIT(CL_RULE_EXCLUSIVE) | CL_RULE_BIT(CL_RULE_MAX_PER_NODE);
	struct cl_query query;
	uint64_t found = 0;

	cl_query_open(&query, slurm->ledger, id, cl_window_now(slurm->ledger, id), ~kept);
	CL_EACH_BIT (node, query.allowed->bits, slurm->ledger->words)
		if (cl_bit(slurm->open, node) &&
		    (found += (uint64_t)cl_node_max_tasks(&query, node, job->tasks, NULL)) >= tasks)
			return true;
	*least = found + 1;
	return false;
}

/* If nobody reads the plans, the pass can end with the last job that might start. */
static bool
find_last(struct backfill *backfill)
{
	const struct cl_run *run = backfill->slurm->run;
	cl_ids queue = cl_queue(run->ledger);
	struct cl_map full = { 0 };

	if (run->explain || !run->last)
		return true;
	for (size_t i = queue.count; i-- > 0 && backfill->last == CL_NONE;)
		if (may_start(backfill->slurm, queue.at[i], &full))
			backfill->last = queue.at[i];
	cl_map_free(&full);
	return backfill->last != CL_NONE;
}

static size_t
run_backfill(struct cl_slurm *slurm, cl_time window, bool only_looks)
{
	struct backfill backfill = { .slurm = slurm,
		                     .window = window,
		                     .only_looks = only_looks,
		                     .previous = CL_NONE,
		                     .last = CL_NONE };
	cl_time now = slurm->ledger->now;

	if (!find_last(&backfill))
		return 0;
	backfill.suitable = cl_slurm_nodes(slurm, NULL);
	backfill.offered = cl_slurm_nodes(slurm, NULL);
	backfill.usable = cl_slurm_nodes(slurm, NULL);
	backfill.chosen = cl_slurm_nodes(slurm, NULL);
	CL_PUSH(backfill.slots,
	        (struct slot){ { round_down(&backfill, now), round_down(&backfill, now + window) },
	                       cl_slurm_nodes(slurm, slurm->open) });
	cl_run_pass(&(struct cl_pass){ .placer = slurm->run->placer,
	                               .jobs = slurm->run->jobs,
	                               .keep_plans = true,
	                               .try_job = try_job,
	                               .context = &backfill });
	CL_EACH (slot, backfill.slots)
		free(slot->nodes);
	CL_VEC_FREE(backfill.slots);
	cl_map_free(&backfill.of_user);
	cl_map_free(&backfill.of_partition);
	CL_FREE_ALL(backfill.suitable, backfill.offered, backfill.usable, backfill.chosen);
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
