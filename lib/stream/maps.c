/* Keys that hold an object whose own keys are names: resources and labels. */
#include "base/json.h"
#include "stream/types.h"

enum { FEW = 16 };

/* One member on its way out. Members are written in the order of their names. */
struct named {
	const char *name;
	int64_t value;
};

struct members {
	struct named *at, few[FEW];
	size_t count;
};

static void
open_members(struct members *members, size_t count)
{
	members->at = count <= FEW ? members->few : cl_calloc(count, sizeof(*members->at));
	members->count = 0;
}

static void
add_member(struct members *members, const char *name, int64_t value)
{
	members->at[members->count++] = (struct named){ name, value };
}

static int
by_name(const void *first, const void *second)
{
	return strcmp(((const struct named *)first)->name, ((const struct named *)second)->name);
}

static void
write_members(struct cl_encoder *encoder, const struct cl_key *key, struct members *members,
              void (*write)(struct cl_encoder *, const char *name, int64_t value))
{
	if (members->count > 1)
		qsort(members->at, members->count, sizeof(*members->at), by_name);
	cl_json_object(encoder->out, key->name);
	for (size_t i = 0; i < members->count; i++)
		write(encoder, members->at[i].name, members->at[i].value);
	cl_json_object_end(encoder->out);
	if (members->at != members->few)
		free(members->at);
}

static void *
room_for(struct cl_decoder *decoder, const json_t *object, size_t item_size)
{
	return cl_arena_alloc(&decoder->scratch, (json_object_size(object) + 1) * item_size);
}

static void
check_suffix(struct cl_decoder *decoder, size_t resource, const json_t *value)
{
	struct cl_error advice;

	if (json_is_string(value) && cl_is_suffix_typo(resource, json_string_value(value), &advice))
		cl_decode_warn(decoder, "%s", advice.text);
}

static int
decode_amount(struct cl_decoder *decoder, const struct cl_key *key, const char *name,
              const json_t *value, struct cl_amount *amount)
{
	cl_id resource;

	if (strcmp(name, "*") == 0)
		return cl_decode_fail(decoder,
		                      "\"*\" is only for a tenant's quota, borrow and lend");
	if (cl_resource_add(name, &resource, decoder->err) < 0)
		return cl_decode_locate(decoder);
	amount->resource = resource;
	if (cl_decode_quantity(decoder, value, key->flags, &amount->value) < 0)
		return -1;
	if (!(key->flags & CL_CEILING) || amount->value < CL_UNIT)
		check_suffix(decoder, resource, value);
	return 0;
}

/* The amount under "*" goes to rest, if there is one. */
static int
decode_resources(struct cl_decoder *decoder, const struct cl_key *key, const json_t *object,
                 cl_amounts *amounts, cl_qty *rest)
{
	if (!json_is_object(object))
		return cl_decode_expected(decoder, "an object such as {\"cpu\":2}", object);

	struct cl_amount *list = room_for(decoder, object, sizeof(*list));
	size_t count = 0;
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)object, name, value) {
		if (json_is_null(value))
			continue;
		cl_path_enter(decoder, name, 0);
		if ((strcmp(name, "*") == 0 && rest
		             ? cl_decode_quantity(decoder, value, key->flags, rest)
		             : decode_amount(decoder, key, name, value, &list[count++])) < 0)
			return -1;
		cl_path_leave(decoder);
	}
	*amounts = cl_amounts_share(list, count);
	return 0;
}

static void
encode_resources(struct cl_encoder *encoder, const struct cl_key *key, cl_amounts amounts,
                 cl_qty rest)
{
	struct members members;

	open_members(&members, amounts.count + 1);
	CL_EACH (amount, amounts) {
		cl_encode_check(encoder, key->name,
		                amount->value >= 0 &&
		                        (amount->value < CL_UNLIMITED || key->flags & CL_CEILING));
		add_member(&members, cl_resource_name(amount->resource), amount->value);
	}
	if (rest != CL_UNSET)
		add_member(&members, "*", rest);
	write_members(encoder, key, &members, cl_encode_quantity);
}

static int
decode_amounts(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
               void *field)
{
	return decode_resources(decoder, key, value, field, NULL);
}

static void
encode_amounts(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	encode_resources(encoder, key, *(const cl_amounts *)field, CL_UNSET);
}

const struct cl_type cl_amounts_type = { .decode = decode_amounts, .encode = encode_amounts };

