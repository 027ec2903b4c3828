/*
 * One copy of each name and of each immutable value, for the life of the process, so that equal
 * things compare as equal integers or pointers. The numbers follow first use: never sort output
 * by them.
 */
#pragma once

#include <stdarg.h>

#include "base/vec.h"

/* 0 is no name. The empty string is a name. */
typedef uint32_t cl_sym;
typedef CL_LIST(cl_sym) cl_syms;
typedef CL_VEC(cl_sym) cl_sym_vec;

/* A view of a vector of names, valid until it grows. */
#define CL_SYMS(vec) ((cl_syms){ (vec).at, (vec).count })

cl_sym cl_intern(const char *);
cl_sym cl_intern_bytes(const char *, size_t size);
cl_sym cl_internf(const char *format, ...) CL_PRINTF(1, 2);
cl_sym cl_vinternf(const char *format, va_list) CL_PRINTF(1, 0);
/* 0 if it was never interned. */
cl_sym cl_sym_find(const char *);
/* "" for 0. */
const char *cl_name(cl_sym);
/* By number, for qsort and bsearch: an order to search in, never to show. */
int cl_sym_compare(const void *, const void *);

static inline bool
cl_syms_have(cl_syms syms, cl_sym sym)
{
	return CL_ANY(each, syms, *each == sym);
}

/* The shared list with sym at its end, unless it holds it already. */
cl_syms cl_syms_with(cl_syms, cl_sym);

/* The shared copy of these bytes, or NULL for none. A shared struct must have no padding. */
const void *cl_share(const void *bytes, size_t size);

/* An initialiser for a CL_LIST: the shared copy of a vector or list. */
#define CL_SHARED(vec)                                                                             \
	{                                                                                          \
		cl_share((vec).at, (vec).count * sizeof(*(vec).at)), (vec).count                   \
	}
