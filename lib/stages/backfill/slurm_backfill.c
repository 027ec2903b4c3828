/*
 * Slurm's backfill scheduler. It keeps whole named nodes for each job that must wait, in a table of
 * time slots that knows nothing of running jobs, and starts the jobs that need none of those.
 */
#include <string.h>

#include "ledger/queue.h"
#include "model/slurm.h"
#include "place/walk.h"
#include "stages/backfill/slurm_state.h"

struct slot {
	struct cl_span when;
	uint64_t *nodes; /* not kept for any job */
};

struct pass {
	struct cl_slurm *slurm;
	cl_time window;
	bool only_looks; /* it starts no job, and only estimates for those that have no estimate */
	CL_VEC(struct slot) slots; /* in order, up to the end of the window */
	uint64_t *suitable, *offered, *usable, *chosen;
	struct cl_map of_user, of_partition; /* jobs tested */
	int64_t tests, of_array;
	cl_id previous, last; /* the jobs of the turn before, and of the last turn that matters */
	bool array_is_refused;
	size_t started;
};

/* One job in one partition. */
struct attempt {
	struct cl_slurm_search search;
	struct cl_slurm_verdict verdict;
	cl_time length;
	cl_time from, later; /* the instant being tried, and the next worth trying or CL_FOREVER */
};

static cl_time
round_down(const struct pass *pass, cl_time time)
{
	cl_time step = pass->slurm->tuning.resolution;

	return time == CL_FOREVER ? time : time - (time % step + step) % step;
}

/* The index of the slot that starts at that time, made if need be; past the window, the count. */
static size_t
split_at(struct pass *pass, cl_time time)
{
	size_t i = 0;

	while (i < pass->slots.count && pass->slots.at[i].when.end <= time)
		i++;
	if (i == pass->slots.count || pass->slots.at[i].when.start >= time)
		return i;

	struct slot slot = pass->slots.at[i];

	CL_PUSH(pass->slots, slot);
	memmove(&pass->slots.at[i + 1], &pass->slots.at[i],
	        (pass->slots.count - 1 - i) * sizeof(slot));
	pass->slots.at[i].when.end = pass->slots.at[i + 1].when.start = time;
	pass->slots.at[i + 1].nodes = cl_slurm_nodes(pass->slurm, slot.nodes);
	return i + 1;
}

/* Slurm joins only the first two neighbours that have become alike, and later tries depend on it.
 */
static void
join_first_pair(struct pass *pass, size_t from, size_t end)
{
	struct slot *slots = pass->slots.at;

	for (size_t i = from; i < end && i + 1 < pass->slots.count; i++) {
		if (memcmp(slots[i].nodes, slots[i + 1].nodes,
		           pass->slurm->ledger->words * sizeof(uint64_t)) != 0)
			continue;
		slots[i].when.end = slots[i + 1].when.end;
		free(slots[i + 1].nodes);
		memmove(&slots[i + 1], &slots[i + 2],
		        (--pass->slots.count - 1 - i) * sizeof(*slots));
		return;
	}
}

static void
keep_nodes(struct pass *pass, struct cl_span when)
{
	size_t first = split_at(pass, when.start);
	size_t end = split_at(pass, CL_MAX(when.end, when.start + pass->slurm->tuning.resolution));

	for (size_t i = first; i < end; i++)
		for (size_t word = 0; word < pass->slurm->ledger->words; word++)
			pass->slots.at[i].nodes[word] &= ~pass->chosen[word];
	join_first_pair(pass, first - CL_MIN(first, 2), end);
}

static bool
are_kept(const struct pass *pass, struct cl_span when)
{
	CL_EACH (slot, pass->slots)
		if (cl_overlap(slot->when, when) &&
		    !cl_slurm_within(pass->slurm, pass->chosen, slot->nodes))
			return true;
	return false;
}

/* Whether the slot after this one has a node that the job cannot use so far. */
static bool
gains_a_node(const struct pass *pass, const struct slot *slot)
{
	for (size_t i = 0; i < pass->slurm->ledger->words; i++)
		if (pass->offered[i] & slot[1].nodes[i] & ~(pass->usable[i] & slot->nodes[i]))
			return true;
	return false;
}

