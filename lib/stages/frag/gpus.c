/* Four answers to "how much GPU is free", which differ once devices are shared or cut up. */
#include "base/json.h"
#include "ledger/stock.h"
#include "stages/frag/parts.h"

/* Past this many tries for one device, the best so far stands. */
enum { MOST_TRIES = 20000 };

struct usable {
	cl_sym profile;
	int64_t count;
};

struct free_gpus {
	int64_t count, idle;
	cl_sum share, memory; /* free */
	cl_qty largest_memory;
	bool has_memory, has_mig;
	int64_t free_slices, useful_slices;
	const struct cl_mig_profile *largest_profile; /* that still fits, or NULL */
	CL_VEC(struct usable) profiles;
};

/* The most compute that further instances, from this slot on, could have. */
static int32_t
most_slices(const struct cl_mig_state *state, const struct cl_mig_model *model, int slot,
            int *tries)
{
	int32_t best = 0;

	for (; slot < model->slots && best < model->compute - state->compute; slot++)
		CL_EACH (profile, model->profiles) {
			if (!cl_mig_fits(state, model, profile->name, slot) ||
			    ++*tries > MOST_TRIES)
				continue;
			struct cl_mig_state more = *state;

			cl_mig_add(&more, model, profile->name, slot);
			int32_t slices = profile->compute +
			                 most_slices(&more, model, slot + profile->size, tries);

			best = CL_MAX(best, slices);
			if (best == model->compute - state->compute)
				break;
		}
	return best;
}

static void
add_usable(struct free_gpus *free_gpus, struct usable usable)
{
	CL_EACH (known, free_gpus->profiles)
		if (known->profile == usable.profile) {
			known->count += usable.count;
			return;
		}
	CL_PUSH(free_gpus->profiles, usable);
}

static bool
is_larger(const struct cl_mig_profile *a, const struct cl_mig_profile *b)
{
	return !b || (a->compute != b->compute ? a->compute > b->compute : a->memory > b->memory);
}

static void
count_mig(struct free_gpus *free_gpus, const struct cl_mig_state *state,
          const struct cl_mig_model *model)
{
	free_gpus->has_mig = true;
	free_gpus->free_slices += CL_MAX(model->compute - state->compute, 0);
	free_gpus->useful_slices += most_slices(state, model, 0, &(int){ 0 });
	CL_EACH (profile, model->profiles) {
		int instances = cl_mig_max_tasks(state, model, profile->name);

		add_usable(free_gpus, (struct usable){ profile->name, instances });
		if (instances && is_larger(profile, free_gpus->largest_profile))
			free_gpus->largest_profile = profile;
	}
}

/* A fraction takes that fraction of the memory, unless it states more. */
static cl_qty
free_memory(const struct cl_device_state *state, const struct cl_device *device)
{
	cl_sum whole = device->memory;

	if (state->mig.slots)
		return (cl_qty)(whole *
		                (device->mig->slots - __builtin_popcountll(state->mig.slots)) /
		                device->mig->slots);
	cl_sum by_share = whole * (CL_UNIT - state->share) / CL_UNIT;

	return (cl_qty)CL_MAX(CL_MIN(whole - state->memory, by_share), 0);
}

static cl_qty
free_compute(const struct cl_device_state *state, const struct cl_device *device)
{
	if (state->mig.slots && device)
		return CL_UNIT * CL_MAX(device->mig->compute - state->mig.compute, 0) /
		       device->mig->compute;
	return CL_MAX(CL_UNIT - state->share, 0);
}

cl_qty
cl_free_share(const struct cl_device_state *state, const struct cl_device *device)
{
	cl_qty compute = free_compute(state, device);

	if (!state->memory || !device || device->memory <= 0)
		return compute;
	return CL_MIN(compute,
	              (cl_qty)((cl_sum)free_memory(state, device) * CL_UNIT / device->memory));
}

