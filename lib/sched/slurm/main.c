/* Slurm's main scheduler: jobs start in order, until one in their partition finds no room. */
#include "sched/slurm/preempt.h"
#include "sched/slurm/queue.h"
#include "sched/slurm/reservation.h"
#include "sched/slurm/start.h"
#include "sched/slurm/victims.h"

#define MAINTENANCE "ReqNodeNotAvail, Reserved for maintenance"
#define TOO_FEW_NODES                                                                              \
	"Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority "        \
	"partitions"

struct sched {
	struct cl_slurm *slurm;
	uint64_t *open; /* without the nodes that a job ahead waits for */
	uint64_t *usable, *chosen;
	struct cl_map failed_partitions, failed_reservations, tries; /* tries is by partition */
	struct cl_slurm_entry refused; /* the last to have been tried, if it did not start */
	size_t started;
	bool has_ended; /* the rest of the queue is walked only for its Reasons */
};

static size_t
count_both(const struct sched *sched, const uint64_t *first, const uint64_t *second)
{
	return cl_bits_common(first, second, sched->slurm->ledger->words);
}

static void
close_nodes(struct sched *sched, const uint64_t *nodes)
{
	for (size_t i = 0; i < sched->slurm->ledger->words; i++)
		sched->open[i] &= ~nodes[i];
}

static void
hold_partition(struct sched *sched, const struct cl_slurm_partition *partition)
{
	cl_map_put(&sched->failed_partitions, partition->name);
	close_nodes(sched, partition->nodes);
}

/* One whose jobs may run on other nodes also holds those of the partition that none reserves. */
static void
hold_reservation(struct sched *sched, const struct cl_reservation *reservation,
                 const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = sched->slurm;

	cl_map_put(&sched->failed_reservations, reservation->name);
	if (!cl_slurm_is_loose(reservation))
		return;

	uint64_t *nodes = cl_slurm_nodes(slurm, partition->nodes);

	CL_EACH (other, slurm->ledger->model->reservations)
		cl_bits_remove(nodes, cl_slurm_reserved(slurm, other), slurm->ledger->words);
	cl_map_put(&sched->failed_partitions, partition->name);
	close_nodes(sched, nodes);
	free(nodes);
}

/* Keeps the jobs behind this one from taking what it waits for. */
static void
block_others(struct sched *sched, cl_id id, const struct cl_slurm_partition *partition)
{
	const struct cl_reservation *reservation = cl_slurm_reservation_of(sched->slurm, id);
	const struct cl_node_set *named = cl_slurm_named_nodes(sched->slurm, id);

	if (named)
		close_nodes(sched, named->bits);
	else if (reservation)
		hold_reservation(sched, reservation, partition);
	else if (!cl_slurm_may_not_reserve(sched->slurm, id))
		hold_partition(sched, partition);
}

/* Whether the job could run on these nodes if they were empty. */
static bool
could_ever_run(const struct sched *sched, const struct cl_query *query, const uint64_t *nodes)
{
	const cl_ledger *ledger = query->ledger;
	int64_t most = query->job->constraints->max_per_node ? query->job->constraints->max_per_node
	                                                     : query->job->tasks,
		lack = CL_MAX(cl_job_least(ledger->model, query->job), 1);

	CL_EACH_BIT (node, nodes, ledger->words) {
		int64_t max_tasks = cl_bit(query->allowed->bits, node) ? most : 0;

		CL_EACH (need, query->needs) {
			const cl_qty *column = ledger->columns.at[need->resource].capacity;
			cl_qty spare = (column ? column[node] : 0) - need->per_node;

			max_tasks = spare < 0        ? 0
			            : need->per_task ? CL_MIN(max_tasks, spare / need->per_task)
			                             : max_tasks;
		}
		if ((lack -= max_tasks) <= 0)
			return true;
	}
	return false;
}

/* From 26.05 on, a restart makes it forget that a job is exclusive. */
static bool
keeps_others_off(const struct cl_slurm_tuning *tuning, const struct cl_job *job)
{
	return job->constraints->exclusive &&
	       (tuning->version < 2605 || job->state == CL_ASSIGNED || job->start >= tuning->boot);
}

