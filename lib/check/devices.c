/*
 * Devices. Tasks that name their devices are put there. For those that name none, a bounded search
 * looks for any arrangement that holds them.
 */
#include <inttypes.h>
#include <stdio.h>

#include "check/sweep.h"

enum { SEARCH_STEPS = 20000, MOST_LOOSE_TASKS = 512 };

enum use { NO_DEVICE, WHOLE, SHARE, INSTANCE };

struct device {
	struct cl_device kind;
	cl_sum share, memory;
	uint64_t slots;
	int64_t whole, sharers, instances, compute;
	bool clash; /* two instances have a slot in common */
};

/* One node's devices, as they are being filled. */
struct node_devices {
	struct cl_sweep *sweep;
	const struct cl_node *node;
	const struct cl_interval *blamed;
	struct device at[CL_MAX_DEVICES];
	size_t count;
	bool partial; /* the node has more devices than can be numbered */
	CL_VEC(const struct cl_request *) loose; /* a task each, with no device named */
	int64_t steps;
	struct cl_map hopeless; /* the nodes whose loose tasks have already found no arrangement */
};

struct devices {
	CL_VEC(cl_id_vec) intervals; /* by node; some may have ended */
	struct cl_map judged;
	struct node_devices node_devices;
};

static cl_qty
asked(const struct cl_request *request)
{
	return request->device_resource == CL_NONE
	               ? 0
	               : cl_amount_or(request->requests, request->device_resource, 0);
}

static enum use
use_of(const struct cl_request *request)
{
	if (request->device_profile)
		return INSTANCE;
	if (asked(request) >= CL_UNIT)
		return WHOLE;
	return asked(request) || request->device_memory ? SHARE : NO_DEVICE;
}

/* Whole devices of any kind, unnamed, on their own need only the count that capacity checks. */
static bool
is_particular(const struct cl_interval *interval, const struct cl_request *request)
{
	return interval->entry.devices || use_of(request) == SHARE || use_of(request) == INSTANCE ||
	       (use_of(request) == WHOLE && (request->device_memory || request->device_within));
}

static bool
open_devices(struct cl_sweep *sweep, void *state)
{
	struct devices *devices = state;

	devices->node_devices.sweep = sweep;
	CL_EACH (interval, sweep->intervals)
		if (is_particular(interval, cl_interval_job(sweep, interval)->request)) {
			CL_EXTEND(devices->intervals, sweep->model->nodes.count);
			return true;
		}
	return false;
}

static void
count_devices(struct cl_sweep *sweep, void *state, const struct cl_endpoint *endpoint)
{
	struct devices *devices = state;

	if (endpoint->sign > 0 && cl_interval_node(sweep, endpoint->interval) &&
	    use_of(endpoint->job->request) != NO_DEVICE)
		CL_PUSH(devices->intervals.at[endpoint->interval->entry.node],
		        (cl_id)(endpoint->interval - sweep->intervals.at));
}

/* The resource that a request takes, if the node only counts it; CL_NONE for described devices. */
static cl_id
counted_resource(const struct cl_node *node, cl_id resource)
{
	if (CL_ANY(device, node->devices, device->resource == resource))
		return CL_NONE;
	return resource;
}

/* Numbers the node's described devices, or those of a resource that it only counts. */
static void
lay_out(struct node_devices *node_devices, const struct cl_node *node, cl_id counted)
{
	cl_sum total = 0;

	node_devices->node = node;
	node_devices->count = 0;
	node_devices->loose.count = 0;
	node_devices->steps = SEARCH_STEPS;
	CL_EACH (amount, node->capacity)
		if (cl_resource_is_device(amount->resource) &&
		    counted_resource(node, (cl_id)amount->resource) == counted)
			total += amount->value / CL_UNIT;
	CL_EACH (device, node->devices)
		if (counted == CL_NONE && node_devices->count < CL_MAX_DEVICES)
			node_devices->at[node_devices->count++] =
				(struct device){ .kind = *device };
	while (counted != CL_NONE && node_devices->count < CL_MIN(total, CL_MAX_DEVICES))
		node_devices->at[node_devices->count++] =
			(struct device){ .kind = { .resource = counted, .memory = CL_UNSET } };
	node_devices->partial = total > (cl_sum)node_devices->count;
}

static const struct cl_mig_profile *
profile_on(const struct device *device, const struct cl_request *request)
{
	return device->kind.mig ? cl_mig_profile(device->kind.mig, request->device_profile) : NULL;
}

