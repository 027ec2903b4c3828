/* A hash table from 64-bit keys to 64-bit values. Zeroed means empty. It has no order to leak. */
#pragma once

#include "base/base.h"

struct cl_map {
	struct cl_map_slot *slots;
	size_t count, room;
};

/* NULL if absent. A pointer lasts until the next cl_map_put. UINT64_MAX is not a key. */
uint64_t *cl_map_get(const struct cl_map *, uint64_t key);
/* The key's value, which starts at 0. */
uint64_t *cl_map_put(struct cl_map *, uint64_t key);
void cl_map_clear(struct cl_map *);
void cl_map_free(struct cl_map *);

uint64_t cl_hash(const void *bytes, size_t size);

static inline uint64_t
cl_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
