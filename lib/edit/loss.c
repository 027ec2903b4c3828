#include "edit/loss.h"

#include "place/explain.h"

struct replacement {
	cl_placer *placer;
	cl_ledger *ledger;
	struct cl_how how;
	cl_id_vec jobs; /* that need a new place */
	bool explain;
};

static cl_id
first_node(const cl_ledger *ledger, cl_id job)
{
	cl_id first = CL_NONE;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		first = CL_MIN(first, alloc->node);
	return first;
}

/* Places the jobs in their present order, and keeps the result if it strands fewer than before. */
static void
try_order(struct replacement *work, struct cl_drain_simulation *best, bool first)
{
	cl_mark mark = cl_trial(work->ledger);

	/* A job may have to be near one that comes later. */
	for (int round = 0; round < 2; round++)
		CL_EACH (job, work->jobs)
			if (cl_is_waiting(cl_job_at(work->ledger, *job)))
				cl_place(work->placer, *job, &work->how);
	size_t stranded =
		CL_SUM(size_t, job, work->jobs, cl_is_waiting(cl_job_at(work->ledger, *job)));
	if (first || stranded < best->stranded) {
		best->stranded = stranded;
		best->outcomes.count = 0;
		CL_EACH (job, work->jobs) {
			struct cl_job_outcome outcome = { *job, first_node(work->ledger, *job),
				                          NULL };

			if (outcome.node == CL_NONE)
				outcome.why = work->explain ? cl_main_cause(work->placer, *job)
				                            : "no room was found";
			CL_PUSH(best->outcomes, outcome);
		}
	}
	cl_rollback(work->ledger, mark);
}

static double
cluster_share(cl_ledger *ledger, cl_id id)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, id)->request);
	double share = 0;

	CL_EACH (need, needs)
		if (ledger->columns.at[need->resource].total)
			share += (double)need->per_task /
			         (double)ledger->columns.at[need->resource].total;
	return share;
}

static int
largest_first(const void *first, const void *second, void *ledger)
{
	double a = cluster_share(ledger, *(const cl_id *)first),
	       b = cluster_share(ledger, *(const cl_id *)second);

	return CL_COMPARE(b, a);
}

static bool
lack_capacity(const struct replacement *work)
{
	cl_ledger *ledger = work->ledger;
	cl_sum *needed = cl_calloc(cl_resource_count(), sizeof(*needed));
	uint64_t *usable = cl_calloc(ledger->words + 1, sizeof(*usable));
	bool lack = false;
	struct cl_query query;

	CL_EACH (id, work->jobs) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		cl_needs needs = cl_needs_of(ledger, job->request);

		cl_query_open(&query, ledger, *id, cl_window_now(ledger, *id), 0);
		for (size_t i = 0; i < ledger->words; i++)
			usable[i] |= query.allowed->bits[i] & work->how.nodes[i];
		CL_EACH (need, needs)
			needed[need->resource] +=
				(cl_sum)need->per_task * cl_job_least(ledger->model, job);
	}
	for (size_t r = 0; r < ledger->columns.count; r++) {
		const cl_qty *free = ledger->columns.at[r].free;

		for (cl_id node = 0; needed[r] > 0 && free && node < ledger->node_count; node++)
			if (cl_bit(usable, node))
				needed[r] -= CL_MAX(free[node], 0);
		lack |= needed[r] > 0;
	}
	CL_FREE_ALL(usable, needed);
	return lack;
}

/* Whether no order could place them all: they are alike, or too much, or one fits nowhere alone. */
static bool
is_hopeless(const struct replacement *work, const struct cl_drain_simulation *simulation)
{
	const struct cl_job *first = cl_job_at(work->ledger, work->jobs.at[0]);
	bool alike = true;

	CL_EACH (id, work->jobs) {
		const struct cl_job *job = cl_job_at(work->ledger, *id);

		alike &= job->request == first->request && job->constraints == first->constraints &&
		         job->tasks == first->tasks;
	}
	if (alike || lack_capacity(work))
		return true;
	return CL_ANY(outcome, simulation->outcomes,
	              outcome->why &&
	                      cl_would_place(work->placer, outcome->job, &work->how) == CL_NO);
}

static void
place_again(struct replacement *work, struct cl_drain_simulation *simulation)
{
	cl_sort_in_queue_order(work->ledger->model, &work->jobs);
	try_order(work, simulation, true);
	if (simulation->stranded) {
		cl_sort(work->jobs.at, work->jobs.count, sizeof(cl_id), largest_first,
		        work->ledger);
		try_order(work, simulation, false);
	}
	simulation->answer = !simulation->stranded           ? CL_YES
	                     : is_hopeless(work, simulation) ? CL_NO
	                                                     : CL_MAYBE;
}

