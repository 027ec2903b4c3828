#include "tools/edit/loss.h"

#include "place/explain.h"

struct stage {
	cl_placer *placer;
	cl_ledger *ledger;
	struct cl_how how;
	cl_id_vec jobs; /* that need a new place */
	bool explain;
};

static const char *
lasting(struct cl_text *text)
{
	const char *copy = cl_name(cl_intern(cl_text_string(text)));

	cl_text_free(text);
	return copy;
}

/* The job's main reason, with the cause that rules out the nodes that come nearest. */
static const char *
why_stranded(const struct stage *stage, cl_id job)
{
	const struct cl_diagnosis *diagnosis = cl_diagnose(stage->placer, job);
	const struct cl_finding *best = NULL;
	struct cl_text text = { 0 };

	CL_EACH (finding, diagnosis->findings) {
		if ((finding->nodes && !finding->first_on) || finding->cause.rule == CL_RULE_DOWN ||
		    finding->cause.rule == CL_RULE_CORDON)
			continue;
		if (!best ||
		    (best->nodes && (!finding->nodes || finding->cause.rule > best->cause.rule)))
			best = finding;
	}
	if (!diagnosis->reason)
		return "the rest of its gang does not fit";
	if (best)
		cl_rules[best->cause.rule]->describe(&diagnosis->ask, &best->first_cause, &text);
	else
		cl_text_puts(&text, "too few nodes are left");
	return lasting(&text);
}

static cl_id
first_node(const cl_ledger *ledger, cl_id job)
{
	cl_id first = CL_NONE;

	CL_EACH_JOB_HOLD (hold, ledger, job)
		first = CL_MIN(first, hold->node);
	return first;
}

/* Places the jobs in their present order, and keeps the result if it strands fewer than before. */
static void
try_order(struct stage *stage, struct cl_rehearsal *best, bool first)
{
	cl_mark mark = cl_trial(stage->ledger);
	size_t stranded = 0;

	/* A job may have to be near one that comes later. */
	for (int round = 0; round < 2; round++)
		CL_EACH (job, stage->jobs)
			if (cl_is_waiting(cl_job_at(stage->ledger, *job)))
				cl_place(stage->placer, *job, &stage->how);
	CL_EACH (job, stage->jobs)
		stranded += cl_is_waiting(cl_job_at(stage->ledger, *job));
	if (first || stranded < best->stranded) {
		best->stranded = stranded;
		best->fates.count = 0;
		CL_EACH (job, stage->jobs) {
			struct cl_fate fate = { *job, first_node(stage->ledger, *job), NULL };

			if (fate.node == CL_NONE)
				fate.why = stage->explain ? why_stranded(stage, *job)
				                          : "no room was found";
			CL_PUSH(best->fates, fate);
		}
	}
	cl_rollback(stage->ledger, mark);
}

static double
bulk_of(cl_ledger *ledger, cl_id id)
{
	cl_needs needs = cl_needs_of(ledger, cl_job_at(ledger, id)->size);
	double bulk = 0;

	CL_EACH (need, needs)
		if (ledger->columns.at[need->resource].total)
			bulk += (double)need->per_task /
			        (double)ledger->columns.at[need->resource].total;
	return bulk;
}

static int
largest_first(const void *first, const void *second, void *ledger)
{
	double a = bulk_of(ledger, *(const cl_id *)first),
	       b = bulk_of(ledger, *(const cl_id *)second);

	return CL_COMPARE(b, a);
}

static bool
lack_capacity(const struct stage *stage)
{
	cl_ledger *ledger = stage->ledger;
	cl_sum *asked = cl_alloc(cl_resource_count(), sizeof(*asked));
	uint64_t *usable = cl_alloc(ledger->words + 1, sizeof(*usable));
	bool lack = false;
	struct cl_ask ask;

	CL_EACH (id, stage->jobs) {
		const struct cl_job *job = cl_job_at(ledger, *id);
		cl_needs needs = cl_needs_of(ledger, job->size);

		cl_ask_open(&ask, ledger, *id, cl_window_now(ledger, *id), 0);
		for (size_t i = 0; i < ledger->words; i++)
			usable[i] |= ask.allowed->bits[i] & stage->how.nodes[i];
		CL_EACH (need, needs)
			asked[need->resource] +=
				(cl_sum)need->per_task * cl_job_least(ledger->model, job);
	}
	for (size_t r = 0; r < ledger->columns.count; r++) {
		const cl_qty *free = ledger->columns.at[r].free;

		for (cl_id node = 0; asked[r] > 0 && free && node < ledger->node_count; node++)
			if (cl_bit(usable, node))
				asked[r] -= CL_MAX(free[node], 0);
		lack |= asked[r] > 0;
	}
	free(usable);
	free(asked);
	return lack;
}

