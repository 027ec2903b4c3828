#include "sched/slurm/victims.h"

#include "import/slurm/preempt_mode.h"
#include "ledger/commit.h"
#include "ledger/life.h"
#include "ledger/suspend.h"
#include "place/evict.h"
#include "rules/verify.h"

/* A job as it was before it was set aside. */
struct victim {
	cl_id id, by; /* by is CL_NONE if it was evicting already */
	struct cl_job job;
	const struct cl_suspension *suspension;
	cl_time not_before;
	CL_VEC(struct cl_alloc) allocs;
};

/* A job that has its nodes once some victims have gone. */
struct preemptor {
	cl_id job;
	const struct cl_owner *owner;
	cl_id_vec victims;
	uint64_t *nodes;
};

struct cl_slurm_victims {
	CL_VEC(struct victim) aside;
	CL_VEC(struct preemptor) awaiting;
	struct cl_map assigned; /* the jobs that were, when the first victim was set aside */
};

/* A job that was only assigned stays out of this run, as it would if it were requeued. */
static void
set_aside(struct cl_slurm *slurm, cl_id id, cl_id by, enum cl_eviction_mode mode)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_job *job = cl_job_at(ledger, id);
	struct victim victim = {
		id, by, *job, job->extra->suspension, job->extra->not_before, { 0 }
	};

	if (slurm->victims->aside.count == 0)
		CL_EACH (alloc, ledger->allocs)
			if (alloc->job != CL_NONE &&
			    cl_job_at(ledger, alloc->job)->state == CL_ASSIGNED)
				cl_map_put(&slurm->victims->assigned, alloc->job);
	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (!alloc->planned)
			CL_PUSH(victim.allocs, *alloc);
	CL_PUSH(slurm->victims->aside, victim);
	if (job->state == CL_ASSIGNED) {
		cl_unassign(ledger, id);
		cl_edit_extra(ledger, id)->not_before = ledger->now + 1;
	} else if (mode == CL_MODE_SUSPEND) {
		cl_suspend(ledger, id);
		CL_PUSH(slurm->suspended, id);
	} else {
		cl_release_job(ledger, id, false);
	}
	slurm->starts++;
}

static void
bring_back(struct cl_slurm *slurm, const struct victim *victim)
{
	cl_ledger *ledger = slurm->ledger;

	cl_edit_extra(ledger, victim->id)->not_before = victim->not_before;
	if (victim->job.state == CL_ASSIGNED) {
		cl_slurm_say(slurm, victim->id, "Priority", false);
		return;
	}
	cl_release_job(ledger, victim->id, false);
	cl_edit_extra(ledger, victim->id)->suspension = victim->suspension;

	struct cl_job *job = cl_edit_job(ledger, victim->id);

	job->request = victim->job.request;
	job->constraints = victim->job.constraints;
	job->state = victim->job.state;
	job->end = victim->job.end;
	CL_EACH (alloc, victim->allocs)
		cl_take(ledger, alloc);
}

/* The gang scheduler suspends a job whose mode is OFF. */
static enum cl_eviction_mode
mode_of(struct cl_slurm *slurm, cl_id job)
{
	enum cl_eviction_mode mode = cl_slurm_class_of(slurm, job)->mode;

	return mode == CL_NO_MODE ? CL_MODE_SUSPEND : mode;
}

static void
evict(struct cl_slurm *slurm, cl_id job, cl_id by, cl_time end)
{
	cl_ledger *ledger = slurm->ledger;
	struct cl_eviction eviction;

	cl_evict(ledger, job, cl_job_at(ledger, by)->name, end);
	cl_slurm_set_mode(ledger->model, cl_job_at(ledger, job), mode_of(slurm, job), &eviction);
	cl_set_eviction_mode(ledger, job, &eviction);
	slurm->starts++;
}

static cl_time
end_of(const cl_ledger *ledger, cl_id job)
{
	cl_time end = ledger->now;

	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		end = alloc->planned ? end : CL_MAX(end, alloc->when.end);
	return end;
}

bool
cl_slurm_preempt(struct cl_slurm *slurm, cl_id id, cl_id preemptor, cl_time grace)
{
	cl_ledger *ledger = slurm->ledger;
	cl_ids group = cl_group_of(ledger, &id);
	bool is_gone = true;

	CL_EACH (member, group) {
		const struct cl_job *job = cl_job_at(ledger, *member);
		cl_time end = cl_after(ledger->now, CL_MAX(grace, job->lifecycle->grace));

		if (!cl_is_placed(job))
			continue;
		if (job->state == CL_RUNNING && end > ledger->now)
			evict(slurm, *member, preemptor, CL_MIN(end, end_of(ledger, *member)));
		if (job->state == CL_EVICTING)
			is_gone = false;
		else
			set_aside(slurm, *member, preemptor, mode_of(slurm, *member));
	}
	return is_gone;
}

