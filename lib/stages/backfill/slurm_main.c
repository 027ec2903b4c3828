/* Slurm's main scheduler: jobs start in order, until one in their partition finds no room. */
#include "model/slurm.h"
#include "place/walk.h"
#include "stages/backfill/slurm_state.h"

#define MAINTENANCE "ReqNodeNotAvail, Reserved for maintenance"
#define TOO_FEW_NODES                                                                              \
	"Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority "        \
	"partitions"

struct pass {
	struct cl_slurm *slurm;
	uint64_t *open; /* without the nodes that a job ahead waits for */
	uint64_t *usable, *chosen;
	struct cl_map failed_partitions, failed_reservations;
	cl_id refused; /* the last job to have had a turn, if it did not start */
	size_t started;
};

static size_t
count_both(const struct pass *pass, const uint64_t *first, const uint64_t *second)
{
	return cl_bits_common(first, second, pass->slurm->ledger->words);
}

static void
close_nodes(struct pass *pass, const uint64_t *nodes)
{
	for (size_t i = 0; i < pass->slurm->ledger->words; i++)
		pass->open[i] &= ~nodes[i];
}

/* The nodes of a job that names all of them with --nodelist, or NULL. */
static const struct cl_node_set *
named_nodes(const struct pass *pass, const struct cl_job *job)
{
	if (job->terms->require.count == 0)
		return NULL;
	CL_EACH (requirement, job->terms->require.at[0]->all)
		if (requirement->op == CL_IN && requirement->key == cl_sym_find("@name"))
			return cl_nodes_matching(pass->slurm->ledger, job->terms->require.at[0]);
	return NULL;
}

/* Keeps the jobs behind this one from taking what it waits for. */
static void
block_others(struct pass *pass, cl_id id, const struct cl_slurm_partition *partition)
{
	const struct cl_reservation *reservation = cl_slurm_reservation_of(pass->slurm, id);
	const struct cl_node_set *named = named_nodes(pass, cl_job_at(pass->slurm->ledger, id));

	if (named)
		close_nodes(pass, named->bits);
	else if (reservation)
		cl_map_put(&pass->failed_reservations, reservation->name);
	else if (!cl_slurm_may_not_reserve(pass->slurm, id)) {
		cl_map_put(&pass->failed_partitions, partition->name);
		close_nodes(pass, partition->nodes);
	}
}

/* Whether the job could run on these nodes if they were empty. */
static bool
could_ever_run(const struct pass *pass, const struct cl_ask *ask, const uint64_t *nodes)
{
	const cl_ledger *ledger = ask->ledger;
	int64_t most = ask->job->terms->max_per_node ? ask->job->terms->max_per_node
	                                             : ask->job->tasks,
		tasks = 0;

	CL_EACH_BIT (node, nodes, ledger->words) {
		int64_t room = cl_bit(ask->allowed->bits, node) ? most : 0;

		CL_EACH (need, ask->needs) {
			const cl_qty *column = ledger->columns.at[need->resource].capacity;
			cl_qty spare = (column ? column[node] : 0) - need->per_node;

			room = spare < 0        ? 0
			       : need->per_task ? CL_MIN(room, spare / need->per_task)
			                        : room;
		}
		tasks += room;
	}
	return tasks >= CL_MAX(cl_job_least(pass->slurm->ledger->model, ask->job), 1);
}

/* Slurm counts a node as busy only if its jobs would keep this one off it altogether. */
static bool
any_is_busy(const struct pass *pass, const struct cl_ask *ask)
{
	const cl_ledger *ledger = ask->ledger;

	CL_EACH_BIT (node, pass->usable, ledger->words)
		CL_EACH_NODE_HOLD (hold, ledger, node)
			if (!hold->planned && cl_bit(ask->allowed->bits, node) &&
			    (ask->job->terms->exclusive ||
			     cl_job_at(ledger, hold->job)->terms->exclusive))
				return !pass->slurm->tuning.preempts;
	return false;
}

