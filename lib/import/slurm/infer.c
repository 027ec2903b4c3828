/* A machine from its jobs: each node has the most that they ever held on it at once. */
#include "import/slurm/keys.h"
#include "import/slurm/machine.h"

/* Where a total is uneven, each node is taken to have had the larger part. */
static cl_amounts
share_of(const struct slurm_request *request)
{
	int64_t nodes = request->nodes,
		cpus = cl_amount_or(request->total, CL_CPU, CL_UNIT) / CL_UNIT;
	cl_amounts share = { 0 };

	CL_EACH (amount, request->total) {
		cl_sum units = (amount->value / CL_UNIT + nodes - 1) / nodes * CL_UNIT;

		if (amount->resource == CL_MEMORY && cpus > 0)
			units = (cl_sum)amount->value * ((cpus + nodes - 1) / nodes) / cpus;
		slurm_add(&share, amount->resource, units);
	}
	return share;
}

static void
add_changes(struct slurm_machine *machine, cl_id node, cl_amounts share, struct cl_span when)
{
	CL_PUSH(machine->changes, (struct slurm_usage_change){ when.start, share, node, 1 });
	CL_PUSH(machine->changes, (struct slurm_usage_change){ when.end, share, node, -1 });
}

void
slurm_infer_from(struct slurm_machine *machine, const struct slurm_job *job)
{
	const struct slurm_request *request = &job->request;
	struct cl_span when = { job->start == CL_UNSET ? 0 : job->start, CL_FOREVER };
	cl_amounts share = share_of(request);

	if (machine->listed > 0 && !slurm_holds_nodes(job))
		return;
	CL_EACH (amount, request->total)
		slurm_raise(&machine->largest, amount->resource, amount->value);
	if (!request->is_allocated)
		return;
	if (job->phase == SLURM_ENDED)
		when.end = CL_MAX(job->end != CL_UNSET ? job->end
		                                       : when.start + CL_MAX(job->elapsed, 0),
		                  when.start + 1);
	if (machine->listed == 0) {
		machine->is_pooled |= job->hosts.count == 0;
		add_changes(machine, CL_NONE, request->total, when);
	}
	CL_EACH (host, job->hosts) {
		struct slurm_node *node = slurm_node_named(machine, *host);

		node = node ? node : slurm_add_node(machine, *host, job->row->origin);
		if (node->row)
			continue;
		SLURM_EACH_ITEM (partition, request->partitions)
			if (!cl_label_value(node->labels, cl_slurm_label("partition", partition)))
				slurm_label(&node->labels,
				            cl_name(cl_slurm_label("partition", partition)),
				            "true");
		add_changes(machine, (cl_id)(node - machine->nodes.at), share, when);
	}
}

static int
compare_changes(const void *first, const void *second)
{
	const struct slurm_usage_change *a = first, *b = second;

	CL_ORDER_BY(a->node, b->node);
	return a->time != b->time ? CL_COMPARE(a->time, b->time) : CL_COMPARE(a->sign, b->sign);
}

void
slurm_infer_nodes(struct slurm_machine *machine, struct cl_origin origin)
{
	cl_sum *held = cl_calloc(cl_resource_count(), sizeof(*held));

	machine->is_pooled |= machine->nodes.count == 0 && machine->largest.count > 0;
	if (machine->is_pooled) {
		machine->nodes.count = 0;
		cl_map_clear(&machine->by_name);
		slurm_add_node(machine, cl_intern("pool"), origin)->capacity = machine->largest;
	}
	CL_SORT(machine->changes, compare_changes);
	CL_EACH (change, machine->changes) {
		if ((change->node == CL_NONE) != machine->is_pooled)
			continue;

		struct slurm_node *node = &machine->nodes.at[machine->is_pooled ? 0 : change->node];

		CL_EACH (amount, change->share) {
			held[amount->resource] += (cl_sum)change->sign * amount->value;
			slurm_raise(&node->capacity, amount->resource, held[amount->resource]);
		}
	}
	CL_EACH (node, machine->nodes)
		if (!node->row)
			slurm_label_gpu_type(node);
	CL_VEC_FREE(machine->changes);
	free(held);
}
