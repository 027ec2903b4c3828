#include "stages/backfill/slurm.h"

#include <string.h>

#include "base/json.h"
#include "ledger/life.h"
#include "ledger/queue.h"
#include "model/slurm.h"
#include "place/explain.h"
#include "place/walk.h"
#include "stages/backfill/slurm_state.h"

/* Jobs in a reservation go first, and then those of higher partition tiers. */
static int
compare_jobs(const void *first, const void *second, void *context)
{
	cl_id a = *(const cl_id *)first, b = *(const cl_id *)second;
	int reserved = !cl_slurm_reservation_of(context, a) - !cl_slurm_reservation_of(context, b);

	if (reserved != 0)
		return reserved;

	int64_t tier = cl_slurm_partitions_of(context, a).at[0].tier;
	int64_t other = cl_slurm_partitions_of(context, b).at[0].tier;

	return CL_COMPARE(other, tier);
}

/* Puts the queue in Slurm's order, and drops the plans that the passes will make again. */
static void
prepare_queue(struct cl_slurm *slurm)
{
	cl_ids queue = cl_queue(slurm->ledger);
	cl_id_vec order = { 0 };
	bool sorted = true;

	for (size_t i = 0; i < queue.count; i++) {
		const struct cl_plan *plan = cl_job_at(slurm->ledger, queue.at[i])->rare->plan;

		if (plan && !plan->promised && plan->victims.count == 0 &&
		    cl_is_asked(slurm->run, queue.at[i]))
			cl_drop_plan(slurm->ledger, queue.at[i]);
		sorted = sorted &&
		         (i == 0 || compare_jobs(&queue.at[i - 1], &queue.at[i], slurm) <= 0);
		CL_PUSH(order, queue.at[i]);
	}
	if (!sorted) {
		cl_sort(order.at, order.count, sizeof(cl_id), compare_jobs, slurm);
		cl_rank(slurm->ledger, CL_IDS(order));
	}
	CL_VEC_FREE(order);
}

/*
 * Slurm's table is rounded to bf_resolution, so a plan may have to start up to that much later to
 * keep the rules. An estimate that breaks them otherwise has no placement, and so binds no job.
 */
static void
record_plan(struct cl_slurm *slurm, cl_id job, struct cl_slurm_job record)
{
	cl_ledger *ledger = slurm->ledger;
	uint64_t *nodes = cl_slurm_nodes(slurm, NULL);
	struct cl_how how = { .planned = true, .nodes = nodes };

	CL_EACH (node, record.nodes)
		cl_bit_set(nodes, *node);
	if (record.nodes.count > 0 &&
	    cl_place_earliest(slurm->run->placer, job, &how, record.start,
	                      record.start + slurm->tuning.resolution + 1) != CL_FOREVER)
		cl_plan(ledger, job, (cl_ids){ 0 }, false);
	else {
		struct cl_plan estimate = {
			.when = { record.start,
			          cl_after(record.start, cl_job_at(ledger, job)->time_limit) }
		};

		cl_plan(ledger, job, (cl_ids){ 0 }, false);
		cl_edit_rare(ledger, job)->plan =
			cl_arena_copy(&ledger->model->arena, &estimate, sizeof(estimate));
	}
	free(nodes);
}

static void
explain(struct cl_slurm *slurm, cl_id job)
{
	cl_placer *placer = slurm->run->placer;
	enum cl_answer answer = cl_would_place(placer, job, &(struct cl_how){ 0 });
	cl_ids unit = cl_unit_of(slurm->ledger, &job);

	if (answer != CL_YES) {
		cl_explain(placer, job, answer);
		return;
	}
	CL_EACH (member, unit)
		if (cl_is_waiting(cl_job_at(slurm->ledger, *member)))
			cl_block(slurm->ledger, *member, CL_BLOCKED, "slurm",
			         "it fits now, but Slurm keeps whole nodes for the jobs ahead of "
			         "it, or does not reach it");
}

