#include "stream/keys.h"

#include "base/json.h"
#include "stream/parse.h"
#include "stream/trees.h"
#include "stream/types.h"

void
cl_decoder_close(struct cl_decoder *decoder)
{
	CL_VEC_FREE(decoder->references);
	cl_map_free(&decoder->selectors);
	cl_arena_free(&decoder->scratch);
}

static void
write_path(struct cl_text *text, const struct cl_decoder *decoder)
{
	for (size_t i = 0; i < decoder->depth; i++)
		if (decoder->path[i].key)
			cl_text_printf(text, "%s%.100s", i ? "." : "", decoder->path[i].key);
		else
			cl_text_printf(text, "[%zu]", decoder->path[i].index);
}

static void write_message(struct cl_text *text, const struct cl_decoder *decoder,
                          const char *format, va_list arguments) CL_PRINTF(3, 0);

static void
write_message(struct cl_text *text, const struct cl_decoder *decoder, const char *format,
              va_list arguments)
{
	write_path(text, decoder);
	if (text->count)
		cl_text_puts(text, ": ");
	cl_text_vprintf(text, format, arguments);
}

int
cl_decode_fail(struct cl_decoder *decoder, const char *format, ...)
{
	struct cl_text text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	write_message(&text, decoder, format, arguments);
	va_end(arguments);
	cl_error_set(decoder->err, "%s", cl_text_string(&text));
	cl_text_free(&text);
	return -1;
}

int
cl_decode_locate(struct cl_decoder *decoder)
{
	return cl_decode_fail(decoder, "%s", decoder->err->text);
}

int
cl_decode_expected(struct cl_decoder *decoder, const char *what, const json_t *found)
{
	if (json_is_string(found))
		return cl_decode_fail(decoder, "expected %s, not \"%.100s\"", what,
		                      json_string_value(found));
	if (json_is_number(found))
		return cl_decode_fail(decoder, "expected %s, not %.15g", what,
		                      json_number_value(found));
	return cl_decode_fail(decoder, "expected %s, not %s", what, cl_json_type_name(found));
}

void
cl_decode_warn(struct cl_decoder *decoder, const char *format, ...)
{
	struct cl_text text = { 0 };
	va_list arguments;

	decoder->warning_count++;
	if (cl_warnings_repeat(decoder->warnings, format, decoder->origin))
		return;
	va_start(arguments, format);
	write_message(&text, decoder, format, arguments);
	va_end(arguments);
	cl_warnings_add(decoder->warnings, format, decoder->origin, cl_text_string(&text));
	cl_text_free(&text);
}

void
cl_refer(struct cl_decoder *decoder, int to, cl_sym name, void *slot)
{
	CL_PUSH(decoder->references, (struct cl_reference){ to, name, slot, decoder->origin });
}

const struct cl_key *
cl_key_find(const struct cl_key_table *table, struct cl_slice name)
{
	for (size_t i = 0; i < table->count && name.size; i++)
		if (table->keys[i].name[0] == name.at[0] && cl_slice_is(name, table->keys[i].name))
			return &table->keys[i];
	return NULL;
}

static const struct cl_key *
find_recent_key(struct cl_decoder *decoder, const struct cl_key_table *table, struct cl_slice name)
{
	if (name.size == 0)
		return NULL;

	size_t slot = ((uintptr_t)table / 8 + name.size * 131 + (size_t)name.at[0] * 29 +
	               (size_t)name.at[name.size - 1] * 7 + (size_t)name.at[name.size / 2]) %
	              CL_KEY_CACHE;
	const struct cl_key *key = decoder->recent_keys[slot].key;

	if (CL_CACHING && decoder->recent_keys[slot].table == table &&
	    strcmp(key->name, name.at) == 0)
		return key;
	key = cl_key_find(table, name);
	if (key) {
		decoder->recent_keys[slot].table = table;
		decoder->recent_keys[slot].key = key;
	}
	return key;
}

