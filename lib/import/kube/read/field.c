#include "import/kube/read/field.h"

#include "base/quantity.h"
#include "import/kube/kube.h"

/* Paths are only needed for messages, so they are searched for then and not carried along. */
static bool
find_path(const json_t *from, const json_t *target, struct cl_text *path)
{
	size_t length = path->count, index;
	const char *key;
	json_t *value;

	if (from == target)
		return true;
	json_object_foreach ((json_t *)from, key, value) {
		cl_text_printf(path, "%s%s", length ? "." : "", key);
		if (find_path(value, target, path))
			return true;
		path->at[path->count = length] = '\0';
	}
	json_array_foreach (from, index, value) {
		cl_text_printf(path, "[%zu]", index);
		if (find_path(value, target, path))
			return true;
		path->at[path->count = length] = '\0';
	}
	return false;
}

void
kube_fail(struct kube_reader *reader, const json_t *parent, const char *key, const char *format,
          ...)
{
	struct cl_text text = { 0 };
	va_list arguments;

	if (reader->failed)
		return;
	find_path(reader->root, parent, &text);
	cl_text_printf(&text, "%s%s: ", text.count ? "." : "", key);
	va_start(arguments, format);
	cl_text_vprintf(&text, format, arguments);
	va_end(arguments);
	cl_error_set(reader->err, "%s", text.at);
	cl_text_free(&text);
	reader->failed = true;
}

const json_t *
kube_member(struct kube_reader *reader, const json_t *object, const char *key)
{
	if (reader->read)
		kube_note_read(reader, object, key, strlen(key), KUBE_VALUE);
	return json_object_get(object, key);
}

static const json_t *
lookup(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *value = parent;

	for (const char *key = path; value;) {
		size_t length = strcspn(key, ".");

		kube_note_read(reader, value, key, length, KUBE_VALUE);
		value = json_object_getn(value, key, length);
		if (!value || json_is_null(value))
			return NULL;
		if (!key[length])
			return value;
		if (!json_is_object(value)) {
			kube_fail(reader, parent, path, "expected an object at \"%.*s\"",
			          (int)length, key);
			return NULL;
		}
		key += length + 1;
	}
	return NULL;
}

static const json_t *
typed(struct kube_reader *reader, const json_t *parent, const char *path, json_type type,
      const char *expected)
{
	const json_t *value = lookup(reader, parent, path);

	if (!value || json_typeof(value) == type)
		return value;
	kube_fail(reader, parent, path, "expected %s", expected);
	return NULL;
}

const json_t *
kube_object(struct kube_reader *reader, const json_t *parent, const char *path)
{
	return typed(reader, parent, path, JSON_OBJECT, "an object");
}

static const json_t *
array_of(struct kube_reader *reader, const json_t *parent, const char *path, json_type type,
         const char *expected)
{
	const json_t *array = typed(reader, parent, path, JSON_ARRAY, expected);

	if (type == JSON_OBJECT && json_array_size(array) > KUBE_MAX_OBJECTS) {
		kube_fail(reader, parent, path, "more than the limit of %d items",
		          KUBE_MAX_OBJECTS);
		return NULL;
	}
	KUBE_EACH_ITEM (item, array)
		if (json_typeof(item) != type) {
			kube_fail(reader, parent, path, "expected %s", expected);
			return NULL;
		}
	return array;
}

const json_t *
kube_objects(struct kube_reader *reader, const json_t *parent, const char *path)
{
	return array_of(reader, parent, path, JSON_OBJECT, "a list of objects");
}

const char *
kube_text(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *value = typed(reader, parent, path, JSON_STRING, "a string");

	return value ? json_string_value(value) : "";
}

bool
kube_text_is(struct kube_reader *reader, const json_t *parent, const char *path, const char *word)
{
	return strcmp(kube_text(reader, parent, path), word) == 0;
}

cl_sym
kube_sym(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const char *text = kube_text(reader, parent, path);

	return *text ? cl_intern(text) : 0;
}

cl_sym
kube_required_sym(struct kube_reader *reader, const json_t *parent, const char *path)
{
	cl_sym sym = kube_sym(reader, parent, path);

	if (!sym)
		kube_fail(reader, parent, path, "missing");
	return sym;
}

cl_syms
kube_syms(struct kube_reader *reader, const json_t *parent, const char *path)
{
	cl_sym_vec syms = { 0 };

	KUBE_EACH_ITEM (item, array_of(reader, parent, path, JSON_STRING, "a list of strings"))
		CL_PUSH(syms, cl_intern(json_string_value(item)));
	return kube_syms_take(&syms);
}

int
kube_choice(struct kube_reader *reader, const json_t *parent, const char *path,
            const char *const *words)
{
	const char *text = kube_text(reader, parent, path);
	struct cl_text known = { 0 };

	if (!*text)
		return 0;
	for (int i = 0; words[i]; i++)
		if (strcmp(text, words[i]) == 0)
			return i;
	for (; *words; words++)
		cl_text_printf(&known, "%s%s", known.count ? ", " : "", *words);
	kube_fail(reader, parent, path, "\"%s\" is not one of %s", text, known.at);
	cl_text_free(&known);
	return 0;
}

bool
kube_flag(struct kube_reader *reader, const json_t *parent, const char *path, bool fallback)
{
	const json_t *value = lookup(reader, parent, path);

	if (value && !json_is_boolean(value))
		kube_fail(reader, parent, path, "expected true or false");
	return value ? json_is_true(value) : fallback;
}