/* Slurm counts a node as busy only if its jobs would keep this one off it altogether. */
static bool
any_is_busy(const struct sched *sched, const struct cl_query *query)
{
	const cl_ledger *ledger = query->ledger;

	CL_EACH_BIT (node, sched->usable, ledger->words)
		CL_EACH_NODE_ALLOC (alloc, ledger, node)
			if (!alloc->planned && cl_bit(query->allowed->bits, node) &&
			    (query->job->constraints->exclusive ||
			     keeps_others_off(&sched->slurm->config->tuning,
			                      cl_job_at(ledger, alloc->job))))
				return !sched->slurm->config->preemption.is_on;
	return false;
}

static const char *
unavailable_reason(struct sched *sched, const uint64_t *wanted)
{
	const cl_ledger *ledger = sched->slurm->ledger;
	struct cl_text text = { 0 };
	cl_sym_vec names = { 0 };

	CL_EACH_BIT (node, wanted, ledger->words)
		if (!cl_bit(sched->open, node) && (sched->slurm->config->tuning.version < 2411 ||
		                                   cl_slurm_is_down(cl_node_at(ledger, node))))
			CL_PUSH(names, cl_node_at(ledger, node)->name);
	cl_text_puts(&text, names.count ? "ReqNodeNotAvail, UnavailableNodes:"
	                                : "ReqNodeNotAvail, May be reserved for other job");
	cl_text_host_list(&text, (cl_syms){ names.at, names.count });

	const char *reason = cl_name(cl_intern(text.at));

	CL_VEC_FREE(names);
	cl_text_free(&text);
	return reason;
}

/* Before 26.05, any reservation that has all the nodes of the job's own is called maintenance. */
static const char *
all_reserved_reason(const struct cl_slurm *slurm, cl_id id)
{
	return slurm->config->tuning.version < 2605 ||
	                       CL_ANY(other, slurm->ledger->model->reservations,
	                              cl_slurm_is_maintenance(other) &&
	                                      cl_slurm_runs_into(slurm, other, id,
	                                                         slurm->ledger->now))
	               ? MAINTENANCE
	               : "ReqNodeNotAvail, Reserved for other reservations";
}

/* Gives the Reason and returns true if the job's reservation could not hold it even when idle. */
static bool
outgrows_reservation(struct sched *sched, const struct cl_query *query,
                     const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = sched->slurm;
	const struct cl_reservation *own = cl_slurm_reservation_of(slurm, query->id);
	cl_time now = slurm->ledger->now;

	if (!own)
		return false;

	uint64_t *nodes = cl_slurm_nodes(slurm, partition->nodes);
	bool is_shared = cl_slurm_avoid_reservations(slurm, query->id, partition, false, &now,
	                                             nodes) == CL_SLURM_SOME_RESERVED;
	bool outgrows = !could_ever_run(sched, query, nodes);

	if (outgrows && is_shared) {
		cl_slurm_say(slurm, query->id,
		             count_both(sched, nodes, nodes)
		                     ? "Reservation"
		                     : all_reserved_reason(slurm, query->id),
		             true);
		close_nodes(sched, cl_slurm_reserved(slurm, own));
	} else if (outgrows) {
		cl_slurm_say(slurm, query->id, "Resources", false);
	}
	free(nodes);
	return outgrows;
}

/* The job found no nodes. Only one that must merely wait for others to end blocks those behind. */
static void
give_up(struct sched *sched, cl_id id, const struct cl_slurm_partition *partition,
        enum cl_slurm_access access)
{
	struct cl_slurm *slurm = sched->slurm;
	const struct cl_node_set *named = cl_slurm_named_nodes(slurm, id);
	struct cl_query query;

	cl_query_open(&query, slurm->ledger, id, cl_window_now(slurm->ledger, id),
	              CL_RULE_BIT(CL_RULE_DOWN) | CL_RULE_BIT(CL_RULE_CORDON));
	if (outgrows_reservation(sched, &query, partition))
		return;
	if (!could_ever_run(sched, &query, partition->nodes))
		cl_slurm_say(slurm, id,
		             access == CL_SLURM_SOME_RESERVED ? "Reservation" : "BadConstraints",
		             true);
	else if (access == CL_SLURM_MAINTENANCE)
		cl_slurm_say(slurm, id, MAINTENANCE, true);
	else if (!could_ever_run(sched, &query, sched->usable) &&
	         (named || !any_is_busy(sched, &query))) {
		cl_slurm_say(slurm, id,
		             unavailable_reason(sched, named ? named->bits : partition->nodes),
		             true);
		if (named)
			block_others(sched, id, partition);
	} else {
		struct cl_slurm_search search = { id, partition, sched->usable, sched->chosen };

		cl_slurm_say(slurm, id, cl_slurm_busy_reason(slurm, &search), false);
		block_others(sched, id, partition);
	}
}