/* Why the device could not serve the request even if it were idle, or NULL. */
static const char *
unsuited(const struct device *device, const struct cl_request *request)
{
	if (request->device_resource != CL_NONE &&
	    device->kind.resource != request->device_resource)
		return "is of another resource";
	if (request->device_profile)
		return profile_on(device, request) ? NULL : "does not offer its MIG profile";
	if (request->device_memory && request->device_memory > device->kind.memory)
		return "is not known to have the memory that it asks for";
	return NULL;
}

static uint64_t
slots_at(const struct cl_mig_profile *profile, int64_t slot)
{
	return (profile->size >= 64 ? UINT64_MAX : (UINT64_C(1) << profile->size) - 1) << slot;
}

static void
load(struct device *device, const struct cl_request *request, int64_t tasks, int64_t slot)
{
	const struct cl_mig_profile *profile = profile_on(device, request);

	if (use_of(request) == WHOLE) {
		device->whole++;
	} else if (use_of(request) == SHARE) {
		device->sharers += tasks;
		device->share += (cl_sum)tasks * asked(request);
		device->memory += (cl_sum)tasks * request->device_memory;
	} else {
		device->instances += tasks;
		device->compute += tasks * profile->compute;
		device->clash |=
			slot >= 0 && (tasks > 1 || device->slots & slots_at(profile, slot));
		device->slots |= slot >= 0 ? slots_at(profile, slot) : 0;
	}
}

/* What is wrong with a device's load, or NULL. */
static const char *
overloaded(const struct device *device)
{
	if (device->whole && device->whole + device->sharers + device->instances > 1)
		return "is given whole to one task, and to another too";
	if (device->sharers && device->instances)
		return "holds both MIG instances and fractions";
	if (device->clash)
		return "has two MIG instances in one slot";
	if (device->instances && device->compute > device->kind.mig->compute)
		return "has too few compute slices for its MIG instances";
	if (device->share > CL_UNIT || device->memory > CL_MAX(device->kind.memory, 0))
		return "is overfull";
	return NULL;
}

/* Devices without the label are one group. */
static cl_sym
group_of(const struct device *device, const struct cl_request *request)
{
	return cl_label_value(device->kind.labels, request->device_within);
}

/* Why the interval cannot have this device of those that it names, or NULL. */
static const char *
misnamed(const struct node_devices *node_devices, const struct cl_interval *interval,
         const struct cl_request *request, size_t index)
{
	const struct device *device = &node_devices->at[index];
	int64_t slot = interval->entry.slot;

	if (index >= node_devices->count)
		return "does not exist";
	if (unsuited(device, request))
		return unsuited(device, request);
	if (use_of(request) == INSTANCE && slot >= 0 &&
	    (slot >= 64 || !(profile_on(device, request)->starts >> slot & 1)))
		return "cannot start its MIG profile at that slot";

	return NULL;
}

/* Each task's devices are in one group, so every group gives a whole number of tasks. */
static bool
splits_a_task(const struct node_devices *node_devices, uint64_t named,
              const struct cl_request *request)
{
	for (size_t i = 0; i < node_devices->count; i++) {
		int64_t alike = 0;

		for (size_t j = 0; j < node_devices->count && (named >> i & 1); j++)
			alike +=
				(named >> j & 1) && group_of(&node_devices->at[i], request) ==
							    group_of(&node_devices->at[j], request);
		if (alike % CL_MAX(asked(request) / CL_UNIT, 1))
			return true;
	}
	return false;
}

static void
put_named(struct node_devices *node_devices, const struct cl_interval *interval)
{
	const struct cl_job *job = cl_interval_job(node_devices->sweep, interval);
	const struct cl_request *request = job->request;
	struct cl_fault fault = cl_job_fault(job, "devices", 0);
	int64_t named = __builtin_popcountll(interval->entry.devices);
	cl_sum due = use_of(request) == WHOLE
	                     ? (cl_sum)interval->entry.tasks * (asked(request) / CL_UNIT)
	                     : 1;
	bool is_new = interval->phase == node_devices->sweep->phase;
	const char *node = cl_name(node_devices->node->name);

	if (is_new && (named > due || (named < due && !node_devices->partial)))
		cl_fault(node_devices->sweep, interval, fault,
		         "it names %" PRId64 " on node %s, and takes %" PRId64, named, node,
		         (int64_t)due);
	else if (is_new && use_of(request) == WHOLE && request->device_within &&
	         splits_a_task(node_devices, interval->entry.devices, request))
		cl_fault(node_devices->sweep, interval, fault,
		         "a task's devices on node %s are not in one %s", node,
		         cl_name(request->device_within));
	for (size_t i = 0; i < CL_MAX_DEVICES; i++) {
		if (!(interval->entry.devices >> i & 1))
			continue;
		const char *why = misnamed(node_devices, interval, request, i);
		if (!why)
			load(&node_devices->at[i], request, interval->entry.tasks,
			     interval->entry.slot);
		else if (is_new)
			cl_fault(node_devices->sweep, interval, fault, "device %zu of node %s %s",
			         i, node, why);
	}
}

