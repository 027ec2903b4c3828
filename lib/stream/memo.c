
#include "base/map.h"
#include "stream/trees.h"

enum {
	SLOTS = 4096,
	MAX_MEMBERS = 48,
	LONGEST_KEPT = 4096,
	MOST_ROOM = 128 * LONGEST_KEPT, /* that the tree of a kept value can take */
	SHORTEST_SPLIT = 256,           /* a new object this long is split into members in turn */
	MAX_SPLITS = 2,
	BATCH_SIZE = 16384,
	FLAGS = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY,
};

/* A value is kept the second time that its hash is seen, so that names do not fill the memo. */
static struct slot {
	uint16_t seen, kept; /* bits of the hashes of the last new value, and of this one */
	uint32_t size;
	const char *text;
	json_t *tree;
} slots[SLOTS];

/* What each member of the last record was. The next record's is likely the same. */
static struct slot guesses[MAX_MEMBERS];
static uint64_t generation = 1;

/* An object's members. Those with no tree yet have their values in the batch, a JSON array. */
struct assembly {
	struct {
		struct cl_slice key;
		json_t *tree;
	} members[MAX_MEMBERS];
	size_t count, batched, batch_size;
	char batch[BATCH_SIZE];
};

static bool
is_full(void)
{
	return cl_tree_memo.size - cl_tree_memo.used < MOST_ROOM;
}

void
cl_memo_tidy(void)
{
	if (!is_full())
		return;
	memset(slots, 0, sizeof(slots));
	memset(guesses, 0, sizeof(guesses));
	cl_tree_memo.used = 0;
	generation++;
}

uint64_t
cl_memo_generation(const json_t *tree)
{
	return (uintptr_t)tree - (uintptr_t)cl_tree_memo.bytes < cl_tree_memo.used ? generation : 0;
}

static void
keep(struct slot *slot, struct cl_slice value)
{
	struct cl_region *before = cl_trees_use(&cl_tree_memo);
	json_t *text = json_stringn_nocheck(value.at, value.size);

	slot->text = json_string_value(text);
	slot->size = (uint32_t)value.size;
	slot->tree = json_loadb(value.at, value.size, FLAGS, NULL);
	cl_trees_use(before);
}

static const struct slot *
recall(struct cl_slice value)
{
	/* Long numbers are mostly times, which seldom repeat. */
	if (!CL_CACHING || value.size > LONGEST_KEPT ||
	    (value.size > 3 && *value.at >= '0' && *value.at <= '9'))
		return NULL;

	uint64_t hash = cl_hash(value.at, value.size);
	struct slot *slot = &slots[hash % SLOTS];
	uint16_t tag = (uint16_t)(hash >> 48);

	if (slot->kept == tag && slot->size == value.size &&
	    memcmp(slot->text, value.at, value.size) == 0)
		return slot;
	if (slot->seen != tag || is_full()) {
		slot->seen = tag;
		return NULL;
	}
	slot->kept = tag;
	keep(slot, value);
	return slot;
}

static bool
is_plain(struct cl_slice key)
{
	for (size_t i = 0; i < key.size; i++)
		if ((unsigned char)(key.at[i] - ' ') > '~' - ' ' || key.at[i] == '\\')
			return false;
	return true;
}

static json_t *assemble(struct cl_slice text, int splits);

static bool
keep_member(struct assembly *assembly, struct cl_slice key, json_t *tree)
{
	assembly->members[assembly->count].key = key;
	assembly->members[assembly->count++].tree = tree;
	return true;
}

static bool
is_next(const struct slot *guess, struct cl_slice rest)
{
	return guess->tree && guess->size < rest.size &&
	       (rest.at[guess->size] == ',' || rest.at[guess->size] == '}') &&
	       memcmp(guess->text, rest.at, guess->size) == 0;
}

/* Takes the member's value from rest. */
static bool
add_member(struct assembly *assembly, struct cl_slice *rest, struct cl_member *member, int splits)
{
	struct slot *guess = &guesses[assembly->count];

	if (splits == 0 && is_next(guess, *rest)) {
		*rest = cl_slice_after(*rest, guess->size);
		return keep_member(assembly, member->key, json_incref(guess->tree));
	}
	if (!cl_next_value(rest, member))
		return false;

	struct cl_slice value = member->value;
	const struct slot *slot = recall(value);
	json_t *tree = slot ? json_incref(slot->tree) : NULL;

	if (splits == 0)
		*guess = slot ? *slot : (struct slot){ 0 };
	if (!tree && *value.at == '{' && value.size >= SHORTEST_SPLIT && splits < MAX_SPLITS)
		tree = assemble(value, splits + 1);
	if (!tree && value.size + 2 > BATCH_SIZE - assembly->batch_size) {
		tree = json_loadb(value.at, value.size, FLAGS, NULL);
		if (!tree)
			return false;
	}
	if (!tree) {
		assembly->batch[assembly->batch_size++] = assembly->batched++ ? ',' : '[';
		memcpy(assembly->batch + assembly->batch_size, value.at, value.size);
		assembly->batch_size += value.size;
	}
	return keep_member(assembly, member->key, tree);
}

static bool
split(struct assembly *assembly, struct cl_slice text, int splits)
{
	assembly->count = assembly->batched = assembly->batch_size = 0;
	for (struct cl_member member = { 0 }; cl_next_key(&text, &member);)
		if (assembly->count == MAX_MEMBERS || !is_plain(member.key) ||
		    !add_member(assembly, &text, &member, splits))
			return false;
	return assembly->count && text.size == 1 && *text.at == '}';
}

static json_t *
parse_batch(struct assembly *assembly)
{
	assembly->batch[assembly->batch_size++] = ']';
	return json_loadb(assembly->batch, assembly->batch_size, FLAGS, NULL);
}

static json_t *
assemble(struct cl_slice text, int splits)
{
	struct assembly assembly;
	bool is_whole = split(&assembly, text, splits);
	json_t *batch = is_whole && assembly.batched ? parse_batch(&assembly) : NULL;
	json_t *object = json_object();

	for (size_t i = 0, next = 0; i < assembly.count; i++) {
		struct cl_slice key = assembly.members[i].key;
		json_t *tree = assembly.members[i].tree;

		json_object_setn_new_nocheck(object, key.at, key.size,
		                             tree ? tree
		                                  : json_incref(json_array_get(batch, next++)));
	}
	if (cl_tree_stack.spilled)
		json_decref(batch);
	/* A bad value or a repeated key leaves it short. */
	if (is_whole && json_object_size(object) == assembly.count)
		return object;
	json_decref(object);
	return NULL;
}

json_t *
cl_memo_parse(struct cl_slice object)
{
	return object.size && *object.at == '{' ? assemble(object, 0) : NULL;
}
