/* Whose an object is: the stream's own, an importer's, or nobody's. */
#include "load/loader.h"
#include "stream/parse.h"

static const char *const list_keys[] = {
	"items", "jobs",         "nodes", "partitions", "reservations",
	"qos",   "associations", "sinfo", "licenses",
};

bool
cl_is_list_key(struct cl_slice key)
{
	for (size_t i = 0; i < CL_COUNT(list_keys); i++)
		if (cl_slice_is(key, list_keys[i]))
			return true;
	return false;
}

/* Kubernetes objects have a kind too, but theirs is a capitalised word beside metadata. */
static bool
is_native(const json_t *object)
{
	const char *kind = json_string_value(json_object_get(object, "kind"));

	if (!kind || (*kind >= 'a' && *kind <= 'z'))
		return kind != NULL;
	return !json_object_get(object, "apiVersion") && !json_object_get(object, "metadata");
}

static bool
is_miscased(const json_t *object)
{
	const char *kind = json_object_get(object, "apiVersion")
	                           ? json_string_value(json_object_get(object, "kind"))
	                           : NULL;

	return kind && json_object_get(object, "metadata") && *kind >= 'a' && *kind <= 'z' &&
	       !cl_is_extension_key((struct cl_slice){ kind, strlen(kind) });
}

static int
take_record(struct cl_load *load, const json_t *object, struct cl_slice text,
            struct cl_origin origin, struct cl_error *err)
{
	char *written =
		text.size ? NULL : json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));

	if (written)
		text = (struct cl_slice){ written, strlen(written) };
	cl_import_used(&load->import);
	int status = cl_read_record(&load->import.reader, object, text, origin, err);

	free(written);
	return status;
}

static int
take_stray(struct cl_load *load, const json_t *object, const char *list, struct cl_origin origin,
           struct cl_error *err)
{
	const json_t *kind = json_object_get(object, "kind");
	cl_sym reason;

	/* With a name and no owner it was meant as a record, and leaving it out would mislead. */
	if (!list && !json_is_string(kind) && (kind || json_object_get(object, "name"))) {
		if (kind)
			cl_error_set(err, "kind: expected a string, not %s",
			             cl_json_type_name(kind));
		else
			cl_error_set(err, "the key \"kind\" is missing");
		return cl_error_at(err, origin);
	}
	if (!list && (json_object_get(object, "Kind") || json_object_get(object, "KIND"))) {
		cl_error_set(err, "the key \"kind\" is missing; keys are in lower case");
		return cl_error_at(err, origin);
	}
	if (json_is_string(kind))
		reason = cl_internf("skipped an object of kind \"%.100s\", which no importer reads",
		                    json_string_value(kind));
	else if (list)
		reason = cl_internf("skipped an item of \"%s\" that no importer reads", list);
	else
		reason = cl_intern(
			"skipped an object that has no \"kind\" and that no importer reads");
	cl_import_drop(&load->import, origin, cl_name(reason));
	return 0;
}

int
cl_take_object(struct cl_load *load, const json_t *object, struct cl_slice text, const char *list,
               const json_t *envelope, struct cl_origin origin, struct cl_error *err)
{
	if (!json_is_object(object)) {
		cl_error_set(err, "expected an object, not %s", cl_json_type_name(object));
		return cl_error_at(err, origin);
	}
	if (is_miscased(object)) {
		const char *kind = json_string_value(json_object_get(object, "kind"));

		cl_error_set(err,
		             "kind: a Kubernetes kind starts with a capital, as in \"%c%.100s\"",
		             *kind - 'a' + 'A', kind + 1);
		return cl_error_at(err, origin);
	}
	if (is_native(object))
		return take_record(load, object, text, origin, err);

	int taken = cl_offer_object(load, object, list, envelope, origin, err);

	return taken ? CL_MIN(taken, 0) : take_stray(load, object, list, origin, err);
}
