/* Rewrites the changed members of a record's text, and keeps the bytes of the others. */
#include "base/json.h"
#include "stream/parse.h"
#include "stream/store.h"
#include "stream/types.h"

struct cl_slice
cl_plain_key(struct cl_text *scratch, const struct cl_member *member)
{
	struct cl_slice quoted = { member->whole.at, member->key.size + 2 };
	struct cl_error ignored;
	struct cl_tree tree;

	if (!memchr(member->key.at, '\\', member->key.size) ||
	    cl_parse(quoted, (struct cl_origin){ "", 1 }, &tree, &ignored) < 0)
		return member->key;
	cl_text_clear(scratch);
	cl_text_puts(scratch, json_string_value(tree.root));
	cl_tree_release(&tree);
	return (struct cl_slice){ scratch->at, scratch->count };
}

static void
add_keys(struct cl_encoder *encoder, const struct cl_splice *splice, cl_key_set keys)
{
	for (size_t half = 0; half < 2; half++)
		for (uint64_t left = (uint64_t)(keys >> 64 * half); left; left &= left - 1)
			cl_encode_key(
				encoder,
				&splice->table->keys[64 * half + (size_t)__builtin_ctzll(left)],
				splice->after, splice->blank);
}

/* Inside "kube" and its like, unknown members survive a change to a known one. */
static void
replace_member(struct cl_encoder *encoder, const struct cl_splice *outer, const struct cl_key *key,
               struct cl_slice value)
{
	if (key->type != &cl_group_type || *value.at != '{' ||
	    (!key->table->open && cl_key_same(key, outer->after, outer->blank))) {
		cl_encode_key(encoder, key, outer->after, outer->blank);
		return;
	}

	struct cl_splice inner = {
		.table = key->table,
		.before = outer->before,
		.after = outer->after,
		.blank = outer->blank,
		.changed = cl_keys_changed(key->table, outer->before, outer->after),
	};

	cl_json_raw(encoder->out, key->name, "", 0);
	cl_splice(encoder, &inner, value);
	cl_json_object_end(encoder->out);
}

static bool
is_dropped(const struct cl_splice *splice, struct cl_slice name)
{
	return (splice->drops_detail && cl_is_detail_key(name)) ||
	       (splice->drops_extensions && cl_is_unknown_key(splice->table, name)) ||
	       (splice->stale_key && cl_slice_is(name, splice->stale_key));
}

void
cl_splice(struct cl_encoder *encoder, const struct cl_splice *splice, struct cl_slice object)
{
	cl_key_set left = splice->changed;

	cl_text_putc(encoder->out, '{');
	for (struct cl_member member = { 0 }; cl_next_member(&object, &member);) {
		struct cl_slice name = cl_plain_key(&encoder->scratch, &member);
		const struct cl_key *key = left ? cl_key_find(splice->table, name) : NULL;
		cl_key_set bit = key ? (cl_key_set)1 << (key - splice->table->keys) : 0;

		if (left & bit) {
			left &= ~bit;
			replace_member(encoder, splice, key, member.value);
		} else if (!is_dropped(splice, name)) {
			cl_json_raw(encoder->out, NULL, member.whole.at, member.whole.size);
		}
	}
	if (!splice->only_replaces)
		add_keys(encoder, splice, left);
}

void
cl_splice_append(struct cl_encoder *encoder, const struct cl_splice *splice, struct cl_slice object)
{
	size_t size = object.size - 1;

	while (cl_is_json_space(object.at[size - 1]))
		size--;
	cl_text_add(encoder->out, object.at, size);
	if (!splice->only_replaces)
		add_keys(encoder, splice, splice->changed);
}
