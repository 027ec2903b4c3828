/* What a current proposal carries besides decisions: its order and its reasons. */
#include "cycle/merge_private.h"
#include "ledger/life.h"

static void
merge_reason(cl_ledger *ledger, cl_id id, const struct cl_job *remote_job)
{
	size_t count = remote_job->extra->blockers.count;
	struct cl_blocker *blockers =
		count ? cl_arena_alloc(&ledger->model->arena, count * sizeof(*blockers)) : NULL;

	for (size_t i = 0; i < count; i++) {
		const struct cl_blocker *theirs = &remote_job->extra->blockers.at[i];

		blockers[i] = (struct cl_blocker){
			theirs->code, cl_name(theirs->rule ? cl_intern(theirs->rule) : 0),
			cl_name(theirs->message ? cl_intern(theirs->message) : 0)
		};
	}
	cl_set_reason(ledger, id, remote_job->reason, (cl_blockers){ blockers, count });
}

static void
merge_ranks(const struct cl_merge *merge)
{
	const struct cl_model *proposal = merge->proposal;
	cl_id_vec order = { 0 };

	for (cl_id remote_job = 0; remote_job < proposal->jobs.count; remote_job++)
		if (proposal->jobs.at[remote_job].rank &&
		    proposal->jobs.at[remote_job].state <= CL_ASSIGNED)
			CL_PUSH(order, remote_job);
	cl_sort_in_queue_order(proposal, &order);
	CL_EACH (remote_job, order)
		*remote_job = cl_merged_job(merge, *remote_job);
	if (order.count)
		cl_rank(merge->ledger, CL_IDS(order));
	CL_VEC_FREE(order);
}

int
cl_merge_all(cl_ledger *ledger, const struct cl_model *proposal, struct cl_error *err)
{
	const struct cl_merge merge = { .ledger = ledger, .proposal = proposal };
	cl_id id;

	if (cl_merge_decisions(ledger, proposal, NULL, err) < 0)
		return -1;
	for (cl_id remote_job = 0; remote_job < proposal->jobs.count; remote_job++)
		if ((id = cl_merged_job(&merge, remote_job)) != CL_NONE &&
		    proposal->jobs.at[remote_job].reason)
			merge_reason(ledger, id, &proposal->jobs.at[remote_job]);
	merge_ranks(&merge);
	return 0;
}