static void
count_device(struct free_gpus *free_gpus, const struct cl_device_state *state,
             const struct cl_device *device)
{
	if (state->busy)
		free_gpus->share += free_compute(state, device);
	if (device && device->memory != CL_UNSET) {
		cl_qty memory = free_memory(state, device);

		free_gpus->has_memory = true;
		free_gpus->memory += memory;
		free_gpus->largest_memory =
			CL_MAX(free_gpus->largest_memory, state->mig.slots ? 0 : memory);
	}
	if (device && device->mig && !state->share && !state->memory)
		count_mig(free_gpus, &state->mig, device->mig);
}

/* Returns whether the resource is one that claims take. */
static bool
count_claimable(struct free_gpus *free_gpus, cl_ledger *ledger, cl_id node, size_t resource)
{
	struct cl_claimable claimable = cl_count_claimable(ledger, node, resource);

	free_gpus->count += claimable.count;
	free_gpus->idle += claimable.idle;
	free_gpus->share += (cl_sum)claimable.idle * CL_UNIT;
	free_gpus->has_memory |= claimable.has_memory;
	free_gpus->memory += claimable.memory;
	free_gpus->largest_memory = CL_MAX(free_gpus->largest_memory, claimable.largest_memory);
	return claimable.count;
}

static void
count_node(struct free_gpus *free_gpus, cl_ledger *ledger, cl_id id)
{
	const struct cl_node *node = cl_node_at(ledger, id);
	struct cl_node_devices view;

	CL_EACH (amount, node->capacity) {
		if (!cl_resource_is_device(amount->resource) ||
		    count_claimable(free_gpus, ledger, id, amount->resource))
			continue;
		cl_node_devices(ledger, id, (cl_id)amount->resource, &(struct cl_window){ 0 },
		                &view);
		free_gpus->count += amount->value / CL_UNIT;
		free_gpus->idle += CL_MAX(view.idle, 0);
		free_gpus->share += (cl_sum)CL_MAX(view.idle, 0) * CL_UNIT;
		for (size_t i = 0; i < view.count; i++)
			if (view.at[i].resource == amount->resource)
				count_device(free_gpus, &view.at[i],
				             view.described ? &node->devices.at[i] : NULL);
	}
}

static void
note_free_gpus(struct cl_text *out, const struct free_gpus *free_gpus)
{
	cl_json_object(out, "devices");
	cl_json_integer(out, "count", free_gpus->count);
	cl_json_integer(out, "idle", free_gpus->idle);
	cl_json_thousandths(out, "free_compute", free_gpus->share);
	if (free_gpus->has_memory) {
		cl_json_thousandths(out, "free_memory", free_gpus->memory);
		cl_json_thousandths(out, "largest_memory", free_gpus->largest_memory);
	}
	if (free_gpus->has_mig) {
		cl_json_integer(out, "free_slices", free_gpus->free_slices);
		cl_json_integer(out, "useful_slices", free_gpus->useful_slices);
		if (free_gpus->largest_profile)
			cl_json_string(out, "largest_profile",
			               cl_name(free_gpus->largest_profile->name));
		cl_json_object(out, "profiles");
		CL_EACH (usable, free_gpus->profiles)
			cl_json_integer(out, cl_name(usable->profile), usable->count);
		cl_json_object_end(out);
	}
	cl_json_object_end(out);
}

void
cl_note_gpus(const struct cl_run *run)
{
	struct free_gpus all = { 0 };

	for (cl_id node = 0; node < run->ledger->node_count; node++) {
		struct free_gpus own = { 0 };

		if (!cl_is_in_service(run->ledger, node))
			continue;
		count_node(&own, run->ledger, node);
		count_node(&all, run->ledger, node);
		if (own.count)
			note_free_gpus(cl_note(run->notes, CL_NOTED_NODE, node), &own);
		free(own.profiles.at);
	}
	if (all.count)
		note_free_gpus(&run->notes->totals, &all);
	free(all.profiles.at);
}
