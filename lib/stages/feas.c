#include "stages/feas.h"

#include "base/json.h"
#include "ledger/life.h"
#include "ledger/quotas.h"
#include "place/pass.h"

struct config {
	bool count;
};

static const struct cl_option options[] = {
	CL_OPT_FLAG("count", config, count,
	            "say how many copies of each job fit, and what runs out"),
	{ 0 },
};

struct progress {
	const struct cl_run *run;
	const struct config *config;
	size_t reasons[CL_REASONS];
};

static void
note_causes(struct cl_text *detail, const char *key, const struct cl_diagnosis *diagnosis)
{
	cl_json_array(detail, key);
	CL_EACH (finding, diagnosis->findings) {
		cl_json_object(detail, NULL);
		cl_json_string(detail, "rule", cl_rules[finding->cause.rule]->name);
		if (finding->cause.rule == CL_RULE_RESOURCES) {
			cl_json_string(detail, "resource",
			               cl_resource_name(finding->cause.subject));
			cl_json_thousandths(detail, "need", finding->cause.need);
			cl_json_thousandths(detail, "free", CL_MAX(finding->cause.have, 0));
		}
		if (finding->nodes) {
			cl_json_integer(detail, "nodes", (int64_t)finding->nodes);
			cl_json_string(detail, "nearest",
			               cl_name(cl_node_at(diagnosis->query.ledger, finding->example)
			                               ->name));
		}
		cl_json_object_end(detail);
	}
	cl_json_array_end(detail);
}

static void
note_diagnosis(const struct cl_run *run, const struct cl_diagnosis *diagnosis)
{
	const struct cl_scheduler *scheduler = cl_scheduler_of(run->placer);
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, diagnosis->query.id);
	size_t shown = run->all ? diagnosis->nodes.count
	                        : CL_MIN(diagnosis->nodes.count, (size_t)CL_EXAMPLES);

	cl_json_integer(detail, "feasible", (int64_t)diagnosis->nodes.count);
	cl_json_array(detail, "nodes");
	for (size_t i = 0; i < shown; i++)
		cl_json_string(detail, NULL, cl_node_name(run->ledger, diagnosis->nodes.at[i]));
	cl_json_array_end(detail);
	if (diagnosis->findings.count)
		note_causes(detail, "causes", diagnosis);
	if (scheduler->explain_nodes)
		cl_note_scheduler_reason(
			run, diagnosis->query.id,
			scheduler->explain_nodes(cl_scheduler_config(run->placer), diagnosis));
}

/* Places copies in a trial until one fails, which is exact under every rule. */
static int64_t
place_copies(const struct cl_run *run, cl_id id, cl_id *last)
{
	const struct cl_how how = { .alone = true, .least = true, .waived = CL_ELIGIBILITY_RULES };
	struct cl_job copy = *cl_job_at(run->ledger, id);
	struct cl_text name = { 0 };
	int64_t count = 0;

	copy.gang = CL_NONE;
	copy.state = CL_QUEUED;
	copy.placement = NULL;
	copy.submit = copy.start = copy.end = CL_UNSET;
	copy.flavor = 0;
	copy.hold = copy.owns_extra = false;
	copy.extra = cl_job_default(0).extra;
	for (; count < CL_MOST_COUNTED; count++) {
		/* No record can have this name, and each job's copies reuse the same few. */
		cl_text_clear(&name);
		cl_text_printf(&name, "\xff%lld", (long long)count);
		copy.name = cl_intern(cl_text_string(&name));
		*last = cl_add_job(run->ledger, &copy);
		if (cl_place(run->placer, *last, &how) != CL_YES)
			break;
	}
	cl_text_free(&name);
	return count;
}

int64_t
cl_count_copies(const struct cl_run *run, cl_id id, cl_id *refused)
{
	if (cl_is_waiting(cl_job_at(run->ledger, id))) {
		cl_release_job(run->ledger, id, true);
		cl_release_admission(run->ledger, id);
	}
	return place_copies(run, id, refused);
}

static void
note_count(const struct cl_run *run, cl_id id)
{
	cl_mark mark = cl_trial(run->ledger);
	cl_id last = id;

	int64_t count = cl_count_copies(run, id, &last);
	const struct cl_diagnosis *next = cl_diagnose(run->placer, last);
	struct cl_text *detail = cl_note(run->notes, CL_NOTED_JOB, id);

	cl_json_integer(detail, "count", count);
	if (count < CL_MOST_COUNTED)
		note_causes(detail, "runs_out", next);
	else
		cl_json_bool(detail, "more", true);
	cl_rollback(run->ledger, mark);
}

