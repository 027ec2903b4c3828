/* Device use is read off a node's few allocations when needed, so it has no counters to undo. */
#include "ledger/devices.h"

#include "ledger/claims.h"
#include "ledger/volumes.h"

enum cl_device_use
cl_device_use_of(const struct cl_request *request)
{
	if (request->device_profile)
		return CL_MIG_INSTANCE;
	if (cl_device_request(request) >= CL_UNIT)
		return CL_WHOLE_DEVICES;
	return cl_device_request(request) > 0 || request->device_memory ? CL_SHARED_DEVICE
	                                                                : CL_NO_DEVICE;
}

uint64_t
cl_devices_kept(const struct cl_request *request, uint64_t devices, int32_t tasks)
{
	if (cl_device_use(request) != CL_WHOLE_DEVICES)
		return devices;
	while (__builtin_popcountll(devices) > cl_device_request(request) / CL_UNIT * tasks)
		devices &= ~(UINT64_C(1) << (63 - __builtin_clzll(devices)));
	return devices;
}

static cl_id
first_device_resource(const struct cl_node *node)
{
	if (node->devices.count)
		return (cl_id)node->devices.at[0].resource;
	CL_EACH (amount, node->capacity)
		if (amount->value > 0 && cl_resource_is_device(amount->resource))
			return (cl_id)amount->resource;
	return CL_NONE;
}

static void
list_devices(const struct cl_node *node, struct cl_node_devices *view)
{
	view->idle =
		cl_node_is_up(node) ? cl_amount_or(node->capacity, view->resource, 0) / CL_UNIT : 0;
	view->described = false;
	CL_EACH (device, node->devices)
		view->described |= device->resource == view->resource;
	view->count = view->described ? node->devices.count : (size_t)view->idle;
	view->count = cl_node_is_up(node) ? CL_MIN(view->count, (size_t)CL_MAX_DEVICES) : 0;
	for (size_t i = 0; i < view->count; i++)
		view->at[i] = (struct cl_device_state){
			.resource = view->described ? node->devices.at[i].resource : view->resource
		};
}

static void
occupy(const cl_ledger *ledger, struct cl_node_devices *view, size_t index,
       const struct cl_alloc *alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	struct cl_device_state *state = &view->at[index];
	const struct cl_device *device = cl_device_at(ledger, view, index);

	view->idle -= !state->busy && state->resource == view->resource;
	state->busy = true;
	if (cl_device_use(request) == CL_WHOLE_DEVICES) {
		state->share += CL_UNIT;
		state->memory += device && device->memory != CL_UNSET ? device->memory : 0;
	} else if (cl_device_use(request) == CL_SHARED_DEVICE) {
		state->share += cl_device_request(request) * alloc->tasks;
		state->memory += request->device_memory * alloc->tasks;
	} else if (device && device->mig) {
		cl_mig_add(&state->mig, device->mig, request->device_profile, alloc->slot);
	}
}

static void
add_alloc(const cl_ledger *ledger, struct cl_node_devices *view, const struct cl_alloc *alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	bool same_kind = request->device_resource == view->resource;
	int64_t named = 0;

	if (cl_device_use(request) == CL_NO_DEVICE || (!view->described && !same_kind))
		return;
	CL_EACH_BIT (index, &alloc->devices, 1)
		if (index < view->count) {
			occupy(ledger, view, index, alloc);
			named++;
		}
	if (cl_device_use(request) == CL_WHOLE_DEVICES && same_kind)
		view->idle -=
			CL_MAX(cl_device_request(request) / CL_UNIT * alloc->tasks - named, 0);
}

void
cl_node_devices(const cl_ledger *ledger, cl_id id, cl_id resource, const struct cl_window *window,
                struct cl_node_devices *view)
{
	const struct cl_node *node = cl_node_at(ledger, id);

	view->node = id;
	view->resource = resource != CL_NONE ? resource : first_device_resource(node);
	list_devices(node, view);
	if (window)
		CL_EACH_NODE_ALLOC (alloc, ledger, id)
			if (cl_alloc_meets(alloc, *window))
				add_alloc(ledger, view, alloc);
}

/* Whether the device is of the right kind and size, whatever is on it. */
static bool
suits(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index,
      const struct cl_request *request)
{
	const struct cl_device *device = cl_device_at(ledger, view, index);

	if (request->device_resource != CL_NONE &&
	    view->at[index].resource != request->device_resource)
		return false;
	if (request->device_profile)
		return device && device->mig &&
		       cl_mig_profile(device->mig, request->device_profile);
	return !request->device_memory || (device && device->memory >= request->device_memory);
}

