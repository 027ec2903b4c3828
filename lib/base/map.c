#include "base/map.h"

#include "base/memory.h"

enum { FIRST_ROOM = 16 };

/* tag is the key plus one, so that zeroed memory is empty. */
struct cl_map_slot {
	uint64_t tag, value;
};

static const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15), salt = UINT64_C(0xbf58476d1ce4e5b9);

/* Both halves of the full product, so that every bit of a and b reaches the low bits. */
static inline uint64_t
fold(uint64_t a, uint64_t b)
{
	__extension__ unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t
load(const unsigned char *bytes, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, bytes, size);
	return word;
}

uint64_t
cl_hash(const void *bytes, size_t size)
{
	const unsigned char *at = bytes;
	uint64_t hash = golden * (size + 1), first = 0, last = 0;

	for (; size > 16; at += 16, size -= 16)
		hash = fold(load(at, 8) ^ salt, load(at + 8, 8) ^ hash);
	if (size >= 8) {
		first = load(at, 8);
		last = load(at + size - 8, 8);
	} else if (size >= 4) {
		first = load(at, 4);
		last = load(at + size - 4, 4);
	} else if (size > 0) {
		first = (uint64_t)at[0] << 16 | (uint64_t)at[size / 2] << 8 | at[size - 1];
	}
	return fold(fold(first ^ salt, last ^ hash), golden);
}

/* The tag's slot, or the empty one where it belongs. */
static inline struct cl_map_slot *
probe(const struct cl_map *map, uint64_t tag)
{
	size_t mask = map->room - 1, index = fold(tag, golden) * salt >> 32 & mask;

	while (map->slots[index].tag != tag && map->slots[index].tag)
		index = (index + 1) & mask;
	return &map->slots[index];
}

static void
grow(struct cl_map *map)
{
	struct cl_map old = *map;

	map->room = old.room ? 2 * old.room : FIRST_ROOM;
	map->slots = cl_calloc(map->room, sizeof(*map->slots));
	for (size_t i = 0; i < old.room; i++)
		if (old.slots[i].tag)
			*probe(map, old.slots[i].tag) = old.slots[i];
	free(old.slots);
}

uint64_t *
cl_map_get(const struct cl_map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	struct cl_map_slot *slot = probe(map, key + 1);
	return slot->tag ? &slot->value : NULL;
}

uint64_t *
cl_map_put(struct cl_map *map, uint64_t key)
{
	if (3 * map->count >= 2 * map->room)
		grow(map);
	struct cl_map_slot *slot = probe(map, key + 1);
	map->count += !slot->tag;
	slot->tag = key + 1;
	return &slot->value;
}

void
cl_map_clear(struct cl_map *map)
{
	/* Clearing must cost what was put in, not what the map once held. */
	if (map->room > 64 * (map->count + FIRST_ROOM))
		cl_map_free(map);
	else if (map->count)
		memset(map->slots, 0, map->room * sizeof(*map->slots));
	map->count = 0;
}

void
cl_map_free(struct cl_map *map)
{
	free(map->slots);
	*map = (struct cl_map){ 0 };
}
