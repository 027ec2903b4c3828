/* A binary heap of ids: least key first, then least id. Zeroed means empty; at[0] is the top. */
#include "base/vec.h"

static inline bool
precedes(struct cl_heap_item a, struct cl_heap_item b)
{
	return a.key < b.key || (a.key == b.key && a.id < b.id);
}

void
cl_heap_push(cl_heap *heap, struct cl_heap_item item)
{
	size_t hole = heap->count;

	CL_RESERVE(*heap, hole + 1);
	heap->count++;
	for (; hole > 0 && precedes(item, heap->at[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap->at[hole] = heap->at[(hole - 1) / 2];
	heap->at[hole] = item;
}

struct cl_heap_item
cl_heap_pop(cl_heap *heap)
{
	struct cl_heap_item *at = heap->at;
	size_t count = --heap->count, hole = 0;
	struct cl_heap_item top = at[0], last = at[count];

	for (size_t child = 1; child < count; child = 2 * hole + 1) {
		child += child + 1 < count && precedes(at[child + 1], at[child]);
		if (!precedes(at[child], last))
			break;
		at[hole] = at[child];
		hole = child;
	}
	at[hole] = last;
	return top;
}
