/*
 * Taking a backlog a batch at a time, and forgetting the jobs that have finished, so that memory
 * follows the live jobs and not the log. All that one cycle leaves to the next is in the records,
 * so a new ledger over the live jobs, in their old order, decides as the old one would have.
 */
#include "ledger/commit.h"
#include "tools/replay/world.h"

enum { LEAST_BATCH = 8192, BATCH_PER_LIVE_JOB = 16 };

void
cl_world_open_ledger(struct cl_world *world, cl_time now)
{
	world->ledger = cl_ledger_open(world->model, now);
	world->ledger->like = world->config->like;
	world->placer = cl_placer_open(world->ledger);
}

void
cl_world_close_ledger(struct cl_world *world)
{
	cl_ledger_export(world->ledger);
	cl_placer_close(world->placer);
	cl_ledger_close(world->ledger);
}

static const struct cl_placement *
copy_placement(struct cl_model *model, const struct cl_placement *placement)
{
	return placement ? cl_placement_new(model, placement->at, placement->count) : NULL;
}

/* Between cycles, a job that was never evicted has nothing else in the arena. */
static void
copy_to_arena(struct cl_model *model, struct cl_job *job)
{
	struct cl_plan *plan;

	job->placement = copy_placement(model, job->placement);
	if (!job->owns_rare)
		return;
	job->owns_rare = false;
	cl_job_rare(model, job);
	if (!job->rare->plan)
		return;
	plan = cl_arena_copy(&model->arena, job->rare->plan, sizeof(*plan));
	plan->placement = copy_placement(model, plan->placement);
	cl_job_rare(model, job)->plan = plan;
}

/* Frees what the forgotten jobs left in the arena. The first one has the rest of the input too. */
static void
renew_arena(struct cl_world *world)
{
	struct cl_model *model = world->model;
	struct cl_backlog *backlog = world->config->backlog;
	struct cl_arena old = model->arena;

	model->arena = (struct cl_arena){ 0 };
	CL_EACH (job, model->jobs)
		copy_to_arena(model, job);
	CL_EACH (tenant, model->tenants)
		if (tenant->history.count)
			tenant->history.at =
				cl_arena_copy(&model->arena, tenant->history.at,
			                      tenant->history.count * sizeof(*tenant->history.at));
	if (backlog->renewed)
		cl_arena_free(&old);
	else
		backlog->arena = old;
	backlog->renewed = true;
}

static void
forget_finished(struct cl_world *world)
{
	struct cl_attempts *attempts = &world->attempts;
	struct cl_model *model = world->model;
	cl_id *by_name = model->by_name[CL_KIND_JOB].at, *slot_of, kept = 0;
	cl_time now = world->ledger->now;

	cl_world_close_ledger(world);
	CL_EXTEND(attempts->slot_of, model->jobs.count);
	slot_of = attempts->slot_of.at;
	attempts->ends.count = 0;
	for (cl_id id = 0; id < model->jobs.count; id++) {
		const struct cl_job *job = &model->jobs.at[id];

		by_name[job->name] = cl_is_finished(job) ? 0 : kept + 1;
		if (cl_is_finished(job)) {
			cl_tally_job(&world->tally, job);
			continue;
		}
		if ((slot_of[kept] = slot_of[id]))
			cl_heap_push(&attempts->ends,
			             (struct cl_heap_item){
					     .key = attempts->slots.at[slot_of[id] - 1].end,
					     .id = kept });
		model->jobs.at[kept++] = *job;
	}
	model->jobs.count = attempts->slot_of.count = kept;
	renew_arena(world);
	cl_world_open_ledger(world, now);
	cl_enter_all(world->ledger, NULL);
}

void
cl_next_batch(struct cl_world *world)
{
	struct cl_backlog *backlog = world->config->backlog;
	struct cl_job job = cl_job_default(0);
	size_t first, count;

	/* Evictions refer to jobs by id, and they and new nodes have parts in the arena. */
	if (!world->evictions && world->model->nodes.count == 1 &&
	    !cl_leaving_jobs(world->ledger).count)
		forget_finished(world);
	first = world->model->jobs.count;
	count = CL_MIN(CL_MAX(LEAST_BATCH, BATCH_PER_LIVE_JOB * first), cl_backlog_count(backlog));
	for (size_t i = 0; i < count; i++) {
		cl_backlog_take(backlog, &job);
		cl_model_add_job(world->model, &job);
	}
	world->arrivals.next = first;
	world->arrivals.count = first + count;
}
