#include "base/vec.h"

void *
cl_vec_grow(void *at, size_t *room, size_t need, size_t size)
{
	if (at && need <= *room)
		return at;
	*room = CL_MAX(CL_MAX(need, 2 * *room), (size_t)4);
	return cl_resize(at, *room, size);
}

void *
cl_vec_extend(void *at, size_t *count, size_t *room, size_t need, size_t size)
{
	char *items = cl_vec_grow(at, room, need, size);

	if (need > *count) {
		memset(items + *count * size, 0, (need - *count) * size);
		*count = need;
	}
	return items;
}

struct sorter {
	size_t size;
	int (*compare)(const void *, const void *, void *context);
	void *context;
	char *spare; /* room for half the items */
};

/* Most sorts are of ids, pointers or wide keys, and a copy of known size needs no call. */
static inline void
copy_item(char *to, const char *from, size_t size)
{
	if (size == sizeof(uint32_t))
		memcpy(to, from, sizeof(uint32_t));
	else if (size == sizeof(uint64_t))
		memcpy(to, from, sizeof(uint64_t));
	else if (size == 2 * sizeof(cl_sum))
		memcpy(to, from, 2 * sizeof(cl_sum));
	else
		memcpy(to, from, size);
}

static void
merge(const struct sorter *sorter, char *out, const char *right, const char *end)
{
	size_t size = sorter->size, left_bytes = (size_t)(right - out);
	const char *left = memcpy(sorter->spare, out, left_bytes), *left_end = left + left_bytes;

	for (; left < left_end && right < end; out += size) {
		if (sorter->compare(left, right, sorter->context) <= 0) {
			copy_item(out, left, size);
			left += size;
		} else {
			copy_item(out, right, size);
			right += size;
		}
	}
	memcpy(out, left, (size_t)(left_end - left));
}

static void
merge_sort(const struct sorter *sorter, char *items, size_t count)
{
	char *middle = items + count / 2 * sorter->size;

	if (count > 3)
		merge_sort(sorter, items, count / 2);
	if (count > 2)
		merge_sort(sorter, middle, count - count / 2);
	if (sorter->compare(middle - sorter->size, middle, sorter->context) > 0)
		merge(sorter, items, middle, items + count * sorter->size);
}

void
cl_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
        void *context)
{
	_Alignas(max_align_t) char small[1024];
	struct sorter sorter = { size, compare, context, small };

	if (count < 2)
		return;
	if (count / 2 * size > sizeof(small))
		sorter.spare = cl_resize(NULL, count / 2, size);
	merge_sort(&sorter, items, count);
	if (sorter.spare != small)
		free(sorter.spare);
}

int
cl_id_compare(const void *a, const void *b)
{
	return CL_COMPARE(*(const cl_id *)a, *(const cl_id *)b);
}

static int
compare_ids(const void *a, const void *b, void *unused)
{
	return cl_id_compare(a, b);
}

void
cl_drop_repeats(cl_id_vec *ids)
{
	size_t kept = 0;

	CL_EACH (id, *ids)
		if (!kept || ids->at[kept - 1] != *id)
			ids->at[kept++] = *id;
	ids->count = kept;
}

void
cl_sort_ids(cl_id_vec *ids)
{
	cl_sort(ids->at, ids->count, sizeof(*ids->at), compare_ids, NULL);
	cl_drop_repeats(ids);
}
