/* Shared lists of names and amounts: building them, combining them and writing them as JSON. */
#ifndef CL_IMPORT_KUBE_VALUES_H
#define CL_IMPORT_KUBE_VALUES_H

#include "base/json.h"
#include "model/model.h"

typedef CL_VEC(struct cl_amount) kube_amount_vec;

/* Makes list the shared copy of vec, and frees vec. */
#define KUBE_TAKE(list, vec)                                                                       \
	((list).at = cl_share((vec).at, (vec).count * sizeof(*(vec).at)),                          \
	 (list).count = (vec).count, CL_VEC_FREE(vec))

cl_syms kube_syms_take(cl_sym_vec *);
/* The list with sym at its end, unless it holds it already. */
cl_syms kube_syms_with(cl_syms, cl_sym);
/* Sorts by name and drops repeats. */
void kube_syms_sort(cl_sym_vec *);
bool kube_sym_is(cl_sym, const char *);
cl_sym kube_format(const char *format, ...) CL_PRINTF(1, 2);
/* NAMESPACE/NAME. */
cl_sym kube_qualify(cl_sym namespace, cl_sym name);
/* For unmodelled. */
cl_sym kube_missing(const char *kind, cl_sym id);
/* The label's value, or 0. */
cl_sym kube_label(cl_labels, const char *key);

cl_amounts kube_amounts_take(kube_amount_vec *);
/* A sum that is too large becomes CL_UNLIMITED. */
cl_amounts kube_amounts_sum(cl_amounts, cl_amounts);
cl_amounts kube_amounts_max(cl_amounts, cl_amounts);
/* Each resource's amount in first, or else in fallback. */
cl_amounts kube_amounts_or(cl_amounts first, cl_amounts fallback);
cl_amounts kube_amounts_each_at(cl_amounts, cl_qty value);
/* As the scheduler counts: everything but CPU is rounded up to whole units. */
cl_amounts kube_amounts_whole(cl_amounts);

/* Starts a record in empty text. */
void kube_write_start(struct cl_text *, const char *kind, cl_sym name);
/* Each of these writes nothing for a value that is 0, empty or CL_UNSET. */
void kube_write_sym(struct cl_text *, const char *key, cl_sym);
void kube_write_syms(struct cl_text *, const char *key, cl_syms);
void kube_write_time(struct cl_text *, const char *key, cl_time);
void kube_write_amounts(struct cl_text *, const char *key, cl_amounts);
void kube_write_taints(struct cl_text *, const char *key, cl_taints,
                       void (*spell)(struct cl_text *, const struct cl_taint *));
/* The amounts without braces around them. */
void kube_write_members(struct cl_text *, cl_amounts);
/* NULL, which matches everything, is written as "". */
void kube_write_selector(struct cl_text *, const char *key, const struct cl_selector *);

#endif
