/* What every layer shares: the C library's basics, scalar types, small macros and errors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CL_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* In a comparison function: returns the order by this key, unless it is a tie. */
#define CL_ORDER_BY(a, b)                                                                          \
	do {                                                                                       \
		if ((a) != (b))                                                                    \
			return CL_COMPARE(a, b);                                                   \
	} while (0)
#define CL_PRINTF(text, first) __attribute__((format(printf, text, first)))

/*
 * Tested wherever a cache is judged valid, so that a build with -DCL_NO_CACHES works every answer
 * out afresh. The tests require the same bytes from both builds.
 */
#ifdef CL_NO_CACHES
#define CL_CACHING false
#else
#define CL_CACHING true
#endif

/* An index into one of the model's or the ledger's tables. */
typedef uint32_t cl_id;
#define CL_NONE UINT32_MAX

/* Thousandths of a core, a byte or a device. Sums and products are taken in cl_sum. */
typedef int64_t cl_qty;
__extension__ typedef __int128 cl_sum;
#define CL_UNIT INT64_C(1000)
#define CL_UNLIMITED INT64_MAX

/* Milliseconds: an instant since the epoch, or a length. */
typedef int64_t cl_time;
#define CL_SECOND INT64_C(1000)
#define CL_HOUR (3600 * CL_SECOND)
#define CL_FOREVER INT64_MAX

/* A time, quantity or count that the input did not give. */
#define CL_UNSET INT64_MIN

/* Half-open: start is inside, end is not. */
struct cl_span {
	cl_time start, end;
};

/* A yes, a no, or a search that gave up. Later values outweigh earlier ones. */
enum cl_answer { CL_YES, CL_MAYBE, CL_NO };

static inline cl_time
cl_after(cl_time start, cl_time length)
{
	cl_time end;

	if (length == CL_FOREVER || __builtin_add_overflow(start, length, &end))
		return CL_FOREVER;
	return end;
}

static inline bool
cl_overlap(struct cl_span a, struct cl_span b)
{
	return a.start < b.end && b.start < a.end;
}

/* Errors: the innermost layer says what went wrong, and each caller adds where. */
struct cl_error {
	char text[1024];
};

/* Both return -1. A prefix is joined to the text with ": ". */
int cl_error_set(struct cl_error *, const char *format, ...) CL_PRINTF(2, 3);
int cl_error_prefix(struct cl_error *, const char *format, ...) CL_PRINTF(2, 3);
