#include "base/memory.h"

#include <stdalign.h>

enum { FIRST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20 };

struct cl_chunk {
	struct cl_chunk *older;
	size_t size;
	alignas(max_align_t) char bytes[];
};

static void (*out_of_memory)(void);

void
cl_on_out_of_memory(void (*handler)(void))
{
	out_of_memory = handler;
}

void
cl_out_of_memory(void)
{
	if (out_of_memory)
		out_of_memory();
	abort();
}

void *
cl_calloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size ? size : 1);

	if (!memory)
		cl_out_of_memory();
	return memory;
}

void *
cl_resize(void *memory, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		cl_out_of_memory();
	memory = realloc(memory, bytes ? bytes : 1);
	if (!memory)
		cl_out_of_memory();
	return memory;
}

static struct cl_chunk *
new_chunk(size_t size, struct cl_chunk *older)
{
	struct cl_chunk *chunk;

	if (size > SIZE_MAX - sizeof(*chunk))
		cl_out_of_memory();
	chunk = cl_resize(NULL, 1, sizeof(*chunk) + size);
	chunk->older = older;
	chunk->size = size;
	return chunk;
}

static char *
take_from_new_chunk(struct cl_arena *arena, size_t size)
{
	struct cl_chunk *current = arena->chunks;
	size_t room = current ? CL_MIN(2 * current->size, (size_t)LARGEST_CHUNK) : FIRST_CHUNK;

	/* A large object goes behind the current chunk, whose free space stays in use. */
	if (current && size > room / 4) {
		current->older = new_chunk(size, current->older);
		return current->older->bytes;
	}
	current = arena->chunks = new_chunk(CL_MAX(room, size), current);
	arena->next = current->bytes + size;
	arena->end = current->bytes + current->size;
	return current->bytes;
}

static inline char *
take(struct cl_arena *arena, size_t size, size_t alignment)
{
	size_t gap = -(uintptr_t)arena->next & (alignment - 1);
	size_t left = (uintptr_t)arena->end - (uintptr_t)arena->next;

	if (left <= gap || size > left - gap)
		return take_from_new_chunk(arena, size);
	char *object = arena->next + gap;
	arena->next = object + size;
	return object;
}

/* A type's alignment divides its size, so the size's lowest set bit is enough. */
static inline size_t
alignment_for(size_t size)
{
	size |= alignof(max_align_t);
	return size & -size;
}

void *
cl_arena_alloc(struct cl_arena *arena, size_t size)
{
	return memset(take(arena, size, alignment_for(size)), 0, size);
}

void *
cl_arena_copy(struct cl_arena *arena, const void *bytes, size_t size)
{
	char *copy = take(arena, size, alignment_for(size));

	return size ? memcpy(copy, bytes, size) : copy;
}

char *
cl_arena_text(struct cl_arena *arena, const char *text, size_t size)
{
	char *copy = take(arena, size + 1, 1);

	if (size)
		memcpy(copy, text, size);
	copy[size] = '\0';
	return copy;
}

static void
free_chunks(struct cl_chunk *chunk)
{
	while (chunk) {
		struct cl_chunk *older = chunk->older;

		free(chunk);
		chunk = older;
	}
}

void
cl_arena_reset(struct cl_arena *arena)
{
	if (!arena->chunks)
		return;
	free_chunks(arena->chunks->older);
	arena->chunks->older = NULL;
	arena->next = arena->chunks->bytes;
}

void
cl_arena_free(struct cl_arena *arena)
{
	free_chunks(arena->chunks);
	*arena = (struct cl_arena){ 0 };
}
