/* Keys that hold objects and lists, described by further rows. */
#include "base/json.h"
#include "stream/types.h"

/* Every CL_LIST has this layout, and is copied to and from it. */
typedef CL_LIST(char) any_list;

const struct cl_type cl_group_type = { 0 };

static int
decode_object(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              void *field)
{
	memcpy(field, key->table->blank, key->table->size);
	return cl_decode_members(decoder, key->table, value, &(struct cl_parts){ { field } }, NULL);
}

static bool
same_object(const struct cl_key *key, const void *field, const void *other)
{
	return !cl_keys_changed(key->table, &(struct cl_parts){ { field } },
	                        &(struct cl_parts){ { other } });
}

void
cl_encode_object(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_json_object(encoder->out, key->name);
	cl_encode_members(encoder, key->table, &(struct cl_parts){ { field } },
	                  &(struct cl_parts){ { key->table->blank } });
	cl_json_object_end(encoder->out);
}

const struct cl_type cl_object_type = { decode_object, same_object, cl_encode_object };

static const void *
target_of(const void *field)
{
	const void *target;

	memcpy(&target, field, sizeof(target));
	return target;
}

static int
decode_pointer(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	void *target = cl_arena_alloc(&decoder->model->arena, key->table->size);

	memcpy(field, &target, sizeof(target));
	return decode_object(decoder, key, value, target);
}

static bool
same_pointer(const struct cl_key *key, const void *field, const void *other)
{
	const void *a = target_of(field), *b = target_of(other);

	return a == b || (a && b && same_object(key, a, b));
}

static void
encode_pointer(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_encode_object(encoder, key, target_of(field));
}

const struct cl_type cl_pointer_type = { decode_pointer, same_pointer, encode_pointer };

static any_list
list_at(const void *field)
{
	any_list list;

	memcpy(&list, field, sizeof(list));
	return list;
}

static int
decode_items(struct cl_decoder *decoder, const struct cl_key *item, const json_t *value,
             char *items)
{
	if (!json_is_array(value))
		return item->type->decode(decoder, item, value, items);
	for (size_t i = 0; i < json_array_size(value); i++) {
		cl_path_enter(decoder, NULL, i);
		if (item->type->decode(decoder, item, json_array_get(value, i),
		                       items + i * item->size) < 0)
			return -1;
		cl_path_leave(decoder);
	}
	return 0;
}

static int
decode_list(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	any_list list = { NULL, json_is_array(value) ? json_array_size(value) : 1 };
	bool is_shared = !(key->flags & CL_UNSHARED);
	size_t size = list.count * key->item->size;

	if (list.count) {
		char *items = cl_arena_alloc(is_shared ? &decoder->scratch : &decoder->model->arena,
		                             size);

		if (decode_items(decoder, key->item, value, items) < 0)
			return -1;
		list.at = is_shared ? cl_share(items, size) : items;
	}
	memcpy(field, &list, sizeof(list));
	return 0;
}

static bool
same_list(const struct cl_key *key, const void *field, const void *other)
{
	any_list a = list_at(field), b = list_at(other);
	size_t size = key->item->size;

	if (a.count != b.count)
		return false;
	for (size_t i = 0; i < a.count && a.at != b.at; i++)
		if (!cl_key_same(key->item, &(struct cl_parts){ { a.at + i * size } },
		                 &(struct cl_parts){ { b.at + i * size } }))
			return false;
	return true;
}

void
cl_encode_list(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	any_list list = list_at(field);

	cl_json_array(encoder->out, key->name);
	for (size_t i = 0; i < list.count; i++)
		key->item->type->encode(encoder, key->item, list.at + i * key->item->size);
	cl_json_array_end(encoder->out);
}

const struct cl_type cl_list_type = { decode_list, same_list, cl_encode_list };
