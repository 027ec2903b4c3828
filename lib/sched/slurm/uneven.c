/*
 * A job such as -N2 -n16 is recorded as equal shares of its nodes, since records cannot fix the
 * number of nodes otherwise. Slurm fills each node in turn, so its schedulers see the single tasks.
 */
#include "import/slurm/values.h"
#include "sched/slurm/queue.h"

int64_t
cl_slurm_tasks_in_share(struct cl_slurm *slurm, cl_id id)
{
	const struct cl_job *job = cl_job_at(slurm->ledger, id);
	const struct cl_slurm_job_desc *desc = cl_slurm_job_desc(slurm->config, id);
	cl_qty share = cl_amount_or(job->request->requests, CL_CPU, 0),
	       task = desc->cpus_per_task * CL_UNIT;

	return desc->is_uneven && job->constraints->max_per_node == 1 && job->state == CL_QUEUED &&
	                       !job->extra->plan && job->gang == CL_NONE && job->min <= 0 &&
	                       !job->constraints->exclusive && share % task == 0 &&
	                       share / task * job->tasks <= SLURM_MAX_LIST
	               ? CL_MAX(share / task, 1)
	               : 1;
}

static void
split_shares(struct cl_slurm *slurm, cl_id id, int64_t parts)
{
	bool has_memory_per_cpu = cl_slurm_job_desc(slurm->config, id)->memory_per_cpu > 0;
	struct cl_extra *extra = cl_edit_extra(slurm->ledger, id);
	struct cl_job *job = cl_edit_job(slurm->ledger, id);
	struct cl_constraints constraints = *job->constraints;
	struct cl_lifecycle lifecycle = *job->lifecycle;
	struct cl_request request = { .node_requests = job->request->requests,
		                      .charges = job->request->charges };

	CL_EACH (amount, job->request->requests)
		if (amount->resource == CL_CPU ||
		    (amount->resource == CL_MEMORY && has_memory_per_cpu)) {
			request.requests = cl_amounts_with(request.requests, amount->resource,
			                                   amount->value / parts);
			request.node_requests =
				cl_amounts_with(request.node_requests, amount->resource, CL_UNSET);
		}
	extra->slurm =
		cl_labels_with(extra->slurm, cl_intern("nodes"), cl_internf("%d", job->tasks));
	/* Only the emulation reads that key, so no other policy may vouch for a new place. */
	lifecycle.unmodelled =
		cl_syms_with(lifecycle.unmodelled, cl_exact_nodes_rule((size_t)job->tasks));
	job->lifecycle = cl_lifecycle_share(lifecycle);
	constraints.max_per_node = 0;
	job->constraints = cl_constraints_share(constraints);
	job->request = cl_request_share(request);
	job->tasks *= (int32_t)parts;
}

bool
cl_slurm_try_by_task(struct cl_slurm *slurm, cl_slurm_try *try_entry, void *context,
                     const struct cl_slurm_entry *entry)
{
	int64_t parts = cl_slurm_tasks_in_share(slurm, entry->job);

	if (parts == 1)
		return try_entry(context, entry);

	struct cl_job whole = *cl_job_at(slurm->ledger, entry->job);
	cl_labels keys = whole.extra->slurm;

	split_shares(slurm, entry->job, parts);

	bool goes_on = try_entry(context, entry);
	struct cl_job *job = cl_edit_job(slurm->ledger, entry->job);

	if (cl_is_waiting(job) && !job->extra->plan) {
		job->request = whole.request;
		job->constraints = whole.constraints;
		job->lifecycle = whole.lifecycle;
		job->tasks = whole.tasks;
		cl_edit_extra(slurm->ledger, entry->job)->slurm = keys;
	}
	return goes_on;
}
