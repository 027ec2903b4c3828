/* Recurring jobs. The record is the first run, and each later one is a new job, NAME#2 and on. */
#include "ledger/life.h"
#include "load/load.h"
#include "replay/simulation.h"

void
cl_recur_add(struct cl_simulation *sim, cl_id job)
{
	const struct cl_job *first = &sim->model->jobs.at[job];

	CL_PUSH(sim->recurrences,
	        (struct cl_recurrence){ job, job, 1, *first, first->extra->deadline });
}

/* The last event, or the latest that a job which does not recur could end without waiting. */
static cl_time
end_of_trace(const struct cl_simulation *sim)
{
	cl_time end = sim->start;

	CL_EACH (job, sim->model->jobs) {
		cl_time length = job->duration == CL_UNSET ? job->time_limit
		                                           : CL_MIN(job->duration, job->time_limit);

		if (!job->lifecycle->every && !cl_is_finished(job))
			end = CL_MAX(end, cl_after(CL_MAX(job->submit, job->start),
			                           length == CL_FOREVER ? 0 : length));
	}
	CL_EACH (event, sim->model->events)
		end = CL_MAX(end, event->time);
	return end;
}

static cl_time
first_submit(const struct cl_job *job)
{
	return job->submit == CL_UNSET ? job->start : job->submit;
}

static void
schedule(struct cl_simulation *sim, cl_id id)
{
	const struct cl_recurrence *recurrence = &sim->recurrences.at[id];
	const struct cl_job *job = &recurrence->pattern;
	cl_sum next = first_submit(job) + (cl_sum)recurrence->runs * job->lifecycle->every;

	if (next < CL_FOREVER &&
	    (job->lifecycle->repeats ? recurrence->runs < job->lifecycle->repeats
	                             : next <= sim->recur_until))
		cl_heap_push(&sim->recurring,
		             (struct cl_heap_item){ .key = (cl_time)next, .id = id });
}

static cl_sym
name_of_run(const struct cl_recurrence *recurrence, int64_t run)
{
	return cl_internf("%s#%lld", cl_name(recurrence->pattern.name), (long long)run);
}

/* A replay that was stopped has left its runs in the stream. */
static void
find_earlier_runs(struct cl_simulation *sim)
{
	struct cl_map by_name = { 0 };

	for (size_t i = 0; i < sim->recurrences.count; i++)
		*cl_map_put(&by_name, sim->recurrences.at[i].pattern.name) = i;
	for (cl_id id = 0; id < sim->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(sim->ledger, id);
		const char *name = cl_name(job->name), *mark = strrchr(name, '#');
		const uint64_t *index =
			mark ? cl_map_get(&by_name, cl_intern_bytes(name, (size_t)(mark - name)))
			     : NULL;
		struct cl_recurrence *recurrence = index ? &sim->recurrences.at[*index] : NULL;
		int64_t run = mark ? strtoll(mark + 1, NULL, 10) : 0;

		if (recurrence && run > recurrence->runs && job->submit != CL_UNSET &&
		    job->submit <= sim->start && job->name == name_of_run(recurrence, run)) {
			recurrence->latest = id;
			recurrence->runs = run;
		}
	}
	cl_map_free(&by_name);
}

void
cl_recur_open(struct cl_simulation *sim)
{
	if (!sim->recurrences.count)
		return;
	sim->recur_until = sim->config->until == CL_UNSET ? end_of_trace(sim) : sim->config->until;
	find_earlier_runs(sim);
	for (cl_id id = 0; id < sim->recurrences.count; id++) {
		struct cl_recurrence *recurrence = &sim->recurrences.at[id];
		const struct cl_job *job = &recurrence->pattern;
		size_t before = sim->recurring.count;

		/* Runs that were due before the replay starts are not made up for. */
		if (first_submit(job) < sim->start)
			recurrence->runs = CL_MAX(
				recurrence->runs,
				(sim->start - first_submit(job) - 1) / job->lifecycle->every + 1);
		schedule(sim, id);
		if (!job->lifecycle->repeats && sim->recurring.count == before)
			cl_tell(sim->notes,
			        "job %s does not recur before the trace ends; give it "
			        "recur.count, or use --until",
			        cl_name(job->name));
	}
}

static struct cl_job
next_run(struct cl_simulation *sim, const struct cl_recurrence *recurrence)
{
	const struct cl_job *first = &recurrence->pattern;
	struct cl_lifecycle lifecycle = *first->lifecycle;
	struct cl_job run = cl_job_default(name_of_run(recurrence, recurrence->runs));

	cl_job_copy_request(&run, first);
	lifecycle.every = lifecycle.repeats = 0;
	lifecycle.overlap = CL_OVERLAP_ALLOW;
	run.lifecycle = cl_lifecycle_share(lifecycle);
	run.submit = sim->ledger->now;
	if (recurrence->deadline != CL_UNSET)
		cl_job_extra(sim->model, &run)->deadline =
			cl_after(recurrence->deadline, run.submit - first_submit(first));
	return run;
}

static int
recur(struct cl_simulation *sim, struct cl_recurrence *recurrence, struct cl_error *err)
{
	enum cl_overlap_policy overlap =
		cl_job_at(sim->ledger, recurrence->first)->lifecycle->overlap;
	bool overlaps = !cl_is_finished(cl_job_at(sim->ledger, recurrence->latest));

	if (++recurrence->runs > CL_DEFAULT_MAX_RECORDS / 4)
		return cl_error_set(err, "job %s: recur: more than %lld runs",
		                    cl_name(recurrence->pattern.name),
		                    (long long)CL_DEFAULT_MAX_RECORDS / 4);
	if (overlaps && overlap == CL_OVERLAP_FORBID) {
		sim->skipped++;
		cl_log_job(sim, "skip", recurrence->first, NULL);
		return 0;
	}
	struct cl_job run = next_run(sim, recurrence);
	if (overlaps && overlap == CL_OVERLAP_REPLACE) {
		cl_finish(sim->ledger, recurrence->latest, CL_CANCELLED, !sim->config->lean);
		cl_attempt_finished(sim, recurrence->latest, cl_name(run.name));
	}
	if ((recurrence->latest = cl_add_job(sim->ledger, &run)) == CL_NONE)
		return cl_error_set(err, "recur: there is already a job called %s",
		                    cl_name(run.name));
	cl_submitted(sim, recurrence->latest);
	return 0;
}

int
cl_recur_due(struct cl_simulation *sim, struct cl_error *err)
{
	while (cl_heap_next(&sim->recurring) <= sim->ledger->now) {
		cl_id id = cl_heap_pop(&sim->recurring).id;

		if (recur(sim, &sim->recurrences.at[id], err) < 0)
			return -1;
		schedule(sim, id);
	}
	return 0;
}
