/* The keys of a node, an offer and a MIG model. */
#include <inttypes.h>

#include "base/json.h"
#include "stream/kinds.h"

enum { MAX_SLOTS = 64 };

static int
decode_taint(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	if (!json_is_string(value))
		return cl_decode_expected(decoder, "a string such as \"key=value:NoSchedule\"",
		                          value);
	if (cl_taint_parse(json_string_value(value), false, field, decoder->err) < 0)
		return cl_decode_locate(decoder);
	return 0;
}

static void
encode_taint(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_text_clear(&encoder->scratch);
	cl_text_taint(&encoder->scratch, field);
	cl_json_string(encoder->out, key->name, encoder->scratch.at);
}

static const struct cl_type taint_type = { .decode = decode_taint, .encode = encode_taint };
const struct cl_key cl_taint_item = { .type = &taint_type, .size = sizeof(struct cl_taint) };

/* An entry of kube.images. */
struct image_entry {
	cl_syms names;
	int64_t size;
};

static const struct image_entry blank_image;
static const struct cl_key image_keys[] = {
	{ "names", CL_NAMES(image_entry, names), .flags = CL_ALWAYS },
	{ "size", &cl_integer_type, CL_FIELD(image_entry, size), .max = CL_MAX_INTEGER },
};
static const struct cl_key_table image_table = { CL_KEYS(image_keys), CL_BLANK(blank_image) };
static const struct cl_key image_item = { CL_OBJECT(image_entry, image_table) };
static const struct cl_key image_list = { .item = &image_item };

static int
decode_images(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	CL_LIST(struct image_entry) entries;
	CL_VEC(struct cl_image) images = { 0 };

	if (cl_list_type.decode(decoder, &image_list, value, &entries) < 0)
		return -1;
	CL_EACH (entry, entries)
		CL_EACH (name, entry->names)
			CL_PUSH(images, (struct cl_image){ entry->size, *name });

	CL_LIST(struct cl_image) shared = CL_SHARED(images);

	memcpy(field, &shared, sizeof(shared));
	CL_VEC_FREE(images);
	return 0;
}

static void
encode_images(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	CL_LIST(struct cl_image) images;

	memcpy(&images, field, sizeof(images));
	cl_json_array(encoder->out, key->name);
	CL_EACH (image, images) {
		cl_sym name = (cl_sym)image->name;

		cl_object_type.encode(encoder, &image_item,
		                      &(struct image_entry){ { &name, 1 }, image->bytes });
	}
	cl_json_array_end(encoder->out);
}

static const struct cl_type images_type = { .decode = decode_images, .encode = encode_images };
static const struct cl_key kube_keys[] = { { "images", &images_type, CL_FIELD(cl_node, images) } };
static const struct cl_key_table kube_table = { CL_KEYS(kube_keys), .open = true };

/* An entry of "devices". */
struct device_entry {
	cl_sym resource, mig;
	int64_t count;
	cl_qty memory;
	cl_labels labels;
};

static const struct device_entry blank_device = { .count = 1, .memory = CL_UNSET };
static const struct cl_key device_keys[] = {
	{ "resource", &cl_name_type, CL_FIELD(device_entry, resource) },
	{ "count", &cl_integer_type, CL_FIELD(device_entry, count), .flags = CL_ALWAYS,
	  .max = CL_MAX_COUNT },
	{ "memory", &cl_bytes_type, CL_FIELD(device_entry, memory) },
	{ "mig", &cl_name_type, CL_FIELD(device_entry, mig) },
	{ "labels", &cl_labels_type, CL_FIELD(device_entry, labels) },
};
static const struct cl_key_table device_table = { CL_KEYS(device_keys), CL_BLANK(blank_device) };
static const struct cl_key device_item = { CL_OBJECT(device_entry, device_table) };
static const struct cl_key device_list = { .item = &device_item };

static int
find_resource(struct cl_decoder *decoder, const struct cl_node *node, cl_sym name, cl_id *resource)
{
	CL_EACH (amount, node->capacity)
		if (!name && cl_resource_is_device(amount->resource))
			name = cl_intern(cl_resource_name(amount->resource));
	if (cl_resource_add(name ? cl_name(name) : "gpu", resource, decoder->err) < 0)
		return cl_decode_locate(decoder);
	return 0;
}

static void
imply_capacity(struct cl_decoder *decoder, struct cl_node *node, cl_amounts described)
{
	CL_EACH (amount, described) {
		cl_qty written = cl_amount_or(node->capacity, amount->resource, CL_UNSET);

		if (written == CL_UNSET)
			node->capacity =
				cl_amounts_with(node->capacity, amount->resource, amount->value);
		else if (written != amount->value && node->devices.count < CL_MAX_DEVICES)
			cl_decode_warn(decoder,
			               "%" PRId64 " of %s are described, but the capacity, which "
			               "is what counts, is another number",
			               amount->value / CL_UNIT, cl_resource_name(amount->resource));
	}
}

