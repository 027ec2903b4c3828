/* Strict order: no job of a fifo tenant passes one that waits only for room. */
#include "ledger/accounts.h"
#include "place/pass.h"

cl_id
cl_fifo_tenant(const cl_ledger *ledger, cl_id job)
{
	cl_id tenant = cl_tenant_of(ledger, job);

	return tenant != CL_NONE && cl_tenant_at(ledger, tenant)->fifo &&
	                       cl_job_at(ledger, job)->state == CL_QUEUED
	               ? tenant
	               : CL_NONE;
}

/* Quotas are often asked about with no nodes in the input, and then no job is too large. */
bool
cl_holds_its_place(cl_placer *placer, cl_id job)
{
	cl_ledger *ledger = cl_placer_ledger(placer);
	cl_ids group = cl_group_of(ledger, &job);

	CL_EACH (id, group) {
		const struct cl_job *member = cl_job_at(ledger, *id);

		if (*id != job && cl_is_waiting(member) && cl_job_least(ledger->model, member) &&
		    !cl_is_eligible(ledger, *id))
			return false;
	}
	/* What Kubernetes or Kueue refuses outright has no place in the queue. */
	if (cl_label_value(cl_job_at(ledger, job)->owner->labels, cl_intern(CL_REFUSED)))
		return false;
	return cl_is_waiting(cl_job_at(ledger, job)) && cl_is_eligible(ledger, job) &&
	       (!ledger->node_count || cl_may_ever_fit(placer, job));
}

bool
cl_blocks_its_tenant(cl_placer *placer, cl_id job)
{
	return cl_fifo_tenant(cl_placer_ledger(placer), job) != CL_NONE &&
	       cl_holds_its_place(placer, job);
}