static bool arrange(struct node_devices *, size_t task);

static bool
try_on(struct node_devices *node_devices, size_t task, struct device *device, int64_t slot)
{
	struct device before = *device;

	load(device, node_devices->loose.at[task], 1, slot);
	bool done = !overloaded(device) && arrange(node_devices, task + 1);
	*device = before;
	return done;
}

static bool
is_idle(const struct device *device)
{
	return !device->whole && !device->sharers && !device->instances;
}

/* Devices that are alike and loaded alike need trying only once. */
static bool
repeats(const struct node_devices *node_devices, size_t index)
{
	const struct device *a = &node_devices->at[index];

	for (const struct device *b = node_devices->at; b != a; b++)
		if (a->kind.resource == b->kind.resource && a->kind.memory == b->kind.memory &&
		    a->kind.mig == b->kind.mig && a->kind.labels.at == b->kind.labels.at &&
		    a->share == b->share && a->memory == b->memory && a->slots == b->slots &&
		    a->whole == b->whole && a->instances == b->instances &&
		    is_idle(a) == is_idle(b))
			return true;
	return false;
}

/* Gives a task its remaining whole devices, from index on, in the group of its first. */
static bool
arrange_whole(struct node_devices *node_devices, size_t task, int64_t wanted, size_t index,
              cl_sym group)
{
	const struct cl_request *request = node_devices->loose.at[task];

	if (!wanted)
		return arrange(node_devices, task + 1);
	for (; index < node_devices->count && node_devices->steps > 0; index++) {
		struct device *device = &node_devices->at[index];
		cl_sym its = group_of(device, request);

		if (!is_idle(device) || unsuited(device, request) ||
		    (group != CL_NONE && its != group) || repeats(node_devices, index))
			continue;
		node_devices->steps--;
		device->whole++;
		bool done = arrange_whole(node_devices, task, wanted - 1, index + 1, its);
		device->whole--;
		if (done)
			return true;
	}
	return false;
}

/* Whether the loose tasks from this one on can all be given devices. */
static bool
arrange(struct node_devices *node_devices, size_t task)
{
	if (task == node_devices->loose.count)
		return true;
	const struct cl_request *request = node_devices->loose.at[task];
	if (use_of(request) == WHOLE)
		return arrange_whole(node_devices, task, asked(request) / CL_UNIT, 0, CL_NONE);
	for (size_t i = 0; i < node_devices->count && node_devices->steps > 0; i++) {
		struct device *device = &node_devices->at[i];

		if (unsuited(device, request) || repeats(node_devices, i))
			continue;
		node_devices->steps--;
		if (use_of(request) == SHARE && try_on(node_devices, task, device, -1))
			return true;
		for (int64_t slot = 0; use_of(request) == INSTANCE && slot < 64; slot++)
			if (profile_on(device, request)->starts >> slot & 1 &&
			    try_on(node_devices, task, device, slot))
				return true;
	}
	return false;
}

/* The most demanding first. */
static int
compare_loose(const void *first, const void *second, void *context)
{
	const struct cl_request *a = *(const struct cl_request *const *)first;
	const struct cl_request *b = *(const struct cl_request *const *)second;

	if (!a->device_within != !b->device_within)
		return a->device_within ? -1 : 1;
	CL_ORDER_BY(asked(b), asked(a));
	return CL_COMPARE(b->device_memory, a->device_memory);
}