static int
decode_devices(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	struct cl_node *node = (struct cl_node *)decoder->record->at[CL_OWN];
	CL_LIST(struct device_entry) entries;
	cl_amounts described = { 0 };
	size_t room = 0, count = 0;

	if (cl_list_type.decode(decoder, &device_list, value, &entries) < 0)
		return -1;
	if (entries.count > CL_MAX_DEVICES)
		return cl_decode_fail(decoder, "more entries than the limit of %d", CL_MAX_DEVICES);
	CL_EACH (entry, entries)
		room = CL_MIN(room + (size_t)entry->count, CL_MAX_DEVICES);

	struct cl_device *devices = cl_arena_alloc(&decoder->model->arena, room * sizeof(*devices));

	CL_EACH (entry, entries) {
		cl_id resource;

		if (find_resource(decoder, node, entry->resource, &resource) < 0)
			return -1;
		described = cl_amounts_with(described, resource,
		                            cl_amount_or(described, resource, 0) +
		                                    entry->count * CL_UNIT);
		for (int64_t i = 0; i < entry->count && count < room; i++, count++) {
			devices[count] =
				(struct cl_device){ resource, entry->memory, NULL, entry->labels };
			if (entry->mig)
				cl_refer(decoder, CL_TO_MIG_MODEL, entry->mig, &devices[count].mig);
		}
	}
	node->devices.at = count ? devices : NULL;
	node->devices.count = count;
	imply_capacity(decoder, node, described);
	return 0;
}

static bool
same_devices(const struct cl_key *key, const void *field, const void *other)
{
	CL_LIST(struct cl_device) a, b;

	memcpy(&a, field, sizeof(a));
	memcpy(&b, other, sizeof(b));
	return a.count == b.count &&
	       (a.count == 0 || memcmp(a.at, b.at, a.count * sizeof(*a.at)) == 0);
}

static void
encode_devices(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	CL_LIST(struct cl_device) devices;

	memcpy(&devices, field, sizeof(devices));
	cl_json_array(encoder->out, key->name);
	for (size_t first = 0, next = 0; first < devices.count; first = next) {
		const struct cl_device *device = &devices.at[first];

		while (next < devices.count &&
		       memcmp(device, &devices.at[next], sizeof(*device)) == 0)
			next++;

		struct device_entry entry = {
			.resource = cl_intern(cl_resource_name(device->resource)),
			.mig = device->mig ? device->mig->name : 0,
			.count = (int64_t)(next - first),
			.memory = device->memory,
			.labels = device->labels,
		};

		cl_object_type.encode(encoder, &device_item, &entry);
	}
	cl_json_array_end(encoder->out);
}

static const struct cl_type devices_type = { decode_devices, same_devices, encode_devices };

/* An offer starts with a node, so these rows serve both. */
/* clang-format off */
#define NODE_KEYS \
	CL_NAME_KEY(cl_node), \
	CL_KIND_KEY, \
	{ "capacity", &cl_amounts_type, CL_FIELD(cl_node, capacity) }, \
	{ "devices", &devices_type, CL_FIELD(cl_node, devices), .flags = CL_LATE }, \
	{ "device_pools", &cl_device_pools_type, CL_FIELD(cl_node, pools), .flags = CL_LATE, \
	  .item = &cl_device_pool_item }, \
	{ "labels", &cl_labels_type, CL_FIELD(cl_node, labels) }, \
	{ "taints", &cl_list_type, CL_FIELD(cl_node, taints), .item = &cl_taint_item }, \
	{ "unschedulable", &cl_flag_type, CL_FIELD(cl_node, unschedulable) }, \
	{ "draining", &cl_flag_type, CL_FIELD(cl_node, draining) }, \
	{ "price", &cl_quantity_type, CL_FIELD(cl_node, price), .max = INT32_MAX }, \
	{ "interruptions", &cl_quantity_type, CL_FIELD(cl_node, interruptions), \
	  .max = CL_MAX_FACTOR }, \
	{ "unmodelled", CL_NAMES(cl_node, unmodelled) }, \
	{ "kube", &cl_group_type, .table = &kube_table }, \
	{ "slurm", &cl_scalars_type, CL_FIELD(cl_node, slurm) }
/* clang-format on */

static const struct cl_key node_keys[] = {
	NODE_KEYS,
	{ .name = "copies", .type = &cl_copies_type },
	{ "usage", &cl_amounts_type, CL_FIELD(cl_node, usage) },
	{ "down", &cl_flag_type, CL_FIELD(cl_node, down) },
	{ "ready", &cl_time_type, CL_FIELD(cl_node, ready) },
	{ "retired", &cl_time_type, CL_FIELD(cl_node, retired) },
	{ "offer", &cl_name_type, CL_FIELD(cl_node, offer) },
};
const struct cl_key_table cl_node_table = { CL_KEYS(node_keys), CL_BLANK(cl_blank_node) };