/* Tasks that share a device or take a MIG instance, on one device. */
static int64_t
max_tasks_on(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index,
             const struct cl_request *request)
{
	const struct cl_device_state *state = &view->at[index];
	const struct cl_device *device = cl_device_at(ledger, view, index);
	int64_t max_tasks = INT32_MAX;

	if (!suits(ledger, view, index, request))
		return 0;
	if (request->device_profile)
		return state->share || state->memory ? 0
		                                     : cl_mig_max_tasks(&state->mig, device->mig,
		                                                        request->device_profile);
	if (state->mig.slots || state->share >= CL_UNIT)
		return 0;
	if (cl_device_request(request))
		max_tasks = (CL_UNIT - state->share) / cl_device_request(request);
	if (request->device_memory)
		max_tasks = CL_MIN(max_tasks,
		                   (device->memory - state->memory) / request->device_memory);
	return CL_MAX(max_tasks, 0);
}

/* An untouched device may stand for a whole one that is held without a number. */
static bool
is_spoken_for(const struct cl_node_devices *view, size_t index, int64_t idle)
{
	return !view->at[index].busy && view->at[index].resource == view->resource && idle <= 0;
}

bool
cl_device_takes(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index,
                const struct cl_request *request)
{
	return !is_spoken_for(view, index, view->idle) &&
	       max_tasks_on(ledger, view, index, request) > 0;
}

static struct cl_device_slack
slack_of(const cl_ledger *ledger, cl_id node)
{
	struct cl_node_devices view;

	cl_node_devices(ledger, node, CL_NONE, &(struct cl_window){ 0 }, &view);
	struct cl_device_slack slack = { .stamp = ledger->epoch + 1, .resource = view.resource };

	for (size_t i = 0; i < view.count; i++) {
		const struct cl_device_state *state = &view.at[i];
		const struct cl_device *device = cl_device_at(ledger, &view, i);

		if (!state->mig.slots && state->share < CL_UNIT) {
			slack.share = CL_MAX(slack.share, CL_UNIT - state->share);
			if (device && device->memory != CL_UNSET)
				slack.memory = CL_MAX(slack.memory, device->memory - state->memory);
		}
		if (!device || !device->mig || state->share || state->memory)
			continue;
		CL_EACH (profile, device->mig->profiles) {
			uint64_t bit = UINT64_C(1) << profile->name % 64;

			if (!(slack.profiles & bit) &&
			    cl_mig_max_tasks(&state->mig, device->mig, profile->name))
				slack.profiles |= bit;
		}
	}
	return slack;
}

static struct cl_device_slack *
current_slack(cl_ledger *ledger, cl_id node)
{
	struct cl_device_slack *slack = &ledger->nodes.at[node].slack;

	if (!CL_CACHING || slack->stamp != ledger->epoch + 1)
		*slack = slack_of(ledger, node);
	return slack;
}

static bool
use_devices_alike(const struct cl_request *a, const struct cl_request *b)
{
	return a == b ||
	       (a->device_resource == b->device_resource && a->device_memory == b->device_memory &&
	        a->device_profile == b->device_profile && a->device_within == b->device_within &&
	        cl_device_request(a) == cl_device_request(b));
}

int32_t
cl_device_max_tasks_now(cl_ledger *ledger, cl_id node, const struct cl_request *request)
{
	struct cl_device_slack *slack = current_slack(ledger, node);
	struct cl_node_devices view;

	if (slack->asked && use_devices_alike(slack->asked, request))
		return slack->max_tasks;
	cl_node_devices(ledger, node, request->device_resource, &(struct cl_window){ 0 }, &view);
	slack->asked = request;
	slack->max_tasks = cl_device_max_tasks(ledger, &view, request);
	return slack->max_tasks;
}

bool
cl_devices_may_take(cl_ledger *ledger, cl_id node, const struct cl_request *request)
{
	const struct cl_device_slack *slack = current_slack(ledger, node);

	if (request->device_resource != CL_NONE && request->device_resource != slack->resource)
		return true;
	if (request->device_profile)
		return slack->profiles >> request->device_profile % 64 & 1;
	return request->device_memory <= slack->memory &&
	       cl_device_request(request) <= slack->share;
}

void
cl_drop_full_devices(cl_ledger *ledger, const struct cl_request *request, uint64_t *nodes)
{
	CL_EACH_BIT (node, nodes, ledger->words)
		if (!cl_devices_may_take(ledger, node, request))
			cl_bit_clear(nodes, node);
}

static uint64_t
idle_devices(const cl_ledger *ledger, const struct cl_node_devices *view,
             const struct cl_request *request)
{
	uint64_t idle = 0;

	for (size_t i = 0; i < view->count; i++)
		if (!view->at[i].busy && suits(ledger, view, i, request))
			cl_bit_set(&idle, i);
	return idle;
}

