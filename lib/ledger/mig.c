/* The instances on one MIG device. Profiles are given by name, and the model must have them. */
#include "ledger/devices.h"

static uint64_t
slots_of(const struct cl_mig_profile *profile, int slot)
{
	return (profile->size >= 64 ? ~UINT64_C(0) : (UINT64_C(1) << profile->size) - 1) << slot;
}

static void
add(struct cl_mig_state *state, const struct cl_mig_model *model,
    const struct cl_mig_profile *profile, int slot)
{
	ptrdiff_t index = profile - model->profiles.at;

	state->slots |= slots_of(profile, slot);
	state->compute += profile->compute;
	if (index < CL_COUNTED_PROFILES)
		state->copies[index]++;
}

static bool
fits(const struct cl_mig_state *state, const struct cl_mig_model *model,
     const struct cl_mig_profile *profile, int slot)
{
	ptrdiff_t index = profile - model->profiles.at;

	return cl_bit(&profile->starts, (size_t)slot) &&
	       !(state->slots & slots_of(profile, slot)) &&
	       state->compute + profile->compute <= model->compute &&
	       (index >= CL_COUNTED_PROFILES || state->copies[index] < profile->max);
}

void
cl_mig_add(struct cl_mig_state *state, const struct cl_mig_model *model, cl_sym name, int slot)
{
	const struct cl_mig_profile *profile = cl_mig_profile(model, name);

	if (profile && slot >= 0 && slot < 64)
		add(state, model, profile, slot);
}

bool
cl_mig_fits(const struct cl_mig_state *state, const struct cl_mig_model *model, cl_sym name,
            int slot)
{
	return slot >= 0 && slot < 64 && fits(state, model, cl_mig_profile(model, name), slot);
}

int
cl_mig_max_tasks(const struct cl_mig_state *state, const struct cl_mig_model *model, cl_sym name)
{
	const struct cl_mig_profile *profile = cl_mig_profile(model, name);
	struct cl_mig_state filled = *state;
	int instances = 0;

	CL_EACH_BIT (slot, &profile->starts, 1)
		if (fits(&filled, model, profile, (int)slot)) {
			add(&filled, model, profile, (int)slot);
			instances++;
		}
	return instances;
}

static int
open_placements(const struct cl_mig_state *state, const struct cl_mig_model *model)
{
	int count = 0;

	CL_EACH (profile, model->profiles)
		CL_EACH_BIT (slot, &profile->starts, 1)
			count += fits(state, model, profile, (int)slot);
	return count;
}

int
cl_mig_best_slot(const struct cl_mig_state *state, const struct cl_mig_model *model, cl_sym name,
                 int *lost)
{
	const struct cl_mig_profile *profile = cl_mig_profile(model, name);
	int best = -1, most = -1;

	CL_EACH_BIT (slot, &profile->starts, 1) {
		struct cl_mig_state after = *state;

		if (!fits(state, model, profile, (int)slot))
			continue;
		add(&after, model, profile, (int)slot);
		int left = open_placements(&after, model);

		if (left > most) {
			most = left;
			best = (int)slot;
		}
	}
	*lost = open_placements(state, model) - most;
	return best;
}