static const char *
unavailable_reason(struct pass *pass, const uint64_t *wanted)
{
	const cl_ledger *ledger = pass->slurm->ledger;
	struct cl_text text = { 0 };
	cl_sym_vec names = { 0 };

	CL_EACH_BIT (node, wanted, ledger->words)
		if (!cl_bit(pass->open, node))
			CL_PUSH(names, cl_node_at(ledger, node)->name);
	cl_text_puts(&text, names.count ? "ReqNodeNotAvail, UnavailableNodes:"
	                                : "ReqNodeNotAvail, May be reserved for other job");
	cl_text_host_list(&text, (cl_syms){ names.at, names.count });

	const char *reason = cl_name(cl_intern(text.at));

	CL_VEC_FREE(names);
	cl_text_free(&text);
	return reason;
}

/* The job found no nodes. Only one that must merely wait for others to end blocks those behind. */
static void
give_up(struct pass *pass, cl_id id, const struct cl_slurm_partition *partition,
        enum cl_slurm_access access)
{
	struct cl_slurm *slurm = pass->slurm;
	const struct cl_node_set *named = named_nodes(pass, cl_job_at(slurm->ledger, id));
	struct cl_ask ask;

	cl_ask_open(&ask, slurm->ledger, id, cl_window_now(slurm->ledger, id),
	            CL_RULE_BIT(CL_RULE_DOWN) | CL_RULE_BIT(CL_RULE_CORDON));
	if (!could_ever_run(pass, &ask, partition->nodes))
		cl_slurm_say(slurm, id,
		             access == CL_SLURM_SOME_RESERVED ? "Reservation" : "BadConstraints",
		             true);
	else if (access == CL_SLURM_MAINTENANCE)
		cl_slurm_say(slurm, id, MAINTENANCE, true);
	else if (!could_ever_run(pass, &ask, pass->usable) && (named || !any_is_busy(pass, &ask))) {
		cl_slurm_say(slurm, id,
		             unavailable_reason(pass, named ? named->bits : partition->nodes),
		             true);
		if (named)
			block_others(pass, id, partition);
	} else {
		cl_slurm_say(slurm, id, "Resources", false);
		block_others(pass, id, partition);
	}
}

static bool
select_nodes(struct pass *pass, cl_id id, const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = pass->slurm;
	struct cl_slurm_search search = { id, partition, pass->usable, pass->chosen };
	bool alone = cl_job_at(slurm->ledger, id)->gang == CL_NONE;
	cl_time start = slurm->ledger->now;

	for (size_t i = 0; i < slurm->ledger->words; i++)
		pass->usable[i] = pass->open[i] & (alone ? partition->nodes[i] : ~UINT64_C(0));

	enum cl_slurm_access access =
		cl_slurm_avoid_reservations(slurm, id, partition, false, &start, pass->usable);
	enum cl_slurm_outcome outcome =
		access < CL_SLURM_MAINTENANCE ? cl_slurm_start(slurm, &search) : CL_SLURM_BUSY;

	if (access == CL_SLURM_CLOSED)
		cl_slurm_say(slurm, id, "Reservation", true);
	else if (outcome == CL_SLURM_BUSY)
		give_up(pass, id, partition, access);
	return outcome == CL_SLURM_STARTED;
}

/* A job that is not reached keeps the Reason that it got when it was submitted, if it got one. */
static void
wait_behind(struct pass *pass, cl_id id, const struct cl_slurm_partition *partition)
{
	struct cl_slurm *slurm = pass->slurm;
	cl_time submit = cl_job_at(slurm->ledger, id)->submit;

	if (cl_slurm_job(slurm, id)->is_firm)
		return;
	if (submit != CL_UNSET && cl_slurm_avoid_reservations(slurm, id, partition, false, &submit,
	                                                      pass->usable) == CL_SLURM_MAINTENANCE)
		cl_slurm_say(slurm, id, MAINTENANCE, true);
	else
		cl_slurm_say(slurm, id, "Priority", false);
}

