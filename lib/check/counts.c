/* Sums and dense numbers by key. */
#include "check/sweep.h"

cl_id
cl_number_key(struct cl_map *map, uint64_t key)
{
	uint64_t *number = cl_map_put(map, key);

	if (!*number)
		*number = map->count;
	return (cl_id)(*number - 1);
}

cl_sum
cl_counts_add(struct cl_counts *counts, uint64_t key, cl_sum change)
{
	cl_id number = cl_number_key(&counts->index, key);

	CL_EXTEND(counts->sums, (size_t)number + 1);
	return counts->sums.at[number] += change;
}

cl_sum
cl_counts_get(const struct cl_counts *counts, uint64_t key)
{
	const uint64_t *number = cl_map_get(&counts->index, key);

	return number ? counts->sums.at[*number - 1] : 0;
}

void
cl_counts_free(struct cl_counts *counts)
{
	cl_map_free(&counts->index);
	CL_VEC_FREE(counts->sums);
	*counts = (struct cl_counts){ 0 };
}

bool
cl_first_in_batch(const struct cl_sweep *sweep, struct cl_map *seen, uint64_t key)
{
	uint64_t *batch = cl_map_put(seen, key);
	bool first = *batch != sweep->batch;

	*batch = sweep->batch;
	return first;
}
