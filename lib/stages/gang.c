/* clgang: gangs, all or nothing, in the tightest topology domain. */
#include "base/json.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "rules/verify.h"
#include "stages/stage.h"

struct config {
	int64_t steps;
};

static const struct cl_option options[] = {
	CL_OPT(INTEGER, "steps", config, steps, "N",
	       "give up the search for one gang after N steps (200000)", .min = 1),
	{ 0 },
};

/* A plain job that is placed for a while, to keep its room from the gangs behind it. */
struct stand_in {
	cl_id job;
	struct cl_job before;
	cl_blockers blockers;
};

struct progress {
	const struct cl_run *run;
	struct cl_how how;
	CL_VEC(struct stand_in) stand_ins;
	cl_id last; /* the first member of the last gang in the queue */
};

static bool
is_gang(const struct cl_job *job)
{
	return job->gang != CL_NONE || job->tasks > 1;
}

/* How many domains of this label the group's tasks are in. */
static int64_t
span_of(cl_ledger *ledger, cl_ids group, cl_sym key)
{
	const struct cl_domains *domains = cl_domains_of(ledger, key);
	struct cl_map seen = { 0 };

	CL_EACH (job, group)
		CL_EACH_JOB_ALLOC (alloc, ledger, *job)
			if (alloc->node != CL_NONE && !alloc->planned)
				cl_map_put(&seen, domains->of[alloc->node]);
	int64_t count = (int64_t)seen.count;

	cl_map_free(&seen);
	return count;
}

/* The labels that the group's span is measured in, widest first, and then the node. */
static cl_sym_vec
levels_of(const cl_ledger *ledger, const struct cl_job *job)
{
	const struct cl_gang *gang = cl_gang_of(ledger->model, job);
	const cl_sym own[] = { gang ? gang->within : job->constraints->within,
		               gang ? gang->prefer_within : job->constraints->prefer_within };
	cl_sym_vec keys = { 0 };

	CL_APPEND(keys, ledger->model->cluster.topology);
	for (size_t i = 0; i < CL_COUNT(own); i++)
		if (own[i] && !cl_syms_have(CL_SYMS(keys), own[i]))
			CL_PUSH(keys, own[i]);
	CL_PUSH(keys, 0);
	return keys;
}

static void
note_span(const struct cl_run *run, cl_id id)
{
	cl_ids group = cl_group_of(run->ledger, &id);
	cl_sym_vec keys = levels_of(run->ledger, cl_job_at(run->ledger, id));
	struct cl_text span = { 0 };

	cl_json_object(&span, NULL);
	CL_EACH (key, keys)
		cl_json_integer(&span, *key ? cl_name(*key) : "nodes",
		                span_of(run->ledger, group, *key));
	cl_json_object_end(&span);
	CL_EACH (job, group)
		if (cl_job_at(run->ledger, *job)->state == CL_ASSIGNED)
			cl_json_raw(cl_note(run->notes, CL_NOTED_JOB, *job), "span", span.at,
			            span.count);
	cl_text_free(&span);
	free(keys.at);
}

/* The group's tasks, negated, and then its span at each level: less is better. */
static void
measure(cl_ledger *ledger, cl_ids group, const cl_sym_vec *keys, int64_t *measures)
{
	measures[0] = 0;
	CL_EACH (job, group)
		measures[0] -= cl_held_tasks(ledger, *job, false);
	for (size_t i = 0; i < keys->count; i++)
		measures[i + 1] = span_of(ledger, group, keys->at[i]);
}

static void
tighten(const struct progress *progress, cl_id id)
{
	cl_ledger *ledger = progress->run->ledger;
	cl_ids group = cl_group_of(ledger, &id);
	cl_sym_vec keys = levels_of(ledger, cl_job_at(ledger, id));
	size_t count = keys.count + 1, level = 0;
	int64_t *before = cl_calloc(2 * count, sizeof(*before)), *after = before + count;
	cl_mark mark = cl_trial(ledger);

	measure(ledger, group, &keys, before);
	CL_EACH (job, group)
		if (cl_job_at(ledger, *job)->state == CL_ASSIGNED)
			cl_unassign(ledger, *job);
	cl_place(progress->run->placer, id, &progress->how);
	measure(ledger, group, &keys, after);
	while (level + 1 < count && after[level] == before[level])
		level++;
	(after[level] < before[level] ? cl_keep : cl_rollback)(ledger, mark);
	CL_FREE_ALL(before, keys.at);
}

/* The first member of each gang, in queue order. */
static void
list_leads(const struct cl_run *run, cl_id_vec *leads)
{
	cl_ids queue = cl_queue(run->ledger);
	struct cl_map seen = { 0 };

	leads->count = 0;
	CL_EACH (id, queue) {
		const struct cl_job *job = cl_job_at(run->ledger, *id);

		if (is_gang(job) && cl_is_asked(run, *id) &&
		    (job->gang == CL_NONE || !(*cl_map_put(&seen, job->gang))++))
			CL_PUSH(*leads, *id);
	}
	cl_map_free(&seen);
}

