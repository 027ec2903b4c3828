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
struct board {
	struct cl_sweep *sweep;
	const struct cl_node *node;
	const struct cl_stay *blamed;
	struct device at[CL_MAX_DEVICES];
	size_t count;
	bool partial;                         /* the node has more devices than can be numbered */
	CL_VEC(const struct cl_size *) loose; /* a task each, with no device named */
	int64_t steps;
	struct cl_map hopeless; /* the nodes whose loose tasks have already found no arrangement */
};

struct devices {
	CL_VEC(cl_id_vec) stays; /* by node; some may have ended */
	struct cl_map judged;
	struct board board;
};

static cl_qty
asked(const struct cl_size *size)
{
	return size->device_resource == CL_NONE
	               ? 0
	               : cl_amount_or(size->requests, size->device_resource, 0);
}

static enum use
use_of(const struct cl_size *size)
{
	if (size->device_profile)
		return INSTANCE;
	if (asked(size) >= CL_UNIT)
		return WHOLE;
	return asked(size) || size->device_memory ? SHARE : NO_DEVICE;
}

/* Whole devices of any kind, unnamed, on their own need only the count that capacity checks. */
static bool
is_particular(const struct cl_stay *stay, const struct cl_size *size)
{
	return stay->spot.devices || use_of(size) == SHARE || use_of(size) == INSTANCE ||
	       (use_of(size) == WHOLE && (size->device_memory || size->device_within));
}

static bool
open_devices(struct cl_sweep *sweep, void *state)
{
	struct devices *devices = state;

	devices->board.sweep = sweep;
	CL_EACH (stay, sweep->stays)
		if (is_particular(stay, cl_stay_job(sweep, stay)->size)) {
			CL_EXTEND(devices->stays, sweep->model->nodes.count);
			return true;
		}
	return false;
}

static void
count_devices(struct cl_sweep *sweep, void *state, const struct cl_turn *turn)
{
	struct devices *devices = state;

	if (turn->sign > 0 && cl_stay_node(sweep, turn->stay) &&
	    use_of(turn->job->size) != NO_DEVICE)
		CL_PUSH(devices->stays.at[turn->stay->spot.node],
		        (cl_id)(turn->stay - sweep->stays.at));
}

/* The resource that a size takes, if the node only counts it; CL_NONE for described devices. */
static cl_id
counted_resource(const struct cl_node *node, cl_id resource)
{
	CL_EACH (device, node->devices)
		if (device->resource == resource)
			return CL_NONE;
	return resource;
}

/* Numbers the node's described devices, or those of a resource that it only counts. */
static void
lay_out(struct board *board, const struct cl_node *node, cl_id counted)
{
	cl_sum total = 0;

	board->node = node;
	board->count = 0;
	board->loose.count = 0;
	board->steps = SEARCH_STEPS;
	CL_EACH (amount, node->capacity)
		if (cl_resource_is_device(amount->resource) &&
		    counted_resource(node, (cl_id)amount->resource) == counted)
			total += amount->value / CL_UNIT;
	CL_EACH (device, node->devices)
		if (counted == CL_NONE && board->count < CL_MAX_DEVICES)
			board->at[board->count++] = (struct device){ .kind = *device };
	while (counted != CL_NONE && board->count < CL_MIN(total, CL_MAX_DEVICES))
		board->at[board->count++] =
			(struct device){ .kind = { .resource = counted, .memory = CL_UNSET } };
	board->partial = total > (cl_sum)board->count;
}

static const struct cl_mig_profile *
profile_on(const struct device *device, const struct cl_size *size)
{
	return device->kind.mig ? cl_mig_profile(device->kind.mig, size->device_profile) : NULL;
}

/* Why the device could not serve the size even if it were idle, or NULL. */
static const char *
unsuited(const struct device *device, const struct cl_size *size)
{
	if (size->device_resource != CL_NONE && device->kind.resource != size->device_resource)
		return "is of another resource";
	if (size->device_profile)
		return profile_on(device, size) ? NULL : "does not offer its MIG profile";
	if (size->device_memory && size->device_memory > device->kind.memory)
		return "is not known to have the memory that it asks for";
	return NULL;
}

static uint64_t
slots_at(const struct cl_mig_profile *profile, int64_t slot)
{
	return (profile->size >= 64 ? UINT64_MAX : (UINT64_C(1) << profile->size) - 1) << slot;
}