/* It is sure to fit if it does on a node whose rules are all known, so it rests on the first. */
static cl_ids
surest_node(const cl_ledger *ledger, const struct cl_diagnosis *diagnosis)
{
	cl_ids all = CL_IDS(diagnosis->nodes);

	if (diagnosis->query.job->tasks == 1 && diagnosis->query.job->gang == CL_NONE)
		CL_EACH (node, all)
			if (!cl_node_at(ledger, *node)->unmodelled.count)
				return (cl_ids){ node, 1 };
	return all;
}

static void
note_job(struct progress *progress, cl_id id)
{
	const struct cl_run *run = progress->run;
	const struct cl_diagnosis *diagnosis = cl_diagnose(run->placer, id);
	const struct cl_job *job = cl_job_at(run->ledger, id);

	note_diagnosis(run, diagnosis);
	cl_note_unmodelled(run, id,
	                   progress->config->count ? CL_IDS(diagnosis->nodes)
	                                           : surest_node(run->ledger, diagnosis));
	progress->reasons[job->reason]++;
	if (job->reason)
		cl_conclude_waiting(run->notes, job, job->reason, job->extra->blockers);
	if (progress->config->count)
		note_count(run, id);
}

static void
set_reasons(const struct cl_run *run, cl_id id, cl_ids group)
{
	const struct cl_job *job = cl_job_at(run->ledger, id);
	bool plain = job->gang == CL_NONE && !cl_flavors_of(run->ledger, id).count;
	enum cl_answer answer = CL_NO;

	if (job->reason == CL_PREEMPTING && job->extra->plan)
		return;
	if (!plain)
		answer = cl_would_place(run->placer, id, &(struct cl_how){ .least = true });
	else if (cl_diagnose(run->placer, id)->reason == CL_NO_REASON)
		answer = CL_YES;
	if (answer != CL_YES) {
		cl_explain(run->placer, id, answer);
		return;
	}
	CL_EACH (member, group) {
		if (!cl_is_waiting(cl_job_at(run->ledger, *member)))
			continue;
		const struct cl_diagnosis *alone = cl_diagnose(run->placer, *member);
		bool optional = !cl_job_least(run->ledger->model, cl_job_at(run->ledger, *member));

		cl_set_reason(run->ledger, *member, optional ? alone->reason : CL_NO_REASON,
		              optional ? alone->blockers : (cl_blockers){ 0 });
	}
}

static bool
try_job(struct cl_pass *pass, cl_id id)
{
	struct progress *progress = pass->context;
	const struct cl_run *run = progress->run;
	cl_ids group = cl_group_of(run->ledger, &id);

	set_reasons(run, id, group);
	CL_EACH (member, group)
		if (run->notes && cl_is_waiting(cl_job_at(run->ledger, *member)) &&
		    cl_is_asked(run, *member))
			note_job(progress, *member);
	return true;
}

/* Only of the jobs that are named: a cluster has too many others to count for each. */
static void
count_further_copies(const struct cl_run *run)
{
	for (cl_id id = 0, count = (cl_id)run->ledger->model->jobs.count; id < count; id++) {
		const struct cl_job *job = cl_job_at(run->ledger, id);

		if ((job->state == CL_RUNNING || job->state == CL_ASSIGNED) && !job->removed &&
		    cl_is_asked(run, id)) {
			note_count(run, id);
			cl_note_unmodelled(run, id, (cl_ids){ 0 });
		}
	}
}

static int
run_feas(const struct cl_run *run, const void *config, struct cl_error *err)
{
	struct progress progress = { .run = run, .config = config };
	struct cl_pass pass = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = true,
		                .any_order = true,
		                .try_job = try_job,
		                .context = &progress };

	if (run->explain)
		cl_run_pass(&pass);
	if (run->notes && run->jobs && progress.config->count)
		count_further_copies(run);
	if (run->notes) {
		run->notes->is_about_starts = true;
		cl_json_integer(&run->notes->totals, "fit",
		                (int64_t)progress.reasons[CL_NO_REASON]);
		cl_note_reasons(run, progress.reasons);
	}
	return 0;
}

const struct cl_stage cl_feas_stage = {
	.name = "clfeas",
	.purpose = "say where each waiting job fits now, and why not elsewhere",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.lists_examples = true,
	.run = run_feas,
};
