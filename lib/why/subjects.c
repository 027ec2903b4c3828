/* Which jobs a question is about. */
#include "edit/edit.h"
#include "why/answer.h"

/* People leave out a pod's namespace, and know a Slurm job by the name that they gave it. */
static void
choose_by_short_name(const struct cl_model *model, const char *name, cl_id_vec *jobs)
{
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const char *slash = strrchr(cl_name(model->jobs.at[id].name), '/');

		if ((slash && !strcmp(slash + 1, name)) ||
		    cl_nickname(&model->jobs.at[id]) == cl_intern(name))
			CL_PUSH(*jobs, id);
	}
}

/* "web" or "shop/web" for the pods of that workload, whose names go on with a dash. */
static void
choose_by_workload(const struct cl_model *model, const char *name, cl_id_vec *jobs)
{
	size_t size = strlen(name);

	for (cl_id id = 0; id < model->jobs.count; id++) {
		const char *whole = cl_name(model->jobs.at[id].name), *slash = strrchr(whole, '/');
		const char *own = slash && !strchr(name, '/') ? slash + 1 : whole;

		if (slash && !strncmp(own, name, size) && own[size] == '-')
			CL_PUSH(*jobs, id);
	}
}

cl_sym
cl_why_unready(const struct cl_job *job)
{
	return job->state == CL_RUNNING ? job->extra->unready : 0;
}

bool
cl_needs_explaining(const struct cl_job *job)
{
	return (cl_is_waiting(job) && !cl_is_history(job)) || job->state == CL_EVICTING ||
	       job->state == CL_REJECTED || cl_why_unready(job);
}

size_t
cl_leave_out_uneventful(const cl_ledger *ledger, cl_id_vec *jobs)
{
	size_t kept = 0;

	CL_EACH (id, *jobs) {
		const struct cl_job *job = cl_job_at(ledger, *id);

		if (cl_needs_explaining(job) || job->extra->evictions.count)
			jobs->at[kept++] = *id;
	}
	size_t left_out = kept ? jobs->count - kept : 0;

	jobs->count -= left_out;
	return left_out;
}

int
cl_choose_subjects(const struct cl_run *run, const char *name, cl_id_vec *jobs,
                   struct cl_error *err)
{
	const struct cl_model *model = run->ledger->model;
	size_t kept = 0;

	if (name) {
		cl_id id = cl_model_find(model, CL_KIND_JOB, cl_intern(name));

		if (id != CL_NONE)
			CL_PUSH(*jobs, id);
		else
			choose_by_short_name(model, name, jobs);
		if (!jobs->count)
			choose_by_workload(model, name, jobs);
		if (!jobs->count &&
		    cl_select_records(run->ledger, CL_KIND_JOB, name, jobs, err) < 0)
			return cl_error_prefix(err, "--job");
	}
	for (cl_id id = 0; !name && id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		if (run->jobs || cl_needs_explaining(job))
			CL_PUSH(*jobs, id);
	}
	CL_EACH (job, *jobs)
		if (cl_is_asked(run, *job))
			jobs->at[kept++] = *job;
	jobs->count = kept;
	return 0;
}