/* Takes the devices of the first one's group out of left, and returns them. */
static uint64_t
next_group(const cl_ledger *ledger, const struct cl_node_devices *view,
           const struct cl_request *request, uint64_t *left)
{
	uint64_t group = *left;

	if (request->device_within && view->described) {
		cl_sym first =
			cl_label_value(cl_device_at(ledger, view, cl_bit_next(left, 1, 0))->labels,
		                       request->device_within);

		CL_EACH_BIT (i, left, 1)
			if (cl_label_value(cl_device_at(ledger, view, i)->labels,
			                   request->device_within) != first)
				cl_bit_clear(&group, i);
	}
	*left &= ~group;
	return group;
}

static int64_t
max_whole_tasks(const cl_ledger *ledger, const struct cl_node_devices *view,
                const struct cl_request *request)
{
	int64_t each = cl_device_request(request) / CL_UNIT, max_tasks = 0,
		most = CL_MAX(view->idle, 0) / each;

	if (!request->device_memory && !request->device_within)
		return most;
	if (!view->described)
		return request->device_memory ? 0 : most;
	for (uint64_t left = idle_devices(ledger, view, request); left;)
		max_tasks += __builtin_popcountll(next_group(ledger, view, request, &left)) / each;
	return CL_MIN(max_tasks, most);
}

int32_t
cl_device_max_tasks(const cl_ledger *ledger, const struct cl_node_devices *view,
                    const struct cl_request *request)
{
	int64_t max_tasks = 0, idle = view->idle;

	if (cl_device_use(request) == CL_NO_DEVICE)
		return INT32_MAX;
	if (cl_device_use(request) == CL_WHOLE_DEVICES)
		return (int32_t)CL_MIN(max_whole_tasks(ledger, view, request), INT32_MAX);
	for (size_t i = 0; i < view->count; i++) {
		int64_t here =
			is_spoken_for(view, i, idle) ? 0 : max_tasks_on(ledger, view, i, request);

		idle -= here && !view->at[i].busy;
		max_tasks += here;
	}
	return (int32_t)CL_MIN(max_tasks, INT32_MAX);
}

/* Fills in as many of the allocation's tasks as the tightest group takes. */
static void
choose_whole(const cl_ledger *ledger, const struct cl_node_devices *view, struct cl_alloc *alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	int64_t each = cl_device_request(request) / CL_UNIT;
	uint64_t best = 0;

	for (uint64_t left = idle_devices(ledger, view, request); left;) {
		uint64_t group = next_group(ledger, view, request, &left);
		int count = __builtin_popcountll(group);

		if (count >= each && (!best || count < __builtin_popcountll(best)))
			best = group;
	}
	if (!best || !each)
		return;
	alloc->tasks = (int32_t)CL_MIN(alloc->tasks, __builtin_popcountll(best) / each);
	alloc->devices = cl_devices_kept(request, best, alloc->tasks);
}

/* What a task would waste or spoil on a device: less is better. */
static cl_qty
cost_on(const cl_ledger *ledger, const struct cl_node_devices *view, size_t index,
        const struct cl_request *request)
{
	const struct cl_device_state *state = &view->at[index];
	const struct cl_device *device = cl_device_at(ledger, view, index);
	int lost = 0;

	if (request->device_profile) {
		cl_mig_best_slot(&state->mig, device->mig, request->device_profile, &lost);
		return lost;
	}
	return cl_device_request(request) ? CL_UNIT - state->share : device->memory - state->memory;
}

static void
choose_part(const cl_ledger *ledger, const struct cl_node_devices *view, struct cl_alloc *alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	cl_id best = CL_NONE;
	int lost;

	for (cl_id i = 0; i < view->count; i++)
		if ((!alloc->devices || cl_bit(&alloc->devices, i)) &&
		    cl_device_takes(ledger, view, i, request) &&
		    (best == CL_NONE ||
		     cost_on(ledger, view, i, request) < cost_on(ledger, view, best, request)))
			best = i;
	if (best == CL_NONE)
		return;
	alloc->devices = UINT64_C(1) << best;
	alloc->tasks = (int32_t)CL_MIN(alloc->tasks, max_tasks_on(ledger, view, best, request));
	if (!request->device_profile)
		return;
	alloc->tasks = 1;
	alloc->slot =
		(int8_t)cl_mig_best_slot(&view->at[best].mig, cl_device_at(ledger, view, best)->mig,
	                                 request->device_profile, &lost);
}

