/* One run of both of Slurm's schedulers, and what it leaves on the jobs. */
#include "base/json.h"
#include "ledger/life.h"
#include "sched/slurm/queue.h"
#include "sched/slurm/victims.h"

/* The jobs to decide. Their plans are dropped, since the passes will make them again. */
static cl_id_vec
reopen_queue(const struct cl_run *run)
{
	cl_id_vec waiting = { 0 };
	cl_ids queue = cl_queue(run->ledger);

	CL_EACH (job, queue) {
		const struct cl_plan *plan = cl_job_at(run->ledger, *job)->extra->plan;

		if (plan && !plan->promised && plan->victims.count == 0 && cl_is_asked(run, *job))
			cl_drop_plan(run->ledger, *job);
		if (run->explain &&
		    (!cl_job_at(run->ledger, *job)->extra->plan || plan->victims.count > 0) &&
		    cl_is_waiting(cl_job_at(run->ledger, *job)) && cl_is_asked(run, *job))
			CL_PUSH(waiting, *job);
	}
	return waiting;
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
	/* The components of a heterogeneous job show different starts, which no gang can keep. */
	bool binds = record.nodes.count > 0 && cl_job_at(ledger, job)->gang == CL_NONE;

	CL_EACH (node, record.nodes)
		cl_bit_set(nodes, *node);
	if (binds &&
	    cl_place_earliest(slurm->run->placer, job, &how, record.start,
	                      record.start + slurm->config->tuning.resolution + 1) != CL_FOREVER)
		cl_plan(ledger, job, (cl_ids){ 0 }, false);
	else {
		struct cl_plan estimate = {
			.when = { record.start,
			          cl_after(record.start, cl_expected_run(cl_job_at(ledger, job))) }
		};

		cl_plan(ledger, job, (cl_ids){ 0 }, false);
		cl_edit_extra(ledger, job)->plan =
			cl_arena_copy(&ledger->model->arena, &estimate, sizeof(estimate));
	}
	free(nodes);
}

static void
plan_job(struct cl_slurm *slurm, cl_id job)
{
	struct cl_slurm_job *record = cl_slurm_job(slurm, job);

	if (record->reason && strcmp(record->reason, "BeginTime") == 0)
		record->start = cl_first_start(cl_job_at(slurm->ledger, job));
	if (record->start != CL_FOREVER)
		record_plan(slurm, job, *record);
}

static void
plan_jobs(struct cl_slurm *slurm)
{
	cl_ids queue = cl_queue(slurm->ledger);

	CL_EACH (job, queue)
		if (cl_is_waiting(cl_job_at(slurm->ledger, *job)) &&
		    !cl_job_at(slurm->ledger, *job)->extra->plan)
			plan_job(slurm, *job);
}

static void
note_job(struct cl_slurm *slurm, cl_id id)
{
	const cl_ledger *ledger = slurm->ledger;
	const struct cl_slurm_job *record = cl_slurm_job(slurm, id);
	const struct cl_plan *plan = cl_job_at(ledger, id)->extra->plan;
	struct cl_text hosts = { 0 };
	cl_sym_vec names = { 0 };

	cl_note_scheduler_reason(slurm->run, id,
	                         record->is_cleared ? "None"
	                         : record->reason   ? record->reason
	                                            : "Priority");
	if (record->start == CL_FOREVER || !plan)
		return;
	struct cl_text *note = cl_note(slurm->run->notes, CL_NOTED_JOB, id);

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
write_notes(struct cl_slurm *slurm)
{
	cl_ids queue = cl_queue(slurm->ledger);
	int64_t planned = 0;

	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(slurm->ledger, *id);

		if (!cl_is_waiting(job) || !cl_is_asked(slurm->run, *id))
			continue;
		planned += job->extra->plan != NULL;
		note_job(slurm, *id);
	}
	cl_json_integer(&slurm->run->notes->totals, "planned", planned);
}

void
cl_slurm_schedule(void *config, const struct cl_run *run)
{
	static const char *const emulated[] = { CL_SLURM_EMULATED, "exactly ", NULL };
	cl_id_vec waiting = reopen_queue(run);
	struct cl_slurm slurm;

	run->ledger->model->emulated = emulated;
	cl_slurm_open(&slurm, config, run);
	slurm.waited = waiting;
	cl_slurm_list_entries(&slurm);
	cl_slurm_open_victims(&slurm);
	cl_slurm_main_pass(&slurm);
	/* Each pass sees what the last one started, and may start more or expect other times. */
	for (size_t started = 1; started > 0 && slurm.config->tuning.backfills;) {
		started = cl_slurm_backfill_pass(&slurm);
		if (started > 0 || run->explain)
			started += cl_slurm_main_pass(&slurm);
	}
	/* Without the configuration the window is only Slurm's default, which most sites raise. */
	if ((run->explain || !run->last) && slurm.config->tuning.backfills &&
	    !slurm.config->tuning.is_known)
		cl_slurm_look_further(&slurm);
	if (run->explain)
		cl_slurm_explain_shields(&slurm, CL_IDS(waiting));
	cl_slurm_close_victims(&slurm);
	if (run->explain || !run->last)
		plan_jobs(&slurm);
	if (run->explain)
		cl_slurm_explain(&slurm, CL_IDS(waiting));
	if (run->notes)
		write_notes(&slurm);
	cl_slurm_close(&slurm);
}
