/*
 * A table of instance types gives whole machines, and Karpenter keeps part of each from pods. How
 * much depends on the cloud and its settings, so its defaults on AWS only cast doubt on a node.
 */
#include "ledger/verdict.h"
#include "stages/scale/catalog.h"

#define MEBIBYTE ((cl_qty)CL_UNIT << 20)

/* 6% of the first CPU, 1% of the second, 0.5% of the next two, and 0.25% of the rest. */
static cl_qty
reserved_cpu(cl_qty cpu)
{
	return CL_MIN(cpu, CL_UNIT) / 20 + CL_MIN(cpu, 2 * CL_UNIT) / 200 +
	       CL_MIN(cpu, 4 * CL_UNIT) / 400 + cpu / 400;
}

/* What the network interfaces of most types of that size allow. */
static int64_t
usual_pods(cl_qty cpu)
{
	return cpu <= 2 * CL_UNIT ? 29 : cpu <= 8 * CL_UNIT ? 58 : cpu < 64 * CL_UNIT ? 234 : 737;
}

/* 7.5% for the hypervisor, 255 MiB and 11 a pod for the kubelet, and 100 against eviction. */
static cl_qty
reserved_memory(cl_amounts machine)
{
	int64_t pods = cl_amount_or(machine, CL_PODS, 0) / CL_UNIT;

	pods = pods ? CL_MIN(pods, INT16_MAX) : usual_pods(cl_amount_or(machine, CL_CPU, 0));
	return cl_amount_or(machine, CL_MEMORY, 0) / 40 * 3 + (255 + 11 * pods + 100) * MEBIBYTE;
}

static bool
lacks_room(const cl_ledger *ledger, cl_id node, cl_amounts machine, cl_id resource, cl_qty reserved)
{
	cl_sum used = 0;

	CL_EACH_NODE_ALLOC (alloc, ledger, node)
		used += (cl_sum)alloc->tasks *
		        cl_amount_or(cl_job_at(ledger, alloc->job)->request->requests, resource, 0);
	return used && used > cl_amount_or(machine, resource, CL_UNLIMITED) - reserved;
}

/* No machine has part of a CPU, so a table that says so lists what is allocatable. */
static bool
is_whole_machine(const struct cl_model *model, const struct cl_offer *offer)
{
	cl_sym type = cl_instance_type(&offer->node);

	return type && !offer->overhead.count &&
	       cl_amount_or(offer->node.capacity, CL_CPU, 0) % CL_UNIT == 0 &&
	       !CL_ANY(node, model->nodes,
	               !node->offer && !node->removed && cl_instance_type(node) == type);
}

void
cl_doubt_full_nodes(const struct cl_run *run)
{
	cl_ledger *ledger = run->ledger;
	const struct cl_model *model = ledger->model;

	for (cl_id id = 0; model->node_pools.count && id < ledger->node_count; id++) {
		struct cl_node node = *cl_node_at(ledger, id);
		cl_id offer =
			node.offer ? cl_model_find(model, CL_KIND_OFFER, node.offer) : CL_NONE;

		if (node.removed || offer == CL_NONE || !cl_pool_of(model, &node))
			continue;
		cl_amounts machine = model->offers.at[offer].node.capacity;
		cl_sym rule = cl_intern("whether its pods fit beside what Karpenter reserves");

		if ((lacks_room(ledger, id, machine, CL_CPU,
		                reserved_cpu(cl_amount_or(machine, CL_CPU, 0))) ||
		     lacks_room(ledger, id, machine, CL_MEMORY, reserved_memory(machine))) &&
		    !cl_syms_have(node.unmodelled, rule) &&
		    is_whole_machine(model, &model->offers.at[offer])) {
			node.unmodelled = cl_syms_with(node.unmodelled, rule);
			cl_set_node(ledger, id, &node);
			if (run->notes)
				cl_rest_on(model, run->notes, CL_NONE, (cl_ids){ &id, 1 }, CL_YES);
		}
	}
}