static bool
needs_choice(const cl_ledger *ledger, const struct cl_alloc *alloc, enum cl_device_use use)
{
	if (use == CL_WHOLE_DEVICES)
		return !alloc->devices && cl_node_at(ledger, alloc->node)->devices.count;
	return use != CL_NO_DEVICE &&
	       (!alloc->devices || (use == CL_MIG_INSTANCE && alloc->slot < 0));
}

/* Sets its grants for one task. If it has some already, the choice is among those alone. */
static bool
choose_grants(cl_ledger *ledger, struct cl_alloc *alloc)
{
	struct cl_claimant claimant = { ledger, cl_job_at(ledger, alloc->job)->request, alloc->node,
		                        &(struct cl_window){ alloc->when, alloc->planned },
		                        alloc->grants };
	cl_grant_vec grants = { 0 };
	bool found = cl_grant_devices(&claimant, &grants) && cl_grant_volumes(&claimant, &grants);

	if (found)
		alloc->grants = cl_grants_share(grants.at, grants.count);
	free(grants.at);
	return found;
}

/* Each task has grants of its own. Those that can have none are taken without. */
static void
take_with_grants(cl_ledger *ledger, struct cl_alloc rest)
{
	const struct cl_request *request = cl_job_at(ledger, rest.job)->request;

	while (rest.tasks > 0) {
		struct cl_alloc part = rest;

		if (!rest.grants && cl_has_claims(request) && choose_grants(ledger, &part)) {
			part.tasks = 1;
			part.devices = cl_devices_kept(request, rest.devices, 1);
			if (cl_device_use(request) == CL_WHOLE_DEVICES)
				rest.devices &= ~part.devices;
		}
		cl_take(ledger, &part);
		rest.tasks -= part.tasks;
	}
}

/* Tasks for which no device has room, which only an input can bring about, stay unnamed. */
void
cl_take_with_devices(cl_ledger *ledger, const struct cl_alloc *wanted)
{
	const struct cl_request *request = cl_job_at(ledger, wanted->job)->request;
	struct cl_alloc rest = *wanted;

	if (!request->device_profile)
		rest.slot = -1;
	if (!needs_choice(ledger, &rest, cl_device_use(request))) {
		take_with_grants(ledger, rest);
		return;
	}
	while (rest.tasks > 0) {
		struct cl_window window = { rest.when, rest.planned };
		struct cl_node_devices view;
		struct cl_alloc part = rest;

		cl_node_devices(ledger, rest.node, request->device_resource, &window, &view);
		if (cl_device_use(request) != CL_WHOLE_DEVICES)
			choose_part(ledger, &view, &part);
		else if (view.described)
			choose_whole(ledger, &view, &part);
		take_with_grants(ledger, part);
		rest.tasks -= part.tasks;
	}
}

static bool
grants_are_free(cl_ledger *ledger, struct cl_alloc alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc.job)->request;
	size_t named = alloc.grants->count;
	bool has_own = CL_ANY(claim, request->volumes, !claim->shared) ||
	               CL_ANY(claim, request->claims,
	                      !claim->shared && CL_ANY(each, claim->requests, !each->admin));

	return (alloc.tasks == 1 || !has_own) && choose_grants(ledger, &alloc) && alloc.grants &&
	       alloc.grants->count == named;
}

bool
cl_devices_are_free(cl_ledger *ledger, const struct cl_alloc *alloc)
{
	const struct cl_request *request = cl_job_at(ledger, alloc->job)->request;
	struct cl_window window = { alloc->when, alloc->planned };
	struct cl_node_devices view;

	if (alloc->grants && !grants_are_free(ledger, *alloc))
		return false;
	if (!alloc->devices || cl_device_use(request) == CL_NO_DEVICE)
		return true;
	cl_node_devices(ledger, alloc->node, request->device_resource, &window, &view);
	if (cl_device_use(request) == CL_WHOLE_DEVICES) {
		int64_t each = cl_device_request(request) / CL_UNIT, tasks = 0;

		if (alloc->devices & ~idle_devices(ledger, &view, request))
			return false;
		for (uint64_t left = alloc->devices; left;)
			tasks += __builtin_popcountll(next_group(ledger, &view, request, &left)) /
			         each;
		return tasks == alloc->tasks;
	}
	cl_id index = cl_bit_next(&alloc->devices, 1, 0);

	if (index >= view.count || is_spoken_for(&view, index, view.idle) ||
	    max_tasks_on(ledger, &view, index, request) < alloc->tasks)
		return false;
	return !request->device_profile || alloc->slot < 0 ||
	       cl_mig_fits(&view.at[index].mig, cl_device_at(ledger, &view, index)->mig,
	                   request->device_profile, alloc->slot);
}