static bool
select_nodes(struct sched *sched, cl_id id, const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = sched->slurm;
	struct cl_slurm_search search = { id, partition, sched->usable, sched->chosen };
	bool alone = cl_job_at(slurm->ledger, id)->gang == CL_NONE;
	cl_time start = slurm->ledger->now;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		sched->usable[i] = sched->open[i] & (alone ? partition->nodes[i] : ~UINT64_C(0));

	enum cl_slurm_access access =
		cl_slurm_avoid_reservations(slurm, id, partition, false, &start, sched->usable);
	enum cl_slurm_outcome outcome =
		access < CL_SLURM_MAINTENANCE ? cl_slurm_start(slurm, &search) : CL_SLURM_BUSY;

	if (slurm->attracted && access == CL_SLURM_CLOSED &&
	    !cl_is_during(slurm->attracted->magnet, start))
		close_nodes(sched, cl_slurm_reserved(slurm, slurm->attracted->magnet));
	if (access == CL_SLURM_CLOSED)
		cl_slurm_say(slurm, id, "Reservation", true);
	else if (outcome == CL_SLURM_BUSY)
		give_up(sched, id, partition, access);
	return outcome == CL_SLURM_STARTED;
}

/* A job that is not reached keeps the Reason that it got when it was submitted, if it got one. */
static void
wait_behind(struct sched *sched, cl_id id, const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = sched->slurm;
	cl_time submit = cl_job_at(slurm->ledger, id)->submit;

	if (cl_slurm_job(slurm, id)->is_firm)
		return;
	/* Each of backfill's tries for a job that awaits its victims sets this again. */
	if (slurm->victims && cl_slurm_is_awaiting(slurm, id))
		cl_slurm_say(slurm, id, "Resources", false);
	else if (submit != CL_UNSET &&
	         cl_slurm_avoid_reservations(slurm, id, partition, false, &submit, sched->usable) ==
	                 CL_SLURM_MAINTENANCE)
		cl_slurm_say(slurm, id, MAINTENANCE, true);
	else
		cl_slurm_say(slurm, id, "Priority", false);
}

static bool
try_partition(struct sched *sched, cl_id id, const struct cl_slurm_partition *partition,
              struct cl_slurm_refusal refusal)
{
	struct cl_slurm *slurm = sched->slurm;
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const struct cl_reservation *reservation = cl_slurm_reservation_of(slurm, id);
	int64_t nodes = cl_slurm_job_nodes(job);

	if (reservation && cl_map_get(&sched->failed_reservations, reservation->name)) {
		cl_slurm_say(slurm, id, "Priority", false);
	} else if (!reservation && cl_map_get(&sched->failed_partitions, partition->name)) {
		wait_behind(sched, id, partition);
	} else if (refusal.check == CL_SLURM_JOB_COUNT &&
	           (cl_slurm_job(slurm, id)->is_firm ||
	            (size_t)nodes <= count_both(sched, sched->open, partition->nodes)))
		cl_slurm_say(slurm, id, refusal.reason, true);
	else if ((size_t)nodes > count_both(sched, partition->nodes, partition->nodes))
		cl_slurm_say(slurm, id, "PartitionNodeLimit", true);
	else if ((size_t)nodes > count_both(sched, sched->open, partition->nodes)) {
		cl_slurm_say(slurm, id, TOO_FEW_NODES, false);
		hold_partition(sched, partition);
	} else if (refusal.reason && !(refusal.check == CL_SLURM_LICENSES &&
	                               cl_slurm_may_reclaim_licenses(slurm, id, partition))) {
		cl_slurm_say(slurm, id, refusal.reason, true);
		/* With bf_licenses, a job that lacks licenses leaves the rest to backfill. */
		sched->has_ended = refusal.check == CL_SLURM_LICENSES &&
		                   slurm->config->tuning.plans_licenses &&
		                   slurm->config->tuning.backfills;
		if (slurm->config->tuning.stops_at_limits && refusal.check != CL_SLURM_LICENSES)
			block_others(sched, id, partition);
	} else
		return select_nodes(sched, id, partition);
	return false;
}

/*
 * Only backfill starts a heterogeneous job, which meanwhile holds its partition. From 24.11 until
 * 26.05, the pass ends if another job held it already.
 */