static int
decode_allowance(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
                 void *field)
{
	struct cl_allowance *allowance = field;

	return decode_resources(decoder, key, value, &allowance->listed, &allowance->rest);
}

static void
encode_allowance(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	const struct cl_allowance *allowance = field;

	encode_resources(encoder, key, allowance->listed, allowance->rest);
}

const struct cl_type cl_allowance_type = { .decode = decode_allowance, .encode = encode_allowance };

static int
decode_bytes(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	check_suffix(decoder, CL_MEMORY, value);
	return cl_decode_quantity(decoder, value, key->flags, field);
}

static void
encode_bytes(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_encode_quantity(encoder, key->name, *(const cl_qty *)field);
}

const struct cl_type cl_bytes_type = { .decode = decode_bytes, .encode = encode_bytes };

static int
decode_labels(struct cl_decoder *decoder, const struct cl_key *key, const json_t *object,
              void *field)
{
	if (!json_is_object(object))
		return cl_decode_expected(decoder, "an object such as {\"zone\":\"a\"}", object);

	struct cl_label *list = room_for(decoder, object, sizeof(*list));
	size_t count = 0;
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)object, name, value) {
		if (json_is_null(value))
			continue;
		cl_path_enter(decoder, name, 0);

		const char *text = cl_decode_text(decoder, value, "a string, number or boolean");

		if (!text)
			return -1;
		list[count].key = cl_intern(name);
		list[count++].value = cl_intern(text);
		cl_path_leave(decoder);
	}
	*(cl_labels *)field = cl_labels_share(list, count);
	return 0;
}

static void
write_string(struct cl_encoder *encoder, const char *name, int64_t sym)
{
	cl_json_string(encoder->out, name, cl_name((cl_sym)sym));
}

/* Bare if it reads back as the same text. */
static void
write_scalar(struct cl_encoder *encoder, const char *name, int64_t sym)
{
	const char *text = cl_name((cl_sym)sym);
	size_t size = strlen(text);
	bool is_number = size && size <= 15 && strspn(text, "0123456789") == size &&
	                 (*text != '0' || size == 1);

	if (is_number || strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
		cl_json_raw(encoder->out, name, text, size);
	else
		cl_json_string(encoder->out, name, text);
}

static void
encode_labels(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	cl_labels labels = *(const cl_labels *)field;
	struct members members;

	open_members(&members, labels.count);
	CL_EACH (label, labels)
		add_member(&members, cl_name(label->key), label->value);
	write_members(encoder, key, &members,
	              key->type == &cl_scalars_type ? write_scalar : write_string);
}

const struct cl_type cl_labels_type = { .decode = decode_labels, .encode = encode_labels };
const struct cl_type cl_scalars_type = { .decode = decode_labels, .encode = encode_labels };

static int
by_label(const void *first, const void *second)
{
	const struct cl_slowdown *a = first, *b = second;

	return strcmp(cl_name((cl_sym)a->label), cl_name((cl_sym)b->label));
}

static int
decode_slowdown(struct cl_decoder *decoder, const struct cl_key *key, const json_t *object,
                void *field)
{
	static const struct cl_key factor = { .flags = CL_POSITIVE, .max = CL_MAX_FACTOR };

	if (!json_is_object(object))
		return cl_decode_expected(decoder, "an object such as {\"rack\":1.2}", object);

	struct cl_slowdown *list = room_for(decoder, object, sizeof(*list));
	size_t count = 0;
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)object, name, value) {
		cl_path_enter(decoder, name, 0);
		list[count].label = cl_intern(name);
		if (cl_quantity_type.decode(decoder, &factor, value, &list[count++].factor) < 0)
			return -1;
		cl_path_leave(decoder);
	}
	qsort(list, count, sizeof(*list), by_label);

	CL_LIST(struct cl_slowdown) shared = { cl_share(list, count * sizeof(*list)), count };

	memcpy(field, &shared, sizeof(shared));
	return 0;
}

static void
encode_slowdown(struct cl_encoder *encoder, const struct cl_key *key, const void *field)
{
	CL_LIST(struct cl_slowdown) list;

	memcpy(&list, field, sizeof(list));
	cl_json_object(encoder->out, key->name);
	CL_EACH (each, list)
		cl_encode_quantity(encoder, cl_name((cl_sym)each->label), each->factor);
	cl_json_object_end(encoder->out);
}

const struct cl_type cl_slowdown_type = { .decode = decode_slowdown, .encode = encode_slowdown };