static void
load(struct device *device, const struct cl_size *size, int64_t tasks, int64_t slot)
{
	const struct cl_mig_profile *profile = profile_on(device, size);

	if (use_of(size) == WHOLE) {
		device->whole++;
	} else if (use_of(size) == SHARE) {
		device->sharers += tasks;
		device->share += (cl_sum)tasks * asked(size);
		device->memory += (cl_sum)tasks * size->device_memory;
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
group_of(const struct device *device, const struct cl_size *size)
{
	return cl_label_value(device->kind.labels, size->device_within);
}

/* Why the stay cannot have this device of those that it names, or NULL. */
static const char *
misnamed(const struct board *board, const struct cl_stay *stay, const struct cl_size *size,
         size_t index)
{
	const struct device *device = &board->at[index];
	int64_t slot = stay->spot.slot;

	if (index >= board->count)
		return "does not exist";
	if (unsuited(device, size))
		return unsuited(device, size);
	if (use_of(size) == INSTANCE && slot >= 0 &&
	    (slot >= 64 || !(profile_on(device, size)->starts >> slot & 1)))
		return "cannot start its MIG profile at that slot";

	return NULL;
}

/* Each task's devices are in one group, so every group gives a whole number of tasks. */
static bool
splits_a_task(const struct board *board, uint64_t named, const struct cl_size *size)
{
	for (size_t i = 0; i < board->count; i++) {
		int64_t alike = 0;

		for (size_t j = 0; j < board->count && (named >> i & 1); j++)
			alike += (named >> j & 1) &&
			         group_of(&board->at[i], size) == group_of(&board->at[j], size);
		if (alike % (asked(size) / CL_UNIT))
			return true;
	}
	return false;
}

static void
put_named(struct board *board, const struct cl_stay *stay)
{
	const struct cl_job *job = cl_stay_job(board->sweep, stay);
	const struct cl_size *size = job->size;
	struct cl_fault fault = cl_job_fault(job, "devices", 0);
	int64_t named = __builtin_popcountll(stay->spot.devices);
	cl_sum due = use_of(size) == WHOLE ? (cl_sum)stay->spot.tasks * (asked(size) / CL_UNIT) : 1;
	bool is_new = stay->phase == board->sweep->phase;
	const char *node = cl_name(board->node->name);

	if (is_new && (named > due || (named < due && !board->partial)))
		cl_fault(board->sweep, stay, fault,
		         "it names %" PRId64 " on node %s, and takes %" PRId64, named, node,
		         (int64_t)due);
	else if (is_new && use_of(size) == WHOLE && size->device_within &&
	         splits_a_task(board, stay->spot.devices, size))
		cl_fault(board->sweep, stay, fault, "a task's devices on node %s are not in one %s",
		         node, cl_name(size->device_within));
	for (size_t i = 0; i < CL_MAX_DEVICES; i++) {
		const char *why;

		if (!(stay->spot.devices >> i & 1))
			continue;
		why = misnamed(board, stay, size, i);
		if (!why)
			load(&board->at[i], size, stay->spot.tasks, stay->spot.slot);
		else if (is_new)
			cl_fault(board->sweep, stay, fault, "device %zu of node %s %s", i, node,
			         why);
	}
}

static bool arrange(struct board *, size_t task);

static bool
try_on(struct board *board, size_t task, struct device *device, int64_t slot)
{
	struct device before = *device;
	bool done;

	load(device, board->loose.at[task], 1, slot);
	done = !overloaded(device) && arrange(board, task + 1);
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
repeats(const struct board *board, size_t index)
{
	const struct device *a = &board->at[index];

	for (const struct device *b = board->at; b != a; b++)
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
arrange_whole(struct board *board, size_t task, int64_t wanted, size_t index, cl_sym group)
{
	const struct cl_size *size = board->loose.at[task];

	if (!wanted)
		return arrange(board, task + 1);
	for (; index < board->count && board->steps > 0; index++) {
		struct device *device = &board->at[index];
		cl_sym its = group_of(device, size);
		bool done;

		if (!is_idle(device) || unsuited(device, size) ||
		    (group != CL_NONE && its != group) || repeats(board, index))
			continue;
		board->steps--;
		device->whole++;
		done = arrange_whole(board, task, wanted - 1, index + 1, its);
		device->whole--;
		if (done)
			return true;
	}
	return false;
}

/* Whether the loose tasks from this one on can all be given devices. */
static bool
arrange(struct board *board, size_t task)
{
	const struct cl_size *size;

	if (task == board->loose.count)
		return true;
	size = board->loose.at[task];
	if (use_of(size) == WHOLE)
		return arrange_whole(board, task, asked(size) / CL_UNIT, 0, CL_NONE);
	for (size_t i = 0; i < board->count && board->steps > 0; i++) {
		struct device *device = &board->at[i];

		if (unsuited(device, size) || repeats(board, i))
			continue;
		board->steps--;
		if (use_of(size) == SHARE && try_on(board, task, device, -1))
			return true;
		for (int64_t slot = 0; use_of(size) == INSTANCE && slot < 64; slot++)
			if (profile_on(device, size)->starts >> slot & 1 &&
			    try_on(board, task, device, slot))
				return true;
	}
	return false;
}

/* The most demanding first. */
static int
compare_loose(const void *first, const void *second, void *context)
{
	const struct cl_size *a = *(const struct cl_size *const *)first;
	const struct cl_size *b = *(const struct cl_size *const *)second;

	(void)context;
	if (!a->device_within != !b->device_within)
		return a->device_within ? -1 : 1;
	if (asked(a) != asked(b))
		return CL_COMPARE(asked(b), asked(a));
	return CL_COMPARE(b->device_memory, a->device_memory);
}

static void
judge_loose(struct board *board)
{
	struct cl_fault fault = cl_node_fault(board->node, "devices", CL_MAX_DEVICES);

	cl_sort(board->loose.at, board->loose.count, sizeof(*board->loose.at), compare_loose, NULL);
	if (board->loose.count <= MOST_LOOSE_TASKS && arrange(board, 0))
		return;
	cl_map_put(&board->hopeless, board->node->name);
	fault.doubtful = board->steps <= 0 || board->loose.count > MOST_LOOSE_TASKS;
	cl_fault(board->sweep, board->blamed, fault,
	         fault.doubtful ? "the search for devices for the tasks that name none gave up"
	                        : "the tasks that name no device fit on its devices in no way");
}

static void
judge_load(struct board *board, size_t index)
{
	const struct device *device = &board->at[index];
	struct cl_fault fault = cl_node_fault(board->node, "devices", index);
	char lead[64];

	snprintf(lead, sizeof(lead), "the tasks on device %zu take", index);
	if (device->share > CL_UNIT)
		cl_fault_amount(board->sweep, board->blamed, fault, device->kind.resource, lead,
		                device->share, "its size", CL_UNIT);
	else if (device->memory > CL_MAX(device->kind.memory, 0))
		cl_fault_amount(board->sweep, board->blamed, fault, CL_MEMORY, lead, device->memory,
		                "its size", device->kind.memory);
	else if (overloaded(device))
		cl_fault(board->sweep, board->blamed, fault, "device %zu %s", index,
		         overloaded(device));
}

static void
add_loose(struct board *board, const struct cl_stay *stay, const struct cl_size *size)
{
	if (use_of(size) == WHOLE && board->partial)
		return; /* it may have the devices that have no number */
	for (int32_t i = 0; i < stay->spot.tasks && board->loose.count <= MOST_LOOSE_TASKS; i++)
		CL_PUSH(board->loose, size);
}

/* Faults that were there before the batch are not laid at its door. */
static void
judge_node(struct board *board, cl_id_vec *stays, cl_id resource)
{
	const struct cl_sweep *sweep = board->sweep;
	bool particular = false, adds_loose = false;
	bool sound = !cl_map_get(&board->hopeless, board->node->name);
	uint64_t touched = 0;
	size_t kept = 0;

	CL_EACH (id, *stays) {
		const struct cl_stay *stay = &sweep->stays.at[*id];
		const struct cl_size *size = cl_stay_job(sweep, stay)->size;

		if (stay->active)
			stays->at[kept++] = *id;
		if (!stay->active ||
		    counted_resource(board->node, size->device_resource) != resource)
			continue;
		particular |= is_particular(stay, size);
		if (stay->spot.devices)
			put_named(board, stay);
		else
			add_loose(board, stay, size);
		if (stay->phase == sweep->phase) {
			touched |= stay->spot.devices;
			adds_loose |= !stay->spot.devices;
		}
	}
	stays->count = kept;
	for (size_t i = 0; i < board->count; i++) {
		sound &= !overloaded(&board->at[i]);
		if (touched >> i & 1)
			judge_load(board, i);
	}
	if (particular && board->loose.count && (sound || adds_loose))
		judge_loose(board);
}

static void
judge_devices(struct cl_sweep *sweep, void *state, const struct cl_stay *stay)
{
	const struct cl_size *size = cl_stay_job(sweep, stay)->size;
	const struct cl_node *node = cl_stay_node(sweep, stay);
	struct devices *devices = state;
	cl_id resource;

	if (!node || use_of(size) == NO_DEVICE)
		return;
	resource = counted_resource(node, size->device_resource);
	if (!cl_first_in_batch(sweep, &devices->judged, cl_pair(stay->spot.node, resource)))
		return;
	lay_out(&devices->board, node, resource);
	devices->board.blamed = stay;
	judge_node(&devices->board, &devices->stays.at[stay->spot.node], resource);
}

static void
close_devices(void *state)
{
	struct devices *devices = state;

	CL_EACH (stays, devices->stays)
		CL_VEC_FREE(*stays);
	CL_VEC_FREE(devices->stays);
	CL_VEC_FREE(devices->board.loose);
	cl_map_free(&devices->judged);
	cl_map_free(&devices->board.hopeless);
}

const struct cl_part cl_device_part = {
	.state_size = sizeof(struct devices),
	.open = open_devices,
	.count = count_devices,
	.judge = judge_devices,
	.close = close_devices,
};
