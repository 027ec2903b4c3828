/* Memory. No function here returns NULL: on failure it calls the front end's handler. */
#pragma once

#include "base/base.h"

/* The handler must not return. Without one, a failure aborts. */
void cl_on_out_of_memory(void (*handler)(void));
/* Calls it, for a failure met elsewhere. */
_Noreturn void cl_out_of_memory(void);

/* Zeroed, and released with free(). The product is checked for overflow. */
void *cl_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* As realloc(): new bytes are not zeroed. */
void *cl_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

/* free() for each argument. All are read first, so a struct may go together with its parts. */
#define CL_FREE_ALL(...)                                                                           \
	cl_free_all((void *[]){ __VA_ARGS__ }, CL_COUNT(((void *[]){ __VA_ARGS__ })))

static inline void
cl_free_all(void *const *memory, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(memory[i]);
}

/* Many small objects that die together. A zeroed arena is empty. */
struct cl_arena {
	struct cl_chunk *chunks;
	char *next, *end;
};

/* Zeroed, and aligned for any type when size is a multiple of that alignment. */
void *cl_arena_alloc(struct cl_arena *, size_t size) __attribute__((returns_nonnull));
void *cl_arena_copy(struct cl_arena *, const void *, size_t size) __attribute__((returns_nonnull));
/* A copy with a terminating NUL. */
char *cl_arena_text(struct cl_arena *, const char *text, size_t size);
/* Forget every object but keep a chunk for the next ones. */
void cl_arena_reset(struct cl_arena *);
void cl_arena_free(struct cl_arena *);