static bool
try_job(struct cl_pass *pass, cl_id id)
{
	struct progress *progress = pass->context;
	const struct cl_run *run = progress->run;
	struct cl_job before = *cl_job_at(run->ledger, id);

	if (cl_queue_compare(run->ledger->model, id, progress->last) > 0 && !is_gang(&before))
		return false;
	if (is_gang(&before) && cl_is_asked(run, id))
		cl_pass_place(pass, id, &progress->how);
	else if (!is_gang(&before) && !before.extra->plan && cl_is_asked(run, id) &&
	         cl_may_be_placed(run->placer, id)) {
		struct stand_in stand_in = { id, before, before.extra->blockers };

		if (cl_place(run->placer, id, &(struct cl_how){ 0 }) == CL_YES)
			CL_PUSH(progress->stand_ins, stand_in);
	}
	return true;
}

static void
withdraw(cl_ledger *ledger, const struct stand_in *stand_in)
{
	cl_unassign(ledger, stand_in->job);
	if (stand_in->before.state == CL_ADMITTED)
		cl_admit(ledger, stand_in->job, stand_in->before.flavor);
	cl_set_reason(ledger, stand_in->job, stand_in->before.reason, stand_in->blockers);
}

/* Whether one of the job's required near or spread terms counted a stand-in. */
static bool
counts_stand_in(const struct progress *progress, const struct cl_constraints *constraints)
{
	for (size_t i = 0; (constraints->near.count || constraints->spread.count) &&
	                   i < progress->stand_ins.count;
	     i++) {
		const struct cl_job *other = &progress->stand_ins.at[i].before;

		CL_EACH (term, constraints->near)
			if (!term->weight && cl_selects_running(term->match, other))
				return true;
		CL_EACH (term, constraints->spread)
			if (!term->soft && cl_selects_running(term->match, other))
				return true;
	}
	return false;
}

static bool
needs_stand_in(const struct progress *progress, cl_ids group, bool any_gone)
{
	cl_ledger *ledger = progress->run->ledger;

	CL_EACH (job, group)
		if (cl_job_at(ledger, *job)->state == CL_ASSIGNED &&
		    (any_gone || counts_stand_in(progress, cl_job_at(ledger, *job)->constraints)) &&
		    cl_is_orphan(ledger, *job))
			return true;
	return false;
}

/* A gang that is legal only beside a stand-in is left to the stage that places plain jobs. */
static void
withdraw_dependants(const struct progress *progress, const cl_id_vec *leads)
{
	cl_ledger *ledger = progress->run->ledger;

	for (size_t gone = 0, before = 1; progress->stand_ins.count && gone != before;) {
		before = gone;
		CL_EACH (lead, *leads) {
			cl_ids group = cl_group_of(ledger, lead);

			if (!needs_stand_in(progress, group, gone > 0))
				continue;
			gone++;
			CL_EACH (job, group) {
				if (cl_job_at(ledger, *job)->state != CL_ASSIGNED)
					continue;
				cl_unassign(ledger, *job);
				if (progress->run->explain)
					cl_block(ledger, *job, CL_CONSTRAINT, "gang",
					         "it needs a neighbour that is not placed yet");
			}
		}
	}
}

static int
run_gang(const struct cl_run *run, const void *config, struct cl_error *err)
{
	struct progress progress = { .run = run,
		                     .how = { .tight = true,
		                              .steps = ((const struct config *)config)->steps } };
	struct cl_pass pass = { .placer = run->placer,
		                .jobs = run->jobs,
		                .explain = run->explain,
		                .only_if_room = true,
		                .try_job = try_job,
		                .context = &progress };
	cl_id_vec leads = { 0 };

	list_leads(run, &leads);
	CL_EACH (lead, leads) {
		if (cl_job_at(run->ledger, *lead)->state == CL_ASSIGNED)
			tighten(&progress, *lead);
		progress.last = *lead;
	}
	if (leads.count)
		cl_run_pass(&pass);
	if (progress.stand_ins.count && !run->explain)
		list_leads(run, &leads); /* with the followers that were placed */
	CL_EACH (stand_in, progress.stand_ins)
		withdraw(run->ledger, stand_in);
	withdraw_dependants(&progress, &leads);
	CL_EACH (lead, leads)
		if (run->notes)
			note_span(run, *lead);
	cl_conclude_jobs(run, is_gang);
	CL_FREE_ALL(progress.stand_ins.at, leads.at);
	return 0;
}

/* The pass reaches to the last gang, even one that cannot start, and checks plans on its way. */
static unsigned
minds(const void *given, const struct cl_model *model)
{
	return CL_MINDS_SLEEPERS;
}

const struct cl_stage cl_gang_stage = {
	.name = "clgang",
	.purpose = "place gangs, all or nothing, in the tightest topology domain",
	.options = options,
	.defaults = &(const struct config){ 0 },
	.config_size = sizeof(struct config),
	.run = run_gang,
	.minds = minds,
};