static void
pass_component(struct sched *sched, const struct cl_slurm_partition *partition)
{
	int version = sched->slurm->config->tuning.version;

	sched->has_ended = version >= 2411 && version < 2605 &&
	                   cl_map_get(&sched->failed_partitions, partition->name);
	hold_partition(sched, partition);
}

/* A job that is not tried keeps its Reason, which at first is from a trial at its submission. */
static void
pass_over(struct sched *sched, const struct cl_slurm_entry *entry, const char *if_it_fitted)
{
	struct cl_slurm *slurm = sched->slurm;
	struct cl_slurm_search search = { entry->job, entry->partition, sched->usable,
		                          sched->chosen };
	cl_time now = slurm->ledger->now;

	if (!slurm->run->explain || cl_slurm_job(slurm, entry->job)->reason)
		return;

	cl_mark trial = cl_trial(slurm->ledger);

	CL_EACH (job, slurm->waited)
		if (cl_job_at(slurm->ledger, *job)->state == CL_ASSIGNED)
			cl_release_job(slurm->ledger, *job, false);
	memcpy(sched->usable, entry->partition->nodes, slurm->ledger->words * sizeof(uint64_t));
	cl_slurm_avoid_reservations(slurm, entry->job, entry->partition, false, &now,
	                            sched->usable);
	cl_slurm_say(slurm, entry->job,
	             cl_slurm_choose(slurm, &search, now) ? if_it_fitted : "Resources", false);
	cl_rollback(slurm->ledger, trial);
}

static bool
try_entry(void *context, const struct cl_slurm_entry *entry)
{
	struct sched *sched = context;
	struct cl_slurm *slurm = sched->slurm;
	const struct cl_slurm_tuning *tuning = &slurm->config->tuning;
	cl_id id = entry->job;
	bool is_component = cl_job_at(slurm->ledger, id)->gang != CL_NONE && tuning->backfills;

	/* A plan that is left is another stage's: a preemptor's, or a promise. */
	if (cl_job_at(slurm->ledger, id)->extra->plan) {
		sched->started += cl_place(slurm->run->placer, id, &(struct cl_how){ 0 }) == CL_YES;
		slurm->starts++;
		cl_slurm_say(slurm, id, "Resources", false);
		return true;
	}
	if (!slurm->run->explain && !is_component &&
	    cl_map_get(&sched->failed_partitions, entry->partition->name) &&
	    !cl_slurm_reservation_of(slurm, id))
		return true;

	struct cl_slurm_refusal refusal = cl_slurm_judge(slurm, id);

	if (refusal.check <= CL_SLURM_PARTITION) {
		cl_slurm_say(slurm, id, refusal.reason, true);
		return true;
	}
	if (sched->has_ended) {
		pass_over(sched, entry, is_component ? "Resources" : "None");
		return true;
	}
	if (is_component) {
		pass_component(sched, entry->partition);
		return slurm->run->explain || !sched->has_ended;
	}
	if (cl_slurm_same_array(slurm, entry, &sched->refused)) {
		struct cl_slurm_job first = *cl_slurm_job(slurm, sched->refused.job);

		cl_slurm_say(slurm, id, first.reason, first.is_firm);
		return true;
	}
	sched->refused = *entry;
	if (tuning->depth > 0 &&
	    ++*cl_map_put(&sched->tries, entry->partition->name) > (uint64_t)tuning->depth)
		pass_over(sched, entry, "Priority");
	else if (try_partition(sched, id, entry->partition, refusal)) {
		sched->started++;
		sched->refused.job = CL_NONE;
	}
	return slurm->run->explain ||
	       (!sched->has_ended && count_both(sched, sched->open, sched->open) > 0);
}

size_t
cl_slurm_main_pass(struct cl_slurm *slurm)
{
	struct sched sched = {
		.slurm = slurm,
		.open = cl_slurm_nodes(slurm, slurm->open),
		.usable = cl_slurm_nodes(slurm, NULL),
		.chosen = cl_slurm_nodes(slurm, NULL),
		.refused.job = CL_NONE,
	};

	cl_slurm_walk(slurm, try_entry, &sched);
	cl_map_free(&sched.tries);
	cl_map_free(&sched.failed_partitions);
	cl_map_free(&sched.failed_reservations);
	CL_FREE_ALL(sched.open, sched.usable, sched.chosen);
	return sched.started;
}