/* Slurm also counts a slot that starts at the very instant when the job would end. */
static void
avoid_kept_nodes(struct pass *pass, struct attempt *attempt)
{
	size_t words = pass->slurm->ledger->words;
	cl_time end = cl_after(attempt->from, attempt->length);

	memcpy(pass->usable, pass->offered, words * sizeof(uint64_t));
	for (size_t i = 0; i < pass->slots.count; i++) {
		const struct slot *slot = &pass->slots.at[i];

		if (slot->when.end <= attempt->from)
			continue;
		if (attempt->later == CL_FOREVER && i + 1 < pass->slots.count &&
		    gains_a_node(pass, slot))
			attempt->later = slot->when.end;
		if (slot->when.start > end || (attempt->later != CL_FOREVER &&
		                               cl_bit_next(pass->usable, words, 0) == CL_NONE))
			return;
		for (size_t word = 0; word < words; word++)
			pass->usable[word] &= slot->nodes[word];
	}
}

/* The jobs on nodes that this one could never use have no part in its estimate. */
static void
find_suitable(struct pass *pass, cl_id job)
{
	cl_ledger *ledger = pass->slurm->ledger;
	struct cl_ask ask;

	cl_ask_open(&ask, ledger, job, cl_window_now(ledger, job), 0);
	memcpy(pass->suitable, ask.allowed->bits, ledger->words * sizeof(uint64_t));
	CL_EACH (need, ask.needs) {
		const cl_qty *capacity = ledger->columns.at[need->resource].capacity;

		CL_EACH_BIT (node, ask.allowed->bits, ledger->words)
			if (capacity && capacity[node] - need->per_node < need->per_task)
				cl_bit_clear(pass->suitable, node);
	}
}

/* A second past the next end of any reservation, rounded up; CL_FOREVER if beyond the window. */
static cl_time
after_next_reservation(const struct pass *pass, cl_time from)
{
	cl_time end = CL_FOREVER;

	CL_EACH (reservation, pass->slurm->ledger->model->reservations)
		if (reservation->when.end >= from)
			end = CL_MIN(end, reservation->when.end);
	end = cl_after(round_down(pass, cl_after(end, pass->slurm->tuning.resolution - 1)),
	               CL_SECOND);
	return end < pass->slots.at[pass->slots.count - 1].when.end ? end : CL_FOREVER;
}

/* Sets the usable nodes for a start from attempt->from. False if reservations rule that out. */
static bool
find_usable(struct pass *pass, struct attempt *attempt)
{
	struct cl_slurm *slurm = pass->slurm;
	const struct cl_slurm_partition *partition = attempt->search.partition;
	bool alone = cl_job_at(slurm->ledger, attempt->search.job)->gang == CL_NONE;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		pass->offered[i] = slurm->open[i] & (alone ? partition->nodes[i] : ~UINT64_C(0));

	enum cl_slurm_access access = cl_slurm_avoid_reservations(
		slurm, attempt->search.job, partition, true, &attempt->from, pass->offered);

	attempt->later = CL_FOREVER;
	if (access >= CL_SLURM_MAINTENANCE)
		return false;
	avoid_kept_nodes(pass, attempt);
	for (size_t i = 0; alone && i < slurm->ledger->words; i++)
		pass->usable[i] &= pass->suitable[i];
	if (access == CL_SLURM_SOME_RESERVED)
		attempt->later =
			CL_MIN(attempt->later, after_next_reservation(pass, attempt->from));
	return true;
}

static cl_time
expected_start(struct pass *pass, const struct attempt *attempt, bool only_now)
{
	struct cl_slurm *slurm = pass->slurm;
	const struct cl_job *job = cl_job_at(slurm->ledger, attempt->search.job);
	cl_time now = slurm->ledger->now;

	/* A start after the next try would be given up for that try. */
	if (cl_bit_count(pass->usable, slurm->ledger->words) < (size_t)cl_slurm_job_nodes(job) ||
	    !cl_slurm_might_fit(slurm, &attempt->search, attempt->later))
		return CL_FOREVER;
	if (only_now)
		return cl_slurm_choose(slurm, &attempt->search, now) ? attempt->from : CL_FOREVER;

	cl_time start = cl_slurm_foresee(slurm, &attempt->search, attempt->later);

	return CL_MAX(start, attempt->from);
}

static void
note_estimate(struct pass *pass, cl_id job, cl_time start, bool keeps_nodes)
{
	struct cl_slurm *slurm = pass->slurm;
	struct cl_slurm_job *record = cl_slurm_job(slurm, job);
	size_t count = 0;

	if (start >= record->start)
		return;

	cl_id *nodes = cl_arena_alloc(&slurm->arena,
	                              (cl_bit_count(pass->chosen, slurm->ledger->words) + 1) *
	                                      sizeof(*nodes));

	CL_EACH_BIT (node, pass->chosen, slurm->ledger->words)
		nodes[count++] = node;
	record->start = start;
	record->nodes = (cl_ids){ nodes, keeps_nodes ? count : 0 };
}

