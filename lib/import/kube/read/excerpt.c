/*
 * The excerpt of an object is the fields that its reader asked for. So it is all that a later load
 * needs, and has nothing that scheduling does not read, such as an environment.
 */
#include "import/kube/kube.h"

static uint64_t
member_key(const json_t *parent, const char *key, size_t length)
{
	const uint64_t both[] = { (uintptr_t)parent, cl_hash(key, length) };

	return cl_hash(both, sizeof(both)) >> 1;
}

void
kube_note_read(struct kube_reader *reader, const json_t *parent, const char *key, size_t length,
               enum kube_interest interest)
{
	uint64_t *noted;

	if (!reader->read)
		return;
	noted = cl_map_put(reader->read, member_key(parent, key, length));
	*noted = CL_MAX(*noted, interest);
}

static void write_value(struct cl_text *, const struct cl_map *read, const char *key,
                        const json_t *);

static void
write_members(struct cl_text *out, const struct cl_map *read, const json_t *object,
              const char *except)
{
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)object, key, value) {
		const uint64_t *interest = cl_map_get(read, member_key(object, key, strlen(key)));

		if (!interest || cl_is_listed(key, except))
			continue;
		if (*interest == KUBE_VALUE)
			write_value(out, read, key, value);
		else
			cl_json_raw(out, key, "{}", 2);
	}
}

static void
write_value(struct cl_text *out, const struct cl_map *read, const char *key, const json_t *value)
{
	char scalar[32];

	if (json_is_object(value)) {
		cl_json_object(out, key);
		write_members(out, read, value, " ");
		cl_json_object_end(out);
	} else if (json_is_array(value)) {
		cl_json_array(out, key);
		KUBE_EACH_ITEM (item, value)
			write_value(out, read, NULL, item);
		cl_json_array_end(out);
	} else if (json_is_string(value)) {
		cl_json_string(out, key, json_string_value(value));
	} else {
		cl_json_raw(out, key, scalar,
		            json_dumpb(value, scalar, sizeof(scalar), JSON_ENCODE_ANY));
	}
}

const char *
kube_excerpt(const struct kube_reader *reader, const char *version)
{
	struct cl_text text = { 0 };
	const char *excerpt;

	cl_json_object(&text, NULL);
	cl_json_string(&text, "apiVersion", version);
	cl_write_sym(&text, "kind", reader->meta->self.kind);
	/* A pod's job record has what its status said. */
	write_members(&text, reader->read, reader->root,
	              reader->meta->table == KUBE_PODS ? " apiVersion kind status "
	                                               : " apiVersion kind ");
	cl_json_object_end(&text);
	excerpt = cl_arena_text(&reader->kube->arena, text.at, text.count);
	cl_text_free(&text);
	return excerpt;
}
