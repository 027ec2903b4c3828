/*
 * "placement" as parts. Tasks that take whole devices list each device once. Tasks that share a
 * device or take a MIG instance list one each, or one for all, and become a part for each.
 */
#include "base/json.h"
#include "stream/types.h"

struct device_use {
	int32_t index, slot;
};

struct entry {
	cl_sym node;
	int32_t tasks;
	cl_time end;
	CL_LIST(struct device_use) devices;
	cl_grants grants;
};

static const struct device_use blank_use = { .slot = -1 };
static const struct cl_key use_keys[] = {
	{ "index", &cl_integer_type, CL_FIELD(device_use, index), .flags = CL_REQUIRED,
	  .max = CL_MAX_DEVICES - 1 },
	{ "slot", &cl_integer_type, CL_FIELD(device_use, slot), .max = 63 },
};
static const struct cl_key_table use_table = { CL_KEYS(use_keys), CL_BLANK(blank_use) };
static const struct cl_key use_item = { CL_OBJECT(device_use, use_table) };

static const struct entry blank_entry = { .tasks = 1, .end = CL_UNSET };
static const struct cl_key entry_keys[] = {
	{ "node", &cl_name_type, CL_FIELD(entry, node), .flags = CL_REQUIRED },
	{ "tasks", &cl_integer_type, CL_FIELD(entry, tasks), .min = 1, .max = CL_MAX_COUNT },
	{ "devices", &cl_list_type, CL_FIELD(entry, devices), .item = &use_item },
	{ "claims", &cl_list_type, CL_FIELD(entry, grants), .item = &cl_grant_item },
	{ "end", &cl_time_type, CL_FIELD(entry, end) },
};
static const struct cl_key_table entry_table = { CL_KEYS(entry_keys), CL_BLANK(blank_entry) };
static const struct cl_key entry_item = { CL_OBJECT(entry, entry_table) };

static bool
shares_devices(const struct cl_parts *job)
{
	const struct cl_request *request = job->at[CL_REQUEST];

	CL_EACH (amount, request->requests)
		if (amount->value > 0 && cl_resource_is_device(amount->resource))
			return amount->value < CL_UNIT || request->device_profile;
	return request->device_memory || request->device_profile;
}

/* The entry's parts, with names in place of node ids. There is room for one for each device. */
static int
split_entry(struct cl_decoder *decoder, const struct entry *entry, struct cl_placement_entry *parts,
            size_t *count)
{
	struct cl_placement_entry whole = {
		entry->node, entry->tasks, 0,
		entry->end,  -1,           cl_grants_share(entry->grants.at, entry->grants.count)
	};
	size_t uses = entry->devices.count, first = *count;
	bool has_slots = false, repeats = false;

	CL_EACH (use, entry->devices) {
		has_slots |= use->slot >= 0;
		repeats |= whole.devices >> use->index & 1;
		whole.devices |= UINT64_C(1) << use->index;
	}
	if (uses != (size_t)entry->tasks && (has_slots || repeats))
		return cl_decode_fail(decoder,
		                      "devices: %zu listed for %d task%s; list one for each task",
		                      uses, entry->tasks, cl_plural(entry->tasks));
	if (uses != (size_t)entry->tasks ||
	    !(has_slots || repeats || shares_devices(decoder->record))) {
		parts[(*count)++] = whole;
		return 0;
	}
	CL_EACH (use, entry->devices) {
		struct cl_placement_entry part = {
			entry->node, 1,         UINT64_C(1) << use->index,
			entry->end,  use->slot, whole.grants
		};

		if (*count > first && !has_slots && parts[*count - 1].devices == part.devices)
			parts[*count - 1].tasks++;
		else
			parts[(*count)++] = part;
	}
	return 0;
}

static const struct cl_placement *
keep_parts(struct cl_decoder *decoder, const struct cl_placement_entry *parts, size_t count, int to)
{
	struct cl_placement *placement =
		(struct cl_placement *)cl_placement_new(decoder->model, parts, count);

	for (size_t i = 0; i < count; i++) {
		cl_id *node = &placement->at[i].node;
		cl_sym name = *node;

		*node = cl_model_find(decoder->model, CL_KIND_NODE, name);
		if (*node == CL_NONE)
			cl_refer(decoder, to, name, node);
	}
	return placement;
}

/* A finished job keeps its last placement, on nodes that may have gone since. */
static int
reference_for(const struct cl_decoder *decoder, bool is_past)
{
	return is_past || cl_is_finished(decoder->record->at[CL_OWN]) ? CL_TO_PAST_HOST
	                                                              : CL_TO_HOST;
}

int
cl_decode_lone_node(struct cl_decoder *decoder, const json_t *value, int32_t tasks,
                    const struct cl_placement **placement)
{
	struct cl_placement_entry part = { .tasks = tasks, .end = CL_UNSET, .slot = -1 };

	if (cl_name_type.decode(decoder, &cl_name_item, value, &part.node) < 0)
		return -1;
	*placement = keep_parts(decoder, &part, 1, reference_for(decoder, false));
	return 0;
}

