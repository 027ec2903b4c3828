/* Fractions, device memory, MIG instances and groups must fit on actual devices. */
#include "ledger/devices.h"

#include "base/quantity.h"
#include "rules/rules.h"

static bool
wants_any_whole_devices(const struct cl_request *request)
{
	return cl_device_use(request) == CL_WHOLE_DEVICES && !request->device_memory &&
	       !request->device_within;
}

/* Whole devices are all alike, and the count is enough, until one is shared or named in a plan. */
static bool
applies(const struct cl_query *query)
{
	if (cl_device_use(query->job->request) == CL_NO_DEVICE)
		return false;
	return !wants_any_whole_devices(query->job->request) || query->ledger->shared_devices ||
	       query->ledger->planned || query->job->gang != CL_NONE;
}

static int32_t
max_tasks_in_window(const struct cl_query *query, cl_id node)
{
	const struct cl_request *request = query->job->request;
	struct cl_node_devices view;
	bool any_named = false;

	if (wants_any_whole_devices(request) && !query->ledger->shared_devices &&
	    !cl_node_at(query->ledger, node)->devices.count)
		return CL_ANY_TASKS;
	if (!query->window.planned && !wants_any_whole_devices(request)) {
		if (cl_device_use(request) > CL_WHOLE_DEVICES &&
		    !cl_devices_may_take(query->ledger, node, request))
			return 0;
		if (!query->ledger->nodes.at[node].planned)
			return cl_device_max_tasks_now(query->ledger, node, request);
	}
	cl_node_devices(query->ledger, node, request->device_resource, &query->window, &view);
	for (size_t i = 0; i < view.count; i++)
		any_named |= view.at[i].busy;
	if (wants_any_whole_devices(request) && !any_named)
		return CL_ANY_TASKS;
	return cl_device_max_tasks(query->ledger, &view, request);
}

static int32_t
max_tasks(const struct cl_query *query, cl_id node, int32_t want, cl_causes *why)
{
	int32_t tasks = max_tasks_in_window(query, node);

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
describe(const struct cl_query *query, const struct cl_cause *cause, struct cl_text *text)
{
	const struct cl_request *request = query->job->request;
	cl_qty share = request->device_resource == CL_NONE
	                       ? 0
	                       : cl_amount_or(request->requests, request->device_resource, 0);

	if (request->device_profile &&
	    !is_profile_offered(query->ledger->model, request->device_profile)) {
		cl_text_printf(text, "no device is of a MIG model that has the profile %s",
		               cl_name(request->device_profile));
		return;
	}
	if (request->device_profile) {
		cl_text_printf(text, "no device has a free slot where %s may start",
		               cl_name(request->device_profile));
		return;
	}
	cl_text_puts(text, share >= CL_UNIT ? "it needs " : "no single device has ");
	if (share) {
		cl_text_thousandths(text, share);
		cl_text_printf(text, " %s%s", share >= CL_UNIT ? "idle " : "",
		               cl_resource_name(request->device_resource));
	}
	if (request->device_memory) {
		cl_text_puts(text, share ? " with " : "");
		cl_text_bytes(text, request->device_memory);
		cl_text_puts(text, " of memory");
	}
	if (share >= CL_UNIT && request->device_within)
		cl_text_printf(text, " in one %s group", cl_name(request->device_within));
	cl_text_puts(text, share >= CL_UNIT ? ", and there are too few" : " free");
}

const struct cl_rule cl_devices_rule = {
	.name = "devices",
	.code = CL_FRAGMENTED,
	.applies = applies,
	.max_tasks = max_tasks,
	.describe = describe,
};
