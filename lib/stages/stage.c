#include "stages/stage.h"

#include "base/json.h"
#include "ledger/verdict.h"

bool
cl_is_asked(const struct cl_run *run, cl_id job)
{
	if (!run->jobs)
		return true;
	struct cl_subject subject = cl_job_subject(cl_job_at(run->ledger, job));

	return cl_selects(run->jobs, &subject);
}

bool
cl_was_asked(const struct cl_selector *jobs, const struct cl_job *job)
{
	if (!jobs)
		return true;
	struct cl_subject subject = cl_job_subject(job);

	if (cl_selects(jobs, &subject))
		return true;
	subject.state = cl_intern(cl_state_names[CL_QUEUED]);
	return job->state == CL_ASSIGNED && cl_selects(jobs, &subject);
}

static bool
is_listed(const char *const *stages, const char *stage)
{
	while (*stages && strcmp(*stages, stage) != 0)
		stages++;
	return *stages;
}

void
cl_announce_stage(const char *stage, const struct cl_scheduler *scheduler, struct cl_notes *notes)
{
	if (!scheduler->emulated || is_listed(scheduler->emulated, stage))
		return;
	if (is_listed(scheduler->missing, stage))
		cl_not_emulated(notes,
		                cl_internf("%s does not emulate %s, which may decide otherwise",
		                           stage, scheduler->title));
	else
		cl_tell(notes, "%s has no counterpart of %s, so this is clsched's own policy",
		        scheduler->title, stage);
}

static bool
any_waits_for_room(cl_ledger *ledger)
{
	cl_ids queue = cl_queue(ledger);

	return CL_ANY(job, queue,
	              cl_job_at(ledger, *job)->reason >= CL_CONSTRAINT ||
	                      cl_job_at(ledger, *job)->reason == CL_PREEMPTING);
}

void
cl_run_scheduler(const struct cl_run *run)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(run->placer);

	scheduler->order(cl_scheduler_config(run->placer), run);
	scheduler->schedule(cl_scheduler_config(run->placer), run);
	if (run->notes)
		scheduler->audit(cl_scheduler_config(run->placer), any_waits_for_room(run->ledger),
		                 run->notes);
}

bool
cl_run_admission(const struct cl_run *run, struct cl_preempt_totals *evictions)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(run->placer);

	if (scheduler->admit)
		scheduler->admit(run, evictions);
	return scheduler->admit;
}

void
cl_note_scheduler_reason(const struct cl_run *run, cl_id job, const char *words)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(run->placer);

	if (!words)
		return;
	cl_edit_extra(run->ledger, job)->scheduler_reason =
		cl_labels_with((cl_labels){ 0 }, cl_intern(scheduler->name), cl_intern(words));
	cl_json_string(cl_note(run->notes, CL_NOTED_JOB, job), scheduler->words_key, words);
}

void
cl_note_unmodelled(const struct cl_run *run, cl_id job, cl_ids nodes)
{
	cl_unmodelled_vec all = { 0 };

	cl_export_job(run->ledger, job);
	cl_list_unmodelled(run->ledger->model, run->notes, job, nodes, &all);
	if (!all.count)
		return;
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, job);

	cl_rest_on_all(run->notes, &all);
	CL_JSON_STRINGS(detail, "unmodelled", each, all, cl_name(each->rule));
	free(all.at);
}

void
cl_conclude_waiting(struct cl_notes *notes, const struct cl_job *job, enum cl_reason reason,
                    cl_blockers blockers)
{
	bool has_words = blockers.count && blockers.at->message;

	cl_conclude_because(notes, reason == CL_UNDECIDED ? CL_MAYBE : CL_NO, "%s %s%s%s%s%s%s",
	                    cl_name(job->name), job->state == CL_REJECTED ? "is rejected" : "waits",
	                    reason ? " (" : "", cl_reason_names[reason], reason ? ")" : "",
	                    has_words ? ": " : "", has_words ? blockers.at->message : "");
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
		if (!cl_was_asked(run->jobs, job))
			continue;
		cl_note_unmodelled(run, id, (cl_ids){ 0 });
		assigned += job->state == CL_ASSIGNED;
		waiting += job->state != CL_ASSIGNED;
		reasons[job->reason]++;
		if (job->state != CL_ASSIGNED)
			cl_conclude_waiting(run->notes, job, job->reason, job->extra->blockers);
	}
	run->notes->is_about_starts = true;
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