static bool
try_partition(struct pass *pass, cl_id id, const struct cl_slurm_partition *partition,
              struct cl_slurm_verdict verdict)
{
	struct cl_slurm *slurm = pass->slurm;
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const struct cl_reservation *reservation = cl_slurm_reservation_of(slurm, id);
	int64_t nodes = cl_slurm_job_nodes(job);

	if (reservation ? cl_map_get(&pass->failed_reservations, reservation->name)
	                : cl_map_get(&pass->failed_partitions, partition->name)) {
		wait_behind(pass, id, partition);
	} else if (verdict.check == CL_SLURM_JOB_COUNT &&
	           (cl_slurm_job(slurm, id)->is_firm ||
	            (size_t)nodes <= count_both(pass, pass->open, partition->nodes)))
		cl_slurm_say(slurm, id, verdict.reason, true);
	else if ((size_t)nodes > count_both(pass, partition->nodes, partition->nodes))
		cl_slurm_say(slurm, id, "PartitionNodeLimit", true);
	else if ((size_t)nodes > count_both(pass, pass->open, partition->nodes)) {
		cl_slurm_say(slurm, id, TOO_FEW_NODES, false);
		cl_map_put(&pass->failed_partitions, partition->name);
		close_nodes(pass, partition->nodes);
	} else if (verdict.reason) {
		cl_slurm_say(slurm, id, verdict.reason, true);
		if (slurm->tuning.stops_at_limits && verdict.check != CL_SLURM_LICENSES)
			block_others(pass, id, partition);
	} else if (job->gang != CL_NONE && slurm->tuning.backfills) {
		/* Only backfill starts a heterogeneous job. */
		cl_slurm_say(slurm, id, "Resources", false);
		block_others(pass, id, partition);
	} else
		return select_nodes(pass, id, partition);
	return false;
}

static bool
turn(struct cl_walk *walk, cl_id id)
{
	struct pass *pass = walk->context;
	struct cl_slurm *slurm = pass->slurm;

	/* A plan that is left is another stage's: a preemptor's, or a promise. */
	if (cl_job_at(slurm->ledger, id)->rare->plan) {
		pass->started += cl_place(walk->placer, id, &(struct cl_how){ 0 }) == CL_YES;
		slurm->starts++;
		cl_slurm_say(slurm, id, "Resources", false);
		return true;
	}
	cl_slurm_partitions partitions = cl_slurm_partitions_of(slurm, id);

	if (!slurm->run->explain && partitions.count == 1 &&
	    cl_map_get(&pass->failed_partitions, partitions.at[0].name) &&
	    !cl_slurm_reservation_of(slurm, id))
		return true;

	struct cl_slurm_verdict verdict = cl_slurm_judge(slurm, id);

	if (verdict.check <= CL_SLURM_PARTITION) {
		cl_slurm_say(slurm, id, verdict.reason, true);
		return true;
	}
	if (cl_slurm_same_array(slurm, id, pass->refused)) {
		struct cl_slurm_job first = *cl_slurm_job(slurm, pass->refused);

		cl_slurm_say(slurm, id, first.reason, first.is_firm);
		return true;
	}
	pass->refused = id;
	CL_EACH (partition, partitions)
		if (try_partition(pass, id, partition, verdict)) {
			pass->started++;
			pass->refused = CL_NONE;
			break;
		}
	return slurm->run->explain || count_both(pass, pass->open, pass->open) > 0;
}

size_t
cl_slurm_main_pass(struct cl_slurm *slurm)
{
	struct pass pass = {
		.slurm = slurm,
		.open = cl_slurm_nodes(slurm, slurm->open),
		.usable = cl_slurm_nodes(slurm, NULL),
		.chosen = cl_slurm_nodes(slurm, NULL),
		.refused = CL_NONE,
	};

	cl_walk(&(struct cl_walk){ .placer = slurm->run->placer,
	                           .jobs = slurm->run->jobs,
	                           .keep_plans = true,
	                           .turn = turn,
	                           .context = &pass });
	cl_map_free(&pass.failed_partitions);
	cl_map_free(&pass.failed_reservations);
	free(pass.open);
	free(pass.usable);
	free(pass.chosen);
	return pass.started;
}
