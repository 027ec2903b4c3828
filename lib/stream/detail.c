/* What an earlier program wrote under its own name, or in its totals. The model holds neither. */
#include <math.h>

#include "stream/parse.h"
#include "stream/store.h"

static const struct cl_detail nothing = { .number = NAN };

static struct cl_detail
convert(const char *key, json_t *value, struct cl_arena *arena)
{
	struct cl_detail detail = { .key = cl_intern(key), .number = NAN };
	CL_VEC(struct cl_detail) members = { 0 };
	const char *name;
	json_t *member;

	if (json_is_number(value))
		detail.number = json_number_value(value);
	else if (json_is_string(value))
		detail.text = cl_intern(json_string_value(value));
	else if (json_is_boolean(value))
		detail.text = cl_intern(json_is_true(value) ? "true" : "false");
	json_object_foreach (value, name, member) {
		struct cl_detail converted = convert(name, member, arena);

		CL_PUSH(members, converted);
	}
	for (size_t i = 0; i < json_array_size(value); i++) {
		struct cl_detail converted = convert("", json_array_get(value, i), arena);

		CL_PUSH(members, converted);
	}
	if (members.count)
		detail.members.at =
			cl_arena_copy(arena, members.at, members.count * sizeof(*members.at));
	detail.members.count = members.count;
	free(members.at);
	return detail;
}

struct cl_detail
cl_read_detail(struct cl_stream *stream, enum cl_kind kind, cl_id id, const char *key,
               struct cl_arena *arena)
{
	const struct cl_entry *entry = cl_stream_entry(stream, kind, id);
	struct cl_slice rest = { entry ? entry->text : NULL, entry ? entry->size : 0 };
	struct cl_detail detail = nothing;
	struct cl_tree tree;

	for (struct cl_member member = { 0 }; rest.at && cl_next_member(&rest, &member);)
		if (cl_slice_is(member.key, key) && cl_try_parse(member.value, &tree)) {
			detail = convert(key, tree.root, arena);
			cl_tree_release(&tree);
		}
	return detail;
}

struct cl_detail
cl_detail_at(struct cl_detail detail, const char *key)
{
	CL_EACH (member, detail.members)
		if (strcmp(cl_name(member->key), key) == 0)
			return *member;
	return nothing;
}