bool
cl_is_detail_key(struct cl_slice name)
{
	static const char *const programs[] = {
		"clpack",     "clfeas",    "cldrf",  "clprio",  "clquota", "clgang",
		"clbackfill", "clpreempt", "clfrag", "clscale", "clbind",  "clreplay",
		"cledit",     "climport",  "clgen",  "clcheck", "clwhen",
	};

	if (name.size < 2 || memcmp(name.at, "cl", 2) != 0)
		return false;
	for (size_t i = 0; i < CL_COUNT(programs); i++)
		if (cl_slice_is(name, programs[i]))
			return true;
	return false;
}

bool
cl_is_extension_key(struct cl_slice name)
{
	return name.size >= 2 && memcmp(name.at, "x-", 2) == 0;
}

bool
cl_is_unknown_key(const struct cl_key_table *table, struct cl_slice name)
{
	return !cl_key_find(table, name) && !cl_is_detail_key(name);
}

static const char *
nearest_key(const struct cl_key_table *table, const char *name)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (size_t i = 0; i < table->count; i++) {
		size_t distance = cl_distance(name, table->keys[i].name);

		if (distance < least) {
			least = distance;
			nearest = table->keys[i].name;
		}
	}
	return nearest;
}

static void
note_unknown_key(struct cl_decoder *decoder, const struct cl_key_table *table, struct cl_slice name)
{
	enum { LONGEST = 100 };
	struct cl_text text = { 0 };

	if (decoder->depth == 0 && cl_is_detail_key(name)) {
		decoder->has_detail = true;
		return;
	}
	if (table->open || cl_is_extension_key(name))
		return;

	const char *shown = cl_arena_text(&decoder->scratch, name.at, CL_MIN(name.size, LONGEST));

	cl_unmodelled_add(&decoder->unknown_keys, cl_internf("unknown key \"%s\"", shown));
	decoder->warning_count++;
	if (cl_warnings_repeat(decoder->warnings, shown, decoder->origin))
		return;
	write_path(&text, decoder);
	cl_text_printf(&text, "%sunknown key \"%s\" has no effect; the nearest known key is \"%s\"",
	               text.count ? ": " : "", shown, nearest_key(table, shown));
	cl_warnings_add(decoder->warnings, shown, decoder->origin, text.at);
	cl_text_free(&text);
}

/* A field of a shared part depends on its value alone, so a repeated value is decoded once. */
static int
decode_field(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value, void *field)
{
	bool is_shared = key->part >= CL_REQUEST && key->part <= CL_LIFECYCLE;
	uint64_t generation = is_shared ? cl_memo_generation(value) : 0,
		 warnings = decoder->warning_count;
	struct cl_decoded *known = &decoder->recent_values[(uintptr_t)value / 16 % CL_VALUE_CACHE];

	if (!generation || key->size > sizeof(known->field))
		return key->type->decode(decoder, key, value, field);
	if (known->value == value && known->key == key && known->generation == generation) {
		memcpy(field, known->field, key->size);
		return 0;
	}
	if (key->type->decode(decoder, key, value, field) < 0)
		return -1;
	if (decoder->warning_count == warnings) {
		*known =
			(struct cl_decoded){ .key = key, .value = value, .generation = generation };
		memcpy(known->field, field, key->size);
	}
	return 0;
}

static int
decode_member(struct cl_decoder *decoder, const struct cl_key *key, const json_t *value,
              const struct cl_parts *parts)
{
	int status;

	decoder->touched |= 1U << key->part;
	cl_path_enter(decoder, key->name, 0);
	if (key->type == &cl_group_type)
		status = cl_decode_members(decoder, key->table, value, parts, NULL);
	else
		status = decode_field(decoder, key, value,
		                      (char *)parts->at[key->part] + key->offset);
	cl_path_leave(decoder);
	return status;
}

static int
decode_late_members(struct cl_decoder *decoder, const struct cl_key_table *table,
                    const json_t *object, const struct cl_parts *parts, cl_key_set late)
{
	for (const struct cl_key *key = table->keys; late; key++, late >>= 1)
		if (late & 1 &&
		    decode_member(decoder, key, json_object_get(object, key->name), parts) < 0)
			return -1;
	return 0;
}

