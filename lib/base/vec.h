/* Growable arrays and read-only lists. Zeroed means empty. Arguments are evaluated twice. */
#pragma once

#include "base/memory.h"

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

/* The first member for which test, an expression in item, is true; or NULL. */
#define CL_FIND(item, vec, test)                                                                   \
	__extension__({                                                                            \
		__typeof__(&*(vec).at) item##_found = NULL;                                        \
		CL_EACH (item, vec)                                                                \
			if (test) {                                                                \
				item##_found = item;                                               \
				break;                                                             \
			}                                                                          \
		item##_found;                                                                      \
	})
#define CL_ANY(item, vec, test) (CL_FIND(item, vec, test) != NULL)
#define CL_ALL(item, vec, test) (CL_FIND(item, vec, !(test)) == NULL)

/* The sum of term, an expression in item, taken in that type. */
#define CL_SUM(type, item, vec, term)                                                              \
	__extension__({                                                                            \
		type item##_sum = 0;                                                               \
		CL_EACH (item, vec)                                                                \
			item##_sum += (term);                                                      \
		item##_sum;                                                                        \
	})

/* Drops the members that fail the test, and keeps the order of the rest. */
#define CL_KEEP_IF(item, vec, test)                                                                \
	do {                                                                                       \
		size_t item##_kept = 0;                                                            \
		CL_EACH (item, vec)                                                                \
			if (test)                                                                  \
				(vec).at[item##_kept++] = *item;                                   \
		(vec).count = item##_kept;                                                         \
	} while (0)

/* Pushes each member of another vector or list. */
#define CL_APPEND(vec, more)                                                                       \
	do {                                                                                       \
		CL_EACH (appended, more)                                                           \
			CL_PUSH(vec, *appended);                                                   \
	} while (0)

/* A stable merge sort whose comparison takes a context. */
void cl_sort(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *context), void *context);
/* Each defines a comparison for cl_sort by one field of a struct. */
#define CL_ASCENDING(name, type, field) CL_COMPARISON(name, type, field, 1)
#define CL_DESCENDING(name, type, field) CL_COMPARISON(name, type, field, -1)
#define CL_COMPARISON(name, type, field, sign)                                                     \
	static int name(const void *a, const void *b, void *unused)                                \
	{                                                                                          \
		return (sign)*CL_COMPARE(((const type *)a)->field, ((const type *)b)->field);      \
	}
/* Ascending, and without repeats. */
void cl_sort_ids(cl_id_vec *);
/* Keeps one of each run of equal ids. */
void cl_drop_repeats(cl_id_vec *);
/* Ascending, for qsort and bsearch. */
int cl_id_compare(const void *, const void *);

/* A binary heap of ids: least key first, then least id. Zeroed means empty; at[0] is the top. */
struct cl_heap_item {
	int64_t key;
	cl_id id;
	uint32_t tag; /* the caller's, and no part of the order */
};

typedef CL_VEC(struct cl_heap_item) cl_heap;

void cl_heap_push(cl_heap *, struct cl_heap_item);
struct cl_heap_item cl_heap_pop(cl_heap *);
/* Sorts items that were pushed in order of id, which leaves a heap too. */
void cl_heap_sort(cl_heap *);