static void
strand(struct cl_drain_simulation *simulation, cl_id job, const char *why)
{
	CL_PUSH(simulation->outcomes, (struct cl_job_outcome){ job, CL_NONE, why });
	simulation->stranded++;
	simulation->answer = CL_NO;
}

static void
add_unplaceable(const cl_ledger *ledger, const struct cl_outage *outage,
                struct cl_drain_simulation *simulation)
{
	CL_EACH (job, outage->stopped)
		if (cl_job_at(ledger, *job)->state == CL_CANCELLED)
			strand(simulation, *job, "nothing starts it again once it is stopped");
}

static void
add_waiting(struct replacement *work, const cl_id_vec *jobs)
{
	CL_EACH (job, *jobs)
		if (cl_is_waiting(cl_job_at(work->ledger, *job)))
			CL_PUSH(work->jobs, *job);
}

static void
list_unmodelled(const cl_ledger *ledger, cl_ids lost, struct cl_drain_simulation *simulation)
{
	const struct cl_model *model = ledger->model;

	simulation->unmodelled.count = 0;
	cl_list_unmodelled(model, NULL, CL_NONE, lost, &simulation->unmodelled);
	/* An elastic job that only loses tasks has no outcome. */
	CL_EACH (node, lost)
		CL_EACH_NODE_ALLOC (alloc, ledger, *node)
			if (cl_job_least(model, cl_job_at(ledger, alloc->job)) <
			    cl_job_at(ledger, alloc->job)->tasks)
				cl_list_unmodelled(model, NULL, alloc->job, (cl_ids){ 0 },
				                   &simulation->unmodelled);
	CL_EACH (outcome, simulation->outcomes)
		cl_list_unmodelled(model, NULL, outcome->job,
		                   (cl_ids){ &outcome->node, outcome->node != CL_NONE },
		                   &simulation->unmodelled);
}

static void
play_loss(cl_placer *placer, const struct cl_change *change, struct cl_drain_simulation *simulation)
{
	struct cl_ending ending = { 0 };

	cl_roll(placer, change, false, &ending);
	simulation->answer = ending.answer;
	simulation->by_chance = ending.order.count > 0;
	simulation->outcomes.count = simulation->unmodelled.count = simulation->stranded = 0;
	CL_EACH (outcome, ending.outcomes) {
		CL_PUSH(simulation->outcomes, *outcome);
		simulation->stranded += outcome->why != NULL;
	}
	CL_EACH (each, ending.unmodelled)
		CL_PUSH(simulation->unmodelled, *each);
	cl_ending_free(&ending);
}

static void
pack_after_loss(cl_placer *placer, cl_ids nodes, enum cl_loss_kind kind,
                struct cl_drain_simulation *simulation)
{

	cl_ledger *ledger = cl_placer_ledger(placer);
	uint64_t *rest = cl_calloc(ledger->words + 1, sizeof(*rest));
	struct cl_outage outage = { .by = cl_intern("loss") };
	struct replacement work = {
		placer, ledger, { .least = true, .nodes = rest }, { 0 }, kind != CL_LOSS_QUICK
	};
	cl_mark mark = cl_trial(ledger);

	for (cl_id node = 0; node < ledger->node_count; node++)
		cl_bit_set(rest, node);
	CL_EACH (node, nodes)
		cl_bit_clear(rest, *node);
	(kind == CL_LOSS_QUICK     ? cl_vacate_nodes
	 : kind == CL_LOSS_FAILURE ? cl_fail_nodes
	                           : cl_remove_nodes)(ledger, nodes, &outage);
	add_waiting(&work, &outage.stopped);
	add_waiting(&work, &outage.revoked);
	cl_sort_ids(&work.jobs);
	place_again(&work, simulation);
	add_unplaceable(ledger, &outage, simulation);
	cl_rollback(ledger, mark);
	list_unmodelled(ledger, nodes, simulation);
	simulation->by_chance = false;

	cl_outage_free(&outage);
	CL_VEC_FREE(work.jobs);
	free(rest);
}

void
cl_simulate_loss(cl_placer *placer, cl_ids nodes, enum cl_loss_kind kind,
                 struct cl_drain_simulation *simulation)
{
	/* The records show a release as it would end, so that has to be played with the drain. */
	bool alone = kind != CL_LOSS_DRAIN || !cl_has_release(cl_placer_ledger(placer)->model);

	if (kind == CL_LOSS_DRAIN)
		play_loss(placer, &(struct cl_change){ .drain = nodes, .alone = alone },
		          simulation);
	else if (kind == CL_LOSS_FAILURE && cl_scheduler_of(placer)->runs_controllers)
		play_loss(placer, &(struct cl_change){ .fail = nodes, .alone = alone }, simulation);
	else
		pack_after_loss(placer, nodes, kind, simulation);
}

void
cl_drain_simulation_free(struct cl_drain_simulation *simulation)
{
	CL_VEC_FREE(simulation->outcomes);
	CL_VEC_FREE(simulation->unmodelled);
}
