/* What tasks that take a part of a device add up to, besides their requests. */
#include "repack/packing.h"

/* In thousandths of a byte. */
#define TYPICAL_DEVICE_MEMORY (80.0 * (1 << 30) * CL_UNIT)

cl_mig_model_vec
cl_mig_models_in_use(const cl_ledger *ledger)
{
	cl_mig_model_vec models = { 0 };
	struct cl_map seen = { 0 };

	CL_EACH (node, ledger->model->nodes)
		CL_EACH (device, node->devices)
			if (!node->removed && device->mig &&
			    !(*cl_map_put(&seen, device->mig->name))++)
				CL_PUSH(models, device->mig);
	cl_map_free(&seen);
	return models;
}

cl_qty
cl_measure_task(const struct cl_request *request, enum cl_measure_of_devices measure,
                const cl_mig_model_vec *models)
{
	cl_qty least = 0;

	if (measure == CL_DEVICE_BYTES)
		return cl_device_use(request) == CL_SHARED_DEVICE ? request->device_memory : 0;
	for (size_t i = 0; request->device_profile && i < models->count; i++) {
		const struct cl_mig_profile *profile =
			cl_mig_profile(models->at[i], request->device_profile);

		if (!profile)
			continue;
		cl_qty amount = measure == CL_MIG_SLOTS ? profile->size : profile->compute;

		least = least ? CL_MIN(least, amount) : amount;
	}
	return least;
}

cl_qty
cl_measure_free(const cl_ledger *ledger, const struct cl_node_devices *view,
                enum cl_measure_of_devices measure)
{
	cl_sum amount = 0;

	for (size_t i = 0; view->described && i < view->count; i++) {
		const struct cl_device *device = &cl_node_at(ledger, view->node)->devices.at[i];
		const struct cl_device_state *state = &view->at[i];

		if (measure == CL_DEVICE_BYTES && device->memory != CL_UNSET)
			amount += CL_MAX(device->memory - state->memory, 0);
		else if (measure == CL_MIG_SLOTS && device->mig)
			amount += CL_MAX(
				device->mig->slots - __builtin_popcountll(state->mig.slots), 0);
		else if (measure == CL_MIG_SLICES && device->mig)
			amount += CL_MAX(device->mig->compute - state->mig.compute, 0);
	}
	return (cl_qty)CL_MIN(amount, INT64_MAX);
}

static double
part_in(const struct cl_mig_model *model, cl_sym name)
{
	const struct cl_mig_profile *profile = cl_mig_profile(model, name);

	return profile ? (double)(profile->size + profile->compute) /
	                         (model->slots + model->compute)
	               : 0;
}

double
cl_rough_part_of_device(const cl_ledger *ledger, const struct cl_request *request)
{
	if (!request->device_profile)
		return request->device_resource == CL_NONE
		               ? (double)request->device_memory / TYPICAL_DEVICE_MEMORY
		               : 0;
	cl_mig_models built_in = cl_mig_built_in();
	double part = 0;

	CL_EACH (model, ledger->model->mig_models)
		part = part > 0 ? part : part_in(*model, request->device_profile);
	CL_EACH (model, built_in)
		part = part > 0 ? part : part_in(model, request->device_profile);
	return part;
}
