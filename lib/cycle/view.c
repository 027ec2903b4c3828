#include "cycle/view.h"

#include "ledger/estimates.h"

struct hidden {
	cl_id job;
	const struct cl_extra *extra;
};

typedef CL_VEC(struct hidden) hidden_vec;

void
cl_live_jobs(cl_ledger *ledger, cl_id_vec *jobs)
{
	cl_ids queue = cl_queue(ledger);

	CL_APPEND(*jobs, queue);
	CL_EACH (alloc, ledger->allocs)
		if (alloc->job != CL_NONE)
			CL_PUSH(*jobs, alloc->job);
	cl_sort_ids(jobs);
}

static bool
is_met(const struct cl_model *model, const struct cl_dependency *parent)
{
	const struct cl_job *job = parent->job == CL_NONE ? NULL : &model->jobs.at[parent->job];

	return !job || job->removed || job->state == CL_COMPLETED ||
	       (parent->any && cl_is_finished(job));
}

static void
add_deciding_jobs(const struct cl_model *model, cl_id_vec *jobs)
{
	struct cl_map gangs = { 0 };

	for (size_t i = 0, live = jobs->count; i < live; i++) {
		const struct cl_job *job = &model->jobs.at[jobs->at[i]];

		CL_EACH (parent, job->extra->after)
			if (!is_met(model, parent))
				CL_PUSH(*jobs, parent->job);
		if (job->gang == CL_NONE || (*cl_map_put(&gangs, job->gang))++)
			continue;
		CL_EACH (member, model->gangs.at[job->gang].members)
			if (cl_is_finished(&model->jobs.at[*member]) &&
			    !model->jobs.at[*member].removed)
				CL_PUSH(*jobs, *member);
	}
	cl_map_free(&gangs);
	cl_sort_ids(jobs);
}

void
cl_add_latest_runs(cl_ledger *ledger, cl_id_vec *jobs)
{
	cl_ids queue = cl_queue(ledger);

	CL_EACH (job, queue) {
		cl_id runs[CL_LATEST_RUNS];

		cl_latest_runs(ledger, *job, runs);
		for (size_t i = 0; i < CL_LATEST_RUNS && runs[i] != CL_NONE; i++)
			CL_PUSH(*jobs, runs[i]);
	}
}

/* Lends the job a copy of its extra keys, without the dependencies that the view cannot resolve. */
static void
hide_met_parents(struct cl_model *model, cl_id id, struct cl_arena *arena, hidden_vec *hidden)
{
	struct cl_job *job = &model->jobs.at[id];
	struct cl_extra *extra = cl_arena_copy(arena, job->extra, sizeof(*extra));
	struct cl_dependency *open = cl_arena_alloc(arena, extra->after.count * sizeof(*open));

	extra->after.at = open;
	extra->after.count = 0;
	CL_EACH (parent, job->extra->after)
		if (!cl_is_finished(job) && !is_met(model, parent))
			open[extra->after.count++] = *parent;
	if (extra->after.count == job->extra->after.count)
		return;
	CL_PUSH(*hidden, (struct hidden){ id, job->extra });
	job->extra = extra;
}

void
cl_view_write(struct cl_stream *stream, cl_ledger *ledger, cl_id_vec *shown, struct cl_text *text)
{
	struct cl_model *model = ledger->model;
	struct cl_sink *sink = cl_sink_open_memory(text);
	struct cl_arena arena = { 0 };
	hidden_vec hidden = { 0 };
	struct cl_error unused;

	cl_live_jobs(ledger, shown);
	CL_EACH (job, *shown)
		cl_export_job(ledger, *job);
	add_deciding_jobs(model, shown);
	CL_EACH (job, *shown)
		if (model->jobs.at[*job].extra->after.count)
			hide_met_parents(model, *job, &arena, &hidden);
	cl_stream_write_view(stream, (cl_ids){ shown->at, shown->count }, ledger->now, sink);
	cl_sink_close(sink, &unused);
	CL_EACH (each, hidden)
		model->jobs.at[each->job].extra = each->extra;
	CL_VEC_FREE(hidden);
	cl_arena_free(&arena);
}

bool
cl_view_keeps_dependencies(const struct cl_model *model, const struct cl_job *job,
                           const struct cl_job *remote_job)
{
	size_t seen = 0;

	CL_EACH (parent, job->extra->after) {
		if (cl_is_finished(job) || is_met(model, parent))
			continue;
		if (seen == remote_job->extra->after.count ||
		    remote_job->extra->after.at[seen].name != parent->name ||
		    remote_job->extra->after.at[seen].any != parent->any)
			return false;
		seen++;
	}
	return seen == remote_job->extra->after.count;
}

/* The first key that is a fact about the job, and that the answer changed; or NULL. */
static const char *
changed_fact(const struct cl_job *job, const struct cl_job *remote_job)
{
	if (remote_job->request != job->request)
		return "requests";
	if (remote_job->tasks != job->tasks)
		return "tasks";
	if (remote_job->duration != CL_UNSET)
		return "duration";
	if (remote_job->submit != job->submit)
		return "submit";
	if (remote_job->time_limit > job->time_limit)
		return "time_limit";
	return remote_job->attempt != job->attempt ? "attempt" : NULL;
}

bool
cl_is_daemon_beyond(const struct cl_model *own, const struct cl_job *job,
                    const struct cl_model *other)
{
	return job->constraints->daemon && job->state == CL_RUNNING &&
	       cl_placement_tasks(job->placement) == 1 &&
	       !cl_model_has_node(other, own->nodes.at[job->placement->at[0].node].name);
}

static int
check_jobs(const struct cl_model *model, cl_ids shown, const struct cl_model *proposal,
           struct cl_error *err)
{
	CL_EACH (id, shown) {
		const struct cl_job *job = &model->jobs.at[*id];
		cl_id remote_job = cl_model_find(proposal, CL_KIND_JOB, job->name);
		const char *key;

		if (remote_job == CL_NONE && cl_is_daemon_beyond(model, job, proposal))
			continue;
		if (remote_job == CL_NONE)
			return cl_error_set(err,
			                    "job %s is missing; a filter writes back every record",
			                    cl_name(job->name));
		if ((key = changed_fact(job, &proposal->jobs.at[remote_job])))
			return cl_error_set(err, "job %s: %s: " CL_NOT_POLICY, cl_name(job->name),
			                    key);
	}
	CL_EACH (remote_job, proposal->jobs) {
		cl_id id = cl_model_find(model, CL_KIND_JOB, remote_job->name);

		if ((id == CL_NONE || model->jobs.at[id].removed) &&
		    cl_is_daemon_beyond(proposal, remote_job, model))
			continue;
		if (!shown.count || !bsearch(&id, shown.at, shown.count, sizeof(id), cl_id_compare))
			return cl_error_set(err, "job %s was not in its input",
			                    cl_name(remote_job->name));
	}
	return 0;
}

int
cl_view_check(const struct cl_model *model, cl_ids shown, const struct cl_model *proposal,
              struct cl_error *err)
{
	if (check_jobs(model, shown, proposal, err) < 0)
		return -1;
	CL_EACH (remote_job, proposal->nodes) {
		cl_id id = cl_model_find(model, CL_KIND_NODE, remote_job->name);

		if (id != CL_NONE && !model->nodes.at[id].removed && !remote_job->removed &&
		    model->nodes.at[id].capacity.at != remote_job->capacity.at)
			return cl_error_set(err, "node %s: capacity: " CL_NOT_POLICY,
			                    cl_name(remote_job->name));
	}
	return 0;
}
