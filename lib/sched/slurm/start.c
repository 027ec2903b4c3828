/* Starting a job on the nodes that Slurm would choose. */
#include "sched/slurm/start.h"

#include "sched/slurm/preempt.h"

/* Which limit on nodes the chosen ones would break, if any. */
static const char *
node_limit_reason(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_ledger *ledger = slurm->ledger;
	cl_mark trial = cl_trial(ledger);
	struct cl_query query;

	slurm->causes.count = 0;
	cl_query_open(&query, ledger, search->job, cl_window_now(ledger, search->job),
	              CL_NODE_RULES & ~CL_RULE_BIT(CL_RULE_NODE_LIMIT));
	CL_EACH_BIT (node, search->chosen, ledger->words) {
		if (cl_node_max_tasks(&query, node, 1, &slurm->causes) < 1)
			break;
		cl_take(ledger, &(struct cl_alloc){ .job = search->job,
		                                    .node = node,
		                                    .tasks = 1,
		                                    .slot = -1,
		                                    .when = query.window.span });
	}
	const char *reason = cl_slurm_first_refusal(slurm->config, &query, &slurm->causes).reason;

	cl_rollback(ledger, trial);
	return reason;
}

enum cl_slurm_outcome
cl_slurm_start(struct cl_slurm *slurm, const struct cl_slurm_search *search)
{
	cl_placer *placer = slurm->run->placer;
	bool alone = cl_job_at(slurm->ledger, search->job)->gang == CL_NONE;

	if (alone && !(slurm->victims ? cl_slurm_make_room(slurm, search)
	                              : cl_may_fit(placer, search->job) &&
	                                        cl_slurm_choose(slurm, search, slurm->ledger->now)))
		return CL_SLURM_BUSY;
	/* Rules that Slurm lacks may need other nodes than those that it would choose. */
	if ((alone && cl_slurm_assign(slurm, search)) ||
	    cl_place(placer, search->job, &(struct cl_how){ .nodes = search->usable }) == CL_YES) {
		slurm->starts++;
		return CL_SLURM_STARTED;
	}
	const char *reason = alone ? node_limit_reason(slurm, search) : NULL;

	if (reason)
		cl_slurm_say(slurm, search->job, reason, true);
	return reason ? CL_SLURM_LIMITED : CL_SLURM_BUSY;
}
