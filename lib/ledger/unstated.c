#include "ledger/unstated.h"

#include "ledger/books.h"

cl_qty
cl_scored_request(const struct cl_job *job, size_t resource, bool bound)
{
	static const cl_qty assumed[] = { [CL_CPU] = 100, [CL_MEMORY] = (200 << 20) * CL_UNIT };
	const struct cl_kube_pod *pod = job->terms->kube;

	if (!pod)
		return cl_amount_or(job->size->requests, resource, assumed[resource]);
	cl_qty amount = cl_amount_or(pod->bound_requests, resource,
	                             cl_amount_or(job->size->requests, resource, 0));

	return bound ? amount : cl_amount_or(pod->score_requests, resource, amount);
}

void
cl_unstated_apply(cl_ledger *ledger, const struct cl_hold *hold, int sign)
{
	const struct cl_job *job = cl_job_at(ledger, hold->job);

	for (size_t resource = CL_CPU; resource <= CL_MEMORY; resource++) {
		cl_qty more = cl_scored_request(job, resource, true) -
		              cl_amount_or(job->size->requests, resource, 0);
		cl_qty *total = &ledger->unstated[resource][hold->node];

		*total = (cl_qty)(*total + (cl_sum)more * hold->tasks * sign);
	}
}

const cl_qty *
cl_unstated(cl_ledger *ledger, size_t resource)
{
	if (!ledger->unstated[CL_CPU]) {
		ledger->unstated[CL_CPU] = cl_alloc(ledger->books->node_room, sizeof(cl_qty));
		ledger->unstated[CL_MEMORY] = cl_alloc(ledger->books->node_room, sizeof(cl_qty));
		CL_EACH (hold, ledger->holds)
			if (hold->job != CL_NONE && hold->node != CL_NONE && !hold->planned)
				cl_unstated_apply(ledger, hold, 1);
	}
	return ledger->unstated[resource];
}

void
cl_unstated_drop(cl_ledger *ledger)
{
	free(ledger->unstated[CL_CPU]);
	free(ledger->unstated[CL_MEMORY]);
	ledger->unstated[CL_CPU] = ledger->unstated[CL_MEMORY] = NULL;
}
