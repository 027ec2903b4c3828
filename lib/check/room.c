/* What jobs on one node compete for: its capacity, its ports, and having it alone. */
#include <inttypes.h>

#include "check/sweep.h"

struct lodgers {
	int64_t jobs, exclusive; /* daemons are not counted */
};

struct room {
	struct cl_counts used; /* by node and resource */
	struct lodgers *lodgers;
	struct cl_map port_numbers; /* for a node, protocol and number */
	struct cl_counts ports;     /* tasks, by that number and an address or ANY_ADDRESS */
	cl_id node;                 /* the one being charged */
};

#define ANY_ADDRESS CL_NONE

static bool
open_room(struct cl_sweep *sweep, void *state)
{
	struct room *room = state;

	room->lodgers = cl_alloc(sweep->model->nodes.count + 1, sizeof(*room->lodgers));
	return true;
}

static cl_id
number_port(struct room *room, cl_id node, const struct cl_port *port)
{
	cl_id kind = cl_number_key(&room->port_numbers,
	                           cl_pair(CL_NONE - (uint32_t)port->number - 1, port->protocol));

	return cl_number_key(&room->port_numbers, cl_pair(node, kind));
}

static void
charge_node(void *context, size_t resource, cl_sum change)
{
	struct room *room = context;

	cl_counts_add(&room->used, cl_pair(room->node, (uint32_t)resource), change);
}

static void
count_room(struct cl_sweep *sweep, void *state, const struct cl_turn *turn)
{
	const struct cl_terms *terms = turn->job->terms;
	struct cl_turn on_node = *turn;
	struct room *room = state;

	(void)sweep;
	room->node = turn->stay->spot.node;
	if (room->node == CL_NONE)
		return;
	on_node.turns_job = false; /* a job's charges take nothing from a node */
	cl_each_charge(&on_node, charge_node, room);
	if (turn->turns_node && !terms->daemon) {
		room->lodgers[room->node].jobs += turn->sign;
		room->lodgers[room->node].exclusive += terms->exclusive ? turn->sign : 0;
	}
	CL_EACH (port, terms->ports) {
		cl_id number = number_port(room, room->node, port);
		cl_sum change = (cl_sum)turn->sign * turn->stay->spot.tasks;

		cl_counts_add(&room->ports, cl_pair(number, port->address), change);
		cl_counts_add(&room->ports, cl_pair(number, ANY_ADDRESS), change);
	}
}

static void
judge_resource(struct cl_sweep *sweep, const struct room *room, const struct cl_stay *stay,
               size_t resource)
{
	const struct cl_node *node = cl_stay_node(sweep, stay);
	cl_qty capacity = cl_amount_or(node->capacity, resource, CL_UNSET);
	cl_sum used;

	if (capacity == CL_UNSET && (resource == CL_PODS || sweep->cluster_wide[resource]))
		return;
	capacity = CL_MAX(capacity, 0);
	used = cl_counts_get(&room->used, cl_pair(stay->spot.node, (uint32_t)resource));
	if (used > capacity)
		cl_fault_amount(sweep, stay, cl_node_fault(node, "capacity", resource), resource,
		                "its jobs request", used, "its capacity", capacity);
}

/* How many of one task's own ports are counted against this one. */
static int
own_claims(const struct cl_terms *terms, const struct cl_port *port)
{
	int claims = 0;

	CL_EACH (other, terms->ports)
		claims += other->number == port->number && other->protocol == port->protocol &&
		          (!other->address || !port->address || other->address == port->address);
	return claims;
}

static void
judge_port(struct cl_sweep *sweep, struct room *room, const struct cl_stay *stay,
           const struct cl_port *port)
{
	cl_id number = number_port(room, stay->spot.node, port);
	cl_sum claims = cl_counts_get(&room->ports, cl_pair(number, ANY_ADDRESS));
	struct cl_text *words;

	if (port->address)
		claims = cl_counts_get(&room->ports, cl_pair(number, 0)) +
		         cl_counts_get(&room->ports, cl_pair(number, port->address));
	if (claims <= own_claims(cl_stay_job(sweep, stay)->terms, port))
		return;
	words = cl_fault_begin(sweep, cl_node_fault(cl_stay_node(sweep, stay), "ports", number));
	if (!words)
		return;
	cl_text_printf(words, "%" PRId64 " tasks claim port ", (int64_t)claims);
	cl_text_port(words, port);
	cl_fault_end(sweep, stay);
}

static void
judge_room(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	const struct cl_job *job = cl_stay_job(sweep, stay);
	const struct cl_node *node = cl_stay_node(sweep, stay);
	struct room *room = state;
	struct lodgers lodgers;

	if (!node)
		return;
	CL_EACH (amount, job->size->requests)
		if (amount->value)
			judge_resource(sweep, room, stay, amount->resource);
	CL_EACH (amount, job->size->node_requests)
		if (amount->value)
			judge_resource(sweep, room, stay, amount->resource);
	judge_resource(sweep, room, stay, CL_PODS);
	CL_EACH (port, job->terms->ports)
		judge_port(sweep, room, stay, port);
	lodgers = room->lodgers[stay->spot.node];
	if (!job->terms->daemon && lodgers.exclusive && lodgers.jobs > 1)
		cl_fault(sweep, stay, cl_node_fault(node, "exclusive", 0),
		         "%" PRId64 " jobs share it, and %" PRId64 " must have it alone",
		         lodgers.jobs, lodgers.exclusive);
}

static void
close_room(void *state)
{
	struct room *room = state;

	cl_counts_free(&room->used);
	cl_counts_free(&room->ports);
	cl_map_free(&room->port_numbers);
	free(room->lodgers);
}

const struct cl_part cl_room_part = {
	.state_size = sizeof(struct room),
	.open = open_room,
	.count = count_room,
	.judge = judge_room,
	.close = close_room,
};
