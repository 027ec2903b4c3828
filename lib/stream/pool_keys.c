/* The keys of what can be claimed: pools of devices, and free volumes. */
#include "base/json.h"
#include "model/cel/cel.h"
#include "stream/kinds.h"

static int
decode_attribute(struct cl_decoder *decoder, const json_t *value, struct cl_attribute *attribute)
{
	const char *version = json_string_value(json_object_get(value, "version"));

	if (json_is_string(value))
		attribute->value = cl_intern(json_string_value(value));
	else if (json_is_integer(value))
		*attribute = (struct cl_attribute){ attribute->name, CL_IS_INTEGER,
			                            json_integer_value(value) };
	else if (json_is_boolean(value))
		*attribute = (struct cl_attribute){ attribute->name, CL_IS_BOOLEAN,
			                            json_is_true(value) };
	else if (version && cl_is_version(version))
		*attribute =
			(struct cl_attribute){ attribute->name, CL_IS_VERSION, cl_intern(version) };
	else
		return cl_decode_expected(
			decoder, "a string, a whole number, a boolean or {\"version\":\"1.2.3\"}",
			value);
	return 0;
}

static const struct cl_type amounts_type;

static int
decode_attributes(struct cl_decoder *decoder, const struct cl_key *key, const json_t *object,
                  void *field)
{
	struct cl_attribute *all =
		cl_arena_alloc(&decoder->scratch, (json_object_size(object) + 1) * sizeof(*all));
	bool are_amounts = key->type == &amounts_type;
	size_t count = 0;
	const char *name;
	json_t *value;

	if (!json_is_object(object))
		return cl_decode_expected(decoder, "an object", object);
	json_object_foreach ((json_t *)object, name, value) {
		struct cl_attribute *next = &all[count++];

		*next = (struct cl_attribute){ cl_intern(name),
			                       are_amounts ? CL_IS_AMOUNT : CL_IS_STRING, 0 };
		cl_path_enter(decoder, name, 0);
		if ((are_amounts ? cl_decode_quantity(decoder, value, CL_CEILING, &next->value)
		                 : decode_attribute(decoder, value, next)) < 0)
			return -1;
		cl_path_leave(decoder);
	}
	*(cl_attributes *)field = (cl_attributes){ cl_share(all, count * sizeof(*all)), count };
	return 0;
}

static void
encode_attributes(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	struct cl_text *out = encoder->out;

	cl_json_object(out, key->name);
	CL_EACH (each, *(const cl_attributes *)field) {
		const char *name = cl_name(each->name);

		if (each->type == CL_IS_STRING) {
			cl_json_string(out, name, cl_name((cl_sym)each->value));
		} else if (each->type == CL_IS_INTEGER) {
			cl_json_integer(out, name, each->value);
		} else if (each->type == CL_IS_BOOLEAN) {
			cl_json_bool(out, name, each->value);
		} else if (each->type == CL_IS_AMOUNT) {
			cl_encode_quantity(encoder, name, each->value);
		} else {
			cl_json_object(out, name);
			cl_json_string(out, "version", cl_name((cl_sym)each->value));
			cl_json_object_end(out);
		}
	}
	cl_json_object_end(out);
}

static const struct cl_type attributes_type = { decode_attributes, NULL, encode_attributes };
static const struct cl_type amounts_type = { decode_attributes, NULL, encode_attributes };

static const struct cl_pool_device blank_device = { .resource = CL_NONE };
static const struct cl_key device_keys[] = {
	CL_NAME_KEY(cl_pool_device),
	{ "resource", &cl_resource_type, CL_FIELD(cl_pool_device, resource) },
	{ "attributes", &attributes_type, CL_FIELD(cl_pool_device, attributes) },
	{ "capacity", &amounts_type, CL_FIELD(cl_pool_device, capacity) },
	{ "consumes", &amounts_type, CL_FIELD(cl_pool_device, consumes) },
	{ "taints", &cl_list_type, CL_FIELD(cl_pool_device, taints), .item = &cl_taint_item },
	{ "nodes", &cl_list_type, CL_FIELD(cl_pool_device, nodes), .item = &cl_selector_item },
	{ "held_by", &cl_name_type, CL_FIELD(cl_pool_device, held_by) },
};
static const struct cl_key_table device_table = { CL_KEYS(device_keys), CL_BLANK(blank_device) };
static const struct cl_key device_item = { CL_OBJECT(cl_pool_device, device_table) };