void
cl_slurm_await(struct cl_slurm *slurm, cl_id job, cl_ids victims, const uint64_t *nodes)
{
	struct preemptor preemptor = {
		job, cl_job_at(slurm->ledger, job)->owner, { 0 }, cl_slurm_nodes(slurm, nodes)
	};

	CL_EACH (victim, victims) {
		cl_ids group = cl_group_of(slurm->ledger, victim);

		CL_APPEND(preemptor.victims, group);
	}
	CL_PUSH(slurm->victims->awaiting, preemptor);
}

bool
cl_slurm_is_awaiting(const struct cl_slurm *slurm, cl_id job)
{
	return CL_ANY(preemptor, slurm->victims->awaiting, preemptor->job == job);
}

/* Slurm keeps no nodes for a preemptor, so the passes see it as any other job. */
static void
take_up_plan(struct cl_slurm *slurm, cl_id job)
{
	cl_ledger *ledger = slurm->ledger;
	const struct cl_plan *plan = cl_job_at(ledger, job)->extra->plan;

	if (!plan || plan->victims.count == 0 || !cl_is_asked(slurm->run, job))
		return;
	if (cl_awaits_victims(ledger, job)) {
		uint64_t *nodes = cl_slurm_nodes(slurm, NULL);

		CL_EACH_JOB_ALLOC (alloc, ledger, job)
			if (alloc->planned && alloc->node != CL_NONE)
				cl_bit_set(nodes, alloc->node);
		cl_slurm_await(slurm, job, plan->victims, nodes);
		free(nodes);
	} else if (cl_start_plan(ledger, job)) {
		return;
	}
	cl_drop_plan(ledger, job);
}

void
cl_slurm_open_victims(struct cl_slurm *slurm)
{
	cl_ledger *ledger = slurm->ledger;
	cl_id_vec due = { 0 };

	if (!slurm->config->preemption.is_on)
		return;

	cl_ids suspended = cl_suspended_jobs(ledger), leaving = cl_leaving_jobs(ledger);

	slurm->victims = cl_calloc(1, sizeof(*slurm->victims));
	CL_APPEND(slurm->suspended, suspended);
	CL_EACH (job, leaving)
		if (cl_job_at(ledger, *job)->state == CL_EVICTING &&
		    end_of(ledger, *job) <= ledger->now)
			CL_PUSH(due, *job);
	cl_sort_ids(&due);
	CL_EACH (job, due)
		set_aside(slurm, *job, CL_NONE, cl_leaving_mode(cl_job_at(ledger, *job)));
	CL_VEC_FREE(due);

	cl_ids queue = cl_queue(ledger);

	CL_EACH (job, queue)
		take_up_plan(slurm, *job);
}

/* Records the plan, for which the job has its allocations. */
static void
plan(struct cl_slurm *slurm, cl_id job, cl_ids victims)
{
	cl_ledger *ledger = slurm->ledger;
	cl_id_vec nodes = { 0 };

	cl_plan(ledger, job, victims, false);
	if (slurm->run->explain)
		cl_block_on_victims(ledger, job);
	CL_EACH_JOB_ALLOC (alloc, ledger, job)
		if (alloc->planned && alloc->node != CL_NONE)
			CL_PUSH(nodes, alloc->node);
	cl_sort_ids(&nodes);

	struct cl_slurm_job *record = cl_slurm_job(slurm, job);

	record->reason = record->reason ? record->reason : "Resources";
	record->start = cl_planned_span(ledger, job).start;
	record->nodes =
		(cl_ids){ cl_arena_copy(&slurm->arena, nodes.at, nodes.count * sizeof(cl_id)),
		          nodes.count };
	CL_VEC_FREE(nodes);
}

/* A job that the passes started with victims set aside. */
struct start {
	cl_id job;
	const struct cl_placement *placement;
};

static bool
is_victim_of(const struct cl_slurm *slurm, cl_id victim, cl_id job)
{
	const struct cl_job *record = cl_job_at(slurm->ledger, victim);
	size_t count = record->extra->evictions.count;

	return record->state == CL_EVICTING && count > 0 &&
	       record->extra->evictions.at[count - 1].by == cl_job_at(slurm->ledger, job)->name;
}

