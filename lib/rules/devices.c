/* Fractions, device memory, MIG instances and groups must fit on actual devices. */
#include "ledger/devices.h"

#include "base/quantity.h"
#include "rules/rules.h"

static bool
wants_any_whole_devices(const struct cl_size *size)
{
	return cl_device_use(size) == CL_WHOLE_DEVICES && !size->device_memory &&
	       !size->device_within;
}

/* Whole devices are all alike, and the count is enough, until one is shared or named in a plan. */
static bool
applies(const struct cl_ask *ask)
{
	if (cl_device_use(ask->job->size) == CL_NO_DEVICE)
		return false;
	return !wants_any_whole_devices(ask->job->size) || ask->ledger->shared_devices ||
	       ask->ledger->planned || ask->job->gang != CL_NONE;
}

static int32_t
room_in_window(const struct cl_ask *ask, cl_id node)
{
	const struct cl_size *size = ask->job->size;
	struct cl_node_devices view;
	bool any_named = false;

	if (wants_any_whole_devices(size) && !ask->ledger->shared_devices &&
	    !cl_node_at(ask->ledger, node)->devices.count)
		return CL_ANY_ROOM;
	if (!ask->window.planned && !wants_any_whole_devices(size)) {
		if (cl_device_use(size) > CL_WHOLE_DEVICES &&
		    !cl_devices_may_take(ask->ledger, node, size))
			return 0;
		if (!ask->ledger->nodes.at[node].planned)
			return cl_device_room_now(ask->ledger, node, size);
	}
	cl_node_devices(ask->ledger, node, size->device_resource, &ask->window, &view);
	for (size_t i = 0; i < view.count; i++)
		any_named |= view.at[i].busy;
	if (wants_any_whole_devices(size) && !any_named)
		return CL_ANY_ROOM;
	return cl_device_room(ask->ledger, &view, size);
}

static int32_t
room(const struct cl_ask *ask, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = room_in_window(ask, node);

	if (tasks < want)
		cl_refuse(why, 0, 0, want, tasks);
	return tasks;
}

static bool
is_profile_offered(const struct cl_model *model, cl_sym profile)
{
	CL_EACH (node, model->nodes)
		CL_EACH (device, node->devices)
			if (!node->removed && device->mig && cl_mig_profile(device->mig, profile))
				return true;
	return false;
}

static void
describe(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_size *size = ask->job->size;
	cl_qty share = size->device_resource == CL_NONE
	                       ? 0
	                       : cl_amount_or(size->requests, size->device_resource, 0);

	if (size->device_profile && !is_profile_offered(ask->ledger->model, size->device_profile)) {
		cl_text_printf(text, "no device is of a MIG model that has the profile %s",
		               cl_name(size->device_profile));
		return;
	}
	if (size->device_profile) {
		cl_text_printf(text, "no device has a free slot where %s may start",
		               cl_name(size->device_profile));
		return;
	}
	cl_text_puts(text, share >= CL_UNIT ? "it needs " : "no single device has ");
	if (share) {
		cl_text_thousandths(text, share);
		cl_text_printf(text, " %s%s", share >= CL_UNIT ? "idle " : "",
		               cl_resource_name(size->device_resource));
	}
	if (size->device_memory) {
		cl_text_puts(text, share ? " with " : "");
		cl_text_bytes(text, size->device_memory);
		cl_text_puts(text, " of memory");
	}
	if (share >= CL_UNIT && size->device_within)
		cl_text_printf(text, " in one %s group", cl_name(size->device_within));
	cl_text_puts(text, share >= CL_UNIT ? ", and there are too few" : " free");
}

static void
describe_like_kube(const struct cl_ask *ask, const struct cl_cause *cause, struct cl_text *text)
{
	cl_id resource = ask->job->size->device_resource;

	cl_text_printf(text, "Insufficient %s",
	               resource == CL_NONE ? "devices" : cl_resource_name(resource));
}

const struct cl_rule cl_devices_rule = {
	.name = "devices",
	.code = CL_FRAGMENTED,
	.applies = applies,
	.room = room,
	.describe = describe,
	.describe_like_kube = describe_like_kube,
};