int
cl_decode_members(struct cl_decoder *decoder, const struct cl_key_table *table,
                  const json_t *object, const struct cl_parts *parts, cl_key_set *seen)
{
	cl_key_set given = 0, nulls = 0, late = 0;

	if (!json_is_object(object))
		return cl_decode_expected(decoder, "an object", object);
	for (void *at = json_object_iter((json_t *)object); at;
	     at = json_object_iter_next((json_t *)object, at)) {
		struct cl_slice name = { json_object_iter_key(at), json_object_iter_key_len(at) };
		const struct cl_key *key = find_recent_key(decoder, table, name);
		const json_t *value = json_object_iter_value(at);

		if (!key) {
			note_unknown_key(decoder, table, name);
			continue;
		}

		cl_key_set bit = (cl_key_set)1 << (key - table->keys);

		given |= bit;
		if (json_is_null(value))
			nulls |= bit;
		else if (key->flags & CL_LATE)
			late |= bit;
		else if (decode_member(decoder, key, value, parts) < 0)
			return -1;
	}
	for (size_t i = 0; i < table->count && table->keys[i].flags & CL_REQUIRED; i++)
		if (!((given & ~nulls) >> i & 1))
			return cl_decode_fail(decoder, "the key \"%s\" is missing",
			                      table->keys[i].name);
	if (seen)
		*seen = given;
	return decode_late_members(decoder, table, object, parts, late);
}

static inline bool
is_same(const struct cl_key *key, const struct cl_parts *a, const struct cl_parts *b)
{
	const char *first = a->at[key->part], *second = b->at[key->part];

	if (key->type == &cl_group_type)
		return !cl_keys_changed(key->table, a, b);
	if (first == second)
		return true;
	first += key->offset;
	second += key->offset;
	if (key->type->same)
		return key->type->same(key, first, second);
	if (key->size == sizeof(int64_t))
		return memcmp(first, second, sizeof(int64_t)) == 0;
	return memcmp(first, second, key->size) == 0;
}

bool
cl_key_same(const struct cl_key *key, const struct cl_parts *a, const struct cl_parts *b)
{
	return is_same(key, a, b);
}

/* Most keys of a job are in parts that it still shares. "kube" also has keys in the lifecycle. */
static inline bool
is_untouched(const struct cl_key *key, const struct cl_parts *a, const struct cl_parts *b)
{
	return a->at[key->part] == b->at[key->part] &&
	       (key->part != CL_KUBE || a->at[CL_LIFECYCLE] == b->at[CL_LIFECYCLE]);
}

cl_key_set
cl_keys_changed(const struct cl_key_table *table, const struct cl_parts *a,
                const struct cl_parts *b)
{
	cl_key_set changed = 0;

	for (size_t i = 0; i < table->count; i++)
		if (!is_untouched(&table->keys[i], a, b) && !is_same(&table->keys[i], a, b))
			changed |= (cl_key_set)1 << i;
	return changed;
}

void
cl_encode_key(struct cl_encoder *encoder, const struct cl_key *key, const struct cl_parts *parts,
              const struct cl_parts *blank)
{
	if (!(key->flags & (CL_REQUIRED | CL_ALWAYS)) && is_same(key, parts, blank))
		return;
	if (key->type == &cl_group_type) {
		cl_json_object(encoder->out, key->name);
		cl_encode_members(encoder, key->table, parts, blank);
		cl_json_object_end(encoder->out);
	} else if (key->type->encode) {
		key->type->encode(encoder, key, (const char *)parts->at[key->part] + key->offset);
	}
}

void
cl_encode_members(struct cl_encoder *encoder, const struct cl_key_table *table,
                  const struct cl_parts *parts, const struct cl_parts *blank)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->keys[i].flags & (CL_REQUIRED | CL_ALWAYS) ||
		    !is_untouched(&table->keys[i], parts, blank))
			cl_encode_key(encoder, &table->keys[i], parts, blank);
}