static const struct cl_device_pool blank_pool;
static const struct cl_key pool_keys[] = {
	CL_NAME_KEY(cl_device_pool),
	CL_KIND_KEY,
	{ "driver", &cl_name_type, CL_FIELD(cl_device_pool, driver) },
	{ "nodes", &cl_list_type, CL_FIELD(cl_device_pool, nodes), .item = &cl_selector_item },
	{ "counters", &amounts_type, CL_FIELD(cl_device_pool, counters) },
	{ "devices", &cl_list_type, CL_FIELD(cl_device_pool, devices), .item = &device_item },
};
const struct cl_key_table cl_device_pool_table = { CL_KEYS(pool_keys), CL_BLANK(blank_pool) };
const struct cl_key cl_device_pool_item = { CL_OBJECT(cl_device_pool, cl_device_pool_table) };

/* The map has the pool's counters, and its devices so far. */
static const char *
fault_of(const struct cl_pool_device *device, bool is_own, struct cl_map *seen)
{
	if ((*cl_map_put(seen, device->name))++)
		return "is listed twice";
	if (CL_ANY(each, device->consumes, !cl_map_get(seen, cl_pair(1, each->name))))
		return "consumes a counter that the pool lacks";
	if (is_own)
		return device->nodes.count ? "is a node's own, and so cannot have \"nodes\"" : NULL;
	return device->resource != CL_NONE
	               ? "is not a node's own, and so cannot have a \"resource\""
	               : NULL;
}

int
cl_check_device_pool(struct cl_decoder *decoder, const struct cl_device_pool *pool, bool is_own)
{
	struct cl_map seen = { 0 };
	const char *fault = NULL;

	if (is_own && pool->nodes.count)
		return cl_decode_fail(decoder, "a node's own pool cannot have \"nodes\"");
	CL_EACH (counter, pool->counters)
		cl_map_put(&seen, cl_pair(1, counter->name));
	const struct cl_pool_device *faulty =
		CL_FIND(device, pool->devices, (fault = fault_of(device, is_own, &seen)));

	cl_map_free(&seen);
	return faulty ? cl_decode_fail(decoder, "the device \"%.100s\" %s", cl_name(faulty->name),
	                               fault)
	              : 0;
}

static int
decode_own_pools(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                 void *field)
{
	enum { MOST_POOLS = 256 };
	struct cl_node *node = (struct cl_node *)decoder->record->at[CL_OWN];
	cl_amounts counted = { 0 };

	if (cl_list_type.decode(decoder, key, value, field) < 0)
		return -1;
	if (node->pools.count > MOST_POOLS)
		return cl_decode_fail(decoder, "more pools than the limit of %d", MOST_POOLS);
	CL_EACH (pool, node->pools) {
		if (CL_FIND(first, node->pools, first->name == pool->name) != pool)
			return cl_decode_fail(decoder, "two are named \"%.100s\"",
			                      cl_name(pool->name));
		if (cl_check_device_pool(decoder, pool, true) < 0)
			return -1;
		CL_EACH (device, pool->devices)
			if (device->resource != CL_NONE)
				counted = cl_amounts_with(
					counted, device->resource,
					cl_amount_or(counted, device->resource, 0) + CL_UNIT);
	}
	CL_EACH (amount, counted)
		if (cl_amount_or(node->capacity, amount->resource, CL_UNSET) == CL_UNSET)
			node->capacity =
				cl_amounts_with(node->capacity, amount->resource, amount->value);
	return 0;
}

const struct cl_type cl_device_pools_type = { decode_own_pools, NULL, cl_encode_list };

static const struct cl_volume blank_volume;
static const struct cl_key volume_keys[] = {
	CL_NAME_KEY(cl_volume),
	CL_KIND_KEY,
	{ "size", &cl_quantity_type, CL_FIELD(cl_volume, size), .flags = CL_CEILING },
	{ "labels", &cl_labels_type, CL_FIELD(cl_volume, labels) },
	{ "nodes", &cl_list_type, CL_FIELD(cl_volume, nodes), .item = &cl_selector_item },
};
const struct cl_key_table cl_volume_table = { CL_KEYS(volume_keys), CL_BLANK(blank_volume) };