enum result { STARTED, PLANNED, REFUSED };

/* Gives the job its nodes from that start, unless a limit is what holds it. */
static enum result
plan(struct pass *pass, const struct attempt *attempt, cl_time start, struct cl_span when)
{
	struct cl_slurm *slurm = pass->slurm;
	cl_id job = attempt->search.job;
	cl_sym qos = cl_slurm_job_label(cl_job_at(slurm->ledger, job), "qos");
	bool keeps = !cl_slurm_item(cl_slurm_setting(slurm->ledger->model, "qos", qos, "Flags"),
	                            "NoReserve");

	if (attempt->verdict.reason && !pass->only_looks)
		cl_slurm_say(slurm, job, attempt->verdict.reason, true);
	if (attempt->verdict.reason)
		return REFUSED;
	if (start > slurm->ledger->now &&
	    !(pass->only_looks && cl_slurm_job(slurm, job)->start != CL_FOREVER))
		note_estimate(pass, job, start, keeps && !pass->only_looks);
	if (keeps)
		keep_nodes(pass, when);
	return keeps ? PLANNED : REFUSED;
}

static enum result
try_partition(struct pass *pass, struct attempt *attempt)
{
	struct cl_slurm *slurm = pass->slurm;
	cl_id job = attempt->search.job;
	cl_time now = slurm->ledger->now;
	bool only_now = cl_slurm_may_not_reserve(slurm, job);

	for (attempt->from = now; attempt->from != CL_FOREVER && find_usable(pass, attempt);
	     attempt->from = attempt->later) {
		if (cl_job_at(slurm->ledger, job)->gang != CL_NONE)
			return attempt->from == now && !pass->only_looks &&
			                       cl_slurm_start(slurm, &attempt->search) ==
			                               CL_SLURM_STARTED
			               ? STARTED
			               : REFUSED;

		cl_time start = expected_start(pass, attempt, only_now);
		enum cl_slurm_outcome outcome =
			start == now && !attempt->verdict.reason && !pass->only_looks
				? cl_slurm_start(slurm, &attempt->search)
				: CL_SLURM_BUSY;

		/* For the rest of the pass, the table also has the whole nodes that it gave out. */
		if (outcome == CL_SLURM_STARTED && cl_job_at(slurm->ledger, job)->terms->exclusive)
			keep_nodes(pass,
			           (struct cl_span){
					   round_down(pass, now),
					   round_down(pass, cl_after(now, attempt->length)) });
		if (outcome != CL_SLURM_BUSY || (only_now && start != now))
			return outcome == CL_SLURM_STARTED ? STARTED : REFUSED;
		if (start == CL_FOREVER || start > attempt->later)
			continue;

		struct cl_span when = { round_down(pass, start),
			                round_down(pass, cl_after(start, attempt->length)) };

		if (start > now + pass->window) {
			note_estimate(pass, job, start, false);
			break;
		}
		if (start == attempt->from || !are_kept(pass, when))
			return plan(pass, attempt, start, when);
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
try_job(struct pass *pass, cl_id id, struct cl_slurm_verdict verdict)
{
	const struct cl_slurm_tuning *tuning = &pass->slurm->tuning;
	cl_slurm_partitions partitions = cl_slurm_partitions_of(pass->slurm, id);
	enum result best = REFUSED;

	find_suitable(pass, id);
	CL_EACH (partition, partitions) {
		const struct cl_job *job = cl_job_at(pass->slurm->ledger, id);
		struct attempt attempt = { { id, partition, pass->usable, pass->chosen },
			                   verdict,
			                   job->time_limit,
			                   0,
			                   0 };

		if (best == STARTED ||
		    is_over(&pass->of_partition, partition->name, tuning->most_for_partition) ||
		    is_over(&pass->of_user, job->owner->user, tuning->most_for_user))
			continue;
		pass->tests++;

		enum result result = try_partition(pass, &attempt);

		best = CL_MIN(best, result);
	}
	return best;
}

static void
take_turn(struct pass *pass, cl_id id)
{
	struct cl_slurm *slurm = pass->slurm;
	bool same_array = cl_slurm_same_array(slurm, id, pass->previous);
	struct cl_slurm_verdict verdict = cl_slurm_judge(slurm, id);

	if (verdict.check <= CL_SLURM_PARTITION || verdict.check == CL_SLURM_LICENSES)
		return;
	if (verdict.check == CL_SLURM_JOB_COUNT) {
		cl_slurm_say(slurm, id, verdict.reason, true);
		return;
	}
	pass->of_array = same_array ? pass->of_array : 0;
	if (same_array &&
	    (pass->array_is_refused || pass->of_array >= slurm->tuning.most_for_array))
		return;

	enum result result = try_job(pass, id, verdict);

	pass->previous = id;
	pass->array_is_refused = result == REFUSED;
	pass->of_array += result == PLANNED;
	pass->started += result == STARTED;
}

static bool
turn(struct cl_walk *walk, cl_id id)
{
	struct pass *pass = walk->context;
	const struct cl_slurm_tuning *tuning = &pass->slurm->tuning;

	if (!cl_job_at(pass->slurm->ledger, id)->rare->plan)
		take_turn(pass, id);
	return id != pass->last && (tuning->most_tests == 0 || pass->tests < tuning->most_tests) &&
	       (tuning->most_starts == 0 || pass->started < (size_t)tuning->most_starts);
}

/* full has, by shape, the fewest tasks that are known not to fit. */
static bool
may_start(struct cl_slurm *slurm, cl_id id, struct cl_map *full)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	uint64_t *least = cl_map_put(full, cl_pair(job->size->id, job->terms->id));
	uint64_t tasks = (uint64_t)CL_MAX(cl_job_least(slurm->ledger->model, job), 1);

	if (!cl_is_waiting(job) || (*least && tasks >= *least) ||
	    !cl_may_fit(slurm->run->placer, id))
		return false;
	if (job->gang != CL_NONE || slurm->ledger->planned)
		return true;

	/* These rules look only at the job's shape, so that their answer serves its likes. */
	cl_rule_set kept = CL_RULE_BIT(CL_RULE_REQUIRE) | CL_RULE_BIT(CL_RULE_RESOURCES) |
	                   CL_RULE_BIT(CL_RULE_EXCLUSIVE) | CL_RULE_BIT(CL_RULE_MAX_PER_NODE);
	struct cl_ask ask;
	uint64_t room = 0;

	cl_ask_open(&ask, slurm->ledger, id, cl_window_now(slurm->ledger, id), ~kept);
	CL_EACH_BIT (node, ask.allowed->bits, slurm->ledger->words)
		if (cl_bit(slurm->open, node) &&
		    (room += (uint64_t)cl_node_room(&ask, node, job->tasks, NULL)) >= tasks)
			return true;
	*least = room + 1;
	return false;
}

/* If nobody reads the plans, the pass can end with the last job that might start. */
static bool
find_last(struct pass *pass)
{
	const struct cl_run *run = pass->slurm->run;
	cl_ids queue = cl_queue(run->ledger);
	struct cl_map full = { 0 };

	if (run->explain || !run->last)
		return true;
	for (size_t i = queue.count; i-- > 0 && pass->last == CL_NONE;)
		if (may_start(pass->slurm, queue.at[i], &full))
			pass->last = queue.at[i];
	cl_map_free(&full);
	return pass->last != CL_NONE;
}

static size_t
run_pass(struct cl_slurm *slurm, cl_time window, bool only_looks)
{
	struct pass pass = { .slurm = slurm,
		             .window = window,
		             .only_looks = only_looks,
		             .previous = CL_NONE,
		             .last = CL_NONE };
	cl_time now = slurm->ledger->now;

	if (!find_last(&pass))
		return 0;
	pass.suitable = cl_slurm_nodes(slurm, NULL);
	pass.offered = cl_slurm_nodes(slurm, NULL);
	pass.usable = cl_slurm_nodes(slurm, NULL);
	pass.chosen = cl_slurm_nodes(slurm, NULL);
	CL_PUSH(pass.slots,
	        (struct slot){ { round_down(&pass, now), round_down(&pass, now + window) },
	                       cl_slurm_nodes(slurm, slurm->open) });
	cl_walk(&(struct cl_walk){ .placer = slurm->run->placer,
	                           .jobs = slurm->run->jobs,
	                           .keep_plans = true,
	                           .turn = turn,
	                           .context = &pass });
	CL_EACH (slot, pass.slots)
		free(slot->nodes);
	CL_VEC_FREE(pass.slots);
	cl_map_free(&pass.of_user);
	cl_map_free(&pass.of_partition);
	free(pass.suitable);
	free(pass.offered);
	free(pass.usable);
	free(pass.chosen);
	return pass.started;
}

size_t
cl_slurm_backfill_pass(struct cl_slurm *slurm)
{
	CL_EACH (record, slurm->jobs)
		record->start = CL_FOREVER;
	return run_pass(slurm, slurm->tuning.window, false);
}

void
cl_slurm_look_further(struct cl_slurm *slurm)
{
	const cl_time longest_window = 30 * 24 * CL_HOUR;

	run_pass(slurm, longest_window, true);
}
