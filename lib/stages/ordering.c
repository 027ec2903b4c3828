#include "stages/ordering.h"

#include "base/json.h"
#include "place/pass.h"

void
cl_ordering_open(struct cl_ordering *ordering, const struct cl_run *run)
{
	cl_ids queue = cl_queue(run->ledger);

	*ordering = (struct cl_ordering){ .run = run };
	/* Chosen first, since lifting changes what a selector on @state sees. */
	if (run->jobs)
		CL_EACH (job, queue)
			if (cl_is_asked(run, *job))
				CL_PUSH(ordering->asked, *job);
	ordering->lifted = cl_lift_assignments(run->placer, run->jobs);
	ordering->jobs = run->jobs ? CL_IDS(ordering->asked) : cl_queue(run->ledger);
}

enum cl_answer
cl_ordering_place(const struct cl_ordering *ordering, cl_id job)
{
	const struct cl_how how = { .scorer = ordering->scorer };

	return (ordering->lifted ? cl_place_again : cl_place)(ordering->run->placer, job, &how);
}

static void
rank_among_others(const struct cl_ordering *ordering, cl_ids order)
{
	cl_ledger *ledger = ordering->run->ledger;
	cl_ids queue = cl_queue(ledger);
	cl_id_vec all = { 0 };
	size_t next = 0;

	CL_EACH (job, queue)
		if (next < order.count && *job == ordering->jobs.at[next])
			CL_PUSH(all, order.at[next++]);
		else if (cl_job_at(ledger, *job)->rank)
			CL_PUSH(all, *job);
	cl_rank(ledger, CL_IDS(all));
	free(all.at);
}

static bool
place_again(struct cl_pass *pass, cl_id job)
{
	enum cl_answer answer = cl_ordering_place(pass->context, job);

	if (answer != CL_YES && pass->explain)
		cl_explain(pass->placer, job, answer);
	return true;
}

void
cl_ordering_close(struct cl_ordering *ordering, cl_ids order)
{
	const struct cl_run *run = ordering->run;

	if (run->jobs)
		rank_among_others(ordering, order);
	else
		cl_rank(run->ledger, order);
	if (run->notes)
		cl_json_integer(&run->notes->totals, "ranked", (int64_t)order.count);
	if (ordering->lifted) {
		cl_run_pass(&(struct cl_pass){ .placer = run->placer,
		                               .jobs = run->jobs,
		                               .explain = run->explain,
		                               .keep_plans = true,
		                               .only_if_room = true,
		                               .try_job = place_again,
		                               .context = ordering });
		cl_forget_assignments(run->placer);
		cl_conclude_placing(run);
	} else if (run->notes) {
		CL_EACH (job, order)
			cl_conclude_waiting(run->notes, cl_job_at(run->ledger, *job), CL_NO_REASON,
			                    (cl_blockers){ 0 });
	}
	free(ordering->asked.at);
}
