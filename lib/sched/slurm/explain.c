/* clsched's own reasons for the jobs that Slurm leaves waiting. */
#include "ledger/commit.h"
#include "ledger/life.h"
#include "place/pass.h"
#include "rules/verify.h"
#include "sched/slurm/select.h"

static void
explain(struct cl_slurm *slurm, cl_id job)
{
	cl_placer *placer = slurm->run->placer;
	cl_ledger *ledger = cl_placer_ledger(placer);
	enum cl_answer answer = cl_would_place(placer, job, &(struct cl_how){ 0 });
	cl_ids group = cl_group_of(ledger, &job);

	if (answer != CL_YES) {
		cl_explain(placer, job, answer);
		return;
	}
	if (cl_slurm_explain_topology(slurm, job))
		return;
	CL_EACH (member, group)
		if (cl_is_waiting(cl_job_at(ledger, *member)))
			cl_block(ledger, *member, CL_BLOCKED, "slurm",
			         "it fits now, but Slurm keeps whole nodes for the jobs ahead of "
			         "it, or does not reach it");
}

/* What the passes decided for one job. */
struct outcome {
	cl_id job;
	const struct cl_placement *placement; /* if it starts */
	enum cl_reason reason;
	cl_blockers blockers;
};

struct outcomes {
	struct cl_slurm *slurm;
	CL_VEC(struct outcome) all;
	struct cl_map places; /* by job */
};

static bool
start_again_or_explain(struct cl_pass *pass, cl_id job)
{
	const struct outcomes *outcomes = pass->context;
	cl_ledger *ledger = cl_placer_ledger(pass->placer);
	cl_ids group = cl_group_of(ledger, &job);
	bool waits = false;

	CL_EACH (member, group) {
		const uint64_t *place = cl_map_get(&outcomes->places, *member);
		const struct cl_placement *placement =
			place ? outcomes->all.at[*place].placement : NULL;

		waits |= place && !placement;
		if (placement &&
		    cl_take_checked(ledger, *member, placement,
		                    cl_without_plans(cl_window_now(ledger, *member)), NULL))
			cl_assign(ledger, *member);
	}
	if (waits)
		explain(outcomes->slurm, job);
	return true;
}

static cl_blockers
with_preemption(struct cl_slurm *slurm, const struct outcome *outcome)
{
	const char *words = cl_slurm_job(slurm, outcome->job)->unpreempted;
	size_t count = outcome->blockers.count;

	if (!words || outcome->reason < CL_CONSTRAINT)
		return outcome->blockers;

	struct cl_blocker *all =
		cl_arena_alloc(&slurm->ledger->model->arena, (count + 1) * sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = outcome->blockers.at[i];
	all[count] = (struct cl_blocker){ CL_BLOCKED, "preemption", words };
	return (cl_blockers){ all, count + 1 };
}

/* Each job is explained by those ahead of it: one that was backfilled is not why it waits. */
void
cl_slurm_explain(struct cl_slurm *slurm, cl_ids waited)
{
	const struct cl_run *run = slurm->run;
	cl_ledger *ledger = run->ledger;
	struct outcomes outcomes = { .slurm = slurm };
	cl_mark mark = cl_dry_run(ledger);

	CL_EACH (job, waited) {
		bool started = !cl_is_waiting(cl_job_at(ledger, *job));

		if (cl_awaits_victims(ledger, *job))
			continue;
		*cl_map_put(&outcomes.places, *job) = outcomes.all.count;
		CL_PUSH(outcomes.all,
		        (struct outcome){
				.job = *job,
				.placement = started ? cl_held_placement(ledger, *job, false, NULL)
		                                     : NULL });
		if (started)
			cl_unassign(ledger, *job);
	}
	cl_run_pass(&(struct cl_pass){ .placer = run->placer,
	                               .jobs = run->jobs,
	                               .explain = true,
	                               .try_job = start_again_or_explain,
	                               .context = &outcomes });
	CL_EACH (outcome, outcomes.all) {
		outcome->reason = cl_job_at(ledger, outcome->job)->reason;
		outcome->blockers = cl_job_at(ledger, outcome->job)->extra->blockers;
	}
	cl_end_dry_run(ledger, mark);
	CL_EACH (outcome, outcomes.all)
		if (!outcome->placement)
			cl_set_reason(ledger, outcome->job, outcome->reason,
			              with_preemption(slurm, outcome));
	free(outcomes.all.at);
	cl_map_free(&outcomes.places);
}
