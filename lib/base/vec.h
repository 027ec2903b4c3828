/* Growable arrays and read-only lists. Zeroed means empty. Arguments are evaluated twice. */
#ifndef CL_BASE_VEC_H
#define CL_BASE_VEC_H

#include <stdlib.h>

#include "base/alloc.h"

#define CL_VEC(type)                                                                               \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, room;                                                                \
	}
#define CL_LIST(type)                                                                              \
	struct {                                                                                   \
		type const *at;                                                                    \
		size_t count;                                                                      \
	}

typedef CL_VEC(cl_id) cl_id_vec;
typedef CL_LIST(cl_id) cl_ids;

/* A view of a vector of ids, valid until it grows. */
#define CL_IDS(vec) ((cl_ids){ (vec).at, (vec).count })

/* Room for at least need items; *room is updated. */
void *cl_vec_grow(void *at, size_t *room, size_t need, size_t size)
	__attribute__((returns_nonnull));
/* Likewise, and items from *count up to need are zeroed and counted. */
void *cl_vec_extend(void *at, size_t *count, size_t *room, size_t need, size_t size)
	__attribute__((returns_nonnull));

#define CL_RESERVE(vec, need)                                                                      \
	((size_t)(need) > (vec).room ? (void)((vec).at = cl_vec_grow((vec).at, &(vec).room,        \
	                                                             (need), sizeof(*(vec).at)))   \
	                             : (void)0)
#define CL_EXTEND(vec, need)                                                                       \
	((size_t)(need) > (vec).count                                                              \
	         ? (void)((vec).at = cl_vec_extend((vec).at, &(vec).count, &(vec).room, (need),    \
	                                           sizeof(*(vec).at)))                             \
	         : (void)0)
#define CL_PUSH(vec, ...)                                                                          \
	(CL_RESERVE(vec, (vec).count + 1), (void)((vec).at[(vec).count] = (__VA_ARGS__)),          \
	 (void)(vec).count++)
#define CL_VEC_FREE(vec) (free((vec).at), (vec).at = NULL, (void)((vec).count = (vec).room = 0))
#define CL_SORT(vec, compare)                                                                      \
	((vec).count > 1 ? qsort((vec).at, (vec).count, sizeof(*(vec).at), (compare)) : (void)0)

/* Points item at each member of a vector or list, which must not grow meanwhile. */
#define CL_EACH(item, vec)                                                                         \
	for (__typeof__(&*(vec).at) item = (vec).at,                                               \
	                            item##_end = (vec).count ? item + (vec).count : item;          \
	     item != item##_end; item++)

/* A stable merge sort whose comparison takes a context. */
void cl_sort(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *context), void *context);
/* Ascending, and without repeats. */
void cl_sort_ids(cl_id_vec *);
/* Keeps one of each run of equal ids. */
void cl_drop_repeats(cl_id_vec *);
/* Ascending, for qsort and bsearch. */
int cl_id_compare(const void *, const void *);

#endif
