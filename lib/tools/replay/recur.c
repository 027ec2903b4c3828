/* Recurring jobs. The record is the first run, and each later one is a new job, NAME#2 and on. */
#include <string.h>

#include "import/load.h"
#include "ledger/life.h"
#include "tools/replay/world.h"

void
cl_recur_add(struct cl_world *world, cl_id job)
{
	const struct cl_job *first = &world->model->jobs.at[job];

	CL_PUSH(world->recurrences,
	        (struct cl_recurrence){ job, job, 1, *first, first->rare->deadline });
}

/* The last event, or the latest that a job which does not recur could end without waiting. */
static cl_time
end_of_trace(const struct cl_world *world)
{
	cl_time end = world->start;

	CL_EACH (job, world->model->jobs) {
		cl_time length = job->duration == CL_UNSET ? job->time_limit
		                                           : CL_MIN(job->duration, job->time_limit);

		if (!job->traits->every && !cl_is_finished(job))
			end = CL_MAX(end, cl_after(CL_MAX(job->submit, job->start),
			                           length == CL_FOREVER ? 0 : length));
	}
	CL_EACH (event, world->model->events)
		end = CL_MAX(end, event->time);
	return end;
}

static cl_time
first_submit(const struct cl_job *job)
{
	return job->submit == CL_UNSET ? job->start : job->submit;
}

static void
schedule(struct cl_world *world, cl_id id)
{
	const struct cl_recurrence *recurrence = &world->recurrences.at[id];
	const struct cl_job *job = &recurrence->pattern;
	cl_sum next = first_submit(job) + (cl_sum)recurrence->runs * job->traits->every;

	if (next < CL_FOREVER && (job->traits->repeats ? recurrence->runs < job->traits->repeats
	                                               : next <= world->horizon))
		cl_heap_push(&world->recurring,
		             (struct cl_heap_item){ .key = (cl_time)next, .id = id });
}

static cl_sym
name_of_run(struct cl_world *world, const struct cl_recurrence *recurrence, int64_t run)
{
	cl_text_clear(&world->line);
	cl_text_printf(&world->line, "%s#%lld",
	               cl_name(cl_job_at(world->ledger, recurrence->first)->name), (long long)run);
	return cl_intern(world->line.at);
}

/* A replay that was stopped has left its runs in the stream. */
static void
find_earlier_runs(struct cl_world *world)
{
	struct cl_map by_name = { 0 };

	for (size_t i = 0; i < world->recurrences.count; i++)
		*cl_map_put(&by_name,
		            cl_job_at(world->ledger, world->recurrences.at[i].first)->name) = i;
	for (cl_id id = 0; id < world->model->jobs.count; id++) {
		const struct cl_job *job = cl_job_at(world->ledger, id);
		const char *name = cl_name(job->name), *mark = strrchr(name, '#');
		const uint64_t *index =
			mark ? cl_map_get(&by_name, cl_intern_bytes(name, (size_t)(mark - name)))
			     : NULL;
		struct cl_recurrence *recurrence = index ? &world->recurrences.at[*index] : NULL;
		int64_t run = mark ? strtoll(mark + 1, NULL, 10) : 0;

		if (recurrence && run > recurrence->runs && job->submit != CL_UNSET &&
		    job->submit <= world->start &&
		    job->name == name_of_run(world, recurrence, run)) {
			recurrence->latest = id;
			recurrence->runs = run;
		}
	}
	cl_map_free(&by_name);
}

void
cl_recur_open(struct cl_world *world)
{
	if (!world->recurrences.count)
		return;
	world->horizon =
		world->config->until == CL_UNSET ? end_of_trace(world) : world->config->until;
	find_earlier_runs(world);
	for (cl_id id = 0; id < world->recurrences.count; id++) {
		struct cl_recurrence *recurrence = &world->recurrences.at[id];
		const struct cl_job *job = &recurrence->pattern;
		size_t before = world->recurring.count;

		/* Runs that were due before the replay starts are not made up for. */
		if (first_submit(job) < world->start)
			recurrence->runs = CL_MAX(
				recurrence->runs,
				(world->start - first_submit(job) - 1) / job->traits->every + 1);
		schedule(world, id);
		if (!job->traits->repeats && world->recurring.count == before)
			cl_tell(world->notes,
			        "job %s does not recur before the trace ends; give it "
			        "recur.count, or use --until",
			        cl_name(job->name));
	}
}

static struct cl_job
next_run(struct cl_world *world, const struct cl_recurrence *recurrence)
{
	const struct cl_job *first = &recurrence->pattern;
	struct cl_traits traits = *first->traits;
	struct cl_job run;

	run = cl_job_default(name_of_run(world, recurrence, recurrence->runs));
	cl_job_copy_request(&run, first);
	traits.every = traits.repeats = 0;
	traits.overlap = CL_OVERLAP_ALLOW;
	run.traits = cl_traits_share(traits);
	run.submit = world->ledger->now;
	if (recurrence->deadline != CL_UNSET)
		cl_job_rare(world->model, &run)->deadline =
			cl_after(recurrence->deadline, run.submit - first_submit(first));
	return run;
}

static int
recur(struct cl_world *world, struct cl_recurrence *recurrence, struct cl_error *err)
{
	enum cl_overlap_policy overlap =
		cl_job_at(world->ledger, recurrence->first)->traits->overlap;
	bool overlaps = !cl_is_finished(cl_job_at(world->ledger, recurrence->latest));
	struct cl_job run;

	if (++recurrence->runs > CL_DEFAULT_MAX_RECORDS / 4)
		return cl_error_set(err, "job %s: recur: more than %lld runs",
		                    cl_name(cl_job_at(world->ledger, recurrence->first)->name),
		                    (long long)CL_DEFAULT_MAX_RECORDS / 4);
	if (overlaps && overlap == CL_OVERLAP_FORBID) {
		world->skipped++;
		if (world->config->log)
			cl_log_job(world, "skip", recurrence->first, NULL);
		return 0;
	}
	run = next_run(world, recurrence);
	if (overlaps && overlap == CL_OVERLAP_REPLACE) {
		cl_finish(world->ledger, recurrence->latest, CL_CANCELLED, !world->config->lean);
		cl_attempt_over(world, recurrence->latest, cl_name(run.name));
	}
	if ((recurrence->latest = cl_add_job(world->ledger, &run)) == CL_NONE)
		return cl_error_set(err, "recur: there is already a job called %s",
		                    cl_name(run.name));
	cl_submitted(world, recurrence->latest);
	return 0;
}

int
cl_recur_due(struct cl_world *world, struct cl_error *err)
{
	while (cl_heap_next(&world->recurring) <= world->ledger->now) {
		cl_id id = cl_heap_pop(&world->recurring).id;

		if (recur(world, &world->recurrences.at[id], err) < 0)
			return -1;
		schedule(world, id);
	}
	return 0;
}