static int
decode_entries(struct cl_decoder *decoder, const json_t *array, struct entry *entries, size_t *room)
{
	int64_t tasks = 0;

	for (size_t i = 0; i < json_array_size(array); i++) {
		cl_path_enter(decoder, NULL, i);
		if (cl_object_type.decode(decoder, &entry_item, json_array_get(array, i),
		                          &entries[i]) < 0)
			return -1;
		cl_path_leave(decoder);
		*room += entries[i].devices.count + 1;
		tasks += entries[i].tasks;
	}
	if (tasks > CL_MAX_COUNT)
		return cl_decode_fail(decoder, "more tasks than the limit of %d", CL_MAX_COUNT);
	return 0;
}

static int
decode_placement(struct cl_decoder *decoder, const struct cl_key *key, const json_t *array,
                 void *field)
{
	size_t entry_count = json_array_size(array), room = 1, count = 0;

	if (!json_is_array(array))
		return cl_decode_expected(decoder, "a list such as [{\"node\":\"a\",\"tasks\":2}]",
		                          array);

	struct entry *entries =
		cl_arena_alloc(&decoder->scratch, (entry_count + 1) * sizeof(*entries));

	if (decode_entries(decoder, array, entries, &room) < 0)
		return -1;

	struct cl_placement_entry *parts = cl_arena_alloc(&decoder->scratch, room * sizeof(*parts));

	for (size_t i = 0; i < entry_count; i++) {
		cl_path_enter(decoder, NULL, i);
		if (split_entry(decoder, &entries[i], parts, &count) < 0)
			return -1;
		cl_path_leave(decoder);
	}
	*(const struct cl_placement **)field =
		keep_parts(decoder, parts, count,
	                   reference_for(decoder, key->type == &cl_past_placement_type));
	return 0;
}

static bool
same_placement(const struct cl_key *key, const void *field, const void *other)
{
	const struct cl_placement *a = *(const struct cl_placement *const *)field;
	const struct cl_placement *b = *(const struct cl_placement *const *)other;

	return a == b || (a && b && a->count == b->count &&
	                  memcmp(a->at, b->at, a->count * sizeof(*a->at)) == 0);
}

static bool
is_joined(const struct cl_placement_entry *part, const struct cl_placement_entry *next)
{
	return part->node == next->node && part->end == next->end && part->grants == next->grants &&
	       !part->devices == !next->devices && (part->slot < 0) == (next->slot < 0);
}

static void
encode_devices(struct cl_text *out, const struct cl_placement_entry *part, bool shared)
{
	int32_t repeats = shared && !(part->devices & (part->devices - 1)) ? part->tasks : 1;

	for (uint64_t left = part->devices; left; left &= left - 1)
		for (int32_t i = 0; i < repeats; i++) {
			cl_json_object(out, NULL);
			cl_json_integer(out, "index", __builtin_ctzll(left));
			if (part->slot >= 0)
				cl_json_integer(out, "slot", part->slot);
			cl_json_object_end(out);
		}
}

static void
encode_entry(struct cl_encoder *encoder, const struct cl_placement_entry *parts, size_t count)
{
	struct cl_text *out = encoder->out;
	int64_t tasks = 0;

	for (size_t i = 0; i < count; i++)
		tasks += parts[i].tasks;
	cl_json_object(out, NULL);
	cl_json_string(out, "node", cl_name(encoder->model->nodes.at[parts->node].name));
	cl_encode_check(encoder, "tasks", tasks <= CL_MAX_COUNT);
	cl_json_integer(out, "tasks", tasks);
	if (parts->devices) {
		cl_json_array(out, "devices");
		for (size_t i = 0; i < count; i++)
			encode_devices(out, &parts[i],
			               parts[i].slot >= 0 || shares_devices(encoder->record));
		cl_json_array_end(out);
	}
	if (parts->grants)
		cl_list_type.encode(encoder, &(struct cl_key){ "claims", .item = &cl_grant_item },
		                    parts->grants);
	if (parts->end != CL_UNSET)
		cl_time_type.encode(encoder, &(struct cl_key){ .name = "end" }, &parts->end);
	cl_json_object_end(out);
}

static void
encode_placement(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_placement *placement = *(const struct cl_placement *const *)field;

	cl_json_array(encoder->out, key->name);
	for (size_t first = 0, next; first < placement->count; first = next) {
		const struct cl_placement_entry *part = &placement->at[first];
		/* Parts that name one device twice are joined only if each task is listed. */
		bool by_task =
			part->slot >= 0 || (part->devices && shares_devices(encoder->record));
		uint64_t named = part->devices;

		for (next = first + 1;
		     next < placement->count && is_joined(part, &placement->at[next]) &&
		     (by_task || !(named & placement->at[next].devices));
		     next++)
			named |= placement->at[next].devices;
		encode_entry(encoder, part, next - first);
	}
	cl_json_array_end(encoder->out);
}

const struct cl_type cl_placement_type = { decode_placement, same_placement, encode_placement };
const struct cl_type cl_past_placement_type = { decode_placement, same_placement,
	                                        encode_placement };
