/* How a GPU model can be cut into MIG instances. */
#include "model/node.h"

#define GIB (CL_UNIT << 30)

/* One way to cut a device. Models of a family differ only in the memory behind each cut. */
struct cut {
	int32_t compute, size, max;
	uint64_t starts;
	bool media; /* also offered once a device with the media engines, as NAME+me */
};

enum { MAX_CUTS = 6 };

struct family {
	int32_t compute, slots;
	struct cut cuts[MAX_CUTS];
};

static const struct family four_slices = {
	4,
	4,
	{ { 1, 1, 4, 0x0f, true }, { 2, 2, 2, 0x05, true }, { 4, 4, 1, 0x01, false } },
};

static const struct family seven_slices = {
	7,
	8,
	{
		{ 1, 1, 7, 0x7f, true },
		{ 1, 2, 4, 0x55, false },
		{ 2, 2, 3, 0x15, false },
		{ 3, 4, 2, 0x11, false },
		{ 4, 4, 1, 0x01, false },
		{ 7, 8, 1, 0x01, false },
	},
};

/*
 * Names and counts follow NVIDIA's MIG User Guide. The guide lists start slots for the A30 and the
 * A100; later models have the A100's fractions and counts, and are given its slots.
 */
static const struct product {
	const char *name;
	const struct family *family;
	int gigabytes[MAX_CUTS]; /* nominal, for each cut */
} products[] = {
	{ "A30-24GB", &four_slices, { 6, 12, 24 } },
	{ "A100-40GB", &seven_slices, { 5, 10, 10, 20, 20, 40 } },
	{ "A100-80GB", &seven_slices, { 10, 20, 20, 40, 40, 80 } },
	{ "H100-80GB", &seven_slices, { 10, 20, 20, 40, 40, 80 } },
	{ "H200-141GB", &seven_slices, { 18, 35, 35, 71, 71, 141 } },
	{ "B200-180GB", &seven_slices, { 23, 45, 45, 90, 90, 180 } },
};

static struct cl_mig_profile
profile_of(const struct cut *cut, int gigabytes, bool media)
{
	return (struct cl_mig_profile){
		.name = cl_internf("%dg.%dgb%s", cut->compute, gigabytes, media ? "+me" : ""),
		.compute = cut->compute,
		.size = cut->size,
		.max = media ? 1 : cut->max,
		.starts = cut->starts,
		.memory = gigabytes * GIB,
	};
}

static struct cl_mig_model
model_of(const struct product *product)
{
	const struct family *family = product->family;
	struct cl_mig_profile profiles[2 * MAX_CUTS];
	size_t count = 0;

	for (size_t i = 0; i < MAX_CUTS && family->cuts[i].compute; i++) {
		profiles[count++] = profile_of(&family->cuts[i], product->gigabytes[i], false);
		if (family->cuts[i].media)
			profiles[count++] =
				profile_of(&family->cuts[i], product->gigabytes[i], true);
	}
	return (struct cl_mig_model){
		.name = cl_intern(product->name),
		.compute = family->compute,
		.slots = family->slots,
		.profiles = { cl_share(profiles, count * sizeof(*profiles)), count },
	};
}

cl_mig_models
cl_mig_built_in(void)
{
	static struct cl_mig_model models[CL_COUNT(products)];

	if (!models[0].name)
		for (size_t i = 0; i < CL_COUNT(products); i++)
			models[i] = model_of(&products[i]);
	return (cl_mig_models){ models, CL_COUNT(models) };
}

const struct cl_mig_profile *
cl_mig_profile(const struct cl_mig_model *model, cl_sym name)
{
	return CL_FIND(profile, model->profiles, profile->name == name);
}