/* Whether no order could place them all: they are alike, or too much, or one fits nowhere alone. */
static bool
is_hopeless(const struct stage *stage, const struct cl_rehearsal *rehearsal)
{
	const struct cl_job *first = cl_job_at(stage->ledger, stage->jobs.at[0]);
	bool alike = true;

	CL_EACH (id, stage->jobs) {
		const struct cl_job *job = cl_job_at(stage->ledger, *id);

		alike &= job->size == first->size && job->terms == first->terms &&
		         job->tasks == first->tasks;
	}
	if (alike || lack_capacity(stage))
		return true;
	CL_EACH (fate, rehearsal->fates)
		if (fate->why && cl_would_place(stage->placer, fate->job, &stage->how) == CL_NO)
			return true;
	return false;
}

static void
place_again(struct stage *stage, struct cl_rehearsal *rehearsal)
{
	cl_sort_in_queue_order(stage->ledger->model, &stage->jobs);
	try_order(stage, rehearsal, true);
	if (rehearsal->stranded) {
		cl_sort(stage->jobs.at, stage->jobs.count, sizeof(cl_id), largest_first,
		        stage->ledger);
		try_order(stage, rehearsal, false);
	}
	rehearsal->answer = !rehearsal->stranded            ? CL_YES
	                    : is_hopeless(stage, rehearsal) ? CL_NO
	                                                    : CL_MAYBE;
}

static void
strand(struct cl_rehearsal *rehearsal, cl_id job, const char *why)
{
	CL_PUSH(rehearsal->fates, (struct cl_fate){ job, CL_NONE, why });
	rehearsal->stranded++;
	rehearsal->answer = CL_NO;
}

static void
add_unplaceable(const cl_ledger *ledger, const struct cl_outage *outage,
                struct cl_rehearsal *rehearsal)
{
	CL_EACH (job, outage->stopped)
		if (cl_job_at(ledger, *job)->state == CL_CANCELLED)
			strand(rehearsal, *job, "nothing starts it again once it is stopped");
	rehearsal->kept = outage->kept.count;
	CL_EACH (kept, outage->kept) {
		struct cl_text text = { 0 };

		cl_text_printf(&text, "the disruption budget %s cannot spare it",
		               cl_name(ledger->model->budgets.at[kept->budget].name));
		strand(rehearsal, kept->job, lasting(&text));
	}
}

static void
add_waiting(struct stage *stage, const cl_id_vec *jobs)
{
	CL_EACH (job, *jobs)
		if (cl_is_waiting(cl_job_at(stage->ledger, *job)))
			CL_PUSH(stage->jobs, *job);
}

void
cl_rehearse_loss(cl_placer *placer, cl_ids nodes, enum cl_loss_kind kind,
                 struct cl_rehearsal *rehearsal)
{
	static void (*const lose[])(cl_ledger *, cl_ids,
	                            struct cl_outage *) = { cl_vacate_nodes, cl_fail_nodes,
		                                            cl_drain_nodes, cl_remove_nodes };
	cl_ledger *ledger = cl_placer_ledger(placer);
	uint64_t *rest = cl_alloc(ledger->words + 1, sizeof(*rest));
	struct cl_outage outage = { .by = cl_intern("loss") };
	struct stage stage = {
		placer, ledger, { .least = true, .nodes = rest }, { 0 }, kind != CL_LOSS_QUICK
	};
	cl_mark mark = cl_trial(ledger);

	for (cl_id node = 0; node < ledger->node_count; node++)
		cl_bit_set(rest, node);
	CL_EACH (node, nodes)
		cl_bit_clear(rest, *node);
	if (kind == CL_LOSS_DRAIN)
		outage.budgets = cl_budgets_open(ledger);
	lose[kind](ledger, nodes, &outage);
	add_waiting(&stage, &outage.stopped);
	add_waiting(&stage, &outage.revoked);
	cl_sort_ids(&stage.jobs);
	place_again(&stage, rehearsal);
	add_unplaceable(ledger, &outage, rehearsal);
	cl_rollback(ledger, mark);
	cl_budgets_close(outage.budgets);
	cl_outage_free(&outage);
	CL_VEC_FREE(stage.jobs);
	free(rest);
}
