#include "stages/stage.h"

#include "base/json.h"
#include "ledger/tally.h"

bool
cl_is_asked(const struct cl_run *run, cl_id job)
{
	if (!run->jobs)
		return true;
	struct cl_subject subject = cl_job_subject(cl_job_at(run->ledger, job));

	return cl_selects(run->jobs, &subject);
}

static void
note_names(struct cl_text *detail, cl_syms names)
{
	CL_EACH (name, names)
		cl_json_string(detail, NULL, cl_name(*name));
}

bool
cl_note_unmodelled(const struct cl_run *run, cl_id id)
{
	const cl_ledger *ledger = run->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_id tenant = cl_model_find(ledger->model, CL_KIND_TENANT, job->owner->tenant);
	CL_VEC(cl_syms) lists = { 0 };
	const cl_syms own[] = { job->traits->unmodelled,
		                tenant == CL_NONE ? (cl_syms){ 0 }
		                                  : ledger->model->tenants.at[tenant].unmodelled,
		                ledger->model->cluster.unmodelled };

	for (size_t i = 0; i < CL_COUNT(own); i++)
		if (own[i].count)
			CL_PUSH(lists, own[i]);
	CL_EACH (limit, ledger->model->limits)
		if (limit->unmodelled.count && cl_selects_running(limit->match, job))
			CL_PUSH(lists, limit->unmodelled);
	CL_EACH_JOB_HOLD (hold, ledger, id)
		if (hold->pays_node && cl_node_at(ledger, hold->node)->unmodelled.count)
			CL_PUSH(lists, cl_node_at(ledger, hold->node)->unmodelled);
	if (!lists.count)
		return false;
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, id);

	cl_json_array(detail, "unmodelled");
	CL_EACH (list, lists)
		note_names(detail, *list);
	cl_json_array_end(detail);
	free(lists.at);
	return true;
}

void
cl_note_reasons(const struct cl_run *run, const size_t counts[CL_REASONS])
{
	cl_json_object(&run->notes->totals, "reasons");
	for (size_t reason = CL_NO_REASON + 1; reason < CL_REASONS; reason++)
		if (counts[reason])
			cl_json_integer(&run->notes->totals, cl_reason_names[reason],
			                (int64_t)counts[reason]);
	cl_json_object_end(&run->notes->totals);
}

static void
conclude(const struct cl_run *run, bool (*concerns)(const struct cl_job *))
{
	size_t reasons[CL_REASONS] = { 0 };
	int64_t assigned = 0, waiting = 0;

	for (cl_id id = 0; id < run->ledger->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(run->ledger, id);

		if (job->state > CL_ASSIGNED || !cl_is_entered(run->ledger, id) ||
		    (concerns && !concerns(job)))
			continue;
		/* --jobs @state=queued still means a job that this stage has assigned. */
		struct cl_subject before =
			run->jobs ? cl_job_subject(job) : (struct cl_subject){ 0 };

		if (run->jobs && job->state == CL_ASSIGNED)
			before.state = cl_intern(cl_state_names[CL_QUEUED]);
		if (!cl_is_asked(run, id) && !cl_selects(run->jobs, &before))
			continue;
		bool unsure = cl_note_unmodelled(run, id) || job->reason == CL_UNDECIDED;

		assigned += job->state == CL_ASSIGNED;
		waiting += job->state != CL_ASSIGNED;
		reasons[job->reason]++;
		if (job->state == CL_ASSIGNED || job->reason == CL_UNDECIDED)
			cl_conclude(run->notes, unsure ? CL_MAYBE : CL_YES);
		else
			cl_conclude(run->notes, CL_NO);
	}
	if (run->ledger->model->cluster.unmodelled.count)
		cl_conclude(run->notes, CL_MAYBE);
	cl_json_integer(&run->notes->totals, "assigned", assigned);
	cl_json_integer(&run->notes->totals, "waiting", waiting);
	cl_note_reasons(run, reasons);
}

void
cl_conclude_jobs(const struct cl_run *run, bool (*concerns)(const struct cl_job *))
{
	if (run->notes)
		conclude(run, concerns);
}

void
cl_conclude_placing(const struct cl_run *run)
{
	cl_conclude_jobs(run, NULL);
}
