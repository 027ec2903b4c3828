/*
 * Adds what each attempt used to its tenant's history. Sharing every new total would fill memory,
 * so a history stays in a list of the replay's own until the end.
 */
#include "replay/simulation.h"

/* An outside command holds numbers as doubles. Below these bounds it gives them back unchanged. */
#define MOST_FRACTIONAL (INT64_C(100000000000) * CL_UNIT)
#define MOST_WHOLE (INT64_C(9000000000000000) * CL_UNIT)

static void
add_use(cl_history *history, size_t resource, cl_sum amount, cl_time length)
{
	size_t i = 0;

	while (i < history->count && history->at[i].resource < resource)
		i++;
	if (i == history->count || history->at[i].resource != resource) {
		CL_EXTEND(*history, history->count + 1);
		memmove(history->at + i + 1, history->at + i,
		        (history->count - 1 - i) * sizeof(*history->at));
		history->at[i] = (struct cl_amount){ 0, resource };
	}
	cl_sum total = history->at[i].value + CL_MIN(amount, MOST_WHOLE) * length / CL_SECOND;
	total = CL_MIN(total, MOST_WHOLE);
	history->at[i].value =
		(cl_qty)total - (total > MOST_FRACTIONAL ? (cl_qty)total % CL_UNIT : 0);
}

void
cl_measure_attempt(const struct cl_simulation *sim, cl_id job, struct cl_job_attempt *attempt)
{
	attempt->tasks = attempt->nodes = 0;
	CL_EACH_JOB_ALLOC (alloc, sim->ledger, job)
		if (!alloc->planned) {
			attempt->tasks += alloc->tasks;
			attempt->nodes += alloc->pays_node;
		}
}

void
cl_charge_history(struct cl_simulation *sim, cl_id id, const struct cl_job_attempt *attempt)
{
	const struct cl_job *job = cl_job_at(sim->ledger, id);
	cl_id owner = cl_model_find(sim->model, CL_KIND_TENANT, job->owner->tenant);
	cl_time length = sim->ledger->now - attempt->start - attempt->paused;

	if (owner == CL_NONE || length <= 0)
		return;
	struct cl_tenant *tenant = &sim->model->tenants.at[owner];
	CL_EXTEND(sim->histories, (size_t)owner + 1);
	cl_history *history = &sim->histories.at[owner];
	if (tenant->history.at != history->at) {
		history->count = 0;
		CL_APPEND(*history, tenant->history);
	}
	CL_EACH (amount, job->request->requests)
		add_use(history, amount->resource, (cl_sum)amount->value * attempt->tasks, length);
	CL_EACH (amount, job->request->node_requests)
		add_use(history, amount->resource, (cl_sum)amount->value * attempt->nodes, length);
	CL_EACH (amount, job->request->charges)
		add_use(history, amount->resource, amount->value, length);
	tenant->history = (cl_amounts){ history->at, history->count };
}

void
cl_history_close(struct cl_simulation *sim)
{
	for (size_t i = 0; i < sim->histories.count; i++) {
		cl_history *history = &sim->histories.at[i];

		if (history->at && sim->model->tenants.at[i].history.at == history->at)
			sim->model->tenants.at[i].history =
				cl_amounts_share(history->at, history->count);
		free(history->at);
	}
	CL_VEC_FREE(sim->histories);
}
