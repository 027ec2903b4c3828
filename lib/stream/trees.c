#include "stream/trees.h"

#include "base/memory.h"

enum { STACK_SIZE = 1 << 20, MEMO_SIZE = 4 << 20, ALIGNMENT = 16 };

static _Alignas(ALIGNMENT) char space[STACK_SIZE + MEMO_SIZE];
static struct cl_region *current;

struct cl_region cl_tree_stack = { .bytes = space, .size = STACK_SIZE };
struct cl_region cl_tree_memo = { .bytes = space + STACK_SIZE, .size = MEMO_SIZE };

static void *
allocate(size_t size)
{
	size_t rounded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	if (current && rounded <= current->size - current->used) {
		current->used += rounded;
		return current->bytes + current->used - rounded;
	}
	if (current)
		current->spilled = true;
	return cl_resize(NULL, size, 1);
}

static void
release(void *memory)
{
	if ((uintptr_t)memory - (uintptr_t)space >= sizeof(space))
		free(memory);
}

void
cl_trees_setup(void)
{
	json_set_alloc_funcs(allocate, release);
	json_object_seed(1);
}

struct cl_region *
cl_trees_use(struct cl_region *region)
{
	struct cl_region *before = current;

	current = region;
	return before;
}