static const struct cl_key offer_keys[] = {
	NODE_KEYS,
	{ "overhead", &cl_amounts_type, CL_FIELD(cl_offer, overhead) },
	{ "max_nodes", &cl_integer_type, CL_FIELD(cl_offer, max_nodes), .flags = CL_CEILING,
	  .max = CL_MAX_INTEGER },
	{ "pool", &cl_name_type, CL_FIELD(cl_offer, pool) },
	{ "max_pool_nodes", &cl_integer_type, CL_FIELD(cl_offer, max_pool_nodes),
	  .flags = CL_CEILING, .max = CL_MAX_INTEGER },
	{ "boot", &cl_duration_type, CL_FIELD(cl_offer, boot) },
};
const struct cl_key_table cl_offer_table = { CL_KEYS(offer_keys), CL_BLANK(cl_blank_offer) };

static const struct cl_node_pool blank_pool;
static const struct cl_key pool_keys[] = {
	CL_NAME_KEY(cl_node_pool),
	CL_KIND_KEY,
	{ "require", &cl_selector_type, CL_FIELD(cl_node_pool, require) },
	{ "labels", &cl_labels_type, CL_FIELD(cl_node_pool, labels) },
	{ "taints", &cl_list_type, CL_FIELD(cl_node_pool, taints), .item = &cl_taint_item },
	{ "limits", &cl_amounts_type, CL_FIELD(cl_node_pool, limits), .flags = CL_CEILING },
	{ "weight", &cl_integer_type, CL_FIELD(cl_node_pool, weight), .max = INT32_MAX },
	{ "unmodelled", CL_NAMES(cl_node_pool, unmodelled) },
};
const struct cl_key_table cl_node_pool_table = { CL_KEYS(pool_keys), CL_BLANK(blank_pool) };

static const struct cl_key slot_item = { .type = &cl_integer_type,
	                                 .size = sizeof(int32_t),
	                                 .max = MAX_SLOTS - 1 };
static const struct cl_key slot_list = { .item = &slot_item };

static int
decode_starts(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	CL_LIST(int32_t) slots;

	if (cl_list_type.decode(decoder, &slot_list, value, &slots) < 0)
		return -1;
	CL_EACH (slot, slots)
		*(uint64_t *)field |= UINT64_C(1) << *slot;
	return 0;
}

static void
encode_starts(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_array(encoder->out, key->name);
	for (uint64_t left = *(const uint64_t *)field; left; left &= left - 1)
		cl_json_integer(encoder->out, NULL, __builtin_ctzll(left));
	cl_json_array_end(encoder->out);
}

static const struct cl_type starts_type = { .decode = decode_starts, .encode = encode_starts };

static const struct cl_mig_profile blank_profile = { .max = MAX_SLOTS };
static const struct cl_key profile_keys[] = {
	CL_NAME_KEY(cl_mig_profile),
	{ "compute", &cl_integer_type, CL_FIELD(cl_mig_profile, compute), .flags = CL_REQUIRED,
	  .min = 1, .max = MAX_SLOTS },
	{ "size", &cl_integer_type, CL_FIELD(cl_mig_profile, size), .flags = CL_REQUIRED, .min = 1,
	  .max = MAX_SLOTS - 1 },
	{ "starts", &starts_type, CL_FIELD(cl_mig_profile, starts), .flags = CL_REQUIRED },
	{ "max", &cl_integer_type, CL_FIELD(cl_mig_profile, max), .min = 1, .max = MAX_SLOTS },
	{ "memory", &cl_bytes_type, CL_FIELD(cl_mig_profile, memory) },
};
static const struct cl_key_table profile_table = { CL_KEYS(profile_keys), CL_BLANK(blank_profile) };
static const struct cl_key profile_item = { CL_OBJECT(cl_mig_profile, profile_table) };

static const struct cl_mig_model blank_mig_model;
static const struct cl_key mig_model_keys[] = {
	CL_NAME_KEY(cl_mig_model),
	{ "compute", &cl_integer_type, CL_FIELD(cl_mig_model, compute), .flags = CL_REQUIRED,
	  .min = 1, .max = MAX_SLOTS },
	{ "slots", &cl_integer_type, CL_FIELD(cl_mig_model, slots), .flags = CL_REQUIRED, .min = 1,
	  .max = MAX_SLOTS - 1 },
	{ "profiles", &cl_list_type, CL_FIELD(cl_mig_model, profiles), .flags = CL_REQUIRED,
	  .item = &profile_item },
	CL_KIND_KEY,
};
const struct cl_key_table cl_mig_model_table = { CL_KEYS(mig_model_keys),
	                                         CL_BLANK(blank_mig_model) };

int
cl_check_mig_model(struct cl_decoder *decoder, const struct cl_mig_model *model)
{
	if (model->profiles.count > MAX_SLOTS)
		return cl_decode_fail(decoder, "profiles: more than the limit of %d", MAX_SLOTS);
	CL_EACH (profile, model->profiles) {
		const char *name = cl_name(profile->name);

		if (cl_mig_profile(model, profile->name) != profile)
			return cl_decode_fail(decoder, "profiles: two are named \"%s\"", name);
		if (!profile->starts)
			return cl_decode_fail(decoder, "profiles: \"%s\" has no start", name);
		if (profile->compute > model->compute ||
		    63 - __builtin_clzll(profile->starts) + profile->size > model->slots)
			return cl_decode_fail(
				decoder,
				"profiles: \"%s\" needs more than the model's compute or slots",
				name);
	}
	return 0;
}
