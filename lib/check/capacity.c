/* What jobs on one node compete for: its capacity, its ports, and having it alone. */
#include <inttypes.h>

#include "check/sweep.h"

struct occupants {
	int64_t jobs, exclusive; /* daemons are not counted */
};

struct node_use {
	struct cl_counts used; /* by node and resource */
	struct occupants *occupants;
	struct cl_map port_numbers; /* for a node, protocol and number */
	struct cl_counts ports;     /* tasks, by that number and an address or ANY_ADDRESS */
	cl_id node;                 /* the one being charged */
};

#define ANY_ADDRESS CL_NONE

static bool
open_capacity(struct cl_sweep *sweep, void *state)
{
	struct node_use *in_use = state;

	in_use->occupants = cl_calloc(sweep->model->nodes.count + 1, sizeof(*in_use->occupants));
	return true;
}

static cl_id
number_port(struct node_use *in_use, cl_id node, const struct cl_port *port)
{
	cl_id kind = cl_number_key(&in_use->port_numbers,
	                           cl_pair(CL_NONE - (uint32_t)port->number - 1, port->protocol));

	return cl_number_key(&in_use->port_numbers, cl_pair(node, kind));
}

static void
charge_node(void *context, size_t resource, cl_sum change)
{
	struct node_use *in_use = context;

	cl_counts_add(&in_use->used, cl_pair(in_use->node, (uint32_t)resource), change);
}

static void
count_capacity(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	const struct cl_constraints *constraints = endpoint->job->constraints;
	struct cl_endpoint on_node = *endpoint;
	struct node_use *in_use = state;

	in_use->node = endpoint->interval->entry.node;
	if (in_use->node == CL_NONE)
		return;
	on_node.toggles_job = false; /* a job's charges take nothing from a node */
	cl_each_charge(&on_node, charge_node, in_use);
	if (endpoint->toggles_node && !constraints->daemon && !cl_is_suspended(endpoint->job)) {
		in_use->occupants[in_use->node].jobs += endpoint->sign;
		in_use->occupants[in_use->node].exclusive +=
			constraints->exclusive ? endpoint->sign : 0;
	}
	CL_EACH (port, constraints->ports) {
		cl_id number = number_port(in_use, in_use->node, port);
		cl_sum change = (cl_sum)endpoint->sign * endpoint->interval->entry.tasks;

		cl_counts_add(&in_use->ports, cl_pair(number, port->address), change);
		cl_counts_add(&in_use->ports, cl_pair(number, ANY_ADDRESS), change);
	}
}

static void
judge_resource(struct cl_sweep *sweep, const struct node_use *in_use,
               const struct cl_interval *interval, size_t resource)
{
	const struct cl_node *node = cl_interval_node(sweep, interval);
	cl_qty capacity = cl_amount_or(node->capacity, resource, CL_UNSET);

	if (capacity == CL_UNSET && (resource == CL_PODS || sweep->cluster_wide[resource]))
		return;
	capacity = CL_MAX(capacity, 0);
	cl_sum used =
		cl_counts_get(&in_use->used, cl_pair(interval->entry.node, (uint32_t)resource));
	if (used > capacity)
		cl_fault_amount(sweep, interval, cl_node_fault(node, "capacity", resource),
		                resource, "its jobs request", used, "its capacity", capacity);
}

/* How many of one task's own ports are counted against this one. */
static int
own_uses(const struct cl_constraints *constraints, const struct cl_port *port)
{
	int uses = 0;

	CL_EACH (other, constraints->ports)
		uses += other->number == port->number && other->protocol == port->protocol &&
		        (!other->address || !port->address || other->address == port->address);
	return uses;
}

static void
judge_port(struct cl_sweep *sweep, struct node_use *in_use, const struct cl_interval *interval,
           const struct cl_port *port)
{
	cl_id number = number_port(in_use, interval->entry.node, port);
	cl_sum uses = cl_counts_get(&in_use->ports, cl_pair(number, ANY_ADDRESS));

	if (port->address)
		uses = cl_counts_get(&in_use->ports, cl_pair(number, 0)) +
		       cl_counts_get(&in_use->ports, cl_pair(number, port->address));
	if (uses <= own_uses(cl_interval_job(sweep, interval)->constraints, port) ||
	    !cl_is_filtered(sweep, cl_interval_job(sweep, interval), CL_FILTER_PORTS))
		return;
	struct cl_text *words = cl_fault_begin(
		sweep, cl_node_fault(cl_interval_node(sweep, interval), "ports", number));
	if (!words)
		return;
	cl_text_printf(words, "%" PRId64 " tasks claim port ", (int64_t)uses);
	cl_text_port(words, port);
	cl_fault_end(sweep, interval);
}

static void
judge_capacity(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(sweep, interval);
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct node_use *in_use = state;

	if (!node)
		return;
	CL_EACH (amount, job->request->requests)
		if (amount->value)
			judge_resource(sweep, in_use, interval, amount->resource);
	CL_EACH (amount, job->request->node_requests)
		if (amount->value)
			judge_resource(sweep, in_use, interval, amount->resource);
	judge_resource(sweep, in_use, interval, CL_PODS);
	CL_EACH (port, job->constraints->ports)
		judge_port(sweep, in_use, interval, port);
	struct occupants occupants = in_use->occupants[interval->entry.node];
	if (!job->constraints->daemon && occupants.exclusive && occupants.jobs > 1)
		cl_fault(sweep, interval, cl_node_fault(node, "exclusive", 0),
		         "%" PRId64 " jobs share it, and %" PRId64 " must have it alone",
		         occupants.jobs, occupants.exclusive);
}

static void
close_capacity(void *state)
{
	struct node_use *in_use = state;

	cl_counts_free(&in_use->used);
	cl_counts_free(&in_use->ports);
	cl_map_free(&in_use->port_numbers);
	free(in_use->occupants);
}

const struct cl_part cl_capacity_part = {
	.state_size = sizeof(struct node_use),
	.open = open_capacity,
	.count = count_capacity,
	.judge = judge_capacity,
	.close = close_capacity,
};