int64_t
kube_integer(struct kube_reader *reader, const json_t *parent, const char *path, int64_t fallback)
{
	const json_t *value = lookup(reader, parent, path);
	int64_t whole;

	if (cl_json_whole(value, &whole))
		return whole;
	if (value)
		kube_fail(reader, parent, path, "expected an integer");
	return fallback;
}

int64_t
kube_count(struct kube_reader *reader, const json_t *parent, const char *path, int64_t fallback)
{
	int64_t count = kube_integer(reader, parent, path, fallback);

	if (count == fallback || (count >= 0 && count <= INT32_MAX))
		return count;
	kube_fail(reader, parent, path, "must be from 0 to %d", INT32_MAX);
	return fallback;
}

cl_time
kube_time(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const char *text = kube_text(reader, parent, path);
	struct cl_error err;
	cl_time time;

	if (!*text)
		return CL_UNSET;
	if (cl_time_parse(text, NULL, &time, &err) == 0)
		return time;
	kube_fail(reader, parent, path, "%s", err.text);
	return CL_UNSET;
}

static int
parse_quantity(const json_t *value, unsigned flags, cl_qty *amount, struct cl_error *err)
{
	char digits[24];

	if (json_is_string(value))
		return cl_quantity_parse(json_string_value(value), flags, amount, err);
	if (json_is_real(value))
		return cl_quantity_from_real(json_real_value(value), flags, amount, err);
	if (!json_is_integer(value))
		return cl_error_set(err, "expected a quantity");
	snprintf(digits, sizeof(digits), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	return cl_quantity_parse(digits, flags, amount, err);
}

cl_qty
kube_quantity(struct kube_reader *reader, const json_t *parent, const char *path, unsigned flags)
{
	const json_t *value = lookup(reader, parent, path);
	cl_qty amount = CL_UNSET;
	struct cl_error err;

	if (value && parse_quantity(value, flags, &amount, &err) < 0)
		kube_fail(reader, parent, path, "%s", err.text);
	return amount;
}

cl_qty
kube_member_quantity(struct kube_reader *reader, const json_t *object, const char *key,
                     unsigned flags)
{
	const json_t *value = kube_member(reader, object, key);
	struct cl_error err;
	cl_qty amount = 0;

	if (!json_is_null(value) && parse_quantity(value, flags, &amount, &err) < 0)
		kube_fail(reader, object, key, "%s", err.text);
	return amount;
}

size_t
kube_resource(struct kube_reader *reader, const json_t *parent, const char *key, cl_sym name)
{
	struct cl_error err;
	cl_id resource;

	if (cl_resource_add(cl_name(name), &resource, &err) == 0)
		return resource;
	kube_fail(reader, parent, key, "%s", err.text);
	return CL_CPU;
}

cl_amounts
kube_amounts(struct kube_reader *reader, const json_t *parent, const char *path, unsigned flags)
{
	const json_t *object = kube_object(reader, parent, path);
	kube_amount_vec amounts = { 0 };
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)object, name, value) {
		size_t resource = kube_resource(reader, object, name, cl_intern(name));
		cl_qty amount = kube_member_quantity(reader, object, name, flags);

		if (reader->failed)
			break;
		CL_PUSH(amounts, (struct cl_amount){ amount, resource });
	}
	return kube_amounts_take(&amounts);
}

bool
kube_is_set(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *value = lookup(reader, parent, path);
	const char *key;
	json_t *member;

	json_object_foreach ((json_t *)value, key, member)
		kube_note_read(reader, value, key, strlen(key), KUBE_PRESENCE);
	return json_object_size(value) || json_array_size(value) || json_string_length(value) ||
	       json_number_value(value) != 0 || json_is_true(value);
}

cl_labels
kube_labels(struct kube_reader *reader, const json_t *parent, const char *path)
{
	const json_t *object = kube_object(reader, parent, path);
	CL_VEC(struct cl_label) labels = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value) {
		const char *text = json_is_null(value) ? "" : json_string_value(value);

		if (reader->read)
			kube_member(reader, object, key);
		if (text)
			CL_PUSH(labels, (struct cl_label){ cl_intern(key), cl_intern(text) });
		else
			kube_fail(reader, object, key,
			          "expected a string; put the value in quotes");
	}
	cl_labels shared = cl_labels_share(labels.at, labels.count);
	CL_VEC_FREE(labels);
	return shared;
}

const char *
kube_annotation(struct kube_reader *reader, const json_t *object, const char *key)
{
	const json_t *annotations = kube_object(reader, object, "metadata.annotations");
	const char *text = json_string_value(kube_member(reader, annotations, key));

	return text ? text : "";
}

const json_t *
kube_condition(struct kube_reader *reader, const char *type)
{
	KUBE_EACH_ITEM (condition, kube_objects(reader, reader->root, "status.conditions"))
		if (kube_text_is(reader, condition, "type", type) &&
		    kube_text_is(reader, condition, "status", "True"))
			return condition;
	return NULL;
}

struct cl_portion
kube_portion(struct kube_reader *reader, const json_t *parent, const char *key, int64_t most)
{
	const char *text = json_string_value(kube_member(reader, parent, key));
	size_t digits = text ? strspn(text, "0123456789") : 0;

	if (!text)
		return (struct cl_portion){ kube_count(reader, parent, key, CL_UNSET), false };
	if (!digits || strcmp(text + digits, "%") != 0 || strtoll(text, NULL, 10) > most)
		kube_fail(reader, parent, key, "expected a count, or a share such as \"25%%\"");
	return (struct cl_portion){ strtoll(text, NULL, 10), true };
}
