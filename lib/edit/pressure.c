/* The kubelet's node-pressure eviction. */
#include "edit/actions.h"

/* system-cluster-critical. The kubelet evicts no pod of this priority or above. */
#define CRITICAL INT64_C(2000000000)

struct use {
	cl_id job;
	int64_t priority;
	cl_sum used, over;
};

typedef CL_VEC(struct use) uses;

static int
in_kubelet_order(const void *first, const void *second)
{
	const struct use *a = first, *b = second;

	if ((a->over > 0) != (b->over > 0))
		return CL_COMPARE(b->over > 0, a->over > 0);
	CL_ORDER_BY(a->priority, b->priority);
	return a->over != b->over ? CL_COMPARE(b->over, a->over) : CL_COMPARE(a->job, b->job);
}

/* A job whose usage is not known is taken to use its request. */
static struct use
use_of(const cl_ledger *ledger, cl_id id, cl_id node, size_t resource)
{
	const struct cl_job *job = cl_job_at(ledger, id);
	cl_qty request = cl_amount_or(job->request->requests, resource, 0);
	cl_qty used = cl_amount_or(job->lifecycle->usage, resource, request);
	cl_sum tasks = 0;

	CL_EACH_JOB_ALLOC (alloc, ledger, id)
		if (alloc->node == node && !alloc->planned && job->state != CL_ASSIGNED)
			tasks += alloc->tasks;
	return (struct use){ id, job->priority, used * tasks, (used - request) * tasks };
}

static cl_sum
total_use(const cl_ledger *ledger, const cl_id_vec *jobs, cl_id node, size_t resource)
{
	cl_sum used = 0;

	CL_EACH (job, *jobs)
		used += use_of(ledger, *job, node, resource).used;
	return used;
}

static void
relieve(struct cl_editor *editor, cl_id node, const cl_id_vec *jobs, struct cl_amount capacity)
{
	cl_ledger *ledger = editor->ledger;
	struct cl_node record = *cl_node_at(ledger, node);
	cl_sum used = total_use(ledger, jobs, node, capacity.resource);
	cl_sum others = CL_MAX(0, cl_amount_or(record.usage, capacity.resource, 0) - used);
	size_t stopped = editor->outage.stopped.count;
	uses order = { 0 };

	CL_EACH (job, *jobs)
		CL_PUSH(order, use_of(ledger, *job, node, capacity.resource));
	CL_SORT(order, in_kubelet_order);
	for (size_t i = 0; i < order.count && used + others > capacity.value; i++) {
		const struct cl_job *job = cl_job_at(ledger, order.at[i].job);

		if (!order.at[i].used || !cl_is_placed(job) || job->constraints->daemon ||
		    job->priority >= CRITICAL)
			continue;
		cl_stop_job(ledger, order.at[i].job, &editor->outage);
		used = total_use(ledger, jobs, node, capacity.resource);
	}
	CL_VEC_FREE(order);
	if (editor->outage.stopped.count > stopped &&
	    cl_amount_or(record.usage, capacity.resource, 0)) {
		record.usage = cl_amounts_with(record.usage, capacity.resource,
		                               (cl_qty)CL_MIN(used + others, INT64_MAX));
		cl_set_node(ledger, node, &record);
	}
	if (editor->notes && used + others > capacity.value) {
		cl_tell(editor->notes,
		        "%s still uses more %s than it has, and nothing else there may be evicted",
		        cl_name(record.name), cl_resource_name(capacity.resource));
		cl_conclude(editor->notes, CL_NO);
	}
}

int
cl_edit_pressure(struct cl_editor *editor, const char *value, struct cl_error *err)
{
	cl_id_vec nodes = { 0 }, jobs = { 0 };
	int status = cl_select_records(editor->ledger, CL_KIND_NODE, value, &nodes, err);
	bool known = false;

	editor->outage.by = cl_intern("node pressure");
	cl_watch(editor, CL_KIND_NODE, CL_IDS(nodes));
	CL_EACH (node, nodes) {
		cl_amounts capacity = cl_node_at(editor->ledger, *node)->capacity;

		cl_jobs_on_node(editor->ledger, *node, &jobs);
		known |= cl_node_at(editor->ledger, *node)->usage.count > 0;
		CL_EACH (job, jobs)
			known |= cl_job_at(editor->ledger, *job)->lifecycle->usage.count > 0;
		/* A job that wants too much CPU is only slowed down. */
		CL_EACH (amount, capacity)
			if (amount->resource != CL_CPU && amount->resource != CL_PODS)
				relieve(editor, *node, &jobs, *amount);
	}
	if (status == 0 && !known)
		cl_warn(editor->notes,
		        "--pressure: no usage is known on %s; add the output of kubectl top pods "
		        "-A",
		        value);
	CL_VEC_FREE(nodes);
	CL_VEC_FREE(jobs);
	return status;
}