/* Its own victims, and if it needs more, those on its nodes; or else all, as for a license. */
static cl_id_vec
victims_for(struct cl_slurm *slurm, const struct start *start)
{
	uint64_t *nodes = cl_slurm_nodes(slurm, NULL);
	cl_id_vec victims = { 0 };

	CL_EACH (entry, *start->placement)
		cl_bit_set(nodes, entry->node);
	for (int all = 0; all <= 1 && victims.count == 0; all++)
		CL_EACH (victim, slurm->victims->aside)
			if (cl_job_at(slurm->ledger, victim->id)->state == CL_EVICTING &&
			    (all || is_victim_of(slurm, victim->id, start->job) ||
			     cl_slurm_is_on(slurm, victim->id, nodes)))
				CL_PUSH(victims, victim->id);
	cl_sort_ids(&victims);
	free(nodes);
	return victims;
}

/* The components of a heterogeneous job start together, so they always wait. */
static void
start_again(struct cl_slurm *slurm, const struct start *start)
{
	cl_ledger *ledger = slurm->ledger;
	cl_id job = start->job;
	cl_id_vec victims = victims_for(slurm, start);
	bool waits = CL_ANY(victim, victims,
	                    cl_job_at(ledger, job)->gang != CL_NONE ||
	                            is_victim_of(slurm, *victim, job));

	cl_slurm_say(slurm, job, "Resources", false);
	if (!waits &&
	    cl_take_checked(ledger, job, start->placement, cl_window_now(ledger, job), NULL))
		cl_assign(ledger, job);
	else if (victims.count > 0 && cl_take_checked(ledger, job, start->placement,
	                                              cl_window_at(ledger, job, ledger->now), NULL))
		plan(slurm, job, CL_IDS(victims));
	CL_VEC_FREE(victims);
}

static void
evict_those_aside(struct cl_slurm *slurm)
{
	cl_ledger *ledger = slurm->ledger;
	struct cl_slurm_victims *victims = slurm->victims;
	CL_VEC(struct start) starts = { 0 };
	cl_ids queue = cl_queue(ledger);

	CL_EACH (job, queue)
		if (cl_job_at(ledger, *job)->state == CL_ASSIGNED &&
		    !cl_map_get(&victims->assigned, *job)) {
			CL_PUSH(starts, (struct start){ *job, cl_held_placement(ledger, *job, false,
			                                                        NULL) });
			cl_unassign(ledger, *job);
		}
	for (size_t i = victims->aside.count; i-- > 0;)
		bring_back(slurm, &victims->aside.at[i]);
	CL_EACH (victim, victims->aside) {
		if (cl_job_at(ledger, victim->id)->state == CL_RUNNING)
			evict(slurm, victim->id, victim->by, ledger->now);
		CL_VEC_FREE(victim->allocs);
	}
	CL_EACH (start, starts)
		start_again(slurm, start);
	CL_VEC_FREE(starts);
}

/* Two jobs may await the same victims, and then only the first gets their room. */
static void
plan_after_grace(struct cl_slurm *slurm, struct preemptor *preemptor)
{
	cl_ledger *ledger = slurm->ledger;
	cl_placer *placer = slurm->run->placer;
	cl_id job = preemptor->job;
	const struct cl_owner *own = cl_job_at(ledger, job)->owner;
	struct cl_how how = { .planned = true, .start = ledger->now, .nodes = preemptor->nodes };

	CL_KEEP_IF(victim, preemptor->victims, cl_job_at(ledger, *victim)->state == CL_EVICTING);
	if (preemptor->victims.count == 0 || !cl_is_waiting(cl_job_at(ledger, job)) ||
	    cl_job_at(ledger, job)->extra->plan)
		return;
	cl_sort_ids(&preemptor->victims);
	CL_EACH (victim, preemptor->victims)
		how.start = CL_MAX(how.start, end_of(ledger, *victim));
	cl_edit_job(ledger, job)->owner = preemptor->owner;
	if (cl_place(placer, job, &how) == CL_YES)
		plan(slurm, job, CL_IDS(preemptor->victims));
	else
		cl_edit_job(ledger, job)->owner = own;
}

void
cl_slurm_close_victims(struct cl_slurm *slurm)
{
	struct cl_slurm_victims *victims = slurm->victims;

	if (!victims)
		return;
	if (victims->aside.count > 0)
		evict_those_aside(slurm);
	CL_EACH (preemptor, victims->awaiting) {
		plan_after_grace(slurm, preemptor);
		CL_FREE_ALL(preemptor->victims.at, preemptor->nodes);
	}
	cl_map_free(&victims->assigned);
	CL_FREE_ALL(victims->aside.at, victims->awaiting.at, victims);
	slurm->victims = NULL;
	slurm->starts++;
}