static void
judge_loose(struct node_devices *node_devices)
{
	struct cl_fault fault = cl_node_fault(node_devices->node, "devices", CL_MAX_DEVICES);

	cl_sort(node_devices->loose.at, node_devices->loose.count, sizeof(*node_devices->loose.at),
	        compare_loose, NULL);
	if (node_devices->loose.count <= MOST_LOOSE_TASKS && arrange(node_devices, 0))
		return;
	cl_map_put(&node_devices->hopeless, node_devices->node->name);
	fault.doubtful = node_devices->steps <= 0 || node_devices->loose.count > MOST_LOOSE_TASKS;
	cl_fault(node_devices->sweep, node_devices->blamed, fault,
	         fault.doubtful ? "the search for devices for the tasks that name none gave up"
	                        : "the tasks that name no device fit on its devices in no way");
}

static void
judge_load(struct node_devices *node_devices, size_t index)
{
	const struct device *device = &node_devices->at[index];
	struct cl_fault fault = cl_node_fault(node_devices->node, "devices", index);
	char lead[64];

	snprintf(lead, sizeof(lead), "the tasks on device %zu take", index);
	if (device->share > CL_UNIT)
		cl_fault_amount(node_devices->sweep, node_devices->blamed, fault,
		                device->kind.resource, lead, device->share, "its size", CL_UNIT);
	else if (device->memory > CL_MAX(device->kind.memory, 0))
		cl_fault_amount(node_devices->sweep, node_devices->blamed, fault, CL_MEMORY, lead,
		                device->memory, "its size", device->kind.memory);
	else if (overloaded(device))
		cl_fault(node_devices->sweep, node_devices->blamed, fault, "device %zu %s", index,
		         overloaded(device));
}

static void
add_loose(struct node_devices *node_devices, const struct cl_interval *interval,
          const struct cl_request *request)
{
	if (use_of(request) == WHOLE && node_devices->partial)
		return; /* it may have the devices that have no number */
	for (int32_t i = 0;
	     i < interval->entry.tasks && node_devices->loose.count <= MOST_LOOSE_TASKS; i++)
		CL_PUSH(node_devices->loose, request);
}

/* Faults that were there before the batch are not blamed on it. */
static void
judge_node(struct node_devices *node_devices, cl_id_vec *intervals, cl_id resource)
{
	const struct cl_sweep *sweep = node_devices->sweep;
	bool particular = false, adds_loose = false;
	bool sound = !cl_map_get(&node_devices->hopeless, node_devices->node->name);
	uint64_t touched = 0;
	size_t kept = 0;

	CL_EACH (id, *intervals) {
		const struct cl_interval *interval = &sweep->intervals.at[*id];
		const struct cl_request *request = cl_interval_job(sweep, interval)->request;

		if (interval->active)
			intervals->at[kept++] = *id;
		if (!interval->active ||
		    counted_resource(node_devices->node, request->device_resource) != resource)
			continue;
		particular |= is_particular(interval, request);
		if (interval->entry.devices)
			put_named(node_devices, interval);
		else
			add_loose(node_devices, interval, request);
		if (interval->phase == sweep->phase) {
			touched |= interval->entry.devices;
			adds_loose |= !interval->entry.devices;
		}
	}
	intervals->count = kept;
	for (size_t i = 0; i < node_devices->count; i++) {
		sound &= !overloaded(&node_devices->at[i]);
		if (touched >> i & 1)
			judge_load(node_devices, i);
	}
	if (particular && node_devices->loose.count && (sound || adds_loose))
		judge_loose(node_devices);
}

static void
judge_devices(struct cl_sweep *sweep, void *state, const struct cl_interval *interval)
{
	const struct cl_request *request = cl_interval_job(sweep, interval)->request;
	const struct cl_node *node = cl_interval_node(sweep, interval);
	struct devices *devices = state;

	if (!node || use_of(request) == NO_DEVICE)
		return;
	cl_id resource = counted_resource(node, request->device_resource);
	if (!cl_first_in_batch(sweep, &devices->judged, cl_pair(interval->entry.node, resource)))
		return;
	lay_out(&devices->node_devices, node, resource);
	devices->node_devices.blamed = interval;
	judge_node(&devices->node_devices, &devices->intervals.at[interval->entry.node], resource);
}

static void
close_devices(void *state)
{
	struct devices *devices = state;

	CL_EACH (intervals, devices->intervals)
		CL_VEC_FREE(*intervals);
	CL_VEC_FREE(devices->intervals);
	CL_VEC_FREE(devices->node_devices.loose);
	cl_map_free(&devices->judged);
	cl_map_free(&devices->node_devices.hopeless);
}

const struct cl_part cl_device_part = {
	.state_size = sizeof(struct devices),
	.open = open_devices,
	.count = count_devices,
	.judge = judge_devices,
	.close = close_devices,
};