static bool
conclude_job(struct cl_walk *walk, cl_id job)
{
	struct cl_slurm *slurm = walk->context;
	struct cl_slurm_job record = *cl_slurm_job(slurm, job);

	if (cl_job_at(slurm->ledger, job)->rare->plan)
		return true;
	if (walk->explain)
		explain(slurm, job);
	if (record.reason && strcmp(record.reason, "BeginTime") == 0)
		record.start = cl_slurm_job(slurm, job)->start =
			cl_first_start(cl_job_at(slurm->ledger, job));
	if (record.start != CL_FOREVER)
		record_plan(slurm, job, record);
	return true;
}

static void
note_job(struct cl_slurm *slurm, cl_id id)
{
	const cl_ledger *ledger = slurm->ledger;
	const struct cl_slurm_job *record = cl_slurm_job(slurm, id);
	const struct cl_plan *plan = cl_job_at(ledger, id)->rare->plan;
	struct cl_text *note = cl_note(slurm->run->notes, CL_NOTED_JOB, id), hosts = { 0 };
	cl_sym_vec names = { 0 };

	cl_json_string(note, "slurm_reason", record->reason ? record->reason : "Priority");
	if (record->start == CL_FOREVER || !plan)
		return;
	cl_json_thousandths(note, "wait", plan->when.start - ledger->now);
	CL_EACH (node, record->nodes)
		CL_PUSH(names, cl_node_at(ledger, *node)->name);
	cl_text_host_list(&hosts, (cl_syms){ names.at, names.count });
	if (names.count > 0)
		cl_json_string(note, "slurm_nodes", hosts.at);
	cl_text_free(&hosts);
	CL_VEC_FREE(names);
}

static void
warn_of_parameters(const struct cl_slurm *slurm)
{
	static const char *const ignored[] = { "bf_busy_nodes",        "bf_hetjob_immediate",
		                               "bf_hetjob_prio",       "bf_job_part_count_reserve",
		                               "bf_licenses",          "bf_max_job_assoc",
		                               "bf_max_job_user_part", "bf_node_space_size",
		                               "bf_one_resv_per_job",  "bf_running_job_reserve",
		                               "bf_topopt_enable",     "pack_serial_at_end",
		                               "partition_job_depth",  "sched_max_job_start" };
	const char *list =
		cl_slurm_text(slurm->ledger->model->cluster.slurm, "SchedulerParameters");

	for (size_t i = 0; i < CL_COUNT(ignored); i++)
		if (cl_slurm_item(list, ignored[i]))
			cl_warn(slurm->run->notes, "SchedulerParameters=%s is not emulated",
			        ignored[i]);
}

static void
write_notes(struct cl_slurm *slurm)
{
	struct cl_notes *notes = slurm->run->notes;
	cl_ids queue = cl_queue(slurm->ledger);
	int64_t planned = 0;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(slurm->ledger, *id);

		if (!cl_is_waiting(job) || !cl_is_asked(slurm->run, *id))
			continue;
		planned += job->rare->plan != NULL;
		note_job(slurm, *id);
	}
	cl_json_integer(&notes->totals, "planned", planned);
	warn_of_parameters(slurm);
	if (slurm->tuning.preempts)
		cl_warn(notes, "Slurm's preemption is not emulated, so a job that may preempt can "
		               "start sooner than shown");
}

int
cl_slurm_backfill(const struct cl_run *run, struct cl_error *err)
{
	struct cl_slurm slurm;

	(void)err;
	cl_slurm_open(&slurm, run);
	prepare_queue(&slurm);
	cl_slurm_main_pass(&slurm);
	/* Each pass sees what the last one started, and may then start more or expect other times.
	 */
	for (size_t started = 1; started > 0 && slurm.tuning.backfills;) {
		started = cl_slurm_backfill_pass(&slurm);
		if (started > 0 || run->explain)
			started += cl_slurm_main_pass(&slurm);
	}
	/* Without the configuration the window is only Slurm's default, which most sites raise. */
	if ((run->explain || !run->last) && slurm.tuning.backfills && !slurm.tuning.is_known)
		cl_slurm_look_further(&slurm);
	if (run->explain || !run->last)
		cl_walk(&(struct cl_walk){ .placer = run->placer,
		                           .jobs = run->jobs,
		                           .explain = run->explain,
		                           .keep_plans = true,
		                           .turn = conclude_job,
		                           .context = &slurm });
	if (run->notes)
		write_notes(&slurm);
	cl_slurm_close(&slurm);
	return 0;
}
