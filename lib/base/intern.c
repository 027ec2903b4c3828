#include "base/intern.h"

#include <string.h>

#include "base/map.h"

enum { FIRST_ROOM = 1024 };

/* number is 0 in an empty slot. The hash spares a look at most other values. */
struct slot {
	uint32_t hash, number;
};

/* Distinct byte strings, numbered from 1 in order of arrival. */
struct pool {
	struct slot *slots;
	size_t room;
	CL_VEC(const char *) values;
	CL_VEC(uint32_t) sizes;
	struct cl_arena arena;
};

static struct pool names, shared;

static void
grow(struct pool *pool)
{
	size_t room = pool->room ? 2 * pool->room : FIRST_ROOM;
	struct slot *slots = cl_alloc(room, sizeof(*slots));

	for (size_t i = 0; i < pool->room; i++) {
		size_t index = pool->slots[i].hash & (room - 1);

		if (!pool->slots[i].number)
			continue;
		while (slots[index].number)
			index = (index + 1) & (room - 1);
		slots[index] = pool->slots[i];
	}
	free(pool->slots);
	pool->slots = slots;
	pool->room = room;
}

/* The slot of these bytes, or an empty one that is ready for them. */
static inline struct slot *
probe(struct pool *pool, const void *bytes, size_t size)
{
	uint32_t hash = (uint32_t)cl_hash(bytes, size);

	if (4 * pool->values.count >= 3 * pool->room)
		grow(pool);
	for (size_t index = hash;; index++) {
		struct slot *slot = &pool->slots[index & (pool->room - 1)];

		if (!slot->number) {
			slot->hash = hash;
			return slot;
		}
		if (slot->hash == hash && pool->sizes.at[slot->number - 1] == size &&
		    memcmp(pool->values.at[slot->number - 1], bytes, size) == 0)
			return slot;
	}
}

static void
fill(struct pool *pool, struct slot *slot, const char *copy, size_t size)
{
	if (size > UINT32_MAX || pool->values.count >= UINT32_MAX - 1)
		cl_out_of_memory();
	CL_PUSH(pool->values, copy);
	CL_PUSH(pool->sizes, (uint32_t)size);
	slot->number = (uint32_t)pool->values.count;
}

cl_sym
cl_intern_bytes(const char *text, size_t size)
{
	struct slot *slot = probe(&names, size ? text : "", size);

	if (!slot->number)
		fill(&names, slot, cl_arena_text(&names.arena, text, size), size);
	return slot->number;
}

cl_sym
cl_intern(const char *text)
{
	return cl_intern_bytes(text, strlen(text));
}

cl_sym
cl_sym_find(const char *text)
{
	return probe(&names, text, strlen(text))->number;
}

const char *
cl_name(cl_sym sym)
{
	return sym ? names.values.at[sym - 1] : "";
}

int
cl_sym_compare(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_sym *)a, *(const cl_sym *)b);
}

const void *
cl_share(const void *bytes, size_t size)
{
	struct slot *slot;

	if (!size)
		return NULL;
	slot = probe(&shared, bytes, size);
	if (!slot->number)
		fill(&shared, slot, cl_arena_copy(&shared.arena, bytes, size), size);
	return shared.values.at[slot->number - 1];
}
