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

CL_ASCENDING(by_key, struct cl_heap_item, key)

/* Keys mostly repeat, so a few rounds that each bring the least to the front leave little. */
void
cl_heap_sort(cl_heap *heap)
{
	size_t done = 0, count = heap->count;

	CL_RESERVE(*heap, 2 * count);
	struct cl_heap_item *at = heap->at;

	for (int rounds = 0; rounds < 4 && done < count; rounds++) {
		int64_t least = INT64_MAX;
		size_t rest = 0;

		for (size_t i = done; i < count; i++)
			least = CL_MIN(least, at[i].key);
		for (size_t i = done; i < count; i++)
			at[at[i].key == least ? done++ : count + rest++] = at[i];
		memcpy(at + done, at + count, rest * sizeof(*at));
	}
	if (done < count)
		cl_sort(at + done, count - done, sizeof(*at), by_key, NULL);
}
